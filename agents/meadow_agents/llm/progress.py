"""What happens while a model is being waited for. Unlike events, it is not history."""

from dataclasses import dataclass

from meadow_agents.llm.model import Call


@dataclass(frozen=True)
class Streamed:
    """The next piece of a reply."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Something the user should know, such as a retry. Text streamed so far is void."""

    text: str
    lasting: bool = False
    """It still matters once the work is done."""


@dataclass(frozen=True)
class Counted:
    """How far a long piece of work has come."""

    what: str
    done: int
    total: int


class Reasoned(Counted):
    """How much a model has reasoned before its reply, and how much it may."""


class Read(Counted):
    """How much of a prompt the embedded model has read."""


@dataclass(frozen=True)
class Called:
    """A call has ended. Its event follows when the move that made it is done."""

    call: Call


Progress = Streamed | Notice | Counted | Called
