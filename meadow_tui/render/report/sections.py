"""What a report says of one answer: its finding, its evidence and its caveats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_data import Result
from meadow_data.checks.finding import DOUBT
from meadow_data.checks.review import RULES
from meadow_data.prose.columns import ResultColumn, is_total_label
from meadow_data.prose.model import Conclusion, Prose
from meadow_data.prose.numbers import NumberFormat
from meadow_data.sql.marks import without_mark
from meadow_data.support.display import capital, plural
from meadow_tui.render.charts.choose import telling_chart
from meadow_tui.render.charts.picture import NARROW, WIDE, remarks_on, svg_of
from meadow_tui.render.report.cautions import in_plain_words

_WHOLE_ROWS, _FIRST_ROWS = 25, 12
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
    title: str
    wide: Markup
    narrow: Markup
    note: str
    kind: str


class Block(NamedTuple):
    said: str
    figure: Figure | None
    table: Table | None


class Section(NamedTuple):
    heading: str
    finding: str
    printed: str
    warnings: list[str]
    blocks: list[Block]
    lists: dict[str, list[str]]
    code: list[tuple[str, str]]
    findings: list[str]
    """In the checks' own words, for whoever reads the code."""


def section_of(question: str, answer: Answer, number: int) -> Section:
    found = answer.conclusion or Conclusion(Prose("" if answer.code else answer.text))
    own = Result(answer.columns, answer.rows, answer.truncated)
    shown = answer.exhibits or (
        Reply("", standalone_sql=answer.sql, result=own, chart=answer.chart),
    )
    by_view = {reply.views[0].name if reply.views else "": reply for reply in shown}
    points = found.evidence_by_view or {view: [] for view in by_view}
    blocks = [
        _block(said, view, by_view.get(view), found, f"{number}-{place}")
        for place, (view, said) in enumerate(points.items())
    ]
    lists = {title: [part.text for part in parts] for title, parts in found.reservations.items()}
    checked = [f for f in answer.findings if f.rule in (*RULES, DOUBT, "unchecked")]
    warnings = dict.fromkeys(in_plain_words(f) for f in answer.findings if f.blocks_confirmation)
    notes = [said for said in dict.fromkeys(map(in_plain_words, checked)) if said not in warnings]
    values = [finding.message for finding in answer.findings if finding.rule == "saved_analysis"]
    lists |= {
        "Assumptions": [*map(capital, answer.assumptions), *values],
        "Notes on the data": notes,
    }
    is_typed = re.match(r"(?is)\W*(select|with)\b.*\bfrom\b|.*;\s*$", question)
    return Section(
        _heading(own, answer.text) if is_typed else question,
        found.answer.text,
        answer.text if answer.code and answer.text.strip() != found.answer.text else "",
        list(warnings),
        blocks,
        {title: items for title, items in lists.items() if items},
        [
            (reply.summary, without_mark(code))
            for reply in shown
            if (code := reply.code or reply.standalone_sql or answer.code)
        ],
        [finding.message for finding in checked if finding.message != in_plain_words(finding)],
    )


def _heading(result: Result, description: str) -> str:
    """Typed SQL asks no question, so its columns say what it shows."""
    columns = ResultColumn.all_of(result)
    measures, keys = (
        Prose.listed([c.words for c in columns if c.is_measure == wanted]).text
        for wanted in (True, False)
    )
    is_brief = measures and len(columns) <= 5
    return capital(f"{measures} by {keys}" if keys else measures) if is_brief else description


def _block(
    said: list[Prose], view: str, reply: Reply | None, found: Conclusion, name: str
) -> Block:
    words, result = " ".join(part.text for part in said), reply and reply.result
    if not (reply and result and result.rows):
        return Block(words, None, None)
    cited = {(c.row, c.column) for part in found.parts for c in part.citations if c.view == view}
    figure = _figure(result, reply.chart, name, f"{found.answer.text} {words}")
    is_said = len(result.rows) == len(result.columns) == 1 and bool(cited or not said)
    return Block(words, figure, None if is_said else _table(result, cited))


def _figure(result: Result, kind: str, name: str, words: str) -> Figure | None:
    chart = None if result.saved and result.omitted else telling_chart(result, kind)
    if chart is None:
        return None
    most = _WHOLE_ROWS if len(chart.table) <= _FIRST_ROWS + 3 else _FIRST_ROWS
    wide, narrow = (
        Markup(_NEEDLESS_INLINE.sub("", svg_of(chart, inches, f"{name}-{inches}", words, most)))
        for inches in (WIDE, NARROW)
    )
    return Figure(capital(chart.title), wide, narrow, " ".join(remarks_on(chart, most)), chart.kind)


def _table(result: Result, cited: set[tuple[int, int]]) -> Table:
    count, columns = len(result.rows), ResultColumn.all_of(result)[:_MOST_COLUMNS]
    first = range(count if count <= _WHOLE_ROWS else _FIRST_ROWS)
    rows = sorted({*first, *(row for row, _ in cited if row < count)})
    forms = [NumberFormat(c.name, [result.rows[row][c.place] for row in rows]) for c in columns]

    def cell(row: int, column: ResultColumn) -> Cell:
        value = result.rows[row][column.place]
        text = column.spoken[row] if column.is_time else forms[column.place](value, _CELL_CHARS)
        is_bold = (row, column.place) in cited or any(map(is_total_label, result.rows[row]))
        styles = {"number": column.is_measure, "cited": is_bold, "none": value is None}
        return Cell("–" if value is None else text, " ".join(s for s, has in styles.items() if has))

    return Table(
        [
            Cell(
                capital(c.words if c.words != "value" else c.name), "number" if c.is_measure else ""
            )
            for c in columns
        ],
        [[cell(row, column) for column in columns] for row in rows],
        " ".join(_cuts(result, len(rows), len(first))),
    )


def _cuts(result: Result, shown: int, first: int) -> Iterator[str]:
    if shown < result.count or result.truncated:
        every = f"{'more than ' if result.truncated else ''}{plural(result.count, 'row')}"
        more = ", and those that the text names" if shown > first else ""
        yield f"The first {first} of {every}{more}."
    if len(result.columns) > _MOST_COLUMNS:
        yield f"The first {_MOST_COLUMNS} of {len(result.columns)} columns."
