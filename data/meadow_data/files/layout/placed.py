"""Split a sheet at the headers whose places the user or a model has given."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from meadow_data.files.layout.forms import is_a_field
from meadow_data.files.layout.header import filled, header_on, names_and_comments
from meadow_data.files.layout.ranges import CellRange, cut
from meadow_data.files.options import Settled
from meadow_data.files.runs import Line, RowQueue
from meadow_data.files.sheet import Sheet, Unreadable
from meadow_data.files.types.cells import is_value

MOST_LINES = 20_000
_LINES_GLANCED_AT = 200


class Region(NamedTuple):
    """One table's part of a sheet."""

    queue: RowQueue
    header_row: str | None = None
    """The lines of its header, such as "4-5", if those are known."""


def placed_regions(queue: RowQueue, sheet: Sheet) -> list[Region] | None:
    """Return the regions that the options or the saved answers give, or None if they give none."""
    given = [CellRange.parse(text) for text in sheet.options.all("table_at")]
    saved = [record for record in sheet.options.settled if record.value_of("table_at")]
    if not (given or saved):
        return None
    lines = queue.peek(MOST_LINES + 1) if given or _may_have(queue, saved) else []
    if given and len(lines) > MOST_LINES:
        raise Unreadable(
            f"has over {MOST_LINES:,} lines, too many for --table-at. Use --header-row"
        )
    headers = given or [place for record in saved for place in _places_of(record, lines)]
    if not headers or len(lines) > MOST_LINES:
        return None
    tables, left_out = split(lines, headers)
    if left_out and not given:
        return None  # This sheet only has a part in common with the one that was saved.
    if left_out:
        sheet.note(
            "figures_in_no_table",
            f"There are figures outside every table, on {sheet.describe_lines(left_out)}. "
            "Widen --table-at, or give it again for those.",
            is_doubt=True,
            data=left_out,
        )
    return [
        Region(RowQueue(iter(own)), f"{header.first}-{header.last}" if header else None)
        for header, own in tables
    ]


def split(
    lines: Sequence[Line], headers: Sequence[CellRange]
) -> tuple[list[tuple[CellRange | None, list[Line]]], list[int]]:
    """Return each table's header and lines, and then the lines that have figures in no table.

    A table runs down to the titles of the next one in its columns. What stands above the first
    header is its titles or, if it has rows of figures, a table whose header is not known.
    """
    headers = sorted({*headers}, key=lambda header: (header.first, header.columns.start))
    starts = {header: _first_title(lines, header, headers) for header in headers}
    top = [line for line in lines if line[0] < headers[0].first]
    tables: list[tuple[CellRange | None, list[Line]]] = []
    if _is_a_table(top):
        tables.append((None, [line for line in top if line[0] < starts[headers[0]]]))
    else:
        starts |= {header: 0 for header in headers if header.first == headers[0].first}
    taken = {(line, column) for line, cells in top for column in range(len(cells))}
    for header in headers:
        below = (one for one in headers if one.first > header.last and one.shares_columns(header))
        end = min((starts[one] for one in below), default=lines[-1][0] + 1)
        own = [line for line in lines if starts[header] <= line[0] < end]
        tables.append((header, cut(own, header.columns)))
        taken.update((line, column) for line, _ in own for column in header.columns)
    left_out = [
        line
        for line, cells in lines
        if _figure_count([cell for at, cell in enumerate(cells) if (line, at) not in taken])
    ]
    return tables, left_out


def names_at(header: CellRange, lines: Sequence[Line]) -> list[str]:
    """Return the column names that these cells give. Raises `Unreadable` if they hold no row."""
    own = cut((line for line in lines if header.first <= line[0] <= header.last), header.columns)
    rows = [[*map(str.strip, cells)] for _, cells in own]
    return names_and_comments(header_on(header.first, header.last, own), rows)[0]


def _is_a_table(lines: Sequence[Line]) -> bool:
    """Return whether several lines have figures, other than as the fields of a form."""
    rows = [cells for _, cells in lines if _figure_count(cells) and filled(cells) > 1]
    return sum(not is_a_field(cells) for cells in rows) > 1


def _figure_count(cells: Sequence[str]) -> int:
    return sum(is_value(cell.strip()) for cell in cells if cell)


def _first_title(lines: Sequence[Line], header: CellRange, headers: Sequence[CellRange]) -> int:
    """Return the first of the lines just above a header that have only one text."""
    start = header.first
    for line, cells in reversed(cut((one for one in lines if one[0] < start), header.columns)):
        is_a_header = any(one.first <= line <= one.last for one in headers)
        if filled(cells) > 1 or _figure_count(cells) or is_a_header:
            break
        start = line
    return start


def _may_have(queue: RowQueue, saved: Sequence[Settled]) -> bool:
    """A quick test, so that a long file is not read ahead for the sake of another's layout."""
    head = queue.peek(_LINES_GLANCED_AT)
    return any(next(_places_of(record, head), None) for record in saved)


def _places_of(record: Settled, lines: Sequence[Line]) -> Iterator[CellRange]:
    """Yield each place in the saved columns that has the saved header. It may have moved."""
    saved = CellRange.parse(record.value_of("table_at") or "")
    wanted = [name.lower() for name in record.header]
    depth = saved.last - saved.first + 1
    for index, (line, cells) in enumerate(cut(lines, saved.columns)):
        text = " ".join(next(filter(str.strip, cells), "").lower().split())
        if text and any(text in name for name in wanted):
            place = saved.moved_to(line)
            if [name.lower() for name in names_at(place, lines[index : index + depth])] == wanted:
                yield place
