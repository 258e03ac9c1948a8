"""lag() or lead() over periods of which some have no row."""

import re
from datetime import date
from itertools import pairwise

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, warning
from meadow_data.checks.query import Query
from meadow_data.sql.scopes import own
from meadow_data.sql.shapes import (
    group_keys,
    sort_keys,
)
from meadow_data.support.display import as_text, stored
from meadow_data.support.words import name_words

_MOST_ROWS = 5_000
_PERIOD = re.compile(r"([12]\d{3})(?:-(\d\d)(?:-(\d\d)(?: 00:00:00.*)?)?|[- ]?Q([1-4]))?")


def check(query: Query) -> Outcomes:
    for window in query.tree.find_all(exp.Window):
        select, order = window.find_ancestor(exp.Select), sort_keys(window)
        if not isinstance(window.this, (exp.Lag, exp.Lead)) or select is None:
            continue
        # The previous row's own date is wanted in order to measure the gap.
        if len(order) != 1 or window.this.this == order[0].this or not _is_by_period(query, select):
            yield None
        elif query.can_probe(select):
            yield _examine(query, select, window, order[0].this)


def _is_by_period(query: Query, select: exp.Select) -> bool:
    """Whether its rows are totals of periods, or are named as periods, and are not events."""
    names = {word for column in own(select, exp.Column) for word in name_words(column.name)}
    inner = (source.inner for source in query.sources(select) if source.inner)
    is_grouped = group_keys(select) or any(below.find(exp.Group) for below in inner)
    return bool(is_grouped) or not names.isdisjoint(("year", "month", "quarter", "period"))


def _examine(query: Query, select: exp.Select, window: exp.Window, key: exp.Expr) -> Problem | None:
    parts = [*(window.args.get("partition_by") or ()), key]
    listed = select.select(*(part.as_(f"c{n}") for n, part in enumerate(parts)), append=False)
    for clause in ("with_", "qualify", "order", "limit"):
        listed.set(clause, None)
    rows = query.probe(
        query.sql(listed.order_by(*(f"c{n}" for n in range(len(parts))))), select, rows=_MOST_ROWS
    )
    found = [_PERIOD.fullmatch(as_text(row[-1])) for row in rows]
    periods = [period for period in found if period]
    if len(periods) < len(rows):
        return None
    places = _places(periods)
    for (before, first), (after, second) in pairwise(zip(rows, places, strict=True)):
        if before[:-1] == after[:-1] and second - first > 1:
            return warning(
                f"{query.shown(window.this)} takes the neighbouring row, which is not always the "
                f"neighbouring period: {stored(after[-1])} follows {stored(before[-1])}. Join to a "
                "full list of periods first."
            )
    query.passed_over |= len(rows) == _MOST_ROWS
    return None


def _places(periods: list[re.Match[str]]) -> list[int]:
    """Number the periods so that neighbours differ by one, in the longest unit that fits all."""
    dates = [date(int(p[1]), int(p[2] or 3 * int(p[4] or 1) - 2), int(p[3] or 1)) for p in periods]
    if any(day.day > 1 for day in dates):
        days = 7 if len({day.weekday() for day in dates}) == 1 else 1
        return [day.toordinal() // days for day in dates]
    months = next(n for n in (12, 3, 1) if all((day.month - 1) % n == 0 for day in dates))
    return [(12 * day.year + day.month - 1) // months for day in dates]
