"""A table on its way in from a file: rows of text, and what has been noticed so far."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from meadow_data.files.options import ReadOptions
from meadow_data.sql.schema import Remark

Line = tuple[int, list[str]]
"""Where a row begins in its file, and its cells."""

MOST_COLUMNS = 5_000


class Unreadable(Exception):
    """The message goes on from the file's name."""


class FormatTraits(NamedTuple):
    """What the format itself says about how values are written."""

    place: str = "line"
    delimiter: str = ""
    is_typed: bool = False
    """Numbers were stored as numbers, and so have a decimal point here."""


@dataclass
class Sheet:
    name: str
    """Empty if the file holds only one."""
    options: ReadOptions
    traits: FormatTraits
    remarks: list[Remark] = field(default_factory=list)
    lines: Iterator[Line] = field(default_factory=lambda: iter(()))
    header: list[str] | None = None
    """If the format has names of its own. It may grow as the lines are read."""
    comments: dict[int, str] = field(default_factory=dict)
    nested: set[int] = field(default_factory=set)
    """The columns whose cells are JSON."""
    quoted: set[int] = field(default_factory=set)
    """The columns whose cells the format holds as text, though they look like values."""

    fractional: set[int] = field(default_factory=set)
    """The columns in which the format holds a fraction as a number, and so with a point."""

    def note(self, text: str, columns: Iterable[str] = (), is_doubt: bool = False) -> None:
        self.remarks.append(Remark(text, tuple(columns), is_doubt))

    def places(self, numbers: Sequence[int], count: int = 0) -> str:
        """Name some lines or rows, as in "lines 3, 4, 9 and 12 more"."""
        more = max(count, len(numbers)) - len(numbers[:3])
        listed = ", ".join(f"{number:,}" for number in numbers[:3])
        word = self.traits.place + ("s" if len(numbers) > 1 or more > 0 else "")
        return f"{word} {listed}" + (f" and {more:,} more" if more > 0 else "")
