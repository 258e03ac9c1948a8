"""Reading enough of a table to profile it: all its rows, or an even sample of a big one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from meadow_data.errors import QueryError, QueryTimeout
from meadow_data.sql.schema import Table

CELL_CHARS = 200
SHORT_TYPES = ("smallint", "integer", "bigint", "real", "double", "bool", "date", "time")
"""On any server, a type whose name begins with one of these never needs its values cut."""

_MOST_ROWS = 50_000
_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 1_000

Read = Callable[[str, int], list[tuple[Any, ...]]]
"""Runs a query, and gives no more than this many of its rows."""


class Tally(NamedTuple):
    """A column's cells; or, with `counts`, its commonest and its extreme values."""

    values: Sequence[Any]
    counts: Sequence[int] | None = None
    nulls: int = 0
    distinct: int = 0


class Sample(NamedTuple):
    total: int | None
    rows_read: int
    columns: Sequence[Tally]
    is_estimate: bool = False
    """The total is from the engine's statistics."""


def rows_wanted(table: Table) -> int:
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(table.columns)))


def sample_rows(
    table: Table, cells: Sequence[str], clause_for: Callable[[Table, int, int], str], read: Read
) -> Sample:
    def sample(total: int | None, rows: list[tuple[Any, ...]], is_estimate: bool) -> Sample:
        columns = zip(*rows, strict=True) if rows else [()] * len(cells)
        return Sample(total, len(rows), [Tally(column) for column in columns], is_estimate)

    wanted, everything = rows_wanted(table), f"SELECT {', '.join(cells)} FROM {table.sql_name}"
    if 0 < table.estimated_rows <= wanted and len(rows := read(everything, wanted + 1)) <= wanted:
        return sample(len(rows), rows, False)
    is_estimate = table.estimated_rows > 2 * wanted
    total = table.estimated_rows if is_estimate else None
    if not table.is_view and not is_estimate:
        with suppress(QueryTimeout):
            [(total,)] = read(f"SELECT count(*) FROM {table.sql_name}", 1)
    if total and total > wanted and (clause := clause_for(table, total, wanted)):
        with suppress(QueryError):  # Not every table can be sampled.
            rows = read(f"{everything} {clause}", wanted * 2)
            if is_estimate and len(rows) < wanted / 2:  # Stale, or most rows are hidden.
                total = total * len(rows) // wanted
            if len(rows) > wanted / 10:
                return sample(total, rows, is_estimate)
    rows = read(everything, wanted + 1)
    if len(rows) > wanted:
        return sample(total, rows[:wanted], is_estimate)
    return sample(len(rows), rows, False)
