"""The connector that presents data files as tables, and reloads them when they change."""

import threading
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from meadow_data.common.hashing import digest
from meadow_data.connectors.base import Mount, file_version
from meadow_data.connectors.duckdb.connector import ReadByDuckdb
from meadow_data.connectors.duckdb.engine import Engine
from meadow_data.files.cache.parquet import parquet_table
from meadow_data.files.cache.store import TableCache
from meadow_data.files.finding import find, watched
from meadow_data.files.gathering import GatheredTables, gather
from meadow_data.files.options import ReadOptions, Settled
from meadow_data.files.raw_sheet import RawSheet
from meadow_data.files.settling import NoteAnswer, applying_to, settle, settled_on
from meadow_data.sql.schema import Remark, Schema, Table


class FilesConnector(ReadByDuckdb):
    """A source made of the files at `paths`. No table gets a name that is in `taken`."""

    def __init__(
        self, paths: Sequence[Path], options: ReadOptions, taken: Collection[str] = ()
    ) -> None:
        self._paths = paths
        self._options = options
        self._taken = taken
        self._store = TableCache()
        self._loaded: _Loaded | None = None
        self._loading = threading.Lock()

    def version(self) -> str:
        """Return a hash that changes whenever the files or the read options do."""
        stamps = [f"{path} {file_version(path)}" for path in watched(self._paths)]
        return digest(f"{stamps} {self._options} {digest(ascii(sorted(self._taken)))}")

    def read_schema(self) -> Schema:
        return self._current().schema

    @property
    def settled(self) -> tuple[Settled, ...]:
        """Return the user's saved answers that apply to these files."""
        return self._current().settled

    def settled_on(self, table: Table) -> list[Settled]:
        """Return the user's saved answers that apply to this table's file and sheet."""
        file, sheet_name = self._current().first_read[table.name]
        return settled_on(file, sheet_name, self._options)

    def settle(self, table: Table, remark: Remark | None, verdict: NoteAnswer) -> Settled:
        """Return the record to save for the user's answer to a note about this table."""
        file, sheet_name = self._current().first_read[table.name]
        number = self._current().numbers[table.name]
        return settle(file, sheet_name, self._options, remark, verdict, number)

    def raw_sheet(self, table: Table) -> RawSheet | None:
        """Return the sheet that the table is from, or the first of them, if that is a grid."""
        first_read = self._current().first_read.get(table.name)
        return RawSheet.read(*first_read, self._options) if first_read else None

    def _engine(self) -> Engine:
        return self._current().engine

    def _current(self) -> "_Loaded":
        """Return the loaded tables, after loading them again if they are out of date."""
        with self._loading:
            version = self.version()
            if self._loaded is None or self._loaded.version != version or self._loaded.is_stale:
                found = find(self._paths)
                options = replace(self._options, settled=applying_to(found.files, self._options))
                with closing(self._store):
                    gathered = gather(found, options, self._store, self._taken)
                self._loaded = _Loaded(version, gathered, options.settled)
            return self._loaded


class _Loaded:
    """The schema and the DuckDB engine for one version of the files."""

    def __init__(
        self, version: str, gathered: GatheredTables, settled: tuple[Settled, ...]
    ) -> None:
        listed, unlisted, remarks = gathered
        files = [*listed, *unlisted]
        self.version = version
        self.settled = settled
        self.first_read = {file.table.name: file.first_read for file in files if file.first_read}
        self.numbers = {file.table.name: file.number for file in files}
        self.schema = Schema(
            tuple(file.table for file in listed),
            remarks=tuple(Remark("files_skipped", text) for text in remarks),
            unlisted=tuple(file.table for file in unlisted),
        )
        views = {
            name: f"FROM {file.sql or parquet_table(file.paths)}"
            for file in files
            for name in (*file.table.aliases, file.table.name)
        }
        paths = [*dict.fromkeys(path for file in files for path in file.paths)]
        listed_views = {file.table.name: views[file.table.name] for file in listed}
        self.engine = Engine([Mount(None, paths, views, listed_views)])
        self._file_versions = {
            path: file_version(path) for path in {file.paths[0] for file in files}
        }

    @property
    def is_stale(self) -> bool:
        """Return whether a cached copy was deleted or changed after its checksum was verified."""
        return any(file_version(path) != version for path, version in self._file_versions.items())
