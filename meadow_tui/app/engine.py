"""Running the conversation on worker threads. They post messages and never touch a widget."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from textual.dom import DOMNode
from textual.message import Message

from meadow_agents import Conversation
from meadow_agents.commands import Command
from meadow_agents.llm.provider import preload
from meadow_agents.progress import Progress
from meadow_agents.state import State
from meadow_tui.settings import Settings

_INDEX_WAIT_SECONDS = 2.0


@dataclass
class Connected(Message):
    conversation: Conversation
    tables: list[str]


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
    def work() -> None:
        workspace = settings.open_workspace()
        conversation = settings.start_conversation(workspace, index_wait=_INDEX_WAIT_SECONDS)
        workspace.start_indexing()
        tables = [table.sql_name for table in workspace.schema.tables]
        owner.post_message(Connected(conversation, tables))
        if settings.model_name:
            preload()

    _start(owner, work)


def send(owner: DOMNode, conversation: Conversation, command: Command) -> None:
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
