"""Running a command, for its time and its peak of memory."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

MEADOW = str(Path(sys.executable).with_name("meadow"))

# From a small process, since a child's peak starts at its parent's.
_MEASURING = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
busy = usage.ru_utime + usage.ru_stime
print("", status, time.perf_counter() - started, usage.ru_maxrss, busy, file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    out: str
    """The start of what it printed."""
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(*command: object) -> Cost:
    with tempfile.TemporaryFile("w+") as out:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURING, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
        )
        status, seconds, peak, cpu_seconds = map(float, done.stderr.split()[-4:])
        if status:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        out.seek(0)
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(seconds, megabytes, out.read(10**5), cpu_seconds)


def python(code: str, *arguments: object) -> list[object]:
    return [sys.executable, "-c", code, *arguments]


def asking(source: object, question: str, server: Any, *flags: str) -> list[object]:
    return [MEADOW, source, *server.flags(), "--auto-advance", "--instruction", question, *flags]


def medians(commands: Mapping[str, Sequence[object]], times: int) -> dict[str, float]:
    """In turns, so that a slow spell of the machine falls on all. The first round only warms up."""
    rounds = [[run(*command).seconds for command in commands.values()] for _ in range(times + 1)]
    return dict(zip(commands, map(median, zip(*rounds[1:], strict=True)), strict=True))
