"""Draw a chart as styled text. Each series has a mark or a name, so none depends on colour."""

import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.color import Color, blend_rgb
from rich.text import Text

from meadow_data.common import MONTHS, capital
from meadow_tui.render.charts.model import (
    BARS,
    Bar,
    Chart,
    Point,
    round_step,
    spread_labels,
    unbroken,
)

_SLIVER = "▏"
_FILLS = "▇▒▓░▚▬"
_SHADES = "░▒▓█"
_MARKS = "●x+o*#"
_DOTS_PER_CELL = (2, 4)
_CELLS_BETWEEN_MARKS = 6
# plotext has one figure for the whole process.
_figure_lock = threading.Lock()


class Palette(NamedTuple):
    series: Sequence[str] = ("cyan", "magenta", "green", "yellow", "blue", "red")
    negative: str = "red"
    ground: str = ""
    """The screen's background colour, if other colours can be blended with it."""


def draw(chart: Chart, width: int, height: int, palette: Palette = Palette()) -> Text:  # noqa: B008
    """Return the chart with its title, legend and remarks, for an area of this many cells."""
    remarks = list(chart.remarks)
    legend = list(_legend(chart, palette, width))
    room = height - 1 - len(remarks) - len(legend)
    if chart.kind in (*BARS, "heatmap"):
        lines_per_row = len(chart.series) if chart.kind == "grouped" else 1
        most = max((room - 2 * (chart.kind == "heatmap")) // lines_per_row, 4)
        is_whole = chart.kind == "histogram" or len(chart.table) <= most
        rows = chart.shortened(len(chart.table) if is_whole else most - 1)
        drawer = _heatmap if chart.kind == "heatmap" else _bars
        body = [*drawer(chart, rows, width, palette)]
    else:
        body = _plot(chart, width, max(room, 7), palette)
    notes = (Text(_cut(remark, width), "dim") for remark in remarks)
    return Text("\n").join(
        [Text(_cut(capital(chart.title), width), "bold"), *legend, *body, *notes]
    )


def _cut(words: str, width: int) -> str:
    return words if cell_len(words) <= width else set_cell_size(words, width - 1) + "…"


def _padded(words: str, width: int) -> str:
    return set_cell_size(_cut(words, width), width)


def _legend(chart: Chart, palette: Palette, width: int) -> Iterator[Text]:
    line = Text()
    marks = _FILLS if chart.kind == "stacked" else _MARKS
    names = chart.series if len(chart.series) > 1 and chart.kind in ("stacked", "line") else {}
    for name, colour, mark in zip(names, palette.series, marks, strict=False):
        entry = Text.assemble((mark, colour), f" {_cut(name, 16)}  ")
        if line.cell_len + entry.cell_len > width:
            yield line
            line = Text()
        line += entry
    if line:
        yield line


Rows = Sequence[Bar | int]


def _left_out(count: int) -> Text:
    return Text(f"⋮ {count:,} more", "dim")


class _BarLine(NamedTuple):
    label: str
    point: Point
    parts: list[tuple[int, float]]
    """The index and the value of each series in it."""

    @property
    def total(self) -> float:
        return sum(value for _, value in self.parts)


def _bar_lines(chart: Chart, rows: Rows, width: int) -> Iterator[_BarLine | int]:
    names = [_cut(name, 16) for name in chart.series]
    indent = min(max(cell_len(r.point.label) for r in rows if isinstance(r, Bar)), width // 3)
    for row in rows:
        if isinstance(row, int):
            yield row
            continue
        parts = [(index, value) for index, value in enumerate(row.values) if value is not None]
        if chart.kind != "grouped":
            yield _BarLine(row.point.label, row.point, parts)
            continue
        for position, part in enumerate(parts):
            group = _padded("" if position else row.point.label, indent)
            yield _BarLine(f"{group}  {names[part[0]]}", row.point, [part])


def _bars(chart: Chart, rows: Rows, width: int, palette: Palette) -> Iterator[Text]:
    """Yield a line for each bar, with its value written out. The scale starts at zero."""
    lines = [*_bar_lines(chart, rows, width)]
    bars = [line for line in lines if isinstance(line, _BarLine)]
    number_format = chart.number_format()
    remark_width = max(len(bar.point.remark) for bar in bars)

    def figure(bar: _BarLine) -> str:
        is_a_gain = chart.kind == "waterfall" and bar.total > 0 and not bar.point.is_a_level
        remark = f" {bar.point.remark:>{remark_width}}" if remark_width else ""
        return f"{'+' if is_a_gain else ''}{number_format(bar.total)}{remark}"

    figure_width = max(len(figure(bar)) for bar in bars)
    label_width = min(max(cell_len(bar.label) for bar in bars), max((width - figure_width) // 2, 2))
    ends = [0, *(bar.point.base + bar.total for bar in bars), *(bar.point.base for bar in bars)]
    ends += (chart.targets.get(bar.point.x, 0) for bar in bars)
    room = max(width - label_width - figure_width - 3, 4)
    scale = room / (max(ends) - min(ends) or 1)
    scale = scale if math.isfinite(scale) else 0

    def place(value: float) -> int:
        return round(-min(ends) * scale) + round(value * scale) if scale else 0

    for line in lines:
        if isinstance(line, int):
            yield _left_out(line)
            continue
        lead = f"{_padded(line.label, label_width)} {figure(line):>{figure_width}} "
        drawn = Text(lead) + _bar(chart, line, place, palette)
        drawn.truncate(max(width, len(lead)))
        yield drawn


def _bar(chart: Chart, line: _BarLine, place: Callable[[float], int], palette: Palette) -> Text:
    cells: dict[int, tuple[str, str]] = {}
    reached = line.point.base
    for index, value in line.parts:
        start, end = sorted((place(reached), place(reached + value)))
        reached += value
        is_a_loss = value < 0 and len(chart.series) == 1
        is_a_gain = chart.kind == "waterfall" and not line.point.is_a_level
        colour = palette.negative if is_a_loss else palette.series[2 if is_a_gain else index]
        fill = _FILLS[index if chart.kind == "stacked" else int(is_a_gain and is_a_loss)]
        cells |= dict.fromkeys(range(start, end), (fill, colour))
        if start == end and value and chart.kind != "stacked":
            cells[max(start - (value < 0), 0)] = ("▕" if value < 0 else _SLIVER, colour)
    if line.point.x in chart.targets:
        cells[place(chart.targets[line.point.x])] = ("┃", "bold")
    return Text.assemble(*(cells.get(at, " ") for at in range(max(cells, default=-1) + 1)))


def _heatmap(chart: Chart, rows: Rows, width: int, palette: Palette) -> Iterator[Text]:
    """Yield the heatmap's lines. Where the figures do not fit, only the shades are shown."""
    table = [row for row in rows if isinstance(row, Bar)]
    values = [value for row in table for value in row.values if value is not None]
    label_width = min(max(cell_len(row.point.label) for row in table) + 1, width // 3)
    room = (width - label_width) // len(chart.series)
    for is_brief in (False, True):
        figures = dict(zip(values, map(chart.number_format(is_brief), values), strict=True))
        longest = max(map(len, figures.values()))
        if room >= longest + 3:
            break
    low = min(values)
    high = max(values)
    has_figures = room > longest
    wanted = max(longest + 4, *(cell_len(name) + 1 for name in chart.series))
    cell_width = max(min(room, wanted), 1)
    names = [*chart.series][: width - label_width]
    if has_figures:
        headings = [f"{_cut(name, cell_width - 1)} ".rjust(cell_width) for name in names]
    else:
        # The cells are narrow, so each heading spans several of them.
        span = math.ceil(min(max(map(cell_len, names)) + 1, 9) / cell_width)
        headings = [" " + _padded(name, cell_width * span - 1) for name in names[::span]]
    yield Text(set_cell_size(" " * label_width + "".join(headings), width).rstrip(), "dim")

    def cell(value: float | None) -> Text:
        if value is None:
            return Text(" " * cell_width)
        heat = (value / 2 - low / 2) / ((high / 2 - low / 2) or 1)
        figure = f"{figures[value]:>{longest}} " if has_figures else ""
        if palette.ground and has_figures:
            cold = Color.parse(palette.ground).get_truecolor()
            hot = Color.parse(palette.series[0]).get_truecolor()
            return Text(
                figure.rjust(cell_width), f"on {blend_rgb(cold, hot, 0.1 + 0.5 * heat).hex}"
            )
        free = cell_width - len(figure)
        shade = _SHADES[min(int(4 * heat), 3)] * (min(2, free) if has_figures else max(free - 1, 1))
        return Text.assemble((shade.rjust(free), palette.series[0]), figure)

    for row in rows:
        if isinstance(row, int):
            yield _left_out(row)
        else:
            label = _padded(row.point.label, label_width)
            yield Text.assemble(label, *map(cell, row.values[: len(names)]))
    axes = [f"↓ {chart.x_title}", f"→ {chart.y_title}" if chart.y_title else ""]
    scale = "" if has_figures else f"░ {figures[low]} to █ {figures[high]}"
    yield Text(_cut("  ".join(filter(None, [scale, *axes])), width), "dim")


def _plot(chart: Chart, width: int, height: int, palette: Palette) -> list[Text]:
    import plotext

    all_points = chart.points
    with _figure_lock:
        plotext.clear_figure()
        plotext.theme("clear")
        plotext.limit_size(False, False)
        plotext.xaxes(True, False)
        plotext.yaxes(True, False)
        plotext.plot_size(width, height - 1)
        for edge in (1, 2) if chart.band else ():
            xs = [bounds[0] for bounds in chart.band]
            plotext.plot(xs, [bounds[edge] for bounds in chart.band], color=8, marker="·")
        for points, name, mark in zip(chart.series.values(), palette.series, _MARKS, strict=False):
            parsed = Color.parse(name)
            colour = tuple(parsed.triplet) if parsed.triplet else parsed.number
            dots = _visible(points, width, height)
            marker = "•" if len(points) < 500 else "braille"
            if chart.kind == "line":
                for stretch in unbroken(points):
                    outline = _outline(stretch, all_points, width)
                    plotext.plot(*_axes(outline), color=colour, marker="braille")
                isolated = [stretch[0] for stretch in unbroken(points) if len(stretch) == 1]
                spaced = points[:: len(points) * _CELLS_BETWEEN_MARKS // width + 1]
                if len(chart.series) > 1:
                    dots = [*isolated, *spaced]
                    marker = mark
                else:
                    dots = isolated
                    marker = "•"
            if dots:
                plotext.scatter(*_axes(dots), color=colour, marker=marker)
        heights = [point.y for point in all_points] + [y for _, *edges in chart.band for y in edges]
        ticks, _ = _ticks(heights)
        plotext.yticks(ticks, [*map(chart.tick, ticks)])
        if chart.x_is_number:
            plotext.xticks(*_ticks([point.x for point in all_points]))
        else:
            longest = max(len(_with_short_months(point.label)) for point in all_points)
            labels = spread_labels(all_points, max(1, (width - 10) // (longest + 4)))
            plotext.xticks([*labels], [*map(_with_short_months, labels.values())])
        lines = [Text.from_ansi(line) for line in plotext.build().splitlines()]
    for line in lines:
        line.highlight_regex("[─│┤┬└]+", "dim")
    titles = f"↑ {chart.y_title}  " if chart.y_title else ""
    return [*lines, Text(_cut(f"{titles}→ {chart.x_title}", width).rjust(width), "dim")]


def _with_short_months(label: str) -> str:
    return re.sub(rf"\b({'|'.join(MONTHS)}) (?=\d)", lambda month: f"{month[1][:3]} ", label)


def _axes(points: list[Point]) -> tuple[list[float], list[float]]:
    return [point.x for point in points], [point.y for point in points]


def _visible(points: list[Point], width: int, height: int) -> list[Point]:
    """Keep one point for each dot of the screen, since drawing is slow."""
    spans = [max(axis, default=0) - min(axis, default=0) or 1 for axis in _axes(points)]
    across, up = (
        cells * dots / span
        for cells, dots, span in zip((width, height), _DOTS_PER_CELL, spans, strict=True)
    )
    return list({(round(p.x * across), round(p.y * up)): p for p in points}.values())


def _outline(points: list[Point], all_points: list[Point], width: int) -> list[Point]:
    """Return the lowest and highest point in each column of dots: all that shows of a line."""
    scale = 2 * width / (all_points[-1].x - all_points[0].x or 1)
    columns: dict[int, list[Point]] = {}
    for point in points:
        columns.setdefault(round(point.x * scale), []).append(point)
    ends = (pick(column, key=lambda p: p.y) for column in columns.values() for pick in (min, max))
    return sorted(set(ends))


def _ticks(values: list[float]) -> tuple[list[float], list[str]]:
    """Return round numbers within the values' range, and their labels."""
    low = min(values)
    high = max(values)
    rough = (high - low) / 6
    if not 1e-9 < rough < 1e15:
        return sorted({low, high}), [f"{end:.6g}" for end in sorted({low, high})]
    step = round_step(rough)
    first = math.ceil(Decimal(low) / step)
    last = math.floor(Decimal(high) / step)
    ticks = [step * multiple for multiple in range(first, last + 1)]
    return list(map(float, ticks)), [f"{tick:,f}" for tick in ticks]
