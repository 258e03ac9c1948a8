"""Build a report's section for one answer: its finding, its evidence and its caveats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from meadow_data import Result
from meadow_data.checks import DOUBT, RULES
from meadow_data.common import capital, plural
from meadow_data.sql import without_mark
from meadow_data.summaries import NumberFormat, ResultColumn, is_total_label
from meadow_tui.render.charts.model import Chart
from meadow_tui.render.charts.picture import NARROW, WIDE, remarks_on, svg_of
from meadow_tui.render.document import AnswerDocument, Exhibit
from meadow_tui.render.report.cautions import in_plain_words

_WHOLE_ROWS = 25
_FIRST_ROWS = 12
_MOST_COLUMNS = 12
_CELL_CHARS = 300
_NEEDLESS_INLINE = re.compile(
    r'\A.*?(?=<svg)| xmlns(:xlink)?="[^"]*"|(?<=<g) id="[^"]*"', re.DOTALL
)


class Cell(NamedTuple):
    text: str
    style: str


class Table(NamedTuple):
    headings: list[Cell]
    rows: list[list[Cell]]
    note: str


class Figure(NamedTuple):
    """A chart, as inline SVG for a wide screen and for a narrow one."""

    title: str
    wide: Markup
    narrow: Markup
    note: str
    kind: str


class Block(NamedTuple):
    """One piece of evidence: what is said about a result, with its chart and its table."""

    said: str
    figure: Figure | None
    table: Table | None


class Section(NamedTuple):
    """What the page's template shows for one answer."""

    heading: str
    finding: str
    printed: str
    warnings: list[str]
    blocks: list[Block]
    lists: dict[str, list[str]]
    code: list[tuple[str, str]]
    findings: list[str]
    """The findings in the checks' own words, for whoever reads the code."""
    text: str
    """The user's own words."""


def section_of(document: AnswerDocument, number: int) -> Section:
    """Return an answer's section. `number` keeps its charts' ids apart from other sections'."""
    blocks = [
        _block(exhibit, document, f"{number}-{index}")
        for index, exhibit in enumerate(document.exhibits)
    ]
    return words_of(document)._replace(blocks=blocks)


def words_of(document: AnswerDocument) -> Section:
    """Return an answer's section without its charts and tables."""
    sentence = document.sentence or ("" if document.printed else document.description)
    check_findings = [f for f in document.findings if f.rule in (*RULES, DOUBT, "unchecked")]
    warnings = dict.fromkeys(map(in_plain_words, document.cautions))
    notes = [
        note for note in dict.fromkeys(map(in_plain_words, check_findings)) if note not in warnings
    ]
    analysis_notes = [
        finding.message for finding in document.findings if finding.rule == "saved_analysis"
    ]
    lists = {title: [part.text for part in parts] for title, parts in document.reservations.items()}
    lists["Assumptions"] = [*map(capital, document.assumptions), *analysis_notes]
    lists["Notes on the data"] = notes
    listings = [exhibit.listing for exhibit in document.exhibits if exhibit.listing]
    return Section(
        document.title,
        sentence,
        document.further_printed,
        list(warnings),
        [],
        {heading: items for heading, items in lists.items() if items},
        [
            (listing.description, without_mark(listing.code))
            for listing in listings or document.listings[:1]
        ],
        [
            finding.message
            for finding in check_findings
            if finding.message != in_plain_words(finding)
        ],
        document.preface,
    )


def _block(exhibit: Exhibit, document: AnswerDocument, name: str) -> Block:
    words = " ".join(point.text for point in exhibit.points)
    is_a_step = len(document.exhibits) > 1 and not document.is_explanation
    if is_a_step and exhibit.listing:
        words = exhibit.listing.description
    result = exhibit.result
    if not (result and result.rows):
        return Block(words, None, None)
    cited = document.cited_cells(exhibit.view)
    figure = _figure(exhibit.informative_chart(), name, f"{document.sentence} {words}")
    is_in_sentence = len(result.rows) == len(result.columns) == 1 and bool(
        cited or not exhibit.points
    )
    return Block(words, figure, None if is_in_sentence else _table(result, cited))


def _figure(chart: Chart | None, name: str, words: str) -> Figure | None:
    if chart is None:
        return None
    most_bars = _WHOLE_ROWS if len(chart.table) <= _FIRST_ROWS + 3 else _FIRST_ROWS
    wide, narrow = (
        Markup(
            _NEEDLESS_INLINE.sub("", svg_of(chart, inches, f"{name}-{inches}", words, most_bars))
        )
        for inches in (WIDE, NARROW)
    )
    return Figure(
        capital(chart.title), wide, narrow, " ".join(remarks_on(chart, most_bars)), chart.kind
    )


def _table(result: Result, cited: set[tuple[int, int]]) -> Table:
    count = len(result.rows)
    every = ResultColumn.all_of(result)
    wanted = dict.fromkeys([0, *sorted(column for _, column in cited), *range(len(every))])
    columns = [every[place] for place in sorted([*wanted][:_MOST_COLUMNS])]
    first = range(count if count <= _WHOLE_ROWS else _FIRST_ROWS)
    rows = sorted({*first, *(row for row, _ in cited if row < count)})
    formats = {column.place: NumberFormat.of(column) for column in columns}

    def cell(row: int, column: ResultColumn) -> Cell:
        value = result.rows[row][column.place]
        text = column.spoken[row] if column.is_time else formats[column.place](value, _CELL_CHARS)
        is_bold = (row, column.place) in cited or any(map(is_total_label, result.rows[row]))
        styles = {"number": column.is_measure, "cited": is_bold, "none": value is None}
        style = " ".join(name for name, applies in styles.items() if applies)
        return Cell("–" if value is None else text, style)

    def heading(column: ResultColumn) -> Cell:
        text = column.name if column.words == "value" else column.words
        return Cell(capital(text), "number" if column.is_measure else "")

    return Table(
        [heading(column) for column in columns],
        [[cell(row, column) for column in columns] for row in rows],
        " ".join(_truncation_notes(result, len(rows), len(first))),
    )


def _truncation_notes(result: Result, shown: int, first: int) -> Iterator[str]:
    if shown < result.count or result.truncated:
        total = f"{'more than ' if result.truncated else ''}{plural(result.count, 'row')}"
        more = ", and those that the text names" if shown > first else ""
        yield f"The first {first} of {total}{more}."
    if len(result.columns) > _MOST_COLUMNS:
        yield f"{_MOST_COLUMNS} of its {len(result.columns)} columns are shown."
