"""Careful effort: several candidates at once, grouped by their results. The largest group wins."""

from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from meadow_agents.llm.model import ROLES
from meadow_agents.messages import Reading, Reply
from meadow_agents.roles import Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import Finding, QueryError, Result
from meadow_data.checks.finding import Severity
from meadow_data.display import as_text, is_number

_ROWS_COMPARED = 50_000


class Vote(Executor):
    name = "vote"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if turn.thinking.effort != "careful" or turn.in_branch or reply.tier not in ROLES:
            return Verdict.accept()
        wanted = turn.thinking.candidates
        candidates = [reply, *turn.candidates(wanted - 1)]
        groups: list[list[_Ballot]] = []
        for ballot in (_Ballot(candidate, turn) for candidate in candidates):
            group = next((g for g in groups if all(map(ballot.agrees_with, g))), None)
            groups.append([ballot]) if group is None else group.append(ballot)
        readings = [
            Reading(min((b.reply for b in group), key=lambda r: len(r.warnings)), len(group))
            for group in groups
        ]
        readings.sort(key=lambda reading: (-reading.votes, len(reading.reply.warnings)))
        winner = readings[0].reply
        findings = (*winner.findings, _tally(readings, wanted))
        on_offer = tuple(readings) if len(readings) > 1 else ()
        return Verdict.accept(replace(winner, findings=findings, readings=on_offer))


def _tally(readings: Sequence[Reading], wanted: int) -> Finding:
    votes, ran = readings[0].votes, sum(reading.votes for reading in readings)
    message = f"{votes} of {wanted} candidates gave this result."
    if ran > votes:
        message += f" {ran - votes} gave {'another' if len(readings) == 2 else 'others'}."
    if wanted > ran:
        message += f" {wanted - ran} gave none."
    severity: Severity = "note" if 2 * votes > ran else "warning"
    return Finding("vote", severity, message, message)


class _Ballot:
    def __init__(self, reply: Reply, turn: Turn) -> None:
        self.reply = reply
        self._turn = turn

    def agrees_with(self, other: "_Ballot") -> bool:
        """The order of rows and columns, their names and further columns make no difference."""
        if self.reply.has_code_of(other.reply):
            return True
        if self._result is None or other._result is None:
            said = [_comparable_output(ballot.reply.output) for ballot in (self, other)]
            return self._result is other._result and said[0] == said[1]
        if self._result.truncated != other._result.truncated:
            return False
        return _holds(*sorted((self._columns, other._columns), key=len))

    @cached_property
    def _result(self) -> Result | None:
        reply = self.reply
        if reply.sql and reply.result and reply.result.truncated:
            with suppress(QueryError):
                return self._turn.workspace.run(reply.sql, max_rows=_ROWS_COMPARED)
        return reply.result

    @cached_property
    def _columns(self) -> list[tuple[Hashable, ...]]:
        rows = self._result.rows if self._result else []
        return [tuple(map(_comparable, column)) for column in zip(*rows, strict=True)]


def _holds(narrow: list[tuple[Hashable, ...]], wide: list[tuple[Hashable, ...]]) -> bool:
    """Some of the wider result's columns give the same rows as the narrower."""
    chosen: list[tuple[Hashable, ...]] = []
    left = list(wide)
    for place in range(1, len(narrow) + 1):
        rows = Counter(zip(*narrow[:place], strict=True))
        match = next((c for c in left if Counter(zip(*chosen, c, strict=True)) == rows), None)
        if match is None:
            return False
        chosen.append(match)
        left.remove(match)
    return bool(narrow) == bool(wide)


def _comparable(value: Any) -> Hashable:
    """Numbers agree to the cent, or to six digits if they are below 1."""
    if is_number(value) and value == value:
        number = value if isinstance(value, int) else float(value)
        return round(number, 2) if abs(number) >= 1 else float(f"{number:.6g}")
    return None if value is None else as_text(value)


def _comparable_output(output: str) -> Hashable:
    with suppress(ValueError):
        return f"{float(output):.15g}" if "." in output or len(output) < 16 else output
    return " ".join(output.casefold().split()).rstrip(".")
