"""The help page, and the welcome in an empty chat."""

from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Markdown

from meadow_agents.llm.errors import NO_MODEL
from meadow_data import Workspace
from meadow_tui import wording
from meadow_tui.app import look


def welcome(workspace: Workspace, tables: list[str], has_model: bool) -> Content:
    listed = ", ".join(tables[:12]) + (", …" if len(tables) > 12 else "")
    title = look.text(workspace.name, "bold") + look.text(
        f" · {wording.plural(len(tables), 'table')} · read-only", look.MUTED
    )
    advice = look.text("Ask a question in plain words, or type SQL. F1 lists the keys.")
    if not has_model:
        advice = look.text(f"! {NO_MODEL}", look.WARN)
    example = f"SELECT * FROM {tables[0]} LIMIT 5" if tables and not has_model else ""
    parts = [look.lines(title, look.text(listed, look.MUTED)), advice]
    if example:
        parts.append(look.text("Try: ") + look.sql(example))
    return Content("\n\n").join(parts)


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,f1,q", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with VerticalScroll() as page:
            page.border_title, page.border_subtitle = "Help", "Esc closes"
            yield Markdown(Path(__file__).with_name("help.md").read_text(encoding="utf-8"))
