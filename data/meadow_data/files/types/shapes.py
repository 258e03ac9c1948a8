"""Summarize a column by its shapes: the forms of its cells, with 9 for every digit.

A column has few shapes, so each can be examined in Python however many rows there are.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import duckdb

from meadow_data.files.types.dates import read_datetime
from meadow_data.files.types.staging import StagedCells
from meadow_data.sql.names import literal

MOST_SHAPES = 5_000
_COLUMNS_AT_ONCE = 200
_MOST_SHORT_CUTS = 12
_LONGEST_KEY = 80
_DIGITS_ALIKE = str.maketrans("012345678", "9" * 9)
_SHORT_NUMBER = re.compile(r"(?:0-?9|-?9{1,9})([.,]9{1,6})?")


class Shape(NamedTuple):
    """One form of cell in a column, with how many cells have it."""

    key: str
    """The cell's text with 9 for each digit, and a 0 in front if its first digit is 0."""
    cells: int
    line: int
    """The first row that has it."""
    example: str

    @property
    def text(self) -> str:
        """Return a made-up cell of this shape."""
        return self.key[1:].replace("9", "0", 1) if self.key[0] == "0" else self.key

    @property
    def pattern_family(self) -> tuple[str, str]:
        """Return a regular expression for the cells that parse like this one, and their key."""
        short = _SHORT_NUMBER.fullmatch(self.key)
        # With three places, the digits before them tell a decimal mark from one for thousands.
        if short:
            fraction = short[1] or ""
            if len(fraction) != len(".999"):
                return r"-?(?:0|[1-9]\d{0,8})" + _as_pattern(fraction), f"9{fraction}"
        pattern = _as_pattern(self.key.removeprefix("0"))
        if re.match("0?-?9", self.key) and not read_datetime(self.text):
            pattern = pattern.replace(r"\d", "0" if self.key[0] == "0" else "[1-9]", 1)
        return pattern, self.key


def _as_pattern(key: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", key).replace("9", r"\d")


def _key_sql(cell: str) -> str:
    """Return SQL that computes the shape key of a cell."""
    digits_alike = f"left({cell}, {_LONGEST_KEY})"
    for digit in range(9):
        digits_alike = f"replace({digits_alike}, '{digit}', '9')"
    return (
        f"(CASE WHEN {cell} LIKE '0%' OR {cell} LIKE '-0%' THEN '0' ELSE '' END || {digits_alike})"
    )


def has_shape(cell: str, shapes: Sequence[Shape]) -> str:
    """Return a SQL condition that is true where the column named `cell` has one of these shapes."""
    words = [shape for shape in shapes if "9" not in shape.key and len(shape.key) < _LONGEST_KEY]
    by_pattern = [
        shape for shape in shapes if _SHORT_NUMBER.fullmatch(shape.key) or read_datetime(shape.text)
    ]
    others = [*{*shapes} - {*words, *by_pattern}]
    tests = [matches_family(cell, by_pattern)] if by_pattern else []
    for tested, listed in ((cell, words), (_key_sql(cell), others)):
        if listed:
            keys = ", ".join(sorted(literal(shape.key) for shape in listed))
            tests.append(f"{tested} IN ({keys})")
    return f"({' OR '.join(tests) or 'false'})"


def matches_family(cell: str, shapes: Sequence[Shape]) -> str:
    """Return a SQL condition that is true where `cell` matches any shape's `pattern_family`."""
    patterns = "|".join(shape.pattern_family[0] for shape in _one_per_family(shapes))
    return f"regexp_full_match({cell}, {literal(patterns)})"


def _one_per_family(shapes: Iterable[Shape]) -> list[Shape]:
    """Return one shape of each pattern family, the commonest family first."""
    whole = (shape for shape in shapes if len(shape.key) < _LONGEST_KEY)
    common = sorted(whole, key=lambda shape: -shape.cells)
    return list({shape.pattern_family[0]: shape for shape in common}.values())


def shapes_in(
    rows: Sequence[Sequence[str | None]], indexes: Sequence[int]
) -> dict[int, list[Shape]]:
    """Return what `read_shapes` would of a few rows, for which a query costs more than the work."""
    shapes_by_index: dict[int, list[Shape]] = defaultdict(list)
    for index in indexes:
        shapes: dict[str, Shape] = {}
        for line, row in enumerate(rows, 1):
            if (cell := row[index]) is not None:
                start = cell[:_LONGEST_KEY]
                key = "0" * cell.startswith(("0", "-0")) + start.translate(_DIGITS_ALIKE)
                known = shapes.get(key) or Shape(key, 0, line, start)
                shapes[key] = known._replace(cells=known.cells + 1)
        if shapes:
            shapes_by_index[index] = [*shapes.values()]
    return shapes_by_index


def read_shapes(
    connection: duckdb.DuckDBPyConnection,
    cells: StagedCells,
    indexes: Sequence[int],
    usual: Iterable[Shape] = (),
) -> dict[int, list[Shape]]:
    """Return the shapes of the columns at these indexes, by index, in order of first appearance.

    A column has more than `MOST_SHAPES` if some were left off. The pattern family of each `usual`
    shape counts as one shape, since matching a pattern is faster than computing a key.
    """
    short_cuts = "".join(
        f"WHEN regexp_full_match(cell, {literal(shape.pattern_family[0])}) THEN "
        f"{literal(shape.pattern_family[1])} "
        for shape in _one_per_family(usual)[:_MOST_SHORT_CUTS]
    )
    key = f"CASE {short_cuts} ELSE {_key_sql('cell')} END" if short_cuts else _key_sql("cell")
    shapes_by_index: dict[int, list[Shape]] = defaultdict(list)
    for start in range(0, len(indexes), _COLUMNS_AT_ONCE):
        names = ", ".join(f"c{index}" for index in indexes[start : start + _COLUMNS_AT_ONCE])
        for name, *shape in connection.execute(
            f"SELECT name, {key} AS shape, count(*), min(line) AS first, "
            f"left(arg_min(cell, line), {_LONGEST_KEY}) FROM (SELECT line, {names} FROM "
            f"{cells.numbered}) UNPIVOT (cell FOR name IN ({names})) GROUP BY name, shape QUALIFY "
            f"row_number() OVER (PARTITION BY name ORDER BY first) <= {MOST_SHAPES + 1} "
            "ORDER BY first"
        ).fetchall():
            shapes_by_index[int(name[1:])].append(Shape(*shape))
    return shapes_by_index
