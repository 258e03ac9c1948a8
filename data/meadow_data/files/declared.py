"""Prove a layout that a model has declared, and turn it into the choices that memory keeps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from meadow_data.files.layout.body import Body
from meadow_data.files.layout.header import filled
from meadow_data.files.layout.placed import names_at, split
from meadow_data.files.layout.ranges import CellRange
from meadow_data.files.layout.stated import UNSURE, choices_for
from meadow_data.files.layout.sums import bears_out, fit_of
from meadow_data.files.layout.totals import SURE, TotalFinder
from meadow_data.files.options import Choice, Settled
from meadow_data.files.raw_sheet import RawSheet
from meadow_data.files.runs import Line
from meadow_data.files.settled import with_choice
from meadow_data.files.sheet import Unreadable
from meadow_data.files.types.cells import is_value
from meadow_data.sql.schema import LineKind

_MOST_ROUNDS = 4


class DeclaredTotal(NamedTuple):
    """A line that is said to be worked out from others."""

    line: int
    method: str
    """One of "sum", "average" and "difference". A difference is the first part less the rest."""
    parts: Sequence[int]


@dataclass
class DeclaredTable:
    """One table of a sheet. A line under its header that is not listed is data."""

    header: CellRange
    totals: list[DeclaredTotal] = field(default_factory=list)
    headings: set[int] = field(default_factory=set)
    notes: set[int] = field(default_factory=set)
    filled_down: set[int] = field(default_factory=set)
    """The columns in which an empty cell repeats the one above, by their index in the sheet."""
    numbers: set[int] = field(default_factory=set)
    """The columns that hold numbers."""


class Disproved(Exception):
    """The sheet's cells contradict the layout. The message says how, and quotes no cell."""


def proved(raw: RawSheet, tables: Sequence[DeclaredTable]) -> list[Settled]:
    """Return a record for each table, with which the sheet is read as declared.

    A total that the figures do not bear out stays as data, with a doubt. Raises `Disproved` if
    the layout would lose figures.
    """
    if not tables:
        raise Disproved("it names no table")
    by_header = {table.header: table for table in tables}
    regions, left_out = split(raw.lines, [*by_header])
    if left_out or regions[0][0] is None:
        line = left_out[0] if left_out else regions[0][1][-1][0]
        raise Disproved(f"it leaves the figures on line {line} in no table")
    records = []
    wanted = []
    for header, lines in regions:
        assert header is not None
        table = by_header[header]
        is_alone = len(regions) == 1 and header.columns.start == 0
        names = _names(header, raw.lines)
        body = Body([line for line in lines if line[0] > header.last and any(line[1])], names)
        place = Choice("table_at", "", str(header).lower())
        if is_alone:
            place = Choice("header_row", "", f"{header.first}-{header.last}")
        choices = (place, *_column_choices(table, body))
        records.append(Settled(raw.file, tuple(names), tuple(sorted(choices))))
        wanted.append((dict(zip(body.lines, body.rows, strict=True)), _kinds(table, body)))
    return _with_line_kinds(raw, records, wanted)


def _names(header: CellRange, lines: Sequence[Line]) -> list[str]:
    try:
        return names_at(header, lines)
    except Unreadable:
        raise Disproved(f"line {header.first} is not there") from None


def _column_choices(table: DeclaredTable, body: Body) -> Iterator[Choice]:
    for index, column in enumerate(table.header.columns):
        name = body.header[index].lower()
        cells = [row[index] for row in body.rows]
        if not name or body.header.count(body.header[index]) > 1:
            continue
        if index in body.label_columns and "" in cells:
            yield Choice("fill_down", name, "yes" if column in table.filled_down else "no")
        figures = sum(map(is_value, cells))
        if column in table.numbers and 0 < figures < 0.95 * filled(cells):
            yield Choice("column_type", name, "number")


def _kinds(table: DeclaredTable, body: Body) -> dict[int, str]:
    """Return what each line is to be: as declared, unless the figures say otherwise."""
    rows = {line: row for row, line in enumerate(body.lines)}
    kinds: dict[int, str] = dict.fromkeys(rows, LineKind.DATA)
    for kind, lines in ((LineKind.HEADING, table.headings), (LineKind.NOTE, table.notes)):
        for line in lines & rows.keys():
            # A note may have a number, and a form's field has one figure.
            if body.is_present[rows[line]].sum() > (kind is LineKind.NOTE and body.width > 2):
                raise Disproved(f"it leaves the figures on line {line} in no table")
            kinds[line] = kind
    for line, method, parts in table.totals:
        own = [rows[part] for part in parts if part != line and rows.get(part) in body.with_figures]
        if line in rows and kinds[line] != LineKind.TOTAL:
            is_proved = bears_out(body, rows[line], own, method)
            kinds[line] = LineKind.TOTAL if is_proved else UNSURE
    finder = TotalFinder(body, (), (), has_titles=True)
    finder.find()
    for row, parts in finder.parts.items():
        is_called_one = kinds[body.lines[row]] == UNSURE
        if is_called_one or fit_of(body, row, parts).bits >= 2 * SURE:
            kinds[body.lines[row]] = LineKind.TOTAL
    if LineKind.DATA not in kinds.values():
        raise Disproved(f"the table at {table.header} has no rows")
    return kinds


def _with_line_kinds(
    raw: RawSheet,
    records: list[Settled],
    wanted: Sequence[tuple[Mapping[int, Sequence[str]], Mapping[int, str]]],
) -> list[Settled]:
    """Add a choice for each line that code reads otherwise, or doubts, until there is none."""
    stated: list[dict[int, str]] = [{} for _ in records]
    current = records
    for _ in range(_MOST_ROUNDS):
        sheets = [*raw.tables(current)]
        if len(sheets) != len(records):
            raise Disproved("the sheet holds other tables")
        before = sum(map(len, stated))
        current = []
        for sheet, record, (lines, kinds), own in zip(sheets, records, wanted, stated, strict=True):
            read = {marked.line: marked.kind for marked in sheet.marked}
            for line, kind in kinds.items():
                if read.get(line, LineKind.DATA) != kind or line in sheet.doubted_lines:
                    own[line] = str(kind)
            for choice in choices_for(own, lines):
                record = with_choice(record, choice)
            current.append(record)
        if sum(map(len, stated)) == before:
            break
    return current
