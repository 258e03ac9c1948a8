"""The dialog in which the user picks, orders, renames and annotates an analysis's steps."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from meadow_agents import Conversation
from meadow_agents.analyses.declaring import as_text, from_text
from meadow_agents.analyses.finding import plain_name, stored
from meadow_agents.analyses.running import run_analysis
from meadow_agents.analyses.saving import Part, as_declared, assembled
from meadow_agents.memory.analysis import Analysis, SavedStep
from meadow_agents.memory.store import Memory
from meadow_agents.options import Options
from meadow_agents.state.answer import Answer
from meadow_data import MeadowError
from meadow_data.common import preview
from meadow_tui.app import look
from meadow_tui.app.dialogs.basic import Reader, ask
from meadow_tui.app.dialogs.editor import Editor
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.text import answer_text

_KEYS = "Enter saves · Esc closes"
_MORE_KEYS = (
    "Space picks · u d move · r renames · t adds text · p previews\n"
    "e edits what varies from run to run · m asks the model for that"
)
_SAVE_HELP = (
    "meadow run repeats it with no model. End the name in .toml to keep it in a file of its own."
)


class Composer(ModalScreen[str | None]):
    """Its result is what to tell the user once the analysis is saved."""

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("enter", "save", priority=True),
        Binding("space", "pick"),
        Binding("u", "move(-1)"),
        Binding("d", "move(1)"),
        Binding("r", "rename"),
        Binding("t", "add_text"),
        Binding("p", "preview"),
        Binding("e", "edit(False)"),
        Binding("m", "edit(True)"),
    ]

    def __init__(
        self, name: str, parts: list[Part], memory: Memory, talk: Conversation, options: Options
    ) -> None:
        super().__init__()
        self._wanted_name = name
        self._parts = parts
        self._picked = [not part.obstacle for part in parts]
        self._memory = memory
        self._talk = talk
        self._workspace = talk.workspace
        self._options = options
        self._edited: Analysis | None = None
        self._list = OptionList()
        self._detail = Static(classes="news")

    def compose(self) -> ComposeResult:
        with look.framed(Vertical(classes="page"), "Save the analysis", _KEYS):
            yield self._list
            yield self._detail
            yield Static(look.text(_MORE_KEYS, look.MUTED))

    def on_mount(self) -> None:
        self._draw(0)

    @property
    def _place(self) -> int:
        return self._list.highlighted or 0

    def _draw(self, place: int) -> None:
        self._list.set_options([*map(_line, self._parts, self._picked)])
        self._list.highlighted = place
        self._edited = None
        self.run_worker(self._describe(), exclusive=True, group="parameters")

    async def _describe(self) -> None:
        try:
            analysis = await asyncio.to_thread(self._analysis, "draft")
        except MeadowError as error:
            self._detail.update(look.text(f"✗ {error}", look.BAD))
        else:
            self._detail.update(look.text(" ".join(analysis.remarks), look.MUTED))

    def _analysis(self, name: str, title: str = "") -> Analysis:
        parts = [part for part, picked in zip(self._parts, self._picked, strict=True) if picked]
        with self._workspace.session():
            made = assembled(parts, self._workspace, name, title)
        if self._edited:
            return replace(self._edited, name=name, title=made.title or self._edited.title)
        return made

    def _in_a_dialog(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.run_worker(work(), group="dialogs")

    def action_pick(self) -> None:
        place = self._place
        self._picked[place] = not (self._picked[place] or self._parts[place].obstacle)
        self._draw(place)

    def action_move(self, steps: int) -> None:
        place = self._place
        other = min(max(place + steps, 0), len(self._parts) - 1)
        self._parts.insert(other, self._parts.pop(place))
        self._picked.insert(other, self._picked.pop(place))
        self._draw(other)

    async def _worded(self, title: str, step: SavedStep) -> SavedStep | None:
        def read(job: Job) -> SavedStep:
            if not any(job.texts):
                raise MeadowError("Give it a heading or some text.")
            return replace(step, question=job.texts[0], text=job.texts[1])

        about = "The text stays as you write it. {period:name} in it becomes the run's period."
        fields = [Field("Heading", step.question), Field("Text", step.text)]
        return await ask(self.app, Form(title, about, fields, read, "keeps it"))

    def action_rename(self) -> None:
        async def rename() -> None:
            place = self._place
            if step := await self._worded("Rename and annotate", self._parts[place].step):
                self._parts[place] = self._parts[place]._replace(step=step)
                self._draw(place)

        self._in_a_dialog(rename)

    def action_add_text(self) -> None:
        async def add() -> None:
            place = self._place
            if step := await self._worded("Add a section of text", SavedStep()):
                self._parts.insert(place, Part(-1, step))
                self._picked.insert(place, True)
                self._draw(place)

        self._in_a_dialog(add)

    def action_preview(self) -> None:
        def run(job: Job) -> str:
            workspace = self._workspace.sibling()
            with workspace.session(job.cancel):
                analysis = self._analysis("draft")
                ran = run_analysis(analysis, {}, workspace, self._options, threading.Event())
            return "\n\n\n".join(map(_as_text, ran.answers))

        async def show() -> None:
            if text := await ask(self.app, Form("Preview", "Running it.", [], run)):
                self.app.push_screen(Reader([("Preview", look.whole(text))]))

        self._in_a_dialog(show)

    def action_edit(self, by_model: bool) -> None:
        """Open the analysis as text. What a model declares is the user's to read and approve."""

        def draft(job: Job) -> tuple[Analysis, str]:
            original = self._analysis("draft")
            text = self._talk.declared(original, job.cancel) if by_model else as_text(original)
            return original, text

        async def edit() -> None:
            about = "Asking the model what varies." if by_model else "Finding its parameters."
            if (drafted := await ask(self.app, Form("Edit", about, [], draft))) is None:
                return
            original, text = drafted

            def keep(edited: str) -> None:
                with self._workspace.session():
                    self._edited = as_declared(from_text(edited), original, self._workspace)

            await ask(self.app, Editor("Say what varies", text, None, "proves it", keep))
            await self._describe()

        self._in_a_dialog(edit)

    def action_save(self) -> None:
        def save(job: Job) -> str:
            name, title = job.texts
            analysis = self._analysis(plain_name(name), title)
            stored(analysis, name, self._memory, job.ticks[0])
            return " ".join([f"Saved {name}.", *analysis.remarks])

        async def ask_and_save() -> None:
            fields = [Field("Name", self._wanted_name), Field("Title")]
            fields.append(Field("Replace an analysis of that name", False))
            if said := await ask(self.app, Form("Save", _SAVE_HELP, fields, save, "saves")):
                self.dismiss(said)

        self._in_a_dialog(ask_and_save)


def _as_text(answer: Answer) -> str:
    body = answer_text(AnswerDocument.of(answer), False, True)
    return "\n\n".join(filter(None, [answer.title, answer.preface, body]))


def _line(part: Part, is_picked: bool) -> Content:
    step = part.step
    line = look.text("[✓] " if is_picked else "[ ] ", look.ACCENT)
    line += look.text(preview(step.question, 100))
    line += look.text(f"  {''.join(step.kinds)}", look.MUTED)
    if part.obstacle:
        return line + look.text(f"\n    It cannot be repeated: {part.obstacle}", look.WARN)
    return line + look.text(f"\n    {preview(step.text, 200)}" if step.text else "", look.MUTED)
