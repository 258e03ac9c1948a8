"""Ties each figure of a sentence to the cells that it can stand for, given the names around it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple

from meadow_data.common.months import MONTHS
from meadow_data.common.words import name_words, word_set
from meadow_data.query.results import Result, Unit
from meadow_data.summaries.columns import ResultColumn, total_rows
from meadow_data.summaries.result_digest import digest
from meadow_data.summaries.sourcing import sign_fits, value_and_tolerance

Span = tuple[int, int]

_PHRASE_END = re.compile(
    r"[,;:(]\s|\s\(|\s(?=(and|but|while|whereas|against|than|versus|vs|to|from|compared)\b)"
)
_TURNS_TO_THE_WHOLE = re.compile(r"(?i)[;:]|\d|\b(total\w*|all|overall|together|combined|of)\b")
_POINTS = re.compile(r"(?i)[ -](percentage[ -])?(points?|pp)\b")
_WORD_BEFORE = re.compile(r"(\w+)(\s(of|was|is|were|are)|:)\s[$€£]?$")
_FILLER = word_set("of in the a per to and total sum count number n pct percent amount value")
_MOST_COLUMNS_PAIRED = 3


class Table:
    """A result, with the columns that name its rows and those that hold figures."""

    def __init__(self, view: str, result: Result) -> None:
        self.view = view
        self.result = result
        columns = ResultColumn.all_of(result)
        self.numbers = [column for column in columns if column.is_number]
        self.measures = [column for column in columns if column.is_measure]
        self.keys = [column for column in columns if not column.is_measure]
        self.totals = total_rows(result)
        self.rows = [row for row in range(len(result.rows)) if row not in self.totals]
        self.time = next((key for key in self.keys if key.is_time), None)

    def cell(self, row: int, column: ResultColumn) -> "Cell | None":
        value = column.numbers[row]
        return None if value is None else Cell(value, self, row, column)

    @cached_property
    def sums(self) -> "list[Cell]":
        """The total of each column that adds up. It has no row."""
        totals = digest(self.result, 0).totals if not self.result.truncated else {}
        return [Cell(totals[c.place], self, None, c) for c in self.measures if c.place in totals]

    @cached_property
    def cells(self) -> "list[Cell]":
        every = (self.cell(row, c) for row in range(len(self.result.rows)) for c in self.numbers)
        return [*filter(None, every), *self.sums]

    def line(self, row: int | None) -> "list[Cell]":
        """Return the figures of a row, or the totals for None."""
        if row is None:
            return self.sums
        return [*filter(None, (self.cell(row, column) for column in self.measures))]


class Cell(NamedTuple):
    value: float
    table: Table
    row: int | None
    column: ResultColumn


class Reading(NamedTuple):
    """What a figure stands for: a cell or, with `other`, the gap or ratio between two."""

    cell: Cell
    other: Cell | None = None


class Mention(NamedTuple):
    start: int
    end: int
    readings: Sequence[Reading]
    text: str
    """The figure as it is to be shown."""


class Named(NamedTuple):
    """A place in a sentence that names some rows, by their value in a key column."""

    start: int
    end: int
    table: Table
    key: ResultColumn
    rows: frozenset[int]


class Sentence:
    """One sentence about some results: the rows and columns that it names, and its figures."""

    def __init__(self, text: str, tables: Sequence[Table]) -> None:
        self.text = text
        self.tables = tables
        found = [name for table in tables for name in _names_in(text, table)]
        self.names = sorted(
            (name for name in found if not any(_is_within(name, other) for other in found)),
            key=lambda name: name.start,
        )
        self._cuts = [0, *(cut.end() for cut in _PHRASE_END.finditer(text)), len(text) + 1]

    def names_in(self, span: Span, table: Table) -> list[Named]:
        return [n for n in self.names if span[0] <= n.start < span[1] and n.table is table]

    def columns_in(self, span: Span, table: Table) -> list[ResultColumn]:
        """Return the measures that this part of the text names best, by words of their own."""
        words = {_stem(word) for word in name_words(self.text[span[0] : span[1]])}
        named = [{_stem(word) for word in name_words(c.name)} for c in table.measures]
        common = set.intersection(*named) if named[1:] else set()
        own = [(one - common - _FILLER) or one for one in named]
        sizes = [len(one) if one <= words else 0 for one in own]
        best = max(sizes, default=0)
        return [c for c, size in zip(table.measures, sizes, strict=True) if size == best > 0]

    def readings_of(self, token: re.Match[str], quoted: Sequence[Cell]) -> list[Reading]:
        """Return what a figure can stand for. `quoted` are the cells that other figures are."""
        value, tolerance = value_and_tolerance(token)
        is_share = "%" in token[0] or "cent" in token[0]
        is_points = _POINTS.match(self.text, token.end()) is not None

        def fits(number: float) -> bool:
            return abs(abs(number) - value) <= tolerance

        plain = [
            Reading(cell)
            for table in self.tables
            for cell in table.cells
            for number in _as_written(cell, is_share, is_points)
            if fits(number) and sign_fits(number, token) and self.may_mean(cell, token.span())
        ]
        if plain:
            return plain
        pairs = [*permutations(quoted, 2), *self._pairs(token.span())]
        return [
            Reading(*pair) for pair in pairs if any(map(fits, _between(*pair, is_share, is_points)))
        ]

    def may_mean(self, cell: Cell, span: Span) -> bool:
        """Return whether the names around a figure allow it to be this cell."""
        phrase = self._phrase(span[0])
        for key in cell.table.keys:
            near = self._nearest_names(phrase, cell.table, key)
            if cell.row is None or cell.row in cell.table.totals:
                parts = (name for name in near if name.rows - cell.table.totals and not key.is_time)
                between = (self.text[name.end : span[0]] for name in parts if name.end <= span[0])
                if any(not _TURNS_TO_THE_WHOLE.search(words) for words in between):
                    return False
            elif near and not any(cell.row in name.rows for name in near):
                return False
        return not self._is_called_another_column(cell, span[0])

    def _is_called_another_column(self, cell: Cell, start: int) -> bool:
        """Return whether the figure follows, as in "a budget of", the name of another measure."""
        before = _WORD_BEFORE.search(self.text[:start])
        if before is None or cell.column not in cell.table.measures:
            return False
        named = self.columns_in(before.span(1), cell.table)
        nearby = name_words(self.text[before.start() : self._phrase(start)[1]])
        is_its_own = not {*map(_stem, nearby)}.isdisjoint(map(_stem, name_words(cell.column.name)))
        return bool(named) and not is_its_own

    def _nearest_names(self, phrase: Span, table: Table, key: ResultColumn) -> list[Named]:
        """Return the key's values in the phrase or, failing that, those that came before it."""
        own = [name for name in self.names if name.table is table and name.key is key]
        within = [name for name in own if phrase[0] <= name.start < phrase[1]]
        earlier = [name for name in own if name.start < phrase[0]]
        # In "fell in March, from 120", the second figure is of another time.
        is_a_reference = re.match(
            r"(from|than|against|versus|vs|compared)\b", self.text[phrase[0] :]
        )
        if within or (is_a_reference and (key.is_time or len(table.measures) == 1)):
            return within
        if self.text.startswith("to ", phrase[0]):
            return earlier
        return earlier[-1:]

    def _phrase(self, position: int) -> Span:
        end = next(cut for cut in self._cuts if cut > position)
        return max(cut for cut in self._cuts if cut <= position), end

    def _pairs(self, span: Span) -> Iterator[tuple[Cell, Cell]]:
        """Yield the few pairs that a figure may compare, though the sentence quotes neither.

        Among all pairs of cells, almost any figure would find a match.
        """
        for table in self.tables:
            named = {row for name in self.names if name.table is table for row in name.rows}
            few = table.rows if len(table.rows) < 3 else sorted(named)[:4]
            sizes = [column for column in table.measures if not is_a_change(column)]
            for row in (*few, *table.totals, None) if len(sizes) <= _MOST_COLUMNS_PAIRED else ():
                cells = [c for c in table.line(row) if c.column in sizes]
                if cells and self.may_mean(cells[0]._replace(column=_NO_COLUMN), span):
                    yield from permutations(cells, 2)
            for column in sizes if len(few) == 2 else ():
                yield from permutations(filter(None, (table.cell(r, column) for r in few)), 2)
            for whole in table.sums if len(sizes) <= _MOST_COLUMNS_PAIRED else ():
                parts = filter(None, (table.cell(row, whole.column) for row in few))
                yield from ((part, whole) for part in parts if self.may_mean(part, span))


_NO_COLUMN = ResultColumn("", [])
_CHANGES = word_set("change diff difference delta variance var gap growth effect lift uplift vs")


def is_a_change(column: ResultColumn) -> bool:
    """Return whether the column is the gap between two figures, so that its sign is a direction."""
    is_in_points = column.unit in (Unit.POINTS, Unit.FRACTION_POINTS)
    return is_in_points or not _CHANGES.isdisjoint(name_words(column.name))


def operands_of(cell: Cell) -> Reading | None:
    """Return the two cells of its row whose difference or relative change this cell is."""
    others = [other for other in cell.table.line(cell.row) if other.column is not cell.column]
    for pair in combinations([one for one in others if not is_a_change(one.column)], 2):
        for first, second in (pair, pair[::-1]):
            gap = first.value - second.value
            ratio = gap / second.value if second.value else math.nan
            forms = (gap, 100 * gap, ratio, 100 * ratio)
            if any(math.isclose(cell.value, form, rel_tol=0.01) for form in forms):
                return Reading(first, second)
    return None


def _as_written(cell: Cell, is_share: bool, is_points: bool) -> Sequence[float]:
    """Return the numbers that a sentence may give for this cell."""
    column = cell.column
    is_in_points = column.unit in (Unit.POINTS, Unit.FRACTION_POINTS)
    if not (is_share or is_points):
        return [cell.value]
    if column.unit.scale:
        return [cell.value * column.unit.scale] if is_in_points == is_points else []
    return [100 * cell.value, cell.value] if column.is_measure else []


def _between(first: Cell, second: Cell, is_share: bool, is_points: bool) -> Sequence[float]:
    gap = first.value - second.value
    if is_points:
        scale = first.column.unit.scale
        return [gap * scale] if scale else [gap, 100 * gap]
    if not second.value:
        return [] if is_share else [gap]
    if is_share:
        return [100 * gap / second.value, 100 * first.value / second.value]
    return [gap, first.value + second.value, first.value / second.value]


def _names_in(text: str, table: Table) -> Iterator[Named]:
    lowered = text.lower()
    for key in table.keys:
        rows_by_name: dict[str, set[int]] = {}
        for row in range(len(key.values)):
            for name in _ways_to_name(key, row):
                rows_by_name.setdefault(name, set()).add(row)
        for name, rows in rows_by_name.items():
            for match in _places(name, text if len(name) < 4 else lowered):
                yield Named(*match.span(), table, key, frozenset(rows))


def _places(name: str, text: str) -> Iterator[re.Match[str]]:
    """A short name must keep its case, or "US" would be found in "us"."""
    name = name if len(name) < 4 else name.lower()
    if name in text:
        yield from re.finditer(rf"(?<![\w.,-]){re.escape(name)}(?![\w%]|[.,-]\d)", text)


def _ways_to_name(key: ResultColumn, row: int) -> Iterator[str]:
    spoken = key.spoken[row]
    if key.is_number and not (key.is_time and len(spoken) == len("1997")):
        yield f"{key.words.split()[0]} {spoken}"
        return
    yield from (spoken, key.labels[row], spoken.replace("_", " "))
    month = spoken.partition(" ")[0]
    if key.is_time and month in MONTHS:
        yield month


def _is_within(name: Named, other: Named) -> bool:
    is_longer = other.end - other.start > name.end - name.start
    return is_longer and other.start <= name.start and name.end <= other.end


def _stem(word: str) -> str:
    """Return a word's start, so that "Nov" matches "November", and "budgeted" "budget"."""
    is_a_month = any(month.lower().startswith(word) for month in MONTHS) and len(word) > 2
    return word[:3] if is_a_month else word[:6]


def tables_of(results: Mapping[str, Result]) -> list[Table]:
    return [Table(view, result) for view, result in results.items() if result.rows]
