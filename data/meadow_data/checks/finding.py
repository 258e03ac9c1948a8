"""The types in which checks report their results: problems, findings and reviews."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from meadow_data.common.display import unmarked

Severity = Literal["warning", "note"]
Status = Literal["passed", "found", "skipped", "timed out"]

DOUBT = "question_mismatch"
"""The name of the rule whose notes say that the query may not match the question's wording."""
LOST_FILTER = "lost_filter"
"""The code of the note that a follow-up query has dropped a filter of the previous answer."""
FILE_DOUBTS = "file_doubts"
"""The name of the rule that warns of how a file was read. `data` is the table and its columns."""
FILE_WANTED = "file_wanted"
"""The rule name of the note that the question asks for a file. `data` is the file's name."""
UNSURE = "unsure"
"""The rule name of the note that says why Meadow is unsure of a model's answer."""

PARTIAL_PERIOD = "partial_period"
"""The code of a note about an incomplete period. Its `data` is "first" or "last", and the grain."""

_EARLIER = "In an earlier step: "


@dataclass(frozen=True)
class Finding:
    """A warning or a note about a query, as it is shown to the user or to a model."""

    rule: str
    severity: Severity
    """A warning is a fault that the data shows. A note is worth knowing."""
    message: str
    private_message: str = field(default="", repr=False, compare=False)
    """The message without the stored values that it quotes."""
    fix: str = field(default="", repr=False, compare=False)
    """The corrected query, if one is known. It has been run."""
    effect: str = field(default="", repr=False, compare=False)
    """How the fix would change the result, as in "2,328.60 instead of 20,848.62"."""
    masked_message: str = field(default="", repr=False, compare=False)
    """The message without values that may come from masked columns, if the query reads any."""
    code: str = field(default="", repr=False, compare=False)
    """The kind of fault, for a rule that reports several kinds."""
    advice: str = field(default="", repr=False, compare=False)
    """The end of the message, if that only says how to rewrite the SQL."""
    is_inherited: bool = field(default=False, repr=False, compare=False)
    """True if it is about an earlier step, and the message begins by saying so."""
    data: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """Details whose meaning depends on `code`. They never include a stored value."""

    def inherited(self) -> "Finding":
        """Return this finding as it is shown on a later step that builds on the same result."""
        if self.is_inherited:
            return self
        return replace(self.with_prefix(_EARLIER), is_inherited=True)

    @property
    def statement(self) -> str:
        """The message without its advice, and without the "In an earlier step" prefix."""
        start = len(_EARLIER) if self.is_inherited else 0
        return self.message[start : len(self.message) - len(self.advice)].strip()

    def with_prefix(self, prefix: str) -> "Finding":
        """Return a copy with the prefix before each form of its message, and without its fix."""
        return Finding(
            self.rule,
            self.severity,
            message=prefix + self.message,
            private_message=prefix + self.private_message,
            masked_message=prefix + self.masked_message if self.masked_message else "",
            data=self.data,
            code=self.code,
            advice=self.advice,
        )

    @property
    def blocks_confirmation(self) -> bool:
        """Whether an answer with this finding must not be marked as confirmed."""
        return self.severity == "warning" or self.rule == UNSURE


class Check(NamedTuple):
    """The name of a rule, and how its run on a query ended."""

    rule: str
    status: Status


@dataclass(frozen=True)
class Review:
    """The result of checking one query: what was found, and which rules ran."""

    findings: tuple[Finding, ...]
    checks: tuple[Check, ...]
    """The rules that had something to examine in this query."""

    @property
    def fully_checked(self) -> bool:
        return is_fully_checked(self.checks)


def is_fully_checked(checks: Sequence[Check]) -> bool:
    """Return whether at least one check ran, and none was skipped or timed out."""
    return bool(checks) and all(check.status in ("passed", "found") for check in checks)


class Problem(NamedTuple):
    """A fault as a rule reports it, before it becomes a `Finding`.

    Stored values in the message must be wrapped with `sensitive`, so that they can be hidden.
    """

    severity: Severity
    message: str
    fix: str = ""
    code: str = ""
    advice: str = ""
    data: tuple[str, ...] = ()

    def as_finding(self, rule: str, mask: Callable[[str], str] | None = None) -> Finding:
        """Convert it to a finding of the named rule. `mask` hides values of masked columns."""
        message = f"{self.message} {self.advice}".strip()
        return Finding(
            rule,
            self.severity,
            message=unmarked(message),
            private_message=unmarked(message, private=True),
            masked_message=mask(message) if mask else "",
            fix=self.fix,
            data=self.data,
            code=self.code,
            advice=self.advice,
        )


def warning(message: str, fix: str = "") -> Problem:
    """Return a problem for a fault that the data shows. `fix` is the corrected query."""
    return Problem("warning", message, fix)


def note(message: str, fix: str = "", *, code: str = "", advice: str = "") -> Problem:
    """Return a problem that is worth knowing, but does not show that the answer is wrong."""
    return Problem("note", message, fix, code, advice)


Outcomes = Iterator[Problem | None]
"""What a rule yields: for each thing that it examines, a problem, or None if nothing is wrong."""

LOCAL_ROWS = note(
    "This uses rows that Python or a model made. Only Meadow holds them, as they were when made, "
    "so the SQL will not run elsewhere and the answer is not remembered."
).as_finding("local_rows")
