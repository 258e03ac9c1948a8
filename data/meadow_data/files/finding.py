"""The files that paths, folders and globs stand for, and what each holds."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from meadow_data.errors import SourceError
from meadow_data.sources import is_pattern, matching
from meadow_data.support.words import closest

_MOST_FILES = 5_000
_DATABASES = ("sqlite", "duckdb")
_BY_ENDING = dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"], "delimited")
_BY_ENDING |= dict.fromkeys([".json", ".jsonl", ".ndjson"], "json")
_KINDS = "a SQLite, DuckDB, Parquet or XLSX file, or one ending in .csv, .tsv, .json or .jsonl"


class DataFile(NamedTuple):
    path: Path
    kind: str
    is_named: bool
    """By the user, rather than found in a folder or by a glob."""
    parts: tuple[Path, ...] = ()
    """For a folder that is one Parquet table."""

    @property
    def stem(self) -> str:
        name = self.path.name.removesuffix(".gz").removesuffix(".GZ")
        return Path(name).stem or name


@dataclass
class Found:
    database: DataFile | None = None
    files: list[DataFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """Why, for each."""


def find(paths: Sequence[Path]) -> Found:
    found, seen = Found(), set()
    databases: list[DataFile] = []
    for path, is_named in sorted(_candidates(paths), key=lambda candidate: not candidate[1]):
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        try:
            file = _identify(path, is_named)
            (databases if file.kind in _DATABASES else found.files).append(file)
        except SourceError as error:
            if is_named:
                raise
            found.skipped.append(str(error).split(". ")[0].removeprefix(f"{path.parent}{os.sep}"))
    named = [database for database in databases if database.is_named]
    if len(named) > 1:
        raise SourceError(f"{named[0].path} and {named[1].path} are both databases. Give one.")
    found.database = named[0] if named else databases[0] if len(databases) == 1 else None
    found.skipped += [
        f"{other.path.name} is one of several databases"
        for other in databases
        if other is not found.database
    ]
    if not (found.database or found.files):
        why = f" ({found.skipped[0]})" if found.skipped else ""
        raise SourceError(f"{paths[0]} holds nothing to read{why}. Give {_KINDS}.")
    if len(found.files) > _MOST_FILES:
        raise SourceError(f"That is more than {_MOST_FILES:,} files. Name fewer, with a glob.")
    return found


def _candidates(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in paths:
        try:
            if is_pattern(path):
                inside = matching(path)
                if not inside:
                    raise SourceError(f"No file matches {path}. Check the pattern.")
            elif path.is_dir() and not _parquet_parts(path):
                inside = sorted(path.iterdir())
            else:
                yield path, True
                continue
        except OSError as error:
            raise SourceError(f"{path} cannot be read: {error.strerror}.") from None
        yield from ((file, False) for file in inside if not _is_side_file(file.name))


def _is_side_file(name: str) -> bool:
    return name.startswith((".", "~$")) or name.endswith(("-wal", "-shm", "-journal", ".wal"))


def _parquet_parts(folder: Path) -> tuple[Path, ...]:
    """Return the parts of one table, as Spark, Arrow and DuckDB write it."""
    inside = [path.name for path in folder.iterdir() if not path.name.startswith((".", "_"))]
    is_one_table = folder.suffix == ".parquet" or all(
        "=" in name or (name.startswith("part-") and name.endswith(".parquet")) for name in inside
    )
    return tuple(sorted(folder.rglob("[!._]*.parquet"))) if is_one_table else ()


def _identify(path: Path, is_named: bool) -> DataFile:
    try:
        if not path.exists():
            raise SourceError(f"{path} does not exist. {_suggestion(path)}")
        if path.is_dir() and (parts := _parquet_parts(path)):
            return DataFile(path, "parquet", is_named, parts)
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a regular file"
            raise SourceError(f"{path} is {kind}. Give {_KINDS}.")
        with path.open("rb") as file:
            return DataFile(path, _kind(path, file.read(16)), is_named)
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from None


def _kind(path: Path, start: bytes) -> str:
    """By content where a format has a mark, so that a wrong name does no harm."""
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if not start:
        raise SourceError(f"{path} is empty. Give {_KINDS}.")
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if start[8:12] == b"DUCK" and (ending not in _BY_ENDING or b"\0" in start):
        return "duckdb"
    if start.startswith(b"PAR1") and (ending not in _BY_ENDING or start[4:5] == b"\x15"):
        return "parquet"
    if start.startswith(b"PK\3\4") and ending in (".xlsx", ".xlsm", ".xls", *_BY_ENDING):
        return "workbook"
    if start.startswith(b"\xd0\xcf\x11\xe0") or ending in (".ods", ".xlsb", ".numbers"):
        raise SourceError(
            f"{path} is a workbook of another format, or has a password. Save it as a plain .xlsx."
        )
    if ending not in _BY_ENDING:
        raise SourceError(f"{path} is not of a kind that Meadow reads. Give {_KINDS}.")
    return _BY_ENDING[ending]


def _suggestion(path: Path) -> str:
    close = closest(path.name, (file.name for file in path.parent.glob("*")))
    return f"Did you mean {path.with_name(close[0])}?" if close else "Check the path."
