"""When a small model's query is in doubt, ask again in other words and keep the best reply."""

import re
from dataclasses import replace

from meadow_agents.builtin.attempts import quality_key
from meadow_agents.builtin.escalation.vote import group_by_result, may_draw_candidates, tally
from meadow_agents.builtin.executors.stand_ins import NOT_IN_THE_DATA
from meadow_agents.builtin.style import style_of
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.formatting import format_findings
from meadow_agents.state.messages import Reading, Reply
from meadow_data import Finding
from meadow_data.common import fold

_MOST_CANDIDATES = 3
_SURE_LOGPROB = -0.4
_BEYOND_A_QUERY = ("file_doubts", NOT_IN_THE_DATA)
_VALUE = re.compile(r"'%?([^'%]+)%?'|\b(\d{2,})\b")


class SecondOpinion(Executor):
    """Draws more candidates if a query has warnings, doubts or a low log-probability.

    It applies only to a small model, with auto effort.
    """

    name = "second opinion"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        is_wanted = turn.options.effort == "auto" and style_of(turn).is_often_wrong
        if not (is_wanted and may_draw_candidates(reply, turn)):
            return Verdict.accept()
        warnings = _warnings(reply, turn)
        logprob = reply.assessment.logprob
        hesitated = logprob is not None and logprob < _SURE_LOGPROB
        if not (warnings or reply.doubts or hesitated):
            return Verdict.accept()
        readings, drawn = _draw(reply, turn)
        winner = _winner(reply, readings, drawn)
        if winner.has_same_code_as(reply):
            return Verdict.accept(winner)
        why = format_findings([*warnings, *reply.doubts], turn.disclosure)
        return Verdict(
            "replace", winner, why or "The model wrote another query, and was more confident of it."
        )


def _draw(first: Reply, turn: Turn) -> tuple[list[Reading], int]:
    """Return the distinct results, best first, and the number of candidates.

    Calls are expensive, so candidates are drawn one at a time until the best is good enough.
    """
    candidates = [first]
    for drawn in range(1, _MOST_CANDIDATES):
        candidates += [c for c in turn.candidates(1, first=drawn) if _keeps_values(first, c, turn)]
        readings = sorted(
            group_by_result(sorted(candidates, key=_reply_rank), turn), key=_reading_rank
        )
        if readings[0].votes > 1 or not _warnings(readings[0].reply, turn):
            break
    return readings, drawn + 1


def _reply_rank(reply: Reply) -> tuple[bool, int, int, float]:
    """Return a sort key, best first: by the checks, then doubts, then the log-probability."""
    return *quality_key(reply), len(reply.doubts), -(reply.assessment.logprob or 0)


def _reading_rank(reading: Reading) -> tuple[bool, int, int, float]:
    return _reply_rank(reading.reply)


def _winner(first: Reply, readings: list[Reading], drawn: int) -> Reply:
    """Return the best reading, with the others on offer and their agreement for its confidence."""
    best = readings[0].reply
    votes = readings[0].votes
    # Where the checks fault another result, the disagreement is explained.
    rivals = sum(
        other.votes for other in readings[1:] if quality_key(other.reply) <= quality_key(best)
    )
    agreement = (votes - 1) / (votes - 1 + rivals) if votes > 1 or rivals else None
    earlier = (best.assessment.readings or first.assessment.readings)[1:]
    more = [
        other
        for other in earlier
        if not any(other.reply.has_same_code_as(reading.reply) for reading in readings)
    ]
    offered = [
        replace(reading, reply=reading.reply.assessed(readings=()))
        for reading in (*readings, *more)
    ]
    notes = [replace(tally(readings, drawn), severity="note")] if votes < drawn else []
    return replace(best, findings=(*best.findings, *notes)).assessed(
        readings=tuple(offered) if offered[1:] else (), agreement=agreement
    )


def _warnings(reply: Reply, turn: Turn) -> list[Finding]:
    """Return the warnings that another query might not have."""
    already_reported = turn.standing_findings
    return [
        f for f in reply.warnings if f.rule not in _BEYOND_A_QUERY and f not in already_reported
    ]


def _keeps_values(first: Reply, other: Reply, turn: Turn) -> bool:
    """Return whether `other` keeps each literal that `first` took from the question.

    Dropping a condition that was asked for is the easiest way to be rid of a warning.
    """
    question = fold(turn.task)
    sql = fold(other.sql or "")
    values = (fold("".join(groups)) for groups in _VALUE.findall(first.sql or ""))
    return all(value in sql for value in values if re.search(rf"\b{re.escape(value)}\b", question))
