"""A table while it is being read from a file: its rows of text, and the notes made so far."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from meadow_data.files.options import ReadOptions
from meadow_data.files.runs import CleanChunk, Line
from meadow_data.limits import CELL_LENGTH
from meadow_data.sql.schema import MarkedLine, Remark

MOST_COLUMNS = 5_000


class Unreadable(Exception):
    """A file cannot be read. The message is a sentence without its subject, the file's name."""


class RowTooLong(Unreadable):
    def __init__(self) -> None:
        super().__init__(
            f"has a row that is over the limit of {CELL_LENGTH // 10**6} MB. Take that row out"
        )


class FormatTraits(NamedTuple):
    """What the format itself says about how values are written."""

    row_noun: str = "line"
    """What messages call a position in the file: "line", "row" or "record"."""
    delimiter: str = ""
    is_typed: bool = False
    """Whether the format stores numbers as numbers, so that their text has a decimal point."""


@dataclass
class Sheet:
    """One grid of cells: a text file, a workbook's sheet or a list of JSON records."""

    name: str
    """The sheet's name, which is empty if the file holds only one."""
    options: ReadOptions
    traits: FormatTraits
    remarks: list[Remark] = field(default_factory=list)
    lines: Iterator[Line | CleanChunk] = field(default_factory=lambda: iter(()))
    header: list[str] | None = None
    """The column names, or None until they are found. JSON's may grow as the lines are read."""
    comments: dict[int, str] = field(default_factory=dict)
    nested: set[int] = field(default_factory=set)
    """The columns whose cells are JSON."""
    quoted: set[int] = field(default_factory=set)
    """The columns whose cells the format holds as text, though they look like values."""
    fractional: set[int] = field(default_factory=set)
    """The columns in which the format holds a fraction as a number, and so with a point."""
    first_day: date = date(1899, 12, 30)
    """The day that a spreadsheet's numbers for days count from."""
    is_plain_json: bool = False
    """Whether DuckDB can read these records directly from the file."""

    marked: list[MarkedLine] = field(default_factory=list)
    """The lines that are not data, as far as they have been read."""
    doubted_lines: set[int] = field(default_factory=set)
    """The lines that a doubt is about."""
    added_columns: dict[int, str] = field(default_factory=dict)
    """The columns that its layout adds after the header's, by index."""
    fields: list[tuple[str, str]] = field(default_factory=list)
    """The labels and values in its titles and notes."""

    @property
    def names(self) -> list[str]:
        """Return the header's names, and then those of the added columns."""
        names = [*(self.header or ())]
        width = max(self.added_columns, default=-1) + 1
        return names + [self.added_columns.get(index, "") for index in range(len(names), width)]

    def note(
        self,
        code: str,
        text: str,
        columns: Iterable[str] = (),
        is_doubt: bool = False,
        spoils_order: bool = False,
        guess: str = "",
        data: Iterable[object] = (),
    ) -> None:
        """Add a `Remark` about how the sheet was read. The arguments are its fields."""
        about = tuple(map(str, data))
        self.remarks.append(
            Remark(code, text, tuple(columns), is_doubt, spoils_order, guess, about)
        )

    def describe_lines(self, numbers: Sequence[int]) -> str:
        """Return these line or row numbers as words, such as "lines 3, 4, 9 and 12 more"."""
        listed = ", ".join(f"{number:,}" for number in numbers[:3])
        word = self.traits.row_noun + ("s" if len(numbers) > 1 else "")
        more = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
        return f"{word} {listed}" + more
