"""Add a spreadsheet's own chart of a table, which follows the table's cells."""

from datetime import date
from typing import Any, NamedTuple

from meadow_data import Result
from meadow_data.summaries import columns_named
from meadow_tui.render.charts.model import Chart
from meadow_tui.render.export.xlsx import write_cell

CHART_DATA = "Chart data"

_COLOURS = ("#2F6FB2", "#E08A2E", "#3C9A6B", "#B04A5A", "#7A62B3", "#8A8A8A")
_TYPES = {"line": "line", "scatter": "scatter"}
_MOST_BARS = 60


class _Range(NamedTuple):
    """The cells that a chart is drawn from. Their headings are on line `top`."""

    sheet: str
    top: int
    lines: int
    x: int
    ys: list[int]
    bands: list[int]


def add_chart(book: Any, sheet: Any, chart: Chart, result: Result, top: int) -> bool:
    """Draw it beside the table whose headings are on line `top`. Return whether it could be."""
    kind = _TYPES.get(chart.kind, "column")
    if chart.kind == "heatmap" or (kind == "column" and len(chart.table) > _MOST_BARS):
        return False
    cells = _in_the_table(sheet.name, chart, result, top) or _regrouped(book, chart)
    subtype = {"subtype": "stacked"} if chart.kind == "stacked" else {}
    drawn = book.add_chart({"type": kind} | subtype)
    first, last = cells.top + 1, cells.top + cells.lines
    for number, y in enumerate(cells.ys):
        is_a_bound = y in cells.bands
        colour = _COLOURS[-1] if is_a_bound else _COLOURS[number % len(_COLOURS)]
        looks: dict[str, Any] = {
            "column": {"fill": {"color": colour}, "gap": 60},
            "line": {"line": {"color": colour, "width": 1 if is_a_bound else 2}},
        }
        drawn.add_series(
            {
                "name": [cells.sheet, cells.top, y],
                "categories": [cells.sheet, first, cells.x, last, cells.x],
                "values": [cells.sheet, first, y, last, y],
                **looks.get(kind, {}),
            }
        )
    drawn.set_title({"none": True})
    drawn.set_legend({"position": "top"})
    is_dated = cells.sheet == sheet.name and isinstance(result.rows[0][cells.x], date)
    drawn.set_x_axis({"label_position": "low"} | ({"num_format": "yyyy-mm-dd"} if is_dated else {}))
    grid = {"visible": True, "line": {"color": "#E3E3E3"}}
    is_large = max((abs(point.y) for point in chart.points), default=0) >= 1_000
    drawn.set_y_axis({"major_gridlines": grid, **({"num_format": "#,##0"} if is_large else {})})
    drawn.set_size({"width": 560, "height": 320})
    sheet.insert_chart(top + 1, len(result.columns), drawn, {"x_offset": 16})
    return True


def _in_the_table(sheet: str, chart: Chart, result: Result, top: int) -> _Range | None:
    """Return the table's own cells, if the chart shows them line by line."""
    spec = chart.spec
    try:
        [x] = columns_named(spec.x, result.columns)
        bands = columns_named(spec.band, result.columns)
        ys = [*columns_named(spec.y, result.columns), *columns_named(spec.compare, result.columns)]
    except (KeyError, ValueError):
        return None
    if spec.series or not ys or chart.kind == "histogram":
        return None
    lines = len(result.rows)
    if chart.kind not in _TYPES and len({point.label for point in chart.points}) == lines - 1:
        lines -= 1  # The last row is a total.
    return _Range(sheet, top, lines, x, [*ys, *bands], bands)


def _regrouped(book: Any, chart: Chart) -> _Range:
    """Write the points to a hidden sheet, for a chart that regroups the rows by series or bins."""
    sheet = book.get_worksheet_by_name(CHART_DATA) or book.add_worksheet(CHART_DATA)
    sheet.hide()
    top = 0 if sheet.dim_rowmax is None else sheet.dim_rowmax + 2
    lines: list[list[object]] = [[chart.x_title, *chart.series]]
    for bar in chart.table:
        lines.append([bar.point.x if chart.kind == "scatter" else bar.point.label, *bar.values])
    for line, values in enumerate(lines, top):
        for place, value in enumerate(values):
            write_cell(sheet, line, place, value, None)
    return _Range(CHART_DATA, top, len(lines) - 1, 0, [*range(1, len(chart.series) + 1)], [])
