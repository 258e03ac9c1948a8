"""Apply a layout to a table's rows as they stream past. Only a short table is held whole."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from meadow_data.common.display import plural, sensitive
from meadow_data.files.layout.forms import fields_in
from meadow_data.files.layout.model import SECTION_COLUMNS, TOTAL_LABEL_COLUMN, Layout
from meadow_data.files.runs import CleanChunk, Line
from meadow_data.files.sheet import Sheet
from meadow_data.files.types.cells import TOTAL_HINT, TOTAL_WORDS
from meadow_data.sql.schema import LineKind

Batch = list[Line] | CleanChunk

_CELLS_HELD = 40_000
_LEAST_ROWS_HELD = 500
_CELLS_OF_A_REPORT = 1_000_000
_ROWS_AT_AN_END = 200
_ROWS_GLANCED_AT = 10
_BYTES_GLANCED_AT = 2**18
_TOTAL_WORD = re.compile(rf"(?i)\b(?:{TOTAL_WORDS})\b")


def laid_out(
    batches: Iterator[Batch], sheet: Sheet, is_grid: bool, in_depth: bool
) -> Iterator[Batch]:
    """Yield the rows of data and the totals, and mark on the sheet what every other line is.

    A long table is held whole only if its first rows show it to be a report. Otherwise, or
    without `in_depth`, only its two ends are examined.
    """
    width = max(1, len(sheet.header or ()))
    is_told = any(choice.option in ("line_kind", "fill_down") for choice in sheet.options.choices)
    most_rows = max(_LEAST_ROWS_HELD, _CELLS_HELD // width) if in_depth or is_told else 0
    held, is_whole = _hold(batches, most_rows)
    if not is_whole and most_rows and (is_told or _is_a_report(held, sheet, is_grid)):
        held, is_whole = _hold(chain(held, batches), _CELLS_OF_A_REPORT // width)
        if not is_whole and (not is_told or _is_a_report(held, sheet, is_grid)):
            sheet.note(
                "report_too_long",
                f"It has totals or headings among its rows, and in a table of over "
                f"{_CELLS_OF_A_REPORT:,} cells those are not set aside. Save it without them.",
                is_doubt=True,
            )
    if is_whole:
        yield from _whole(held, sheet, is_grid)
    else:
        yield from _with_ends_examined(chain(held, batches), sheet, is_grid)
    _note_marked_lines(sheet)


def apply(layout: Layout, lines: list[Line], sheet: Sheet) -> list[Line]:
    """Return the rows of data and the totals, with the cells that they take from above.

    The further columns follow the header's, and are named in `sheet.added_columns`.
    """
    sheet.marked += layout.marked.values()
    width = len(sheet.header or ())
    has_room = all(not any(cells[width:]) for _, cells in lines)
    above: dict[int, str] = {}
    rows = []
    for line, cells in lines:
        kind = layout.marked[line].kind if line in layout.marked else LineKind.DATA
        cells = [*cells, *[""] * (width - len(cells))]
        if kind in (LineKind.DATA, LineKind.HEADING):
            _fill_down(cells, layout.filled_down, above)
        if kind is LineKind.NOTE:
            sheet.fields += fields_in(cells)
        if kind not in (LineKind.DATA, LineKind.TOTAL):
            continue
        added = dict(
            zip(SECTION_COLUMNS, _at_most_three(layout.sections.get(line, ())), strict=False)
        )
        if line in layout.moved_labels and has_room:
            added[TOTAL_LABEL_COLUMN] = cells[layout.moved_labels[line]]
            cells[layout.moved_labels[line]] = ""
        if added and has_room:
            slots = (TOTAL_LABEL_COLUMN, *SECTION_COLUMNS)
            sheet.added_columns |= {width + slots.index(name): name for name in added}
            last = max(map(slots.index, added))
            cells = [*cells[:width], *(added.get(name, "") for name in slots[: last + 1])]
        rows.append((line, cells))
    return rows


def _fill_down(cells: list[str], columns: list[int], above: dict[int, str]) -> None:
    """A new value in one column starts the columns after it afresh."""
    for position, column in enumerate(columns):
        if cells[column].strip():
            above[column] = cells[column]
            for inner in columns[position + 1 :]:
                above.pop(inner, None)
        else:
            cells[column] = above.get(column, "")


def _at_most_three(path: tuple[str, ...]) -> tuple[str, ...]:
    return (*path[:2], " / ".join(path[2:])) if path[3:] else path


def _hold(batches: Iterator[Batch], most_rows: int) -> tuple[list[Batch], bool]:
    """Take batches until there are over `most_rows` rows. Also return whether that is all."""
    held = []
    count = 0
    for batch in batches:
        held.append(batch)
        count += _size(batch)
        if count > most_rows:
            return held, False
    return held, True


def _size(batch: Batch) -> int:
    return batch.rows if isinstance(batch, CleanChunk) else len(batch)


def _split(batch: Batch, rows: int) -> tuple[Batch, Batch]:
    """Return the first `rows` rows and the rest. A negative number counts from the end."""
    if isinstance(batch, CleanChunk) and abs(rows) < batch.rows:
        return batch.split(rows)
    lines = _lines_of([batch])
    return lines[:rows], lines[rows:]


def _lines_of(batches: Iterable[Batch]) -> list[Line]:
    parsed = (batch.lines() if isinstance(batch, CleanChunk) else batch for batch in batches)
    return [*chain.from_iterable(parsed)]


def _first_lines(batches: list[Batch], count: int) -> list[Line]:
    lines: list[Line] = []
    for batch in batches:
        if len(lines) < count:
            lines += _lines_of([_split(batch, count - len(lines))[0]])
    return lines


def _is_a_report(held: list[Batch], sheet: Sheet, is_grid: bool) -> bool:
    from meadow_data.files.layout.proposing import propose

    is_hinted = any(_has_a_total_word(batch) for batch in held)
    most_rows = _CELLS_HELD // max(1, len(sheet.header or ())) if is_hinted else 0
    lines = _first_lines(held, max(_LEAST_ROWS_HELD, most_rows))
    layout = propose(lines, replace(sheet, remarks=[], doubted_lines=set()), is_grid)
    inner = [line for line in layout.marked if line != lines[0][0]]
    return bool(inner or layout.filled_down)


def _has_a_total_word(batch: Batch) -> bool:
    if isinstance(batch, CleanChunk):
        text = batch.text[:_BYTES_GLANCED_AT].decode(errors="ignore")
    else:
        text = " ".join(cell for _, cells in batch for cell in cells[:8])
    return _TOTAL_WORD.search(text) is not None


def _with_ends_examined(batches: Iterator[Batch], sheet: Sheet, is_grid: bool) -> Iterator[Batch]:
    """Yield a long table's rows, holding back only enough to examine its end."""
    held, _ = _hold(batches, _ROWS_AT_AN_END)
    start = _first_lines(held, _ROWS_AT_AN_END)
    is_short = len(start) < _ROWS_AT_AN_END
    if not is_short and _may_have_totals(start[:_ROWS_GLANCED_AT]):
        held = [_examined(_lines_of(held), sheet, is_grid, is_last=False)]
    waiting: list[Batch] = []
    for batch in chain(held, batches):
        waiting.append(batch)
        while sum(map(_size, waiting[1:])) >= _ROWS_AT_AN_END:
            yield waiting.pop(0)
    if waiting and _size(waiting[0]) > _ROWS_AT_AN_END:
        body, waiting[0] = _split(waiting[0], -_ROWS_AT_AN_END)
        yield body
    end = _lines_of(waiting)
    if not _may_have_totals(end[-_ROWS_GLANCED_AT:] + (end[:1] if is_short else [])):
        yield from waiting
    elif is_short:
        yield from _whole(waiting, sheet, is_grid)
    else:
        yield _examined(end, sheet, is_grid, is_last=True)


def _whole(batches: list[Batch], sheet: Sheet, is_grid: bool) -> list[Batch]:
    from meadow_data.files.layout.proposing import propose

    lines = _lines_of(batches)
    layout = propose(lines, sheet, is_grid)
    return batches if layout.is_plain else [apply(layout, lines, sheet)]


def _may_have_totals(lines: list[Line]) -> bool:
    """A quick test for a total's label, or for a row that has no label."""
    labels = " ".join(cell for _, cells in lines for cell in cells[:8])
    return bool(re.search(TOTAL_HINT, labels)) or any(not any(cells[:1]) for _, cells in lines)


def _examined(lines: list[Line], sheet: Sheet, is_grid: bool, is_last: bool) -> list[Line]:
    from meadow_data.files.layout.proposing import propose_end

    end = lines[-_ROWS_AT_AN_END:] if is_last else lines[:_ROWS_AT_AN_END]
    layout = propose_end(end, sheet, is_grid, is_last)
    return lines if layout.is_plain else apply(layout, lines, sheet)


def _note_marked_lines(sheet: Sheet) -> None:
    if totals := sorted(one for one in sheet.marked if one.kind is LineKind.TOTAL):
        labels = [*dict.fromkeys(one.label for one in totals if one.label)][:3]
        examples = f", such as {sensitive(*labels)}" if labels else ""
        sheet.note(
            "totals",
            f"Set aside as totals: {sheet.describe_lines([one.line for one in totals])}{examples}. "
            "They are in the table of the same name with _totals after it. --line-kind "
            "LABEL:data brings one back, and --total-row none all.",
            guess="line_kind total",
        )
    if notes := sorted(one for one in sheet.marked if one.kind is LineKind.NOTE and one.label):
        sheet.note(
            "notes_among_rows",
            f"Left out as notes: {sheet.describe_lines([one.line for one in notes])}, beginning "
            f"{sensitive(notes[0].label)}. --line-kind LABEL:data keeps one as a row.",
        )
    if headings := sorted(one for one in sheet.marked if one.kind is LineKind.HEADING):
        sheet.note(
            "headings",
            f"Taken as {plural(len(headings), 'heading')} of the rows below, and not as rows: "
            f"{sheet.describe_lines([one.line for one in headings])}, beginning "
            f"{sensitive(headings[0].label)}. --line-kind LABEL:data keeps one as a row.",
            guess="line_kind heading",
        )
