"""The commands that a user can give the controller, and how they are parsed from text."""

import re
from dataclasses import dataclass, field
from enum import Enum

from meadow_agents.state.messages import Step
from meadow_data.files import Settled


class Order(Enum):
    """The commands that take no argument. Each value is what the user types."""

    NEXT = "<next>"
    END = "<end>"
    RETRY = "<retry>"
    SKIP = "<skip>"
    TAKE_OVER = "<sage>"
    ENOUGH = "<enough>"
    """End an investigation with what it has found so far found."""
    CONTINUE = "<continue>"
    """Carry on with any work that needs no decision from the user."""
    RESUME = "<resume>"
    """Like CONTINUE, but also retry work that failed or was cancelled."""


@dataclass(frozen=True)
class Say:
    """Feedback on what is waiting, or a question if nothing is."""

    text: str


@dataclass(frozen=True)
class Ask:
    """A new question. An answer that is waiting is kept; unfinished work is ended."""

    text: str


@dataclass(frozen=True)
class Solve(Ask):
    """A new problem, which is not about the data."""


@dataclass(frozen=True)
class Prepared(Ask):
    """A new question that comes with the one step that answers it."""

    step: Step


@dataclass(frozen=True)
class Choose:
    """Pick one of the alternative results on offer, counted from 1."""

    number: int


@dataclass(frozen=True)
class Edit:
    """Run the user's own SQL, or Python, in place of the step's."""

    text: str
    is_python: bool = False


@dataclass(frozen=True)
class Reword:
    """Do the step again, with this as its instruction."""

    text: str


@dataclass(frozen=True)
class Steer:
    """Keep the step that is waiting, and tell an investigation where to look next."""

    text: str


@dataclass(frozen=True)
class Back:
    """Reopen a step of the latest question, by default the one before. Later ones go stale."""

    label: str | None = None
    then: "Command | None" = None


@dataclass(frozen=True)
class TryEdit:
    """Obey a command that runs the user's own code. If that fails, nothing has changed."""

    command: "Command"


@dataclass(frozen=True)
class Rename:
    view: str
    to: str


@dataclass(frozen=True)
class Drop:
    """Drop a view, and those that are built on it."""

    view: str


@dataclass(frozen=True)
class Draw:
    """Draw a view as this `ChartSpec` says, in the chat and in reports."""

    view: str
    chart_spec: str


@dataclass(frozen=True)
class Open:
    """Open these sources beside the others."""

    sources: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class Close:
    """Close one source."""

    source: str = field(repr=False)


@dataclass(frozen=True)
class Settle:
    """Read the files again, with the user's choices in place of guesses about their format."""

    settled: tuple[Settled, ...]


@dataclass(frozen=True)
class Moved:
    """Record that the workspace's sources have been reopened from new locations."""


Command = (
    Order
    | Say
    | Ask
    | Choose
    | Edit
    | Reword
    | Steer
    | Back
    | TryEdit
    | Rename
    | Drop
    | Draw
    | Open
    | Close
    | Settle
    | Moved
)
SOURCE_COMMANDS = (Open, Close, Settle, Moved)
"""The commands that change the sources."""


def says_enough(text: str) -> bool:
    """Return whether the whole text is "enough" or "that's enough"."""
    return re.fullmatch(r"(?i)\W*(that['’]?s |that is )?enough\W*", text) is not None


def parse_command(text: str) -> Command:
    """Parse typed text as a command. Anything that is not an order becomes `Say`.

    An order must be the whole input: `<end>` within a sentence is just text.
    """
    word = text.strip().lower()
    if number := re.fullmatch(r"<([0-9]{1,3})>", word):
        return Choose(int(number[1]))
    if step := re.fullmatch(r"<back(?: +([0-9.]+))?>", word):
        return Back(step[1])
    try:
        return Order(word)
    except ValueError:
        return Say(text.strip())
