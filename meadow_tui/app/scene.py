"""What the panes draw: the conversation's state, and the step that the user has selected."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Exchange, State

_STATUS_BY_NEED = {
    None: "Ready",
    "plan": "The plan waits for you",
    "step": "This step waits for you",
    "answer": "Answered",
    "question": "A question for you",
    "failure": "No answer",
}
_STATUS_BY_AGENT = {
    "planner": "Working out how to answer",
    "why": "Working out what to compare",
    "conclude": "Reading the results",
    "sql": "Writing a query",
    "python": "Writing Python",
    "solver": "Working it out",
}
_STATUS_BY_BRANCH_PURPOSE = {
    "repair": "Correcting it",
    "rethink": "Thinking again",
    "takeover": "Asking the larger model",
}


class ChatPosition(NamedTuple):
    """Identifies a chat by the index of its exchange and its id within that exchange."""

    exchange: int
    chat: int
    """0 stands for the whole question."""


@dataclass(frozen=True)
class Scene:
    """An immutable snapshot of everything that the panes show."""

    state: State = field(default_factory=State)
    chosen: ChatPosition | None = None
    """The step selected in the Plan pane. With None, the panes show the latest work."""
    busy: bool = False
    is_replay: bool = False
    dialect: str = ""

    @property
    def doing(self) -> str:
        """A short status text that says what is running or what the user is asked for."""
        chat = self.state.active
        need = self.state.need
        if self.is_wording:
            return "Putting it into words"
        if chat is None or need:
            return _STATUS_BY_NEED[need]
        if chat.phase != "replying":
            return "Running and checking it"
        if chat.kind == "branch":
            return _STATUS_BY_BRANCH_PURPOSE[chat.purpose]
        return _STATUS_BY_AGENT.get(chat.handler, "Working on it")

    @property
    def is_wording(self) -> bool:
        """Whether an answer's rows are shown, and its sentence may still come."""
        return self.busy and self.state.need == "answer"

    @property
    def is_investigating(self) -> bool:
        return self.state.active is not None and self.state.current.is_investigation

    @property
    def answer(self) -> Reply | None:
        """The answer to the latest question, or None while it has none."""
        if self.busy or not self.state.exchanges:
            return None
        chat = self.state.active
        if chat:
            return chat.reply if self.state.need == "answer" else None
        return self.state.current.chats[0].output

    @property
    def in_focus(self) -> tuple[Exchange, list[Chat]] | None:
        """The selected exchange, and the selected chat followed by its descendants.

        With no selection, it is the latest question with all of its chats.
        """
        if not self.state.exchanges:
            return None
        index, chat_id = self.chosen or (-1, 0)
        exchange = self.state.exchanges[index]
        return exchange, list(_with_descendants(exchange, exchange.chats[chat_id]))

    @property
    def step(self) -> tuple[Exchange, Chat] | None:
        """The step that actions such as edit and retry apply to: the selected one or the latest."""
        if not self.state.exchanges:
            return None
        index, chat_id = self.chosen or (-1, None)
        exchange = self.state.exchanges[index]
        if chat_id is None and self.state.active:
            return exchange, self.state.task_chat
        chat = exchange.chats[chat_id or 0]
        if chat.steps and (chat_id is None or len(chat.plan) == 1):
            chat = list(exchange.steps_in_force(chat))[-1]
        return exchange, chat


def _with_descendants(exchange: Exchange, chat: Chat) -> Iterator[Chat]:
    yield chat
    for child in children(exchange, chat):
        yield from _with_descendants(exchange, child)


def children(exchange: Exchange, chat: Chat) -> list[Chat]:
    """Return the steps and branches that the chat opened directly."""
    return [other for other in exchange.chats if other.parent == chat.id]


def suggested_sql(chat: Chat) -> str:
    """Return the corrected SQL that the chat's warning or error offers, or "" if none does."""
    if chat.reply and chat.reply.fixable:
        return chat.reply.fixable.fix
    suggestion = chat.messages[-1].suggestion
    return suggestion.sql if suggestion and chat.phase == "stalled" else ""


def is_only_step(exchange: Exchange, chat: Chat) -> bool:
    """Return whether the chat is a step whose instruction is simply the whole question."""
    task = chat.messages[0].text
    return chat.kind == "step" and chat.parent == 0 and task == exchange.question
