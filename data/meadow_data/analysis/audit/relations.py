"""Rules that nearly always hold, within a row and across a join, and the rows that break them."""

from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

from meadow_data.analysis.audit.model import ENDS, NOT_EVENTS, Audited, Fix, Suspicion
from meadow_data.common.words import name_words, word_set
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.joins.naming import table_words
from meadow_data.knowledge.profile.model import ColumnProfile
from meadow_data.knowledge.roles.names import STARTS
from meadow_data.sql.dialects import ACROSS_SOURCES

_ROWS_SAMPLED = 2_000
_MOST_NUMBERS = 14
_LEAST_ROWS = 20
_NEARLY_ALWAYS = 0.8
_MOST_BROKEN = 0.2
_SELDOM = 0.02
_CENT = 0.0101
_FLAG_WORDS = word_set("is has was flag")

Numbers = NDArray[np.float64]


def within_a_row(audited: Audited) -> Iterator[Suspicion]:
    yield from _arithmetic(audited)
    for early, late in permutations(audited.dates[:6], 2):
        first, second = ({*name_words(column.name)} for column in (early, late))
        is_by_name = second & ENDS and not first & ENDS and not first & NOT_EVENTS
        if is_by_name and not second & NOT_EVENTS:
            condition = f"{audited.day(late)} < {audited.day(early)}"
            message = f"have {late.name} before {early.name}"
            most = 1 if first & STARTS else _SELDOM * 2
            yield Suspicion("order", (early.name, late.name), condition, message, most_share=most)


def _arithmetic(audited: Audited) -> Iterator[Suspicion]:
    """Find products and sums in some rows, for all the rows to be tested against."""
    columns = audited.numbers[:_MOST_NUMBERS]
    if len(columns) < 3:
        return
    cells = ", ".join(audited.cell(column.name) for column in columns)
    rows = audited.rows(f"SELECT {cells} FROM {audited.sql} LIMIT {_ROWS_SAMPLED}", _ROWS_SAMPLED)
    numbers = [[np.nan if isinstance(cell, (str, bytes)) else cell for cell in row] for row in rows]
    values = dict(zip(columns, np.array(numbers, float).reshape(-1, len(columns)).T, strict=True))
    for left, right in combinations(columns, 2):
        for result in (column for column in columns if column not in (left, right)):
            if _holds(values[left] * values[right], values[result], values[left], values[right]):
                yield _rule(audited, left, "*", right, result)
            elif _holds(values[left] + values[right], values[result], values[left], values[right]):
                yield _rule(audited, left, "+", right, result)


def _holds(worked_out: Numbers, stated: Numbers, left: Numbers, right: Numbers) -> bool:
    """Rows in which the result is just one of the two, as with a factor of 1, show nothing."""
    is_telling = ~np.isnan(worked_out + stated) & (worked_out != left) & (worked_out != right)
    matches = np.abs(worked_out - stated)[is_telling] <= _CENT
    is_varied = len(np.unique(stated[is_telling])) > 3 and np.nanmax(np.abs(stated)) > 1
    return bool(len(matches) >= _LEAST_ROWS and is_varied and matches.mean() >= _NEARLY_ALWAYS)


def _rule(
    audited: Audited, left: ColumnProfile, sign: str, right: ColumnProfile, result: ColumnProfile
) -> Suspicion:
    names = (left.name, right.name, result.name)
    first, second, total = map(audited.cell, names)
    written = f"{left.name} {'×' if sign == '*' else sign} {right.name}"
    words = f"Worked out from {written} = {result.name}"
    known = f"{first} IS NOT NULL AND {second} IS NOT NULL"
    fixes = [Fix(result.name, f"{total} IS NULL AND {known}", f"{first} {sign} {second}", words)]
    for missing, other in ((left, second), (right, first)):
        value = f"{total} - {other}" if sign == "+" else f"1.0 * {total} / {other}"
        is_known = f"{other} IS NOT NULL" if sign == "+" else f"{other} <> 0"
        condition = f"{audited.cell(missing.name)} IS NULL AND {total} IS NOT NULL AND {is_known}"
        fixes.append(Fix(missing.name, condition, value, words))
    condition = f"abs({first} {sign} {second} - {total}) > {_CENT} + abs({total}) * 0.0001"
    message = f"break the rule that {written} = {result.name}"
    return Suspicion(
        "arithmetic", names, condition, message, most_share=_MOST_BROKEN, fixes=(*fixes,)
    )


def across(join: Join, child: Audited) -> tuple[Audited, list[Suspicion]]:
    """Return the suspicions on rows that refer to another table, and the table as they read it."""
    parent = Audited(join.to_table, child.metrics, child.run)
    if parent.source is not child.source:
        child = Audited(join.table, child.metrics, child.run, ACROSS_SOURCES)
        parent = Audited(join.to_table, child.metrics, child.run, ACROSS_SOURCES)
    pairs = zip(join.columns, join.to_columns, strict=True)
    on = " AND ".join(f"{child.cell(own)} = {child.cell(other, 'p')}" for own, other in pairs)
    joined = f"LEFT JOIN {parent.table.sql_name} AS p ON {on}"
    is_set = " AND ".join(f"{child.cell(name)} IS NOT NULL" for name in join.columns)
    is_lost = f"{is_set} AND {child.cell(join.to_columns[0], 'p')} IS NULL"
    message = f"have a {' and '.join(join.columns)} that is not in {join.to_table}"
    found = [Suspicion("orphan", join.columns, is_lost, message, 0.8, joined)]
    event = next(child.events(), None)
    start = _beginning(parent)
    if event and start and join.table != join.to_table:
        condition = f"{child.day(event)} < {child.day(start, 'p')}"
        message = f"have {event.name} before the {start.name} of their row in {join.to_table}"
        found.append(Suspicion("before its parent", (event.name,), condition, message, 1, joined))
    return child, found


def _beginning(parent: Audited) -> ColumnProfile | None:
    """Return the date on which the row's thing began, such as a start date or an order's date."""
    own = {*table_words(parent.table.name), "date", "at", "on", "time"}
    for column in parent.events():
        words = {*name_words(column.name)}
        if words & STARTS or words <= own:
            return column
    return None


def flags_against_events(join: Join, parent: Audited) -> Iterator[Suspicion]:
    """Compare a flag such as `is_churned` with the table of its events, such as `churn_events`."""
    child = Audited(join.table, parent.metrics, parent.run)
    if join.columns[1:] or child.source is not parent.source:
        return
    subjects = {word[:5] for word in table_words(join.table)} - {
        word[:5] for word in table_words(join.to_table)
    }
    key = child.cell(join.columns[0], "c")
    keys = f"SELECT DISTINCT {key} AS child_key FROM {child.table.sql_name} AS c"
    joined = f"LEFT JOIN ({keys}) AS e ON e.child_key = {parent.cell(join.to_columns[0])}"
    for flag in parent.columns:
        words = {word[:5] for word in name_words(flag.name) if word not in _FLAG_WORDS}
        is_a_flag = flag.kind == "boolean" or (flag.low, flag.high, flag.distinct) == (0, 1, 2)
        if not (is_a_flag and words and words <= subjects):
            continue
        cell = parent.cell(flag.name)
        is_set = cell if flag.kind == "boolean" else f"({cell} = 1)"
        for condition, message in (
            (f"NOT {is_set} AND e.child_key IS NOT NULL", f"have {flag.name} off, yet have rows"),
            (f"{is_set} AND e.child_key IS NULL", f"have {flag.name} on, yet no row"),
        ):
            yield Suspicion(
                "flag", (flag.name,), condition, f"{message} in {join.table}", 1, joined
            )
