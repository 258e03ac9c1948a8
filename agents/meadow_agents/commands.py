"""What the user can tell the controller."""

import re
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


@dataclass(frozen=True)
class Solve(Ask):
    """A new problem, which is not about the data."""


@dataclass(frozen=True)
class Choose:
    """Take this one of the readings on offer, counted from 1."""

    number: int


Command = Order | Say | Ask | Choose


def parse_command(text: str) -> Command:
    """Only a whole input is an order: `<end>` within a sentence is just text."""
    if number := re.fullmatch(r"<([0-9]{1,3})>", text.strip()):
        return Choose(int(number[1]))
    try:
        return Order(text.strip().lower())
    except ValueError:
        return Say(text.strip())
