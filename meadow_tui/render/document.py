"""The content of an answer in no particular format, for the app, CLI, reports, exports and MCP."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, Self

from meadow_agents import Answer, Reply
from meadow_agents.state.messages import Grade, Reading, Tier
from meadow_data import Finding, Result
from meadow_data.checks import FILE_DOUBTS, UNSURE, Check, is_fully_checked
from meadow_data.common import preview
from meadow_data.summaries import Conclusion, Prose
from meadow_tui.render.charts.choose import informative_chart
from meadow_tui.render.charts.model import Chart


class CheckMark(Enum):
    """How the checks turned out. None of these means that the query answers the question."""

    WARNING = ("!", "Has a warning")
    UNSURE = ("?", "Unsure")
    PARTLY_CHECKED = ("○", "Partly checked")
    CHECKED = ("✓", "Checked")

    def __str__(self) -> str:
        return " ".join(self.value)

    @classmethod
    def of(cls, checks: Sequence[Check], findings: Sequence[Finding]) -> "CheckMark | None":
        """Return the mark that sums up the checks and findings, or None if no check applied."""
        if not checks:
            return None
        if any(finding.severity == "warning" for finding in findings):
            return cls.WARNING
        if any(finding.rule == UNSURE for finding in findings):
            return cls.UNSURE
        return cls.CHECKED if is_fully_checked(checks) else cls.PARTLY_CHECKED


class Exhibit(NamedTuple):
    """A result, and the points of the conclusion that rest on it."""

    view: str
    result: Result | None
    chart: str = ""
    """The kind of chart that was asked for, or "auto"."""
    points: Sequence[Prose] = ()
    listing: "Listing | None" = None
    chart_spec: str = ""
    spoken_of: Sequence[int] = ()
    """The columns that the words quote, in the order in which they do."""

    def informative_chart(self) -> Chart | None:
        """Return its chart, unless a table says as much, or only some saved rows are at hand."""
        result = self.result
        if result is None or (result.saved and result.omitted):
            return None
        return informative_chart(result, self.chart, self.chart_spec, self.spoken_of)


class Listing(NamedTuple):
    """A piece of SQL or Python to show to the reader."""

    language: str
    code: str
    description: str = ""


@dataclass(frozen=True)
class AnswerDocument:
    """Everything that a reader is shown of one answer or one step."""

    title: str
    conclusion: Conclusion | None
    description: str
    """What the code does. Where there is no code, it is the answer in words."""
    printed: str
    """What the Python printed."""
    result: Result | None
    exhibits: tuple[Exhibit, ...]
    """For an explanation, its evidence. Otherwise, the result that the sentence is about."""
    findings: tuple[Finding, ...]
    checks: tuple[Check, ...]
    assumptions: tuple[str, ...]
    readings: tuple[Reading, ...]
    listings: tuple[Listing, ...]
    """The code that gave the result comes first."""
    tier: Tier | None
    grade: Grade | None
    preface: str = ""

    @classmethod
    def of(cls, answer: Answer, title: str = "") -> Self:
        """Build the document for a final answer."""
        result = answer.result
        spoken_of = _spoken_of(answer.conclusion.parts if answer.conclusion else (), "")
        replies_by_view = {_view_of(reply): reply for reply in answer.exhibits}
        return cls(
            title=title or answer.title,
            conclusion=answer.conclusion,
            description=answer.explanation if answer.code else answer.text,
            printed=answer.text if answer.code else "",
            result=result,
            exhibits=_exhibits(answer.conclusion, replies_by_view)
            or (Exhibit("", result, answer.chart, (), None, answer.chart_spec, spoken_of),),
            findings=answer.findings,
            checks=answer.checks,
            assumptions=answer.assumptions,
            readings=answer.readings,
            listings=_listings(answer.code, answer.sql, "", answer.queries),
            tier=answer.tier,
            grade=answer.grade,
            preface=answer.preface,
        )

    @classmethod
    def of_step(
        cls, reply: Reply, evidence: Mapping[str, Reply] | None = None, is_standalone: bool = True
    ) -> Self:
        """Build the document for one step.

        `evidence` holds the results that it may cite, by the names of their views. With
        `is_standalone`, the SQL is given in the form that runs without Meadow's views.
        """
        if reply.is_explanation and evidence is not None:
            replies_by_view = evidence
        else:
            replies_by_view = {_view_of(reply): reply}
        sql = reply.standalone_sql if is_standalone else reply.sql
        return cls(
            title="",
            conclusion=reply.conclusion,
            description=reply.shown,
            printed=reply.output,
            result=reply.result,
            exhibits=_exhibits(reply.conclusion, replies_by_view),
            findings=reply.findings,
            checks=reply.checks,
            assumptions=reply.assumptions,
            readings=reply.assessment.readings,
            listings=_listings(reply.code, sql, reply.summary),
            tier=reply.tier,
            grade=reply.assessment.grade,
        )

    def after_telling(self, told: Collection[str], where: str) -> Self:
        """Return a copy in which the doubts about files that are among `told` take one line.

        `where` says where the reader finds them in full.
        """
        known = [f for f in self.findings if f.rule == FILE_DOUBTS and f.message in told and f.data]
        if not known:
            return self
        tables = ", ".join(dict.fromkeys(finding.data[0] for finding in known))
        columns = ", ".join(dict.fromkeys(name for finding in known for name in finding.data[1:]))
        doubted = f"{preview(columns, 60)} in {tables}" if columns else tables
        message = f"Meadow is not sure that it read {doubted} right. {where}"
        others = (finding for finding in self.findings if finding not in known)
        return replace(self, findings=(*others, Finding(FILE_DOUBTS, "warning", message)))

    @property
    def sentence(self) -> str:
        """The answer in words, with its figures. It is empty if there is none."""
        return self.conclusion.answer.text if self.conclusion else ""

    @property
    def further_printed(self) -> str:
        """Return what the Python printed, or "" if that only repeats the sentence."""
        return "" if self.printed.strip() in ("", self.sentence) else self.printed

    @property
    def is_explanation(self) -> bool:
        """Whether the answer gives evidence for its sentence, and is more than a summary."""
        return bool(self.conclusion and self.conclusion.sections)

    @property
    def reservations(self) -> dict[str, tuple[Prose, ...]]:
        """What an explanation rules out or cannot tell, by heading."""
        return self.conclusion.reservations if self.conclusion else {}

    @property
    def mark(self) -> CheckMark | None:
        """The outcome of the checks, or None if none applied."""
        return CheckMark.of(self.checks, self.findings)

    @property
    def cautions(self) -> list[Finding]:
        """The findings that keep the answer from being confirmed."""
        return [finding for finding in self.findings if finding.blocks_confirmation]

    @property
    def notes(self) -> list[Finding]:
        """The findings that do not keep the answer from being confirmed."""
        return [finding for finding in self.findings if not finding.blocks_confirmation]

    @property
    def checks_passed(self) -> list[str]:
        return [check.rule for check in self.checks if check.status == "passed"]

    def cited_cells(self, view: str) -> set[tuple[int, int]]:
        """Return the row and column of each cell of the view that the words quote."""
        parts = self.conclusion.parts if self.conclusion else ()
        citations = (citation for part in parts for citation in part.citations)
        return {(cited.row, cited.column) for cited in citations if cited.view == view}


def _view_of(reply: Reply) -> str:
    return reply.views[0].name if reply.views else ""


def _exhibits(
    conclusion: Conclusion | None, replies_by_view: Mapping[str, Reply]
) -> tuple[Exhibit, ...]:
    points = conclusion.evidence_by_view if conclusion else {}
    exhibits = []
    for view in points or replies_by_view:
        reply = replies_by_view.get(view, Reply(""))
        listing = next(iter(_listings(reply.code, reply.standalone_sql, reply.summary)), None)
        labels = reply.labels
        said = points.get(view, ())
        spoken_of = _spoken_of(said or ([conclusion.answer] if conclusion else ()), view)
        exhibits.append(
            Exhibit(view, reply.result, labels.chart, said, listing, labels.chart_spec, spoken_of)
        )
    return tuple(exhibits)


def _spoken_of(parts: Iterable[Prose], view: str) -> list[int]:
    citations = (citation for part in parts for citation in part.citations)
    return [*dict.fromkeys(cited.column for cited in citations if cited.view == view)]


def _listings(
    code: str | None, sql: str | None, description: str, queries: Sequence[str] = ()
) -> tuple[Listing, ...]:
    """Return the code to show: the SQL, or else the Python and its queries that read a view.

    The Python only names a view, so those queries show what is behind it.
    """
    if code is None:
        return (Listing("sql", sql, description),) if sql else ()
    hidden = [query for query in queries if query.startswith("WITH") and query not in code]
    return (Listing("python", code, description), *(Listing("sql", query) for query in hidden))
