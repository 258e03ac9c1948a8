"""Which kind of work a question needs. Code decides, and a small model only where code cannot."""

import re
from collections.abc import Sequence
from contextlib import suppress

from meadow_agents.briefing import as_prompt
from meadow_agents.follow_ups import leans_on_context
from meadow_agents.llm.errors import ReplyTooLong
from meadow_agents.llm.model import Prompt, PromptPart, ReplyShape
from meadow_agents.prefix import compact_prefix
from meadow_agents.roles import Agent
from meadow_agents.turn import Turn
from meadow_data.display import shorten
from meadow_data.words import FILLER_WORDS, text_words

_STEPS = re.compile(
    r"(?i)\b(step[ -]by[ -]step|in (\w+ )?(steps|stages)|make a plan|step (1|one))\b"
    r"|(^|[.:;] *)first,? (?!name).*\bthen\b"
)
_CUES = {
    "schema": r"^\W*((what|which|how many|list|show)( me| are| all| the)* (tables|columns)\b"
    r"|describe the (\w+ )?(table|schema|database)|what( is|'s) in (this|the) (database|file))",
    "python": r"\b(in|with|using|use) python\b"
    r"|\b(linear regression|correlat(ion|ed?)|forecast the)\b",
    "column_generator": r"\b(derive|add) an? (\w+ )?column\b|^\W*(classify|label|categori[sz]e)\b",
}
_WRITES = re.compile(
    r"(?i)\W*(please )?(delete|truncate|erase|insert|update(?! me)|drop (the )?(\w+ )?table)\b"
)
_TABLES_LISTED = 50
_READ_ONLY = "Cannot answer: Meadow only reads the data, and changes none of it."
_UNRELATED = "Cannot answer: no table, column or stored value seems to be about that."
_UNCLEAR = "Clarify: What would you like to know, and about which table?"


def wants_steps(turn: Turn) -> bool:
    return _STEPS.search(turn.task) is not None


def route(turn: Turn, agents: Sequence[Agent]) -> str | None:
    """The planner's reply, in its usual forms, unless the question needs just a query."""
    has_history = len(turn.state.exchanges) > 1
    if _WRITES.match(turn.task) and not (has_history and leans_on_context(turn.task)):
        return _READ_ONLY
    offered = {agent.name: agent for agent in agents if agent.description}
    name = _agent_for(turn, offered)
    if name == "schema":
        return f"Schema: {_listing(turn)}"
    if name:
        return f"Plan:\n1. [{name}] {' '.join(turn.task.split())}"
    if has_history or turn.outline().knows_subject:
        return None
    if len(text_words(turn.task)) < 2:
        return _UNCLEAR
    options = {
        "a question that this database can answer, in any language": None,
        "a question about something else": _UNRELATED,
        "too vague, or no question": _UNCLEAR,
    }
    return [*options.values()][_choose(turn, "What is that?", [*options])]


def _listing(turn: Turn) -> str:
    """The tables that are named, or else all. Asked for this, a small model leaves some out."""
    named = [mention.table for mention in turn.outline().mentions if not mention.column]
    tables = named or turn.workspace.schema.tables
    lines = [f"- {t.name}: {shorten(', '.join(c.name for c in t.columns), 1_000)}" for t in tables]
    more = [f"and {len(lines) - _TABLES_LISTED} more"] if len(lines) > _TABLES_LISTED else []
    return "\n".join(["The tables and their columns:", *lines[:_TABLES_LISTED], *more])


def _agent_for(turn: Turn, offered: dict[str, Agent]) -> str | None:
    schema = turn.workspace.schema
    for name, cue in _CUES.items():
        found = re.search(f"(?i){cue}", turn.task) if name in offered else None
        # A restaurant has tables of another kind.
        if found and not any(schema.table(word) for word in found[0].split()):
            return name
    words = set(text_words(turn.task)) - FILLER_WORDS
    for name in offered.keys() - _CUES.keys() - {"sql"}:
        if re.search(rf"(?i)\b(use|with|ask) (the )?{re.escape(name)}\b", turn.task):
            return name
    added = [
        agent
        for agent in offered.values()
        if not type(agent).__module__.startswith("meadow_agents.")
        and agent.name != "sql"
        and not words.isdisjoint(text_words(f"{agent.name} {agent.description}"))
    ]
    options = ["one that writes an SQL query", *(f"one that {a.description}" for a in added)]
    chosen = _choose(turn, "Which helper suits that?", options) if added else 0
    return added[chosen - 1].name if chosen else None


def _choose(turn: Turn, question: str, options: Sequence[str]) -> int:
    """The option's place. A reply that names none counts as the first."""
    listed = "\n".join(f"{number}. {option}" for number, option in enumerate(options, 1))
    asked = f"The analyst says: {turn.task}\n\n{question}\n{listed}\nGive the number alone."

    def build(limit: int) -> Prompt:
        prefix = compact_prefix(turn.resources, turn.outline(limit))
        return as_prompt([prefix], [PromptPart("user", asked)])

    with suppress(ReplyTooLong):
        said = turn.send_fitting(build, turn.role, ReplyShape("Number:", "\n", 24))
        if (found := re.search(r"\d{1,3}", said)) and 1 <= int(found[0]) <= len(options):
            return int(found[0]) - 1
    return 0
