"""Where one table ends and another begins, further down the same sheet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from meadow_data.files.layout.footnotes import looks_like_a_note
from meadow_data.files.layout.header import Cells, Head, filled, is_period
from meadow_data.files.types.cells import is_value
from meadow_data.files.types.dates import read_moment

ROWS_GLANCED_AT, ROWS_EXAMINED = 7, 40
_SUMMARY_ROWS = 8
_SUMMARY_LABEL = re.compile(r"(?i).*(:$|balance|saldo|solde|kontostand|account)")


class Above(NamedTuple):
    """The table that has been read so far."""

    names: Cells
    typed: Sequence[int]


def may_begin_table(rows: Sequence[Cells], above: Above) -> bool:
    """A quick look, for a row of words under any titles."""
    wide = [cells for cells in rows if filled(cells) > 1]
    if len(wide) < 2 or _names(wide[0]) == _names(above.names):
        return False
    values = [cell for cell in wide[0] if is_value(cell)]
    is_like_names = not values or (len(values) > 1 and all(map(is_period, values)))
    return is_like_names and bool(above.typed or rows[0] != wide[0] or any(map(is_value, wide[1])))


def begins_table(rows: Sequence[Cells], above: Above, follows_a_gap: bool) -> bool:
    first_wide = next(place for place, cells in enumerate(rows) if filled(cells) > 1)
    gaps = (place for place in range(first_wide + 2, len(rows)) if not any(rows[place]))
    block = rows[: next(gaps, len(rows))]
    head = Head(block)
    header = head.header()
    if not header.start <= first_wide + 1 < header.end + 1 or header.start == header.end:
        return False
    names, data = block[header.start], [cells for cells in block[header.end :] if any(cells)]
    is_titled = any(map(any, block[: header.start]))
    has_other_width = len(names) != len(above.names) and all(len(c) == len(names) for c in data[:1])
    if not (data and filled(names) > 1) or _names(names) == _names(above.names):
        return False
    if head.typed:
        are_named = all(place < len(names) and names[place] for place in head.typed[1:])
        return (are_named or header.end - header.start > 1) and (
            follows_a_gap or is_titled or has_other_width
        )
    is_full = len(data) > 1 and all(filled(cells) > 1 for cells in data)
    are_notes = any(looks_like_a_note(cells) for cells in [names, *data])
    return follows_a_gap and is_full and not are_notes and (is_titled or filled(names) > 2)


def end_of_first_table(rows: Sequence[Cells], may_be_preamble: bool) -> int:
    """Return how many of these rows to search for a header, so that it is the first table's."""
    for place in range(2, len(rows)):
        cells, previous = rows[place], rows[place - 1]
        if not (any(cells) and is_a_break(cells, previous)):
            continue
        if not may_begin_table(rows[place : place + ROWS_GLANCED_AT], Above((), [0])):
            continue
        head = Head(rows[:place])
        header = head.header()
        data = [row for row in rows[header.end : place] if filled(row) > 1]
        above = Above(rows[header.end - 1], head.typed)
        is_table = _is_more_than_a_preamble(data, head) if may_be_preamble else bool(data)
        following = rows[place : place + ROWS_EXAMINED]
        if (
            is_table
            and header.end > header.start
            and begins_table(following, above, not any(previous))
        ):
            return place
    return len(rows)


def is_a_break(cells: Cells, previous: Cells) -> bool:
    return len(cells) != len(previous) or filled(cells) < 2 or not any(previous)


def _is_more_than_a_preamble(data: Sequence[Cells], head: Head) -> bool:
    """Statements begin with pairs such as `Opening balance,100` and `From,2024-01-01`."""
    if len(data) < 2 or not head.typed:
        return False
    values = ([c[p] for c in data if p < len(c) and is_value(c[p])] for p in head.typed)
    is_mixed = any(len({bool(read_moment(cell)) for cell in cells}) > 1 for cells in values)
    is_summary = is_mixed or any(_SUMMARY_LABEL.match(cells[0]) for cells in data)
    return len(data) > _SUMMARY_ROWS or not is_summary


def _names(cells: Cells) -> list[str]:
    return [cell for cell in map(str.strip, cells) if cell]
