"""Periods that do not compare: one is unfinished, or each holds several years."""

import re
import statistics
from datetime import date, timedelta

from sqlglot import exp

from meadow_data.analysis.date_parts import date_of, date_parts
from meadow_data.analysis.periods import first_day
from meadow_data.checks.finding import Outcomes, note
from meadow_data.checks.periods import Period, period_of
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import aggregates, group_keys
from meadow_data.support.display import stored

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_LEAST_MISSING = 0.15
# Dialects have many ways to write a week, so the rows settle whether it is one.
_MAY_BE_A_WEEK = re.compile(r"(?i:week)|%[WUVv]|IW'")
_MOST_WEEKS = 2_000


def check(query: Query) -> Outcomes:
    for select in query.selects:
        if not any(isinstance(call, (exp.Sum, exp.Count)) for call in aggregates(select)):
            continue
        found = (period_of(key) or _part_of_a_date(query, key) for key in group_keys(select))
        periods = [period for period in found if period]
        weeks = [key for key in group_keys(select) if _MAY_BE_A_WEEK.search(query.sql(key))]
        weeks = [key for key in weeks if not isinstance(key, exp.Column) and key.find(exp.Column)]
        if not (periods or weeks) or not query.can_probe(select):
            continue
        if not periods:
            yield from _unfinished_weeks(query, select, weeks[0])
            continue
        rows = query.rows_of(select, [_day_of(query, periods[0].moment)])
        [(low, high, days)] = query.probe(
            f"SELECT min(c0), max(c0), count(DISTINCT c0) FROM ({rows}) AS dated", select
        )
        if not all(_DAY.fullmatch(str(end)) for end in (low, high)):
            continue
        first, last = date.fromisoformat(low), date.fromisoformat(high)
        unit = min((period.unit.split()[0] for period in periods), key=_MONTHS.__getitem__)
        if all(period.unit.endswith("any year") for period in periods):
            years = f"{stored(first.year)} to {stored(last.year)}"
            said = f"Each {unit} adds up that {unit} of every year from {years}."
            yield (
                note(f"{said} Group by the year too, to keep them apart.")
                if first.year != last.year
                else None
            )
        else:
            yield from _unfinished(unit, first, last, days)


def _part_of_a_date(query: Query, key: exp.Expr) -> Period | None:
    source, origin = isinstance(key, exp.Column) and query.source_of(key), query.origin(key)
    if not (source and source.table and origin):
        return None
    parts = date_parts(source.table, origin.column.name, query.index)
    units = {parts.get("year"): "year", parts.get("month"): "month of any year"}
    if unit := units.get(origin.column.name):
        alias = exp.parse_identifier(source.sql_alias, query.dialect)
        return Period(unit, date_of(parts, alias, query.dialect))
    return None


def _day_of(query: Query, moment: exp.Expr) -> str:
    return f"substr({query.traits.as_text(query.sql(moment))}, 1, 10)"


def _unfinished_weeks(query: Query, select: exp.Select, key: exp.Expr) -> Outcomes:
    rows = query.rows_of(select, [_day_of(query, key.find(exp.Column) or key), query.sql(key)])
    weeks = query.probe(
        f"SELECT min(c0), max(c0), count(DISTINCT c0) FROM ({rows}) AS dated "
        "WHERE c0 IS NOT NULL GROUP BY c1 ORDER BY 1",
        select,
        rows=_MOST_WEEKS,
    )
    if not 2 < len(weeks) < _MOST_WEEKS or not _DAY.fullmatch(str(weeks[0][0])):
        return
    usual = statistics.median_low(days for *_, days in weeks[1:-1])
    for (*_, days), said in (
        (weeks[0], f"begin on {stored(weeks[0][0])}, so the first"),
        (weeks[-1], f"end on {stored(weeks[-1][1])}, so the last"),
    ):
        is_short = 5 <= usual <= 7 and days < usual
        yield note(f"The rows {said} week is not a whole one.") if is_short else None


def _unfinished(unit: str, first: date, last: date, days: int) -> Outcomes:
    start, end = first_day(first, unit), _next_start(last, unit)
    if step := _step_of(first, last, days):
        least = 0.0
        lacking = ((first_day(first, step) - start).days, (end - _next_start(last, step)).days)
        ends = [f"in {stored(f'{day:%Y-%m}')}" for day in (first, last)]
    else:
        # Where rows are sparse, a stretch without any says nothing.
        least = max(_LEAST_MISSING * 30 * _MONTHS[unit], 4 * (last - first).days / days)
        lacking = ((first - start).days, (end - last).days - 1)
        ends = [f"on {stored(day)}" for day in (first, last)]
    sayings = (f"begin {ends[0]}, so the first", f"end {ends[1]}, so the last")
    for missing, said in zip(lacking, sayings, strict=True):
        is_short = missing > least and first_day(last, unit) != start
        yield note(f"The rows {said} {unit} is not a whole one.") if is_short else None


def _step_of(first: date, last: date, days: int) -> str | None:
    """Return the period of monthly or quarterly figures, each of which covers all of its own."""
    months = 12 * (last.year - first.year) + last.month - first.month
    is_regular = days > 2 and (first.day == last.day or min(first.day, last.day) >= 28)
    fitting = (step for step in ("month", "quarter") if months == _MONTHS[step] * (days - 1))
    return next(fitting, None) if is_regular else None


def _next_start(day: date, unit: str) -> date:
    return first_day(first_day(day, unit) + timedelta(31 * _MONTHS[unit]), unit)
