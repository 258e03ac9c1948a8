"""Propose a table's layout from its lines and the user's word, and note what is in doubt."""

from collections.abc import Collection, Sequence

from meadow_data.common.display import plural, sensitive
from meadow_data.files.layout.body import Body
from meadow_data.files.layout.headings import columns_to_fill, headings_in, remarks_in, sections_of
from meadow_data.files.layout.labels import LABEL_CHARS, Claim, claim_of
from meadow_data.files.layout.model import Layout
from meadow_data.files.layout.stated import UNSURE, StatedKinds
from meadow_data.files.layout.sums import share_exceeded
from meadow_data.files.layout.totals import TotalFinder
from meadow_data.files.runs import Line
from meadow_data.files.sheet import Sheet
from meadow_data.files.types.cells import is_value
from meadow_data.files.types.dates import read_month
from meadow_data.sql.schema import SEVERAL_SPLITS, LineKind, MarkedLine


def propose(lines: Sequence[Line], sheet: Sheet, is_grid: bool = True) -> Layout:
    """Return the layout of a whole table. Records, unlike a grid, have no headings."""
    body = _body(lines, sheet)
    stated = _stated_kinds(body, sheet)
    finder = _totals(body, sheet, stated)
    totals = finder.parts
    has_titles = _has_titles(sheet)
    if has_titles:
        stated = remarks_in(body) | stated
    layout = _with_totals(body, totals, stated, is_grid)
    _note_doubts(body, sheet, finder)
    if not is_grid:
        return layout
    found = headings_in(body, totals, has_titles or bool(totals))
    headings = [row for row in found if row not in stated]
    headings = sorted([*headings, *(row for row in stated if stated[row] is LineKind.HEADING)])
    for row in headings:
        _mark(layout, body, row, LineKind.HEADING)
    data = [row for row, line in enumerate(body.lines) if line not in layout.marked]
    layout.filled_down = _filled_down(body, sheet, data, headings, bool(totals) or has_titles)
    # A heading in a column that is filled down is that column's value.
    named = [row for row in headings if not any(body.rows[row][c] for c in layout.filled_down)]
    layout.sections = {
        body.lines[row]: path for row, path in sections_of(body, named, totals).items()
    }
    return layout


def propose_end(lines: Sequence[Line], sheet: Sheet, is_grid: bool, is_last: bool) -> Layout:
    """Return the layout of one end of a long table, where only a label can mark a total."""
    body = _body(lines, sheet)
    stated = _stated_kinds(body, sheet)
    finder = _totals(body, sheet, stated)
    rows = body.with_figures[::-1] if is_last else body.with_figures
    totals = [row for row in stated if stated[row] is LineKind.TOTAL]
    for position, row in enumerate(rows):
        others = rows[position + 1 :]
        outweighs = len(others) > 20 and share_exceeded(body, row, others, together=True) >= 0.6
        claim = claim_of(body.label(row))
        is_searched = row not in stated and sheet.options.get("total_row") is None
        if is_searched and (row in finder.parts or outweighs) and claim is not Claim.NOTHING:
            totals.append(row)
            continue
        if is_searched and outweighs and not body.texts(row) and body.label_columns:
            _note_unproved(body, sheet, [row])
        break
    return _with_totals(body, totals, stated, is_grid)


def _has_titles(sheet: Sheet) -> bool:
    return any(line.kind is LineKind.TITLE for line in sheet.marked)


def _body(lines: Sequence[Line], sheet: Sheet) -> Body:
    return Body(lines, sheet.header or (), sheet.options.decimal_mark() or "")


def _stated_kinds(body: Body, sheet: Sheet) -> dict[int, LineKind]:
    """Return the rows whose kind has been given. Note a doubt on those that are unsure."""
    kinds = StatedKinds(sheet.options)
    total_label = sheet.options.get("total_row")
    stated = {}
    unsure = []
    for row, cells in enumerate(body.rows):
        kind = kinds.of(body.lines[row], cells)
        if kind == UNSURE:
            unsure.append(row)
            stated[row] = LineKind.DATA
        elif kind:
            stated[row] = LineKind(kind)
        elif total_label in cells and total_label.lower() != "none":
            stated[row] = LineKind.TOTAL
    if unsure:
        _note_unproved(body, sheet, unsure)
    return stated


def _totals(body: Body, sheet: Sheet, stated: dict[int, LineKind]) -> TotalFinder:
    totals = {row for row, kind in stated.items() if kind is LineKind.TOTAL}
    is_told = sheet.options.get("total_row") is not None
    data = set(range(len(body)) if is_told else stated) - totals
    finder = TotalFinder(body, data, totals, _has_titles(sheet))
    finder.find()
    for row in totals:
        finder.parts.setdefault(row, ())
    if not body.figure_columns and len(body) - 1 not in data and _ends_in_a_count(body):
        finder.parts[len(body) - 1] = ()
    return finder


def _ends_in_a_count(body: Body) -> bool:
    """Return whether a table of words ends in a line such as `Total,12`."""
    last = len(body) - 1
    return (
        last > 0
        and claim_of(body.label(last)) is Claim.TOTAL
        and any(map(is_value, body.rows[last]))
    )


def _with_totals(
    body: Body, totals: Collection[int], stated: dict[int, LineKind], is_grid: bool
) -> Layout:
    layout = Layout()
    for row in (row for row, kind in stated.items() if kind is LineKind.NOTE):
        _mark(layout, body, row, LineKind.NOTE)
    typed = [column for column in range(body.width) if totals and _holds_values(body, column)]
    others = (row for row in range(len(body)) if totals and row not in totals)
    of_data = {text for row in others for text in body.texts(row)}
    for row in totals:
        label = body.label(row)
        # In `North, Both sexes`, it is the second that tells it from the rows of data.
        own = (text for text in (label, *body.texts(row)) if text not in of_data)
        line = body.lines[row]
        layout.marked[line] = MarkedLine(line, LineKind.TOTAL, next(own, "")[:LABEL_CHARS])
        for column in typed if is_grid and label and not _is_a_value(label) else ():
            if " ".join(body.rows[row][column].split()) == label:
                layout.moved_labels[body.lines[row]] = column
    return layout


def _holds_values(body: Body, column: int) -> bool:
    cells = [row[column] for row in body.rows[:100] if row[column]]
    words = [cell for cell in cells if not _is_a_value(cell) and claim_of(cell) is Claim.NOTHING]
    return any(map(_is_a_value, cells)) and len(words) <= max(1, len(cells) / 10)


def _is_a_value(cell: str) -> bool:
    return is_value(cell) or read_month(cell) is not None


def _mark(layout: Layout, body: Body, row: int, kind: LineKind) -> None:
    line = body.lines[row]
    layout.marked[line] = MarkedLine(line, kind, body.label(row))


def _filled_down(
    body: Body, sheet: Sheet, data: Sequence[int], headings: Sequence[int], is_a_report: bool
) -> list[int]:
    found = columns_to_fill(body, data, headings, is_a_report)
    chosen = {
        column: sheet.options.get("fill_down", name) for column, name in enumerate(body.header)
    }
    guessed = [column for column in found if chosen[column] is None]
    if names := [body.header[column] or f"column_{column + 1}" for column in guessed]:
        sheet.note(
            "filled_down",
            f"An empty cell in {', '.join(names)} was taken to repeat the one above. "
            "--fill-down COLUMN:no leaves it empty.",
            names,
            is_doubt=len(found) == 1 and not (is_a_report or headings),
            guess="fill_down yes",
        )
    return sorted([*guessed, *(column for column in chosen if chosen[column] == "yes")])


def _note_doubts(body: Body, sheet: Sheet, finder: TotalFinder) -> None:
    if finder.unproved:
        _note_unproved(body, sheet, sorted(finder.unproved))
    for row, parts in list(finder.wrong.items())[:3]:
        column = int(abs(body.figures[row]).argmax())
        added = body.figures[list(parts), column].sum()
        sheet.note(
            "total_differs",
            f"The total on {sheet.describe_lines([body.lines[row]])} is "
            f"{sensitive(round(float(body.figures[row, column]), 6))}, but the "
            f"{plural(len(parts), 'row')} beside it come to {sensitive(round(float(added), 6))}.",
        )
    proved = [row for row, parts in finder.parts.items() if len(parts) > 1]
    wholes = [body.figures[row].tobytes() for row in finder.outermost(proved)]
    if finder.split_again or len(set(wholes)) < len(wholes):
        sheet.note(
            SEVERAL_SPLITS,
            "It splits one total in several ways, so a sum of all its rows counts that several "
            "times. Add up the rows of one split, or read the total itself.",
        )


def _note_unproved(body: Body, sheet: Sheet, rows: Sequence[int]) -> None:
    sheet.doubted_lines.update(body.lines[row] for row in rows)
    labels = [body.label(row) or f"line {body.lines[row]}" for row in rows]
    sheet.note(
        "possible_totals",
        f"{sensitive(*labels[:3])} on {sheet.describe_lines([body.lines[row] for row in rows])} "
        "may sum up other rows, but the figures do not prove that, so it is kept as data. "
        "--line-kind LABEL:total sets it aside, and LABEL:data confirms it.",
        is_doubt=True,
        guess="line_kind data",
        data=labels,
    )
