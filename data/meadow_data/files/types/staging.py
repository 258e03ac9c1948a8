"""Write a table's cells as text to a scratch CSV file, which DuckDB reads without guessing."""

import csv
import io
import re
import unicodedata
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from meadow_data.common.display import plural
from meadow_data.common.progress import report
from meadow_data.connectors.duckdb.engine import escaped_path_literal
from meadow_data.files.runs import UNIT_SEPARATOR, CleanChunk, Line
from meadow_data.files.sheet import MOST_COLUMNS, RowTooLong, Sheet, Unreadable
from meadow_data.limits import CELL_LENGTH
from meadow_data.sql.schema import LineKind

_FIXED_CSV_OPTIONS = (
    r"""quote = '"', escape = '"', new_line = '\n', header = false, auto_detect = false, """
    "hive_partitioning = false"
)
_NEEDS_REWRITING = re.compile('="|[０-９]')
_WIDE_NUMBER = re.compile("[-－]?[０-９][０-９.,．，]*")
# How spreadsheets are told to keep a code's leading zeros.
_AS_FORMULA = re.compile(r'="([^"]*)"')


@dataclass(frozen=True)
class StagedCells:
    """A table of text with the columns `c0`, `c1` and so on, and NULL for an empty cell."""

    sql: str
    numbered: str
    """The same table with the column `line`, which counts its rows from 1."""
    width: int
    locate: Callable[[int], str]
    """A function that says where a row is in its file, such as "line 7"."""
    files: list[str] = field(default_factory=list)
    """The files' names, if it has rows from several. The column `part` is an index into them."""
    whole: "StagedCells | None" = None
    """All the rows, if these are only the first."""
    totals: Sequence[int] = ()
    """The rows, counted from 1, that are set aside as totals."""

    def first(self, rows: int) -> "StagedCells":
        """Return a table of only the first `rows` rows."""
        first = f"(FROM {self.numbered} LIMIT {rows})"
        return StagedCells(first, first, self.width, self.locate, whole=self)


class Staging:
    """Collects the rows of one table, or of several files' matching tables, in a scratch file."""

    def __init__(self, path: Path, sheet: Sheet, files: list[str]) -> None:
        self._path = path
        self._sheet = sheet
        self._files = files
        delimiter = sheet.traits.delimiter
        self._delimiter = (
            delimiter if delimiter.isascii() and delimiter.strip(" ") else UNIT_SEPARATOR
        )
        self._untrimmed = {
            index
            for index, name in enumerate(sheet.header or ())
            if sheet.options.get("column_type", name) == "text"
        }
        self._rows = self._longest_line = 0
        self._widths: set[int] = set()
        self._totals: list[int] = []
        self._width = len(sheet.header or ())
        # These map rows to lines and files. A row is listed only if it does not follow the last.
        self._listed_rows = array("q")
        self._lines = array("q")
        self._parts = array("i")
        self._was_trimmed = False

    def add(
        self, batches: Iterable[list[Line] | CleanChunk], sheet: Sheet, name: str, part: int
    ) -> None:
        """Append one file's rows, and add notes to its sheet about long rows and trimmed cells.

        `name` is shown in progress messages, and `part` is the file's index.
        """
        overlong: list[int] = []
        rows_before = self._rows
        self._was_trimmed = False
        prefix = f"{part}{self._delimiter}".encode() if self._files else b""
        with self._path.open("ab") as file:
            for batch in filter(None, batches):
                if isinstance(batch, CleanChunk):
                    self._record_rows(batch.line, batch.rows, part)
                    self._widths.add(batch.width)
                    self._longest_line = max(self._longest_line, len(batch.text))
                    text = batch.text.replace(b"\n", b"\n" + prefix) if prefix else batch.text
                    file.write(prefix + text.removesuffix(prefix))
                else:
                    name_count = len(sheet.names) or MOST_COLUMNS
                    for number, cells in batch:
                        if len(cells) > name_count and any(map(str.strip, cells[name_count:])):
                            overlong.append(number)
                    totals = {one.line for one in sheet.marked if one.kind is LineKind.TOTAL}
                    rows = enumerate(batch, self._rows + 1) if totals else ()
                    self._totals += (row for row, (line, _) in rows if line in totals)
                    file.write(self._as_csv(batch, part))
                if self._longest_line > CELL_LENGTH:
                    raise RowTooLong
                report(f"Reading {name}: {self._rows:,} rows")
        if overlong and not sheet.traits.is_typed:
            sheet.note(
                "long_rows",
                f"There are more cells than names on {sheet.describe_lines(overlong)}, so values "
                "there may be in the wrong columns. The last are kept in a further one.",
                is_doubt=len(overlong) < self._rows - rows_before,
                data=overlong,
            )
        if self._was_trimmed:
            sheet.note(
                "spaces_removed",
                "Spaces around cells were removed. --column-type COLUMN:text keeps trailing ones.",
            )

    def _record_rows(self, line: int, rows: int, part: int) -> None:
        follows = self._parts and self._parts[-1] == part
        if not (follows and line - self._lines[-1] == self._rows - self._listed_rows[-1]):
            self._listed_rows.append(self._rows)
            self._lines.append(line)
            self._parts.append(part)
        self._rows += rows

    def _as_csv(self, batch: list[Line], part: int) -> bytes:
        for number, _ in batch:
            self._record_rows(number, 1, part)
        rows = [cells for _, cells in batch]
        self._width = max(self._width, *map(len, rows))
        self._widths.add(self._width)
        if self._width > MOST_COLUMNS:
            raise Unreadable(f"has more than {MOST_COLUMNS:,} columns. Check --delimiter")
        cells = list(chain.from_iterable(rows))
        if list(map(str.strip, cells)) != cells or _NEEDS_REWRITING.search("\n".join(cells)):
            rows = [list(map(self._clean_cell, range(len(row)), row)) for row in rows]
        text = io.StringIO()
        part_cell = [str(part)] if self._files else []
        writer = csv.writer(
            text, delimiter=self._delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n"
        )
        lengths = (
            writer.writerow(part_cell + row + [""] * (self._width - len(row))) for row in rows
        )
        self._longest_line = max(self._longest_line, *lengths)
        return text.getvalue().encode(errors="backslashreplace")

    def _clean_cell(self, index: int, cell: str) -> str:
        bare = cell.strip()
        if bare != cell and index not in self._untrimmed:
            cell = bare
            self._was_trimmed = True
        if cell.startswith('="') and (formula := _AS_FORMULA.fullmatch(cell)):
            cell = formula[1]
        if not cell.isascii() and _WIDE_NUMBER.fullmatch(cell) and index not in self._untrimmed:
            cell = unicodedata.normalize("NFKC", cell)
        return cell

    def _locate(self, row: int) -> str:
        listed = bisect_right(self._listed_rows, row - 1) - 1
        line = self._lines[listed] + row - 1 - self._listed_rows[listed]
        location = self._sheet.describe_lines([line])
        return f"{location} of {self._files[self._parts[listed]]}" if self._files else location

    def cells(self) -> StagedCells:
        """Return the rows added so far, as a table that DuckDB can query."""
        report(f"Working out the column types of {plural(self._rows, 'row')}")
        width = max(self._width, len(self._sheet.names))
        types = {"part": "INTEGER"} if self._files else {}
        types |= {f"c{index}": "VARCHAR" for index in range(width)}
        if not (self._rows and width):
            blanks = "".join(f", NULL::{kind} AS {name}" for name, kind in types.items())
            nothing = f"(SELECT 0 AS line{blanks} WHERE false)"
            return StagedCells(nothing, nothing, width, self._locate, self._files)
        most_bytes = max(2**19, 4 * self._longest_line)
        # Rows from before the table grew wider lack cells, which DuckDB can add on one thread.
        is_ragged = self._widths != {width}
        read = (
            f"read_csv({escaped_path_literal(self._path)}, columns = {types}, "
            f"{_FIXED_CSV_OPTIONS}, delim = chr({ord(self._delimiter)}), "
            f"null_padding = {is_ragged}, parallel = {not is_ragged}, "
            f"max_line_size = {most_bytes}, buffer_size = {4 * most_bytes})"
        )
        return StagedCells(
            read, with_lines(read), width, self._locate, self._files, totals=self._totals
        )


def with_lines(sql: str) -> str:
    """Return the SQL table with a column `line` in front, which counts its rows from 1."""
    return f"(SELECT row_number() OVER () AS line, * FROM {sql})"
