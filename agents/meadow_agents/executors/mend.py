"""Mending a query in code: a model's is changed, and the user's own is only offered the change."""

import re
from dataclasses import replace

from meadow_agents.executors.sql import RunQuery, noting, with_rows
from meadow_agents.messages import Reply
from meadow_agents.roles import Verdict
from meadow_agents.turn import Turn
from meadow_data import Finding, QueryError, Result
from meadow_data.display import preview
from meadow_data.hints import missing_column, missing_table
from meadow_data.mending import Reach, offer
from meadow_data.words import name_words, text_words

NOT_IN_THE_DATA = "not_in_the_data"

_AS_WRITTEN = re.compile(
    r"(?i)\b(case.sensitive\w*|exact (value|text|string|match)\w*|as (written|stored|typed)"
    r"|spel(t|led|lings?)|variants?|(upper|lower).?case|capitals)\b|\bexactly ['\"]"
)


class RunOrMend(RunQuery):
    def _judge(self, reply: Reply, sql: str, outcome: Result | QueryError, turn: Turn) -> Verdict:
        if reply.tier == "user":
            return super()._judge(reply, sql, outcome, turn)
        reply = _with_absent_subject(reply, turn)
        mended = turn.workspace.mend(sql, outcome, max_rows=turn.max_rows, reach=_reach(turn))
        if mended is None or mended.result is None:
            return super()._judge(reply, sql, outcome, turn)
        said = [mend.said(turn.private) for mend in mended.mends]
        stated = [mend.said(turn.private) for mend in mended.mends if mend.changes_meaning]
        assumptions = (*reply.assumptions, *stated)
        lines = [f"```sql\n{mended.sql}\n```", *(f"Assumption: {item}" for item in assumptions)]
        reply = replace(reply, text="\n".join(lines), assumptions=assumptions)
        cause = (
            f"\n\nIt had failed: {preview(outcome, 300)}" if isinstance(outcome, QueryError) else ""
        )
        return Verdict(
            "replace", with_rows(reply, mended.sql, mended.result, turn), " ".join(said) + cause
        )


def _reach(turn: Turn) -> Reach:
    """The analyst may want values just as they are stored."""
    feedback = (message.text for _, message in turn.state.current.feedback)
    if _AS_WRITTEN.search(" ".join([turn.question, *feedback, *turn.resources.rules])):
        return "failures"
    return "guesses" if turn.is_compact() else "values"


def _with_absent_subject(reply: Reply, turn: Turn) -> Reply:
    """Told that what was asked for does not exist, a small model takes something else."""
    if not (turn.is_compact() and turn.in_branch):
        return reply
    tables = turn.workspace.schema.tables
    names = (name for table in tables for name in (table.name, *(c.name for c in table.columns)))
    absent = set(text_words(turn.question)).difference(*map(name_words, names))
    errors = (message.headline for message in turn.messages if message.kind == "objection")
    for name in filter(None, (missing_column(e) or missing_table(e) for e in errors)):
        if absent.intersection(name_words(name)):
            message = (
                f"The data has nothing called {name}, so this query uses something else. "
                "Check that it is what you meant."
            )
            return replace(reply, findings=(Finding(NOT_IN_THE_DATA, "warning", message, message),))
    return reply


class RunAndOffer(RunQuery):
    def _judge(self, reply: Reply, sql: str, outcome: Result | QueryError, turn: Turn) -> Verdict:
        verdict = super()._judge(reply, sql, outcome, turn)
        mended = turn.workspace.mend(sql, outcome, max_rows=0)
        if mended is None:
            return verdict
        if verdict.reply:
            return Verdict.accept(noting(verdict.reply, "mend", offer(mended, turn.private)))
        return replace(verdict, reason=f"{verdict.reason}\n{offer(mended, turn.private)}")
