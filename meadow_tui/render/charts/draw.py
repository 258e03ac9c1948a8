"""A chart as lines of text, in the terminal's own colours."""

import math
import threading
from decimal import Decimal

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from meadow_data.support.display import shorten
from meadow_tui.render.charts.choose import Chart, Point, round_step
from meadow_tui.render.grid import column_texts

_EIGHTHS = " ▏▎▍▌▋▊▉"
_COLOURS = ("cyan", "magenta", "green", "orange", "blue", "red")
_MARKS = "●x+o*#"
_DOTS_A_CELL = (2, 4)
# plotext has one figure for the whole process.
_figure = threading.Lock()


def draw(chart: Chart, width: int, height: int) -> Text:
    remarks = list(chart.remarks)
    if chart.kind in ("bar", "histogram"):
        points = chart.series[""]
        shown = points if chart.kind == "histogram" else points[: max(height - 2 - len(remarks), 3)]
        body = _bars(shown, width)
        if len(shown) < len(points):
            remarks.append(f"The first {len(shown)} of {len(points):,} bars.")
    else:
        body = _plot(chart, width, max(height - 1 - len(remarks) - (len(chart.series) > 1), 6))
    lines = [
        Text(shorten(chart.title, width), "bold"),
        *body,
        *(Text(said, "dim") for said in remarks),
    ]
    return Text("\n").join(lines)


def _bars(points: list[Point], width: int) -> list[Text]:
    """Draw bars that start at zero, each with its value written out."""
    figures = column_texts(
        [int(p.y) if p.y == int(p.y) and abs(p.y) < 1e15 else p.y for p in points], 40
    )
    left = min(max(cell_len(point.label) for point in points), width // 3)
    right = max(map(len, figures))
    low, high = min(0, *(p.y for p in points)), max(0, *(p.y for p in points))
    scale = max(width - left - right - 3, 4) / (high - low or 1)
    zero = round(-low * scale)
    lines = []
    for point, figure in zip(points, figures, strict=True):
        cells, eighths = divmod(round(abs(point.y) * scale * 8), 8)
        bar = " " * zero + "█" * cells + _EIGHTHS[eighths].strip()
        if point.y < 0:
            bar = ("█" * min(max(cells, 1), zero)).rjust(zero)
        label = point.label
        if cell_len(label) > left:
            label = set_cell_size(label, left - 1) + "…"
        colour = "red" if point.y < 0 else "cyan"
        lines.append(
            Text.assemble(set_cell_size(label, left), f" {figure:>{right}} ", (bar, colour))
        )
    return lines


def _plot(chart: Chart, width: int, height: int) -> list[Text]:
    import plotext

    everything = sorted(point for points in chart.series.values() for point in points)
    is_alone = len(chart.series) == 1
    dot = "•" if chart.kind == "scatter" and len(everything) < 500 else "braille"
    with _figure:
        plotext.clear_figure()
        plotext.theme("clear")
        plotext.limit_size(False, False)
        plotext.plot_size(width, height)
        for points, colour, mark in zip(chart.series.values(), _COLOURS, _MARKS, strict=False):
            if chart.kind == "scatter":
                add, shown = plotext.scatter, _visible(points, width, height)
            else:
                add, shown = plotext.plot, _outline(points, width)
            marker = dot if is_alone else mark
            add([p.x for p in shown], [p.y for p in shown], color=colour, marker=marker)
        plotext.yticks(*_ticks([point.y for point in everything]))
        plotext.xticks(
            *(_ticks([p.x for p in everything]) if chart.x_is_number else _dates(everything, width))
        )
        lines = [Text.from_ansi(line) for line in plotext.build().splitlines()]
    key = (
        Text.assemble((mark, "yellow" if c == "orange" else c), f" {shorten(name, 20)}")
        for name, c, mark in zip(chart.series, _COLOURS, _MARKS, strict=False)
    )
    return lines if is_alone else [*lines, Text("  ").join(key)]


def _visible(points: list[Point], width: int, height: int) -> list[Point]:
    """Keep one point for each dot of the screen, since drawing is slow."""
    spans = [max(axis) - min(axis) or 1 for axis in ([p.x for p in points], [p.y for p in points])]
    across, up = (
        cells * dots / span
        for cells, dots, span in zip((width, height), _DOTS_A_CELL, spans, strict=True)
    )
    return list({(round(p.x * across), round(p.y * up)): p for p in points}.values())


def _outline(points: list[Point], width: int) -> list[Point]:
    """The lowest and highest point in each column of dots, which is all that shows of a line."""
    scale = 2 * width / (points[-1].x - points[0].x or 1)
    columns: dict[int, list[Point]] = {}
    for point in points:
        columns.setdefault(round(point.x * scale), []).append(point)
    ends = (pick(column, key=lambda p: p.y) for column in columns.values() for pick in (min, max))
    return sorted(set(ends))


def _ticks(values: list[float]) -> tuple[list[float], list[str]]:
    """Round numbers within their range."""
    low, high = min(values), max(values)
    rough = (high - low) / 5
    if not 1e-9 < rough < 1e15:
        return sorted({low, high}), [f"{end:.6g}" for end in sorted({low, high})]
    step = round_step(rough)
    places = [
        step * n
        for n in range(math.ceil(Decimal(low) / step), math.floor(Decimal(high) / step) + 1)
    ]
    return list(map(float, places)), [f"{place:,f}" for place in places]


def _dates(points: list[Point], width: int) -> tuple[list[float], list[str]]:
    """Labels that are in the data, spread evenly."""
    count = max(2, min(6, width // (len(points[0].label) + 10)))
    wanted = (points[0].x + (points[-1].x - points[0].x) * n / (count - 1) for n in range(count))
    chosen = {(near := min(points, key=lambda p: abs(p.x - x))).x: near.label for x in wanted}
    return list(chosen), list(chosen.values())
