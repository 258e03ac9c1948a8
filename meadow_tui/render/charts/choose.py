"""Which chart fits a result. Rows are never summed or dropped without a word."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from meadow_data import MeadowError, Result
from meadow_data.support.display import is_number, plural, preview
from meadow_data.support.words import name_words

ROWS_CHARTED = 50_000

_MOST_SERIES = 6
_MOST_MEASURES = 4
_MOST_BINS = 16
_TIME_WORDS = {"year", "month", "week", "day", "hour", "quarter"}
# As text: an amount that printf has written, or a month of strftime's.
_NUMERAL = re.compile(r"-?[0-9]{1,15}\.[0-9]+|[0-9]{2}")
_ISO_TIME = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)([T ]\d\d:\d\d.*)?)?|[- ]?Q([1-4]))?")


class Point(NamedTuple):
    x: float
    y: float
    label: str
    """x, as it was stored."""


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    series: dict[str, list[Point]]
    remarks: tuple[str, ...] = ()
    x_is_number: bool = False


class _Column:
    def __init__(self, name: str, values: list[Any]) -> None:
        if all(value is None or _NUMERAL.fullmatch(str(value)) for value in values):
            values = [_as_number(value) for value in values]
        self.name, self.values = preview(name, 40), values
        present = [value for value in values if value is not None]
        words = name_words(name)
        self.is_number = bool(present) and all(map(is_number, present))
        is_named_time = bool(words) and words[-1] in _TIME_WORDS and not name.lower().endswith("s")
        self.is_time = bool(present) and (
            is_named_time and len(words) < 3 and all(isinstance(value, int) for value in present)
            if self.is_number
            else all(_moment(value) is not None for value in present)
        )
        self.is_measure = (
            self.is_number and not self.is_time and words[-1:] not in (("id",), ("no",))
        )

    @cached_property
    def numbers(self) -> list[float | None]:
        found = (_moment(v) if not is_number(v) else float(v) for v in self.values)
        return [n if n is not None and math.isfinite(n) else None for n in found]

    @cached_property
    def labels(self) -> list[str]:
        return [preview(value, 200) for value in self.values]


def _as_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return float(value) if "." in value else int(value)


def _moment(value: Any) -> float | None:
    """Days since year 1."""
    found = _ISO_TIME.fullmatch(str(value)) if isinstance(value, (str, date)) else None
    with suppress(ValueError):
        if found:
            month = int(found[2] or 3 * int(found[5] or 1) - 2)
            day = date(int(found[1]), month, int(found[3] or 1))
            clock = datetime.fromisoformat(f"{day}{found[4] or ''}")
            return day.toordinal() + (clock.hour * 3600 + clock.minute * 60 + clock.second) / 86_400
    return None


def fitting_charts(result: Result) -> list[Chart]:
    """The best first. Raises `MeadowError` if there is none."""
    columns = [
        _Column(name, [row[n] for row in result.rows]) for n, name in enumerate(result.columns)
    ]
    measures = [c for c in columns if c.is_measure] or [
        c for c in columns[1:] if c.is_number and c.is_time
    ][-1:]
    others = [column for column in columns if column not in measures]
    makers = (_line, _bar, _scatter, _histogram)
    # Each measure gets its turn as the one that is drawn.
    turns = [measures[n:] + measures[:n] for n in range(min(len(measures), _MOST_MEASURES) or 1)]
    made = (make(turn, others) for turn in turns for make in makers if result.rows)
    charts = list({(chart.kind, chart.title): chart for chart in made if chart}.values())
    if not charts:
        raise MeadowError("There is nothing to draw: a chart needs rows with values.")
    # A bar for each of thousands of rows shows less than their spread does.
    charts.sort(key=lambda chart: chart.kind == "bar" and len(result.rows) > 60 and bool(measures))
    if result.truncated or result.omitted > 0:
        cut = f"Only the first {len(result.rows):,} rows are drawn."
        return [replace(chart, remarks=(cut, *chart.remarks)) for chart in charts]
    return charts


def chart_of(result: Result, kind: str = "auto") -> Chart:
    charts = fitting_charts(result)
    chart = next((chart for chart in charts if chart.kind == kind), charts[0])
    if kind in ("auto", chart.kind):
        return chart
    return replace(chart, remarks=(*chart.remarks, f"A {kind} chart does not fit these columns."))


def _line(measures: list[_Column], others: list[_Column]) -> Chart | None:
    x = next((column for column in others if column.is_time), None)
    if x is None or not measures:
        return None
    if len(set(x.labels)) == len(x.labels):
        names, title = [""] * len(x.labels), f"{measures[0].name} by {x.name}"
    else:
        splits = (
            c for c in others if len(set(zip(x.labels, c.labels, strict=True))) == len(x.labels)
        )
        by = next((column for column in splits if len(set(column.labels)) <= _MOST_SERIES), None)
        if by is None:
            return None
        names, title = by.labels, f"{measures[0].name} by {x.name} and {by.name}"
    chart = _points("line", title, x, measures[0], names)
    return chart if chart and any(len(points) > 1 for points in chart.series.values()) else None


def _scatter(measures: list[_Column], others: list[_Column]) -> Chart | None:
    axes = measures[:2] if len(measures) > 1 else [*[c for c in others if c.is_time][:1], *measures]
    if len(axes) < 2 or len(axes[0].values) < 2:
        return None
    x, y = axes
    return _points("scatter", f"{y.name} against {x.name}", x, y, [""] * len(x.values))


def _points(kind: str, title: str, x: _Column, y: _Column, names: list[str]) -> Chart | None:
    series: dict[str, list[Point]] = {}
    for name, across, up, label in zip(names, x.numbers, y.numbers, x.labels, strict=True):
        if across is not None and up is not None:
            series.setdefault(name, []).append(Point(across, up, label))
    drawn = sum(map(len, series.values()))
    in_order = {name: sorted(points) for name, points in series.items()}
    remarks = _left_out(len(names) - drawn)
    return Chart(kind, title, in_order, remarks, x.is_measure) if drawn else None


def _bar(measures: list[_Column], others: list[_Column]) -> Chart | None:
    if not measures:
        counts = Counter(others[0].labels).most_common()
        remark = ("No column holds only numbers, so rows are counted.",) if len(others) > 1 else ()
        return _bars("bar", f"rows by {others[0].name}", counts, remark)
    if not others and len(measures[0].values) == 1:
        return _bars("bar", "the one row", [(c.name, c.numbers[0]) for c in measures])
    worded = [column for column in others if not column.is_number] or others or measures[:1]
    for naming in (worded[:1], worded[:2], worded, others):
        labels = [" · ".join(parts) for parts in zip(*(c.labels for c in naming), strict=True)]
        y = next((column for column in measures if column not in naming), None)
        if y and labels and len(set(labels)) == len(labels):
            title = f"{y.name} by {' and '.join(column.name for column in naming)}"
            return _bars("bar", title, list(zip(labels, y.numbers, strict=True)))
    # In a ranking, two rows may well share a name.
    values = [value for value in measures[0].numbers if value is not None]
    if others and len(set(worded[0].labels)) > 0.8 * len(values) and values == sorted(values)[::-1]:
        bars = list(zip(worded[0].labels, measures[0].numbers, strict=True))
        return _bars("bar", f"{measures[0].name} by {worded[0].name}", bars)
    return None


def _histogram(measures: list[_Column], _: list[_Column]) -> Chart | None:
    values = [n for n in measures[0].numbers if n is not None] if measures else []
    if not values:
        return None
    low, high = min(values), max(values)
    rough = (high - low) / min(_MOST_BINS - 1, math.isqrt(len(values)) + 1) or 1.0
    if not math.isfinite(rough):
        return None
    width = round_step(rough)
    is_whole = all(value.is_integer() for value in values)
    width = max(width, Decimal(1)) if is_whole else width
    # In decimals, so that 0.3 falls in the bin that starts at 0.3.
    counts = Counter(math.floor(Decimal(repr(value)) / width) for value in values)

    def label(place: int) -> str:
        start, end = (f"{(width * n).normalize():,f}" for n in (place, place + 1))
        return start if is_whole and width == 1 else f"{start} to <{end}"

    bins = [(label(place), counts[place]) for place in range(min(counts), max(counts) + 1)]
    missing = _left_out(len(measures[0].values) - len(values))
    return _bars("histogram", f"rows by {measures[0].name}", bins, missing)


def round_step(at_least: float) -> Decimal:
    """1, 2 or 5 times a power of ten."""
    unit = Decimal(10) ** math.floor(math.log10(at_least))
    return next(unit * step for step in (1, 2, 5, 10, 20) if unit * step >= at_least)


def _bars(kind: str, title: str, bars: list[Any], remarks: tuple[str, ...] = ()) -> Chart | None:
    points = [Point(n, value, label) for n, (label, value) in enumerate(bars) if value is not None]
    return (
        Chart(kind, title, {"": points}, remarks or _left_out(len(bars) - len(points)))
        if points
        else None
    )


def _left_out(count: int) -> tuple[str, ...]:
    return (f"Left out for having no value: {plural(count, 'row')}.",) if count > 0 else ()
