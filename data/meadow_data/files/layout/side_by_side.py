"""Split a sheet whose tables stand side by side."""

from collections.abc import Sequence
from itertools import groupby

from meadow_data.files.layout.header import FirstRows, filled
from meadow_data.files.layout.labels import Claim, claim_of
from meadow_data.files.layout.ranges import cut
from meadow_data.files.runs import Line, RowQueue
from meadow_data.files.sheet import Sheet
from meadow_data.files.types.cells import is_value
from meadow_data.files.types.dates import read_datetime

_ROWS_GLANCED_AT = 50
_MOST_ROWS = 5_000


def side_by_side(queue: RowQueue, sheet: Sheet) -> list[RowQueue] | None:
    """Return a queue for each table, from left to right, or None if there is only one."""
    head = queue.peek(_ROWS_GLANCED_AT)
    repeat = _repeat_of_names(head)
    if len(_runs_of_columns(head)) < 2 and not repeat:
        return None
    lines = queue.peek(_MOST_ROWS + 1)
    tables: list[range] = []
    for columns in _runs_of_columns(lines):
        if tables and not _are_apart(lines, tables[-1], columns):
            columns = range(tables.pop().start, columns.stop)
        tables.append(columns)
    if repeat and len(tables) == 1 and _has_totals(lines, 0) and _has_totals(lines, repeat):
        tables = [range(repeat), range(repeat, tables[0].stop)]
    if len(tables) < 2 or len(lines) > _MOST_ROWS:
        return None
    sheet.note(
        "side_by_side",
        f"It holds {len(tables)} tables side by side, and each is read by itself. With "
        "--header-row, they are read as one.",
    )
    return [RowQueue(iter(cut(lines, columns))) for columns in tables]


def _repeat_of_names(lines: Sequence[Line]) -> int:
    """Return the column at which the first full line's names begin again, or else 0.

    So it is with `Assets,2023,2024,Liabilities,2023,2024`.
    """
    rows = [[*map(str.strip, cells)] for _, cells in lines[:10]]
    names = max(rows, key=filled, default=[])
    half = filled(names) // 2
    pairs = zip(names[1:half], names[half + 1 :], strict=False)
    repeats = sum(bool(left) and left == right for left, right in pairs)
    return half if half > 1 and 2 * repeats >= half - 1 else 0


def _has_totals(lines: Sequence[Line], column: int) -> bool:
    labels = (cells[column].strip() for _, cells in lines if len(cells) > column)
    return any(claim_of(label) in (Claim.TOTAL, Claim.MAY_BE_TOTAL) for label in labels)


def _runs_of_columns(lines: Sequence[Line]) -> list[range]:
    """Return the ranges of neighbouring columns that have any cell."""
    used = sorted({at for _, cells in lines for at, cell in enumerate(cells) if cell.strip()})
    runs = ([*run] for _, run in groupby(enumerate(used), lambda pair: pair[1] - pair[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]


def _are_apart(lines: Sequence[Line], left: range, right: range) -> bool:
    """Two tables each have a header and labels, and either repeat a name or differ in length.

    An empty column may also just space out the figures of one table.
    """
    headers = []
    used_lines = []
    for columns in (left, right):
        rows = [[*map(str.strip, cells)] for _, cells in cut(lines, columns)]
        first_rows = FirstRows(rows[:200])
        header = first_rows.header()
        data = [cells for cells in rows[header.end :] if filled(cells) > 1]
        labels = [c[0] for c in data if c[0] and (read_datetime(c[0]) or not is_value(c[0]))]
        has_labels = len(set(labels)) > 1 and len(labels) > 0.7 * len(data)
        if header.start == header.end or not (has_labels and first_rows.typed):
            return False
        headers.append(rows[header.end - 1])
        used_lines.append({index for index, cells in enumerate(rows) if filled(cells) > 1})
    return headers[0][0] == headers[1][0] or used_lines[0] != used_lines[1]
