"""The cache of files that have been converted to Parquet, so that each is parsed only once."""

import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from meadow_data.common.folders import cache_folder
from meadow_data.common.hashing import digest
from meadow_data.common.notices import leave_notice
from meadow_data.common.progress import interruptibly
from meadow_data.common.scratch import require_room, scratch_folder
from meadow_data.connectors.duckdb.engine import NO_AUTOLOAD_CONFIG
from meadow_data.files.finding import DataFile
from meadow_data.query.source_reader import current_cancel
from meadow_data.sql.schema import Column, LineKind, MarkedLine, Remark, Table

FORMAT_VERSION = 6
"""Increase this whenever files are read differently, so that old copies are not used."""
_UNUSED_SECONDS = 30 * 86_400
_INDEX_FILE = "tables.json"
_CHECKSUM_FILE = "checksum"


class MemberFile(NamedTuple):
    """One of several files whose rows are in one table."""

    remarks: Sequence[Remark] = ()
    names: Sequence[str] = ()
    """Its columns in lower case, if their order differs from that table's."""


class StoredTable(NamedTuple):
    """A table, and the Parquet files that hold its rows."""

    table: Table
    paths: tuple[Path, ...] = ()
    sql: str = ""
    """The SQL that reads it, if it is not simply all the rows of its Parquet files."""
    part: int = 0
    """The index of its file, among the files that were read together."""
    number: int = 1
    """Its position among the tables of its sheet, from 1."""
    members: Sequence[MemberFile] = ()
    """One entry for each file, if it holds the rows of several."""
    first_read: tuple[DataFile, str] | None = None
    """Its file, or the first of them, and its sheet's name. This is not saved in the cache."""
    has_total_labels: bool = False
    """Whether its totals have a further column for their labels."""
    fields: Sequence[Sequence[str]] = ()
    """The labels and values in its titles and notes."""


Convert = Callable[[duckdb.DuckDBPyConnection, Path], list[StoredTable]]
"""A function that writes 0.parquet, 1.parquet and so on into a folder, and returns their tables."""


class _Workshop(NamedTuple):
    """What the conversions of one load share. Starting DuckDB takes longer than a small file."""

    scratch: "tempfile.TemporaryDirectory[str]"
    connection: duckdb.DuckDBPyConnection
    copies: dict[str, list[Path]]
    """The cached folders, by their source."""


class TableCache:
    """Keeps converted tables in the cache folder, or in a temporary one if that is unusable.

    Call `close` after each load.
    """

    def __init__(self) -> None:
        self._fallback: tempfile.TemporaryDirectory[str] | None = None
        self._has_pruned = False
        self._workshop: _Workshop | None = None
        self._cache = cache_folder().absolute() / f"tables-v{FORMAT_VERSION}"

    @cached_property
    def _root(self) -> Path:
        """Return the folder where new copies go."""
        with suppress(OSError):
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            require_room(self._cache)
            return self._cache
        self._fallback = scratch_folder()
        return Path(self._fallback.name)

    def folder(self, what: str, version: str) -> Path:
        """Return the folder for this version of the source that `what` describes."""
        name = f"{digest(what)}-{digest(version)}"
        if os.access(self._cache / name, os.R_OK):
            return self._cache / name
        return self._root / name

    def get(self, what: str, version: str, convert: Convert) -> list[StoredTable]:
        """Return the cached tables of the source that `what` describes.

        If this version is missing or damaged, call `convert` and cache its result in place of any
        older version.
        """
        folder = self.folder(what, version)
        with suppress(OSError, ValueError, KeyError, TypeError):
            return _read_verified(folder)
        if folder.exists():
            leave_notice(f"The cached copy of {what} was damaged, so it has been read again.")
        folder = self._root / folder.name
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        workshop = self._workshop = self._workshop or self._open_workshop()
        for earlier in {folder, *workshop.copies.pop(_source_of(folder), [])}:
            shutil.rmtree(earlier, ignore_errors=True)
        with tempfile.TemporaryDirectory(
            dir=workshop.scratch.name, ignore_cleanup_errors=True
        ) as scratch:
            draft = Path(scratch, "tables")
            draft.mkdir()
            connection = workshop.connection
            work = partial(convert, connection, draft)
            tables = interruptibly(work, connection.interrupt, current_cancel())
            index = [
                (
                    asdict(stored.table),
                    stored.part,
                    stored.number,
                    stored.members,
                    stored.has_total_labels,
                    stored.fields,
                )
                for stored in tables
            ]
            (draft / _INDEX_FILE).write_text(json.dumps(index))
            (draft / _CHECKSUM_FILE).write_text(_checksum(draft))
            with suppress(OSError):  # Another process has just made the same copy.
                return _tables_in(draft.rename(folder))
        return _read_verified(folder)

    def close(self) -> None:
        """Release what the conversions shared. The cached tables stay."""
        if workshop := self._workshop:
            self._workshop = None
            workshop.connection.close()
            workshop.scratch.cleanup()

    def _open_workshop(self) -> _Workshop:
        if not self._has_pruned:
            self._has_pruned = True
            for folder in [*self._root.parent.glob("tables-v*/*")]:
                with suppress(OSError):
                    if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
                        shutil.rmtree(folder, ignore_errors=True)
        copies: dict[str, list[Path]] = {}
        for folder in self._root.iterdir():
            copies.setdefault(_source_of(folder), []).append(folder)
        scratch = scratch_folder(self._root)
        return _Workshop(scratch, _engine(Path(scratch.name)), copies)


def _source_of(folder: Path) -> str:
    return folder.name.partition("-")[0]


def _read_verified(folder: Path) -> list[StoredTable]:
    if (folder / _CHECKSUM_FILE).read_text() != _checksum(folder):
        raise ValueError("damaged")
    return _tables_in(folder)


def _tables_in(folder: Path) -> list[StoredTable]:
    tables = []
    index = json.loads((folder / _INDEX_FILE).read_text())
    for position, (fields, part, number, member_fields, has_labels, form) in enumerate(index):
        table = Table(
            fields["bare_name"],
            tuple(
                Column(**column | {"labels": tuple(column["labels"])})
                for column in fields["columns"]
            ),
            remarks=_remarks(fields["remarks"]),
            lines=tuple(MarkedLine(n, LineKind(kind), label) for n, kind, label in fields["lines"]),
        )
        members = [MemberFile(_remarks(remarks), names) for remarks, names in member_fields]
        paths = (folder / f"{position}.parquet",)
        tables.append(StoredTable(table, paths, "", part, number, members, None, has_labels, form))
    with suppress(OSError):
        folder.touch()
    return tables


def _remarks(listed: list[Any]) -> tuple[Remark, ...]:
    return tuple(
        Remark._make(tuple(field) if isinstance(field, list) else field for field in fields)
        for fields in listed
    )


def _checksum(folder: Path) -> str:
    """Return a checksum of the folder's files.

    Parquet has no checksum of its own, so a changed byte would be a changed number.
    """
    checksum = 0
    for path in [folder / _INDEX_FILE, *sorted(folder.glob("*.parquet"))]:
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                checksum = zlib.crc32(chunk, checksum)
    return str(checksum)


def _engine(scratch: Path) -> duckdb.DuckDBPyConnection:
    settings: dict[str, str | bool | int | float | list[str]] = {
        **NO_AUTOLOAD_CONFIG,
        "temp_directory": str(scratch / "spill"),
        # Keeping the rows in order across several costs memory, and a third more work.
        "threads": 1,
    }
    connection = duckdb.connect(config=settings)
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection
