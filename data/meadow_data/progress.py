"""Word of slow work on a source, for whoever is waiting on this thread."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def reporting(tell: Callable[[str], None], every: float) -> Iterator[None]:
    """Work that takes under a second goes unreported. `tell` may raise, to stop it."""
    next_word = time.monotonic() + 1

    def now_and_then(text: str) -> None:
        nonlocal next_word
        if time.monotonic() > next_word:
            next_word = time.monotonic() + every
            tell(text)

    token = _listener.set(now_and_then)
    try:
        yield
    finally:
        _listener.reset(token)


def report(text: str) -> None:
    if listener := _listener.get():
        listener(text)
