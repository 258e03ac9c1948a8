"""Every query's one way to the database: through the guard, under a time limit."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from meadow_data.connectors.base import ArrowRows, Connector
from meadow_data.query.catalogue import Catalogue
from meadow_data.query.local.copies import LocalTables
from meadow_data.query.results import Result, RowStream
from meadow_data.sql import guard
from meadow_data.sql.schema import Schema, Table
from meadow_data.sql.statement import Statement, without_terminator

T = TypeVar("T")

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


def current_cancel() -> threading.Event:
    return _cancel.get() or threading.Event()


class Reader:
    def __init__(self, connector: Connector, query_timeout: float) -> None:
        self.connector = connector
        self.local = LocalTables(connector)
        self._query_timeout = query_timeout
        self._lock = threading.Lock()
        self._users = 0
        self.catalogue = Catalogue(connector, self.session)
        self._holders: dict[Connector, Reader] = {}

    @contextmanager
    def session(self, cancel: threading.Event | None = None) -> Iterator[None]:
        token = _cancel.set(cancel or _cancel.get())
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            _cancel.reset(token)
            with self._lock:
                self._users -= 1
                if not self._users:
                    self.connector.release()

    @property
    def schema(self) -> Schema:
        return self.catalogue.current().schema

    @property
    def version(self) -> str:
        return self.catalogue.current().version

    @property
    def is_live(self) -> bool:
        """Whether the source's rows can change while its version does not."""
        return self.connector.version() is None

    def nearest(self, *tables: Table) -> "Reader | None":
        """The one that reads these tables with no copy made of any, if there is one."""
        holder, *others = {self.connector.holder_of(table) for table in tables}
        if others:
            return None
        if holder is self.connector:
            return self
        return self._holders.setdefault(holder, Reader(holder, self._query_timeout))

    def admit(self, sql: str) -> Statement:
        with self.session():
            return guard.admit(sql, self.connector, self.schema)

    @contextmanager
    def stream(self, sql: str, seconds: float | None = None) -> Iterator[RowStream]:
        limit = min(self._query_timeout, self._query_timeout if seconds is None else seconds)
        with self.session():
            statement = self.admit(sql)
            if not self.local.named_in(statement):
                with self._run(sql, limit) as rows:
                    yield rows
                return
            started, from_source = time.monotonic(), partial(self._run, limit=limit)
            copy, on_copy = self.local.prepare(
                statement, self.catalogue.current(), from_source, limit, current_cancel()
            )
            copying = time.monotonic() - started
            with Reader(copy.connect(), limit).stream(on_copy) as rows:
                rows.charge(copying)
                yield rows

    @contextmanager
    def _run(self, sql: str, limit: float) -> Iterator[RowStream]:
        with closing(RowStream(self.connector.cursor(limit), limit, current_cancel())) as rows:
            rows.start(without_terminator(sql, self.connector.dialect))
            yield rows

    def hand_over(self, sql: str, take: Callable[[ArrowRows], T]) -> T | None:
        limit = self._query_timeout
        with self.session():
            if self.local.named_in(self.admit(sql)):
                return None
            with closing(RowStream(self.connector.cursor(limit), limit, current_cancel())) as rows:
                return rows.hand_over(without_terminator(sql, self.connector.dialect), take)

    def read(self, sql: str, max_rows: int, seconds: float | None = None) -> Result:
        with self.stream(sql, seconds) as rows:
            return rows.head(max_rows)
