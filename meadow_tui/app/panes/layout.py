"""Giving each pane the room that it asks for. The chat takes what is left.

When wide, Views stands beside the other three. Else the chat stands above one tabbed pane.
"""

from typing import NamedTuple, Self

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

_WIDE_FROM_COLUMNS = 120
_LEAST_VIEW_COLUMNS, _LEAST_CHAT_COLUMNS = 38, 54
_LEAST_LINES, _LEAST_COLUMNS = 4, 20
_COLUMNS_A_STEP, _LINES_A_STEP = 8, 2
_BORDER_LINES = 2


class Room(NamedTuple):
    """What a pane has to show."""

    lines: int = 1
    columns: int = 0
    is_urgent: bool = False
    """It is shown even while the focus is elsewhere."""
    headline: Content = Content()
    """This follows its title, and is all that shows of it when it is folded."""
    stays_when_wide: bool = False
    """On a wide screen it is shown, urgent or not."""


def ask_for_room(pane: Widget, room: Room) -> None:
    if isinstance(pane.parent, Panes):
        pane.parent.give(pane, room)


class Panes(Container):
    def __init__(self, plan: Widget, chat: Widget, branches: Widget, views: Widget) -> None:
        super().__init__()
        self.plan, self.chat, self.branches, self.views = plan, chat, branches, views
        chat.border_title = "Chat"
        self._titles = {plan: "Plan", branches: "Branches", views: "Views"}
        self._rooms = dict.fromkeys(self._titles, Room())
        self._own_sizes: dict[tuple[Widget, bool], int] = {}
        """Those that the user has set, by the pane and whether the screen is wide."""
        self._zoomed: Widget | None = None
        self._dragged: Widget | None = None
        self._wide = True

    @classmethod
    def empty(cls) -> Self:
        """What the first frame shows."""
        sides = [Static(id=name, classes="pane side") for name in ("plan", "branches", "views")]
        return cls(sides[0], Static(id="chat", classes="pane"), *sides[1:])

    @property
    def all(self) -> list[Widget]:
        wide = [self.plan, self.chat, self.branches, self.views]
        return wide if self._wide else [self.chat, *self._titles]

    @property
    def focused(self) -> Widget | None:
        inside = self.screen.focused.ancestors_with_self if self.screen.focused else []
        return next((pane for pane in self.all if pane in inside), None)

    @property
    def is_zoomed(self) -> bool:
        return self._zoomed is not None

    def compose(self) -> ComposeResult:
        yield from (self.plan, self.chat, self.branches, self.views)

    def on_mount(self) -> None:
        self._arrange()

    def give(self, pane: Widget, room: Room) -> None:
        if room != self._rooms[pane]:
            self._rooms[pane] = room
            self._arrange()

    def go_to(self, pane: Widget) -> None:
        """Bring the pane into sight and focus it."""
        self._zoomed = self._zoomed and pane
        pane.display = True
        self.screen.set_focus(next(iter(pane.query("RowGrid")), pane))
        self._arrange()

    def toggle_zoom(self) -> None:
        self._zoomed = None if self._zoomed else self.focused or self.chat
        self._arrange()

    def resize_by(self, steps: int) -> None:
        """The chat grows as the pane beside or below it shrinks."""
        pane = self.focused
        if pane not in self._titles:
            pane, steps = self.views if self._wide else self._tab, -steps
        if pane and not pane.has_class("folded"):
            is_beside = self._is_beside(pane)
            now = pane.outer_size.width if is_beside else pane.outer_size.height
            self._resize(pane, now + steps * (_COLUMNS_A_STEP if is_beside else _LINES_A_STEP))

    def fit(self) -> None:
        self._own_sizes.clear()
        self._arrange()

    def _resize(self, pane: Widget, size: int) -> None:
        self._own_sizes[pane, self._wide] = size
        self._arrange()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        """A drag may begin on either of the two borders that meet."""
        shown = (pane for pane in self._titles if pane.display and not pane.has_class("folded"))
        at_edge = (
            pane for pane in shown if self._reach(pane, event) - self._extent(pane) in (0, 1)
        )
        beside_first = sorted(at_edge, key=lambda pane: not self._is_beside(pane))
        self._dragged = next(
            (p for p in beside_first if self._is_beside(p) or event.screen_x < p.region.right), None
        )

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragged and event.button and not self._zoomed:
            self.screen.clear_selection()
            self._resize(self._dragged, self._reach(self._dragged, event))
        else:
            self._dragged = None

    def on_click(self, event: events.Click) -> None:
        if event.widget and event.widget.has_class("folded") and not event.style.meta.get("@click"):
            self.go_to(event.widget)

    def _extent(self, pane: Widget) -> int:
        return pane.region.width if self._is_beside(pane) else pane.region.height

    def _reach(self, pane: Widget, event: events.MouseEvent) -> int:
        """Return the size at which the pane's inner border would be under the mouse."""
        if self._is_beside(pane):
            return pane.region.right - event.screen_x
        if self._wide and pane is self.plan:
            return event.screen_y - pane.region.y + 1
        return pane.region.bottom - event.screen_y

    def _is_beside(self, pane: Widget) -> bool:
        return self._wide and pane is self.views

    @property
    def _tab(self) -> Widget:
        """The plan is in the chat too, so a small screen keeps it back."""
        urgent = (pane for pane in (self.views, self.branches) if self._rooms[pane].is_urgent)
        focused = self.focused
        return focused if focused and focused in self._titles else next(urgent, self.views)

    def _is_open(self, pane: Widget) -> bool:
        room = self._rooms[pane]
        return pane is self.focused or room.is_urgent or (self._wide and room.stays_when_wide)

    @on(events.Resize)
    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    def _arrange(self) -> None:
        self._wide = self.app.size.width >= _WIDE_FROM_COLUMNS
        self.set_class(not self._wide and not self._zoomed, "narrow")
        for pane in self.all:
            in_sight = self._wide or pane in (self.chat, self._tab)
            pane.display = pane is self._zoomed if self._zoomed else in_sight
        for pane in self._titles:
            is_open = self._is_open(pane) or pane is self._zoomed
            pane.set_class(not is_open, "folded")
            pane.set_class(is_open and self._is_beside(pane) and not self._zoomed, "beside")
            pane.styles.width = self._width(pane) if pane.has_class("beside") else "100%"
            fills = pane is self._zoomed or pane.has_class("beside")
            pane.styles.height = "100%" if fills else self._height(pane) if is_open else 1
            title = self._title(pane, is_open)
            if pane.border_title != title.markup:
                pane.border_title = title
        in_sight = self.views.display and not self.views.has_class("folded")
        self.chat.set_class(in_sight, "beside-its-view")

    def _width(self, pane: Widget) -> int:
        whole = self.app.size.width
        wanted = min(
            max(self._rooms[pane].columns, _LEAST_VIEW_COLUMNS), whole - _LEAST_CHAT_COLUMNS
        )
        own = self._own_sizes.get((pane, True), wanted)
        return min(max(own, _LEAST_COLUMNS), whole - _LEAST_COLUMNS)

    def _height(self, pane: Widget) -> int:
        whole = self.size.height or self.app.size.height
        most = whole // (3 if self._wide and pane is not self.focused else 2)
        wanted = min(self._rooms[pane].lines + _BORDER_LINES, most)
        own = self._own_sizes.get((pane, self._wide))
        return wanted if own is None else max(min(own, whole - 2 * _LEAST_LINES), _LEAST_LINES)

    def _title(self, pane: Widget, is_open: bool) -> Content:
        headline = self._rooms[pane].headline
        title = Content(self._titles[pane])
        if self.has_class("narrow"):
            title = Content(" ─ ").join(
                Content.from_markup(
                    f"[b reverse] {name} [/]"
                    if tab is pane and is_open
                    else f"[@click=app.do('show_{tab.id}')]{name}[/]"
                )
                for tab, name in self._titles.items()
            )
        title = title + " · " + headline if headline else title
        return title if is_open else Content.assemble("─ ", title, " ")
