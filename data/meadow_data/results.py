"""Rows from a query, read in batches under a time limit."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

from meadow_data.connectors.base import Cursor, Row
from meadow_data.errors import Cancelled, QueryTimeout

_POLL_SECONDS = 0.02
_BATCH_ROWS = 2048

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[Row]
    truncated: bool = False
    """The query has more rows than these."""


class RowStream:
    """A running query. Only time spent in the engine counts against its limit."""

    def __init__(self, cursor: Cursor, limit_seconds: float, cancel: threading.Event) -> None:
        self._cursor = cursor
        self._limit = limit_seconds
        self._remaining = limit_seconds
        self._cancel = cancel
        # The engine works on a thread of its own, so that the caller's stays free to notice
        # a cancel, the time limit or Ctrl+C.
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="meadow-query")
        self.columns: list[str] = []

    def start(self, sql: str) -> None:
        self.columns = list(self._supervise(lambda: self._cursor.execute(sql)))

    def fetch(self, count: int) -> Sequence[Row]:
        return self._supervise(lambda: self._cursor.fetch(count))

    def head(self, max_rows: int) -> Result:
        rows: list[Row] = []
        while len(rows) <= max_rows:
            wanted = min(_BATCH_ROWS, max_rows + 1 - len(rows))
            batch = self.fetch(wanted)
            if not batch:
                break
            rows += batch
        return Result(self.columns, rows[:max_rows], truncated=len(rows) > max_rows)

    def __iter__(self) -> Iterator[Row]:
        while batch := self.fetch(_BATCH_ROWS):
            yield from batch

    def close(self) -> None:
        self._thread.shutdown()
        self._cursor.close()

    def _supervise(self, work: Callable[[], T]) -> T:
        self._raise_if_stopped(0)
        started = time.monotonic()
        future = self._thread.submit(work)
        try:
            while not wait([future], _POLL_SECONDS).done:
                self._raise_if_stopped(time.monotonic() - started)
        finally:
            # An interrupt that comes just before the engine starts is lost, so repeat it.
            while not future.done():
                self._cursor.interrupt()
                wait([future], _POLL_SECONDS)
            self._remaining -= time.monotonic() - started
        return future.result()

    def _raise_if_stopped(self, elapsed: float) -> None:
        if self._cancel.is_set():
            raise Cancelled
        if elapsed > self._remaining:
            raise QueryTimeout(
                f"The query was stopped at its time limit of {self._limit:g} s. "
                "Make it cheaper, or raise --query-timeout."
            )
