import csv
import io
import json
from decimal import Decimal

import pytest

from tests.databases import ENDLESS, SHOP, create

AWKWARD = (
    "SELECT '[/x]' a, char(27) || '[31m' a, x'00ff' blob, CAST(x'ff' AS TEXT) bad, '=1+1' sum, "
    "-5 minus, NULL absent, '' blank, 'a,\"b\"' || char(10) || '|' mixed, 1e999 huge"
)
TYPED = (
    "SELECT 12345678901234567890.123456789 d, 'nan'::DOUBLE n, DATE '2024-02-29' AS day, "
    "[1.5, 2] list, MAP {DATE '2024-01-01': true} AS map, uuid '00000000000000000000000000000001' u"
)


@pytest.fixture
def duck(tmp_path):
    return create(tmp_path / "duck.db", "duckdb", SHOP)


def test_piped_csv_is_unaltered(meadow, shop_file):
    out = meadow("sql", shop_file, AWKWARD, "--format", "csv").out
    header, row = csv.reader(io.StringIO(out, newline=""))
    assert header[:2] == ["a", "a"]
    assert row == ["[/x]", "\x1b[31m", "\\x00ff", "\\xff", "=1+1", "-5", "", "", 'a,"b"\n|', "inf"]
    assert ',-5,,"",' in out


def test_a_row_of_one_null_is_not_a_blank_line(meadow, shop_file):
    out = meadow("sql", shop_file, "SELECT NULL AS x", "--format", "csv").out
    assert list(csv.DictReader(io.StringIO(out))) == [{"x": ""}]


def test_jsonl_keeps_both_columns_of_one_name(meadow, shop_file):
    row = meadow("sql", shop_file, AWKWARD, "--format", "jsonl").json
    assert (row["a"], row["a_2"], row["absent"], row["huge"]) == (
        "[/x]",
        "\x1b[31m",
        None,
        "Infinity",
    )


def test_json_is_strict_and_exact(meadow, duck):
    done = meadow("sql", duck, TYPED, "--format", "json")
    assert done.json["status"] == "ok"
    [row] = json.loads(done.out, parse_float=Decimal)["rows"]
    assert row[:5] == [
        Decimal("12345678901234567890.123456789"),
        "NaN",
        "2024-02-29",
        [1.5, 2],
        {"2024-01-01": True},
    ]


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_formats_for_people_carry_no_escape_sequence(meadow, shop_file, duck, name):
    out = meadow("sql", shop_file, AWKWARD, "--format", name).out
    assert "/x]" in out
    assert "\x1b" not in out
    assert "2024-02-29" in meadow("sql", duck, TYPED, "--format", name).out


def test_a_huge_cell_is_shortened_for_display_only(meadow, duck):
    sql = "SELECT repeat('x', 10000000) AS text"
    assert len(meadow("sql", duck, sql).out) < 1000
    assert len(meadow("sql", duck, sql, "--format", "csv").out) == len("text\n\n") + 10_000_000


def test_a_column_of_mixed_types(meadow, shop_file):
    sql = "SELECT 1 AS v UNION ALL SELECT 'two' UNION ALL SELECT x'03'"
    assert meadow("sql", shop_file, sql).out.split()[2:5] == ["1", "two", "\\x03"]


@pytest.mark.parametrize("name", ["table", "json", "markdown"])
def test_max_rows_is_announced(meadow, shop_file, name):
    done = meadow("sql", shop_file, "SELECT name FROM customers", "--max-rows", 2, "--format", name)
    assert "Cog" not in done.out
    assert "Only the first 2 rows" in done.err


def test_csv_ignores_max_rows(meadow, duck):
    done = meadow("sql", duck, "SELECT * FROM range(5000)", "--max-rows", 2, "--format", "csv")
    assert done.out.split()[1:] == [str(n) for n in range(5000)]


def test_the_query_may_come_on_stdin_or_start_with_a_comment(meadow, shop_file):
    sql = "-- count\nSELECT count(*) n FROM orders"
    assert meadow("sql", shop_file, "-", "--format", "csv", stdin=sql).out == "n\n4\n"
    assert meadow("sql", shop_file, sql, "--format", "csv").out == "n\n4\n"


@pytest.mark.parametrize("name", ["table", "csv"])
@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("DROP TABLE orders", "Refused"),
        ("SELECT x FROM orders", "no such"),
        (ENDLESS, "time limit"),
    ],
)
def test_a_failed_query_exits_1(meadow, shop_file, name, sql, cause):
    done = meadow("sql", shop_file, sql, "--query-timeout", 0.3, "--format", name)
    assert (done.status, done.out) == (1, "")
    assert cause in done.err


def test_the_description_names_the_columns_that_numbers_stand_for(meadow, shop_file):
    sql = "SELECT country, count(*) AS n FROM customers GROUP BY 1 ORDER BY 2 DESC"
    said = meadow("sql", shop_file, sql, "--format=json").json["answer"]
    assert said.endswith("for each country, ordered by n DESC.")
