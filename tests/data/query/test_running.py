import threading
from itertools import islice

import pytest

from meadow_data import Cancelled, QueryError, QueryTimeout, Workspace
from tests.databases import ENDLESS, SHOP, create

ALL_NUMBERS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r"


def test_a_preview_reads_only_its_rows(open_database, engine):
    result = open_database(engine, SHOP).run(ALL_NUMBERS, max_rows=3)
    assert (result.columns, result.rows, result.truncated) == (["n"], [(1,), (2,), (3,)], True)


def test_a_result_of_exactly_the_limit_is_not_truncated(shop):
    assert not shop.run("SELECT * FROM orders", max_rows=4).truncated


def test_a_stream_never_holds_the_whole_result(open_database, engine):
    with open_database(engine, SHOP).stream(ALL_NUMBERS) as rows:
        assert list(islice(rows, 4999, 5000)) == [(5000,)]


def test_an_endless_query_stops_at_the_time_limit(open_database, engine):
    workspace = open_database(engine, SHOP, query_timeout=0.5)
    with pytest.raises(QueryTimeout, match=r"0.5 s.*--query-timeout"):
        workspace.run(ENDLESS)
    with pytest.raises(QueryTimeout), workspace.stream(ALL_NUMBERS) as rows:
        sum(1 for _ in rows)
    assert workspace.run("SELECT count(*) FROM orders").rows == [(4,)]


def test_an_endless_query_can_be_cancelled(open_database, engine):
    workspace, cancel = open_database(engine, SHOP), threading.Event()
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(Cancelled), workspace.session(cancel):
        workspace.run(ENDLESS)
    assert workspace.run("SELECT count(*) FROM orders").rows == [(4,)]


@pytest.mark.parametrize("sql", ["SELEC 1", "SELEC one", "SELECT * FORM orders"])
def test_bad_syntax_gives_the_databases_own_error(open_database, engine, sql):
    with pytest.raises(QueryError, match="syntax error"):
        open_database(engine, SHOP).run(sql)


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT "Nmae" FROM customers',
        'SELECT count(*) FROM customers GROUP BY "Nmae"',
        'SELECT id FROM customers ORDER BY "Nmae"',
        "SELECT id FROM customers WHERE \"Nmae\" = 'Acme'",
        'SELECT id FROM customers WHERE 1 < "Nmae"',
        'SELECT max(upper("Nmae")) FROM customers',
        'SELECT * FROM customers c JOIN orders o ON c.id = "Nmae"',
        'SELECT * FROM orders WHERE total > "Nmae"',
        'WITH c AS (SELECT "Nmae" FROM customers) SELECT * FROM c',
    ],
)
def test_a_misspelt_quoted_name_is_an_error_on_sqlite(shop, sql):
    with pytest.raises(QueryError, match="no such column: Nmae"):
        shop.run(sql)


@pytest.mark.parametrize("test", ['= "France"', 'IN ("France", "x")', 'LIKE "Fr%"'])
def test_a_compared_value_may_be_in_double_quotes_on_sqlite(shop, test):
    result = shop.run(
        f'SELECT "name" AS "A b" FROM customers WHERE "country" {test} ORDER BY "A b"'
    )
    assert (result.columns, result.rows) == (["A b"], [("Bolt",)])


def test_double_quoted_text_that_is_no_name_is_text_on_sqlite(shop):
    sql = 'SELECT strftime("%Y", day) || " " FROM orders WHERE day < "2024-01-01"'
    assert shop.run(sql).rows == [("2023 ",)]


def test_a_function_that_ignores_interrupts_is_left_behind(shop_file):
    slow = "SELECT printf('%.*c', 90000, 'a') LIKE '%' || printf('%.*c', 20000, 'a') || 'b'"
    with pytest.raises(QueryTimeout):
        Workspace.open(shop_file, query_timeout=0.05).run(slow)


def test_nested_duckdb_values_stay_true(open_database):
    result = open_database("duckdb", SHOP).run("SELECT [1.1::FLOAT], {'n': INTERVAL 14 MONTH}")
    assert result.rows == [([1.1], {"n": "1 year 2 months"})]


def test_invalid_utf8_is_kept_as_escapes(shop):
    assert shop.run("SELECT CAST(x'61ff' AS TEXT)").rows == [("a\\xff",)]


def test_duckdb_values_that_python_would_alter_stay_true(open_database):
    result = open_database("duckdb", SHOP).run(
        "SELECT INTERVAL 14 MONTH a, 1.1::FLOAT a, "
        "TIMESTAMP_NS '2020-01-01 00:00:00.123456789' b; -- exact"
    )
    assert result.columns == ["a", "a", "b"]
    assert result.rows == [("1 year 2 months", 1.1, "2020-01-01 00:00:00.123456789")]


@pytest.mark.parametrize(
    ("sql", "flagged"),
    [
        ("SELECT 42 AS answer", True),
        ("SELECT 'Acme' UNION ALL SELECT 'Bolt'", True),
        ("WITH made AS (SELECT 42 n) SELECT n FROM made", True),
        ("SELECT 42 FROM orders LIMIT 1", True),
        ("SELECT count(1) FROM orders", False),
        ("SELECT (SELECT max(total) FROM orders)", False),
        ("SELECT 'yes' WHERE EXISTS (SELECT 1 FROM orders)", False),
        ("SELECT count(*) FROM pragma_table_info('orders')", False),
    ],
)
def test_constants_are_not_data(shop, sql, flagged):
    assert ("constants_only" in [finding.rule for finding in shop.check(sql)]) == flagged


def test_a_duckdb_query_that_is_left_behind_does_not_hold_up_the_next(tmp_path):
    slow = "SELECT levenshtein(repeat('ab', 30000), repeat('ba', 30000))"
    workspace = Workspace.open(create(tmp_path / "x.db", "duckdb", SHOP), query_timeout=1)
    with pytest.raises(QueryTimeout):
        workspace.run(slow)
    assert workspace.run("SELECT count(*) FROM orders").rows == [(4,)]
