"""The Views pane: the first rows of one shared view."""

import threading
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.strip import Strip
from textual.widgets import DataTable, Static

from meadow_agents.state import SharedView
from meadow_data import MeadowError, Result, Workspace
from meadow_data.display import is_number, preview
from meadow_data.names import quote
from meadow_tui import wording
from meadow_tui.app import look
from meadow_tui.app.scene import Scene
from meadow_tui.grid import column_texts

_ROWS_SHOWN = 100
_CELLS_SHOWN = 2_000  # DataTable is slow to fill.
_CELL_CHARS = 40
_EMPTY = "Each result becomes a view that later steps and questions can build on."


class MarkedTable(DataTable[Text]):
    """Marks the edges that it is cropped at, so that 37.62 is never read as 3."""

    def render_line(self, y: int) -> Strip:
        line, width = super().render_line(y), self.scrollable_content_region.width
        if not line.text.strip():
            return line
        left, right = int(self.scroll_x > 0), int(self.scroll_x < self.max_scroll_x)
        mark = Strip([Segment("…", self.rich_style)], 1)
        return Strip.join([*[mark] * left, line.crop(left, width - right), *[mark] * right])


class ViewsPane(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left_square_bracket", "turn(-1)", "Previous view", show=False),
        Binding("right_square_bracket", "turn(1)", "Next view", show=False),
    ]

    @dataclass
    class Loaded(Message):
        name: str
        outcome: Result | str

    def __init__(self) -> None:
        super().__init__(id="views", classes="pane side")
        self.workspace: Workspace | None = None
        self._caption = Static(look.text(_EMPTY, look.MUTED), id="view-name")
        self._table = MarkedTable(cursor_type="cell")
        self._views: tuple[SharedView, ...] = ()
        self._followed: SharedView | None = None
        self._open: SharedView | None = None
        self._count = ""
        self._cancel = threading.Event()

    def compose(self) -> ComposeResult:
        yield self._caption
        yield self._table

    def show(self, scene: Scene) -> None:
        self._views = candidates = scene.state.views
        if scene.chosen and scene.in_focus:
            chats = {(scene.chosen.exchange, chat.id) for chat in scene.in_focus[1]}
            candidates = tuple(s for s in candidates if (s.exchange, s.chat) in chats)
        followed = candidates[-1] if candidates else None
        if followed != self._followed or self._open not in self._views:
            self._followed = followed
            self._open_view(followed)
        self._draw_caption()

    def action_turn(self, by: int) -> None:
        if self._views:
            place = self._views.index(self._open) + by if self._open else -1
            self._open_view(self._views[place % len(self._views)])
            self._draw_caption()

    def on_unmount(self) -> None:
        self._cancel.set()

    def _open_view(self, shared: SharedView | None) -> None:
        before, self._open = self._open, shared
        if before and shared and shared.view == replace(before.view, draft=False) != before.view:
            return  # The draft was kept: its rows are the same.
        self._cancel.set()
        self._table.clear(columns=True)
        self._count = ""
        if shared and shared.origin.result:
            self._fill(shared.origin.result)
        elif shared and self.workspace:
            self._load(self.workspace, shared.view.name)

    def _load(self, workspace: Workspace, name: str) -> None:
        cancel = self._cancel = threading.Event()
        self._count = "reading…"

        def work() -> None:
            try:
                with workspace.session(cancel):
                    rows = workspace.run(f"SELECT * FROM {quote(name)}", max_rows=_ROWS_SHOWN)
                self.post_message(self.Loaded(name, rows))
            except MeadowError as error:
                if not cancel.is_set():
                    self.post_message(self.Loaded(name, str(error)))

        self.run_worker(work, thread=True)

    def on_views_pane_loaded(self, event: Loaded) -> None:
        if self._open and self._open.view.name == event.name:
            self._table.clear(columns=True)
            if isinstance(event.outcome, Result):
                self._fill(event.outcome)
            else:
                self._count = f"✗ {preview(event.outcome, 200)}"
            self._draw_caption()

    def _fill(self, result: Result) -> None:
        rows = result.rows[: min(_ROWS_SHOWN, max(5, _CELLS_SHOWN // len(result.columns)))]
        columns = [
            _cells(name, [row[place] for row in rows]) for place, name in enumerate(result.columns)
        ]
        headings, *body = zip(*columns, strict=True)
        self._table.add_columns(*headings)
        self._table.add_rows(body)
        self._count = wording.row_count(result, len(rows))

    def _draw_caption(self) -> None:
        self._table.show_header = self._open is not None
        self._caption.set_class(self._open is not None, "one-line")
        if self._open is None:
            self._caption.update(
                look.text("This has no view." if self._views else _EMPTY, look.MUTED)
            )
            self.border_subtitle = ""
            return
        view = self._open.view
        status = look.text("○ draft", look.WARN) if view.draft else look.text("✓ kept", look.GOOD)
        self._caption.update(status + " " + look.text(view.name, "bold"))
        place = f"[ {self._views.index(self._open) + 1}/{len(self._views)} ]"
        self.border_subtitle = Content(f"{self._count} · {place}")


def _cells(name: str, values: list[Any]) -> list[Text]:
    texts = [preview(name, _CELL_CHARS), *column_texts(values, _CELL_CHARS)]
    numeric = any(map(is_number, values))
    return [
        Text(text, "dim italic" if value is None else "", justify="right" if numeric else "left")
        for text, value in zip(texts, [name, *values], strict=True)
    ]
