"""Find the header among a file's first rows, below any titles."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from meadow_data.common.display import shorten
from meadow_data.files.layout.text_header import first_row_holds
from meadow_data.files.runs import Line
from meadow_data.files.sheet import Unreadable
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_missing, is_value
from meadow_data.files.types.dates import read_datetime

Cells = Sequence[str]

_MOST_TITLE_ROWS = 40
MOST_HEADER_ROWS = 3
_YEAR = re.compile(r"(19|20)\d\d")
_PERIOD = re.compile(r"(19|20)\d\d([ -]?([QMHW]\d\d?|[A-Za-z]{3}|\d\d))?|Q\d[ -](19|20)\d\d")
_TIME_LABEL = re.compile(r"(?i)(time )?(date|time|period|year|quarter|month|day|datum)")
_TITLE_LABEL = re.compile(r"(?i)title|(series )?(name|description)")
# Survey tools put this under a question that has one answer, where others list their options.
_ONE_ANSWER = re.compile(r"(Open-Ended )?Response")
_UNIT = re.compile(r"[(\[].*[)\]]|[$€£¥%°‰].{0,8}(?<!\d)|-")


class Header(NamedTuple):
    """The range of rows that form a table's header. It is empty if there is no header."""

    start: int
    end: int
    """The rows before `start` are titles, and the data begins at `end`."""
    about: tuple[int, ...] = ()
    """The rows among them that describe the columns rather than name them."""
    is_in_doubt: bool = False

    @property
    def name_rows(self) -> list[int]:
        """Return the indexes of the header's rows that hold column names."""
        return [index for index in range(self.start, self.end) if index not in self.about]


def header_on(first: int, last: int, head: Sequence[Line]) -> Header:
    """Return the header that spans these line numbers. A `first` of 0 means no header."""
    if first == 0:
        return Header(0, 0)
    indexes = [index for index, (line_number, _) in enumerate(head) if first <= line_number <= last]
    if not indexes or head[indexes[0]][0] != first:
        raise Unreadable(
            f"has no row that begins on line {first}. Correct --header-row; NAME:{first} applies "
            "it to one file or sheet"
        )
    first_cells = [head[index][1][:1] for index in indexes[1:]]
    # Many rows that each have a label describe the columns, as a time series' codes and dates do.
    are_labelled = sum(map(any, first_cells)) > len(first_cells) / 2
    about = indexes[1:] if len(indexes) > MOST_HEADER_ROWS and are_labelled else []
    return Header(indexes[0], indexes[-1] + 1, tuple(about))


def filled(cells: Cells) -> int:
    """Return how many of the cells are not empty."""
    return len(cells) - cells.count("")


class FirstRows:
    """The first rows of a file, with their cells trimmed."""

    def __init__(self, rows: Sequence[Cells]) -> None:
        self._rows = rows
        self._filled_indexes = [index for index, cells in enumerate(rows) if any(cells)]
        multi_cell_rows = [rows[index] for index in self._filled_indexes if filled(rows[index]) > 1]
        body = multi_cell_rows or [rows[index] for index in self._filled_indexes]
        body = body[len(body) // 2 :]
        self._width = sorted(map(filled, body))[len(body) * 3 // 4] if body else 0
        self._body = [cells for cells in body if self._is_wide(cells)]
        self.typed: list[int] = []
        """The indexes of the columns of numbers and dates."""
        for index, column in enumerate(zip_longest(*self._body, fillvalue="")):
            present = [cell for cell in column if cell and not is_missing(cell)]
            if present and sum(map(is_value, present)) >= 0.6 * len(present):
                self.typed.append(index)

    def header(self, prefers_data: bool = False) -> Header:
        """Return the header's rows. With `prefers_data`, an ambiguous row of words is data."""
        usual = self._usual_header(prefers_data)
        return self._time_series_header(usual) or self._deep_header(usual) or usual

    def _time_series_header(self, usual: Header) -> Header | None:
        """Return the header of a time series that has rows of metadata, or None if it is not one.

        Statistics offices list a series' code, unit and release dates above its first period.
        """
        rows = self._rows
        dated = [index for index in self._filled_indexes if is_period(rows[index][0])]
        if len(dated) < 3:
            return None
        if sum(is_period(cells[0]) for cells in self._body) < 0.9 * len(self._body):
            return None
        end = dated[0]
        between = [rows[index] for index in self._filled_indexes if usual.end <= index < end]
        if not between or any(LOOSE_TOTAL_LABEL.fullmatch(cells[0]) for cells in between):
            return None
        label_above = rows[end - 1][0] if rows[end - 1] else ""
        if _TIME_LABEL.fullmatch(label_above) and len(between) < 4:
            return Header(end - 1, end)
        # The rows between may be data, such as an opening balance or payments that are pending.
        wide = [cells for cells in between if filled(cells) > 1]
        all_have_values = all(any(map(is_value, cells)) for cells in wide)
        has_repeated_label = len({cells[0] for cells in wide}) < len(wide)
        if all_have_values and (len(wide) == len(between) or has_repeated_label):
            return None
        titled = (
            index
            for index in self._filled_indexes
            if index < end and _TITLE_LABEL.fullmatch(rows[index][0])
        )
        start = next(titled, usual.start)
        return Header(start, end, tuple(range(start + 1, end)))

    def _deep_header(self, usual: Header) -> Header | None:
        """Return a header of many or sparse rows, or None if the usual one is all of it.

        It is every row above the first figures that has words over a column of figures.
        """
        rows = self._rows
        columns = [column for column in self.typed if column]
        naming: list[int] = []
        rows_of_figures = 0
        for index in self._filled_indexes[:_MOST_TITLE_ROWS]:
            cells = [rows[index][c] for c in columns if c < len(rows[index]) and rows[index][c]]
            if self._has_figures(cells, rows[index]):
                rows_of_figures += 1
                # One label and figure, such as "Budget,900", may stand above a header.
                if naming or rows_of_figures > 1 or filled(rows[index]) > 2:
                    break
            elif cells and (index >= usual.start or not self._is_preamble(index, usual)):
                if rows_of_figures and (len(cells) < max(2, len(columns)) or rows[index][0]):
                    break
                naming.append(index)
        has_usual = usual.end > usual.start
        start = min([*naming[:1], *([usual.start] if has_usual else [])], default=0)
        end = naming[-1] + 1 if naming else 0
        if has_usual:
            end = max(end, usual.end)
            is_one_odd_row = end > usual.end and len(columns) < 2 and bool(rows[end - 1][0])
            if (start, end) == (usual.start, usual.end) or is_one_odd_row:
                return None
        is_unit = end - start > 1 and are_units(rows[end - 1][1:])
        return Header(start, end, (end - 1,) if is_unit else ()) if naming else None

    @staticmethod
    def _has_figures(cells: Cells, row: Cells) -> bool:
        """Return whether these cells of a row are figures or marks for them, and not years."""
        values = [cell for cell in cells if is_value(cell)]
        years = [cell for cell in values if is_period(cell.removesuffix(".0"))]
        marks = sum(map(is_missing, cells))
        are_periods = 2 * len(years) > len(values) and (len(years) > 1 or not row[0])
        # A labelled row with one figure is data, however odd its other cells are.
        is_labelled_figure = bool(row[0]) and len(values) > len(years)
        are_most = 2 * (len(values) + marks) > len(cells)
        return (are_most or is_labelled_figure) and not are_periods

    def _is_preamble(self, index: int, usual: Header) -> bool:
        """Return whether a row above the usual header is one such as `Source:,ONS`."""
        if usual.end == usual.start:
            return False
        names = [name for name in self._rows[usual.start] if name]
        if len(set(names)) == len(names) >= self._width:
            return True
        cells = self._rows[index]
        is_a_pair = bool(cells[0]) and filled(cells) == 2 and bool(cells[1])
        between = self._rows[index + 1 : usual.start]
        has_title_between = any(filled(row) == 1 and row[0] for row in between)
        is_set_apart = bool(between) and not any(between[-1]) and bool(self._rows[usual.start][0])
        return is_a_pair or has_title_between or is_set_apart or cells[0].endswith(":")

    def _usual_header(self, prefers_data: bool) -> Header:
        wide = [index for index in self._filled_indexes if self._is_wide(self._rows[index])]
        wide = self._after_preamble(wide)
        if not wide:
            return Header(0, 0)
        first = wide[0]
        others = [row for row in self._rows[first + 1 :] if any(row) and row != self._rows[first]]
        verdict = "" if self.typed else first_row_holds(self._rows[first], others)
        if verdict == "probably names" and not prefers_data:
            return Header(first, first + 1, is_in_doubt=True)
        if verdict != "names" and (verdict or self._is_data(self._rows[first], others)):
            above = self._rows[first - 1] if first else []
            is_short_header = filled(above) > 1 or (any(above) and not above[0])
            is_in_doubt = verdict.startswith("probably") and not is_short_header
            start = first - 1 if is_short_header else first
            return Header(start, first, is_in_doubt=is_in_doubt)
        start = first - 1 if self._has_group_row_above(first) else first
        end = first + 1
        while end - start < MOST_HEADER_ROWS and self._continues_header(end):
            end += 1
        last = self._rows[end - 1]
        is_unit = end - start > 1 and (are_units(last) or (filled(last) == 1 and not last[0]))
        return Header(start, end, (end - 1,) if is_unit else ())

    def is_like_data(self, cells: Cells) -> bool:
        """Return whether the row is wide, and has several numbers or dates where data does."""
        values = [cell for cell in self._typed_cells(cells) if is_value(cell)]
        return self._is_wide(cells) and len(values) > 1

    def _is_wide(self, cells: Cells) -> bool:
        return filled(cells) > self._width / 2

    def _typed_cells(self, cells: Cells) -> list[str]:
        return [cells[index] for index in self.typed if index < len(cells) and cells[index]]

    def _words(self, cells: Cells) -> list[str]:
        """Return the cells that hold words where the rows below have numbers or dates."""
        return [
            cell for cell in self._typed_cells(cells) if not is_value(cell) and not is_missing(cell)
        ]

    def _after_preamble(self, wide: list[int]) -> list[int]:
        """Return the indexes of the wide rows, without those of a preamble above the header.

        Lines such as "Source:,ONS" can be as wide as a narrow table.
        """
        rows = self._rows
        for position, index in enumerate(wide[1:_MOST_TITLE_ROWS], 1):
            cells = rows[index]
            before = [rows[earlier] for earlier in wide[:position]]
            if cells in before:
                break
            names_typed_columns = bool(self.typed) and len(self._words(cells)) == len(self.typed)
            is_set_apart = not any(rows[index - 1])
            is_wider = max(map(filled, before)) < filled(cells) >= self._width
            are_labels = all(re.search(r"^#|:$|: ", next(filter(None, row))) for row in before)
            has_no_data = not any(map(self.is_like_data, before))
            if not self.typed:
                is_header = are_labels or (is_set_apart and is_wider)
            else:
                is_header = names_typed_columns and (
                    are_labels
                    or (is_set_apart and position * 2 < len(wide))
                    or (is_wider and has_no_data and len(self.typed) > 1)
                    or (self._width == 1 and all(map(self._words, before)))
                )
            if is_header:
                return self._after_preamble(wide[position:])
        return wide

    def _is_data(self, cells: Cells, others: Sequence[Cells]) -> bool:
        values = [cell for cell in self._typed_cells(cells) if is_value(cell)]
        if len(self._words(cells)) >= max(1, len(values)):
            return False
        if not values:
            # A name such as x or NA is also a mark for a missing figure.
            return bool(self._typed_cells(cells)) and all(
                any(cell in row for row in others) for cell in self._typed_cells(cells)
            )
        votes = [_names_periods(values, self._typed_cells(row)) for row in others[:5]]
        return sum(votes) * 2 < max(1, len(votes))

    def _has_group_row_above(self, index: int) -> bool:
        """Return whether the row above has names that each span several columns of this row."""
        above = self._rows[index - 1] if index else []
        cells = self._rows[index]
        names = [cell for cell in cells if cell]
        return any(above[1:]) and len(set(names)) < len(names)

    def _continues_header(self, index: int) -> bool:
        """Return whether this row is a further row of the header, such as a row of units.

        Words in just one column are more likely an odd value.
        """
        # Some surveys put each question's text under the names, and then its ids as JSON.
        if any(
            row and all(cell.startswith('{"') for cell in row)
            for row in self._rows[index : index + 2]
        ):
            return len(self._rows[index]) > 1
        if index + 1 >= len(self._rows) or self._rows[index] == self._rows[index - 1]:
            return False
        cells = self._rows[index]
        words = self._words(cells)
        if words and (are_units(cells) or (not cells[0] and len(words) == filled(cells))):
            return True
        if self._lists_years(index) or self._lists_options(index):
            return True
        if not words or len(words) < len(self._typed_cells(cells)):
            return False
        if len(words) == filled(cells) == 1 and cells[0]:
            return False
        return len(words) > 1 and len(self._body) > 1

    def _lists_options(self, index: int) -> bool:
        """Return whether the row has a survey's options, and lacks the id that respondents have."""
        cells = self._rows[index]
        above = self._rows[index - 1]
        has_no_id = not any(cells[:1]) and all(row[0] for row in self._body)
        options = [
            column
            for column, (cell, name) in enumerate(zip(cells, above, strict=False))
            if cell and not name
        ]
        is_chosen = any(
            row[column : column + 1] == cells[column : column + 1]
            for column in options
            for row in self._body
        )
        return has_no_id and (
            is_chosen or len(options) > 1 or any(map(_ONE_ANSWER.fullmatch, cells))
        )

    def _lists_years(self, index: int) -> bool:
        """Return whether the row is years with no label, under names that span several columns."""
        cells = self._rows[index]
        below = self._rows[index + 1]
        years = [cell for cell in cells if cell]
        is_all_years = len(years) > 1 and all(map(is_period, years))
        return is_all_years and not cells[0] and not all(map(is_period, self._typed_cells(below)))


def is_period(cell: str) -> bool:
    """Return whether the cell is a date, a time or a period such as 2024 or 2024 Q1."""
    return bool(_PERIOD.fullmatch(cell) or read_datetime(cell))


def _names_periods(values: list[str], below: list[str]) -> bool:
    """Return whether the values name columns, as in `country,2022,2023` or `age,0,1,2`.

    They do only if the row below is not such a sequence too.
    """

    def are_periods(cells: list[str]) -> bool:
        if all(_YEAR.fullmatch(cell) for cell in cells) or all(map(read_datetime, cells)):
            return len(set(cells)) == len(cells)
        if len(cells) < 3 or not all(cell.isdecimal() for cell in cells):
            return False
        return {int(b) - int(a) for a, b in pairwise(cells)} == {1}

    if not are_periods(values):
        return False
    values_below = [cell for cell in below if is_value(cell)]
    return not (values_below and are_periods(values_below))


def are_units(cells: Cells) -> bool:
    """Return whether every cell that is not empty is a unit, such as "(kg)" or "%"."""
    return all(_UNIT.fullmatch(cell) and not is_value(cell) for cell in cells if cell)


def names_and_comments(header: Header, rows: Sequence[Cells]) -> tuple[list[str], dict[int, str]]:
    """Return the column names, and comments by column index from the header's other rows."""
    comments = defaultdict(list)
    for cells in (rows[index] for index in header.about):
        is_of_units = are_units(cells)
        label = f"{cells[0].rstrip(': ')}: " if cells and cells[0] else ""
        for index, cell in enumerate(cells):
            if cell.strip("-") and (index or is_of_units):
                comments[index].append(f"in {cell.strip('()[]')}" if is_of_units else label + cell)
    names = _column_names([rows[index] for index in header.name_rows])
    return names, {index: shorten("; ".join(parts), 240) for index, parts in comments.items()}


def _column_names(rows: Sequence[Cells]) -> list[str]:
    """Join the header's rows into one name for each column.

    A name in an upper row also applies to the empty cells to its right.
    """
    rows = [row for row in rows if any(row)] or rows
    spans = [""] * len(rows)
    names = []
    for column, parts in enumerate(zip_longest(*rows, fillvalue="")):
        written = [level for level, part in enumerate(parts) if part]
        # A new name ends the spans below it, and the first column's name spans nothing.
        first = written[0] if written else len(parts)
        inherited = [""] * first if column == 1 and len(rows) > MOST_HEADER_ROWS else spans[:first]
        spans = [*inherited, *parts[first:]]
        levels = spans if written else []
        if any(levels[:-1]) and _ONE_ANSWER.fullmatch(levels[-1]):
            levels = levels[:-1]
        name = " ".join(dict.fromkeys(filter(None, levels)))
        names.append(" ".join(name.split()))
        if written and not parts[-1] and column == 0:
            spans = [""] * len(rows)
    return names
