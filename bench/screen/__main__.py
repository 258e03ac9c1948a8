"""Drives the installed command in a pseudo-terminal, and times the bytes that come back."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, cycle
from typing import Any

from tests.databases import ENDLESS
from tests.scripted import ScriptedServer, Trickle, fenced
from tests.terminal import MEADOW, Terminal

_BARE_APP = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("Question")
Bare().run()
"""
_STARTS = 9
_KEYS = 100
_CANCELS = 7
_SECONDS_BETWEEN_KEYS = 0.04
# Letters that are nowhere else on the screen, so that their bytes mark the echo.
_LETTERS = [chr(code) for code in (*range(0x3B1, 0x3C9), *range(0x430, 0x450))]
_ESCAPE, _CLEAR = "\x1b", "\x15"


def _seconds_until(terminal: Any, marker: str, keys: str = "") -> float:
    seen, started = len(terminal.output), time.perf_counter()
    terminal.send(keys)
    while marker.encode() not in terminal.output[seen:]:
        terminal.read(0.5)
        if time.perf_counter() - started > 60:
            raise SystemExit(f"Never saw {marker!r} in:\n{terminal.text}")
    return time.perf_counter() - started


def _idle(terminal: Any, seconds: float) -> None:
    end = time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0:
        terminal.read(left)


def _key_delays(terminal: Any, goes_on: Callable[[], bool] = lambda: True) -> str:
    delays: list[float] = []
    for letter in cycle(_LETTERS):
        if len(delays) == _KEYS or not goes_on():
            break
        if letter == _LETTERS[0]:
            terminal.send(_CLEAR)
            _idle(terminal, 0.2)
        delays.append(_seconds_until(terminal, letter, letter))
        _idle(terminal, _SECONDS_BETWEEN_KEYS)
    terminal.send(_CLEAR)
    _idle(terminal, 0.2)
    high = statistics.quantiles(delays, n=20, method="inclusive")[-1]
    return f"median {_ms(statistics.median(delays))}, p95 {_ms(high)} ({len(delays)} keys)"


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms"


@contextmanager
def _app(server: Any, *flags: str) -> Iterator[Any]:
    with Terminal(MEADOW, *server.flags(), "--no-cache", "--query-timeout=900", *flags) as terminal:
        _seconds_until(terminal, "read-only")
        yield terminal


def first_frame(server: Any) -> Iterator[str]:
    commands = {"bare": [sys.executable, "-c", _BARE_APP], "meadow": [MEADOW, *server.flags()]}
    times: dict[str, list[float]] = {name: [] for name in (*commands, "ready")}
    for _ in range(_STARTS):
        for name, command in commands.items():
            with Terminal(*command) as terminal:
                times[name].append(_seconds_until(terminal, "Question"))
                if name == "meadow":
                    times["ready"].append(times[name][-1] + _seconds_until(terminal, "read-only"))
    bare, ours, ready = map(statistics.median, times.values())
    yield f"First frame: {_ms(ours)}, {ours / bare:.2f} times a bare app's {_ms(bare)}"
    yield f"Database open and shown: {_ms(ready)}"


def keys_and_cancel(server: Any) -> Iterator[str]:
    with _app(server) as terminal:
        # It takes several seconds, and starts as the database is shown.
        loaded_by = time.perf_counter() + 3
        figures = _key_delays(terminal, lambda: time.perf_counter() < loaded_by)
        yield f"Key while litellm loads: {figures}"
        server.always_says(Trickle("streamed words " * 5_000, seconds_a_word=0.01))
        work = {
            "a reply streams": ("Hello\r", "streamed"),
            "a query runs": (f"{ENDLESS};\r", "checking"),
        }
        for name, (keys, sign) in work.items():
            _seconds_until(terminal, sign, keys)
            yield f"Key while {name}: {_key_delays(terminal)}"
            delays = []
            for _ in range(_CANCELS):
                delays.append(_seconds_until(terminal, "something else", _ESCAPE))
                _idle(terminal, 0.3)
                _seconds_until(terminal, sign, keys)
                _idle(terminal, 0.5)
            _seconds_until(terminal, "something else", _ESCAPE)
            usual, worst = _ms(statistics.median(delays)), _ms(max(delays))
            yield f"Cancel while {name}: median {usual}, worst {worst}"


def long_conversation(server: Any) -> Iterator[str]:
    numbers = count(1)
    server.always_says(
        lambda _: fenced(f"SELECT 'answer_{next(numbers)}_' AS mark, count(*) FROM orders")
    )
    with _app(server) as terminal:
        times = []
        for number in range(1, 211):
            times.append(_seconds_until(terminal, f"[ {number}/{number} ]", f"Question {number}\r"))
            _idle(terminal, 0.3)
            if number in (2, 200):
                yield f"Key after {number} questions: {_key_delays(terminal)}"
    for after in (2, 100, 200):
        usual = _ms(statistics.median(times[after : after + 10]))
        yield f"Next ten answers after {after}: median {usual}"


def main() -> None:
    parts = {part.__name__: part for part in (first_frame, keys_and_cancel, long_conversation)}
    with tempfile.TemporaryDirectory() as home, ScriptedServer() as server:
        os.environ["MEADOW_HOME"] = home
        for name in sys.argv[1:] or parts:
            for line in parts[name](server):
                print(line, flush=True)


if __name__ == "__main__":
    main()
