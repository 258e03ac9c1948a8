"""Add a spreadsheet's own chart of a table, which follows the table's cells."""

from datetime import date
from typing import Any

from meadow_data import Result
from meadow_data.summaries import columns_named
from meadow_tui.render.charts.model import Chart

_COLOURS = ("#2F6FB2", "#E08A2E", "#3C9A6B", "#B04A5A", "#7A62B3", "#8A8A8A")
_TYPES = {"line": "line", "scatter": "scatter"}
_MOST_BARS = 60


def add_chart(book: Any, sheet: Any, chart: Chart, result: Result, top: int) -> bool:
    """Draw it beside the table whose headings are on line `top`. Return whether it could be.

    A chart that regroups the rows, by a series or into bins, has no cells to follow.
    """
    spec = chart.spec
    try:
        [x] = columns_named(spec.x, result.columns)
        named = (spec.y, spec.compare, spec.band)
        ys = [place for names in named for place in columns_named(names, result.columns)]
    except (KeyError, ValueError):
        return False
    kind = _TYPES.get(chart.kind, "column")
    count = len(result.rows)
    if (
        spec.series
        or not ys
        or chart.kind == "histogram"
        or (kind == "column" and count > _MOST_BARS)
    ):
        return False
    labels = {point.label for point in chart.points}
    if kind == "column" and len(labels) == count - 1:
        count -= 1  # The last row is a total.
    drawn = book.add_chart(
        {"type": kind} | ({"subtype": "stacked"} if chart.kind == "stacked" else {})
    )
    bands = columns_named(spec.band, result.columns)
    for number, y in enumerate(ys):
        colour = _COLOURS[-1] if y in bands else _COLOURS[number % len(_COLOURS)]
        line = {"color": colour, "width": 1 if y in bands else 2}
        looks: dict[str, Any] = {
            "column": {"fill": {"color": colour}, "gap": 60},
            "line": {"line": line},
        }
        drawn.add_series(
            {
                "name": [sheet.name, top, y],
                "categories": [sheet.name, top + 1, x, top + count, x],
                "values": [sheet.name, top + 1, y, top + count, y],
                **looks.get(kind, {}),
            }
        )
    drawn.set_title({"none": True})
    drawn.set_legend({"position": "top"})
    dates = {"num_format": "yyyy-mm-dd"} if isinstance(result.rows[0][x], date) else {}
    drawn.set_x_axis({"label_position": "low", **dates})
    grid = {"visible": True, "line": {"color": "#E3E3E3"}}
    is_large = max((abs(point.y) for point in chart.points), default=0) >= 1_000
    drawn.set_y_axis({"major_gridlines": grid, **({"num_format": "#,##0"} if is_large else {})})
    drawn.set_size({"width": 560, "height": 320})
    sheet.insert_chart(top + 1, len(result.columns), drawn, {"x_offset": 16})
    return True
