"""What a chart shows, whichever way it is drawn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

BARS = ("bar", "histogram", "grouped", "stacked")


class Point(NamedTuple):
    x: float
    y: float
    label: str
    """x, in words."""
    follows_a_gap: bool = False


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    series: dict[str, list[Point]]
    """In a heatmap, each is a column."""
    x_title: str = ""
    y_title: str = ""
    remarks: tuple[str, ...] = ()
    x_is_number: bool = False

    @property
    def points(self) -> list[Point]:
        return sorted(point for points in self.series.values() for point in points)

    @property
    def table(self) -> list[tuple[str, list[float | None]]]:
        """Each x in order, with its value in each series."""
        values = [{point.x: point.y for point in points} for points in self.series.values()]
        labels = {point.x: point.label for point in self.points}
        return [(label, [own.get(x) for own in values]) for x, label in labels.items()]


def unbroken(points: list[Point]) -> Iterator[list[Point]]:
    """Yield the stretches of a line, which is not drawn across missing values."""
    starts = [n for n, point in enumerate(points) if point.follows_a_gap or not n]
    return (points[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


def spread_labels(points: list[Point], most: int) -> dict[float, str]:
    """Return labels that are in the data, evenly apart."""
    labels = {point.x: point.label for point in points}
    places, least = [*labels], (points[-1].x - points[0].x) / most
    chosen = places[:1]
    for x in places:
        chosen += [x] if x - chosen[-1] > least else []
    return {x: labels[x] for x in chosen}


def round_step(at_least: float) -> Decimal:
    """1, 2 or 5 times a power of ten."""
    unit = Decimal(10) ** math.floor(math.log10(at_least))
    return next(unit * step for step in (1, 2, 5, 10, 20) if unit * step >= at_least)
