"""An editor for text that may be refused. It then stays open, and says why."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from meadow_agents.llm.secrets import redact
from meadow_data import MeadowError
from meadow_tui.app import look
from meadow_tui.app.themes import editor_theme


class Editor(ModalScreen[str | None]):
    """Gives the text. `keep` may refuse it with a `MeadowError`."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave", priority=True),
        Binding("ctrl+s", "finish", priority=True),
    ]

    def __init__(
        self, title: str, text: str, language: str | None, verb: str, keep: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._area = self._new_area(text, language)
        self._area.cursor_blink = False
        self._news = Static(classes="news")
        self._page = Vertical(self._area, self._news, classes="page")
        look.framed(self._page, title, f"Ctrl+S {verb} · Esc closes")
        self._verb, self._keep = verb, keep
        self._safe_to_drop = {text}

    def _new_area(self, text: str, language: str | None) -> TextArea:
        return TextArea.code_editor(text, language=language, theme="css", soft_wrap=True)

    def compose(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self._area.register_theme(theme := editor_theme(self.app.current_theme))
        self._area.theme = theme.name
        self._area.move_cursor(self._area.document.end)
        self._tell(Content())

    def _tell(self, news: Content) -> None:
        self._news.update(news)
        self._news.display = bool(news)

    def _refuse(self, error: MeadowError) -> None:
        self._tell(look.text(f"✗ {redact(str(error))}", look.BAD))

    def action_finish(self) -> None:
        # Behind the characters that the editor has yet to take.
        self._area.call_later(self._finish)

    def _finish(self) -> None:
        try:
            self._keep(self._area.text)
        except MeadowError as error:
            self._refuse(error)
        else:
            self.dismiss(self._area.text)

    def action_leave(self) -> None:
        if self.may_close():
            self.dismiss(None)

    def may_close(self) -> bool:
        """A change is dropped only at the second asking."""
        if self._area.text in self._safe_to_drop:
            return True
        self._safe_to_drop.add(self._area.text)
        look.note(
            self.app, f"You have changed it. Ctrl+S {self._verb}. Leave again to drop the change."
        )
        return False
