"""`Answer`: the outcome of a question, with its SQL, rows, findings and cost."""

from dataclasses import dataclass, field
from typing import Any, Literal

from meadow_agents.llm.model import Role, Usage
from meadow_agents.state.messages import Grade, Reading, Reply, Tier
from meadow_data import Finding, Result
from meadow_data.checks import Check, is_fully_checked
from meadow_data.summaries import Cause, Conclusion


@dataclass(frozen=True)
class Answer:
    status: Literal["ok", "failed", "needs_input"]
    text: str = ""
    """What the query does, what the code printed, an answer in words, or a question back."""
    error: str | None = None
    sql: str | None = None
    """The query, self-contained. After a failure, it is the last query that was tried."""
    columns: list[str] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    truncated: bool = False
    assumptions: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    checks: tuple[Check, ...] = ()
    """Each check that applied to the query, and how it turned out."""
    usage: Usage = field(default_factory=Usage)
    needs_setup: bool = False
    """It failed on a setting or on the source, so asking again cannot help."""
    code: str | None = None
    """The Python program that produced the answer, if any."""
    queries: tuple[str, ...] = ()
    """The first few queries that the program ran, each self-contained."""
    explanation: str = ""
    """How the program works, in words."""
    portable: bool = True
    """False if `sql` reads rows that only this workspace holds."""
    chart: str = ""
    """The kind of chart that was asked for, or "auto"."""
    tier: Tier | None = None
    """Who gave it: a model's role, "memory", "user", or None for an agent without a model."""
    grade: Grade | None = None
    readings: tuple[Reading, ...] = ()
    usage_by_role: dict[Role, Usage] = field(default_factory=dict)
    conclusion: Conclusion | None = None
    exhibits: tuple[Reply, ...] = field(default=(), compare=False, repr=False)
    """The results that the conclusion cites."""
    confidence: float | None = None
    """From 0 to 1, or None where there is nothing to judge it by."""
    read_masked: bool = False
    """A saved analysis's Python read masked columns."""
    masked: tuple[str, ...] = ()
    """The result's columns that may be derived from those masked columns."""
    title: str = ""
    """The question as it would be asked on its own."""
    chart_spec: str = ""
    """How to draw the result, if a model or the user has said."""
    preface: str = ""
    """In a saved analysis, the user's own words above the result."""
    units: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def result(self) -> Result | None:
        """Return the columns and rows, or None if the answer has no table."""
        if not self.columns:
            return None
        return Result(self.columns, self.rows, self.truncated, units=self.units)

    @property
    def summary(self) -> str | None:
        """Return the answer in words, with its numbers, or None if there is no conclusion."""
        return self.conclusion.answer.text if self.conclusion else None

    @property
    def causes(self) -> tuple[Cause, ...]:
        """Return the segments that account for a change, the largest first."""
        return self.conclusion.causes if self.conclusion else ()

    @property
    def confirmed(self) -> bool:
        """Return whether the question was answered and no finding puts the answer in doubt."""
        return self.status == "ok" and not any(f.blocks_confirmation for f in self.findings)

    @property
    def fully_checked(self) -> bool:
        """Return whether the checks examined all of the query. They do not examine Python."""
        return self.status == "ok" and self.code is None and is_fully_checked(self.checks)
