"""Check that the figures and names in a model's prose come from something that it was shown."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from meadow_agents.engine.base import Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.model import ROLES
from meadow_agents.prompting.briefing import topic
from meadow_agents.prompting.formatting import known_faults
from meadow_agents.state.messages import Reply
from meadow_data import Finding
from meadow_data.common import spaced_out
from meadow_data.summaries import Sources

_MOST_LISTED = 12
_UNSOURCED = "unsourced"
_SOUNDS_LIKE_A_RESULT = re.compile(r"(?i)there (is|are|was|were)\b|the answer")


def is_guesswork(description: str, code: str, turn: Turn) -> bool:
    """Return whether a description of code is empty, states a result, or has unsourced claims.

    It was written before the code ran, so a figure or name without a source is made up.
    """
    if not description or _SOUNDS_LIKE_A_RESULT.match(description):
        return True
    known_text = f"{_user_text(turn)} {turn.task} {code}"
    sources = Sources({}, (), known_text, _vocabulary(turn), lambda _: False)
    return bool(sources.trace(description).unsourced)


def with_traced_assumptions(reply: Reply, turn: Turn) -> Reply:
    """Return the reply with each unsourced figure in its assumptions marked.

    A figure is unsourced if it is not in the code, the result or anything the model was shown.
    """
    is_by_model = reply.tier in ROLES and not reply.provenance.is_by_code
    if not is_by_model or turn.is_problem or not reply.assumptions:
        return reply
    results = {"": reply.result} if reply.result else {}
    known_text = f"{_user_text(turn)} {turn.task} {reply.standalone_sql or reply.code}"
    if not any(
        Sources(results, (), known_text).trace(item).unsourced for item in reply.assumptions
    ):
        return reply
    objections = (
        message.text
        for chat in turn.state.current.chats
        for message in chat.messages
        if message.kind == "objection"
    )
    words, tables = topic(turn.state)
    context = turn.workspace.context(words, turn.context_chars, tables=tables)
    faults = "" if turn.is_compact(turn.role) else known_faults(turn.workspace, context.tables)
    sources = Sources(results, (), " ".join([known_text, context.text, faults, *objections]))
    return replace(reply, assumptions=tuple(sources.trace(item).text for item in reply.assumptions))


def schema_sources(turn: Turn) -> Sources:
    """Return what an answer about the schema may cite: the schema, its counts, the user's text."""
    tables = turn.workspace.schema.tables
    counts = {len(tables), sum(len(table.columns) for table in tables)}
    counts |= {len(table.columns) for table in tables}
    known_text = " ".join([_user_text(turn), _context(turn), *map(str, counts)])
    return Sources({}, (), known_text, _vocabulary(turn), lambda _: False)


def result_sources(turn: Turn) -> Sources:
    """Return what a conclusion may cite: this question's results and code, and the user's text."""
    return sources_for([reply for _, reply in turn.state.current.finished_steps()], turn)


def sources_for(steps: Sequence[Reply], turn: Turn) -> Sources:
    """Return what words about these steps may cite."""
    shown = [
        turn.resources.with_all_rows(exhibit) for step in steps for exhibit in step.with_exhibits
    ]
    results = {
        exhibit.views[0].name: exhibit.result
        for exhibit in shown
        if exhibit.views and exhibit.result
    }
    generated_prose = [
        part
        for reply in steps
        if reply.provenance.is_by_code and reply.conclusion
        for part in reply.conclusion.parts
    ]
    written = (
        f"{step.sql or ''} {step.output}" for step in steps if not step.provenance.is_by_code
    )
    known_text = " ".join([_user_text(turn), *written])
    return Sources(
        results,
        generated_prose,
        known_text,
        _vocabulary(turn),
        turn.workspace.knowledge.holds_value,
    )


def review_sources(reply: Reply, turn: Turn) -> Verdict:
    """Accept a reply whose conclusion is fully sourced, or else ask once for a rewrite.

    If unsourced claims remain after that, accept the reply with a warning that lists them.
    """
    missing = reply.conclusion.unsourced if reply.conclusion else []
    if not missing:
        return Verdict.accept(reply)
    listed = "; ".join(missing[:_MOST_LISTED])
    message = f"These are not in any result, so each is marked in the text: {listed}."
    marked = replace(reply, findings=(Finding(_UNSOURCED, "warning", message), *reply.findings))
    if _was_sent_back(turn):
        return Verdict.accept(marked)
    return Verdict(
        "retry",
        marked,
        f"These have no source: {listed}.",
        "Use only figures and names that you were shown, each figure in a sentence that names its "
        "own row. Leave out the rest. Reply again, in full and in the same form.",
        code=_UNSOURCED,
    )


def _was_sent_back(turn: Turn) -> bool:
    branches = (chat for chat in turn.state.open_chats if chat.kind == "branch")
    return any(message.code == _UNSOURCED for chat in branches for message in chat.messages)


def _user_text(turn: Turn) -> str:
    return f"{turn.typed} {date.today()}"


def _vocabulary(turn: Turn) -> str:
    workspace = turn.workspace
    names: list[str] = []
    for table in workspace.schema.tables:
        names.append(table.name)
        names += [column.name for column in table.columns]
    names += [metric.name for metric in workspace.semantic_layer.definitions.metrics]
    return " ".join([workspace.engine, *names, *map(spaced_out, names)])


def _context(turn: Turn) -> str:
    words, tables = topic(turn.state)
    return turn.workspace.context(words, turn.context_chars, tables=tables).text
