"""Load the tables of one file, or of several files with the same columns, through the cache."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from meadow_data.connectors.base import file_version
from meadow_data.connectors.duckdb.engine import escaped_path_literal
from meadow_data.files.cache.convert import FILE_COLUMN, convert
from meadow_data.files.cache.parquet import cells_path, columns_of, parquet_table, write_parquet
from meadow_data.files.cache.raw_cells import RawCells
from meadow_data.files.cache.store import MemberFile, StoredTable, TableCache
from meadow_data.files.finding import DataFile, file_names
from meadow_data.files.layout.data_rows import TableReader, tables_in
from meadow_data.files.layout.forms import MOST_FORM_LINES
from meadow_data.files.layout.model import TOTAL_LABEL_COLUMN
from meadow_data.files.options import ReadOptions
from meadow_data.files.readers.delta import delta_rows
from meadow_data.files.readers.json_cells import LEAST_BYTES, json_cells
from meadow_data.files.readers.opening import explaining_errors, sheets_of
from meadow_data.files.runs import CleanChunk, Line
from meadow_data.files.settled import unsettled, with_settled_types
from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.files.types.columns import StagedTable
from meadow_data.files.types.staging import StagedCells, Staging
from meadow_data.sql.names import literal, quote, unused_name
from meadow_data.sql.schema import LineKind, Table

_FILES_EXAMINED = 6
_BYTES_WORTH_A_SECOND_THREAD = 2**28


def stamp(file: DataFile, options: ReadOptions) -> str:
    """Return a text that changes whenever the file, or the options for reading it, change."""
    version = file_version(*(file.parts or [file.path]))
    return f"{file.member} {version} {options.choices} {options.is_private} {options.settled}"


def load(files: Sequence[DataFile], options: ReadOptions, store: TableCache) -> list[StoredTable]:
    """Return the files' tables, converting them to Parquet unless they are cached already.

    Each table has its sheet's name. With several files, the last table holds the rows of them all.
    """
    first = files[0]
    with explaining_errors(first):
        if first.kind == "parquet":
            return [in_place(files)]
        description = str(first.path.resolve())
        if first.member:
            description += f" ({first.member})"
        if len(files) > 1:
            description += " and its like"
        if options.is_private:
            description += ", read in private"
        version = f"{file_names(files)} {[stamp(file, options) for file in files]}"
        return store.get(description, version, partial(_convert, files, options))


def in_place(files: Sequence[DataFile]) -> StoredTable:
    """Return a table that reads these Parquet files where they are, with no cached copy.

    With several files, the last column is the file's name.
    """
    paths = tuple(path.resolve() for file in files for path in file.parts or [file.path])
    try:
        with closing(duckdb.connect(config={"autoinstall_known_extensions": False})) as connection:
            sampled = paths[:1] if len(files) > 1 else paths
            columns = columns_of(connection, parquet_table(sampled))
    except duckdb.Error as error:
        raise Unreadable(f"is damaged or cut off ({str(error).splitlines()[0][:120]})") from None
    if len(files) == 1:
        return StoredTable(Table("", columns), paths)
    name = unused_name(FILE_COLUMN.name, [column.name for column in columns])
    known = ", ".join(literal(str(path)) for path in paths)
    names = ", ".join(map(literal, file_names(files)))
    sql = (
        f"(SELECT * REPLACE ([{names}][list_position([{known}], {quote(name)})] AS {quote(name)}) "
        f"FROM read_parquet([{', '.join(map(escaped_path_literal, paths))}], hive_partitioning = "
        f"false, filename = {literal(name)}))"
    )
    table = Table("", (*columns, replace(FILE_COLUMN, name=name)))
    return StoredTable(table, paths, sql, members=[MemberFile()] * len(files))


def _convert(
    files: Sequence[DataFile],
    options: ReadOptions,
    connection: duckdb.DuckDBPyConnection,
    folder: Path,
) -> list[StoredTable]:
    if files[0].kind == "delta":
        write_parquet(
            connection, f"FROM {delta_rows(files[0].path, connection)}", folder / "0.parquet"
        )
        return [
            StoredTable(Table("", columns_of(connection, parquet_table([folder / "0.parquet"]))))
        ]
    if sum(file.path.stat().st_size for file in files) > _BYTES_WORTH_A_SECOND_THREAD:
        connection.execute("SET threads = 2")
    conversion = _Conversion(files, options, connection, folder)
    if not conversion.read_as_plain_json():
        conversion.read()
    if not conversion.tables:
        raise Unreadable("holds no rows and no names")
    return conversion.tables


class _Conversion:
    """Writes the tables of some files into one folder of the cache."""

    def __init__(
        self,
        files: Sequence[DataFile],
        options: ReadOptions,
        connection: duckdb.DuckDBPyConnection,
        folder: Path,
    ) -> None:
        self.tables: list[StoredTable] = []
        self._files = files
        self._options = options
        self._connection = connection
        self._folder = folder
        self._shared: tuple[TableReader, Sheet, Staging] | None = None
        self._members: list[MemberFile] = []
        self._fills_down = False

    def read_as_plain_json(self) -> bool:
        """Try to have DuckDB read one large JSON file directly. Return whether it worked."""
        file, *others = self._files
        if others or file.kind != "json" or file.path.stat().st_size < LEAST_BYTES:
            return False
        with suppress(duckdb.InvalidInputException, duckdb.BinderException):
            for sheet in sheets_of(file, self._options):
                if sheet.is_plain_json and (cells := json_cells(file, sheet, self._connection)):
                    self._write(sheet, cells)
        return bool(self.tables)

    def read(self) -> None:
        """Parse every sheet of every file, and write their tables."""
        for part, file in enumerate(self._files):
            like = self._shared[0] if self._shared else None
            with explaining_errors(file):
                for sheet in sheets_of(file, self._options, like.sheet if like else None):
                    try:
                        self._read_sheet(sheet, like, file, part)
                    except Unreadable as problem:
                        where = f"(the sheet {sheet.name}) " if file.kind == "workbook" else ""
                        raise Unreadable(f"{where}{problem}") from None
        if self._shared:
            _, sheet, staging = self._shared
            self._write(sheet, staging.cells(), members=self._members)

    def _read_sheet(
        self, sheet: Sheet, like: TableReader | None, file: DataFile, part: int
    ) -> None:
        """Write the sheet's tables and, if it is a grid and the only file, its raw cells."""
        raw = None
        if sheet.header is None and len(self._files) == 1:
            sheet.lines = raw = RawCells(sheet.lines)
        first = len(self.tables)
        for reader in tables_in(sheet, like):
            self._add_table(reader, file, part)
        targets = [
            cells_path(self._folder / f"{n}.parquet") for n in range(first, len(self.tables))
        ]
        scratch = self._folder.with_name("cells.csv")
        if raw and targets and raw.write(self._connection, scratch, targets[0]):
            for target in targets[1:]:
                shutil.copyfile(targets[0], target)

    def _add_table(self, reader: TableReader, file: DataFile, part: int) -> None:
        """Write the table by itself, or add its rows to the table that the files share."""
        sheet = reader.sheet
        is_empty = file.kind == "workbook" and not sheet.header
        if len(self._files) == 1 or reader.number > 1 or is_empty:
            scratch = self._folder.with_name("own.csv")
            staging = Staging(scratch, sheet, [])
            staging.add(reader.batches(), sheet, file.name, 0)
            self._write(sheet, staging.cells(), part=part, number=reader.number)
            scratch.unlink()
            return
        if self._shared is None:
            shared = replace(sheet, name="", remarks=[], marked=[], added_columns={}, fields=[])
            scratch = self._folder.with_name("shared.csv")
            self._shared = reader, shared, Staging(scratch, shared, file_names(self._files))
        _, shared, staging = self._shared
        names = [name.lower() for name in sheet.header or ()]
        shared_names = [name.lower() for name in shared.header or ()]
        if sorted(names) != sorted(shared_names):
            raise Unreadable(f"begins like {self._files[0].name}, but has other columns")
        is_same_order = names == shared_names
        # Files of one kind are laid out alike, so if the first few are plain, a glance will do.
        has_layout = any(one.kind in (LineKind.TOTAL, LineKind.HEADING) for one in shared.marked)
        batches = reader.batches(part < _FILES_EXAMINED or has_layout or self._fills_down)
        if is_same_order:
            order = list(range(len(names)))
            staging.add(batches, sheet, file.name, part)
        else:
            order = [names.index(name) for name in shared_names]
            staging.add(_in_order(batches, order), sheet, file.name, part)
        for kind in ("nested", "quoted", "fractional"):
            indexes = [*getattr(sheet, kind)]
            moved = (order.index(index) if index in order else index for index in indexes)
            getattr(shared, kind).update(moved)
        shared.added_columns |= sheet.added_columns
        shared.marked += (
            one for one in sheet.marked if part == 0 or one.kind is LineKind.TOTAL or one.label
        )
        self._fills_down |= any(remark.code == "filled_down" for remark in sheet.remarks)
        self._members.append(MemberFile(unsettled(sheet), [] if is_same_order else names))

    def _write(self, sheet: Sheet, cells: StagedCells, **fields: Any) -> None:
        target = self._folder / f"{len(self.tables)}.parquet"
        has_labels = TOTAL_LABEL_COLUMN in sheet.added_columns.values()
        if table := convert(
            StagedTable(with_settled_types(sheet), cells, self._connection), target
        ):
            form = sheet.fields[:MOST_FORM_LINES]
            self.tables.append(
                StoredTable(table, has_total_labels=has_labels, fields=form, **fields)
            )


def _in_order(batches: Iterator[list[Line] | CleanChunk], order: list[int]) -> Iterator[list[Line]]:
    """Yield the batches with each row's cells rearranged into this order of indexes."""
    for batch in batches:
        lines = batch.lines() if isinstance(batch, CleanChunk) else batch
        reordered = []
        for number, cells in lines:
            ordered = [cells[index] if index < len(cells) else "" for index in order]
            reordered.append((number, ordered + cells[len(order) :]))
        yield reordered
