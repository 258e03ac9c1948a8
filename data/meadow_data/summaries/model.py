"""Text whose figures cite result cells, and conclusions made of it. Conversations store both."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

UNSOURCED_MARK = " [no source]"


@dataclass(frozen=True)
class Citation:
    """The text from `start` to `end` is this cell, or was computed from it."""

    start: int
    end: int
    view: str
    row: int
    column: int


@dataclass(frozen=True)
class Prose:
    """A text, with citations that link its figures to the cells of results."""

    text: str
    citations: tuple[Citation, ...] = ()
    unsourced: tuple[str, ...] = ()
    """The figures and names that no result bears out. Each is marked in the text."""

    @classmethod
    def of(cls, *parts: "str | Prose") -> Self:
        """Concatenate the parts, moving each citation to its new position."""
        text = ""
        citations: list[Citation] = []
        unsourced: list[str] = []
        for part in parts:
            prose = Prose(part) if isinstance(part, str) else part
            offset = len(text)
            for citation in prose.citations:
                start = citation.start + offset
                citations.append(replace(citation, start=start, end=citation.end + offset))
            unsourced += prose.unsourced
            text += prose.text
        return cls(text, tuple(citations), tuple(unsourced))

    @classmethod
    def cited(cls, text: str, view: str, row: int, column: int) -> Self:
        """Return the text with one citation, of this cell, that covers all of it."""
        return cls(text, (Citation(0, len(text), view, row, column),))

    @classmethod
    def listed(cls, items: "Sequence[Prose | str]") -> Self:
        """Join the items as in "a, b and c"."""
        separators = ["", *[", "] * (len(items) - 2), " and "]
        return cls.of(*(cls.of(*pair) for pair in zip(separators, items, strict=False)))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy that cites views by their new names. `names` maps old names to new."""
        moved = (replace(c, view=names.get(c.view, c.view)) for c in self.citations)
        return replace(self, citations=tuple(moved))


@dataclass(frozen=True)
class Evidence:
    """A statement that supports a conclusion, and the view that shows it."""

    said: Prose
    view: str = ""


@dataclass(frozen=True)
class Cause:
    """A segment of the data that explains a change: its figure before and after, and its effect."""

    segment: dict[str, Any]
    """Each column's name, with its value."""
    before: Any
    after: Any
    effect: Any


@dataclass(frozen=True)
class DataProblem:
    """Something that is wrong with some rows of a table."""

    table: str
    columns: tuple[str, ...]
    rows: int
    message: str
    sql: str
    """The query that lists those rows."""


@dataclass(frozen=True)
class Conclusion:
    """The answer to a question, with its evidence and limits. A simple one has only the answer."""

    answer: Prose
    evidence: tuple[Evidence, ...] = ()
    ruled_out: tuple[Prose, ...] = ()
    cannot_tell: tuple[Prose, ...] = ()
    causes: tuple[Cause, ...] = ()
    p_value: float | None = None
    """Of the difference in an average or a rate."""
    interval: tuple[float, float] | None = None
    """The 95% interval of that difference."""
    problems: tuple[DataProblem, ...] = ()
    """What an audit found, the gravest first."""

    @property
    def sections(self) -> dict[str, tuple[Prose, ...]]:
        """Return the non-empty sections that follow the answer, by title."""
        if not self.evidence:
            return self.reservations
        return {"Evidence": tuple(point.said for point in self.evidence)} | self.reservations

    @property
    def reservations(self) -> dict[str, tuple[Prose, ...]]:
        """Return what was ruled out and what the data cannot tell, by title, if not empty."""
        sections = {"Ruled out": self.ruled_out, "What the data cannot tell": self.cannot_tell}
        return {title: points for title, points in sections.items() if points}

    @property
    def evidence_by_view(self) -> dict[str, list[Prose]]:
        grouped: dict[str, list[Prose]] = {}
        for point in self.evidence:
            grouped.setdefault(point.view, []).append(point.said)
        return grouped

    @property
    def parts(self) -> Iterator[Prose]:
        """Yield the answer, and then every point of every section."""
        yield self.answer
        for points in self.sections.values():
            yield from points

    @property
    def views(self) -> list[str]:
        """Return the names of the evidence's views, and then of any others that a figure cites."""
        names = [point.view for point in self.evidence]
        names += [citation.view for part in self.parts for citation in part.citations]
        return [name for name in dict.fromkeys(names) if name]

    @property
    def unsourced(self) -> list[str]:
        """Return the figures and names that no result supports, each once."""
        return list(dict.fromkeys(item for part in self.parts for item in part.unsourced))

    @property
    def text(self) -> str:
        """Return the whole conclusion as plain text, with a bulleted list for each section."""
        sections = (
            "\n".join([f"{title}:", *(f"- {point.text}" for point in points)])
            for title, points in self.sections.items()
        )
        return "\n\n".join([self.answer.text, *sections])

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Return a copy that refers to views by their new names. `names` maps old names to new."""
        return replace(
            self,
            answer=self.answer.renamed(names),
            evidence=tuple(
                Evidence(point.said.renamed(names), names.get(point.view, point.view))
                for point in self.evidence
            ),
            ruled_out=tuple(part.renamed(names) for part in self.ruled_out),
            cannot_tell=tuple(part.renamed(names) for part in self.cannot_tell),
        )
