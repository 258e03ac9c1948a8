"""The data of a chart, whichever way it is drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple, TypeGuard

from meadow_data.query import Unit
from meadow_data.summaries import ChartSpec, NumberFormat

BARS = ("bar", "histogram", "grouped", "stacked", "target", "waterfall", "funnel")


class Point(NamedTuple):
    x: float
    y: float
    label: str
    """The text that is shown for x."""
    follows_a_gap: bool = False
    base: float = 0
    """Where its bar begins. It is not 0 only in a waterfall."""
    remark: str = ""
    """What is written beside its bar, such as its share of the stage before."""
    is_a_level: bool = False
    """It is a waterfall's start or end, and no change."""


class Bar(NamedTuple):
    """One x of a chart: its first point, and its value in each series, or None."""

    point: Point
    values: list[float | None]


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    series: dict[str, list[Point]]
    """The points of each series, by its name. In a heatmap, each series is a column."""
    x_title: str = ""
    y_title: str = ""
    remarks: tuple[str, ...] = ()
    x_is_number: bool = False
    spec: ChartSpec = ChartSpec()  # noqa: RUF009
    """The declaration that it was drawn from, with every column named."""
    y_name: str = "value"
    unit: Unit = Unit.NONE
    targets: dict[float, float] = field(default_factory=dict)
    """The target of each bar, by its x."""
    band: tuple[tuple[float, float, float], ...] = ()
    """The x, the lower bound and the upper bound of each point of a line's band."""

    def number_format(self, is_brief: bool = False) -> NumberFormat:
        values = [point.y for points in self.series.values() for point in points]
        return NumberFormat(self.y_name, values, is_brief, self.unit)

    def tick(self, value: float) -> str:
        """Return a round number as it is written on the y axis."""
        if self.unit.scale:
            is_in_points = self.unit in (Unit.POINTS, Unit.FRACTION_POINTS)
            return f"{round(value * self.unit.scale, 9):,g}{'' if is_in_points else '%'}"
        return (
            f"{Decimal(f'{value:.12g}').normalize():z,f}"
            if 1e-9 < abs(value) < 1e15
            else f"{value:z.6g}"
        )

    @property
    def points(self) -> list[Point]:
        """The points of all series, sorted by x."""
        return sorted(point for points in self.series.values() for point in points)

    @property
    def table(self) -> list[Bar]:
        """Each x in order, with its value in each series."""
        values = [{point.x: point.y for point in points} for points in self.series.values()]
        firsts = {point.x: point for point in self.points}
        return [Bar(point, [y_by_x.get(x) for y_by_x in values]) for x, point in firsts.items()]

    def shortened(self, most: int) -> list[Bar | int]:
        """Return about `most` of the bars. A number stands for that many that are left out.

        The two ends and the extremes are always kept.
        """
        table = self.table
        if len(table) <= most:
            return [*table]
        highs = [max(filter(_is_a_value, bar.values)) for bar in table]
        lows = [min(filter(_is_a_value, bar.values)) for bar in table]
        if self.kind == "stacked":
            highs = lows = [sum(filter(None, bar.values)) for bar in table]
        last = len(table) - 1
        wanted = [0, last, highs.index(max(highs)), lows.index(min(lows))]
        losses = sorted((at for at, low in enumerate(lows) if low < 0), key=lows.__getitem__)
        from_the_end = losses[: most // 3] or range(last, last - most // 4, -1)
        kept = dict.fromkeys([*wanted, *from_the_end, *range(len(table))])
        shown = sorted([*kept][: max(most, len({*wanted}))])
        rows: list[Bar | int] = []
        for previous, index in pairwise([-1, *shown]):
            rows += [index - previous - 1] if index - previous > 1 else []
            rows.append(table[index])
        return rows


def _is_a_value(value: float | None) -> TypeGuard[float]:
    return value is not None


def unbroken(points: list[Point]) -> Iterator[list[Point]]:
    """Yield the stretches of a line, which is not drawn across missing values."""
    starts = [index for index, point in enumerate(points) if point.follows_a_gap or index == 0]
    return (points[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


def spread_labels(points: list[Point], most: int) -> dict[float, str]:
    """Return about `most` labels for the x axis, by x. They are the points' own, evenly spaced."""
    labels = {point.x: point.label for point in points}
    least_gap = (points[-1].x - points[0].x) / most
    chosen = list(labels)[:1]
    for x in labels:
        if x - chosen[-1] > least_gap:
            chosen.append(x)
    return {x: labels[x] for x in chosen}


def round_step(at_least: float) -> Decimal:
    """Return the smallest of 1, 2 or 5 times a power of ten that is `at_least` or more."""
    unit = Decimal(10) ** math.floor(math.log10(at_least))
    return next(unit * step for step in (1, 2, 5, 10, 20) if unit * step >= at_least)
