"""`SELECT *` on five million rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bench.speed.process import MEADOW, asking, python, run
from tests.scripted import fenced

_QUERY = "SELECT * FROM sales"
_SMALL, _BIG = 10, 5_000_000
_BUILD = """
import duckdb, sqlite3, sys
engine, path, count = sys.argv[1:]
counting = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT {count})"
numbers = f"range(1, {count} + 1) r(n)" if engine == "duckdb" else f"({counting} SELECT n FROM r)"
(duckdb if engine == "duckdb" else sqlite3).connect(path).execute(
    "CREATE TABLE sales AS SELECT n AS id, n * 7919 % 9000 AS customer, "
    "'status ' || (n % 7) AS status, n * 31 % 100003 / 100.0 AS amount, "
    f"'note ' || (n * 13) AS note FROM {numbers}"
).close()
"""
_FIRST_ROWS = f"""
import sys, time
from importlib import import_module
from meadow_data import Workspace
workspace = Workspace.open(sys.argv[2])
started = time.perf_counter()
workspace.run({_QUERY!r}, max_rows=1000)
ours = time.perf_counter()
driver = import_module(sys.argv[1])
opened = time.perf_counter()
driver.connect(sys.argv[2]).execute({_QUERY!r}).fetchmany(1000)
bare = time.perf_counter() - opened
print(f"{{1000 * (ours - started):.0f}} ms (the bare driver: {{1000 * bare:.0f}} ms)")
"""


def measure(scratch: Path, server: Any) -> Iterator[str]:
    server.always_says(fenced(_QUERY))
    for engine in ("sqlite3", "duckdb"):
        small, big = (scratch / f"rows{count}.{engine}" for count in (_SMALL, _BIG))
        run(*python(_BUILD, engine, small, _SMALL))
        run(*python(_BUILD, engine, big, _BIG))
        first_rows = run(*python(_FIRST_ROWS, engine, big)).out.strip()
        yield f"Five million rows, {engine}: the first 1,000 in {first_rows}"
        asked = (asking(path, "Show all", server, "--no-cache") for path in (small, big))
        yield _compare("asked in words, with profiling", *asked)
        printed = ([MEADOW, "sql", path, _QUERY, "--format", "csv"] for path in (small, big))
        yield _compare("every row as CSV", *printed)


def _compare(name: str, on_few: Sequence[object], on_many: Sequence[object]) -> str:
    few, many = run(*on_few), run(*on_many)
    more = many.megabytes - few.megabytes
    return f"  {name}: {many.seconds:.1f} s, {more:.0f} MB more than for ten rows"
