"""A table with a cursor that draws only the rows in sight, so their number does not matter."""

from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from meadow_data.connectors.base import Row
from meadow_data.query.paging import Pages
from meadow_data.support.display import is_number, preview
from meadow_tui.render.grid import column_texts

_CELL_CHARS = 40
_GAP = 2
_FAR = 10**12
_LOOK_AHEAD_ROWS = 100
_NULL = Style(dim=True, italic=True)


class RowGrid(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-grid--cursor", "row-grid--heading"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1, 0)"),
        Binding("down", "move(1, 0)"),
        Binding("left", "move(0, -1)"),
        Binding("right", "move(0, 1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", f"move(-{_FAR}, 0)"),
        Binding("end", f"move({_FAR}, 0)"),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.row = self.column = self.count = 0
        self.wants_the_end = False
        self._headings: Sequence[str] = ()
        self._rows: Sequence[Row] | Pages = ()
        self._left = 0
        self._widths: dict[int, int] = {}
        self._drawn: tuple[object, list[Strip]] = (None, [])

    @property
    def current_row(self) -> Row | None:
        return self._rows[self.row] if self.count else None

    @property
    def is_near_the_end(self) -> bool:
        return (
            max(self.row, self.scroll_offset.y + self.size.height) + _LOOK_AHEAD_ROWS >= self.count
        )

    def load(self, headings: Sequence[str], rows: Sequence[Row], keep_column: bool = False) -> None:
        self._headings, self._widths, self.row, self.wants_the_end = headings, {}, 0, False
        if not keep_column:
            self.column = self._left = 0
        self.grow(rows, len(rows))
        self.scroll_to(y=0, animate=False, immediate=True)

    def grow(self, rows: Sequence[Row] | Pages, count: int) -> None:
        self._rows, self.count, self._drawn = rows, count, (None, [])
        self.virtual_size = Size(0, count + 1)
        if self.wants_the_end:
            self.call_after_refresh(self.action_move, _FAR, 0)
        self.refresh()

    def action_page(self, by: int) -> None:
        self.action_move(by * max(self.size.height - 1, 1), 0)

    def action_move(self, down: int, across: int) -> None:
        self.wants_the_end = down == _FAR
        self.row = max(0, min(self.row + down, self.count - 1))
        self.column = max(0, min(self.column + across, len(self._headings) - 1))
        top = min(max(self.scroll_offset.y, self.row - self.size.height + 2), self.row)
        self.scroll_to(y=top, animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: Click) -> None:
        column, edge = self._left, _GAP if self._left else 0
        while column in self._widths and (edge := edge + self._widths[column] + _GAP) <= event.x:
            column += 1
        self.action_move(
            self.scroll_offset.y + max(event.y - 1, 0) - self.row, column - self.column
        )

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        key = (
            self.scroll_offset.y,
            self.row,
            self.column,
            width,
            self.size,
            self.has_focus,
            self.rich_style,
        )
        if self._drawn[0] != key:
            self._drawn = (key, self._lines(width))
        lines = self._drawn[1]
        return lines[y] if y < len(lines) else Strip.blank(width, self.rich_style)

    def _lines(self, width: int) -> list[Strip]:
        if not self._headings:
            return []
        top = self.scroll_offset.y
        rows = [self._rows[n] for n in range(top, min(top + self.size.height - 1, self.count))]
        self._left = max(min(self._left, self.column), self.column - width)
        columns = {n: self._cells(n, rows, top) for n in range(self._left, self.column + 1)}
        while self._left < self.column and sum(self._widths[n] + _GAP for n in columns) >= width:
            del columns[self._left]
            self._left += 1
        place = self.column + 1
        while (
            place < len(self._headings)
            and sum(self._widths[n] + _GAP for n in columns) - _GAP <= width
        ):
            columns[place] = self._cells(place, rows, top)
            place += 1
        gap = Segment(" " * _GAP)
        lines = (
            Strip([part for cell in cells for part in (gap, cell)][1:])
            for cells in zip(*columns.values(), strict=True)
        )
        return [self._fitted(line, width).apply_style(self.rich_style) for line in lines]

    def _fitted(self, line: Strip, width: int) -> Strip:
        """A cropped edge is marked, so that 37.62 is never read as 3."""
        mark = Strip([Segment("…")], 1)
        line = Strip.join([Strip([Segment("‹ ")], 2), line]) if self._left else line
        if line.cell_length > width:
            return Strip.join([line.crop(0, width - 1), mark])
        return line.extend_cell_length(width)

    def _cells(self, place: int, rows: list[Row], top: int) -> list[Segment]:
        values = [row[place] for row in rows]
        texts = [preview(self._headings[place], _CELL_CHARS), *column_texts(values, _CELL_CHARS)]
        # It only ever widens, so that columns stay put while the rows go by.
        width = self._widths[place] = max(self._widths.get(place, 0), *map(cell_len, texts))
        styles = [self.get_component_rich_style("row-grid--heading")]
        styles += [_NULL if value is None else Style() for value in values]
        if self.has_focus and place == self.column and 0 <= self.row - top < len(rows):
            styles[self.row - top + 1] += self.get_component_rich_style("row-grid--cursor")
        is_numeric = any(map(is_number, values))
        padded = ((" " * (width - cell_len(text)), text) for text in texts)
        return [
            Segment(pad + text if is_numeric else text + pad, style)
            for (pad, text), style in zip(padded, styles, strict=True)
        ]
