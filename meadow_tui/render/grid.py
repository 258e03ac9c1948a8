"""Lay rows out as an aligned text table, for the headless mode and the chat alike."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from meadow_data import Result
from meadow_data.common import is_number, preview
from meadow_data.summaries import NumberFormat

Piece = tuple[str, str]
"""Text and its style."""

_GAP = "  "


def grid_lines(
    result: Result, max_cell: int = 80, max_width: int | None = None, wanted: Sequence[int] = ()
) -> list[list[Piece]]:
    """Return the table's lines as styled pieces: the headings, a rule, and then the rows.

    Columns past `max_width` are left out whole, since a cropped number would read as another. The
    first column and the `wanted` ones are the last to go.
    """
    total = len(result.columns)
    order = [index for index in dict.fromkeys([0, *wanted, *range(total)]) if index < total]
    columns = {index: list(_column(result, index, max_cell)) for index in order}
    while max_width and len(columns) > 1 and _width([*columns.values()], total) > max_width:
        columns.popitem()
    lines = [
        [piece for cell in row for piece in ((_GAP, ""), cell)][1:]
        for row in zip(*(columns[index] for index in sorted(columns)), strict=True)
    ]
    if len(columns) < total:
        lines[0].append((_left_out(total - len(columns)), "dim"))
    return lines


def number_format(result: Result, index: int) -> NumberFormat:
    """Return the format of one of the result's columns."""
    values = [row[index] for row in result.rows]
    return NumberFormat(result.columns[index], values, unit=result.unit(index))


def _column(result: Result, index: int, max_cell: int) -> Iterator[Piece]:
    values = [row[index] for row in result.rows]
    write = number_format(result, index)
    cells = [(preview(result.columns[index], max_cell), "bold")]
    cells += ((write(value, max_cell), "dim" if value is None else "") for value in values)
    width = max(cell_len(text) for text, _ in cells)
    cells.insert(1, ("─" * width, "dim"))
    numeric = any(map(is_number, values))
    for text, style in cells:
        padding = " " * (width - cell_len(text))
        yield (padding + text if numeric else text + padding), style


def _width(columns: list[list[Piece]], total: int) -> int:
    used = sum(cell_len(column[0][0]) + len(_GAP) for column in columns) - len(_GAP)
    return used + (len(_left_out(total - len(columns))) if len(columns) < total else 0)


def _left_out(count: int) -> str:
    return f"{_GAP}+{count} more"


def plain_grid(result: Result, max_cell: int = 80) -> list[str]:
    """Return the table's lines as plain text."""
    return ["".join(text for text, _ in line).rstrip() for line in grid_lines(result, max_cell)]
