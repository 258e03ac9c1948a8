"""Problems that no one row shows: duplicates, gaps in time, and values far beyond the rest."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise

from meadow_data.analysis.audit.model import Audited, Problem
from meadow_data.analysis.change.days import step_of
from meadow_data.common.display import plural, sensitive
from meadow_data.common.periods import Period, day_of
from meadow_data.knowledge.joins.naming import table_words
from meadow_data.knowledge.profile.model import ColumnProfile
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.knowledge.roles.names import subject
from meadow_data.sql.names import quote, unused_name

_NEARLY_UNIQUE = 0.9
_MOST_COPIES = 0.5
_MOST_DAYS = 100_000
_MOST_PERIODS_LISTED = 400
_PERIODS_AROUND = 28
_ROWS_NOT_MISSED_BY_CHANCE = 15
_MOST_FAR_VALUES = 5
_TIMES_THE_NEXT = 10
_LEAST_ROWS = 30


def duplicates(audited: Audited) -> Iterator[Problem]:
    """Yield rows that repeat another: wholly, in their id, or in all but their id."""
    columns = [column for column in audited.columns if not column.long_text]
    own_id = _own_id(audited)
    is_declared = bool(audited.table.primary_key)
    is_unique = is_declared or any(c.is_key for c in columns if not audited.profile.sampled)
    whole = 0 if is_unique else _copies(audited, columns)
    if whole and (own_id or _is_beyond_chance(audited, columns, whole)):
        yield _repeated(audited, "duplicate", columns, whole, "are copies of another row")
    if own_id is None:
        return
    if not is_declared and (repeats := _copies(audited, [own_id], own_id)) > whole:
        message = f"repeat the {own_id.name} of another row"
        yield _repeated(audited, "repeated id", [own_id], repeats, message, own_id)
    others = [column for column in columns if column is not own_id]
    may_show = len(others) > 2 and _is_beyond_chance(audited, others, audited.count * _MOST_COPIES)
    copies = _copies(audited, others) if may_show else 0
    if copies > whole and _is_beyond_chance(audited, others, copies - whole):
        message = f"are copies of another row in all but {own_id.name}"
        yield _repeated(audited, "duplicate but for id", others, copies, message)


def _own_id(audited: Audited) -> ColumnProfile | None:
    """Return the column that is meant to tell the rows apart, if one is."""
    if key := audited.table.primary_key:
        return None if key[1:] else audited.profile.column(key[0])
    for column in audited.columns[:2]:
        distinct_share = column.distinct / max(audited.profile.rows_read - column.nulls, 1)
        is_named = {*subject(column.name)} <= {*table_words(audited.table.name)}
        least = 1 - _MOST_COPIES if not subject(column.name) else _NEARLY_UNIQUE
        least = least if is_named else 0.98
        if audited.roles[column.name] is ColumnRole.KEY and distinct_share >= least:
            return column
    return None


def _is_beyond_chance(audited: Audited, columns: Sequence[ColumnProfile], copies: float) -> bool:
    """Columns often follow from one another, so only the three most varied are counted on."""
    combinations = math.prod(sorted(max(column.distinct, 1) for column in columns)[-3:])
    by_chance = audited.count**2 / 2 / combinations
    return copies <= _MOST_COPIES * audited.count and by_chance < 0.01 * copies


def _present(audited: Audited, column: ColumnProfile | None) -> str:
    return f" WHERE {audited.cell(column.name)} IS NOT NULL" if column else ""


def _copies(
    audited: Audited, columns: Sequence[ColumnProfile], needed: ColumnProfile | None = None
) -> int:
    if not columns:
        return 0
    cells = ", ".join(audited.cell(column.name) for column in columns)
    groups = f"SELECT count(*) AS n FROM {audited.sql}{_present(audited, needed)} GROUP BY {cells}"
    return int(
        audited.rows(f"SELECT sum(n - 1) FROM ({groups} HAVING count(*) > 1) AS alike")[0][0] or 0
    )


def _repeated(
    audited: Audited,
    kind: str,
    columns: Sequence[ColumnProfile],
    count: int,
    message: str,
    needed: ColumnProfile | None = None,
) -> Problem:
    names = [column.name for column in audited.table.columns]
    copy = unused_name("copy_number", names)
    cells = ", ".join(audited.cell(column.name) for column in columns)
    numbered = (
        f"SELECT t.*, row_number() OVER (PARTITION BY {cells}) AS {copy} "
        f"FROM {audited.sql}{_present(audited, needed)}"
    )
    listed = ", ".join(quote(name, audited.dialect) for name in names)
    sql = audited.marked(f"SELECT {listed} FROM ({numbered}) AS numbered WHERE {copy} > 1")
    own = tuple(column.name for column in columns)
    said = counted(audited, count, message)
    return Problem(kind, audited.table.name, own, count, said, sql, count / audited.count)


def counted(audited: Audited, count: int, message: str) -> str:
    """Return a sentence such as "12 of 500 rows have no price.", from its last words."""
    verb, _, rest = message.partition(" ")
    if count == 1:
        verb = {"have": "has", "are": "is"}.get(verb, f"{verb}s")
        rest = rest.replace("copies of", "a copy of").replace("their ", "its ")
        rest = rest.replace("yet have", "yet has")
    return f"{count:,} of {plural(audited.count, 'row')} {verb} {rest}."


def gaps(audited: Audited) -> Iterator[Problem]:
    """Yield the days or longer periods with no rows, where those around them have many."""
    column = next(audited.events(), None)
    if column is None:
        return
    day = audited.day(column)
    rows = audited.rows(f"SELECT {day}, count(*) FROM {audited.sql} GROUP BY 1", _MOST_DAYS)
    days = Counter({known: count for value, count in rows if (known := day_of(value))})
    step = step_of(days)
    counts = Counter[Period]()
    for known, count in days.items():
        counts[Period.containing(known, step)] += count
    periods = sorted(counts)
    missing: list[Period] = []
    for index, (earlier, later) in enumerate(pairwise(periods)):
        length = later.ordinal - earlier.ordinal - 1
        # What lies between the data and one stray date is no gap.
        if 0 < length <= _MOST_PERIODS_LISTED and len(periods) > 6 and 0 < index < len(periods) - 2:
            run = [earlier.shifted(offset) for offset in range(1, length + 1)]
            near = periods[max(index - _PERIODS_AROUND, 0) : index + _PERIODS_AROUND]
            missing += _missed(run, near, counts)
    if missing:
        missing = missing[:_MOST_PERIODS_LISTED]
        listed = " UNION ALL ".join(f"SELECT '{one.start}' AS missing_{step}" for one in missing)
        message = (
            f"There are no rows for {plural(len(missing), step)} by {column.name}, "
            f"beginning with {sensitive(missing[0].name)}."
        )
        share = len(missing) / (len(periods) + len(missing))
        name = audited.table.name
        yield Problem(
            "gap", name, (column.name,), len(missing), message, audited.marked(listed), share
        )


def _missed(run: list[Period], near: Sequence[Period], counts: Counter[Period]) -> list[Period]:
    """Return the periods of an empty run that should have had rows. A holiday or two need not."""
    span = near[-1].ordinal - near[0].ordinal + 1
    if run[0].grain != "day":
        return run if len(near) >= 0.75 * (span - len(run)) else []
    empty = {period.start for period in run}
    around = [day for day in Period(near[0].start, near[-1].end).days if day not in empty]

    def usual(day: date) -> float:
        alike = [
            counts[Period.containing(o, "day")] for o in around if o.weekday() == day.weekday()
        ]
        return statistics.median(alike) if alike else 0

    expected = {period: rows for period in run if (rows := usual(period.start))}
    open_days = [day for day in around if usual(day)] if expected else []
    lacking = sum(not counts[Period.containing(day, "day")] for day in open_days)
    is_never_closed = len(open_days) == len(around) and not lacking
    if len(expected) < (1 if is_never_closed else 3) or lacking > 0.2 * len(open_days):
        return []
    # A few events a day leave a day empty by chance. A fixed number of readings a day does not.
    sizes = {counts[Period.containing(day, "day")] for day in open_days}
    is_regular = is_never_closed and len(sizes) == 1 and len(around) > _PERIODS_AROUND
    return [*expected] if is_regular or sum(expected.values()) >= _ROWS_NOT_MISSED_BY_CHANCE else []


def far_values(audited: Audited) -> Iterator[Problem]:
    """Yield the few values of a column that are at least ten times as large as any other."""
    for column in audited.numbers if audited.count >= _LEAST_ROWS else ():
        if column.distinct < 2 * _MOST_FAR_VALUES:
            continue
        cell = audited.cell(column.name)
        real = f"{cell} > 0"
        if column.placeholders:
            real += f" AND NOT {audited.among(column.name, [*column.placeholders])}"
        most = _MOST_FAR_VALUES + 1
        top = f"SELECT {cell} FROM {audited.sql} WHERE {real} ORDER BY 1 DESC LIMIT {most}"
        values = [row[0] for row in audited.rows(top, most)]
        if any(isinstance(value, (str, bytes)) for value in values):
            continue
        steps = enumerate(pairwise(values), 1)
        count = max((n for n, (high, low) in steps if high >= _TIMES_THE_NEXT * low), default=0)
        if count:
            total = audited.rows(f"SELECT sum({cell}) FROM {audited.sql} WHERE {real}")[0][0]
            share = float(sum(values[:count]) / total)
            example = audited.such_as(
                column.name, [float(values[0]) if values[0] % 1 else int(values[0])]
            )
            words = f"have a {column.name} over {_TIMES_THE_NEXT} times that of any other{example}"
            sql = f"SELECT t.* FROM {audited.sql} WHERE {real} AND {cell} > {2 * values[count]}"
            said = counted(audited, count, words)
            name = audited.table.name
            yield Problem(
                "far value", name, (column.name,), count, said, audited.marked(sql), share
            )
