"""A sheet's lines as they are written, for the user or a model to look at."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from meadow_data.common.hashing import digest
from meadow_data.files.finding import DataFile
from meadow_data.files.layout.data_rows import tables_in
from meadow_data.files.options import ReadOptions, Settled
from meadow_data.files.readers.opening import explaining_errors, sheets_of
from meadow_data.files.runs import Line, RowQueue
from meadow_data.files.sheet import Sheet

MOST_LINES = 2_000


class RawSheet(NamedTuple):
    file: str
    sheet: Sheet
    lines: list[Line]
    """Its first lines, the empty ones included."""
    is_whole: bool

    @classmethod
    def read(cls, file: DataFile, name: str, options: ReadOptions) -> Self | None:
        """Return the named sheet, or None if the file is not a grid of cells."""
        if file.kind in ("parquet", "delta", "json"):
            return None
        with explaining_errors(file):
            for sheet in sheets_of(file, options):
                if not name or sheet.name == name:
                    lines = RowQueue(sheet.lines).peek(MOST_LINES + 1)
                    return cls(file.name, sheet, lines[:MOST_LINES], len(lines) <= MOST_LINES)
        return None

    @property
    def filled_lines(self) -> dict[int, list[str]]:
        """Return the cells of each line that has any, by the line's number."""
        return {line: cells for line, cells in self.lines if any(map(str.strip, cells))}

    @property
    def width(self) -> int:
        """Return the number of columns up to the last that has any cell."""
        used = (at for _, cells in self.lines for at, cell in enumerate(cells, 1) if cell.strip())
        return max(used, default=1)

    @property
    def digest(self) -> str:
        return digest(ascii(self.filled_lines), 10)

    def tables(self, settled: Sequence[Settled]) -> Iterator[Sheet]:
        """Yield each table with its lines marked, as it would be read with these saved answers."""
        options = replace(self.sheet.options, settled=tuple(settled))
        sheet = Sheet(self.sheet.name, options, self.sheet.traits, lines=iter(self.lines))
        for reader in tables_in(sheet):
            list(reader.batches())
            yield reader.sheet
