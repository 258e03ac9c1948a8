"""The help page, and the welcome in an empty chat."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from meadow_agents.llm.errors import NO_MODEL
from meadow_data import Workspace
from meadow_tui import wording
from meadow_tui.app import look

_PAGE = """\
[b]Enter[/]      Send: as a question or as feedback, as the prompt's title says
[b]Ctrl+N[/]     Next: approve the plan or step; remember the answer
[b]Ctrl+F[/]     Feedback: correct what is shown
[b]Ctrl+R[/]     Retry with a fresh model call, past the cache
[b]Ctrl+G[/]     End the question; approved steps keep their views
[b]Ctrl+T[/]     Auto-advance on or off
[b]Esc[/]        Cancel the work, or go back to the prompt
[b]Ctrl+J[/]     New line in the prompt
[b]PgUp PgDn[/]  Scroll the chat
[b]Tab[/]        Next pane; in Plan, choose a step to see it alone
[b]\\[ ][/]        In Views: the previous and the next view
[b]F2[/]         Zoom the focused pane, or the chat
[b]Ctrl+P[/]     Palette
[b]Ctrl+Q[/]     Quit

[b]/solve[/] PROBLEM  [b]/rule[/] WORDS  [b]/memory[/]  [b]/effort[/] fast, auto or careful
<next>, <end> and <retry> can also be typed, each as a whole input.
✓ done  ● under way  ○ not begun, or ended  ✗ failed  ! warning"""


def welcome(workspace: Workspace, tables: list[str], has_model: bool) -> Content:
    listed = ", ".join(tables[:12]) + (", …" if len(tables) > 12 else "")
    title = look.text(workspace.name, "bold") + look.text(
        f" · {wording.plural(len(tables), 'table')} · read-only{' · private' * workspace.private}",
        look.MUTED,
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
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,f1,q", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        with VerticalScroll() as page:
            page.border_title, page.border_subtitle = "Help", "Esc closes"
            yield Static(_PAGE)
