"""Several candidates, grouped by their results: with careful effort, or for a small model."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from meadow_agents.attempts import is_unrepaired, merit, told
from meadow_agents.executors.mend import NOT_IN_THE_DATA
from meadow_agents.llm.model import ROLES
from meadow_agents.messages import Reading, Reply
from meadow_agents.roles import Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import Finding, QueryError, Result
from meadow_data.checks.finding import Severity
from meadow_data.display import as_text, is_number
from meadow_data.words import fold

_ROWS_COMPARED = 50_000
_MOST_ON_DOUBT = 3
_BEYOND_A_QUERY = ("file_doubts", NOT_IN_THE_DATA)
_VALUE = re.compile(r"'%?([^'%]+)%?'|\b(\d{2,})\b")

Column = tuple[Hashable, ...]


class Vote(Executor):
    name = "vote"

    def __init__(self, on_doubt: bool = False) -> None:
        self._on_doubt = on_doubt

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        effort = turn.thinking.effort
        if effort == "fast" or turn.in_branch or reply.tier not in ROLES or is_unrepaired(reply):
            return Verdict.accept()
        if effort == "careful":
            wanted = turn.thinking.candidates
            readings = _readings([reply, *turn.candidates(wanted - 1)], turn)
            return Verdict.accept(_winner(readings, wanted))
        if self._on_doubt and turn.is_compact() and _doubts(reply, turn):
            return _second_opinion(reply, turn)
        return Verdict.accept()


def _doubts(reply: Reply, turn: Turn) -> list[Finding]:
    """The warnings that another query might not have."""
    heard = turn.standing_findings
    return [f for f in reply.warnings if f.rule not in _BEYOND_A_QUERY and f not in heard]


def _second_opinion(first: Reply, turn: Turn) -> Verdict:
    """Draw candidates one at a time, until two agree. The checks count for more than the votes."""
    candidates, drawn = [first], 1
    while drawn < _MOST_ON_DOUBT and _readings(candidates, turn)[0].votes < 2:
        candidates += [c for c in turn.candidates(1, first=drawn) if _keeps_values(first, c, turn)]
        drawn += 1
    readings = sorted(_readings(candidates, turn), key=lambda reading: merit(reading.reply))
    winner = _winner(readings, drawn)
    if winner.has_code_of(first):
        return Verdict.accept(winner)
    beyond = (finding for finding in first.warnings if finding.rule == NOT_IN_THE_DATA)
    winner = replace(winner, findings=(*beyond, *winner.findings))
    return Verdict("replace", winner, told(_doubts(first, turn), turn.private))


def _keeps_values(first: Reply, other: Reply, turn: Turn) -> bool:
    """Dropping a condition that was asked for is the easiest way to be rid of a warning."""
    question, sql = fold(turn.task), fold(other.sql or "")
    values = (fold("".join(found)) for found in _VALUE.findall(first.sql or ""))
    return all(value in sql for value in values if re.search(rf"\b{re.escape(value)}\b", question))


def _readings(candidates: Sequence[Reply], turn: Turn) -> list[Reading]:
    groups: list[list[_Ballot]] = []
    for ballot in (_Ballot(candidate, turn) for candidate in candidates):
        group = next((g for g in groups if all(map(ballot.agrees_with, g))), None)
        groups.append([ballot]) if group is None else group.append(ballot)
    readings = [Reading(_spokesman(group), len(group)) for group in groups]
    return sorted(readings, key=lambda reading: (-reading.votes, len(reading.reply.warnings)))


def _winner(readings: Sequence[Reading], wanted: int) -> Reply:
    winner = readings[0].reply
    findings = (*winner.findings, _tally(readings, wanted))
    return replace(winner, findings=findings, readings=tuple(readings) if len(readings) > 1 else ())


def _spokesman(group: Sequence["_Ballot"]) -> Reply:
    """Of those with the fewest warnings, one whose order of rows and columns is the commonest."""
    forms = Counter(ballot.form for ballot in group)
    return min(group, key=lambda ballot: (len(ballot.reply.warnings), -forms[ballot.form])).reply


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

    @cached_property
    def form(self) -> tuple[Column, ...]:
        return tuple(self._columns)

    def agrees_with(self, other: "_Ballot") -> bool:
        """The order of rows and columns makes no difference, unless it is the opposite one."""
        if self.reply.has_code_of(other.reply):
            return True
        if _comparable_output(self.reply.output) != _comparable_output(other.reply.output):
            return False
        mine, theirs = self._result, other._result
        if mine is None or theirs is None:
            return mine is theirs
        if mine.truncated != theirs.truncated or len(self._columns) != len(other._columns):
            return False
        names = [[name.lower() for name in result.columns] for result in (mine, theirs)]
        by_name = dict(zip(names[1], other._columns, strict=False))
        if by_name.keys() == set(names[0]) and len(by_name) == len(names[0]):
            matched = [by_name[name] for name in names[0]]
        else:
            matched = _matched(self._columns, other._columns)
        rows, their_rows = (
            list(zip(*columns, strict=True)) for columns in (self._columns, matched)
        )
        is_reversed = rows != their_rows and rows == their_rows[::-1]
        return Counter(rows) == Counter(their_rows) and not (
            is_reversed and self._is_sorted and other._is_sorted
        )

    @property
    def _is_sorted(self) -> bool:
        return self.reply.sql is None or "order by" in " ".join(self.reply.sql.lower().split())

    @cached_property
    def _result(self) -> Result | None:
        reply = self.reply
        if reply.sql and reply.result and (reply.result.truncated or reply.result.saved):
            with suppress(QueryError):
                return self._turn.workspace.run(reply.sql, max_rows=_ROWS_COMPARED)
        return reply.result

    @cached_property
    def _columns(self) -> list[Column]:
        rows = self._result.rows if self._result else []
        return [tuple(map(_comparable, column)) for column in zip(*rows, strict=True)]


def _matched(mine: list[Column], theirs: list[Column]) -> list[Column]:
    """Their columns in the order that gives my rows, as far as there is one."""
    chosen: list[Column] = []
    left = list(theirs)
    for place in range(1, len(mine) + 1):
        rows = Counter(zip(*mine[:place], strict=True))
        match = next((c for c in left if Counter(zip(*chosen, c, strict=True)) == rows), left[0])
        chosen.append(match)
        left.remove(match)
    return chosen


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
