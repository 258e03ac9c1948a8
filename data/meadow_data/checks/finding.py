"""What the checks report."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from meadow_data.support.display import unmarked

Severity = Literal["warning", "note"]
Status = Literal["passed", "found", "skipped", "timed out"]


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    """A warning is probably a wrong answer. A note is worth knowing."""
    message: str
    private_message: str = field(default="", repr=False, compare=False)
    """The message without the stored values that it quotes."""


class Check(NamedTuple):
    rule: str
    status: Status


@dataclass(frozen=True)
class Review:
    findings: tuple[Finding, ...]
    checks: tuple[Check, ...]
    """The rules that had something to examine in this query."""


class Problem(NamedTuple):
    """What a rule reports. Stored values in its message go through `stored`."""

    severity: Severity
    message: str

    def as_finding(self, rule: str) -> Finding:
        return Finding(rule, self.severity, unmarked(self.message), unmarked(self.message, True))


def warning(message: str) -> Problem:
    return Problem("warning", message)


def note(message: str) -> Problem:
    return Problem("note", message)


Outcomes = Iterator[Problem | None]
"""A rule yields one for each thing that it examines: None if that is sound."""
