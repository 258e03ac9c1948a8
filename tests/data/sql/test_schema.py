import sqlite3

import duckdb
import pytest

from meadow_data.sql.names import quote
from tests.databases import SHOP


def test_awkward_names_and_stored_views_are_shown_and_usable(open_database, engine):
    workspace = open_database(
        engine,
        """
        CREATE TABLE "order" ("Unit Price" INTEGER, "group" TEXT);
        CREATE TABLE "订单" ("数量" INTEGER);
        CREATE VIEW dear AS SELECT * FROM "order" WHERE "Unit Price" > 5;
        INSERT INTO "order" VALUES (9, 'a'), (1, 'b'); INSERT INTO "订单" VALUES (3);
        """,
    )
    context = workspace.context("anything")
    assert sorted(context.tables) == ["dear", "order", "订单"]
    for shown in ['"order"', '"Unit Price"', '"group"', '"订单"', '"数量"', "VIEW dear"]:
        assert shown in context.text
    assert engine in context.text.lower()
    assert workspace.run('SELECT "Unit Price" * "数量" FROM dear, "订单"').rows == [(27,)]


def test_types_and_keys_are_shown(open_database, engine):
    workspace = open_database(engine, SHOP)
    orders = workspace.schema.table("ORDERS")
    assert orders.primary_key == ("id",)
    [key] = orders.foreign_keys
    assert (key.columns, key.to_table, key.to_columns) == (("customer_id",), "customers", ("id",))
    text = workspace.context("orders").text
    assert "total INTEGER" in text
    assert "PRIMARY KEY" in text
    assert "customers (id)" in text


def test_duckdb_schemas_and_comments(open_database):
    workspace = open_database(
        "duckdb",
        """
        CREATE SCHEMA eu; CREATE TABLE sales AS SELECT 1 n; CREATE TABLE eu.sales AS SELECT 2 n;
        COMMENT ON TABLE eu.sales IS 'in euros'; COMMENT ON COLUMN sales.n IS 'net of tax';
        """,
    )
    context = workspace.context("sales")
    assert sorted(context.tables) == ["eu.sales", "sales"]
    assert "in euros" in context.text
    assert "net of tax" in context.text
    assert workspace.run("SELECT a.n, b.n FROM sales a, eu.sales b").rows == [(1, 2)]


def test_a_schema_named_like_its_file_is_shown_by_a_name_that_runs(open_database):
    workspace = open_database("duckdb", "CREATE SCHEMA data; CREATE TABLE data.data.t AS SELECT 1")
    assert "TABLE data.data.t" in workspace.context("t").text
    assert workspace.profile()[0].rows == 1


def test_sqlite_comments_composite_and_implicit_keys(open_database):
    workspace = open_database(
        "sqlite",
        """
        CREATE TABLE parent ( -- one row a shelf
          b INT, -- the aisle
          a DECIMAL(5, 2) /* the bay */,
          PRIMARY KEY (a, b)
        );
        CREATE TABLE child (x INT, y INT, z REFERENCES gone, FOREIGN KEY (x, y) REFERENCES PARENT);
        """,
    )
    parent = workspace.schema.table("parent")
    assert parent.comment == "one row a shelf"
    assert [column.comment for column in parent.columns] == ["the aisle", "the bay"]
    [key] = workspace.schema.table("child").foreign_keys
    assert (key.columns, key.to_table, key.to_columns) == (("x", "y"), "parent", ("a", "b"))


def test_a_broken_view_spoils_nothing_else(open_database):
    workspace = open_database("sqlite", f"{SHOP} CREATE VIEW broken AS SELECT * FROM gone;")
    assert "no such table" in workspace.context("broken").text
    assert workspace.run("SELECT count(*) FROM orders").rows == [(4,)]


def test_the_true_table_count_is_given_when_not_all_fit(open_database):
    script = "".join(f"CREATE TABLE t{n} (id INT, label TEXT, made TEXT);" for n in range(499))
    workspace = open_database("sqlite", script + "CREATE TABLE zebras (stripes INT)")
    context = workspace.context("How many stripes do zebras have?", max_chars=3000)
    assert len(context.text) <= 3000
    assert "500 tables" in context.text
    assert "zebras" in context.tables


@pytest.mark.parametrize("connect", [duckdb.connect, sqlite3.connect])
def test_every_keyword_works_as_a_name_the_way_it_is_shown(connect):
    words = duckdb.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    extra = ["autoincrement", "indexed", "regexp", "notnull", "current_date"]
    connection = connect(":memory:")
    wrong = []
    for word in [word for (word,) in words] + extra:
        name = quote(word)
        connection.execute(f'CREATE TABLE IF NOT EXISTS "{word}" ("{word}" INT)')
        connection.execute(f'INSERT INTO "{word}" VALUES (7)')
        sql = f"SELECT DISTINCT {name} FROM {name}"
        try:
            if connection.execute(sql).fetchall() != [(7,)]:
                wrong.append(word)
        except (duckdb.Error, sqlite3.Error):
            wrong.append(word)
    assert wrong == []
