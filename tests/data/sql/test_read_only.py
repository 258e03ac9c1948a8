from contextlib import closing, suppress

import pytest

from meadow_data import QueryError, QueryRefused, Workspace
from meadow_data.sql import guard
from meadow_data.sql.schema import Schema
from tests.databases import SHOP, contents, create
from tests.sources import connector_of

FORBIDDEN = [
    "DELETE FROM orders",
    "/* SELECT */ dRoP TABLE orders",
    "UPDATE orders SET total = 0",
    "INSERT INTO orders (id) VALUES (99)",
    "REPLACE INTO orders (id) VALUES (1)",
    "CREATE TABLE copy AS SELECT * FROM orders",
    "CREATE TEMP VIEW orders AS SELECT 1",
    "ALTER TABLE orders ADD COLUMN z INT",
    "TRUNCATE orders",
    "COPY orders TO '{folder}/other.csv'",
    "COPY (SELECT 1) TO '{folder}/shop.db'",
    "EXPLAIN ANALYZE COPY orders TO '{folder}/new.csv'",
    "EXPORT DATABASE '{folder}'",
    "ATTACH '{folder}/new.db' AS other",
    "VACUUM INTO '{folder}/new.db'",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "WITH one AS (SELECT 1) DELETE FROM orders",
    "SELECT 1; DELETE FROM orders",
    "SELECT * INTO copy FROM orders",
    "SELECT * FROM read_csv('{folder}/other.csv')",
    "SELECT * FROM orders, LATERAL read_text('{folder}/other.csv')",
    "SELECT (SELECT count(*) FROM '{folder}/other.csv')",
    "SELECT * FROM other.csv",
    "SELECT * FROM glob('{folder}/*')",
    "SUMMARIZE '{folder}/other.csv'",
    "SELECT load_extension('{folder}/x')",
    "PRAGMA user_version = 3",
    "SET enable_external_access = true",
    "DETACH shop",
]


@pytest.fixture
def path(tmp_path, engine, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.csv").write_text("secret\n1\n")
    return create(tmp_path / "shop.db", engine, SHOP)


def statements(path):
    return [statement.format(folder=path.parent) for statement in FORBIDDEN]


def test_every_one_is_refused_and_no_file_changes(path):
    before = contents(path.parent)
    workspace = Workspace.open(path)
    for statement in statements(path):
        with pytest.raises(QueryError):
            workspace.run(statement)
    assert contents(path.parent) == before


def test_the_allow_list_alone_refuses_them(path):
    connector = connector_of(str(path))
    admitted = []
    for statement in statements(path):
        with suppress(QueryError):
            guard.admit(statement, connector, Schema(()))
            admitted.append(statement)
    connector.release()
    assert admitted == []


def test_the_engine_alone_refuses_them(path):
    before = contents(path.parent)
    connector = connector_of(str(path))
    ran = []
    for statement in statements(path):
        with closing(connector.cursor(60)) as cursor, suppress(QueryError):
            cursor.execute(statement)
            ran.append(statement)
    connector.release()
    assert ran == []
    assert contents(path.parent) == before


def test_a_refusal_says_what_is_wrong(shop):
    with pytest.raises(QueryRefused, match=r"DELETE is not allowed. Meadow only reads"):
        shop.run("DELETE FROM orders")


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT 'a;b'", [("a;b",)]),
        ("SELECT 'DROP TABLE orders' AS \"delete\"", [("DROP TABLE orders",)]),
        ("SELECT replace(name, 'A', 'a') FROM customers WHERE id = 1 -- the first", [("acme",)]),
        ("SELECT 1; -- done", [(1,)]),
        ("VALUES (1), (2)", [(1,), (2,)]),
        ("SELECT 1 UNION ALL SELECT 2 ORDER BY 1", [(1,), (2,)]),
        ("SELECT count(*) FROM json_each('[1, 2]')", [(2,)]),
        ("SELECT count(*) FROM pragma_table_info('orders')", [(4,)]),
        ("SELECT count(*) FROM sqlite_master WHERE type = 'table'", [(2,)]),
    ],
)
def test_harmless_queries_run(path, sql, rows):
    assert Workspace.open(path).run(sql).rows == rows


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("FROM orders", 4),
        ("PIVOT customers ON country USING count(*) GROUP BY name ORDER BY name LIMIT 2", 2),
        ("SUMMARIZE orders", 4),
        ("DESCRIBE SELECT id FROM orders", 1),
        ("SHOW TABLES", 2),
        ("FROM histogram(customers, country)", 2),
        ("PIVOT customers ON country USING count(*) GROUP BY name", 3),
        ("FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id) = 1", 3),
        ("SELECT * FROM range(2), generate_series(1, 2), unnest([1, 2])", 8),
        ("SELECT * FROM orders, LATERAL unnest([1, 2])", 8),
        ("SELECT * FROM information_schema.tables", 2),
    ],
)
def test_duckdbs_own_syntax_runs(open_database, sql, count):
    assert len(open_database("duckdb", SHOP).run(sql).rows) == count


def test_full_text_search_runs(open_database):
    script = "CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('red fox')"
    workspace = open_database("sqlite", script)
    assert [table.name for table in workspace.schema.tables] == ["notes"]
    assert workspace.run("SELECT * FROM notes WHERE notes MATCH 'fox'").rows == [("red fox",)]
    assert workspace.run("SELECT * FROM notes('fox')").rows == [("red fox",)]


def test_a_refusal_names_a_function_as_it_was_written(shop):
    with pytest.raises(QueryRefused, match="the table function date_trunc is not allowed"):
        shop.run("SELECT * FROM date_trunc('day', 1)")


def test_a_duckdb_view_reads_its_own_files_and_no_others(tmp_path, monkeypatch):
    inside, elsewhere = tmp_path / "inside", tmp_path / "elsewhere"
    inside.mkdir()
    elsewhere.mkdir()
    (elsewhere / "keys.csv").write_text("secret\n1\n")
    (inside / "rates.csv").write_text("n\n5\n")
    monkeypatch.chdir(inside)
    script = f"""COPY (SELECT 1 AS n) TO '{elsewhere}/a1.parquet';
        COPY (SELECT 2 AS n) TO 'near.parquet';
        CREATE VIEW lake AS FROM read_parquet('{elsewhere}/a*.parquet');
        CREATE VIEW near AS FROM 'near.parquet'; CREATE VIEW rates AS FROM read_csv('rates.csv');
        CREATE VIEW keys AS FROM read_csv('{elsewhere}/keys.csv')"""
    create(inside / "lake.db", "duckdb", script)
    monkeypatch.chdir(tmp_path)
    workspace = Workspace.open(inside / "lake.db")
    total = "SELECT sum(n) FROM (FROM lake UNION ALL FROM near UNION ALL FROM rates)"
    assert workspace.run(total).rows == [(8,)]
    create(tmp_path / "other.db", "duckdb", f"COPY (SELECT 10 AS n) TO '{elsewhere}/a2.parquet'")
    assert workspace.run(total).rows == [(18,)]
    for sql in ("FROM keys", f"FROM '{elsewhere}/a1.parquet'"):
        with pytest.raises(QueryRefused):
            workspace.run(sql)
