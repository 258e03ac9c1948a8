"""The app: keys become commands for the engine, and its state is drawn in the panes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import ClassVar, cast

from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer
from textual.widgets import Footer

from meadow_agents import Conversation
from meadow_agents.commands import Ask, Choose, Command, Order, Say, Solve, parse_command
from meadow_agents.resources import Effort
from meadow_data import MeadowError
from meadow_tui.app import engine, look
from meadow_tui.app.help import HelpScreen, welcome
from meadow_tui.app.memory_screen import MemoryScreen
from meadow_tui.app.panes import Panes
from meadow_tui.app.plan_pane import PlanPane
from meadow_tui.app.prompt import Prompt
from meadow_tui.app.scene import Scene
from meadow_tui.app.slash import Slash, read_slash
from meadow_tui.app.status import StatusLine
from meadow_tui.settings import Settings

_REDRAW_SECONDS = 0.04

# With priority, so that they win over the keys of whatever has the focus.
_KEYS = [
    Binding(key, action, label, show=show, priority=True, id=action, tooltip=tooltip)
    for key, action, label, show, tooltip in [
        ("ctrl+n", "next", "Next", True, "Approve the plan or step"),
        ("ctrl+f", "feedback", "Feedback", True, "Correct what is shown"),
        ("ctrl+r", "retry", "Retry", True, "Try again, past the cache"),
        ("ctrl+g", "end", "End", True, "End this question"),
        ("escape", "cancel", "Cancel", True, "Stop the model or the query"),
        ("ctrl+c", "cancel", "Cancel", False, ""),
        ("escape", "to_prompt", "Back", False, ""),
        ("ctrl+t", "toggle_auto_advance", "Auto", True, "Turn auto-advance on or off"),
        ("f2", "zoom", "Zoom", False, "Give the focused pane the whole screen"),
        ("f1", "help", "Help", True, "List the keys"),
        ("ctrl+q", "quit", "Quit", True, ""),
        ("tab", "cycle(1)", "Next pane", False, ""),
        ("shift+tab", "cycle(-1)", "Previous pane", False, ""),
    ]
]
_IN_THE_PALETTE = [
    ("Solve", "Work out a problem that is not about the data", "type('/solve ')"),
    ("Rule", "State a rule that every agent obeys", "type('/rule ')"),
    ("Memory", "See, edit or forget rules and approved answers", "slash('memory')"),
    ("Effort: fast", "One attempt and its repairs", "slash('effort', 'fast')"),
    ("Effort: auto", "The critic and Sage, on doubt", "slash('effort', 'auto')"),
    ("Effort: careful", "A vote among candidates, then the critic", "slash('effort', 'careful')"),
]


class MeadowApp(App[None]):
    TITLE = "Meadow"
    CSS_PATH = "meadow.tcss"
    AUTO_FOCUS = "Prompt"
    BINDINGS: ClassVar[list[BindingType]] = [*_KEYS]

    def __init__(self, settings: Settings, first_question: str | None = None) -> None:
        super().__init__()
        self.scene = Scene()
        self.conversation: Conversation | None = None
        self.failure: Exception | None = None
        self._settings = settings
        self._first_question = first_question
        self._panes = Panes()
        self._prompt = Prompt()
        self._status = StatusLine(settings)
        self._redraw_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield self._panes
        yield self._status
        yield self._prompt
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._draw()
        engine.connect(self, self._settings)

    def on_unmount(self) -> None:
        self.action_cancel()
        if self.conversation:
            self.conversation.workspace.close()

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print a traceback with its variables, which may hold a key."""
        self.failure = self.failure or error
        super()._handle_exception(error)
        self._exit_renderables.clear()

    # News from the engine

    def on_connected(self, event: engine.Connected) -> None:
        self.conversation = event.conversation
        workspace = self._panes.views.workspace = event.conversation.workspace
        self._panes.chat.welcome(welcome(workspace, event.tables, bool(self._settings.model_name)))
        self.set_interval(0.2, lambda: self._status.show_indexing(workspace.indexing))
        self._draw()
        if self._first_question:
            self._send(Ask(self._first_question))

    def on_advanced(self, event: engine.Advanced) -> None:
        self.scene = replace(self.scene, state=event.state)
        self._panes.chat.clear_stream()
        self._draw_soon()

    def on_progressed(self, event: engine.Progressed) -> None:
        self._panes.chat.hear(event.progress)
        self._draw_soon()

    def on_rested(self) -> None:
        self.scene = replace(self.scene, busy=False)
        self._draw()

    def on_broke(self, event: engine.Broke) -> None:
        self.failure = event.error
        self.exit()

    # The user's wishes

    def on_prompt_submitted(self, event: Prompt.Submitted) -> None:
        slash = read_slash(event.text)
        if self.scene.busy or (self.conversation is None and (self._first_question or slash)):
            self._prompt.insert(event.text, (0, 0))
            self.notify("Still working. Esc cancels.")
        elif self.conversation is None:
            self._first_question = event.text
        else:
            with look.errors_noted(self):
                self._obey(slash, self.conversation) if slash else self._send(
                    self._meaning(event.text)
                )
                return
            self._prompt.insert(event.text, (0, 0))

    def _meaning(self, text: str) -> Command:
        is_choice = self.scene.state.readings and re.fullmatch("[0-9]{1,3}", text)
        command = Choose(int(text)) if is_choice else parse_command(text)
        is_question = isinstance(command, Say) and not self._prompt.gives_feedback(self.scene)
        return Ask(text) if is_question else command

    def _obey(self, slash: Slash, conversation: Conversation) -> None:
        memory = conversation.memory
        if slash.name == "solve":
            self._send(Solve(slash.words))
        elif slash.name == "effort":
            conversation.effort = cast(Effort, slash.words.lower() or "nothing")
            self._draw()
        elif memory is None:
            raise MeadowError("Memory is off. Start Meadow without --no-memory.")
        elif slash.name == "rule":
            memory.add_rule(slash.words)
            self.notify("The rule is kept, for every question from now on. /memory lists it.")
        else:
            self.push_screen(MemoryScreen(memory, conversation.workspace))

    def on_plan_pane_chosen(self, event: PlanPane.Chosen) -> None:
        self.scene = replace(self.scene, chosen=event.place)
        self._panes.chat.anchor()
        self._draw()

    def action_next(self) -> None:
        if self._prompt.text.strip() and self._prompt.gives_feedback(self.scene):
            self.notify("Your feedback is not sent yet. Press Enter, or delete it first.")
        else:
            self._send(Order.NEXT)

    def action_end(self) -> None:
        self._send(Order.END)

    def action_retry(self) -> None:
        self._send(Order.RETRY)

    def action_feedback(self) -> None:
        self._prompt.correcting = True
        self._prompt.focus()
        self._draw()

    def action_cancel(self) -> None:
        if self.conversation:
            self.conversation.cancel()

    def action_to_prompt(self) -> None:
        if self._panes.is_zoomed:
            self._panes.toggle_zoom()
        self._prompt.correcting = False
        self._prompt.focus()
        if self.scene.chosen:
            self._follow()
        self._draw()

    def action_toggle_auto_advance(self) -> None:
        if self.conversation:
            user = self.conversation.user
            user.auto_advance = not user.auto_advance
            if user.auto_advance and self.check_action("next", ()):
                self._send(Order.CONTINUE)
            self._draw()

    def action_page_chat(self, by: int) -> None:
        chat = self._panes.chat
        (chat.scroll_page_up if by < 0 else chat.scroll_page_down)(animate=False)

    def action_type(self, text: str) -> None:
        self._prompt.insert(text, (0, 0))
        self._prompt.focus()

    def action_slash(self, name: str, words: str = "") -> None:
        if self.conversation:
            with look.errors_noted(self):
                self._obey(Slash(name, words), self.conversation)

    def action_zoom(self) -> None:
        self._panes.toggle_zoom()

    def action_help(self) -> None:
        self.push_screen(HelpScreen())

    def action_go_to(self, pane: str) -> None:
        self._panes.go_to(self._panes.query_one(f"#{pane}"))

    def action_cycle(self, by: int) -> None:
        stops = [None, *self._panes.all]
        pane = stops[(stops.index(self._panes.focused) + by) % len(stops)]
        if pane is None:
            self._prompt.focus()
        else:
            self._panes.go_to(pane)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The footer and the palette offer only what can be done now."""
        busy, need = self.scene.busy, self.scene.state.need
        ours = {
            "next": not busy and need not in (None, "failure"),
            "feedback": not busy and need is not None,
            "end": not busy and need is not None,
            "retry": not busy and bool(self.scene.state.exchanges),
            "cancel": busy,
        } | dict.fromkeys(["to_prompt", "toggle_auto_advance", "zoom", "help", "cycle"], True)
        return action not in ours or (ours[action] and len(self.screen_stack) <= 1)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand("Quit", "Leave Meadow", self.action_quit)
        for key in _KEYS:
            if key.tooltip:
                yield SystemCommand(key.description, key.tooltip, self._if_allowed(key.action))
        for title, tooltip, action in _IN_THE_PALETTE:
            yield SystemCommand(title, tooltip, self._if_allowed(action))

    def _if_allowed(self, action: str) -> Callable[[], None]:
        def run() -> None:
            self.call_later(self.run_action, action)

        return run

    def _send(self, command: Command) -> None:
        if self.conversation:
            engine.send(self, self.conversation, command)
            self.scene = replace(self.scene, busy=True)
            self._prompt.correcting = False
            self._follow()

    # Drawing

    def _follow(self) -> None:
        self.scene = replace(self.scene, chosen=None)
        self._panes.chat.anchor()
        self._draw()

    def _draw_soon(self) -> None:
        """Events and streamed text come faster than is worth drawing."""
        self._redraw_timer = self._redraw_timer or self.set_timer(_REDRAW_SECONDS, self._draw)

    def _draw(self) -> None:
        if self._redraw_timer:
            self._redraw_timer.stop()
            self._redraw_timer = None
        user = self.conversation.user if self.conversation else self._settings
        self._panes.show(self.scene)
        self._prompt.show(self.scene)
        self._status.show(
            self.scene, user.auto_advance, (self.conversation or self._settings).effort
        )
        if self.conversation:
            self._status.show_indexing(self.conversation.workspace.indexing)
        self.refresh_bindings()
