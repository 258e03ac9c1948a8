"""Read a measure's history from the source, a row for each whole period."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.change.comparison import Request, describe_measure, metric_of
from meadow_data.analysis.change.days import step_of
from meadow_data.analysis.change.measure import parse_measure
from meadow_data.analysis.join_paths import MetricError
from meadow_data.analysis.measuring import Key, expression
from meadow_data.analysis.metrics import Metrics
from meadow_data.common.display import plural
from meadow_data.common.periods import DAY, GRAINS, Period, day_of
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.query.results import Result
from meadow_data.summaries.columns import heading_words

_MOST_DAYS = 100_000
_MOST_PERIODS = 1_500
_FEWEST_PERIODS = 8
_MOST_AHEAD = 400


@dataclass(frozen=True)
class ForecastRequest:
    """What to forecast: the `metric` of that name, or the aggregate `measure` over `table`."""

    by: str
    ahead: int
    metric: str = ""
    table: str = ""
    measure: str = ""
    name: str = ""
    time: str = ""
    where: str = ""
    level: float = 80
    """The percentage of outcomes that the band is to hold."""


class Series(NamedTuple):
    name: str
    sql: str
    values: dict[Period, float]
    unfinished: Period | None
    """The last period, if the data ends before it does. It is not among the values."""
    last_day: date
    empty: int
    """How many periods between the first and the last had no rows."""
    adds_up: bool
    undated: float | None
    """The measure of the rows that have no date, which are in no period."""


def series_of(
    request: ForecastRequest, metrics: Metrics, run: Callable[[str, int], Result]
) -> Series:
    """Return the history. Raises `MetricError` if it is too short, or has no dates."""
    grain = request.by
    if grain not in GRAINS:
        raise MetricError(f"A forecast is by {', '.join(GRAINS)}, and not by {grain}.")
    if not (1 <= request.ahead <= _MOST_AHEAD and 50 <= request.level < 100):
        raise MetricError(
            f"A forecast is 1 to {_MOST_AHEAD} periods ahead, at a level of 50 to 99."
        )
    metric = _dated_metric(request, metrics)
    dialect = metrics.dialect_of([metric])
    where = expression(request.where, dialect, "The filter") if request.where else None

    def by(grain: str) -> tuple[str, dict[date, float | None], float | None]:
        query, used = metrics.compute([metric], [Key(grain, exp.column(grain))], where)
        sql = metrics.index.catalog.marked(query.sql(used), used)
        rows = run(sql, _MOST_DAYS).rows
        days = (date(key, 1, 1) if isinstance(key, int) else day_of(key) for key, _ in rows)
        values = (None if value is None else float(value) for _, value in rows)
        by_day = dict(zip(days, values, strict=True))
        return sql, {day: value for day, value in by_day.items() if day}, by_day.get(None)

    sql, by_period, undated = by(grain)
    days = sorted(by_period if grain == "day" else by("day")[1])
    known = {Period.containing(day, grain): v for day, v in by_period.items() if v is not None}
    if not known:
        raise MetricError("No row has both a date and a value, so there is nothing to forecast.")
    step = step_of(Counter(days))
    if GRAINS.index(step) > GRAINS.index(grain):
        raise MetricError(f"The data has a row for each {step}. Forecast by {step} or longer.")
    first, last = min(known), max(known)
    has_late_start, is_unfinished = _partial_ends(days, step, first, last)
    start = max(first.ordinal + has_late_start, last.ordinal - _MOST_PERIODS) - first.ordinal
    periods = [
        first.shifted(n) for n in range(start, last.ordinal - first.ordinal + 1 - is_unfinished)
    ]
    needed = max(_FEWEST_PERIODS, request.ahead)
    count = len(known.keys() & {*periods})
    if count < needed:
        raise MetricError(
            f"The history is too short: it has {plural(count, f'whole {grain}')}, "
            f"and this forecast needs {needed}. Look less far ahead, or by a shorter period."
        )
    adds_up = _adds_up(metric, metrics, dialect)
    values = _filled(periods, known, with_zeros=adds_up and step == "day")
    own_name = (
        heading_words(request.metric) if request.metric else describe_measure(request.measure)
    )
    name = request.name or own_name
    empty = sum(period not in known for period in periods)
    unfinished = last if is_unfinished else None
    return Series(name, sql, values, unfinished, days[-1], empty, adds_up, undated)


def _dated_metric(request: ForecastRequest, metrics: Metrics) -> Metric:
    named = Request("", "", request.metric, request.table, request.measure, time=request.time)
    metric = metric_of(named, metrics)
    if metric.table and not metric.time:
        return replace(metric, time=metrics.time_of(metrics.reach(metrics.table_of(metric))))
    return metric


def _adds_up(metric: Metric, metrics: Metrics, dialect: str) -> bool:
    try:
        measure = parse_measure(metric, metrics, dialect)
    except MetricError:
        return False
    return not (measure.denominator or any(term.is_distinct for term in measure.terms))


def _partial_ends(days: list[date], step: str, first: Period, last: Period) -> tuple[bool, bool]:
    """Return whether the first and the last period lack rows that would usually be there."""
    if step != "day":
        before = Period.containing(days[0], step).shifted(-1)
        after = Period.containing(days[-1], step).shifted(1)
        return before.start >= first.start, after.start < last.end
    gaps = sorted(later - earlier for earlier, later in pairwise(days)) or [DAY]
    usual = gaps[len(gaps) * 9 // 10]
    slack = max(usual, (first.end - first.start) / 8)
    return days[0] - first.start >= slack, last.last - days[-1] >= usual


def _filled(
    periods: list[Period], known: dict[Period, float], with_zeros: bool
) -> dict[Period, float]:
    """A period with no events has a sum of 0. Any other figure stays as it last was."""
    values = {}
    latest = next(known[period] for period in periods if period in known)
    for period in periods:
        latest = known.get(period, 0 if with_zeros else latest)
        values[period] = latest
    return values
