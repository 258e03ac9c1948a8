"""The status line: who is talking to whom, the step, the model and what has been spent."""

from textual.content import Content
from textual.widget import Widget

from meadow_data.display import shorten
from meadow_tui import wording
from meadow_tui.app import look
from meadow_tui.app.scene import Scene
from meadow_tui.settings import Settings


class StatusLine(Widget):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._first_model = settings.model_name or "no model"
        self._sage = settings.models["sage"].name if settings.models else ""
        self._effort = ""
        self._scene = Scene()
        self._auto_advance = False
        self._indexing: tuple[int, int] | None = None

    def show_indexing(self, progress: tuple[int, int] | None) -> None:
        if progress != self._indexing:
            self._indexing = progress
            self.refresh()

    def show(self, scene: Scene, auto_advance: bool, effort: str) -> None:
        self._scene, self._auto_advance, self._effort = scene, auto_advance, effort
        self.refresh()

    def render(self) -> Content:
        left = self._talk()
        if self._auto_advance:
            left += look.text(" · auto", look.WARN)
        if self._effort in ("fast", "careful"):
            left += look.text(f" · {self._effort}", look.MUTED)
        if self._indexing:
            left += look.text(f" · {wording.indexing(self._indexing)}", look.MUTED)
        spent = wording.usage(self._scene.state.usage)
        room = self.size.width - left.cell_length - len(spent) - 4
        if room < len(self._model):
            spent = spent.replace(" tokens", " tok").replace(" · ", " ")
            room = self.size.width - left.cell_length - len(spent) - 4
        right = look.text(f"{shorten(self._model, max(room, 4))} · {spent}", look.MUTED)
        return left + " " * max(1, self.size.width - left.cell_length - right.cell_length) + right

    @property
    def _model(self) -> str:
        return (self._sage if self._scene.state.taken_over else self._first_model).split("/")[-1]

    def _talk(self) -> Content:
        chats = self._scene.state.open_chats
        if not chats:
            return look.text("○ ready", look.MUTED)
        chat = chats[-1]
        glyph, colour = look.mark(chat)
        step = f"step {chat.label} of {len(chats[0].plan)}" if chat.label else "plan"
        step = "problem" if self._scene.state.current.is_problem else step
        return look.text(glyph, colour) + look.text(f" {chat.supervisor} ⇄ {chat.handler} · {step}")
