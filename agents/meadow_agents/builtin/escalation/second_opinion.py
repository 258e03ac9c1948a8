"""When a small model's query is in doubt, it is asked in other ways, and code chooses."""

import re
from dataclasses import replace

from meadow_agents.builtin.attempts import merit
from meadow_agents.builtin.escalation.vote import by_result, may_draw, winner_of
from meadow_agents.builtin.executors.stand_ins import NOT_IN_THE_DATA
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.formatting import format_findings
from meadow_agents.state.messages import Reading, Reply
from meadow_data import Finding
from meadow_data.support.words import fold

_MOST_CANDIDATES = 3
_BEYOND_A_QUERY = ("file_doubts", NOT_IN_THE_DATA)
_VALUE = re.compile(r"'%?([^'%]+)%?'|\b(\d{2,})\b")


class SecondOpinion(Executor):
    name = "second opinion"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if turn.options.effort != "auto" or not (turn.is_compact() and may_draw(reply, turn)):
            return Verdict.accept()
        warnings, misfits = _warnings(reply, turn), _misfits(reply, turn)
        if not warnings and not misfits:
            return Verdict.accept()
        readings, drawn = _draw(reply, turn)
        best = readings[0].reply
        # Where the checks fault every other result, the disagreement is explained.
        is_clear = all(merit(other.reply) > merit(best) for other in readings[1:])
        winner = winner_of(readings, drawn)
        *findings, tally = winner.findings
        findings += [Finding("misfit", "note", said, said) for said in _misfits(best, turn)]
        tally = replace(tally, severity="note") if is_clear else tally
        winner = replace(winner, findings=(*findings, tally))
        if winner.has_code_of(reply):
            return Verdict.accept(winner)
        return Verdict(
            "replace", winner, format_findings(warnings, turn.private) or " ".join(misfits)
        )


def _draw(first: Reply, turn: Turn) -> tuple[list[Reading], int]:
    """The results, best first, and how many candidates there were. Each call is dear."""

    def doubt(reading: Reading) -> tuple[object, ...]:
        return *merit(reading.reply), len(_misfits(reading.reply, turn))

    candidates = [first]
    for drawn in range(1, _MOST_CANDIDATES):
        candidates += [c for c in turn.candidates(1, first=drawn) if _keeps_values(first, c, turn)]
        readings = sorted(by_result(candidates, turn), key=doubt)
        if readings[0].votes > 1 or not _warnings(readings[0].reply, turn):
            break
    return readings, drawn + 1


def _warnings(reply: Reply, turn: Turn) -> list[Finding]:
    """Return the warnings that another query might not have."""
    heard = turn.standing_findings
    return [f for f in reply.warnings if f.rule not in _BEYOND_A_QUERY and f not in heard]


def _misfits(reply: Reply, turn: Turn) -> list[str]:
    """Return the ways in which it may not fit the question that are too weak to warn of."""
    return []


def _keeps_values(first: Reply, other: Reply, turn: Turn) -> bool:
    """Dropping a condition that was asked for is the easiest way to be rid of a warning."""
    question, sql = fold(turn.task), fold(other.sql or "")
    values = (fold("".join(found)) for found in _VALUE.findall(first.sql or ""))
    return all(value in sql for value in values if re.search(rf"\b{re.escape(value)}\b", question))
