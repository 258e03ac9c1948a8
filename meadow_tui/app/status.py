"""The status line: who is talking to whom, the step, the model and what has been spent."""

from textual.content import Content
from textual.widget import Widget

from meadow_data.display import shorten
from meadow_tui import wording
from meadow_tui.app import look
from meadow_tui.app.scene import Scene


class StatusLine(Widget):
    def __init__(self, model: str | None) -> None:
        super().__init__()
        self._model = model.split("/")[-1] if model else "no model"
        self._scene = Scene()
        self._auto_advance = False
        self._indexing: tuple[int, int] | None = None

    def show_indexing(self, progress: tuple[int, int] | None) -> None:
        if progress != self._indexing:
            self._indexing = progress
            self.refresh()

    def show(self, scene: Scene, auto_advance: bool) -> None:
        self._scene, self._auto_advance = scene, auto_advance
        self.refresh()

    def render(self) -> Content:
        left = self._talk()
        if self._auto_advance:
            left += look.text(" · auto", look.WARN)
        if self._indexing:
            left += look.text(f" · {wording.indexing(self._indexing)}", look.MUTED)
        spent = wording.usage(self._scene.state.usage)
        room = self.size.width - left.cell_length - len(spent) - 4
        if room < len(self._model):
            spent = spent.replace(" tokens", " tok").replace(" · ", " ")
            room = self.size.width - left.cell_length - len(spent) - 4
        right = look.text(f"{shorten(self._model, max(room, 4))} · {spent}", look.MUTED)
        return left + " " * max(1, self.size.width - left.cell_length - right.cell_length) + right

    def _talk(self) -> Content:
        chats = self._scene.state.open_chats
        if not chats:
            return look.text("○ ready", look.MUTED)
        chat = chats[-1]
        glyph, colour = look.mark(chat)
        step = f"step {chat.label} of {len(chats[0].plan)}" if chat.label else "plan"
        return look.text(glyph, colour) + look.text(f" {chat.supervisor} ⇄ {chat.handler} · {step}")
