"""Running a command, for its time and its peak of memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

MEADOW = str(Path(sys.executable).with_name("meadow"))


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    out: str
    """The start of what it printed."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(*command: object) -> Cost:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [*map(str, command)], stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        out.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{command} failed:\n{errors.read()}")
        return Cost(
            seconds,
            usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
            out.read(1_000),
        )


def python(code: str, *arguments: object) -> list[object]:
    return [sys.executable, "-c", code, *arguments]


def asking(source: object, question: str, server: Any, *flags: str) -> list[object]:
    return [MEADOW, source, *server.flags(), "--auto-advance", "--instruction", question, *flags]


def medians(commands: Mapping[str, Sequence[object]], times: int) -> dict[str, float]:
    """In turns, so that a slow spell of the machine falls on all. The first round only warms up."""
    rounds = [[run(*command).seconds for command in commands.values()] for _ in range(times + 1)]
    return dict(zip(commands, map(median, zip(*rounds[1:], strict=True)), strict=True))
