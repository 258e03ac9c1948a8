"""A range of a sheet's cells, written as in a spreadsheet: `A4:H5`."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from meadow_data.files.runs import Line

RANGE = r"([A-Za-z]{1,3})([1-9]\d{0,5}):([A-Za-z]{1,3})([1-9]\d{0,5})"


class CellRange(NamedTuple):
    """Lines count from 1, and columns from 0."""

    first: int
    last: int
    columns: range

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a range. Raises `ValueError` if the text is not one."""
        match = re.fullmatch(RANGE, text)
        if match is None:
            raise ValueError(f"{text} is not a range of cells")
        left, right = sorted((column_index(match[1]), column_index(match[3])))
        first, last = sorted((int(match[2]), int(match[4])))
        return cls(first, last, range(left, right + 1))

    def __str__(self) -> str:
        left = column_letters(self.columns[0])
        right = column_letters(self.columns[-1])
        return f"{left}{self.first}:{right}{self.last}"

    def shares_columns(self, other: "CellRange") -> bool:
        return self.columns.start < other.columns.stop and other.columns.start < self.columns.stop

    def moved_to(self, line: int) -> "CellRange":
        """Return the range of the same shape that begins on this line."""
        return self._replace(first=line, last=line + self.last - self.first)


def column_index(letters: str) -> int:
    """Return the index of a column from its letters: A is 0, and AA is 26."""
    from xlsxwriter.utility import xl_cell_to_rowcol

    return int(xl_cell_to_rowcol(f"{letters.upper()}1")[1])


def column_letters(index: int) -> str:
    from xlsxwriter.utility import xl_col_to_name

    return str(xl_col_to_name(index))


def cut(lines: Iterable[Line], columns: range) -> list[Line]:
    """Return the lines with only these columns."""
    padding = [""] * columns.stop
    return [(line, [*cells, *padding][columns.start : columns.stop]) for line, cells in lines]
