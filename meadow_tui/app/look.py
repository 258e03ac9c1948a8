"""Colours, status glyphs, notifications, and functions that make text safe to draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual.app import App
from textual.content import Content
from textual.highlight import highlight
from textual.widget import Widget
from textual.widgets import Static

from meadow_agents.llm.secrets import redact
from meadow_agents.state.state import Chat
from meadow_data import MeadowError
from meadow_data.common import printable, shorten
from meadow_tui.app.advice import for_the_app

MUTED = "$foreground-muted"
GOOD = "$text-success"
WARN = "$text-warning"
BAD = "$text-error"
ACCENT = "$text-accent"
FIGURE = "$text-primary"
PENDING = ("○", MUTED)

_MAX_CHARS = 20_000


def text(words: str, style: str = "") -> Content:
    """Return styled text that is never parsed as markup.

    Control characters are made harmless, and very long text is shortened.
    """
    return Content.styled(printable(shorten(words, _MAX_CHARS).replace("\r\n", "\n")), style)


def sql(code: str) -> Content:
    """Return the SQL with syntax highlighting."""
    return highlight(text(code).plain, language="sql", tab_size=4)


def python(code: str) -> Content:
    """Return the Python code with syntax highlighting."""
    return highlight(text(code).plain, language="python", tab_size=4)


@contextmanager
def errors_noted(app: App[Any]) -> Iterator[None]:
    """Catch a `MeadowError` in the `with` block, and show it as a notification."""
    try:
        yield
    except MeadowError as error:
        note_error(app, error)


def note_error(app: App[Any], error: MeadowError) -> None:
    """Replace the current notifications with this error, its secrets redacted."""
    app.clear_notifications()
    message = for_the_app(redact(str(error)))
    app.notify(printable(message), severity="warning", markup=False, timeout=6)


def note(app: App[Any], news: str) -> None:
    """Show a notification in plain text."""
    app.notify(printable(news), markup=False)


def update(widget: Static, content: Content) -> None:
    """Update the widget only if its content differs, since each update lays out the screen."""
    if not (isinstance(widget.content, Content) and widget.content.is_same(content)):
        widget.update(content)


def framed(widget: Widget, title: str, keys: str) -> Widget:
    """Return the widget with the title on its top border, and its keys on the bottom one."""
    widget.border_title = text(title)
    widget.border_subtitle = keys
    return widget


def whole(words: str) -> Content:
    """Return unstyled text that is safe to draw, as `text` does, but never shortened."""
    return Content(printable(words.replace("\r\n", "\n")))


def mark(chat: Chat) -> tuple[str, str]:
    """Return the glyph and the colour that show the chat's status."""
    match chat.phase:
        case "done" if chat.output and chat.output.cautions:
            return "!", WARN
        case "done":
            return "✓", GOOD
        case "failed" | "stalled":
            return "✗", BAD
        case "dropped" | "skipped" | "stale":
            return PENDING
    return "●", ACCENT


def lines(*parts: Content | None) -> Content:
    """Join the parts with newlines, leaving out those that are empty or None."""
    return Content("\n").join(part for part in parts if part)
