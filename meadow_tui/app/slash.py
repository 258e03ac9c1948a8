"""What can be typed after a slash. Any other text that begins with one is only text."""

import re
from typing import NamedTuple

_COMMAND = re.compile(r"/(solve|rule|memory|effort)(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)


class Slash(NamedTuple):
    name: str
    words: str


def read_slash(text: str) -> Slash | None:
    found = _COMMAND.fullmatch(text)
    return Slash(found[1].lower(), found[2] or "") if found else None
