"""Route a question to an agent when the model is too small to plan.

Patterns decide where they can. The model is asked only to pick among a few options.
"""

import re
from collections.abc import Sequence

from meadow_agents.builtin.compact.change import asks_about_a_change
from meadow_agents.builtin.compact.choosing import choose
from meadow_agents.builtin.compact.methods import method_for
from meadow_agents.engine.base import Agent
from meadow_agents.engine.turn import Turn
from meadow_data.common import FILLER_WORDS, name_words, shorten, text_words, word_set

_STEPS = re.compile(
    r"(?i)\b(step[ -]by[ -]step|make a plan|step (1|one):)|^\W*in (\w+ )?steps\b"
    r"|, in (\w+ )?steps\b"
    r"|(^|[.:;] *)first,? (find|list|count|get|compute|calculate|work|take|show|make)\b.*\bthen\b"
)
_OPEN = re.compile(
    r"(?i)^\W*(why\b|what (stands out|explains|drove|caused|is behind)|investigate\b"
    r"|how (are we|is (the )?business) doing)"
)
_CUES = {
    "python": r"(^|, *)(in|with|using|use) python\b|\b(in|with|using) python\W*$"
    r"|\b(linear regression|correlat(ion|ed?))\b",
    "column_generator": r"\b(derive|add) an? (\w+ )?column\b"
    r"|^\W*(classify|label|categori[sz]e) (each|every|all|the)\b",
}
_WRITES = re.compile(
    r"(?i)\W*(please )?((delete|erase) (from|all|the|every)|insert (into|an?|the)|truncate"
    r"|update (?!me|on|us).* (set|to)|drop (the )?(\w+ )?table)\b"
)
_SCHEMA_WORDS = word_set("table column field schema database file")
_INQUIRY_WORDS = word_set("describe contain exist available name got")
_TABLES_LISTED = 50
_READ_ONLY = "Cannot answer: Meadow only reads the data, and changes none of it."
_UNRELATED = "Cannot answer: no table, column or stored value seems to be about that."
_UNCLEAR = "Clarify: What would you like to know, and about which table?"


def wants_steps(turn: Turn) -> bool:
    """Return whether the task asks to be done in steps."""
    return _STEPS.search(turn.task) is not None


def is_open(turn: Turn) -> bool:
    """Return whether the task is open-ended, so that one query is unlikely to answer it."""
    return _OPEN.match(turn.task) is not None


def route(turn: Turn, agents: Sequence[Agent]) -> str | None:
    """Return a reply in the planner's format: a plan, a schema listing, a refusal or a question.

    Return None if the task needs only a query.
    """
    has_history = len(turn.state.exchanges) > 1
    if _WRITES.match(turn.task) and not _edits_the_last_result(turn):
        return _READ_ONLY
    offered = {agent.name: agent for agent in agents if agent.description}
    if _is_about_the_schema(turn):
        return f"Schema: {_listing(turn)}"
    if name := _agent_for(turn, offered):
        return f"Plan:\n1. [{name}] {' '.join(turn.task.split())}"
    names_a_metric = turn.workspace.semantic_layer.definitions.named_in(turn.task)
    if has_history or names_a_metric or turn.outline().knows_subject:
        return None
    if len(text_words(turn.task)) < 2:
        return _UNCLEAR
    options = {
        "a question that this database can answer, in any language": None,
        "a question about something else": _UNRELATED,
        "too vague, or no question": _UNCLEAR,
    }
    chosen = choose(turn, "What is that?", list(options)) or 0
    return list(options.values())[chosen]


def _edits_the_last_result(turn: Turn) -> bool:
    """Ask the model whether a request like "delete the last column" is about the last answer."""
    options = ["a change to the stored data", "a change to the last query's result"]
    return bool(turn.state.earlier_answers) and choose(turn, "What is wanted?", options) == 1


def _is_about_the_schema(turn: Turn) -> bool:
    """Return whether the task has only words about schemas, apart from names of tables.

    Any other word rules it out, since the tables of a restaurant, say, are data.
    """
    names = {word for table in turn.workspace.schema.tables for word in name_words(table.name)}
    words = set(text_words(turn.task)) - FILLER_WORDS - _INQUIRY_WORDS - names - {"s"}
    says_show = re.match(r"(?i)\W*(show|list|give)\b.*\btable\W*$", turn.task)
    return bool(words) and words <= _SCHEMA_WORDS and not says_show


def _listing(turn: Turn) -> str:
    """List the tables that the task names, or else all. A small model would leave some out."""
    named = [mention.table for mention in turn.outline().mentions if not mention.column]
    tables = named or turn.workspace.schema.tables
    lines: list[str] = []
    for table in tables:
        columns = ", ".join(column.name for column in table.columns)
        lines.append(f"- {table.name}: {shorten(columns, 1_000)}")
    more = [f"and {len(lines) - _TABLES_LISTED} more"] if len(lines) > _TABLES_LISTED else []
    return "\n".join(["The tables and their columns:", *lines[:_TABLES_LISTED], *more])


def _agent_for(turn: Turn, offered: dict[str, Agent]) -> str | None:
    """Return the name of the agent that suits the task, or None for the SQL writer."""
    if "why" in offered and asks_about_a_change(turn):
        return "why"
    if (method := method_for(turn.task)) in offered:
        return method
    for name, cue in _CUES.items():
        if name in offered and re.search(f"(?i){cue}", turn.task):
            return name
    words = set(text_words(turn.task)) - FILLER_WORDS
    for name in sorted(offered.keys() - _CUES.keys() - {"sql", "schema", "why"}):
        if re.search(rf"(?i)\b(use|with|ask) (the )?{re.escape(name)}\b", turn.task):
            return name
    added = [
        agent
        for agent in offered.values()
        if not type(agent).__module__.startswith("meadow_agents.")
        and agent.name != "sql"
        and not words.isdisjoint(text_words(f"{agent.name} {agent.description}"))
    ]
    options = [
        "one that writes an SQL query",
        *(f"one that {plugin.description}" for plugin in added),
    ]
    chosen = choose(turn, "Which helper suits that?", options) if added else 0
    return added[chosen - 1].name if chosen else None
