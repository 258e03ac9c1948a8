"""Running the conversation on worker threads. They post messages and never touch a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textual.dom import DOMNode
from textual.message import Message
from textual.worker import get_current_worker

from meadow_agents import Conversation
from meadow_agents.engine.commands import Command
from meadow_agents.history.folder import summaries
from meadow_agents.llm.progress import Progress
from meadow_agents.llm.provider import preload
from meadow_agents.llm.weights import Weights
from meadow_agents.state.state import State
from meadow_data import Cancelled
from meadow_data.sql.schema import Schema
from meadow_data.support.progress import reporting
from meadow_tui.session import Session
from meadow_tui.setup.download import missing_weights
from meadow_tui.setup.settings import Settings

_INDEX_WAIT_SECONDS = 2.0
_CONVERSATIONS_RECALLED = 20


@dataclass
class Connected(Message):
    session: Session
    schema: Schema
    typed_before: list[str]
    to_download: list[Weights]


@dataclass
class Opening(Message):
    progress: str


@dataclass
class Advanced(Message):
    state: State


@dataclass
class Progressed(Message):
    progress: Progress


class Rested(Message):
    """The engine has finished, or needs the user."""


@dataclass
class Broke(Message):
    error: Exception


def connect(owner: DOMNode, settings: Settings) -> None:
    def tell(progress: str) -> None:
        if get_current_worker().is_cancelled:
            raise Cancelled
        owner.post_message(Opening(progress))

    def work() -> None:
        to_download = missing_weights(settings)
        with reporting(tell, every=0.25):
            session = Session(settings, _INDEX_WAIT_SECONDS)
        workspace = session.workspace
        workspace.start_indexing()
        earlier = reversed(summaries(workspace.source, _CONVERSATIONS_RECALLED))
        typed = [text for summary in earlier for text in summary.typed]
        owner.post_message(Connected(session, workspace.schema, typed, to_download))
        if settings.has_model and not settings.is_tour:
            preload()
            session.conversation.read_ahead()

    _start(owner, work)


def send(owner: DOMNode, conversation: Conversation, command: Command) -> None:
    """Raises `MeadowError` if the command cannot be obeyed."""
    # Made here, so that a cancel which beats the thread's start still counts.
    events = conversation.send(command, partial(_report, owner))

    def work() -> None:
        for _ in events:
            owner.post_message(Advanced(conversation.state))
        owner.post_message(Rested())

    _start(owner, work)


def _report(owner: DOMNode, progress: Progress) -> None:
    owner.post_message(Progressed(progress))


def _start(owner: DOMNode, work: Callable[[], None]) -> None:
    def guarded() -> None:
        try:
            work()
        except Exception as error:
            owner.post_message(Broke(error))

    owner.run_worker(guarded, thread=True)
