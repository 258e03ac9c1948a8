"""Arranging the four panes: side by side when wide, else the chat above one tabbed pane."""

from typing import Self

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.events import DescendantFocus, Resize
from textual.widget import Widget
from textual.widgets import Static

_WIDE_FROM_COLUMNS = 120


class Panes(Container):
    def __init__(self, plan: Widget, chat: Widget, branches: Widget, views: Widget) -> None:
        super().__init__()
        self.plan, self.chat, self.branches, self.views = plan, chat, branches, views
        chat.border_title = "Chat"
        self._tabs = {"Plan": plan, "Branches": branches, "Views": views}
        self._tab: Widget = self.plan
        self._zoomed: Widget | None = None
        self._wide = True

    @classmethod
    def empty(cls) -> Self:
        """What the first frame shows."""
        sides = [Static(id=name, classes="pane side") for name in ("plan", "branches", "views")]
        return cls(sides[0], Static(id="chat", classes="pane"), *sides[1:])

    @property
    def all(self) -> list[Widget]:
        wide = [self.plan, self.chat, self.branches, self.views]
        return wide if self._wide else [self.chat, *self._tabs.values()]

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
        self._wide = self.app.size.width >= _WIDE_FROM_COLUMNS
        self._arrange()

    def go_to(self, pane: Widget) -> None:
        """Bring the pane into sight and focus it."""
        self._tab = self._tab if pane is self.chat else pane
        self._zoomed = self._zoomed and pane
        self._arrange()
        self.screen.set_focus(next(iter(pane.query("RowGrid")), pane))

    def toggle_zoom(self) -> None:
        self._zoomed = None if self._zoomed else self.focused or self.chat
        self._arrange()

    def on_resize(self, event: Resize) -> None:
        self._wide = event.size.width >= _WIDE_FROM_COLUMNS
        self._arrange()

    def on_descendant_focus(self, _: DescendantFocus) -> None:
        # So that the focused pane is the one left in sight if the window narrows.
        if self.focused in self._tabs.values():
            self._tab = self.focused or self._tab

    def _arrange(self) -> None:
        self.set_class(self._wide and not self._zoomed, "wide")
        self.set_class(not self._wide and not self._zoomed, "narrow")
        for pane in self.all:
            in_sight = self._wide or pane in (self.chat, self._tab)
            pane.display = pane is self._zoomed if self._zoomed else in_sight
        for title, pane in self._tabs.items():
            pane.border_title = self._tab_titles(pane) if self.has_class("narrow") else title

    def _tab_titles(self, current: Widget) -> Content:
        return Content(" ─ ").join(
            Content.from_markup(
                f"[b reverse] {title} [/]"
                if pane is current
                else f"[@click=app.do('show_{pane.id}')]{title}[/]"
            )
            for title, pane in self._tabs.items()
        )
