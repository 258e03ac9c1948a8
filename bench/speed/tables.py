"""One simple question on a small database, and on the same with many more tables."""

import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from bench.speed.commands import QUERY, QUESTION
from bench.speed.process import asking, python, run
from meadow_data.samples import SAMPLES
from tests.scripted import fenced

_SIZES = (6, 3_000)
_ROWS = 100
_WORDS = (
    "account asset batch branch claim device event grant lease member "
    "order permit route sensor shift site ticket vendor visit zone"
)
_PLAIN_PROMPT = """
import sys
from meadow_bench.baseline import describe_database
from meadow_data import Workspace
print(len(describe_database(Workspace.open(sys.argv[1]))))
"""


def measure(scratch: Path, server: Any) -> Iterator[str]:
    server.always_says(fenced(QUERY))
    for size in _SIZES:
        path = _database(scratch / f"{size}.sqlite", size)
        server.requests.clear()
        first = run(*asking(path, QUESTION, server))
        calls, characters = len(server.requests), sum(len(r.text) for r in server.requests)
        if "TABLE order_items" not in server.requests[0].text:
            raise SystemExit("The prompt lacks a table that the question needs.")
        again, plain = run(*asking(path, QUESTION, server)), run(*python(_PLAIN_PROMPT, path))
        yield (
            f"{size:,} tables: {calls} call, {characters:,} characters (a plain prompt has "
            f"{int(plain.out):,}). First time {first}; again, cached, {again}"
        )


def _database(path: Path, size: int) -> Path:
    """The sample, with tables that each hang on an earlier one. Half of those keys are declared."""
    rng, names = random.Random(1), ["customers"]
    shutil.copy(SAMPLES["sample:sales"], path)
    with closing(sqlite3.connect(path)) as database:
        for number in range(size - _SIZES[0]):
            name, parent = f"{'_'.join(rng.sample(_WORDS.split(), 2))}_{number}", rng.choice(names)
            database.execute(
                f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {parent}_id INTEGER "
                f"{f'REFERENCES {parent}' * (number % 2)}, name TEXT, status TEXT, amount REAL, "
                "quantity INTEGER, created_on TEXT, note TEXT)"
            )
            rows = (
                (
                    n,
                    rng.randint(1, _ROWS),
                    f"{name} {n}",
                    rng.choice(["open", "closed", "void"]),
                    rng.randrange(10**5) / 100,
                    rng.randrange(50),
                    f"2024-{1 + n % 12:02}-{1 + n % 28:02}",
                    " ".join(rng.sample(_WORDS.split(), 3)),
                )
                for n in range(1, _ROWS + 1)
            )
            database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            names.append(name)
        database.commit()
    return path
