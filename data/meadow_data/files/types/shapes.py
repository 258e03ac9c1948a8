"""Every way in which a column's cells are written, with all digits alike. There are few."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import duckdb

from meadow_data.files.types.staging import Staged
from meadow_data.sql.names import literal

MOST_SHAPES = 5_000
_COLUMNS_AT_ONCE = 200


class Shape(NamedTuple):
    key: str
    """With 9 for each digit, and a 0 in front if the first digit is one."""
    cells: int
    line: int
    """The first that has it."""
    example: str

    @property
    def text(self) -> str:
        """A cell of this shape."""
        return self.key[1:].replace("9", "0", 1) if self.key[0] == "0" else self.key


def _key(cell: str) -> str:
    digits_alike = f"left({cell}, 80)"
    for digit in range(9):
        digits_alike = f"replace({digits_alike}, '{digit}', '9')"
    return (
        f"(CASE WHEN {cell} LIKE '0%' OR {cell} LIKE '-0%' THEN '0' ELSE '' END || {digits_alike})"
    )


def has_shape(cell: str, shapes: Sequence[Shape]) -> str:
    if not shapes:
        return "false"
    is_literal = all("9" not in shape.key and len(shape.key) < 80 for shape in shapes)
    return f"{cell if is_literal else _key(cell)} IN ({', '.join(literal(s.key) for s in shapes)})"


def read_shapes(
    connection: duckdb.DuckDBPyConnection, staged: Staged, places: Sequence[int]
) -> dict[int, list[Shape]]:
    """Of all rows. A column has more than `MOST_SHAPES` if some were left off."""
    found: dict[int, list[Shape]] = defaultdict(list)
    for start in range(0, len(places), _COLUMNS_AT_ONCE):
        cells = ", ".join(f"c{place}" for place in places[start : start + _COLUMNS_AT_ONCE])
        for name, *shape in connection.execute(
            f"SELECT name, {_key('cell')} AS shape, count(*), min(line) AS first, "
            f"arg_min(left(cell, 80), line) FROM (SELECT line, {cells} FROM {staged.sql}) "
            f"UNPIVOT (cell FOR name IN ({cells})) GROUP BY name, shape QUALIFY "
            f"row_number() OVER (PARTITION BY name ORDER BY first) <= {MOST_SHAPES + 1} "
            "ORDER BY first"
        ).fetchall():
            found[int(name[1:])].append(Shape(*shape))
    return found
