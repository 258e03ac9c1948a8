"""Every row of a result, as a file."""

import csv
import json
from datetime import date, datetime
from decimal import Decimal

import duckdb
import openpyxl
import pytest

from meadow_tui.render.export import xlsx
from tests.databases import SHOP, contents, create

COUNTING = (
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {}) SELECT {} FROM r"
)
TYPED = """SELECT '=1+1' AS "=a", -5 AS a, -1.5::DOUBLE AS a, 1.10::DECIMAL(9, 2) AS m, NULL AS z,
    '\\x00\\xFF'::BLOB AS b, 'nan'::DOUBLE AS nan, DATE '2024-01-02' AS d, '007' AS code,
    true AS t, TIMESTAMP '2024-01-02 03:04:05' AS ts, 12345678901234567890 AS big, [1, 2] AS l,
    '<r>x</r>' AS r"""


def read_back(path):
    if path.suffix == ".csv":
        return list(csv.reader(path.read_text().splitlines()))[1:]
    if path.suffix == ".json":
        return [list(row.values()) for row in json.loads(path.read_text())]
    if path.suffix == ".parquet":
        return duckdb.read_parquet(str(path)).fetchall()
    return [row for sheet in openpyxl.load_workbook(path) for row in list(sheet.values)[1:]]


@pytest.fixture
def export(meadow, tmp_path):
    def run(sql, name, *flags, engine="duckdb"):
        source = tmp_path / f"{engine}.db"
        source = source if source.exists() else create(source, engine, SHOP)
        return meadow(
            "sql", source, sql, "--output", tmp_path / name, "--max-rows", 2, *flags
        ), tmp_path / name

    return run


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("count", [0, 12_345])
def test_the_whole_result_is_written(export, engine, ending, count):
    done, path = export(
        COUNTING.format(count, "n") + f" WHERE {count} > 0", f"all.{ending}", engine=engine
    )
    assert f"Wrote {count:,} rows" in done.err
    assert [int(row[0]) for row in read_back(path)] == list(range(1, count + 1))


def test_a_workbook_alters_no_value(export):
    _, path = export(TYPED, "typed.xlsx")
    day, moment = datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5)
    big = "12345678901234567890"
    assert read_back(path) == [
        (
            "=1+1",
            -5,
            -1.5,
            1.1,
            None,
            "\\x00ff",
            "nan",
            day,
            "007",
            True,
            moment,
            big,
            "[1, 2]",
            "<r>x</r>",
        )
    ]
    assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"]} == {"s"}


def test_a_workbook_says_where_it_had_to_split_or_cut(export, monkeypatch):
    monkeypatch.setattr(xlsx, "ROWS_A_SHEET", 2)
    done, path = export(COUNTING.format(5, "n, repeat('a', 40000)"), "long.xlsx")
    assert "They fill 3 sheets. 5 cells had to be cut" in done.err
    assert [row[0] for row in read_back(path)] == [1, 2, 3, 4, 5]


def test_parquet_keeps_the_types(export):
    [row] = read_back(export(TYPED, "typed.parquet")[1])
    assert row[:6] == ("=1+1", -5, -1.5, Decimal("1.10"), None, b"\0\xff")
    assert row[7:12] == (
        date(2024, 1, 2),
        "007",
        True,
        datetime(2024, 1, 2, 3, 4, 5),
        12345678901234567890,
    )


def test_a_late_odd_value_makes_its_parquet_column_text(export):
    cells = "CASE WHEN n < 9000 THEN n ELSE CAST(x'ff' AS TEXT) END AS odd, "
    cells += "CASE WHEN n < 9000 THEN n ELSE 0.5 END"
    done, path = export(COUNTING.format(9000, cells), "mixed.parquet", engine="sqlite")
    assert read_back(path)[-2:] == [("8999", 8999), ("\\xff", 0.5)]
    assert "Written as text, being of mixed or nested types: odd." in done.err


@pytest.mark.parametrize(
    ("flags", "start"),
    [((), "'=a,"), (("--unaltered",), "=a,"), (("--for-spreadsheet",), "\ufeff'=a,")],
)
def test_text_in_a_csv_file_is_no_formula_unless_it_is_to_be_unaltered(export, flags, start):
    _, path = export(TYPED, "typed.csv", *flags)
    assert path.read_text().startswith(start)
    assert read_back(path)[0][:3] == ["=1+1" if "--unaltered" in flags else "'=1+1", "-5", "-1.5"]


def test_nothing_is_replaced_unasked_or_left_half_written(export, meadow, tmp_path):
    export("SELECT 1", "kept.csv")
    odd_name = create(tmp_path / "source.csv", "sqlite", SHOP)
    before = contents(tmp_path)
    assert "Pass --force" in export("SELECT 2", "kept.csv")[0].err
    failing = COUNTING.format(9000, "json(CASE WHEN n < 9000 THEN '1' ELSE '{' END)")
    assert meadow("sql", odd_name, failing, "-o", tmp_path / "kept.csv", "--force").status == 1
    assert meadow("sql", odd_name, "SELECT 1", "-o", odd_name, "--force").status == 2
    for name in ("kept.txt", "absent/x.csv"):
        assert export("SELECT 1", name)[0].status == 2
    assert contents(tmp_path) == before
    assert read_back(export("SELECT 2", "kept.csv", "--force")[1]) == [["2"]]


PLAIN = """SELECT n::SMALLINT AS n, ['=1+1', '-5', 'a,"b"', '', NULL, e'x\\ny'][n] AS t, n / 4 AS d,
    (n / 4)::DECIMAL(9, 2) AS m, n > 2 AS b, DATE '2024-01-02' AS day FROM range(1, 7) r(n)"""


@pytest.mark.parametrize("flags", [(), ("--for-spreadsheet",)])
@pytest.mark.parametrize("sql", [PLAIN, f"SELECT t FROM ({PLAIN})"])
def test_a_csv_is_the_same_in_bulk_as_row_by_row(export, sql, flags):
    _, in_bulk = export(sql, "bulk.csv", *flags)
    _, by_row = export(sql, "rows.csv", *flags, "--max-rows", 10)
    assert in_bulk.read_bytes() == by_row.read_bytes()


def test_parquet_keeps_the_sources_types(export):
    _, path = export(f"SELECT *, uuid() AS u, [n] AS l FROM ({PLAIN}) LIMIT 1", "t.parquet")
    types = "SMALLINT VARCHAR DOUBLE DECIMAL(9,2) BOOLEAN DATE UUID SMALLINT[]"
    assert " ".join(map(str, duckdb.read_parquet(str(path)).types)) == types


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_query_that_fails_late_leaves_no_file(export, ending):
    sql = "SELECT CASE WHEN n < 3000000 THEN n ELSE error('late') END AS n FROM range(3000001) r(n)"
    done, path = export(sql, f"late.{ending}")
    assert done.status and "late" in done.err and not path.exists()


def test_a_sum_of_money_is_shown_without_its_noise(meadow):
    done = meadow("sql", "sample:sales", "SELECT 686439321.999999 AS total")
    assert "686,439,322\n" in done.out
