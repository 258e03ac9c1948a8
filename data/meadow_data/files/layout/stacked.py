"""Where one table ends and another begins, further down the same sheet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from meadow_data.files.layout.footnotes import looks_like_a_note
from meadow_data.files.layout.header import Cells, Head, filled, is_period
from meadow_data.files.layout.text_header import first_row_holds
from meadow_data.files.types.cells import is_missing, is_value
from meadow_data.files.types.dates import read_moment

ROWS_GLANCED_AT, ROWS_EXAMINED = 7, 40
_SUMMARY_ROWS = 8
_SUMMARY_LABEL = re.compile(r"(?i)account|.*(:$|balance|saldo|solde|kontostand)")


class Above(NamedTuple):
    """The table that has been read so far."""

    names: Cells
    typed: Sequence[int]
    title: str = ""


def is_a_break(cells: Cells, previous: Cells, names: Cells) -> bool:
    """Whether a table could begin here. It is asked of every row, so it is quick."""
    is_marked = len(cells) > 2 and cells[1:2] == names[1:2]
    return len(cells) != len(previous) or filled(cells) < 2 or not any(previous) or is_marked


def is_marked_header(rows: Sequence[Cells], names: Cells) -> bool:
    """Brokers begin each row with its section and its kind, as in `Trades,Header`."""
    cells, below = rows[0], rows[1] if rows[1:] else []
    is_of_one_section = len(cells) > 2 < len(below) and cells[0] == below[0] != ""
    return is_of_one_section and names[1:2] == cells[1:2] != below[1:2] and cells != names


def may_begin_table(rows: Sequence[Cells], above: Above) -> bool:
    """A second quick look, for a row of words under any titles."""
    wide = [cells for cells in rows if filled(cells) > 1]
    if len(wide) < 2 or (wide[0] == rows[0] and _names(wide[0]) == _names(above.names)):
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
    title = title_of(block[: header.start])
    if not (data and filled(names) > 1):
        return False
    if _names(names) == _names(above.names):
        # A report repeats its title on each page, with another number.
        return bool(title and above.title) and _letters(title) != _letters(above.title)
    if not head.typed:
        is_full = len(data) > 1 and all(filled(cells) > 1 for cells in data)
        are_notes = any(looks_like_a_note(cells) for cells in [names, *data])
        return follows_a_gap and is_full and not are_notes and (bool(title) or filled(names) > 2)
    over_figures = [names[place] if place < len(names) else "" for place in head.typed if place]
    if header.end - header.start == 1 and any(not n or is_missing(n) for n in over_figures):
        return False
    has_other_width = len(above.names) != len(names) == len(data[0])
    is_alike = not has_other_width and head.typed == list(above.typed)
    if is_alike and not _is_written_like(names, above, data):
        return False
    return follows_a_gap or bool(title) or has_other_width


def _is_written_like(names: Cells, above: Above, data: Sequence[Cells]) -> bool:
    """Tell a header such as `Page,Views` from a row such as `Cy,absent`."""
    pairs = [
        (names[p], above.names[p]) for p in above.typed if p < min(len(names), len(above.names))
    ]
    has_same_case = all(new[:1].isupper() == old[:1].isupper() for new, old in pairs)
    return has_same_case and first_row_holds(names, data) not in ("data", "probably data")


def title_of(rows: Sequence[Cells]) -> str:
    """Return the last of these rows that is not empty, as one text."""
    return next((" ".join(_names(cells)) for cells in reversed(rows) if any(cells)), "")


def end_of_first_table(rows: Sequence[Cells], may_be_preamble: bool) -> int:
    """Return how many of these rows to search for a header, so that it is the first table's."""
    for place in range(2, len(rows)):
        cells, previous, following = rows[place], rows[place - 1], rows[place:][:ROWS_EXAMINED]
        if is_marked_header(rows, rows[0][:2]) and is_marked_header(following, rows[0]):
            return place
        if not (any(cells) and is_a_break(cells, previous, ())):
            continue
        if not may_begin_table(following[:ROWS_GLANCED_AT], Above((), [0])):
            continue
        head = Head(rows[:place])
        header = head.header()
        data = [row for row in rows[header.end : place] if filled(row) > 1]
        above = Above(rows[header.end - 1], head.typed, title_of(rows[: header.start]))
        is_table = _is_more_than_a_preamble(data, head) if may_be_preamble else bool(data)
        if (
            is_table
            and header.end > header.start
            and begins_table(following, above, not any(previous))
        ):
            return place
    return len(rows)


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


def _letters(title: str) -> str:
    return re.sub(r"(?i)\bpage\W*\d+( of \d+)?|\bcontinued|\W", "", title)
