"""Whether the context shows what each gold query needs, with all databases merged into one."""

import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import sqlglot
from sqlglot import exp

from bench.figures.databases import databases_in, merge, pad, spider_questions
from meadow_data import Workspace

_SIZES = (0, 368, 1000)


def measure(data: Path, scratch: Path, verbose: bool) -> Iterator[str]:
    sources = databases_in(data / "spider-dev")
    renamed = merge(sources, scratch / "merged.sqlite")
    stored = {name: _stored_text(path) for name, path in sources.items()}
    cases = []
    for item in spider_questions(data):
        if item["db_id"] in sources:
            tree = sqlglot.parse_one(item["query"], read="sqlite")
            tables = {renamed[item["db_id"], t.name.lower()] for t in tree.find_all(exp.Table)}
            values = {text for text in _strings(tree) if text in stored[item["db_id"]]}
            cases.append((item["question"], tables, values))

    for size in _SIZES:
        path = Path(shutil.copy(scratch / "merged.sqlite", scratch / f"merged-{size}.sqlite"))
        pad(path, size)
        with Workspace.open(path) as workspace:
            started = time.perf_counter()
            workspace.context("")
            indexing = time.perf_counter() - started
            covered, shown, times = [], [], []
            for question, tables, values in cases:
                started = time.perf_counter()
                context = workspace.context(question, max_chars=12_000)
                times.append(1000 * (time.perf_counter() - started))
                assert len(context.text) <= 12_000
                absent = [v for v in values if "'" + v.replace("'", "''") + "'" not in context.text]
                covered.append(tables <= set(context.tables))
                shown += [value not in absent for value in values]
                if verbose and (absent or not covered[-1]):
                    yield f"  {question} {sorted(tables - set(context.tables))} {absent}"
            yield (
                f"Context, {len(workspace.schema.tables)} tables: every table shown for "
                f"{statistics.mean(covered):.1%} of {len(covered)} questions; "
                f"{statistics.mean(shown):.1%} of {len(shown)} values shown; "
                f"median {statistics.median(times):.0f} ms, "
                f"95th percentile {statistics.quantiles(times, n=20)[-1]:.0f} ms; "
                f"indexed in {indexing:.1f} s"
            )


def _strings(tree: exp.Expr) -> Iterator[str]:
    yield from (node.name for node in tree.find_all(exp.Literal) if node.is_string)
    yield from (node.name for node in tree.find_all(exp.Identifier) if node.quoted)


def _stored_text(path: Path) -> set[str]:
    workspace = Workspace.open(path)
    return {
        cell
        for table in workspace.schema.tables
        for row in workspace.run(f"SELECT * FROM {table.sql_name}", max_rows=10**6).rows
        for cell in row
        if isinstance(cell, str)
    }
