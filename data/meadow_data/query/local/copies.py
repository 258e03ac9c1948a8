"""A query that joins local rows to the source runs on a bounded copy of what it needs."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import islice
from pathlib import Path
from weakref import WeakValueDictionary

from meadow_data.connectors.base import Connector, Row
from meadow_data.connectors.database_file import connect_database
from meadow_data.errors import Cancelled, QueryError, QueryTimeout
from meadow_data.query.catalogue import Snapshot
from meadow_data.query.local.duckdb_writer import DuckdbWriter
from meadow_data.query.local.foreign import ForeignWriter, for_duckdb
from meadow_data.query.local.needs import Extract, Needs
from meadow_data.query.local.rows import LocalRows
from meadow_data.query.local.sqlite_writer import SqliteWriter
from meadow_data.query.local.writer import Writer
from meadow_data.query.results import RowStream
from meadow_data.sql.dialects import traits
from meadow_data.sql.statement import Statement, draws_at_random
from meadow_data.support.scratch import scratch_folder

MAX_COPIED_ROWS = 1_000_000
_MAX_COPY_BYTES = 2**30
_BATCH_ROWS = 5_000
_COPIES_KEPT = 4

OpenRows = Callable[[str], AbstractContextManager[RowStream]]


class Copy:
    """A database in a temporary folder, which goes when nothing refers to it any more."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._folder = scratch_folder()
        self.path = Path(self._folder.name, "copy.db")

    def connect(self) -> Connector:
        """Locked down as any source is."""
        return connect_database(self.path, self._kind)


class LocalTables:
    def __init__(self, source: Connector) -> None:
        self._source = source
        # The views that are made of them keep them alive.
        self._tables: WeakValueDictionary[str, LocalRows] = WeakValueDictionary()
        self._copies: dict[object, Copy] = {}
        self._lock = threading.Lock()

    def hold(self, rows: LocalRows) -> LocalRows:
        return self._tables.setdefault(rows.table, rows)

    def named_in(self, statement: Statement) -> list[LocalRows]:
        return list(filter(None, map(self._tables.get, statement.names_read)))

    def prepare(
        self,
        statement: Statement,
        source: Snapshot,
        open_rows: OpenRows,
        seconds: float,
        cancel: threading.Event,
    ) -> tuple[Copy, str]:
        """The copy, and the query as it must be written there."""

        def columns_of(query: str) -> Sequence[str]:
            with open_rows(query) as rows:
                return rows.columns

        local = self.named_in(statement)
        names = {rows.table: rows for rows in local}
        dialect = self._source.dialect
        needs = Needs(statement, names, source.schema, columns_of)
        on_copy, extracts = needs.sql_on_copy, needs.extracts
        if not traits(dialect).is_embedded:
            on_copy, extracts = for_duckdb(on_copy, extracts, dialect)
        key = (source.version, *names, *extracts, *sorted(needs.looked_up))
        copy = None if draws_at_random(statement.tree) else self._copies.get(key)
        if copy is None:
            copy = Copy(dialect if traits(dialect).is_embedded else "duckdb")
            writer: Writer
            if traits(dialect).has_loose_types:
                writer = SqliteWriter(copy.path, source.schema, needs.looked_up)
            elif traits(dialect).is_embedded:
                writer = DuckdbWriter(copy.path)
            else:
                writer = ForeignWriter(copy.path, dialect)
            with closing(writer):
                _Filling(writer, copy.path, seconds, cancel).fill(local, extracts, open_rows)
        with self._lock:
            others = [item for item in self._copies.items() if item[0] != key]
            self._copies = dict([*others, (key, copy)][-_COPIES_KEPT:])
        return copy, on_copy

    def drop_copies(self) -> None:
        self._copies = {}


class _Filling:
    def __init__(self, writer: Writer, path: Path, seconds: float, cancel: threading.Event) -> None:
        self._writer = writer
        self._path = path
        self._deadline = time.monotonic() + seconds
        self._cancel = cancel
        self._rows = 0

    def fill(
        self, local: Sequence[LocalRows], extracts: Sequence[Extract], open_rows: OpenRows
    ) -> None:
        def read(sql: str) -> list[Row]:
            with open_rows(sql) as rows:
                return list(rows)

        for held in local:
            self._writer.store(held)
        for extract in extracts:
            with open_rows(self._writer.query_for(extract)) as rows:
                typed = extract._replace(types=tuple(rows.types))
                self._writer.copy(typed, self._batches(rows, extract.name), read)

    def _batches(self, rows: Iterable[Row], name: str) -> Iterator[list[Row]]:
        remaining = iter(rows)
        while batch := list(islice(remaining, _BATCH_ROWS)):
            self._rows += len(batch)
            if self._cancel.is_set():
                raise Cancelled
            if time.monotonic() > self._deadline:
                raise QueryTimeout(
                    f"The time limit passed while {name} was being copied, to be joined to local "
                    "rows. Filter or aggregate it in a CTE first, or raise --query-timeout."
                )
            size = sum(file.stat().st_size for file in self._path.parent.iterdir())
            if self._rows > MAX_COPIED_ROWS or size > _MAX_COPY_BYTES:
                raise QueryError(
                    "A query that joins local rows to the database runs on a copy of at most "
                    f"{MAX_COPIED_ROWS:,} rows and 1 GB, and {name} gives more. Filter or "
                    "aggregate it first, in a CTE that uses no local rows."
                )
            yield batch
