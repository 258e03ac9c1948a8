"""What the user can tell the controller."""

from dataclasses import dataclass
from enum import Enum


class Order(Enum):
    NEXT = "<next>"
    END = "<end>"
    RETRY = "<retry>"
    CONTINUE = "<continue>"
    """Decide nothing, but carry on with whatever can be done."""


@dataclass(frozen=True)
class Say:
    """Feedback on what is waiting, or a question if nothing is."""

    text: str


@dataclass(frozen=True)
class Ask:
    """A new question. An answer that is waiting is kept; unfinished work is ended."""

    text: str


Command = Order | Say | Ask


def parse_command(text: str) -> Command:
    """Only a whole input is an order: `<end>` within a sentence is just text."""
    try:
        return Order(text.strip().lower())
    except ValueError:
        return Say(text.strip())
