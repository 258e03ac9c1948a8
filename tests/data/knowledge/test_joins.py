import random
from zipfile import ZipFile

import pytest

from meadow_data import Workspace
from tests.databases import SHOP


def table(name, columns, rows):
    values = ", ".join(f"({', '.join(map(repr, row))})".replace("None", "NULL") for row in rows)
    return f'CREATE TABLE "{name}" ({columns}); INSERT INTO "{name}" VALUES {values};'


def links(workspace):
    return {
        f"{j.table}.{'+'.join(j.columns)} > {j.to_table}.{'+'.join(j.to_columns)}"
        for j in workspace.joins()
    }


@pytest.fixture
def rng():
    return random.Random(3)


def test_a_declared_key_comes_with_what_the_data_says(open_database, engine):
    [join] = open_database(engine, SHOP).joins()
    assert (join.table, join.columns) == ("orders", ("customer_id",))
    assert (join.to_table, join.to_columns) == ("customers", ("id",))
    assert (join.kind, join.declared) == ("one-to-many", True)
    assert join.evidence == "declared as a foreign key; 3 of 3 distinct values match"


def test_the_clean_sample_has_only_its_declared_keys():
    assert [join.declared for join in Workspace.open("sample:sales").joins()] == [True] * 6


def test_the_untidy_sample_despite_its_misleading_names():
    workspace = Workspace.open("sample:untidy")
    assert links(workspace) == {
        "sales.client_id > clients.acct_no",
        "sales.handled_by > staff.badge",
        "staff.boss > staff.badge",
        "sale_lines.sale_id > sales.doc_no",
        "sale_lines.item > catalog.sku",
        "catalog.vendor_id > vendors.code",
    }
    caveats = {join.columns[0]: join.caveat for join in workspace.joins()}
    assert caveats["item"] == "one side is text"
    assert caveats["client_id"] == "rows with a placeholder have no match"


@pytest.mark.parametrize(
    ("parent", "key", "column"),
    [
        ("kunden", "nr", "kundennummer"),
        ("clientes", "codigo", "cod_cliente"),
        ("客户", "编号", "客户编号"),
        ("departments", "id", "dept_no"),
        ("tblVendor", "ID", "PreferredVendorID"),
    ],
)
def test_names_in_other_languages_and_styles(open_database, engine, parent, key, column):
    script = table(parent, f'"{key}" INT, label TEXT', [(n, "x") for n in range(1, 10)])
    script += table("other", "id INT, label TEXT", [(n, "x") for n in range(1, 12)])
    script += table(
        "facts", f'"{column}" INT, qty INT', [(2 + n % 4, n % 5 + 1) for n in range(30)]
    )
    assert links(open_database(engine, script)) == {f"facts.{column} > {parent}.{key}"}


def test_names_that_say_nothing(open_database, engine, rng):
    script = table("t1", "c1 INT, c2 TEXT", [(n, "x") for n in range(1, 61)])
    script += table("t2", "c3 INT, c4 TEXT", [(n, "x") for n in range(1, 201)])
    rows = [
        (n, rng.randint(1, 60), rng.randint(1, 200), rng.randint(18, 40)) for n in range(1, 900)
    ]
    script += table("t3", "c5 INT, c6 INT, c7 INT, c8 INT", rows)
    workspace = open_database(engine, script)
    assert links(workspace) == {"t3.c6 > t1.c1", "t3.c7 > t2.c3"}
    assert "c6 INTEGER MAY JOIN t1 (c1) -- 1 to 60" in workspace.context("").text.replace(
        "INT ", "INTEGER "
    )


def test_a_tree_within_one_table_under_any_name(open_database, engine, rng):
    rows = [(n, rng.randint(1, n // 2) if n > 1 else None, rng.randint(1, 5)) for n in range(1, 40)]
    script = table("mitarbeiter", "nr INT PRIMARY KEY, vorgesetzter INT, stufe INT", rows)
    assert links(open_database(engine, script)) == {"mitarbeiter.vorgesetzter > mitarbeiter.nr"}


def test_one_to_one_and_padded_text(open_database, engine):
    script = table("users", "user_code TEXT PRIMARY KEY", [(f"U{n}",) for n in range(9)])
    script += table("badges", "owner TEXT, colour TEXT", [(f" U{n}", "red") for n in range(5)])
    [join] = open_database(engine, script).joins()
    assert (join.table, join.kind, join.caveat) == ("badges", "one-to-one", "trim both sides")


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (region, number)"])
@pytest.mark.parametrize("names", [("region", "number"), ("area", "unit_ref")])
def test_composite_keys(open_database, engine, rng, key, names):
    stores = sorted({(rng.choice("NESWXYZ"), rng.randint(1, 12)) for _ in range(30)})
    script = table("stores", f"region TEXT, number INT, size INT {key}", [(*s, 5) for s in stores])
    visits = [(n, *rng.choice(stores)) for n in range(500, 700)]
    script += table("visits", f"visit_id INT, {names[0]} TEXT, {names[1]} INT", visits)
    workspace = open_database(engine, script)
    assert links(workspace) == {f"visits.{'+'.join(names)} > stores.region+number"}
    assert workspace.joins()[0].kind == "one-to-many"


def test_numbers_that_only_happen_to_fit_are_not_joined(open_database, engine, rng):
    script = table("colours", "id INT PRIMARY KEY", [(n,) for n in range(1, 31)])
    rows = [(n, rng.randint(1, 30), rng.randint(1, 5), rng.randint(18, 25)) for n in range(1, 200)]
    script += table("reviews", "id INT PRIMARY KEY, quantity INT, stars INT, edad INT", rows)
    assert links(open_database(engine, script)) == set()


def test_a_scale_that_is_as_long_as_a_table_is_not_joined(open_database, engine):
    script = table("shops", "id INT PRIMARY KEY", [(n,) for n in range(1, 53)])
    rows = [(n, 1 + n % 52, None if n < 4 else 1 + n % 3) for n in range(1, 200)]
    script += table("visits", "id INT PRIMARY KEY, woche INT, children INT", rows)
    assert links(open_database(engine, script)) == set()


def test_a_key_of_a_table_too_big_to_read_whole(open_database):
    script = """
        CREATE TABLE accounts AS SELECT range * 7 + 1000 AS number FROM range(200000);
        CREATE TABLE payments AS SELECT (range * 31 % 150000) * 7 + 1000 AS payer
        FROM range(300000);
    """
    [join] = open_database("duckdb", script).joins()
    assert (join.columns, join.to_columns, join.kind) == (("payer",), ("number",), "one-to-many")
    assert "sampled values match" in join.evidence


def test_a_code_of_the_same_name_joins_though_its_list_lacks_some(tmp_path):
    (tmp_path / "planes.csv").write_text("tail,seats\n" + "".join(f"N{n}A,9\n" for n in range(70)))
    flights = "".join(f"{n % 9},N{n % 100}A\n" for n in range(300))
    with ZipFile(tmp_path / "flights.csv.zip", "w") as archive:
        archive.writestr("flights.csv", f"delay,tail\n{flights}")
    [join] = Workspace.open(tmp_path).joins()
    assert (join.table, join.to_table, join.caveat) == (
        "flights",
        "planes",
        "some values have no match",
    )
