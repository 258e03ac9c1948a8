"""A highlighted editor for a step's code."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import TextArea

from meadow_tui.app import look


class Editor(ModalScreen[str | None]):
    """Gives the text. `keep` may refuse it with a `MeadowError`, and the editor then stays open."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave", priority=True),
        Binding("ctrl+s", "finish", priority=True),
    ]

    def __init__(
        self, title: str, text: str, language: str | None, verb: str, keep: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._area = TextArea.code_editor(
            text, language=language, theme="css", soft_wrap=True, classes="page"
        )
        self._area.cursor_blink = False
        look.framed(self._area, title, f"Ctrl+S {verb} · Esc closes")
        self._verb, self._keep = verb, keep
        self._safe_to_drop = {text}

    def compose(self) -> ComposeResult:
        yield self._area

    def on_mount(self) -> None:
        # Its own theme has colours for a dark ground only.
        self._area.theme = "css" if self.app.current_theme.dark else "github_light"
        self._area.move_cursor(self._area.document.end)

    def action_finish(self) -> None:
        # Behind the characters that the editor has yet to take.
        self._area.call_later(self._finish)

    def _finish(self) -> None:
        with look.errors_noted(self.app):
            self._keep(self._area.text)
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
            self.app, f"You have changed it. Ctrl+S {self._verb}; the same key again drops that."
        )
        return False
