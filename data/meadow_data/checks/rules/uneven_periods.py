"""Periods that do not compare: one is unfinished, or each holds several years."""

import re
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

_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_LEAST_MISSING = 0.15


def check(query: Query) -> Outcomes:
    for select in query.selects:
        periods = [period for key in group_keys(select) if (period := period_of(key))]
        adds_up = any(isinstance(call, (exp.Sum, exp.Count)) for call in aggregates(select))
        if not periods or not adds_up or not query.can_probe(select):
            continue
        day = f"substr({query.traits.as_text(query.sql(periods[0].moment))}, 1, 10)"
        rows = query.rows_of(select, [day])
        [(low, high, days)] = query.probe(
            f"SELECT min(c0), max(c0), count(DISTINCT c0) FROM ({rows}) AS dated", select
        )
        if not all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(end)) for end in (low, high)):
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
