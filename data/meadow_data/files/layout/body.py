"""The rows under a table's header, read as labels and figures so that they can be added up."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from meadow_data.common.words import name_words, word_set
from meadow_data.files.layout.labels import label_of
from meadow_data.files.runs import Line
from meadow_data.files.types.cells import is_missing
from meadow_data.files.types.dates import read_datetime
from meadow_data.files.types.numbers import read_figure

Matrix = NDArray[np.float64]

_YEAR = re.compile(r"(1[89]|20)\d\d(\.0)?")
_CODE_NAMES = word_set("id code zip postcode fips naics sku rank")
_COUNTING_NAMES = word_set("count of")
_ROWS_SAMPLED = 200
_MOST_FIGURE_COLUMNS = 60
_FLOAT_NOISE = 1e-12


class Body:
    """A table's rows without the empty ones. Everything here is indexed by a row's position."""

    def __init__(self, lines: Sequence[Line], header: Sequence[str], decimal: str = "") -> None:
        """`decimal` is "point" or "comma" if the decimal mark is known."""
        self.width = max([len(header), *(len(cells) for _, cells in lines)])
        self.header = [*header, *[""] * (self.width - len(header))]
        self.lines = [number for number, _ in lines]
        self._raw = [cells for _, cells in lines]
        self.rows = [
            [*map(str.strip, cells), *[""] * (self.width - len(cells))] for cells in self._raw
        ]
        self._marks = {
            column: mark
            for column in range(self.width)
            if (mark := self._decimal_mark_of(column, decimal))
        }
        self.figure_columns = [*self._marks][:_MOST_FIGURE_COLUMNS]
        self.label_columns = [column for column in range(self.width) if column not in self._marks]

    def __len__(self) -> int:
        return len(self.rows)

    def _decimal_mark_of(self, column: int, known: str) -> str | None:
        """Return the column's decimal mark, or None if it holds words, dates, years or codes."""
        sampled = self.rows[:: len(self.rows) // _ROWS_SAMPLED + 1]
        cells = [row[column] for row in sampled if row[column] and not is_missing(row[column])]
        words = name_words(self.header[column])
        is_named_as_code = words and words[-1] in _CODE_NAMES and _COUNTING_NAMES.isdisjoint(words)
        years = sum(bool(_YEAR.fullmatch(cell)) for cell in cells)
        if not cells or is_named_as_code or (column < 3 and years > 0.7 * len(cells)):
            return None
        counts = {
            mark: sum(read_figure(cell, mark) is not None for cell in cells)
            for mark in ([known] if known else ["point", "comma"])
        }
        best = max(counts, key=counts.__getitem__)
        return best if 2 * counts[best] >= len(cells) else None

    @cached_property
    def _parsed(self) -> Matrix:
        missing = (np.nan, 0.0, 0.0)
        marks = [(column, self._marks[column]) for column in self.figure_columns]
        cells = [[read_figure(row[at], mark) or missing for at, mark in marks] for row in self.rows]
        parsed = np.array(cells, dtype=float).reshape(len(self), len(marks), 3)
        # Two columns with the same figures are no more evidence than one.
        distinct = {parsed[:, index, 0].tobytes(): index for index in range(len(marks))}
        return parsed[:, sorted(distinct.values())]

    @cached_property
    def figures(self) -> Matrix:
        """The figures by row and column, with 0 where there is none."""
        return np.nan_to_num(self._parsed[:, :, 0])

    @cached_property
    def is_present(self) -> NDArray[np.bool_]:
        return ~np.isnan(self._parsed[:, :, 0])

    @cached_property
    def rounding(self) -> Matrix:
        """How far each figure may be from the true one: half of its last digit."""
        return np.maximum(self._parsed[:, :, 1] / 2, _FLOAT_NOISE * np.abs(self.figures))

    @cached_property
    def steps(self) -> Matrix:
        """The place of each figure's last digit that is not 0, such as 100 for 1,200."""
        steps = np.maximum(self._parsed[:, :, 2], _FLOAT_NOISE * np.abs(self.figures))
        return np.where(self.figures == 0, np.inf, steps)

    @cached_property
    def with_figures(self) -> list[int]:
        """The rows that have any figure."""
        return [int(row) for row in np.flatnonzero(self.is_present.any(axis=1))]

    def texts(self, row: int) -> list[str]:
        """Return the row's cells that are neither empty nor in a column of figures."""
        return [cell for column in self.label_columns if (cell := self.rows[row][column])]

    def label(self, row: int) -> str:
        """Return the row's first words or, if it has none, its first year, date or code."""
        return label_of(self.rows[row]) or next(iter(self.texts(row)), "")

    def indent(self, row: int) -> int:
        """Return how far the row's first text is set in, by spaces or by empty cells."""
        for column in self.label_columns:
            if self.rows[row][column]:
                raw = self._raw[row][column]
                return 100 * column + len(raw) - len(raw.lstrip(" .\u00a0\t\u3000"))
        return 0

    def is_dated(self, row: int) -> bool:
        """Return whether the row has a date, as a record of an event does."""
        return any(map(read_datetime, self.texts(row)))

    def has_only_words(self, row: int) -> bool:
        """Return whether the row has one text, and not even a mark for a missing figure."""
        cells = self.rows[row]
        return len(cells) - cells.count("") == 1 and bool(self.texts(row))

    def has_words_for_figures(self, row: int) -> bool:
        """Return whether the row has no figure, and words where the other rows have figures."""
        cells = (self.rows[row][column] for column in self.figure_columns)
        has_words = any(cell and not is_missing(cell) for cell in cells)
        return has_words and not self.is_present[row].any()

    def follows_a_gap(self, row: int) -> bool:
        """Return whether an empty line comes before the row."""
        line_breaks = sum(cell.count("\n") for cell in self._raw[row - 1]) if row else 0
        return row > 0 and self.lines[row] > self.lines[row - 1] + 1 + line_breaks
