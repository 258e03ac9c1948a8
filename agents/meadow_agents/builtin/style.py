"""What differs between working with a capable model and with a small one."""

from collections.abc import Callable
from dataclasses import dataclass

from meadow_agents.builtin.compact.change import pick_comparison
from meadow_agents.builtin.compact.methods import pick_forecast, pick_tables_to_audit
from meadow_agents.builtin.compact.programs import ask_for_analysis, ask_for_solution
from meadow_agents.builtin.compact.query import ask_for_query
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.model import Role
from meadow_agents.options import MAX_PROBES
from meadow_agents.prompting.parsing.echo import without_echo
from meadow_agents.sandbox.data_access import MAX_ROWS


@dataclass(frozen=True)
class Style:
    """The prompts to use with one class of model, and what that model is trusted to do."""

    write_query: Callable[[Turn], str]
    write_analysis: Callable[[Turn], str]
    """Ask for Python that reads the data."""
    write_solution: Callable[[Turn], str]
    """Ask for Python that needs no data."""
    pick_comparison: Callable[[Turn], str]
    """Ask which measure and which two sides a question about a change means."""
    pick_tables_to_audit: Callable[[Turn], str]
    pick_forecast: Callable[[Turn], str]
    chooses_steps: bool
    """The model picks the agent and the further steps. Otherwise code does."""
    answers_objections: bool
    """The model is sent a check's finding to answer. Otherwise it chooses among candidates."""
    names_results: bool
    """The model names its view. Otherwise the name is derived from the query."""
    is_often_wrong: bool
    """Its first query gets a second opinion and a lower confidence, and its names are checked."""


def _write_query(turn: Turn) -> str:
    guide = turn.prompt("query_guide", engine=turn.workspace.catalog.engine_to_write_for)
    looking = turn.prompt("looking", probes=MAX_PROBES)
    return without_echo(turn.ask_model(turn.prompt("sql", query_guide=guide, looking=looking)))


def _write_analysis(turn: Turn) -> str:
    instructions = turn.prompt(
        "python",
        engine=turn.workspace.catalog.engine_to_write_for,
        sandbox=turn.prompt("sandbox"),
        max_rows=f"{MAX_ROWS:,}",
    )
    return turn.ask_model(instructions)


def _write_solution(turn: Turn) -> str:
    return turn.ask_model(turn.prompt("solver", sandbox=turn.prompt("sandbox")))


def _pick_comparison(turn: Turn) -> str:
    return turn.ask_model(turn.prompt("why", engine=turn.workspace.catalog.engine_to_write_for))


def _pick_forecast(turn: Turn) -> str:
    engine = turn.workspace.catalog.engine_to_write_for
    return turn.ask_model(turn.prompt("forecast", engine=engine))


FULL = Style(
    _write_query,
    _write_analysis,
    _write_solution,
    _pick_comparison,
    lambda turn: turn.ask_model(turn.prompt("audit")),
    _pick_forecast,
    chooses_steps=True,
    answers_objections=True,
    names_results=True,
    is_often_wrong=False,
)
COMPACT = Style(
    ask_for_query,
    ask_for_analysis,
    ask_for_solution,
    pick_comparison,
    pick_tables_to_audit,
    pick_forecast,
    chooses_steps=False,
    answers_objections=False,
    names_results=False,
    is_often_wrong=True,
)


def style_of(turn: Turn, role: Role | None = None) -> Style:
    """Return the style for a role's model, by default the one that does the work now."""
    return COMPACT if turn.is_compact(role) else FULL
