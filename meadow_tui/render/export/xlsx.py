"""Write Excel workbooks. A value that Excel would alter is written as text."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

from meadow_data import MeadowError
from meadow_data.common import as_text, is_number, plural, scratch_folder
from meadow_tui.render.formats import Rows

ROWS_A_SHEET = 1_048_575
_MOST_COLUMNS = 16_384
_CELL_CHARS = 32_767
_DIGITS = 15
DATE_FORMATS: dict[type, str] = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
}


def write_xlsx(path: Path, columns: Sequence[str], rows: Rows) -> list[str]:
    """Write the rows to a workbook, and return remarks on extra sheets and shortened cells."""
    if len(columns) > _MOST_COLUMNS:
        raise MeadowError(f"A sheet holds {_MOST_COLUMNS:,} columns. Export to CSV or Parquet.")
    with scratch_folder() as scratch:
        book = _Book(path, scratch, columns)
        for index, row in enumerate(rows):
            if index and index % ROWS_A_SHEET == 0:
                book.start_sheet()
            book.add(index % ROWS_A_SHEET + 1, row)
        return book.finish()


class _Book:
    def __init__(self, path: Path, scratch: str, columns: Sequence[str]) -> None:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        self._book = xlsxwriter.Workbook(path, options)
        self._styles = {
            kind: self._book.add_format({"num_format": pattern})
            for kind, pattern in DATE_FORMATS.items()
        }
        self._bold = self._book.add_format({"bold": True})
        self._columns = columns
        self._cells_cut = 0
        self.start_sheet()

    def add(self, row_index: int, row: Sequence[Any]) -> None:
        for column, value in enumerate(row):
            self._cells_cut += write_cell(
                self._sheet, row_index, column, value, self._styles.get(type(value))
            )

    def finish(self) -> list[str]:
        try:
            self._book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(str(error)) from None
        sheets = len(self._book.worksheets())
        remarks = [f"They fill {sheets} sheets."] if sheets > 1 else []
        if self._cells_cut > 0:
            cells = plural(self._cells_cut, "cell")
            remarks.append(f"{cells} had to be cut at Excel's {_CELL_CHARS:,} characters.")
        return remarks

    def start_sheet(self) -> None:
        self._sheet = self._book.add_worksheet()
        self._sheet.freeze_panes(1, 0)
        for column, name in enumerate(self._columns):
            self._sheet.set_column(column, column, min(max(len(name) + 2, 19), 50))
            write_cell(self._sheet, 0, column, name, self._bold)


def write_cell(sheet: Any, row: int, column: int, value: Any, style: Any = None) -> bool:
    """Write one value, and return whether it had to be cut. Text is never taken for a formula."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif is_number(value) and _fits_excel(value):
        sheet.write_number(row, column, float(value), style)
    elif type(value) in DATE_FORMATS and _is_plain_time(value):
        sheet.write_datetime(row, column, value, style)
    elif value is not None:
        whole = as_text(value)
        text = whole[:_CELL_CHARS]
        if text.startswith("<r>") and text.endswith("</r>"):
            # The library would take it for markup of its own, and write it unescaped.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, column, text, style)
        return text != whole
    return False


def _fits_excel(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    exact = Decimal(number)
    return (
        exact.is_finite() and Decimal(f"{exact:.{_DIGITS}g}") == exact and abs(exact) < 10**_DIGITS
    )


def _is_plain_time(value: date | time) -> bool:
    is_in_range = not isinstance(value, date) or (value.year, value.month) >= (1900, 3)
    return is_in_range and getattr(value, "tzinfo", None) is None
