"""The Views pane: browse, sort and filter the rows of one view, loading more as needed."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import SharedView
from meadow_data import MeadowError, Result, Workspace
from meadow_data.common import plural, preview
from meadow_data.query import Browsing, Pages
from meadow_data.sql import Row
from meadow_tui.app import look
from meadow_tui.app.panes.layout import SpaceRequest, request_space
from meadow_tui.app.scene import Scene
from meadow_tui.app.widgets.row_grid import RowGrid

_FIRST_ROWS = 1_000
_SECONDS_BETWEEN_COUNTS = 0.15
_FRAME_CELLS = 5
_CELL_CHARS = 100
_EMPTY = "Each result shows here as a view, which later questions can build on."
_ROW_NOT_FOUND = "The data has changed since that answer, or that row is not among the first."


class ViewsPane(Vertical):
    @dataclass
    class Read(Message):
        """A worker's result: a callback to run on the UI thread, unless the read was cancelled."""

        cancel: threading.Event
        take: Callable[[], None]

    def __init__(self, on_open: Callable[[Result | None], None]) -> None:
        """`on_open` is called with the result that is shown, or None if it is filtered or saved."""
        super().__init__(id="views", classes="pane side")
        self._on_open = on_open
        self.workspace: Workspace | None = None
        self.browsing: Browsing | None = None
        self.whole_result: Result | None = None
        """The result that is shown, if it is complete and small. Otherwise None."""
        self.grid = RowGrid()
        self._caption = Static(id="view-caption")
        self._views: tuple[SharedView, ...] = ()
        self._latest_view: SharedView | None = None
        self._open: SharedView | None = None
        self._outdated: tuple[SharedView, ...] = ()
        self._first_rows: list[Row] = []
        self._cancel = threading.Event()
        self._pending_browsing: Browsing | None = None
        self._is_reading = False
        self._has_more = False
        self._may_load_more = False
        self._problem = ""
        self._subtitle = ""
        self._is_main_content = False
        """The view is the main content of the current reply, so the pane opens by itself."""
        self._has_chosen_figure = False
        """The user chose a figure that comes from the view."""
        self._chat_needs_space = False
        """The current reply is an explanation, so the chat needs the space."""
        self._target_cell: tuple[int, int] | None = None
        """The row and column to move the cursor to, once the rows have loaded."""

    def compose(self) -> ComposeResult:
        yield self._caption
        yield self.grid

    def show(self, scene: Scene) -> None:
        """Show the latest view of the selected step, or of the whole conversation."""
        candidates = scene.state.views
        if scene.chosen and scene.in_focus:
            chats = {(scene.chosen.exchange, chat.id) for chat in scene.in_focus[1]}
            candidates = tuple(view for view in candidates if (view.exchange, view.chat) in chats)
        latest = candidates[-1] if candidates else None
        self._views = scene.state.views
        # A view that was approved or renamed stays open, with its sort and filter.
        matches = (view for view in reversed(self._views) if _is_same(view, self._open))
        successor = next(matches, None)
        if successor and self.browsing and _is_same(latest, self._latest_view):
            self._open = successor
            self.browsing = replace(self.browsing, view=successor.view)
        elif latest or self._open:
            self._open_view(latest)
        self._has_chosen_figure &= _is_same(latest, self._latest_view) and not scene.busy
        self._latest_view = latest
        reply = scene.step[1].reply if scene.step else None
        is_from_reply = bool(reply and latest and latest.origin.result is reply.result)
        is_only_rows = reply and not (reply.labels.chart or reply.is_explanation or reply.plan)
        self._chat_needs_space = bool(reply and reply.is_explanation)
        self._reveal_the_answer()
        self._is_main_content = bool(is_from_reply and is_only_rows and reply and reply.views)
        self._draw_caption()

    @property
    def origin(self) -> Reply | None:
        """The reply that created the open view."""
        return self._open.origin if self._open else None

    def point_at(self, result: Result, row: int, column: int) -> None:
        """Show the cell that a figure comes from. Raises `MeadowError` if its view is gone."""
        shared = next((view for view in self._views if view.origin.result is result), None)
        if shared is None:
            raise MeadowError("That figure's view has been dropped or replaced.")
        self._has_chosen_figure = True
        self._open_view(shared, (row, column))
        self._draw_caption()

    def _reveal_the_answer(self) -> None:
        """Bring the first column that the sentence quotes into view, if it is off the screen."""
        conclusion = self.origin.conclusion if self.origin else None
        is_too_wide = self.grid.width_needed + _FRAME_CELLS > min(
            self.size.width or 999, self.app.size.width
        )
        if conclusion and self._open and is_too_wide:
            cited = (one for one in conclusion.answer.citations if one.view == self._open.view.name)
            self.grid.reveal(next((one.column for one in cited), 0))

    def _go_to_target_cell(self, result: Result) -> None:
        if self._target_cell and self.origin and self.origin.result:
            row, column = self._target_cell
            self._target_cell = None
            new_row = _find_row(self.origin.result, row, result)
            if new_row is None:
                self._problem = _ROW_NOT_FOUND
            else:
                self.grid.point_at(new_row, column)

    def read_again(self) -> None:
        """Query the open view again after the sources have changed.

        The rows that came with each existing view may be out of date, so they are not used again.
        """
        self._outdated = self._views
        self._open_view(self._open)

    def turn(self, by: int) -> None:
        """Open the view that is `by` places after the open one, wrapping around."""
        if self._views:
            index = self._views.index(self._open) + by if self._open else -1
            self._open_view(self._views[index % len(self._views)])
            self._draw_caption()

    def sample(self, column: int) -> list[object]:
        """Return a column's values in the first rows, before any sort or filter."""
        return [row[column] for row in self._first_rows]

    def stop_reading(self) -> bool:
        """Stop reading rows, and return whether there was anything to stop."""
        was_reading = self._is_reading
        self._is_reading = False
        self._cancel.set()
        self.grid.wants_the_end = False
        self._draw_caption()
        return was_reading

    def on_unmount(self) -> None:
        self._cancel.set()

    def _open_view(self, shared: SharedView | None, pointer: tuple[int, int] | None = None) -> None:
        self._cancel.set()
        self._target_cell = pointer
        self._open = shared
        self.browsing = Browsing(shared.view) if shared else None
        self._is_reading = False
        self._has_more = False
        self._problem = ""
        self._first_rows = []
        self.whole_result = None
        self.grid.load((), ())
        is_up_to_date = not any(_is_same(shared, old) for old in self._outdated)
        result = shared.origin.result if shared and is_up_to_date else None
        if self.browsing and result and not result.saved:
            self._load_result(self.browsing, result)
        elif self.browsing:
            self.browse(self.browsing)

    def browse(self, browsing: Browsing) -> None:
        """Load the first rows with this sort and filter, in the background.

        The current rows stay on screen until the new ones arrive.
        """

        def work(workspace: Workspace, _: threading.Event) -> Callable[[], None]:
            result = workspace.run(browsing.sql, max_rows=_FIRST_ROWS)
            return lambda: self._load_result(browsing, result)

        self._read(work)
        self._pending_browsing = browsing

    @property
    def asked_for(self) -> Browsing | None:
        """The sort and filter that were requested last, even if their rows are still loading."""
        return (
            self._pending_browsing if self._is_reading and self._pending_browsing else self.browsing
        )

    def _load_result(self, browsing: Browsing, result: Result) -> None:
        """Put a result's rows in the grid."""
        self.browsing = replace(browsing, view=self._open.view) if self._open else None
        self._has_more = self._may_load_more = result.truncated
        is_whole = not result.truncated and len(result.rows) <= _FIRST_ROWS
        self.whole_result = result if is_whole else None
        if browsing.is_plain:
            self._first_rows = result.rows[:_FIRST_ROWS]
        arrow = " ▼" if browsing.descending else " ▲"
        view_columns = browsing.view.columns
        names = view_columns if len(view_columns) == len(result.columns) else result.columns
        arrows = {} if browsing.sort_column is None else {browsing.sort_column: arrow}
        keep_column = bool(self.grid.count) or not browsing.is_plain
        self.grid.load(names, result.rows, keep_column, arrows, result.units)
        self._reveal_the_answer()
        self._go_to_target_cell(result)

    def on_row_grid_moved(self) -> None:
        """Load the remaining rows when the user nears the last loaded row, or presses End."""
        is_wanted = self._may_load_more and self.grid.is_near_the_end and self.grid.has_focus
        wants_the_end = self._has_more and self.grid.wants_the_end
        if self.browsing and not self._is_reading and (is_wanted or wants_the_end):
            self._read_all(self.browsing.sql)
        self._draw_caption()

    def _read_all(self, sql: str) -> None:
        """Stream every row in the background, and extend the grid as they arrive."""
        self._may_load_more = False
        pages = Pages()

        def grow(is_complete: bool) -> None:
            self._has_more = not is_complete
            if is_complete or pages.count > self.grid.count:
                self.grid.row = min(self.grid.row, max(pages.count - 1, 0))
                self.grid.grow(pages, pages.count)

        def work(workspace: Workspace, cancel: threading.Event) -> Callable[[], None]:
            next_update_time = 0.0

            def on_growth() -> None:
                nonlocal next_update_time
                if time.monotonic() > next_update_time:
                    next_update_time = time.monotonic() + _SECONDS_BETWEEN_COUNTS
                    self.post_message(self.Read(cancel, lambda: grow(False)))

            with workspace.stream(sql) as rows:
                pages.fill(rows, on_growth)
            return lambda: grow(True)

        self._read(work)

    def _read(self, work: Callable[[Workspace, threading.Event], Callable[[], None]]) -> None:
        """Cancel any running read, and run `work` on a thread.

        `work` returns a callback, which is then run on the UI thread to show what was read.
        """
        self._cancel.set()
        workspace = self.workspace
        cancel = threading.Event()
        self._cancel = cancel
        self._is_reading = True
        self._problem = ""
        self._pending_browsing = None
        assert workspace is not None

        def finish(show_rows: Callable[[], None] | None, problem: str = "") -> None:
            self._is_reading = False
            self._problem = problem
            if show_rows:
                show_rows()
            else:
                self.stop_reading()

        def guarded() -> None:
            try:
                with workspace.session(cancel):
                    outcome = partial(finish, work(workspace, cancel))
            except (MeadowError, OSError) as error:
                outcome = partial(finish, None, str(error))
            self.post_message(self.Read(cancel, outcome))

        self.run_worker(guarded, thread=True)
        self._draw_caption()

    def on_views_pane_read(self, event: Read) -> None:
        if not event.cancel.is_set():
            event.take()
            self._draw_caption()

    def _filter_and_error(self, browsing: Browsing) -> Content:
        lines = []
        if browsing.filter:
            lines.append(look.text(preview(browsing.described_filter, 80), look.ACCENT))
        if self._problem:
            lines.append(look.text(f"✗ {preview(self._problem, 200)}", look.BAD))
        return look.lines(*lines)

    def _space_needed(self, shared: SharedView, has_caption: bool) -> SpaceRequest:
        status = ("○ draft ", look.MUTED) if shared.view.draft else ("✓ kept ", look.GOOD)
        name = look.text(*status) + look.text(shared.view.name, "bold")
        title_width = name.cell_length + len("Views    ")
        columns = max(self.grid.width_needed, title_width) + _FRAME_CELLS
        if self._chat_needs_space:
            # An explanation has its evidence in the chat, which needs the space.
            columns = min(columns, self.app.size.width // 2)
        lines = self.grid.count + 1 + (2 if has_caption else 0)
        is_urgent = self._is_main_content or self._has_chosen_figure
        return SpaceRequest(
            lines, columns, is_urgent, name, stays_when_wide=not self._chat_needs_space
        )

    def _position_text(self, shared: SharedView) -> str:
        """Return the subtitle: the cursor's row, the row count, and which view this is."""
        count = self.grid.count
        rows = f"{count:,}+ rows" if self._has_more else plural(count, "row")
        if self.grid.row:
            rows = f"{self.grid.row + 1:,} of {rows}"
        view_number = next(number for number, view in enumerate(self._views, 1) if view is shared)
        activity = "reading… " if self._is_reading else ""
        return f"{activity}{rows} · [ {view_number}/{len(self._views)} ]"

    def _draw_caption(self) -> None:
        """Update the caption, the subtitle and the request for space, and call `on_open`."""
        shared = self._open
        browsing = self.browsing
        caption = look.text(
            "This answer has no rows to show." if self._views else _EMPTY, look.MUTED
        )
        request = SpaceRequest()
        subtitle = ""
        if shared and browsing:
            caption = self._filter_and_error(browsing)
            request = self._space_needed(shared, has_caption=bool(caption))
            subtitle = self._position_text(shared)

        look.update(self._caption, caption)
        self._caption.display = bool(caption)
        request_space(self, request)
        result = shared.origin.result if shared and browsing and not browsing.filter else None
        self._on_open(result if result and not result.saved else None)
        if subtitle != self._subtitle:
            self._subtitle = subtitle
            self.border_subtitle = Content(subtitle)


def _find_row(old: Result, row: int, new: Result) -> int | None:
    """Return the index in the new result of a row of the old one, or None if it is not there.

    Rows that were read again may have moved or changed. A saved result has only its first rows, so
    a later row is trusted only if those rows and the count are unchanged.
    """
    if old is new:
        return row
    old_rows = [_previews(cells) for cells in old.rows]
    new_rows = [_previews(cells) for cells in new.rows]
    if row < len(old_rows):
        matches = [index for index, cells in enumerate(new_rows) if cells == old_rows[row]]
        return row if row in matches else next(iter(matches), None)
    is_unchanged = old.count == len(new_rows) and old_rows == new_rows[: len(old_rows)]
    return row if is_unchanged else None


def _previews(row: Row) -> list[str]:
    return [preview(cell, _CELL_CHARS) for cell in row]


def _is_same(first: SharedView | None, second: SharedView | None) -> bool:
    """Return whether two views hold the same result, ignoring their names and draft status."""
    if first is None or second is None:
        return first is second
    if first.origin.result is None:
        return first.view.sql == second.view.sql
    return first.origin.result is second.origin.result
