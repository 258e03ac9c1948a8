"""The labelled lines that may go with a query or a program."""

import re
from typing import NamedTuple

from meadow_agents.parsing.text import labelled, split_fences

_NOTHING = re.compile(r"(none|n/?a|no assumptions?( \w+)?|-+)\W*", re.IGNORECASE)


class Lines(NamedTuple):
    view_name: str
    description: str
    question: str
    assumptions: tuple[str, ...]


def read_lines(text: str) -> Lines:
    _, prose = split_fences(text)
    return Lines(
        first_labelled(prose, "view(?: name)?"),
        first_labelled(prose, "description|summary"),
        first_labelled(prose, "question"),
        tuple(item for item in labelled(prose, "assumptions?") if not _NOTHING.fullmatch(item)),
    )


def first_labelled(prose: str, label: str) -> str:
    return next((item for item in labelled(prose, label) if not _NOTHING.fullmatch(item)), "")
