"""What happens while a model is being waited for. Unlike events, it is not history."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Streamed:
    """The next piece of a reply."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Something the user should know, such as a retry. Text streamed so far is void."""

    text: str


@dataclass(frozen=True)
class Counted:
    """How far a long piece of work has come."""

    what: str
    done: int
    total: int


Progress = Streamed | Notice | Counted
