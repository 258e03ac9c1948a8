"""A table widget with a cursor. It draws only the visible rows, so it can hold any number."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from meadow_data.common import is_number, preview
from meadow_data.query import Pages, Unit
from meadow_data.sql import Row
from meadow_data.summaries import NumberFormat

_CELL_CHARS = 40
_GAP = 2
_ALL_THE_WAY = 10**12
_LOOK_AHEAD_ROWS = 100
_SAMPLE_ROWS = 200
_MEASURED_COLUMNS = 30
_MIN_TEXT_CELLS = 8
_MORE_COLUMNS_MARK = " ›"
_NULL_STYLE = Style(dim=True, italic=True)


class _Column(NamedTuple):
    """A column's formatted heading and visible cells."""

    texts: list[str]
    """The heading comes first."""
    width: int
    is_numeric: bool

    @property
    def min_width(self) -> int:
        return self.width if self.is_numeric else min(self.width, _MIN_TEXT_CELLS)

    def fitted(self, line: int, width: int) -> str:
        """Return one line's text, padded or cut to the width. Line 0 is the heading.

        A number that does not fit becomes ###, so that 37.62 is never read as 3.
        """
        text = self.texts[line]
        if cell_len(text) > width:
            if self.is_numeric and line > 0:
                return "#" * width
            return set_cell_size(text, width - 1) + "…"
        padding = " " * (width - cell_len(text))
        return padding + text if self.is_numeric else text + padding


class RowGrid(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {
        "row-grid--cursor",
        "row-grid--current",
        "row-grid--heading",
    }
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1, 0)"),
        Binding("down", "move(1, 0)"),
        Binding("left", "move(0, -1)"),
        Binding("right", "move(0, 1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", f"move(-{_ALL_THE_WAY}, 0)"),
        Binding("end", f"move({_ALL_THE_WAY}, 0)"),
    ]

    class Moved(Message):
        """The cursor has moved or the grid has scrolled."""

        pass

    def __init__(self) -> None:
        super().__init__()
        self.row = self.column = self.count = 0
        self.wants_the_end = False
        """The user pressed End, so the cursor follows the last row as more are loaded."""
        self._is_pointed_at = False
        self._names: Sequence[str] = ()
        self._units: Sequence[str] = ()
        self._headings: Sequence[str] = ()
        self._sample: Sequence[Row] = ()
        self._formats: dict[int, NumberFormat] = {}
        self._starts: dict[int, int] = {}
        self._rows: Sequence[Row] | Pages = ()
        self._left = 0
        self._widths: dict[int, int] = {}
        self._drawn: tuple[object, list[Strip]] = (None, [])

    @property
    def current_row(self) -> Row | None:
        return self._rows[self.row] if self.count else None

    @property
    def is_near_the_end(self) -> bool:
        """Whether the cursor or the visible rows are close to the last loaded row."""
        furthest_row = max(self.row, self.scroll_offset.y + self.size.height)
        return furthest_row + _LOOK_AHEAD_ROWS >= self.count

    @property
    def width_needed(self) -> int:
        """The width that the columns need. Only the first few dozen are measured."""
        indexes = range(min(len(self._headings), _MEASURED_COLUMNS))
        widths = (
            self._widths.get(index) or self._column(index, self._sample).width for index in indexes
        )
        return sum(width + _GAP for width in widths) - _GAP + len(_MORE_COLUMNS_MARK)

    def point_at(self, row: int, column: int) -> None:
        """Move the cursor to a cell, and keep it visible even without the focus."""
        self._is_pointed_at = True
        self.action_move(row - self.row, column - self.column)

    def reveal(self, column: int) -> None:
        """Scroll sideways to a column, unless the user has moved the cursor."""
        if not (self.has_focus or self.row or self.column) and column < len(self._headings):
            self.column = column
            self.refresh()

    def on_resize(self) -> None:
        if self._shows_cursor and not self.wants_the_end:
            self.action_move(0, 0)

    def load(
        self,
        names: Sequence[str],
        rows: Sequence[Row],
        keep_column: bool = False,
        arrows: Mapping[int, str] | None = None,
        units: Sequence[str] = (),
    ) -> None:
        """Replace the columns and rows, and go to the first row.

        `keep_column` leaves the cursor in its column. `arrows` maps a column's index to a sort mark
        for its heading.
        """
        self._names = names
        self._units = units
        self._sample = rows[:_SAMPLE_ROWS]
        self._formats = {}
        sort_marks = arrows or {}
        self._headings = [name + sort_marks.get(index, "") for index, name in enumerate(names)]
        self._widths = {}
        self.row = 0
        self.wants_the_end = False
        self._is_pointed_at = False
        if not keep_column:
            self.column = self._left = 0
        self.grow(rows, len(rows))
        self.scroll_to(y=0, animate=False, immediate=True)

    def grow(self, rows: Sequence[Row] | Pages, count: int) -> None:
        """Replace the rows with a longer sequence of `count` rows. The cursor stays put."""
        self._rows = rows
        self.count = count
        self._drawn = (None, [])
        self.virtual_size = Size(0, count + 1)
        if self.wants_the_end:
            self.call_after_refresh(self.action_move, _ALL_THE_WAY, 0)
        self.refresh()

    def action_page(self, by: int) -> None:
        self.action_move(by * max(self.size.height - 1, 1), 0)

    def action_move(self, down: int, across: int) -> None:
        self.wants_the_end = down == _ALL_THE_WAY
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
        starts = self._starts.items()
        column = max((index for index, start in starts if start <= event.x), default=0)
        row = self.scroll_offset.y + max(event.y - 1, 0)
        self.action_move(row - self.row, column - self.column)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn = (None, [])

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        key = (self.scroll_offset.y, self.row, self.column, width, self.size, self._shows_cursor)
        if self._drawn[0] != key:
            self._drawn = (key, self._lines(width))
        lines = self._drawn[1]
        return lines[y] if y < len(lines) else Strip.blank(width, self.rich_style)

    @property
    def _shows_cursor(self) -> bool:
        return self.has_focus or self._is_pointed_at

    def _lines(self, width: int) -> list[Strip]:
        """Render the heading and the visible rows."""
        if not self._headings:
            return []
        top = self.scroll_offset.y
        rows = [self._rows[n] for n in range(top, min(top + self.size.height - 1, self.count))]
        column = cache(lambda index: self._column(index, rows))
        widths = self._visible_widths(column, width - len(_MORE_COLUMNS_MARK))
        starts = accumulate((column_width + _GAP for column_width in widths.values()), initial=0)
        self._starts = dict(zip(widths, starts, strict=False))
        lines = []
        for line in range(len(rows) + 1):
            is_heading = line == 0
            is_current = self._shows_cursor and line - 1 == self.row - top
            cells: list[Segment] = []
            for index, column_width in widths.items():
                is_null = not is_heading and rows[line - 1][index] is None
                style = _NULL_STYLE if is_null else Style()
                if is_current and index == self.column:
                    style += self.get_component_rich_style("row-grid--cursor", partial=True)
                if cells:
                    follows_hidden_columns = index == self._left and index > min(widths) + 1
                    gap = "‹ " if is_heading and follows_hidden_columns else " " * _GAP
                    cells.append(Segment(gap))
                cells.append(Segment(column(index).fitted(line, column_width), style))
            has_more = is_heading and max(widths) < len(self._headings) - 1
            margin = Segment(_MORE_COLUMNS_MARK if has_more else " " * len(_MORE_COLUMNS_MARK))
            strip = Strip(cells).adjust_cell_length(width - len(_MORE_COLUMNS_MARK))
            strip = Strip.join([strip, Strip([margin])])
            lines.append(strip.apply_style(self._line_style(is_heading, is_current)))
        return lines

    def _line_style(self, is_heading: bool, is_current: bool) -> Style:
        if is_heading:
            return self.get_component_rich_style("row-grid--heading")
        if is_current:
            return self.get_component_rich_style("row-grid--current")
        return self.rich_style

    def _visible_widths(self, column: Callable[[int], _Column], width: int) -> dict[int, int]:
        """Scroll sideways to the cursor, and return the visible columns' widths by index.

        The first column stays pinned on the left if there is space for it.
        """
        first = column(0)
        pinned_width = first.width if first.is_numeric else min(first.width, width // 3)
        self._left = max(min(self._left, self.column), self.column - width, 0)

        def width_up_to_cursor(left: int) -> int:
            scrolled_width = (
                sum(column(index).width + _GAP for index in range(left, self.column + 1)) - _GAP
            )
            return scrolled_width + (pinned_width + _GAP if left else 0)

        while self._left < self.column and width_up_to_cursor(self._left) > width:
            self._left += 1
        cursor_min_width = column(self.column).min_width
        widths: dict[int, int] = {}
        if self._left and pinned_width + _GAP + cursor_min_width <= width:
            widths[0] = pinned_width
        for index in range(self._left, len(self._headings)):
            free = width - sum(column_width + _GAP for column_width in widths.values())
            if free < column(index).min_width and index > self.column:
                break
            widths[index] = max(min(column(index).width, free), 1)
        return widths

    def _column(self, index: int, rows: Sequence[Row]) -> _Column:
        if index not in self._formats:
            sample = [row[index] for row in self._sample]
            unit = Unit(self._units[index] if self._units else "")
            self._formats[index] = NumberFormat(self._names[index], sample, unit=unit)
        values = [row[index] for row in rows]
        texts = [preview(self._headings[index], _CELL_CHARS)]
        texts += (self._formats[index](value, _CELL_CHARS) for value in values)
        # A column never narrows, so that the columns stay in place while the rows scroll.
        width = self._widths[index] = max(self._widths.get(index, 0), *map(cell_len, texts))
        return _Column(texts, width, any(map(is_number, values)))
