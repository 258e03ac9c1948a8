"""Periods that do not compare: one is unfinished, or each holds several years."""

import re
import statistics
from datetime import date, timedelta

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, note
from meadow_data.checks.periods import period_of
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import (
    aggregates,
    group_keys,
)
from meadow_data.support.display import stored

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_LEAST_MISSING = 0.15
# Dialects have many ways to write a week, so the rows settle whether it is one.
_MAY_BE_A_WEEK = re.compile(r"(?i:week)|%[WUVv]|IW'")
_MOST_WEEKS = 2_000


def check(query: Query) -> Outcomes:
    for select in query.selects:
        periods = [period for key in group_keys(select) if (period := period_of(key))]
        adds_up = any(isinstance(call, (exp.Sum, exp.Count)) for call in aggregates(select))
        weeks = [key for key in group_keys(select) if _MAY_BE_A_WEEK.search(query.sql(key))]
        weeks = [key for key in weeks if not isinstance(key, exp.Column) and key.find(exp.Column)]
        if not (periods or weeks) or not adds_up or not query.can_probe(select):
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
    months = _MONTHS[unit]
    start, end = (
        _start(first, months),
        _start(_start(last, months) + timedelta(31 * months), months),
    )
    # Where rows are sparse, a stretch without any says nothing.
    least = max(_LEAST_MISSING * 30 * months, 4 * (last - first).days / days)
    is_one = _start(last, months) == start
    for missing, said in (
        ((first - start).days, f"begin on {stored(first)}, so the first"),
        ((end - last).days - 1, f"end on {stored(last)}, so the last"),
    ):
        is_short = missing > least and last.day != first.day and not is_one
        yield note(f"The rows {said} {unit} is not a whole one.") if is_short else None


def _start(day: date, months: int) -> date:
    return date(day.year, day.month - (day.month - 1) % months, 1)
