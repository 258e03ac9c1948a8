"""A file's sheet as it is written, with what each line was taken for. A key changes that."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList

from meadow_data.common import preview
from meadow_data.sql import LineKind, Table
from meadow_tui.app import look

_CELL_CHARS = 12
_FIRST_CELL_CHARS = 28
_MOST_CELLS = 12
_STYLES = {
    LineKind.TITLE: look.MUTED,
    LineKind.HEADER: look.ACCENT,
    LineKind.DATA: "",
    LineKind.HEADING: look.ACCENT,
    LineKind.TOTAL: look.WARN,
    LineKind.NOTE: look.MUTED,
}


class SheetScreen(ModalScreen[tuple[int, LineKind | None] | None]):
    """A dialog whose result is a line's number, and what the user says that the line is.

    A kind of None says that another table begins there.
    """

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("d", "mark('data')"),
        Binding("t", "mark('total')"),
        Binding("g", "mark('heading')"),
        Binding("n", "mark('note')"),
        Binding("h", "mark('header')"),
        Binding("b", "mark('')"),
    ]

    def __init__(self, table: Table, lines: Mapping[int, Sequence[str]]) -> None:
        """`lines` are the cells of the table's part of the sheet, by line number."""
        super().__init__()
        self._table = table
        self._lines = lines

    def compose(self) -> ComposeResult:
        kinds = {marked.line: marked.kind for marked in self._table.lines}
        rows = [
            _row(line, kinds.get(line, LineKind.DATA), cells) for line, cells in self._lines.items()
        ]
        keys = "D data · T total · G heading · N note · H header · B new table · Esc"
        with look.framed(Vertical(classes="page wide"), f"The sheet of {self._table.name}", keys):
            yield OptionList(*rows)

    def action_mark(self, kind: str) -> None:
        index = self.query_one(OptionList).highlighted
        if index is not None:
            self.dismiss(([*self._lines][index], LineKind(kind) if kind else None))


def _row(line: int, kind: LineKind, cells: Sequence[str]) -> Content:
    first, *others = [" ".join(cell.split()) for cell in cells[:_MOST_CELLS]]
    shown = [preview(first, _FIRST_CELL_CHARS).ljust(_FIRST_CELL_CHARS)]
    shown += [preview(cell, _CELL_CHARS).ljust(_CELL_CHARS) for cell in others]
    margin = look.text(f"{line:>4} ", look.MUTED)
    return margin + look.text(f"{kind:<8}{' '.join(shown).rstrip()}", _STYLES[kind])
