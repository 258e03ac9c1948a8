"""How far a long run has come, on stderr."""

import sys
import threading
import time
from typing import Self

from meadow_tui.console import say

_SECONDS_BETWEEN_LINES = 5.0


class Counter:
    """A terminal's line is rewritten. A log gets a line now and then."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total = what, total
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
        self._lock = threading.Lock()

    def show(self, done: int, remark: str = "") -> None:
        line = " · ".join(filter(None, [f"● {self._what} {done:,} of {self._total:,}", remark]))
        with self._lock:
            if sys.stderr.isatty():
                sys.stderr.write(f"\r{line}\x1b[K")
                sys.stderr.flush()
            elif time.monotonic() > self._next_line:
                self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
                say(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            sys.stderr.write("\r\x1b[K")
