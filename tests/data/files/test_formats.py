"""JSON, XLSX and Parquet."""

import json
from datetime import date, datetime

import duckdb
import openpyxl
import pytest

from meadow_data import Workspace
from tests.data.files.conftest import notes, table, warnings

RECORDS = [{"code": "007", "n": 1.5}, {"code": "12", "n": 2}]
TABLE = [("code", "n"), ("007", 1.5), ("12", 2)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", json.dumps(RECORDS).encode("utf-16")),
        ("t.json", "\n".join(map(json.dumps, RECORDS))),
        ("t.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
        ("t.json", json.dumps({"count": 2, "result": {"items": RECORDS}})),
        ("t.json", json.dumps({"code": ["007", "12"], "n": [1.5, 2]})),
        ("t.json", json.dumps({"code": {"0": "007", "1": "12"}, "n": {"0": 1.5, "1": 2}})),
        ("t.json", json.dumps({"columns": TABLE[0], "data": TABLE[1:]})),
        ("t.json", json.dumps(TABLE)),
    ],
)
def test_json_however_it_is_laid_out(opened, name, content):
    assert table(opened(content, name)) == TABLE


def test_json_with_nesting_and_a_key_that_comes_late(opened):
    records = [{"id": n, "at": {"city": "Oslo"}, "tags": ["a"] * (n % 3)} for n in range(40_000)]
    workspace = opened(json.dumps([*records, {"late": "x"}, {}]), "t.json")
    sql = 'SELECT count(*), max("at".city), sum(len(tags)), max(late) FROM t'
    assert workspace.run(sql).rows == [(40_002, "Oslo", 39_999, "x")]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sales = book.active
    sales.title = "Q1 sales"
    for row in [
        ["Report"],
        [],
        [None, "region", "zip", "day", "amount", "twice"],
        [None, "North", 501, date(2024, 1, 2), 0.1 + 0.2, "=E4*2"],
        [None, None, 10001, datetime(2024, 1, 3, 4), 1.234],
    ]:
        sales.append(row)
    sales["C4"].number_format = "00000"
    sales.merge_cells("B4:B5")
    book.create_sheet("Empty")
    book.create_sheet("Staff").append(["name"])
    book.save(tmp_path / "book.xlsx")
    workspace = Workspace.open(tmp_path / "book.xlsx")
    assert [t.name for t in workspace.schema.tables] == ["Q1_sales", "Staff"]
    assert table(workspace, '"Q1 sales"')[1:] == [
        ("North", "00501", datetime(2024, 1, 2), 0.3, None),
        ("North", "10001", datetime(2024, 1, 3, 4), 1.234, None),
    ]
    assert "1 formula with no saved result" in warnings(workspace, "SELECT amount FROM Q1_sales")
    assert "titles: row 1" in notes(workspace)


def test_parquet_is_read_in_place_and_a_partitioned_folder_is_one_table(tmp_path, home):
    rows = "(SELECT range AS n, range % 2 AS half FROM range(10))"
    duckdb.execute(f"COPY {rows} TO '{tmp_path}/it[1].parquet'")
    duckdb.execute(f"COPY {rows} TO '{tmp_path}/parts' (FORMAT parquet, PARTITION_BY half)")
    workspace = Workspace.open(tmp_path)
    sql = "SELECT sum(a.n) FROM it_1 a JOIN parts USING (n) WHERE parts.half = 1"
    assert workspace.run(sql).rows == [(25,)]
    assert not list(home.rglob("*.parquet"))
