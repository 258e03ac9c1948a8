"""Where the work is done: input becomes commands for the engine, and its state is drawn."""

import re
from collections.abc import Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Static
from textual.worker import Worker

from meadow_agents import Conversation
from meadow_agents.engine.commands import Ask, Choose, Command, Order, Say, parse_command
from meadow_agents.llm.embedded import reading_progress
from meadow_agents.llm.progress import Notice
from meadow_data import MeadowError
from meadow_data.sql.schema import Schema
from meadow_tui import tour
from meadow_tui.app import engine, hints, look
from meadow_tui.app.actions import Action, all_actions
from meadow_tui.app.actions.setup import first_run
from meadow_tui.app.help import welcome
from meadow_tui.app.panes.branches import BranchesPane
from meadow_tui.app.panes.chat import ChatPane
from meadow_tui.app.panes.layout import Panes
from meadow_tui.app.panes.plan import PlanPane
from meadow_tui.app.panes.views import ViewsPane
from meadow_tui.app.scene import Scene
from meadow_tui.app.widgets.completing import completions
from meadow_tui.app.widgets.status import StatusLine
from meadow_tui.render import wording
from meadow_tui.session import Session
from meadow_tui.setup.keys import ACTIONS
from meadow_tui.setup.settings import Settings

if TYPE_CHECKING:
    from meadow_tui.app.main import MeadowApp

T = TypeVar("T")

_REDRAW_SECONDS = 0.04
_SLASH = re.compile(r"/(\w+)(?:\s+(.*))?", re.DOTALL)


class Desk(Container):
    def __init__(self, frame: "MeadowApp") -> None:
        super().__init__()
        self.frame, self.prompt, self.keys = frame, frame.prompt, frame.keys
        self.session: Session | None = None
        self.scene = Scene()
        self.schema = Schema(())
        self.correcting = False
        """The user pressed the feedback key, where Enter would ask a new question."""
        self.plan, self.chat, self.branches, self.views = (
            PlanPane(),
            ChatPane(),
            BranchesPane(),
            ViewsPane(),
        )
        self.panes = Panes(self.plan, self.chat, self.branches, self.views)
        self._actions: dict[str, Action] = all_actions()
        self._status = StatusLine()
        self._remark = Static(id="remark")
        self._remarks: list[str] = []
        self._cue: tour.Cue | None = None
        self._waiting: Command | None = None
        self._is_connecting = False
        self._redraw_timer: Timer | None = None

    @property
    def talk(self) -> Conversation:
        assert self.session is not None
        return self.session.conversation

    @property
    def settings(self) -> Settings:
        return self.session.settings if self.session else self.frame.settings

    def compose(self) -> ComposeResult:
        yield from (self.panes, self._remark, self._status)

    def on_mount(self) -> None:
        self.draw()
        self.connect(self.frame.settings)
        self.set_interval(0.2, self._draw_preparing)

    def on_unmount(self) -> None:
        if self.session:
            self.session.close()

    # To the engine

    def connect(self, settings: Settings) -> None:
        """The open conversation stays until the new one is ready."""
        self.require_rest()
        self._is_connecting = True
        engine.connect(self, settings)

    def require_rest(self) -> None:
        if self.scene.busy or self._is_connecting:
            raise MeadowError("Still working. {cancel} cancels.".format_map(self.keys))

    def send(self, command: Command) -> None:
        self.require_rest()
        engine.send(self, self.talk, command)
        self.scene, self.correcting, self._remarks = replace(self.scene, busy=True), False, []
        self.follow()

    def interrupt_with(self, command: Command) -> None:
        self._waiting = command
        self.talk.cancel()

    def hear(self, text: str) -> None:
        """What the user has typed and sent. If it cannot be used, they get it back."""
        slash = _SLASH.fullmatch(text)
        with look.errors_noted(self):
            if slash and slash[1].lower() in ACTIONS:
                self._perform(slash[1].lower(), slash[2] or "")
            else:
                self.send(self._meaning(text))
            return
        self.prompt.give_back(text)

    def _meaning(self, text: str) -> Command:
        is_choice = self.scene.state.readings and re.fullmatch("[0-9]{1,3}", text)
        command = Choose(int(text)) if is_choice else parse_command(text)
        is_question = isinstance(command, Say) and not hints.gives_feedback(
            self.scene, self.correcting
        )
        return Ask(text) if is_question else command

    def perform(self, name: str) -> Worker[None] | None:
        with look.errors_noted(self):
            return self._perform(name, "")
        return None

    def _perform(self, name: str, words: str) -> Worker[None] | None:
        flow = self._actions[name](self, words)
        return self.start(flow) if flow else None

    def start(self, flow: Coroutine[Any, Any, None]) -> Worker[None]:
        """Run what waits for dialogs."""

        async def guarded() -> None:
            with look.errors_noted(self):
                await flow

        return self.run_worker(guarded(), group="dialogs")

    async def ask(self, dialog: Screen[T | None]) -> T | None:
        return await self.app.push_screen_wait(dialog)

    # From the engine

    def on_opening(self, event: engine.Opening) -> None:
        self._status.show_opening(event.progress)

    def on_connected(self, event: engine.Connected) -> None:
        before, self.session = self.session, event.session
        if before:
            before.close()
        self._is_connecting, self.schema, self._remarks = False, event.schema, event.session.remarks
        workspace = self.views.workspace = event.session.workspace
        self.prompt.past = list(dict.fromkeys(reversed(event.typed_before)))[::-1]
        self.prompt.complete = lambda typed: completions(typed, self.schema, workspace)
        self.scene, self._cue = Scene(self.talk.state), None
        self.greet()
        self.follow()
        self.start(self._begin(event, is_first=before is None))

    async def _begin(self, event: engine.Connected, is_first: bool) -> None:
        await first_run(self, event.to_download, is_first)
        question, self.frame.first_question = self.frame.first_question, None
        if question:
            self.hear(question)
        elif self.scene.state.active and self.scene.state.need is None and not self.scene.busy:
            self.send(Order.RESUME)

    def on_advanced(self, event: engine.Advanced) -> None:
        self.scene = replace(self.scene, state=event.state)
        self.chat.clear_stream()
        self._draw_soon()

    def on_progressed(self, event: engine.Progressed) -> None:
        if isinstance(event.progress, Notice) and event.progress.lasting:
            self._remarks = [*self._remarks, event.progress.text]
            self._draw_soon()
        else:
            self.chat.hear(event.progress)

    def on_rested(self) -> None:
        self.scene = replace(self.scene, busy=False)
        command, self._waiting = self._waiting, None
        self.draw()
        if command:
            with look.errors_noted(self):
                self.send(command)

    def on_broke(self, event: engine.Broke) -> None:
        if self._is_connecting and self.session and isinstance(event.error, MeadowError):
            self._is_connecting = False
            look.note_error(self, event.error)
        else:
            self.frame.failure = event.error
            self.app.exit()

    # Drawing

    def on_plan_pane_chosen(self, event: PlanPane.Chosen) -> None:
        self.scene = replace(self.scene, chosen=event.place)
        self.chat.anchor()
        self.draw()

    def greet(self) -> None:
        self.chat.welcome(welcome(self.talk.workspace, self.schema, self.settings, self.keys))

    def follow(self) -> None:
        self.scene = replace(self.scene, chosen=None)
        self.chat.anchor()
        self.draw()

    def _draw_soon(self) -> None:
        """Events and streamed text come faster than is worth drawing."""
        self._redraw_timer = self._redraw_timer or self.set_timer(_REDRAW_SECONDS, self.draw)

    def draw(self) -> None:
        if self._redraw_timer:
            self._redraw_timer.stop()
            self._redraw_timer = None
        self.scene = replace(self.scene, is_replay=self.settings.is_tour)
        for pane in (self.plan, self.chat, self.branches, self.views):
            pane.show(self.scene)
        title, hint = hints.for_prompt(self.scene, self.correcting)
        if self.prompt.border_title != title:
            self.prompt.border_title = title
        self.prompt.placeholder = hint.format_map(self.keys)
        self._status.show(self.scene, self.session)
        self._draw_preparing()
        self._draw_remarks()
        self.draw_keys()

    def draw_keys(self) -> None:
        focused = self.panes.focused
        self.frame.key_line.show(hints.keys_to_show(self.scene, focused.id if focused else None))

    def _draw_preparing(self) -> None:
        if self.session:
            indexing, reading = self.session.workspace.indexing, reading_progress()
            said = wording.counted(reading) if reading else ""
            self._status.show_preparing(wording.indexing(indexing) if indexing else said)

    def _draw_remarks(self) -> None:
        lines = [look.text(f"! {remark}", look.WARN) for remark in self._remarks]
        if self.session and self.settings.is_tour:
            cue = self._cue if self.scene.busy else tour.cue(self.scene.state)
            if cue and cue != self._cue and cue.to_type and not self.prompt.text:
                self.prompt.give_back(cue.to_type)
            self._cue = cue
            words = cue.words.format_map(self.keys) if cue and not self.scene.busy else "…"
            lines += [look.text(tour.LABEL, look.WARN), look.text(words, "bold")]
        self._remark.display = bool(lines)
        look.update(self._remark, look.lines(*lines))
