"""Check a declared chart against a result, and work out its points."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple

from meadow_data import MeadowError, Result
from meadow_data.common import plural
from meadow_data.knowledge import ColumnRole, may_add_up
from meadow_data.query import Unit
from meadow_data.summaries import (
    ChartSpec,
    NumberFormat,
    Prose,
    ResultColumn,
    columns_named,
    is_money,
    percent,
    total_rows,
)
from meadow_tui.render.charts.model import Chart, Point, round_step

MOST_SERIES = 6
MOST_GRID_COLUMNS = 40
_MOST_BINS = 16

Columns = Sequence[ResultColumn]
Values = list[tuple[int, float | None]]
"""The indexes of some rows, each with its figure."""

_FIGURE = "figure"


class Misfit(MeadowError):
    """A chart cannot be drawn from these columns."""


class _Axes(NamedTuple):
    x: Columns
    y: Columns
    series: Columns
    compare: Columns
    band: Columns

    @property
    def x_title(self) -> str:
        return " and ".join(column.words for column in self.x)

    @property
    def labels(self) -> list[str]:
        return labels_of(self.x)


class Plotter:
    """Builds the charts of one result, without the rows that total the others."""

    def __init__(self, result: Result) -> None:
        totals = total_rows(result)
        rows = [row for index, row in enumerate(result.rows) if index not in totals]
        self.count = len(rows)
        self.columns = ResultColumn.all_of(replace(result, rows=rows))
        self._names = result.columns
        self._remarks = ["Totals are left out."] if totals else []
        if result.truncated or result.omitted > 0:
            self._remarks.insert(0, f"Only the first {len(result.rows):,} rows are drawn.")

    def build(self, spec: ChartSpec) -> Chart:
        """Return the chart. Raises `Misfit` if the columns are not there, or do not suit it."""
        texts = (spec.x, spec.y, spec.series, spec.compare, spec.band)
        try:
            axes = _Axes(
                *([self.columns[at] for at in columns_named(t, self._names)] for t in texts)
            )
        except KeyError as error:
            raise Misfit(f"there is no column {error.args[0]}") from None
        _require_one_unit([*axes.y, *axes.compare, *axes.band], self.count)
        if self.count == 1 and axes.y[1:] and spec.kind in ("bar", "grouped", "funnel"):
            axes = _turned(axes)
        chart = _chart(spec.kind, axes)
        if not any(chart.series.values()):
            raise Misfit("there are no values")
        if axes.y and spec.kind != "histogram":
            chart = replace(chart, y_name=axes.y[0].name, unit=axes.y[0].unit)
        return replace(chart, spec=spec, remarks=(*self._remarks, *chart.remarks))


def labels_of(columns: Columns) -> list[str]:
    return [" · ".join(parts) for parts in zip(*(column.spoken for column in columns), strict=True)]


def _require_one_unit(columns: Columns, count: int) -> None:
    for column in columns:
        if not column.is_number:
            raise Misfit(f"{column.name} does not hold numbers")
        if column.unit is Unit.MIXED and count > 1:
            raise Misfit("its rows are in different units")
    for first, second in pairwise(columns):
        pair = (first, second)
        is_a_count = any(one.role is ColumnRole.COUNT for one in pair)
        has_money = any(is_money(one.name) and "budget" not in one.name.lower() for one in pair)
        has_one_rate = (first.role is ColumnRole.RATE) != (second.role is ColumnRole.RATE)
        sizes = sorted(max((abs(n) for n in one.numbers if n), default=0) for one in pair)
        is_another_size = has_one_rate and sizes[1] > 20 * sizes[0]
        if first.unit != second.unit or (is_a_count and has_money) or is_another_size:
            raise Misfit(f"{first.name} and {second.name} are in different units")


def _turned(axes: _Axes) -> _Axes:
    """Return the axes of one row, with each of its figures as a row of its own."""
    names = ResultColumn(_FIGURE, [column.words for column in axes.y])
    values = [column.values[0] for column in axes.y]
    return axes._replace(x=[names], y=[ResultColumn("value", values, unit=axes.y[0].unit)])


def _chart(kind: str, axes: _Axes) -> Chart:
    if kind == "histogram" and (axes.x or axes.y):
        return _histogram([*axes.x, *axes.y][0])
    if not axes.x:
        raise Misfit("no column is chosen for its x axis")
    if not axes.y:
        counts = _bars("bar", "rows", axes.x_title, Counter(axes.labels).most_common())
        return replace(counts, remarks=("Rows are counted.",))
    if kind == "scatter":
        return _scatter(axes.x[0], axes.y[0])
    if kind in ("target", "waterfall", "funnel") or (kind == "bar" and axes.compare):
        if axes.series or axes.y[1:]:
            raise Misfit(f"a {kind} chart has one series")
        return {"waterfall": _waterfall, "funnel": _funnel}.get(kind, _against_target)(axes)
    if kind in ("bar", "grouped") and not (axes.series or axes.y[1:]):
        bars = [*zip(axes.labels, axes.y[0].numbers, strict=True)]
        return _bars("bar", axes.y[0].words, axes.x_title, bars)
    return _of_several_series("grouped" if kind == "bar" else kind, axes)


def _of_several_series(kind: str, axes: _Axes) -> Chart:
    x = axes.x[0] if len(axes.x) == 1 else ResultColumn(axes.x_title, axes.labels)
    y = axes.y[0]
    series = _series(axes)
    if any(len({x.spoken[row] for row, _ in values}) < len(values) for values in series.values()):
        raise Misfit(f"several rows have the same {x.words}")
    if len(series) > (MOST_GRID_COLUMNS if kind == "heatmap" else MOST_SERIES):
        raise Misfit(f"{len(series)} series are too many")
    subject = y.words if axes.series else Prose.listed([one.words for one in axes.y[:3]]).text
    by = f" and {axes.series[0].words}" if axes.series else ""
    title = f"{'values' if axes.y[3:] else subject} by {x.words}{by}"
    if x.name == _FIGURE and len(x.values) <= 3:
        title = " against ".join(x.labels) if len(x.values) == 2 else Prose.listed(x.labels).text
    chart = Chart(kind, title, {}, x.words, "" if axes.y[1:] else y.words)
    if kind == "line":
        return _line(chart, x, series, axes.band)
    positions = {label: float(index) for index, label in enumerate(_distinct_labels(x))}
    points = {
        name: sorted(
            Point(positions[x.spoken[r]], v, x.spoken[r]) for r, v in values if v is not None
        )
        for name, values in series.items()
    }
    chart = replace(chart, series=points)
    adds_up = may_add_up(y.name) and not any(point.y < 0 for point in chart.points)
    if kind == "stacked" and not (adds_up or y.unit.scale):
        raise Misfit(f"{y.name} does not add up")
    if kind == "heatmap":
        return replace(chart, y_title=axes.series[0].words if axes.series else "")
    return chart


def _series(axes: _Axes) -> dict[str, Values]:
    if not axes.series:
        return {y.words if axes.y[1:] else "": [*enumerate(y.numbers)] for y in axes.y}
    if axes.y[1:]:
        raise Misfit("it cannot show both a series and several value columns")
    series: dict[str, Values] = {name: [] for name in _distinct_labels(axes.series[0])}
    for row, name in enumerate(axes.series[0].spoken):
        series[name].append((row, axes.y[0].numbers[row]))
    return series


def _line(chart: Chart, x: ResultColumn, series: dict[str, Values], band: Columns) -> Chart:
    if not (x.is_time or x.is_number):
        x.numbers = [float(_distinct_labels(x).index(label)) for label in x.spoken]
    lines = {name: _line_points(x, values) for name, values in series.items()}
    if len({point.x for points in lines.values() for point in points}) < 2:
        raise Misfit("a line needs two points")
    bounds = zip(x.numbers, band[0].numbers, band[1].numbers, strict=True) if band[1:] else ()
    known = [(at, low, high) for at, low, high in bounds if None not in (at, low, high)]
    rows = {row for values in series.values() for row, value in values if value is not None}
    remarks = _missing_remarks(len(x.values) - len(rows))
    if known:
        remarks += (f"The band runs from {band[0].words} to {band[1].words}.",)
    edges = tuple(sorted((at or 0, low or 0, high or 0) for at, low, high in known))
    return replace(chart, series=lines, band=edges, remarks=remarks)


def _against_target(axes: _Axes) -> Chart:
    if not axes.compare:
        raise Misfit("it has nothing to compare with")
    y = axes.y[0]
    target = axes.compare[0]
    chart = _bars("target", y.words, axes.x_title, [*zip(axes.labels, y.numbers, strict=True)])
    targets = {float(at): goal for at, goal in enumerate(target.numbers) if goal is not None}
    number_format = NumberFormat.of(y, is_brief=True)

    def with_gap(point: Point) -> Point:
        goal = targets.get(point.x)
        gap = "" if goal is None else number_format.change(goal, point.y)
        return point._replace(remark=gap and f"{'-' if point.y < (goal or 0) else '+'}{gap}")

    return replace(
        chart,
        title=f"{y.words} against {target.words}, by {axes.x_title}",
        series={"": [*map(with_gap, chart.series[""])]},
        targets=targets,
        remarks=(f"The line marks {target.words}.", *chart.remarks),
    )


def _waterfall(axes: _Axes) -> Chart:
    y = axes.y[0]
    if not may_add_up(y.name) and not y.unit.scale:
        raise Misfit(f"{y.name} does not add up")
    steps = [(label, value or 0) for label, value in zip(axes.labels, y.numbers, strict=True)]
    start: tuple[str, float] | None = None
    end = "Total"
    if axes.compare:
        if y.unit.scale:
            raise Misfit(f"{y.name} does not add up")
        before = [value or 0 for value in axes.compare[0].numbers]
        steps = [(label, new - old) for (label, new), old in zip(steps, before, strict=True)]
        start = (axes.compare[0].name, math.fsum(before))
        end = y.name
    elif steps[2:] and math.isclose(sum(v for _, v in steps[:-1]), steps[-1][1], rel_tol=1e-6):
        start, *steps, (end, _) = steps
    levels = [*accumulate((change for _, change in steps), initial=start[1] if start else 0)]
    points = [Point(-1, start[1], start[0], is_a_level=True)] if start else []
    points += [
        Point(at, change, label, base=levels[at]) for at, (label, change) in enumerate(steps)
    ]
    points.append(Point(len(steps), levels[-1], end, is_a_level=True))
    subject = f"from {start[0]} to {end}," if start else y.words
    return Chart("waterfall", f"{subject} by {axes.x_title}", {"": points}, axes.x_title, y.words)


def _funnel(axes: _Axes) -> Chart:
    y = axes.y[0]
    chart = _bars("funnel", y.words, axes.x_title, [*zip(axes.labels, y.numbers, strict=True)])
    points = chart.series[""]
    if any(not 0 <= later.y <= earlier.y for earlier, later in pairwise(points)):
        raise Misfit("a stage is larger than the one before")
    rated = [
        later._replace(remark=percent(later.y / earlier.y) if earlier.y else "")
        for earlier, later in pairwise(points)
    ]
    remarks = ("Each percentage is of the stage before.", *chart.remarks)
    return replace(chart, series={"": [*points[:1], *rated]}, remarks=remarks)


def _scatter(x: ResultColumn, y: ResultColumn) -> Chart:
    rows = zip(x.numbers, y.numbers, x.spoken, strict=True)
    points = sorted(Point(a, b, label) for a, b, label in rows if a is not None and b is not None)
    remarks = _missing_remarks(len(x.values) - len(points))
    title = f"{y.words} against {x.words}"
    return Chart("scatter", title, {"": points}, x.words, y.words, remarks, x.is_measure)


def _distinct_labels(key: ResultColumn) -> list[str]:
    rows = range(len(key.values))
    is_ordered = key.is_time or key.is_number
    order = sorted(rows, key=lambda row: key.numbers[row] or 0) if is_ordered else rows
    return list(dict.fromkeys(key.spoken[row] for row in order))


def _line_points(x: ResultColumn, values: list[tuple[int, float | None]]) -> list[Point]:
    """Return a line's points in order of time, with those that follow a gap marked.

    A line breaks at a NULL, and where times that come at regular steps leave one out.
    """
    times = sorted({time for time in x.numbers if time is not None})
    steps = [later - earlier for earlier, later in pairwise(times)]
    longest_step = 1.5 * min(steps, default=1)
    is_regular = 2 * sum(step <= longest_step for step in steps) >= len(steps)
    if not is_regular:
        longest_step = math.inf
    dated: list[tuple[float, int, float | None]] = []
    for row, y in values:
        row_time = x.numbers[row]
        if row_time is not None:
            dated.append((row_time, row, y))
    points = []
    previous_time: float | None = None
    for time, row, y in sorted(dated):
        if y is None:
            previous_time = None
            continue
        follows_a_gap = previous_time is None or time - previous_time > longest_step
        points.append(Point(time, y, x.spoken[row], follows_a_gap))
        previous_time = time
    return points


def _histogram(column: ResultColumn) -> Chart:
    values = [n for n in column.numbers if n is not None]
    span = max(values, default=0) - min(values, default=0)
    rough_width = span / min(_MOST_BINS - 1, math.isqrt(len(values)) + 1) or 1.0
    if not values or not math.isfinite(rough_width):
        raise Misfit("there are no values")
    is_whole = all(value.is_integer() for value in values)
    width = max(round_step(rough_width), Decimal(1)) if is_whole else round_step(rough_width)
    # In decimals, so that 0.3 falls in the bin that starts at 0.3.
    counts = Counter(math.floor(Decimal(repr(value)) / width) for value in values)

    def label(bin_index: int) -> str:
        start, end = (f"{(width * n).normalize():,f}" for n in (bin_index, bin_index + 1))
        return start if is_whole and width == 1 else f"{start} to <{end}"

    bins = [
        (label(bin_index), counts[bin_index]) for bin_index in range(min(counts), max(counts) + 1)
    ]
    chart = _bars("histogram", "rows", column.words, bins)
    return replace(chart, remarks=_missing_remarks(len(column.values) - len(values)))


def _bars(kind: str, y_title: str, x_title: str, bars: Sequence[tuple[str, float | None]]) -> Chart:
    points = [
        Point(index, value, label) for index, (label, value) in enumerate(bars) if value is not None
    ]
    remarks = _missing_remarks(len(bars) - len(points))
    return Chart(kind, f"{y_title} by {x_title}", {"": points}, x_title, y_title, remarks)


def _missing_remarks(count: int) -> tuple[str, ...]:
    return (f"Left out for having no value: {plural(count, 'row')}.",) if count > 0 else ()
