"""A private DuckDB in which files are views, beside the tables of one database."""

import threading
from contextlib import closing
from pathlib import Path

import duckdb

from meadow_data.connectors.base import Cursor, file_version
from meadow_data.connectors.database_file import connect_database
from meadow_data.connectors.duckdb import DuckdbConnector, DuckdbCursor
from meadow_data.errors import SourceError
from meadow_data.files.cache.parquet import parquet_table
from meadow_data.files.cache.sqlite_tables import SqliteCopy, as_expected
from meadow_data.files.cache.store import Store, Stored
from meadow_data.files.finding import Found
from meadow_data.files.gathering import gather
from meadow_data.files.options import ReadOptions
from meadow_data.files.types.staging import exact_path
from meadow_data.sql.names import literal, quote
from meadow_data.sql.schema import Remark, Schema, Table
from meadow_data.sql.statement import try_parse

_FILES, _ALIASES = "meadow_files", "meadow_aliases"


class Engine(DuckdbConnector):
    def __init__(self, found: Found, options: ReadOptions, store: Store, version: str) -> None:
        database = found.database
        super().__init__(database.path.resolve() if database else found.files[0].path)
        self.made_for = version
        self._store = store
        self._has_duckdb = database is not None and database.kind == "duckdb"
        beside = connect_database(database.path, database.kind) if database else None
        own = beside.read_schema().tables if beside else ()
        if beside:
            beside.release()
        self.sqlite = None if self._has_duckdb else beside
        self.in_sqlite = {t.name.lower(): t for t in own if self.sqlite and t.columns}
        self._sqlite_version = (self.sqlite and self.sqlite.version()) or ""
        self._copied: set[str] = set()
        self._copying = threading.Lock()

        self._files, self._unlisted, remarks = gather(found, options, store, own)
        self._paths = {path for file in (*self._files, *self._unlisted) for path in file.paths}
        firsts = {file.paths[0] for file in (*self._files, *self._unlisted)}
        self._versions = {path: file_version(path) for path in firsts}
        # Making a view reads its file, so one of hundreds is made only when a query names it.
        self._unmade: dict[str, Stored] = {}
        tables = [as_expected(table) if self.sqlite else table for table in own]
        tables += [file.table for file in self._files]
        unlisted = tuple(file.table for file in self._unlisted)
        self.schema = Schema(tuple(tables), remarks=tuple(map(Remark, remarks)), unlisted=unlisted)

    @property
    def is_stale(self) -> bool:
        """A copy in the cache has been deleted or changed since its checksum was checked."""
        return any(file_version(path) != seen for path, seen in list(self._versions.items()))

    def cursor(self, seconds: float) -> Cursor:
        return _CopyingCursor(self, self._connection(), self._path)

    def release(self) -> None:
        if self.sqlite:
            self.sqlite.release()
        if self._has_duckdb:
            super().release()

    def _prepare(self, instance: duckdb.DuckDBPyConnection) -> list[str]:
        catalogs = super()._prepare(instance) if self._has_duckdb else []
        instance.execute(f"ATTACH ':memory:' AS {_FILES}; CREATE SCHEMA {_FILES}.{_ALIASES}")
        for file in self._files:
            _make_view(instance, file)
        self._unmade = {
            name.lower(): file
            for file in self._unlisted
            for name in (file.table.name, *file.table.aliases)
        }
        for table in map(as_expected, self.in_sqlite.values()):
            # So that the catalogue lists it, and a query can never find it empty.
            failure = (
                f"error({literal(f'{table.name} is copied only if a query names it plainly')})"
            )
            cells = ", ".join(
                f"{failure}::{c.type.replace('ANY', 'VARCHAR')} AS {quote(c.name)}"
                for c in table.columns
            )
            instance.execute(
                f"CREATE VIEW {_FILES}.main.{table.sql_name} AS SELECT {cells} WHERE {failure}"
            )
        readable = [*self._paths]
        readable += [
            self._store.folder(*self._copy_key(t)) / "0.parquet" for t in self.in_sqlite.values()
        ]
        spellings = {text for path in readable for text in (literal(str(path)), exact_path(path))}
        instance.execute(f"SET allowed_paths = [{', '.join(spellings)}]")
        return [*catalogs, f"{_FILES}.main", f"{_FILES}.{_ALIASES}"]

    def _copy_key(self, table: Table) -> tuple[str, str]:
        return f"{self._path}\n{table.name}", self._sqlite_version

    def prepare_for(self, sql: str) -> list[Table]:
        """Make the views that the query needs, and return the tables that are yet to be copied."""
        statement = try_parse(sql, self.dialect) if self.in_sqlite or self._unmade else None
        names = {table.name.lower() for table in statement.tables} if statement else set()
        for name in names & self._unmade.keys():
            with self._copying, closing(self._connection()) as connection:
                if file := self._unmade.get(name):
                    _make_view(connection, file)
                    del self._unmade[name]
        return [
            table
            for name, table in self.in_sqlite.items()
            if name in names and name not in self._copied
        ]

    def bring_in(self, table: Table, copy: SqliteCopy) -> None:
        with self._copying:
            try:
                [(made, paths, *_)] = self._store.get(*self._copy_key(table), copy.write)
            except (OSError, duckdb.Error) as error:
                raise SourceError(
                    f"{table.name} could not be copied ({error}). Free some disk space."
                ) from None
            cells = ", ".join(
                f"{quote(c.name)}{f' COLLATE {c.comment}' if c.comment else ''} AS {quote(c.name)}"
                for c in made.columns
            )
            with closing(self._connection()) as connection:
                connection.execute(
                    f"CREATE OR REPLACE VIEW {_FILES}.main.{table.sql_name} AS "
                    f"SELECT {cells} FROM {parquet_table(paths)}"
                )
            self._versions[paths[0]] = file_version(paths[0])
            self._copied.add(table.name.lower())


def _make_view(connection: duckdb.DuckDBPyConnection, file: Stored) -> None:
    view, rows = f"{_FILES}.main.{file.table.sql_name}", file.sql or parquet_table(file.paths)
    connection.execute(f"CREATE VIEW IF NOT EXISTS {view} AS FROM {rows}")
    for alias in map(quote, file.table.aliases):
        connection.execute(f"CREATE VIEW IF NOT EXISTS {_FILES}.{_ALIASES}.{alias} AS FROM {view}")


class _CopyingCursor(DuckdbCursor):
    def __init__(self, engine: Engine, connection: duckdb.DuckDBPyConnection, path: Path) -> None:
        super().__init__(connection, path)
        self._engine = engine
        self._copy: SqliteCopy | None = None

    def _admitted(self, sql: str) -> duckdb.DuckDBPyRelation:
        for table in self._engine.prepare_for(sql):
            assert self._engine.sqlite
            self._copy = SqliteCopy(self._engine.sqlite, table)
            self._engine.bring_in(table, self._copy)
        self._copy = None
        return super()._admitted(sql)

    def interrupt(self) -> None:
        if copy := self._copy:
            copy.interrupt()
        super().interrupt()
