"""Being told to stop: by Ctrl+C, by `kill`, or by a terminal that has closed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

told_to_stop = threading.Event()
"""Whatever fails after that is no fault: DuckDB makes an error of its own out of Ctrl+C."""

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def on_stop_signal(stop: Callable[[], None]) -> Iterator[None]:
    """Call back on a stop signal. One that is ignored, as under nohup, stays so."""
    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda *_: stop())
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupt() -> NoReturn:
    """Unwinding stops a server's query, and removes temporary and half-written files."""
    told_to_stop.set()
    raise KeyboardInterrupt
