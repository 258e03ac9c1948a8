"""Rows from a query, read in batches under a time limit."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain
from operator import length_hint
from typing import TypeVar

from meadow_data import limits
from meadow_data.common.background import in_background, stop, wait_for
from meadow_data.common.hashing import digest
from meadow_data.connectors.base import ArrowCursor, ArrowRows, Cursor
from meadow_data.errors import Cancelled, QueryError, QueryTimeout, cell_too_large
from meadow_data.sql.schema import Row

_POLL_SECONDS = 0.02
_STOP_SECONDS = 1.0
_FIRST_BATCH_ROWS = 128
_BATCH_ROWS = 4096
_BATCH_LENGTH = 16_000_000

T = TypeVar("T")


class Unit(StrEnum):
    """How a column's numbers are to be read."""

    NONE = ""
    FRACTION = "fraction"
    """0.25 is 25%."""
    PERCENT = "percent"
    FRACTION_POINTS = "fraction points"
    """A difference of fractions: 0.037 is 3.7 points."""
    POINTS = "points"
    MIXED = "mixed"
    """Each row is another measure."""

    @property
    def scale(self) -> int:
        """Return what turns its numbers into percentages or points, or 0 if nothing does."""
        if self in (Unit.FRACTION, Unit.FRACTION_POINTS):
            return 100
        return 1 if self in (Unit.PERCENT, Unit.POINTS) else 0


@dataclass(frozen=True)
class Result:
    """The column names and the first rows of a query."""

    columns: list[str]
    rows: list[Row]
    truncated: bool = False
    """The query has more rows than these."""
    seconds: float = field(default=0.0, compare=False, repr=False)
    saved: bool = False
    """These are the first rows of an earlier run, with long values cut."""
    omitted: int = 0
    """How many more rows that run had read."""
    warnings: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The engine's warnings. They may quote stored values."""
    units: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Each column's `Unit`, or nothing if none is known."""
    saved_hash: str = field(default="", compare=False, repr=False)

    def hash(self) -> str:
        """Return a hash of all the rows, also of a saved result. Float noise does not change it."""
        if self.saved:
            return self.saved_hash
        cells = (cell for row in self.rows for cell in row)
        return digest(ascii([f"{cell:.9g}" if isinstance(cell, float) else cell for cell in cells]))

    def unit(self, column: int) -> Unit:
        return Unit(self.units[column]) if self.units else Unit.NONE

    @property
    def count(self) -> int:
        """The number of rows that were read, including any that were not saved."""
        return len(self.rows) + self.omitted


class RowStream:
    """A running query. Only time spent in the engine counts against its limit."""

    def __init__(self, cursor: Cursor, limit_seconds: float, cancel: threading.Event) -> None:
        self._cursor = cursor
        self._limit = limit_seconds
        self._remaining = limit_seconds
        self._cancel = cancel
        self._is_busy = False
        self._is_exhausted = False
        self._head: list[Row] = []
        self._batch_rows = _FIRST_BATCH_ROWS
        self._length_read = 0
        self.columns: list[str] = []
        self.convert: Callable[[Sequence[Row]], Sequence[Row]] = lambda rows: rows
        """Applied to each batch."""

    def start(self, sql: str) -> None:
        """Execute the query, and set `columns`."""
        self.columns = list(self._supervise(lambda: self._cursor.execute(sql)))

    def expect_short_cells(self, rows: int) -> None:
        """Allow up to `rows` rows in the next fetch, since the caller knows the cells are short.

        Each fetch may be a statement on a server, so fewer are quicker.
        """
        self._batch_rows = rows

    def to_arrow(self, sql: str, take: Callable[[ArrowRows], T]) -> T | None:
        """Pass the query's rows to `take` in Arrow format, and return what `take` returns.

        Call this instead of `start`. Return None if the cursor cannot give Arrow. The time that
        `take` needs counts against the limit.
        """
        cursor = self._cursor
        if not isinstance(cursor, ArrowCursor):
            return None
        return self._supervise(lambda: take(cursor.as_arrow(sql)))

    @property
    def types(self) -> Sequence[str]:
        """The columns' types as the engine names them, if it does."""
        return self._cursor.types

    @property
    def zone(self) -> str:
        """The session's time zone, if the engine has one."""
        return self._cursor.zone

    def charge(self, seconds: float) -> None:
        """Count time that was spent on this query before it started against its time limit."""
        self._remaining -= seconds

    def head(self, max_rows: int) -> Result:
        """Return the first `max_rows` rows. Iterating afterwards still begins with them."""
        rows = self._head
        while len(rows) <= max_rows and (batch := self._fetch(max_rows + 1 - len(rows))):
            rows += batch
            if self._length_read > limits.HELD_RESULT_LENGTH:
                raise QueryError(
                    f"The first {len(rows):,} rows are over the limit of "
                    f"{limits.HELD_RESULT_LENGTH // 10**9} GB. Leave out the largest column, or "
                    "lower --max-rows."
                )
        seconds = self._limit - self._remaining
        warnings = tuple(self._cursor.warnings)
        truncated = len(rows) > max_rows
        return Result(self.columns, rows[:max_rows], truncated, seconds, warnings=warnings)

    def __iter__(self) -> Iterator[Row]:
        yield from self._head
        while batch := self._fetch(_BATCH_ROWS):
            yield from batch

    def _fetch(self, count: int) -> Sequence[Row]:
        """Return the next batch. Batches shrink when rows are large, so that memory stays flat."""
        if self._is_exhausted:
            return []
        batch = self._supervise(lambda: self._cursor.fetch(min(count, self._batch_rows)))
        self._is_exhausted = not batch
        length = sum(map(length_hint, chain.from_iterable(batch)))
        if length > limits.CELL_LENGTH and any(
            length_hint(cell) > limits.CELL_LENGTH for cell in chain.from_iterable(batch)
        ):
            raise cell_too_large()
        self._length_read += length
        most_rows = max(_BATCH_ROWS, self._batch_rows)
        rows_that_fit = len(batch) * _BATCH_LENGTH // (length + 1)
        self._batch_rows = max(1, min(most_rows, rows_that_fit))
        return self.convert(batch) if batch else batch

    def close(self) -> None:
        """Close the cursor, unless a thread is still using it: that would crash the process."""
        if not self._is_busy:
            self._cursor.close()

    def _supervise(self, work: Callable[[], T]) -> T:
        """Run `work` on another thread, and interrupt it on cancellation or at the time limit."""
        self._raise_if_stopped(0)
        started = time.monotonic()
        self._is_busy = True  # First, since Ctrl+C can come between any two lines.
        future = in_background(work)
        try:
            poll = min(_POLL_SECONDS, max(self._remaining / 8, 0.001))
            return wait_for(
                future, None, lambda: self._raise_if_stopped(time.monotonic() - started), poll
            )
        finally:
            stop(future, self._cursor.interrupt, _STOP_SECONDS)
            self._is_busy = not future.done()
            self._remaining -= time.monotonic() - started

    def _raise_if_stopped(self, elapsed: float) -> None:
        if self._cancel.is_set():
            raise Cancelled
        if elapsed > self._remaining:
            raise QueryTimeout(
                f"The query was stopped at its time limit of {self._limit:g} s. "
                "Narrow it with a filter, or raise --query-timeout."
            )
