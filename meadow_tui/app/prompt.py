"""The box that the user types in, and what Enter means there."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.events import Key
from textual.message import Message
from textual.widgets import TextArea

from meadow_tui.app import look
from meadow_tui.app.scene import Scene

_HINTS = {
    None: "Ask in plain words, or type SQL",
    "plan": "Ctrl+N runs the plan, or say what to change",
    "step": "Ctrl+N keeps this step, or say what to change",
    "answer": "Ask the next question · Ctrl+N approves this answer · Ctrl+F corrects it",
    "question": "Type your answer, or Ctrl+N for the likeliest reading",
    "failure": "Ask something else · Ctrl+F gives a hint · Ctrl+R tries again",
}


class Prompt(TextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "app.page_chat(-1)", "Scroll the chat up", show=False),
        Binding("pagedown", "app.page_chat(1)", "Scroll the chat down", show=False),
    ]

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self) -> None:
        super().__init__(highlight_cursor_line=False)
        self.cursor_blink = False
        self.correcting = False
        """The user pressed the feedback key, where Enter would ask a new question."""

    def gives_feedback(self, scene: Scene) -> bool:
        """Once the last step is shown, text is a new question, so that two never merge."""
        need = scene.state.need
        if need in ("answer", "failure") and scene.state.at_last_step:
            return self.correcting
        return need is not None

    def show(self, scene: Scene) -> None:
        need, chat = scene.state.need, scene.state.active
        title, hint = "Question", _HINTS[need]
        if scene.busy:
            title, hint = "Working", "Esc cancels"
        elif need == "question":
            title = "Your answer"
        elif chat and self.gives_feedback(scene):
            whole = "the answer" if scene.state.current.is_problem else "the plan"
            title = f"Feedback on {f'step {chat.label}' if chat.label else whole}"
            if self.correcting:
                hint = "Say what to change · Esc goes back"
            elif chat.reply and chat.reply.needs_approval:
                hint = "Ctrl+N runs it on the rest, or say what to change"
            elif need == "failure":
                hint = "Say what to change · Ctrl+R tries again · Ctrl+G ends the question"
        if (readings := len(scene.state.readings)) and not scene.busy and not self.correcting:
            hint = (
                f"Type 1 to {readings} for another reading · Ctrl+N keeps this · Ctrl+F corrects it"
            )
        self.border_title = look.text(title)
        self.placeholder = hint

    def on_key(self, event: Key) -> None:
        """Not bindings: those would overtake characters that are still on their way."""
        if event.key not in ("enter", "ctrl+j"):
            return
        event.stop()
        event.prevent_default()
        if event.key == "ctrl+j":
            self.insert("\n")
        elif self.text.strip():
            self.post_message(self.Submitted(self.text.strip()))
            self.clear()
