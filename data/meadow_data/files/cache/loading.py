"""The tables in one file."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb

from meadow_data import limits
from meadow_data.connectors.base import file_version
from meadow_data.errors import SourceError
from meadow_data.files.cache.convert import columns_of, convert, parquet_table
from meadow_data.files.cache.store import Store, Stored
from meadow_data.files.finding import DataFile
from meadow_data.files.options import ReadOptions
from meadow_data.files.readers.delimited import read_delimited
from meadow_data.files.readers.json_records import read_json
from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.sql.schema import Table
from meadow_data.support.progress import report


def table_name(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_") or "data"


def stamp(file: DataFile, options: ReadOptions) -> str:
    return f"{file_version(*(file.parts or [file.path]))} {options.choices}"


def load(file: DataFile, options: ReadOptions, store: Store) -> list[Stored]:
    """Each table has the name of its sheet, if it is one."""
    options = options.within([file.path.name, file.stem, table_name(file.stem)])
    try:
        if file.kind == "parquet":
            return [_in_place(file)]
        if file.path.stat().st_size > limits.PARSED_FILE_BYTES:
            raise Unreadable(
                f"is over the limit of {limits.PARSED_FILE_BYTES // 10**9} GB for a file that must "
                "be parsed. Convert it to Parquet, which is read in place"
            )
        return store.get(
            str(file.path.resolve()), stamp(file, options), partial(_convert, file, options)
        )
    except Unreadable as problem:
        raise SourceError(f"{file.path} {problem}.") from None
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise SourceError(
            f"{file.path} could not be read into the cache ({cause}). Check that it is still "
            "there, and free some disk space or set MEADOW_HOME."
        ) from None
    except duckdb.Error as error:
        raise SourceError(f"{file.path} cannot be read ({str(error).splitlines()[0]}).") from None


def _in_place(file: DataFile) -> Stored:
    paths = tuple(path.resolve() for path in file.parts or [file.path])
    try:
        with closing(duckdb.connect(config={"autoinstall_known_extensions": False})) as connection:
            return Stored(Table("", columns_of(connection, parquet_table(paths))), paths)
    except duckdb.Error as error:
        raise Unreadable(f"is damaged or cut off ({str(error).splitlines()[0][:120]})") from None


def _convert(
    file: DataFile, options: ReadOptions, connection: duckdb.DuckDBPyConnection, folder: Path
) -> list[Table]:
    def on_progress(rows: int) -> None:
        report(f"Reading {file.path.name}: {rows:,} rows")

    tables: list[Table] = []
    for sheet in _sheets(file, options):
        sheet.options = sheet.options.within([table_name(sheet.name)] if sheet.name else [])
        try:
            table = convert(sheet, connection, folder / f"{len(tables)}.parquet", on_progress)
        except Unreadable as problem:
            if file.kind != "workbook":
                raise
            raise Unreadable(f"(the sheet {sheet.name}) {problem}") from None
        tables += [table] if table else []
    if not tables:
        raise Unreadable("holds no rows and no names")
    return tables


def _sheets(file: DataFile, options: ReadOptions) -> Iterator[Sheet]:
    if file.kind == "workbook":
        from meadow_data.files.readers.workbook import read_workbook

        return read_workbook(file.path, options)
    return (read_json if file.kind == "json" else read_delimited)(file.path, options)
