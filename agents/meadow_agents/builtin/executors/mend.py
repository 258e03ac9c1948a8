"""Mending a query in code: a model's is changed, and the user's own is only offered the change."""

import re
from dataclasses import replace

from meadow_agents.builtin.executors.sql import RunQuery, with_rows
from meadow_agents.builtin.question import question_of
from meadow_agents.engine.base import Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.state.messages import Reply
from meadow_data import QueryError, Result
from meadow_data.mending.mender import Reach, offer
from meadow_data.support.display import preview

_AS_WRITTEN = re.compile(
    r"(?i)\b(case.sensitive\w*|exact (value|text|string|match)\w*|as (written|stored|typed)"
    r"|spel(t|led|lings?)|variants?|(upper|lower).?case|capitals)\b|\bexactly ['\"]"
)


class RunOrMend(RunQuery):
    def _judge(self, reply: Reply, sql: str, outcome: Result | QueryError, turn: Turn) -> Verdict:
        mended = turn.workspace.mend(
            sql, outcome, max_rows=turn.max_rows, reach=_reach(turn), question=question_of(turn)
        )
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


class RunAndOffer(RunQuery):
    def _judge(self, reply: Reply, sql: str, outcome: Result | QueryError, turn: Turn) -> Verdict:
        verdict = super()._judge(reply, sql, outcome, turn)
        mended = None if verdict.reply else turn.workspace.mend(sql, outcome, max_rows=0)
        said = f"{verdict.reason}\n{offer(mended, turn.private)}" if mended else verdict.reason
        return replace(verdict, reason=said)
