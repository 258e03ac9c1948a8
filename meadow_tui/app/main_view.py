"""The app's controller: it turns input into engine commands, and draws the engine's state."""

import re
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static
from textual.worker import Worker

from meadow_agents.analyses.suggesting import command_for
from meadow_agents.engine.commands import (
    Ask,
    Choose,
    Open,
    Order,
    Say,
    parse_command,
    says_enough,
)
from meadow_agents.engine.steering import require_possible
from meadow_agents.llm.embedded import reading_progress
from meadow_agents.llm.progress import Notice
from meadow_data import MeadowError
from meadow_data.analysis import Suggestion
from meadow_data.common import preview, unmarked
from meadow_data.sources import is_download, is_server
from meadow_tui import tour
from meadow_tui.app import hints, look
from meadow_tui.app.actions.dispatch import call_action
from meadow_tui.app.actions.setup import first_run
from meadow_tui.app.actions.sheet import show_sheet
from meadow_tui.app.advice import for_the_app
from meadow_tui.app.engine import (
    Advanced,
    Connected,
    Engine,
    EngineFailed,
    EngineIdle,
    Opening,
    Progressed,
    SourcesReady,
)
from meadow_tui.app.offers import Offers
from meadow_tui.app.overview import overview
from meadow_tui.app.panes.branches import BranchesPane
from meadow_tui.app.panes.chat import ChatPane
from meadow_tui.app.panes.layout import Panes
from meadow_tui.app.panes.plan import PlanPane
from meadow_tui.app.panes.views import ViewsPane
from meadow_tui.app.paths import dropped_sources
from meadow_tui.app.scene import Scene
from meadow_tui.app.widgets.answer_parts import Statement
from meadow_tui.app.widgets.completing import completions
from meadow_tui.app.widgets.key_line import KeyLine
from meadow_tui.app.widgets.prompt import Prompt
from meadow_tui.app.widgets.status import StatusLine
from meadow_tui.render import wording
from meadow_tui.setup.keys import ACTIONS, Keys
from meadow_tui.setup.settings import Settings

_REDRAW_SECONDS = 0.1
_SLASH_COMMAND = re.compile(r"/(\w+)(?:\s+(.*))?", re.DOTALL)


class MainView(Container):
    """The four panes and the status line, connected to the engine."""

    def __init__(
        self,
        settings: Settings,
        keys: Keys,
        prompt: Prompt,
        key_line: KeyLine,
        take_first_question: Callable[[], str | None],
    ) -> None:
        super().__init__()
        self.engine = Engine(self, settings, keys, self._scroll_to_latest)
        self.keys = keys
        self.prompt = prompt
        self._key_line = key_line
        self._take_first_question = take_first_question
        self.plan = PlanPane()
        self.chat = ChatPane()
        self.branches = BranchesPane()
        self.views = ViewsPane(self.chat.set_result_in_views)
        self.panes = Panes(self.plan, self.chat, self.branches, self.views)
        self.offers = Offers(self, self.engine, self._show_offers)
        self._status = StatusLine()
        self._remark = Static(id="remark")
        self._opening = ""
        self._cue: tour.Cue | None = None
        self._redraw_timer: Timer | None = None

    @property
    def parts(self) -> dict[str, object]:
        """The objects that a `do_*` action can receive, keyed by parameter name."""
        names = "app engine keys prompt panes plan chat branches views submit greet"
        return {name: getattr(self, name) for name in names.split()}

    def compose(self) -> ComposeResult:
        yield from (self.panes, self._remark, self._status)

    def on_mount(self) -> None:
        self.draw()
        self.engine.connect(self.engine.user_settings)
        self.set_interval(0.2, self._draw_preparing)

    def on_resize(self) -> None:
        if self.engine.session:
            self.greet()

    def on_unmount(self) -> None:
        self.offers.stop()
        if self.engine.session:
            self.engine.session.close()

    # To the engine

    def submit(self, text: str) -> None:
        """Handle text from the prompt: a /command, a path, a question or feedback.

        A question is queued if the engine is busy. On an error, the text is put back in the prompt.
        """
        slash = _SLASH_COMMAND.fullmatch(text)
        with look.errors_noted(self.app):
            if slash and slash[1].lower() in ACTIONS:
                self._perform(slash[1].lower(), slash[2] or "")
            elif sources := dropped_sources(text):
                self.engine.send(Open(tuple(sources)))
            elif says_enough(text) and self.engine.scene.is_investigating:
                self._perform("enough", "")
            elif self._should_queue(text):
                require_possible(Ask(text), self.engine.scene.state)
                self.engine.queue.append(text)
                self._draw_remarks()
            else:
                self._send_typed(text)
            return
        self.prompt.restore_text(text)

    def _should_queue(self, text: str) -> bool:
        """Return whether the text is a question that must wait for the running one."""
        if not self.engine.scene.busy or self.engine.correcting:
            return False
        return isinstance(parse_command(text), Say) and not text.isdigit()

    def open_if_dropped(self, text: str) -> None:
        """Open the text's paths as sources, if it holds only paths and no server URL."""
        if dropped_sources(text) and not any(
            is_server(one) or is_download(one) for one in dropped_sources(text)
        ):
            self.prompt.clear()
            self.submit(text)

    def _send_typed(self, text: str) -> None:
        """Send the command that the text stands for. A number chooses a reading or suggestion."""
        is_choice = self.engine.scene.state.readings and re.fullmatch("[0-9]{1,3}", text)
        command = Choose(int(text)) if is_choice else parse_command(text)
        is_question = isinstance(command, Say) and not hints.gives_feedback(
            self.engine.scene, self.engine.correcting
        )
        if is_question and (suggestion := self.offers.take(text)):
            self._follow(suggestion)
            return
        if is_question and re.fullmatch("[0-9]{1,2}", text):
            raise MeadowError(f"No suggested question has the number {text}.")
        self.engine.send(Ask(text) if is_question else command)

    def _follow(self, suggestion: Suggestion) -> None:
        if suggestion.sheet:
            self.start(show_sheet(self.app, self.engine, self.engine.schema[suggestion.sheet]))
        else:
            self.engine.send(command_for(suggestion))

    def suggest(self, number: int) -> None:
        """Ask the suggested question with this number, if there is one."""
        with look.errors_noted(self.app):
            if suggestion := self.offers.take(str(number)):
                self._follow(suggestion)
                self.prompt.focus()

    def perform(self, name: str) -> Worker[None] | None:
        """Run the named action, and show any error as a notification.

        Return the action's worker if it is asynchronous.
        """
        with look.errors_noted(self.app):
            return self._perform(name, "")
        return None

    def _perform(self, name: str, words: str) -> Worker[None] | None:
        coroutine = call_action(name, self.parts | {"words": words})
        self.draw()
        return self.start(coroutine) if coroutine else None

    def start(self, coroutine: Coroutine[Any, Any, None]) -> Worker[None]:
        """Run a coroutine that may wait for dialogs, and then send any pending command."""

        async def guarded() -> None:
            with look.errors_noted(self.app):
                await coroutine
            if self.is_attached:
                self._send_pending()

        return self.run_worker(guarded(), group="dialogs")

    # From the engine

    def on_opening(self, event: Opening) -> None:
        self._opening = event.progress
        self._status.show_opening(event.progress)

    def on_connected(self, event: Connected) -> None:
        old_session = self.engine.session
        self.engine.session = event.session
        if old_session:
            old_session.close()
        self.engine.is_connecting = False
        self.engine.schema = event.schema
        self.engine.remarks = [*event.session.remarks, *event.misfits]
        workspace = self.views.workspace = event.session.workspace
        # Of text that was typed several times, the history keeps the latest.
        newest_first = list(dict.fromkeys(reversed(event.typed_before)))
        self.prompt.submitted_texts = newest_first[::-1]
        self.prompt.complete = lambda typed: completions(typed, self.engine.schema, workspace)
        self.engine.scene = Scene(self.engine.conversation.state, dialect=workspace.dialect)
        self._cue = None
        self.offers.profiles = []
        if self.engine.queue:
            self.prompt.restore_text(self.engine.take_back_queue())
        self.greet()
        self.engine.follow()
        self.start(self._begin(event, is_first=old_session is None))

    def on_sources_ready(self, event: SourcesReady) -> None:
        engine = self.engine
        engine.is_connecting = False
        engine.schema = event.schema
        engine.scene = replace(
            engine.scene, state=event.state, dialect=engine.conversation.workspace.dialect
        )
        doubts = [
            for_the_app(unmarked(remark.text), False)
            for remark in event.schema.all_remarks()
            if remark.is_doubt
        ]
        engine.remarks = [*event.warnings, *wording.doubts_to_settle(doubts, self.keys["notes"])]
        look.note(self.app, event.news)
        self.greet()
        self.draw()
        if event.alters_rows:
            self.views.read_again()

    async def _begin(self, event: Connected, is_first: bool) -> None:
        """Offer first-run setup, and then ask the first question or resume interrupted work."""
        await first_run(self.app, self.engine, self.greet, event.to_download, is_first)
        scene = self.engine.scene
        if question := self._take_first_question():
            self.submit(question)
        elif scene.state.active and scene.state.need is None and not scene.busy:
            self.engine.send(Order.RESUME)

    def on_advanced(self, event: Advanced) -> None:
        self.engine.advance(event.state)
        self.chat.clear_stream()
        self._draw_soon()

    def on_progressed(self, event: Progressed) -> None:
        if isinstance(event.progress, Notice) and event.progress.lasting:
            self.engine.remarks = [*self.engine.remarks, event.progress.text]
            self._draw_soon()
        else:
            self.chat.show_progress(event.progress)

    def on_engine_idle(self, event: EngineIdle) -> None:
        self.engine.set_idle(event.refusal)
        self._send_pending()

    def _send_pending(self) -> None:
        """Redraw, and send the next pending command if the engine is free."""
        is_busy = self.engine.scene.busy or self.engine.is_connecting
        command = None if is_busy else self.engine.pop_next_command()
        self.draw()
        if command:
            with look.errors_noted(self.app):
                self.engine.send(command)

    def on_engine_failed(self, event: EngineFailed) -> None:
        """Show a failure to reconnect as a notification. Any other failure ends the app."""
        is_reconnecting = self.engine.is_connecting and self.engine.session
        if is_reconnecting and isinstance(event.error, MeadowError):
            event.stop()
            self.engine.is_connecting = False
            look.note_error(self.app, event.error)
            self.draw()

    # Drawing

    def on_plan_pane_chosen(self, event: PlanPane.Chosen) -> None:
        self.engine.scene = replace(self.engine.scene, chosen=event.place)
        self._scroll_to_latest()

    def greet(self) -> None:
        """Show the overview of the data in the chat, if no question has been asked yet."""
        engine = self.engine
        if not engine.scene.state.exchanges:
            workspace = engine.conversation.workspace
            has_model = engine.settings.has_model
            self.chat.welcome(
                overview(workspace, engine.schema, self.offers, has_model, self.keys, self.app.size)
            )

    def _show_offers(self) -> None:
        self.greet()
        self.chat.offer(self.offers.suggestions)

    def on_statement_chosen(self, event: Statement.Chosen) -> None:
        with look.errors_noted(self.app):
            self.views.point_at(event.figure.result, event.figure.row, event.figure.column)
            if event.is_entered:
                self.panes.go_to(self.views)

    def _scroll_to_latest(self) -> None:
        """Scroll the chat to its end, and redraw."""
        self.chat.anchor()
        self.draw()

    def _draw_soon(self) -> None:
        """Schedule one redraw. Events and streamed text arrive too fast to draw each."""
        if not self._redraw_timer:
            self._redraw_timer = self.set_timer(_REDRAW_SECONDS, self.draw)

    def draw(self) -> None:
        """Update every pane, the prompt and the bottom lines from the current scene."""
        if self._redraw_timer:
            self._redraw_timer.stop()
            self._redraw_timer = None
        self.engine.scene = replace(self.engine.scene, is_replay=self.engine.settings.is_tour)
        for pane in (self.plan, self.chat, self.branches, self.views):
            pane.show(self.engine.scene)
        self.offers.follow()
        self.chat.offer(self.offers.suggestions)
        title, hint = hints.for_prompt(self.engine.scene, self.engine.correcting)
        if self.prompt.border_title != title:
            self.prompt.border_title = title
        self.prompt.placeholder = hint.format_map(self.keys)
        self._status.show(self.engine.scene, self.engine.session)
        self._draw_preparing()
        self._draw_remarks()
        self.draw_keys()

    def draw_keys(self) -> None:
        """Update the line of key hints for the current state and the focused pane."""
        focused = self.panes.focused
        has_memory = bool(self.engine.session and self.engine.conversation.memory)
        names = hints.keys_to_show(self.engine.scene, focused.id if focused else None)
        self._key_line.show(names, hints.labels(self.engine.scene, has_memory))

    def _draw_preparing(self) -> None:
        """Show background progress: opening a source, indexing, or a model reading the schema."""
        if self.engine.session and self.engine.is_connecting:
            self._status.show_preparing(self._opening)
        elif self.engine.session:
            indexing = self.engine.session.workspace.knowledge.indexing
            reading = reading_progress()
            reading_text = wording.counted(reading) if reading else ""
            self._status.show_preparing(wording.indexing(indexing) if indexing else reading_text)

    def _advance_tour(self) -> list[Content]:
        """Put the next cue's text in the empty prompt, and return the tour's lines to show."""
        cue = self._cue if self.engine.scene.busy else tour.cue(self.engine.scene.state)
        if cue and cue != self._cue and cue.to_type and not self.prompt.text:
            self.prompt.restore_text(cue.to_type)
            self.prompt.select_all()  # So that anything typed takes its place.
        self._cue = cue
        words = cue.words.format_map(self.keys) if cue and not self.engine.scene.busy else "…"
        return [look.text(tour.LABEL, look.WARN), look.text(words, "bold")]

    def _draw_remarks(self) -> None:
        """Show warnings, queued questions and the tour's instructions above the status line."""
        lines = [
            look.text(f"! {for_the_app(remark, False)}", look.WARN)
            for remark in self.engine.remarks
        ]
        if self.engine.queue:
            waiting = " · ".join(preview(question, 60) for question in self.engine.queue)
            lines.append(look.text(f"○ Queued: {waiting}", look.MUTED))
        lasting = hints.lasting_feedback(self.engine.scene)
        if lasting not in ("", self.engine.kept_feedback) and self.engine.conversation.memory:
            lines.append(look.text(hints.TO_KEEP.format_map(self.keys), look.ACCENT))
        if self.engine.session and self.engine.settings.is_tour:
            lines += self._advance_tour()
        self._remark.display = bool(lines)
        look.update(self._remark, look.lines(*lines))
