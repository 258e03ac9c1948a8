"""Run the conversation on worker threads, which post messages and never touch a widget."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from textual.dom import DOMNode
from textual.message import Message
from textual.worker import get_current_worker

from meadow_agents import Conversation
from meadow_agents.engine.commands import SOURCE_COMMANDS, Ask, Command, Open, Order, Say, TryEdit
from meadow_agents.events import SourcesChanged
from meadow_agents.history.folder import summaries
from meadow_agents.history.saved import broken_views
from meadow_agents.llm.progress import Progress
from meadow_agents.llm.provider import preload
from meadow_agents.llm.weights import Weights
from meadow_agents.state.state import State
from meadow_data import Cancelled, MeadowError
from meadow_data.common import reporting
from meadow_data.sql import Schema
from meadow_tui.app.scene import Scene
from meadow_tui.render import wording
from meadow_tui.session import Session
from meadow_tui.setup.download import missing_weights
from meadow_tui.setup.keys import Keys
from meadow_tui.setup.settings import Settings

_INDEX_WAIT_SECONDS = 2.0
_MISFITS_SHOWN = 3
_CONVERSATIONS_RECALLED = 20


@dataclass
class Connected(Message):
    """A session has been opened."""

    session: Session
    schema: Schema
    typed_before: list[str]
    """What the user typed in earlier conversations on these sources, oldest first."""
    to_download: list[Weights]
    misfits: list[str]
    """Warnings about the team's definitions that do not match the schema."""


@dataclass
class SourcesReady(Message):
    """A source has been opened, closed or read again in mid-conversation."""

    state: State
    schema: Schema
    news: str
    warnings: list[str]
    alters_rows: bool
    """Whether existing views may now return different rows."""


@dataclass
class Opening(Message):
    """A progress report from a source that is being opened."""

    progress: str


@dataclass
class Advanced(Message):
    """The conversation has reached a new state."""

    state: State


@dataclass
class Progressed(Message):
    """A progress report from running work, such as a piece of a streamed reply."""

    progress: Progress


@dataclass
class EngineIdle(Message):
    """The engine has finished, or needs the user."""

    refusal: MeadowError | None = None
    """The error, if the command was a `TryEdit` whose code failed."""


@dataclass
class EngineFailed(Message):
    error: Exception


class Engine:
    """Runs commands on the open conversation in the background.

    The messages above are posted to the owner, whose handlers keep `scene` up to date.
    """

    def __init__(
        self, owner: DOMNode, settings: Settings, keys: Keys, on_follow: Callable[[], None]
    ) -> None:
        self.user_settings = settings
        """The user's settings. The open conversation's may differ, as they do in the tour."""
        self.session: Session | None = None
        self.scene = Scene()
        self.schema = Schema(())
        self.remarks: list[str] = []
        self.kept_feedback = ""
        self.is_connecting = False
        self.should_stop_connecting = False
        self.correcting = False
        """The user pressed the feedback key, where Enter would ask a new question."""
        self.next_command: Command | None = None
        self.queue: list[str] = []
        """Questions that were typed while another ran."""
        self.is_editing = False
        self._edit_result: asyncio.Future[State] | None = None
        self._owner = owner
        self._keys = keys
        self._on_follow = on_follow

    @property
    def conversation(self) -> Conversation:
        assert self.session is not None
        return self.session.conversation

    @property
    def settings(self) -> Settings:
        """The open conversation's settings, or the user's if none is open yet."""
        return self.session.settings if self.session else self.user_settings

    def require_idle(self) -> None:
        """Raise `MeadowError` if a command is running or a source is being opened."""
        if self.scene.busy or self.is_connecting:
            raise MeadowError("Still working. {cancel} cancels.".format_map(self._keys))

    def connect(self, settings: Settings) -> None:
        """Start opening a session with these settings, and post `Connected` when it is ready.

        The current conversation stays open until then.
        """
        self.require_idle()
        self.is_connecting = True
        self.should_stop_connecting = False
        self._start(partial(self._open, settings))

    def send(self, command: Command) -> None:
        """Start running a command. Raise `MeadowError` if it is not possible now."""
        if self.scene.is_wording and isinstance(command, (Order, Say)):
            self.next_command = command
            if command is not Order.NEXT:
                self.conversation.cancel()  # Its words would be of no more use.
            return
        self.require_idle()
        if isinstance(command, SOURCE_COMMANDS):
            self._change_sources(command)
            return
        conversation = self.conversation
        post = self._owner.post_message

        def report(progress: Progress) -> None:
            post(Progressed(progress))

        # Called on this thread, so that a cancel which comes before the worker starts still counts.
        events = conversation.send(command, report)

        def work() -> None:
            try:
                for event in events:
                    if isinstance(event, SourcesChanged):
                        self.schema = conversation.workspace.schema
                    post(Advanced(conversation.state))
            except MeadowError as error:
                if not isinstance(command, TryEdit):
                    raise
                post(EngineIdle(error))
            else:
                post(EngineIdle())

        self._start(work)
        self.scene = replace(self.scene, busy=True)
        self.correcting = False
        self.remarks = []
        self.follow()

    async def try_edit(self, command: Command) -> State:
        """Run a command that holds the user's own code, and return the state after it has run.

        If the code fails, raise `MeadowError` and leave the conversation unchanged.
        """
        self.send(TryEdit(command))
        self._edit_result = asyncio.get_running_loop().create_future()
        return await self._edit_result

    def advance(self, state: State) -> None:
        """Put a new state in the scene, and let a waiting `try_edit` return it."""
        self.scene = replace(self.scene, state=state)
        if self._edit_result and not self._edit_result.done():
            self._edit_result.set_result(state)

    def set_idle(self, refusal: MeadowError | None) -> None:
        """Mark the scene as not busy. A waiting `try_edit` raises `refusal`, if there is one."""
        self.scene = replace(self.scene, busy=False)
        if refusal and self._edit_result and not self._edit_result.done():
            self._edit_result.set_exception(refusal)

    def pop_next_command(self) -> Command | None:
        """Remove and return the pending command, or else the first queued question.

        Questions stay queued while a step waits for the user or the editor is open.
        """
        command = self.next_command
        self.next_command = None
        is_free = self.scene.state.need in (None, "answer") and not self.is_editing
        if command is None and self.queue and is_free:
            return Ask(self.queue.pop(0))
        return command

    def take_back_queue(self) -> str:
        """Empty the queue, and return its questions, one to a line."""
        queued = self.queue
        self.queue = []
        return "\n".join(queued)

    def _change_sources(self, command: Command) -> None:
        session = self.session
        assert session is not None
        if session.settings.is_tour:
            raise MeadowError("The tour has only its sample. /new leaves it.")
        events = session.conversation.send(command, lambda _: None)
        old_sources = session.workspace.sources

        def work() -> None:
            with reporting(self._report_opening, every=0.25):
                list(events)
            workspace = session.workspace
            workspace.knowledge.start_indexing()
            alters_rows = not isinstance(command, Open)
            broken = broken_views(workspace) if alters_rows else []
            news = wording.sources_changed(old_sources, workspace)
            self._owner.post_message(
                SourcesReady(
                    session.conversation.state, workspace.schema, news, broken, alters_rows
                )
            )

        self.is_connecting = True
        self.should_stop_connecting = False
        self._owner.post_message(Opening("opening · {cancel} cancels".format_map(self._keys)))
        self._start(work)

    def interrupt_with(self, command: Command) -> None:
        """Cancel the running work, and have this command sent once it has stopped."""
        self.next_command = command
        self.conversation.cancel()

    def follow(self) -> None:
        """Clear the user's choice of step, so that the panes show the latest work."""
        self.scene = replace(self.scene, chosen=None)
        self._on_follow()

    def _report_opening(self, progress: str) -> None:
        if self.should_stop_connecting or get_current_worker().is_cancelled:
            raise Cancelled
        self._owner.post_message(Opening(progress + " · {cancel} cancels".format_map(self._keys)))

    def _open(self, settings: Settings) -> None:
        to_download = missing_weights(settings)
        with reporting(self._report_opening, every=0.25):
            session = Session(settings, _INDEX_WAIT_SECONDS)
        workspace = session.workspace
        workspace.knowledge.start_indexing()
        earlier = reversed(summaries(workspace.source, _CONVERSATIONS_RECALLED))
        typed = [text for summary in earlier for text in summary.typed]
        misfits = [*islice(workspace.semantic_layer.misfits(), _MISFITS_SHOWN)]
        self._owner.post_message(Connected(session, workspace.schema, typed, to_download, misfits))
        if settings.has_model and not settings.is_tour:
            preload()
            session.conversation.read_ahead()

    def _start(self, work: Callable[[], None]) -> None:
        """Run the work on a thread, and post `EngineFailed` if it raises."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._owner.post_message(EngineFailed(error))

        self._owner.run_worker(guarded, thread=True)
