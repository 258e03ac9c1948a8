"""Run one program in a fresh worker process, with limits on time, memory and output."""

import os
import signal
import string
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import pydantic_monty as monty

from meadow_agents.sandbox import host, scipy_stats
from meadow_agents.sandbox.errors import CodeError
from meadow_agents.sandbox.rewrite import for_sandbox
from meadow_data import Cancelled, MeadowError
from meadow_data.common import in_background, wait_for

MAX_MEMORY_MB = 512
MAX_OUTPUT_CHARS = 20_000

_MAX_HOST_CALLS = 100_000
_GUEST = Path(__file__).with_name("guest")
_MODULES = {
    "/fractions.py": ("fractions.py", ""),
    "/meadow_statistics.py": ("statistics.py", ""),
    "/meadow_scipy_stats.py": ("scipy_stats.py", scipy_stats.guest_names()),
    "/scipy.py": ("__init__.py", "import meadow_scipy_stats as stats"),
}
"""The file that each module is read from, and the lines that are added to it."""
_STRINGS = {name: text for name in string.__all__ if isinstance(text := getattr(string, name), str)}


@dataclass(frozen=True)
class ProgramResult:
    output: str
    value: Any
    """The value of the last line, if that is an expression."""


def run_python(
    code: str, seconds: float, cancel: threading.Event, names: Mapping[str, Any] | None = None
) -> ProgramResult:
    """Run the code in the sandbox, and return what it printed and its last value.

    `names` are the values and functions that it may use. The time spent in those functions counts
    towards `seconds`, so they must stop when `cancel` is set. Raises `CodeError` or `Cancelled`.
    """
    try:
        code = for_sandbox(code)
    except SyntaxError as error:
        raise CodeError("SyntaxError", error.msg, error.text or "") from None
    worker = _Worker(seconds, names or {})
    running = in_background(lambda: worker.run(code))
    deadline = time.monotonic() + seconds

    def stop_when_due() -> None:
        if time.monotonic() > deadline:
            advice = "Make it cheaper, or raise --python-timeout."
            raise CodeError(f"It was stopped at its time limit of {seconds:g} s", advice)

    try:
        return wait_for(running, cancel, stop_when_due)
    finally:
        worker.kill()
        if cancel.is_set():  # The program may have caught the error that a cancel gave it.
            raise Cancelled


class _Worker:
    def __init__(self, seconds: float, names: Mapping[str, Any]) -> None:
        self._seconds = seconds
        self._names = names
        self._printed: list[str] = []
        self._printed_chars = 0
        self._lock = threading.Lock()
        self._pid: int | None = None
        self._killed = False

    def kill(self) -> None:
        with self._lock, suppress(OSError):
            self._killed = True
            if self._pid:
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def run(self, code: str) -> ProgramResult:
        try:
            with (
                monty.Monty(min_processes=0, max_processes=1) as pool,
                self._session(pool) as session,
            ):
                value = self._feed(session, code)
        except monty.MontyError as error:
            self._enforce_output_limit()
            raise self._as_code_error(error) from None
        except OSError as error:
            raise MeadowError(
                f"The Python sandbox could not start ({error}). Reinstall pydantic-monty."
            ) from None
        self._enforce_output_limit()
        return ProgramResult("".join(self._printed), from_sandbox(value))

    def _session(self, pool: monty.Monty) -> monty.MontySession:
        offset = datetime.now().astimezone().utcoffset() or timedelta()
        return pool.checkout(
            limits={
                # A second line of defence: the worker stops even if this process dies.
                "max_feed_duration_secs": self._seconds + 1,
                "max_memory": MAX_MEMORY_MB * 2**20,
                "max_total_sleep_secs": 0.0,
                "max_suspensions": _MAX_HOST_CALLS,
            },
            os_policy={
                "sleep": "zero",
                "random_start": {"seed": 0},
                "timezone": {"offset_seconds": int(offset.total_seconds())},
            },
            external_modules={
                "meadow_host": monty.ExternalModule(host.FUNCTIONS),
                "string": monty.ExternalModule(_STRINGS),
            },
        )

    def _feed(self, session: monty.MontySession, code: str) -> Any:
        with self._lock:
            if self._killed:
                return None
            self._pid = session.worker_pid
        names = {
            k: _with_converted_arguments(v) if callable(v) else v for k, v in self._names.items()
        }
        try:
            return session.feed_run(
                code, external_lookup=names, print_callback=self._print, os=_serve_modules
            )
        finally:
            with self._lock:
                self._pid = None

    def _print(self, stream: str, text: str) -> None:
        self._printed_chars += len(text)
        if self._printed_chars > MAX_OUTPUT_CHARS:
            self.kill()
        elif stream == "stdout":
            self._printed.append(text)

    def _enforce_output_limit(self) -> None:
        if self._printed_chars > MAX_OUTPUT_CHARS:
            raise CodeError(f"It printed more than {MAX_OUTPUT_CHARS:,} characters", "Print less.")

    def _as_code_error(self, error: monty.MontyError) -> CodeError:
        if not isinstance(error, (monty.MontyRuntimeError, monty.MontySyntaxError)):
            return CodeError("The sandbox stopped", str(error))
        kind, _, detail = error.display("type-msg").partition(": ")
        if kind == "MemoryError":
            return CodeError(f"It needs more than its {MAX_MEMORY_MB} MB of memory", "Hold less.")
        lines = [f.source_line for f in error.traceback() if f.filename.startswith("<python-input")]
        innermost = next(filter(None, reversed(lines)), "")
        return CodeError(kind, detail, innermost.split("\n")[0])


def _serve_modules(*, name: str, args: tuple[Any, ...], **_: Any) -> Any:
    """Answer the sandbox's file requests. Only `_MODULES` exist, and no other path is looked up."""
    if name != "Path.read_text":
        return monty.NOT_HANDLED
    if str(args[0]) not in _MODULES:
        raise FileNotFoundError("the sandbox has no files")
    file, added = _MODULES[str(args[0])]
    return (_GUEST / file).read_text(encoding="utf-8") + added


def _with_converted_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **named: function(*from_sandbox(arguments), **from_sandbox(named))


def from_sandbox(value: Any) -> Any:
    """Convert a value from the sandbox, turning its fractions into Python's `Fraction`."""
    match value:
        case monty.MontyClassProxy(name="Fraction", attributes=parts):
            return Fraction(parts["numerator"], parts["denominator"])
        case monty.MontyNamedTuple() | tuple():
            return tuple(map(from_sandbox, value))
        case list():
            return list(map(from_sandbox, value))
        case dict():
            return {key: from_sandbox(item) for key, item in value.items()}
    return value
