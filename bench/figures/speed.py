"""Profile and checks on twenty million rows, each in a process of its own."""

import resource
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

from meadow_data import Workspace

_ROWS = 20_000_000
_TABLES = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE sales (
  id BIGINT, customer_id INTEGER, status TEXT, amount DOUBLE, quantity INTEGER, day TEXT, note TEXT
);
INSERT INTO customers SELECT n, 'Customer ' || n, 'Country ' || (n % 40)
  FROM numbers WHERE n <= 9000;
INSERT INTO sales SELECT n, 1 + n * 7919 % 9000, 'status ' || (n % 7), n * 31 % 100003 / 100.0,
  1 + n % 9, '2024-0' || (1 + n % 9) || '-1' || (n % 10), 'note ' || (n * 13) FROM numbers;
"""
_QUERIES = [
    "SELECT * FROM sales WHERE status = 'status 3'",
    "SELECT status, avg(amount) FROM sales WHERE day <= '2024-06-15' GROUP BY status",
    "SELECT country, sum(amount) FROM sales JOIN customers c ON c.id = customer_id GROUP BY 1",
    "SELECT count(c.id) FROM customers c JOIN sales s ON s.customer_id = c.id",
    "SELECT customer_id, sum(amount) FROM sales GROUP BY 1 ORDER BY 2 DESC LIMIT 5",
    "SELECT country, sum(amount) FROM sales s JOIN customers c ON c.id = s.id GROUP BY 1",
]


def measure(data: Path, scratch: Path, verbose: bool) -> Iterator[str]:
    for engine in ("sqlite", "duckdb"):
        path = scratch / f"big.{engine}"
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            pool.submit(_build, path).result()
            yield from pool.submit(_time, path).result()


def _build(path: Path) -> None:
    if path.suffix == ".sqlite":
        numbers = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r LIMIT {_ROWS})"
        with closing(sqlite3.connect(path)) as lite:
            lite.executescript(f"CREATE TEMP VIEW numbers AS {numbers} SELECT n FROM r; {_TABLES}")
    else:
        import duckdb

        with duckdb.connect(path) as duck:
            duck.execute("SET enable_progress_bar = false")
            duck.execute(f"CREATE TEMP VIEW numbers AS FROM range(1, {_ROWS + 1}) r(n); {_TABLES}")


def _time(path: Path) -> list[str]:
    started = time.perf_counter()
    workspace = Workspace.open(path, query_timeout=300)
    workspace.profile()
    workspace.joins()
    seconds = time.perf_counter() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    lines = [f"Profile and joins, {workspace.dialect}: {seconds:.1f} s, {megabytes:.0f} MB"]
    workspace.context("")
    for sql in _QUERIES:
        started = time.perf_counter()
        result = workspace.run(sql, max_rows=1000)
        ran = time.perf_counter()
        review = workspace.review(sql, result)
        checked = time.perf_counter()
        unfinished = [rule for rule, status in review.checks if status == "timed out"]
        lines.append(
            f"  query {1000 * (ran - started):.0f} ms, checks {1000 * (checked - ran):.0f} ms, "
            f"{len(unfinished)} of {len(review.checks)} timed out {unfinished or ''}; "
            f"warnings: {[f.rule for f in review.findings if f.severity == 'warning']}"
        )
    return lines
