"""Metrics, against a naive computation and on every engine."""

import random
from collections import defaultdict
from datetime import date, timedelta

import pytest

from meadow_data import QueryError, Workspace
from meadow_data.knowledge.definitions.model import Definitions, Metric, Note, StatedJoin
from tests.databases import SHOP
from tests.sources import SERVERS, make

METRICS = (
    Metric("revenue", "sum(qty * price)", "items", "sales.state <> 'X'", "sales.sold"),
    Metric("fees", "sum(fee)", "sales", time="sold"),
    Metric("placed", "count(*)", "sales", time="sold"),
    Metric("buyers", "count(DISTINCT client_id)", "sales", time="sold"),
    Metric("per_sale", "revenue / placed"),
)
JOINS = (
    StatedJoin("items", ("sale_id",), "sales", ("id",)),
    StatedJoin("sales", ("client_id",), "clients", ("id",)),
)
KEYS = {
    "region": lambda sale: sale.get("region"),
    "state": lambda sale: sale.get("state"),
    "year": lambda sale: sale.get("sold") and sale["sold"].year,
    "month": lambda sale: sale.get("sold") and sale["sold"].replace(day=1),
    "quarter": lambda sale: (d := sale.get("sold")) and date(d.year, (d.month - 1) // 3 * 3 + 1, 1),
    "week": lambda sale: (d := sale.get("sold")) and d - timedelta(days=d.weekday()),
    "day": lambda sale: sale.get("sold"),
}
FILTERS = {
    "": lambda sale: True,
    "region = 'north'": lambda sale: sale.get("region") == "north",
    "year = 2024 OR region IS NULL": lambda s: KEYS["year"](s) == 2024 or not s.get("region"),
    "month >= '2024-01'": lambda sale: (sale.get("sold") or date.min) >= date(2024, 1, 1),
}


def drawn():
    """With NULL keys, rows that refer to nothing, and sales that have no items."""
    draw = random.Random(3)
    clients = {n: draw.choice(["north", "south", None]) for n in range(1, 7)}
    days = [None, *(date(2023, 12, 20) + timedelta(days=7 * n + n % 5) for n in range(16))]
    sales = [
        (n, draw.choice([*clients, None, 99]), draw.choice(days), draw.choice("AAX"), n % 7)
        for n in range(1, 41)
    ]
    items = [(draw.randrange(1, 45), draw.randrange(1, 4), draw.randrange(9)) for _ in range(70)]
    return clients, sales, items


def script():
    def values(rows):
        def cell(v):
            return "NULL" if v is None else str(v) if isinstance(v, int) else f"'{v}'"

        return ", ".join(f"({', '.join(map(cell, row))})" for row in rows)

    clients, sales, items = drawn()
    return f"""CREATE TABLE clients (id INTEGER, region VARCHAR(9));
        CREATE TABLE sales (id INTEGER, client_id INTEGER, sold DATE, state CHAR(1), fee INT);
        CREATE TABLE items (sale_id INTEGER, qty INTEGER, price INTEGER);
        INSERT INTO clients VALUES {values(clients.items())};
        INSERT INTO sales VALUES {values(sales)}; INSERT INTO items VALUES {values(items)}"""


def naive(names, by, keeps):
    clients, rows, items = drawn()
    sales = {
        n: {"client": c, "region": clients.get(c), "sold": sold, "state": state, "fee": fee}
        for n, c, sold, state, fee in rows
    }
    own, amounts = defaultdict(list), defaultdict(list)
    for sale in filter(keeps, sales.values()) if set(names) != {"revenue"} else ():
        own[tuple(KEYS[key](sale) for key in by)].append(sale)
    for id_, qty, price in items if {"revenue", "per_sale"} & set(names) else ():
        if (sale := sales.get(id_)) and sale["state"] != "X" and keeps(sale):
            amounts[tuple(KEYS[key](sale) for key in by)].append(qty * price)

    def figures(key):
        mine, revenue = own.get(key, []), sum(amounts[key]) if key in amounts else None
        every = {"revenue": revenue, "fees": sum(s["fee"] for s in mine), "placed": len(mine)}
        every["buyers"] = len({sale["client"] for sale in mine} - {None})
        every["per_sale"] = revenue / len(mine) if mine and revenue is not None else None
        return [every[name] for name in names]

    return [(*key, *figures(key)) for key in {*own, *amounts}]


def comparable(rows):
    def cell(value):
        return str(value) if value is None or isinstance(value, (str, date)) else f"{value:.6f}"

    return sorted(tuple(map(cell, row)) for row in rows)


def taught(workspace, **parts):
    definitions = Definitions(**parts)
    workspace.knowledge.use_definitions(lambda: definitions)
    return workspace


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", *SERVERS])
def test_it_agrees_with_a_naive_computation(kind, tmp_path):
    draw = random.Random(11)
    with Workspace.open(make(kind, script(), tmp_path)[0]) as workspace:
        taught(workspace, metrics=METRICS, joins=JOINS)
        for number in range(21):
            names = draw.sample([metric.name for metric in METRICS], draw.randint(1, 3))
            by = [*dict.fromkeys([[*KEYS][number % 7], draw.choice([*KEYS])])][: number % 3]
            where = draw.choice([*FILTERS])
            sql = workspace.semantic_layer.request(names, by, where)
            result = workspace.run(sql)
            assert result.columns == [*by, *names]
            expected = naive(names, by, FILTERS[where])
            assert (sql, comparable(result.rows)) == (sql, comparable(expected))


@pytest.fixture
def sales(open_database):
    more = """; CREATE TABLE shipments (payer INTEGER REFERENCES clients (id), kilos INTEGER,
        receiver INTEGER REFERENCES clients (id)); INSERT INTO shipments VALUES (1, 5, 2)"""
    kilos = Metric("kilos", "sum(kilos)", "shipments")
    return taught(open_database("sqlite", script() + more), metrics=(*METRICS, kilos), joins=JOINS)


@pytest.mark.parametrize(
    ("names", "by", "where", "cause"),
    [
        (["fees"], ["qty"], "", "would repeat the rows of fees"),
        (["per_sale"], [], "price > 3", "would repeat the rows of placed"),
        (["kilos"], ["region"], "", "more than one path.*receiver.region"),
        (["kilos"], ["month"], "", "No dates are known"),
        (["revenu"], [], "", "Try revenue"),
        (["fees"], ["regin"], "", "Did you mean"),
        (["fees"], [], "1 = 1); DROP TABLE sales; --", "not one SQL expression"),
        (["fees"], [], "month = '2024'", "2024 is no month"),
        (["fees"], [], "month = '2024-Q1'", "is no month"),
        (["fees"], [], "month >= '2024-02-02'", "is no month"),
        (["fees"], [], "week = '2024-01-02'", "is no week"),
        (["placed"], [], "kilos > 3", "both a metric and a column"),
    ],
)
def test_what_cannot_be_computed_is_refused(sales, names, by, where, cause):
    with pytest.raises(QueryError, match=cause):
        sales.run(sales.semantic_layer.request(names, by, where))


def test_one_of_two_paths_can_be_named(sales):
    sql = sales.semantic_layer.request(["kilos"], ["payer.region"])
    assert sales.run(sql).rows == [(drawn()[0][1], 5)]


def test_a_key_that_is_not_unique_is_refused(open_database):
    workspace = open_database("duckdb", f"{script()}; INSERT INTO clients VALUES (1, 'west')")
    with pytest.raises(QueryError, match="would repeat rows of sales"):
        taught(workspace, metrics=METRICS, joins=JOINS).run("SELECT region, fees FROM metrics")


def test_the_table_of_metrics_can_be_sorted_cut_and_built_on(sales):
    fees = dict(naive(["fees"], ["state"], FILTERS[""]))
    for sql, rows in {
        "SELECT state, sum(fees) AS n FROM metrics GROUP BY 1 ORDER BY n DESC LIMIT 1": [
            ("A", fees["A"])
        ],
        "SELECT state FROM metrics ORDER BY fees LIMIT 1": [("X",)],
        f"SELECT state FROM metrics WHERE fees > {fees['X']}": [("A",)],
        "WITH m AS (SELECT state, fees FROM metrics) SELECT min(fees) FROM m": [(fees["X"],)],
    }.items():
        assert (sql, sales.run(sql).rows) == (sql, rows)
        assert "from_definition" in [finding.rule for finding in sales.check(sql)]


def test_a_period_means_the_same_wherever_it_is_tested(sales):
    rows = sales.run("SELECT month, fees FROM metrics WHERE day <= '2024-02-29'").rows
    for test in (
        "WHERE month <= '2024-2'",
        "WHERE month BETWEEN '2023-01-01' AND '2024-02-29'",
        "WHERE month <= '2024-02' OR fees > 9999",
        "GROUP BY 1 HAVING month <= '2024-02'",
    ):
        assert sorted(sales.run(f"SELECT month, fees FROM metrics {test}").rows) == rows
    with pytest.raises(QueryError, match="its first day"):
        sales.run("SELECT * FROM (SELECT month, fees FROM metrics) WHERE month <= '2024-02'")


def test_shares_and_differences(sales):
    taught(sales, metrics=(*METRICS, Metric("left_over", "fees - revenue")), joins=JOINS)
    fees = dict(naive(["fees"], ["state"], FILTERS[""]))
    for cell in ("left_over", "fees - revenue"):
        assert dict(sales.run(f"SELECT state, {cell} FROM metrics").rows)["X"] == fees["X"]
    for total in ("(SELECT fees FROM metrics)", "sum(fees) OVER ()"):
        shares = dict(sales.run(f"SELECT state, fees / {total} FROM metrics").rows)
        assert shares["X"] == pytest.approx(fees["X"] / sum(fees.values()))
    with pytest.raises(QueryError, match="OVER"):
        sales.run("SELECT state, fees / sum(fees) FROM metrics")


def test_one_key_is_one_column_for_every_metric(open_database):
    workspace = open_database("duckdb", f"{script()}; ALTER TABLE items ADD region TEXT")
    with pytest.raises(QueryError, match="Name its table"):
        taught(workspace, metrics=METRICS, joins=JOINS).run("SELECT region, per_sale FROM metrics")


def test_sql_that_claims_a_metric_is_held_to_it(sales):
    sold = "SELECT state, sum(qty * price) AS revenue FROM items JOIN sales s ON s.id = sale_id"
    [claim] = [f for f in sales.check(f"{sold} GROUP BY 1") if f.rule == "claimed_metric"]
    assert sales.run(claim.fix).rows == naive(["revenue"], ["state"], FILTERS[""])
    for sound in (
        f"{sold} WHERE state = 'A' GROUP BY 1",
        f"{sold} WHERE state = 'A' AND qty = fee GROUP BY 1",
        "SELECT printf('%.2f', coalesce(sum(fee), 0)) AS fees FROM sales",
        sold.replace("revenue", "gross"),
        "SELECT sum(fee) FILTER (WHERE sold >= '2024-02-01') AS fees FROM sales",
        "SELECT sum(CASE WHEN sold >= '2024-02-01' THEN fee ELSE 0 END) AS fees FROM sales",
    ):
        assert "claimed_metric" not in [finding.rule for finding in sales.check(sound)]
    for wrong in ("sold >= '2024-02-01' THEN id", "sold >= '2024-02-01' AND fee > 3 THEN fee"):
        findings = sales.check(f"SELECT sum(CASE WHEN {wrong} END) AS fees FROM sales")
        assert "claimed_metric" in [finding.rule for finding in findings]


TICKETS = """CREATE TABLE accounts (id INTEGER PRIMARY KEY, legacy_no INTEGER, name TEXT);
    CREATE TABLE tickets (id INTEGER PRIMARY KEY, account_id INTEGER);
    INSERT INTO accounts VALUES (1, 3, 'a'), (2, 1, 'b'), (3, 2, 'c');
    INSERT INTO tickets VALUES (1, 1), (2, 1), (3, 2), (4, 3)"""
BY_NAME = "SELECT name, count(*) FROM tickets JOIN accounts a ON account_id = a.{} GROUP BY 1"


def test_a_stated_join_outranks_the_one_that_was_found(open_database):
    workspace = open_database("sqlite", TICKETS)
    assert [join.to_columns for join in workspace.joins() if join.table == "tickets"] == [("id",)]
    taught(workspace, joins=(StatedJoin.from_rule("tickets.account_id joins accounts.legacy_no"),))
    assert "accounts (legacy_no)" in workspace.context("tickets").text
    assert "accounts (id)" not in workspace.context("tickets").text
    assert workspace.review(BY_NAME.format("legacy_no")).findings == ()
    [wrong] = [f for f in workspace.check(BY_NAME.format("id")) if f.severity == "warning"]
    assert workspace.run(wrong.fix).rows == workspace.run(BY_NAME.format("legacy_no")).rows
    taught(workspace, joins=(StatedJoin.from_rule("tickets.account_id never joins accounts.id"),))
    assert "stated_joins" in [finding.rule for finding in workspace.check(BY_NAME.format("id"))]


def test_a_note_finds_its_table_and_a_misfit_is_reported(open_database):
    others = "".join(f"CREATE TABLE t{n} (a{n} TEXT, b{n} TEXT, c{n} TEXT);" for n in range(60))
    workspace = open_database("sqlite", SHOP + others)
    assert "t47" not in workspace.context("How many complaints?", 600).text
    taught(workspace, notes=(Note("t47", "", "Complaints"), Note("orders", "gone", "Old")))
    assert "t47" in workspace.context("How many complaints?", 600).text
    assert [*workspace.semantic_layer.misfits()] == [
        "The note orders.gone is not used: orders has no column gone."
    ]


def test_metrics_are_computed_where_real_tables_have_both_usual_names(open_database):
    tables = (f"CREATE TABLE {name} AS SELECT 2 AS n" for name in ("metrics", "team_metrics"))
    workspace = open_database("duckdb", ";".join(tables))
    doubled = Metric(name="doubled", table="metrics", measure="sum(2 * n)")
    workspace.knowledge.use_definitions(lambda: Definitions(metrics=(doubled,)))
    assert workspace.run(workspace.semantic_layer.request(["doubled"])).rows == [(4,)]
