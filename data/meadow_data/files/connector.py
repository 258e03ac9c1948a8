"""Files as a source, read again when they change."""

import threading
from collections.abc import Sequence
from pathlib import Path

from meadow_data.connectors.base import Connector, Cursor, file_version
from meadow_data.connectors.database_file import connect_database
from meadow_data.connectors.duckdb import DuckdbConnector
from meadow_data.files.cache.store import Store
from meadow_data.files.engine import Engine
from meadow_data.files.finding import DataFile, find, watched
from meadow_data.files.options import ReadOptions
from meadow_data.sql.schema import Schema, Table
from meadow_data.support.digest import digest


class FilesConnector(DuckdbConnector):
    """Each version of the files gets a new engine, since an engine's settings are locked."""

    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, database: DataFile | None
    ) -> None:
        super().__init__(paths[0])
        self._paths = paths
        self._options = options
        self._database = database
        self._store = Store()
        self._engine: Engine | None = None
        self._loading = threading.Lock()

    def version(self) -> str:
        stamps = [f"{path} {file_version(path)}" for path in watched(self._paths)]
        if self._database:
            stamps.append(
                connect_database(self._database.path, self._database.kind).version() or ""
            )
        return digest(f"{stamps} {self._options}")

    def read_schema(self) -> Schema:
        return self._current().schema

    def cursor(self, seconds: float) -> Cursor:
        return self._current().cursor(seconds)

    def syntax_error(self, sql: str) -> str | None:
        return self._current().syntax_error(sql)

    def holder_of(self, table: Table) -> Connector:
        engine = self._current()
        return engine.sqlite if engine.sqlite and table.name.lower() in engine.in_sqlite else self

    def release(self) -> None:
        if self._engine:
            self._engine.release()

    def _current(self) -> Engine:
        with self._loading:
            version = self.version()
            if self._engine is None or self._engine.made_for != version or self._engine.is_stale:
                self.release()
                self._engine = Engine(find(self._paths), self._options, self._store, version)
            return self._engine
