"""The read-only data and the shared views."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Self

from sqlglot import exp

from meadow_data import guard
from meadow_data.checks import Finding, check
from meadow_data.connectors import connect
from meadow_data.connectors.base import Connector
from meadow_data.context import Context, build_context
from meadow_data.names import distinct_names
from meadow_data.results import Result, RowStream
from meadow_data.samples import SAMPLES
from meadow_data.schema import Schema
from meadow_data.statement import without_terminator
from meadow_data.views import View, Views, names_read, view_name

_cancel: ContextVar[threading.Event | None] = ContextVar("cancel", default=None)


class Workspace:
    """A database that can only be read, and views over it. Safe to share between threads."""

    def __init__(self, connector: Connector, name: str, query_timeout: float) -> None:
        self.name = name
        self.engine = connector.engine
        self.dialect = connector.dialect
        self.query_timeout = query_timeout
        self.views = Views(connector.dialect)
        self._connector = connector
        self._lock = threading.Lock()
        self._users = 0
        self._schema: tuple[str, Schema] | None = None

    @classmethod
    def open(cls, source: str | os.PathLike[str], *, query_timeout: float = 60.0) -> Self:
        """Open a SQLite or DuckDB file, `sample:sales` or `sample:untidy`.

        Raises `SourceError`.
        """
        given = os.path.expanduser(source)  # noqa: PTH111 - Path's own raises on "~typo"
        path = SAMPLES.get(given, Path(given))
        workspace = cls(connect(path), path.name, query_timeout)
        _ = workspace.schema  # A corrupt or locked file should fail here.
        return workspace

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Forget the views. The file itself is held only while a query runs."""
        self.views = Views(self.dialect)

    @contextmanager
    def session(self, cancel: threading.Event | None = None) -> Iterator[None]:
        """Keep the source open across this thread's queries; setting `cancel` stops them."""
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
                    self._connector.release()

    @property
    def schema(self) -> Schema:
        """The tables as they are now: read again whenever the source has changed."""
        version = self._connector.version()
        if self._schema is None or self._schema[0] != version:
            with self.session():
                self._schema = (version, self._connector.read_schema())
        return self._schema[1]

    def run(self, sql: str, *, max_rows: int = 10_000) -> Result:
        """Run one query and read no more than `max_rows` of it. Raises `QueryError`."""
        with self.stream(sql) as rows:
            return rows.head(max_rows)

    @contextmanager
    def stream(self, sql: str) -> Iterator[RowStream]:
        """Run one query, to iterate over all its rows in constant memory."""
        cancel = _cancel.get() or threading.Event()
        with self.session():
            sql = self.standalone(sql)
            with closing(RowStream(self._connector.cursor(), self.query_timeout, cancel)) as rows:
                rows.start(without_terminator(sql, self.dialect))
                yield rows

    def standalone(self, sql: str) -> str:
        """The query with the views that it uses written in, so that any client can run it."""
        tree = self._admit(sql)
        if not self.views.behind(names_read(tree, self.dialect)):
            return sql
        inlined = self.views.inline(without_terminator(sql, self.dialect), tree)
        self._admit(inlined)  # What runs is what was admitted, however it was put together.
        return inlined

    def define_view(
        self, name: str, sql: str, description: str = "", *, columns: Sequence[str] | None = None
    ) -> View:
        """A draft under the nearest free name, to share with `views.put`.

        Pass `columns` if the query has been run already, and it is not run again.
        """
        reads = names_read(self._admit(sql), self.dialect)
        given = tuple(self.run(sql, max_rows=0).columns if columns is None else columns)
        taken = [
            *(table.bare_name for table in self.schema.tables),
            *(name for view in self.views for name in (view.name, *view.reads)),
            *reads,
        ]
        distinct = distinct_names(given)
        body = without_terminator(sql, self.dialect)
        return View(view_name(name, taken), body, distinct, description, reads, distinct != given)

    def context(
        self, question: str, max_chars: int = 12_000, *, tables: Sequence[str] = ()
    ) -> Context:
        """What a model needs to know for this question. `tables` are shown for certain."""
        return build_context(self.schema, self.engine, question, max_chars, tables)

    def check(self, sql: str) -> list[Finding]:
        """Signs that the query's answer is wrong."""
        return check(self._admit(self.standalone(sql)), self.dialect)

    def _admit(self, sql: str) -> exp.Expr:
        with self.session():
            return guard.admit(sql, self._connector, self.schema)
