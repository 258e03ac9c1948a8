"""Reading and writing files, in CPU time beyond start-up, beside the library that does the same."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import duckdb
import xlsxwriter

from bench.speed.process import MEADOW, python, run

_ROUNDS = 3
_SALES = """SELECT range AS id, 'Customer ' || hash(range) % 200000 AS customer,
    ['North', 'South', 'East', 'Zürich'][range % 4 + 1] AS region,
    DATE '2020-01-01' + (range % 1800)::INT AS day, (hash(range, 1) % 900000 / 100) AS amount,
    range % 17 AS quantity, lpad((range % 90000)::VARCHAR, 5, '0') AS zip,
    md5(range::VARCHAR) || ' ' || left(md5((-range)::VARCHAR), 12) AS remark FROM range({})"""
_QUERY = "SELECT region, count(*), sum(amount) FROM {} GROUP BY 1"
_IN_DUCKDB = "import duckdb, sys; duckdb.execute(sys.argv[1]).fetchall()"
_IN_CALAMINE = """import python_calamine, sys
python_calamine.load_workbook(sys.argv[1]).get_sheet_by_index(0).to_python()"""


def _clean(path: Path, rows: int) -> None:
    duckdb.execute(f"COPY ({_SALES.format(rows)}) TO '{path}'")


def _untidy(path: Path, rows: int) -> None:
    day, amount = "strftime(day, '%d.%m.%Y')", "replace(format('{:.2f}', amount), '.', ',')"
    local = f"SELECT * REPLACE ({day} AS day, {amount} AS amount) FROM ({_SALES.format(rows)})"
    duckdb.execute(f"COPY ({local}) TO '{path}' (DELIMITER ';')")
    path.write_text(f"Sales\n\n{path.read_text('utf-8')}", "cp1252", newline="\r\n")


def _workbook(path: Path, rows: int) -> None:
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd"}
    found = duckdb.execute(_SALES.format(rows))
    with xlsxwriter.Workbook(path, options) as book:
        page = book.add_worksheet()
        for place, row in enumerate([[c[0] for c in found.description], *found.fetchall()]):
            page.write_row(place, 0, row)


def _daily(path: Path, rows: int) -> None:
    path.mkdir()
    _clean(whole := path / "whole.csv", rows)
    header, *lines = whole.read_bytes().splitlines(keepends=True)
    whole.unlink()
    size = rows // 365
    for day in range(365):
        text = b"".join([header, *lines[day * size : (day + 1) * size]])
        (path / f"day-{day:03}.csv").write_bytes(text)


def _database(path: Path, rows: int) -> None:
    duckdb.connect(path).execute(f"CREATE TABLE sales AS {_SALES.format(rows)}").close()


def _reading(function: str) -> Callable[[Path], Sequence[object]]:
    return lambda path: python(_IN_DUCKDB, f"CREATE TABLE t AS FROM {function.format(path)}")


def _copying(ending: str) -> Callable[[Path], Sequence[object]]:
    return lambda path: python(
        _IN_DUCKDB, f"ATTACH '{path}' AS d (READ_ONLY); COPY d.sales TO '{path}.{ending}'"
    )


class Case(NamedTuple):
    name: str
    write: Callable[[Path, int], None]
    rows: int
    peer: Callable[[Path], Sequence[object]]
    export: str = ""


_LOCAL = "read_csv('{}', skip = 2, encoding = 'latin-1', decimal_separator = ',')"
CASES = {
    "A clean CSV of 100 MB": Case("sales.csv", _clean, 10**6, _reading("read_csv('{}')")),
    "An untidy one": Case("sales.csv", _untidy, 10**6, _reading(_LOCAL)),
    "JSON Lines of 100 MB": Case("sales.jsonl", _clean, 560_000, _reading("read_json('{}')")),
    "A workbook of 20 MB": Case(
        "sales.xlsx", _workbook, 260_000, lambda p: python(_IN_CALAMINE, p)
    ),
    "365 daily files": Case("sales", _daily, 10**6, _reading("read_csv('{}/*.csv')")),
    "A million rows to CSV": Case("sales.db", _database, 10**6, _copying("csv"), "csv"),
    "The same to Parquet": Case("sales.db", _database, 10**6, _copying("parquet"), "parquet"),
}


def measure(scratch: Path, _: Any) -> Iterator[str]:
    for title, case in CASES.items():
        yield f"{title}: {_compare(case, scratch / 'files')}"
        shutil.rmtree(scratch / "files")


def _compare(case: Case, folder: Path) -> str:
    """Start-up is the same command on ten rows. Each is run with an empty cache, in turns."""
    few, many = (folder / size / case.name for size in ("few", "many"))
    for path, rows in ((few, 10), (many, case.rows)):
        path.parent.mkdir(parents=True)
        if case.write is _daily and path is few:
            path.mkdir()
            _clean(path / "sales.csv", rows)
        else:
            case.write(path, rows)

    def ours(path: Path) -> Sequence[object]:
        shutil.rmtree(os.environ["MEADOW_HOME"], ignore_errors=True)
        export = ["FROM sales", "--force", "-o", f"{path}.{case.export}", "--max-rows=5"]
        return [MEADOW, "sql", path, *(export if case.export else [_QUERY.format("sales")])]

    rounds = [
        [run(*command(path)) for command in (ours, case.peer) for path in (few, many)]
        for _ in range(_ROUNDS)
    ]
    start, whole, peer_start, peer = (
        median(cost.cpu_seconds for cost in costs) for costs in zip(*rounds, strict=True)
    )
    return (
        f"{whole - start:.2f} s, {(whole - start) / (peer - peer_start):.1f} times the "
        f"{peer - peer_start:.2f} s of its peer; {rounds[0][1].megabytes:.0f} MB"
    )
