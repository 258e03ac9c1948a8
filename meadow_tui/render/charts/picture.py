"""Draw a chart as SVG or PNG with matplotlib, for a report or a file of its own."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from meadow_data.common import capital, shorten
from meadow_data.summaries import NumberFormat, figure
from meadow_tui.render.charts.model import BARS, Bar, Chart, Point, spread_labels, unbroken
from meadow_tui.render.target import writing

# The widths of a picture, in inches.
WIDE = 7.6
NARROW = 3.7

_COLOURS = ("#2563a8", "#e08a1e", "#2f9171", "#8a5fbf", "#7b8794", "#b8536b")
_NEGATIVE = "#c2492f"
_INK = "#1c2430"
_MUTED = "#5b6675"
_RULE = "#dfe3e8"
_MARKERS = "os^Dvx"
_MOST_BARS = 25
_MOST_HEATMAP_ROWS = 40
_MOST_DOTS = 3_000
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
    "axes.edgecolor": _RULE,
    "axes.labelcolor": _MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "xtick.color": _RULE,
    "xtick.labelcolor": _MUTED,
    "ytick.major.size": 0,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# matplotlib has one set of styles for the whole process.
_style_lock = threading.Lock()


def remarks_on(chart: Chart, most_bars: int = _MOST_BARS) -> list[str]:
    """Return the chart's remarks, and one on any bars or points that a picture leaves out."""
    most = _MOST_HEATMAP_ROWS if chart.kind == "heatmap" else most_bars
    count = len(chart.table) if chart.kind in (*BARS, "heatmap") else 0
    omissions = [f"Of {count:,}, the two ends and the extremes are drawn."] if count > most else []
    if chart.kind == "scatter" and len(chart.points) > _MOST_DOTS:
        omissions.append(
            f"One point in {len(chart.points) // _MOST_DOTS + 1} is drawn, and the extremes."
        )
    return [*chart.remarks, *omissions]


def svg_of(chart: Chart, inches: float, name: str, words: str, most_bars: int) -> str:
    """Return the chart as SVG, `inches` wide.

    `name` keeps its ids apart from other charts'. Points whose labels occur in `words` are marked.
    """
    text = io.StringIO()
    with _drawn(chart, inches, words, most_bars, name) as picture:
        picture.savefig(text, format="svg", metadata=_NO_METADATA)
    return text.getvalue()


def save_chart(chart: Chart, path: Path, overwrite: bool) -> str:
    """Save the chart in the format of the path's extension, and return what to tell the user."""
    with writing(path, overwrite) as draft, _drawn(chart, WIDE, "", _MOST_BARS, "chart") as picture:
        picture.set_figheight(picture.get_figheight() + 0.6)
        picture.suptitle(capital(chart.title), x=0.01, ha="left", size=11, weight="bold")
        picture.supxlabel(" ".join(remarks_on(chart)), x=0.01, ha="left", size=8, color=_MUTED)
        picture.savefig(draft, format=path.suffix[1:].lower(), dpi=200)
    return f"Wrote the chart of {chart.title} to {path}."


@contextmanager
def _drawn(chart: Chart, inches: float, words: str, most_bars: int, name: str) -> Iterator[Figure]:
    style = _STYLE | {"svg.hashsalt": name}
    with _style_lock, matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its own font lacks glyphs that a browser has.
        picture = Figure((inches, 2.9), layout="constrained")
        axes = picture.add_subplot()
        label_chars = 34 if inches == WIDE else 16
        if chart.kind == "heatmap":
            picture.set_figheight(0.8 + 0.27 * _heatmap(axes, chart, inches, label_chars))
        elif chart.kind in BARS:
            picture.set_figheight(0.45 + 0.27 * _bars(axes, chart, label_chars, most_bars))
        else:
            _plot(axes, chart, inches, words)
        if len(chart.series) > 1 and chart.kind != "heatmap":
            marks = "s" * len(_COLOURS) if chart.kind in BARS else _MARKERS
            handles = [
                Line2D([], [], color=colour, marker=marker, ls="")
                for colour, marker in zip(_COLOURS, marks, strict=True)
            ]
            names = [shorten(capital(name), 32) for name in chart.series]
            columns = max(1, int(inches / (0.6 + 0.075 * max(map(len, names)))))
            picture.legend(handles[: len(names)], names, loc="outside lower center", ncols=columns)
            picture.set_figheight(picture.get_figheight() + 0.3 * -(-len(names) // columns))
        yield picture


def _shown(chart: Chart, most: int) -> list[Bar]:
    """Return the bars to draw, with an empty one for each stretch that is left out."""
    empty: list[float | None] = [None] * len(chart.series)
    return [
        Bar(Point(math.nan, 0, f"⋮ {row:,} more"), empty) if isinstance(row, int) else row
        for row in chart.shortened(most)
    ]


def _colour(chart: Chart, series: int, point: Point, value: float) -> str:
    if len(chart.series) == 1 and value < 0 and not point.is_a_level:
        return _NEGATIVE
    return _COLOURS[2 if chart.kind == "waterfall" and not point.is_a_level else series]


def _bars(axes: Axes, chart: Chart, label_chars: int, most: int) -> float:
    """Draw horizontal bars, and return their total height in rows."""
    table = _shown(chart, most)
    points = [bar.point for bar in table]
    series_count = len(chart.series)
    values = np.array([row for _, row in table], dtype=float)
    is_stacked = chart.kind == "stacked"
    positions = np.arange(len(table))
    sums = np.where(np.isnan(values).all(axis=1), np.nan, np.nansum(values, axis=1))
    bases = np.array([point.base for point in points])
    number_format = chart.number_format(is_brief=not chart.unit.scale)
    thickness = 0.72 / (1 if is_stacked else series_count)
    for index, series_values in enumerate(values.T):
        offset = 0 if is_stacked else (index - (series_count - 1) / 2) * thickness
        starts = np.nansum(values[:, :index], axis=1) if is_stacked else bases
        colours = [_colour(chart, index, *pair) for pair in zip(points, series_values, strict=True)]
        axes.barh(
            positions + offset, np.nan_to_num(series_values), thickness, starts, color=colours
        )
        if is_stacked and index < series_count - 1:
            continue
        for position, point, value in zip(
            positions, points, sums if is_stacked else series_values, strict=True
        ):
            if not np.isnan(value):
                _label_bar(axes, chart, point, position + offset, float(value), number_format)
    for position, point in zip(positions, points, strict=True):
        if point.x in chart.targets:
            axes.vlines(chart.targets[point.x], position - 0.46, position + 0.46, _INK, lw=1.6)
    axes.use_sticky_edges = chart.kind != "waterfall"
    axes.set_yticks(positions, [shorten(point.label, label_chars) for point in points])
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.margins(
        x=(0.14 if label_chars > 20 else 0.35) * (1.6 if any(p.remark for p in points) else 1)
    )
    axes.axvline(0, color=_MUTED, linewidth=0.6)
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    return len(table) * (1 if is_stacked else 0.4 + 0.6 * series_count)


def _label_bar(
    axes: Axes, chart: Chart, point: Point, height: float, value: float, write: NumberFormat
) -> None:
    """Write a bar's figure to the right of it, of its target, and of the axis."""
    is_a_gain = chart.kind == "waterfall" and value > 0 and not point.is_a_level
    text = f"{'+' if is_a_gain else ''}{write(value)}"
    text += f" ({point.remark})" if point.remark else ""
    right = max(point.base, point.base + value, chart.targets.get(point.x, 0))
    axes.annotate(
        text, (right, height), (4, 0), textcoords="offset points", va="center", size=8, color=_MUTED
    )


def _heatmap(axes: Axes, chart: Chart, inches: float, label_chars: int) -> int:
    """Draw the heatmap, and return its number of rows."""
    table = _shown(chart, _MOST_HEATMAP_ROWS)
    names = list(chart.series)
    values = np.array([row for _, row in table], dtype=float)
    mesh = axes.pcolormesh(values, cmap="Blues", edgecolors="white", linewidth=0.5)
    cells = {
        position: float(value) for position, value in np.ndenumerate(values) if not np.isnan(value)
    }
    number_format = chart.number_format(is_brief=True)
    low, high = mesh.get_clim()
    cell_chars = int((inches - 1.4) * 14 / len(names))
    if max(len(number_format(value)) for value in cells.values()) < cell_chars:
        for (row, column), value in cells.items():
            colour = "white" if value - low > 0.6 * (high - low) else _INK
            axes.text(
                column + 0.5, row + 0.5, number_format(value), ha="center", va="center", c=colour
            )
    elif scale := axes.figure.colorbar(
        mesh, format=FuncFormatter(lambda y, _: chart.tick(y))
    ).solids:
        scale.set_rasterized(False)
    heading_chars = min(max(map(len, names)) + 1, 14)
    heading_step = math.ceil(heading_chars / max(cell_chars, 1))
    axes.set_xticks(
        np.arange(0.5, len(names), heading_step),
        [shorten(name, 14) for name in names[::heading_step]],
    )
    axes.set_yticks(
        np.arange(0.5, len(table)), [shorten(point.label, label_chars) for point, _ in table]
    )
    axes.set_xlabel(capital(chart.y_title))
    axes.invert_yaxis()
    return len(table)


def _plot(axes: Axes, chart: Chart, inches: float, words: str) -> None:
    all_points = chart.points
    for points, colour, marker in zip(chart.series.values(), _COLOURS, _MARKERS, strict=False):
        if chart.kind == "scatter":
            extremes = (pick(points, key=lambda point: point.y) for pick in (min, max))
            shown = [*{*points[:: len(points) // _MOST_DOTS + 1], points[-1], *extremes}]
            shown.sort()
            axes.scatter([p.x for p in shown], [p.y for p in shown], 12, colour, alpha=0.6)
            continue
        for stretch in unbroken(points):
            mark = marker if len(points) <= 60 or len(stretch) == 1 else ""
            axes.plot(
                [p.x for p in stretch], [p.y for p in stretch], color=colour, marker=mark, ms=3
            )
    if chart.band:
        xs, lows, highs = zip(*chart.band, strict=True)
        axes.fill_between(xs, lows, highs, color=_COLOURS[len(chart.series) - 1], alpha=0.18, lw=0)
    mentioned = [point for point in all_points if point.label in words and len(point.label) > 3]
    if len(mentioned) <= 4 and len(chart.series) == 1:
        for point in mentioned:
            axes.plot(point.x, point.y, "o", color=_COLOURS[1], ms=7)
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter(lambda y, _: chart.tick(y))
    axes.tick_params(axis="y", labelcolor=_MUTED)
    if chart.x_is_number:
        axes.xaxis.set_major_formatter(_tick)
    else:
        longest = max(len(point.label) for point in all_points)
        labels = spread_labels(all_points, max(1, int((inches - 1) * 13 / (longest + 3))))
        axes.set_xticks([*labels], [*labels.values()])
    heights = [point.y for point in all_points] + [y for _, *edges in chart.band for y in edges]
    if chart.kind == "line" and min(heights) > 0:
        axes.set_ylim(0, 1.08 * max(heights))
    axes.set_xlabel(capital(chart.x_title))
    axes.set_ylabel(capital(chart.y_title))


def _tick(value: float, _: object) -> str:
    return figure(round(value, 9))
