"""How far a long run has come, on stderr."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from meadow_tui.console import say

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def counting(what: str, total: int) -> Iterator[Callable[..., None]]:
    """Give a function that shows the count: on one line of a terminal, or now and then in a log."""
    next_line, lock = time.monotonic() + _SECONDS_BETWEEN_LINES, threading.Lock()

    def show(done: int, remark: str = "") -> None:
        nonlocal next_line
        line = " · ".join(filter(None, [f"● {what} {done:,} of {total:,}", remark]))
        with lock:
            if sys.stderr.isatty():
                sys.stderr.write(f"\r{line}\x1b[K")
                sys.stderr.flush()
            elif time.monotonic() > next_line:
                next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
                say(line)

    try:
        yield show
    finally:
        if sys.stderr.isatty():
            sys.stderr.write("\r\x1b[K")
