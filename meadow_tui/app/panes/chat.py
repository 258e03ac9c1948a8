"""The Chat pane: questions and answers, the reply being streamed, and suggested questions."""

from collections.abc import Sequence
from typing import ClassVar, assert_never

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.events import MouseScrollUp
from textual.widget import Widget
from textual.widgets import Static

from meadow_agents.llm.progress import Progress
from meadow_data import Result
from meadow_data.analysis import Suggestion
from meadow_tui.app import look
from meadow_tui.app.advice import for_the_app
from meadow_tui.app.panes import transcript
from meadow_tui.app.panes.answer import reply_widgets
from meadow_tui.app.scene import Scene
from meadow_tui.app.widgets.answer_parts import CodeFold, Figure, ResultGrid, Statement
from meadow_tui.app.widgets.live_reply import LiveReply
from meadow_tui.app.widgets.offer_list import OfferList
from meadow_tui.render import wording

# Every widget in the chat is laid out again at each key press.
_QUESTIONS_AT_A_TIME = 3
_LINES_FOR_CHARTS = 32


class ChatPane(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn_figure(-1)"),
        Binding("right", "turn_figure(1)"),
        Binding("enter", "enter_figure"),
    ]

    def __init__(self) -> None:
        super().__init__(id="chat", classes="pane")
        self._shown: list[tuple[transcript.Entry, list[Widget]]] = []
        self._welcome = Static(look.text("Opening the database…", look.MUTED), id="welcome")
        self._earlier_hint = Static(look.text("↑ Scroll up for earlier questions", look.MUTED))
        self._live = LiveReply(id="live")
        self._offers = OfferList(id="offers")
        # Without this wrapper, an anchored chat that is shorter than its pane sits at the bottom.
        self._page = VerticalGroup(self._welcome, self._earlier_hint, self._live, self._offers)
        self._scene = Scene()
        self._question_limit = _QUESTIONS_AT_A_TIME
        self._result_in_views: Result | None = None
        self._reply_start: Widget | None = None
        """The first widget of the latest reply. It is kept in view until the user scrolls down."""
        self._figure: tuple[Statement, Figure] | None = None
        self._shows_code = False

    def compose(self) -> ComposeResult:
        yield self._page

    def welcome(self, content: Content) -> None:
        """Set the text that is shown before the first question."""
        look.update(self._welcome, content)

    def offer(self, suggestions: Sequence[Suggestion]) -> None:
        """Show suggested questions, unless a step is selected in the Plan pane."""
        scene = self._scene
        self._offers.show([] if scene.chosen else suggestions, not scene.state.exchanges)

    def show_progress(self, progress: Progress) -> None:
        self._live.show_progress(progress)

    def clear_stream(self) -> None:
        self._live.clear()

    def show(self, scene: Scene) -> None:
        """Update the chat to match the scene."""
        if len(scene.state.exchanges) != len(self._scene.state.exchanges):
            self._question_limit = _QUESTIONS_AT_A_TIME
        self._scene = scene
        self._welcome.display = not scene.state.exchanges
        self._earlier_hint.display = self._has_earlier
        self._show_entries(transcript.transcript(scene, self._question_limit))
        self._live.show(scene.doing if scene.busy and scene.chosen is None else "")
        if not scene.busy:
            self.call_after_refresh(self._keep_reply_start_in_view)

    def set_result_in_views(self, result: Result | None) -> None:
        """Mark the result that the Views pane shows, so that its table is not repeated here.

        This applies to the last two entries. The stylesheet hides the table while Views is visible.
        """
        self._result_in_views = result
        latest = self._shown[-2:]
        for entry, widgets in self._shown:
            is_latest = any(entry is other for other, _ in latest)
            for grid in (widget for widget in widgets if isinstance(widget, ResultGrid)):
                grid.set_class(is_latest and grid.result is result, "in-views")

    def toggle_code(self) -> bool:
        """Open or close the code of every answer, and return whether there is any code.

        Later answers are shown the same way.
        """
        folds = list(self.query(CodeFold))
        self._shows_code = bool(folds) and not folds[-1].is_open
        for fold in folds:
            fold.unfold(self._shows_code)
        if folds:
            self.release_anchor()
            self.call_after_refresh(self.scroll_to_widget, folds[-1], animate=False)
        return bool(folds)

    # Figures

    def on_focus(self) -> None:
        if any(statement.figures for statement in self.query(Statement)):
            self.border_subtitle = "← → find each figure's cell · Enter goes there"

    def on_blur(self) -> None:
        self.border_subtitle = ""

    def action_turn_figure(self, by: int) -> None:
        """Highlight the next or previous cited figure, starting from the latest conclusion."""
        pairs = [
            (statement, figure)
            for statement in self.query(Statement)
            for figure in statement.figures
        ]
        if not pairs:
            return
        statements = [statement for statement, _ in pairs]
        conclusions = [statement for statement in statements if statement.has_class("finding")]
        index = statements.index(conclusions[-1]) if conclusions else 0
        if self._figure:
            for position, (_, figure) in enumerate(pairs):
                if figure is self._figure[1]:
                    index = position + by
                    break
        self._highlight_figure(pairs[index % len(pairs)])

    def action_enter_figure(self) -> None:
        """Go to the highlighted figure's cell. If none is highlighted, highlight one."""
        if self._figure:
            self.post_message(Statement.Chosen(self._figure[1], is_entered=True))
        else:
            self.action_turn_figure(0)

    def _highlight_figure(self, chosen: tuple[Statement, Figure] | None) -> None:
        if self._figure and self._figure[0].is_attached:
            self._figure[0].mark(None)
        self._figure = chosen
        if chosen:
            statement, figure = chosen
            statement.mark(figure)
            self.release_anchor()
            self.call_after_refresh(self.scroll_to_widget, statement, animate=False)
            self.post_message(Statement.Chosen(figure, is_entered=False))

    # Scrolling

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # Only the user's own scrolling gets here. Following the newest text does not.
        # Layout does, when it lifts the negative offset of a chat that was shorter than its pane.
        if new_value > max(old_value, 0):
            self._reply_start = None

    def watch_virtual_size(self) -> None:
        self.call_after_refresh(self._keep_reply_start_in_view)

    def on_resize(self) -> None:
        self.call_after_refresh(self._keep_reply_start_in_view)

    def _keep_reply_start_in_view(self) -> None:
        """Scroll back to the top of a tall answer, since its conclusion comes first."""
        # Textual moves an anchored pane's scroll bar during layout, and does not draw it again.
        self.vertical_scrollbar.refresh()
        start = self._reply_start
        if start and start.is_attached and start.size and not self._scene.busy:
            top = start.virtual_region.y
            if self.scroll_y > top:
                self.release_anchor()
                self.scroll_to(y=top, animate=False, immediate=True)

    @property
    def _has_earlier(self) -> bool:
        return (
            self._scene.chosen is None and len(self._scene.state.exchanges) > self._question_limit
        )

    def _on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self._load_earlier()

    def action_scroll_up(self) -> None:
        self._load_earlier()
        super().action_scroll_up()

    def action_page_up(self) -> None:
        self._load_earlier()
        self.scroll_page_up(animate=False)

    def _load_earlier(self) -> None:
        """At the top, insert earlier questions above, and keep the current text in view."""
        if self.scroll_y > 0 or not self._has_earlier:
            return
        self._question_limit += _QUESTIONS_AT_A_TIME
        entries = transcript.transcript(self._scene, self._question_limit)
        earlier = entries[: len(entries) - len(self._shown)]
        added = [(entry, self._widgets(entry)) for entry in earlier]
        _, top_widgets = self._shown[0]
        first = top_widgets[0]
        self._shown = added + self._shown
        self._earlier_hint.display = self._has_earlier
        self.release_anchor()
        self._page.mount_all([widget for _, widgets in added for widget in widgets], before=first)
        self.call_after_refresh(
            lambda: self.scroll_to(y=first.virtual_region.y - self.size.height // 2, animate=False)
        )

    # Entries

    def _show_entries(self, entries: list[transcript.Entry]) -> None:
        """Show these entries, reusing the widgets of those that are already shown."""
        kept = 0
        stale = []
        shown = self._shown
        self._shown = []
        for entry, widgets in shown:
            if kept < len(entries) and entries[kept] == entry:
                self._shown.append((entry, widgets))
                kept += 1
            else:
                stale += widgets
        added = [(entry, self._widgets(entry)) for entry in entries[kept:]]
        self._shown += added
        if stale:
            self._page.remove_children(stale)
        if added:
            self._highlight_figure(None)
            self._reply_start = self._first_widget_of_reply()
            self.set_result_in_views(self._result_in_views)
            new_widgets = [widget for _, widgets in added for widget in widgets]
            self._page.mount_all(new_widgets, before=self._live)

    def _first_widget_of_reply(self) -> Widget | None:
        """Return the widget where the last entry begins, or None if that is not a reply.

        On a tall screen, it is the user's text just above the reply.
        """
        last_entry, widgets = self._shown[-1]
        if not isinstance(last_entry, transcript.Replied):
            return None
        if len(self._shown) > 1 and self.app.size.height >= _LINES_FOR_CHARTS:
            previous_entry, previous_widgets = self._shown[-2]
            if isinstance(previous_entry, transcript.UserText):
                widgets = previous_widgets
        return widgets[0] if widgets else None

    def _widgets(self, entry: transcript.Entry) -> list[Widget]:
        match entry:
            case transcript.UserText(text, is_question):
                prefix = look.text("› " if is_question else "↳ ", f"bold {look.ACCENT}")
                body = look.text(text, "bold" if is_question else "")
                return [Static(prefix + body, classes="said")]
            case transcript.StepBegan(label, instruction):
                prefix = look.text(f"Step {label}  ", f"bold {look.ACCENT}")
                body = look.text(wording.instruction(instruction), look.MUTED)
                return [Static(prefix + body, classes="part")]
            case transcript.Replied():
                is_tall = self.app.size.height >= _LINES_FOR_CHARTS
                widgets = list(reply_widgets(entry, self._scene.dialect, is_tall))
                if self._shows_code and widgets and isinstance(widgets[-1], CodeFold):
                    widgets[-1].unfold(True)
                return widgets
            case transcript.Checking(result):
                return [ResultGrid(result), Static(look.text("○ Not checked yet", look.MUTED))]
            case transcript.Failed(error, sql):
                failed_sql = [Static(look.sql(sql), classes="sql")] if sql else []
                return [
                    Static(look.text(f"✗ {for_the_app(error)}", look.BAD), classes="part"),
                    *failed_sql,
                ]
            case transcript.Ended():
                return [Static(look.text("○ Ended. Approved steps keep their views.", look.MUTED))]
            case transcript.Remarked(text):
                return [Static(look.text(text, look.MUTED))]
            case _:
                assert_never(entry)
