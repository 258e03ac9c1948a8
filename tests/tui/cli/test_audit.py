"""`meadow audit`, on tables whose faults are known."""

import random
from datetime import date, timedelta

import pytest

from tests.changes import sales
from tests.databases import contents
from tests.sources import SERVERS, make

EVERY_ENGINE = ["sqlite", "duckdb", "csv", *SERVERS]


def till(faults=True):
    """Six hundred sales to forty members, under names that need quotes."""
    draw = random.Random(3)
    rows = []
    for n in range(600):
        quantity = draw.randint(2, 9)
        price = draw.randint(100, 999) / 100
        day = date(2024, 3, 1) + timedelta(days=n // 10)
        item = draw.choice(["Tea", "Cake", "Soup"])
        rows.append([n, draw.randint(1, 40), day, item, quantity, price, quantity * price])
    if faults:
        for row in rows[:4]:
            row[1] = 99
        for row in rows[10:17]:
            row[6] += 5
        for row in rows[20:23]:
            row[3] = "tea"
        for row in rows[30:35]:
            row[1] = 41
        rows = [row for row in rows if not date(2024, 4, 2) <= row[2] <= date(2024, 4, 5)]
    values = (f"({a}, {b}, '{c}', '{d}', {e}, {f}, {g:.2f})" for a, b, c, d, e, f, g in rows)
    members = (f"({n}, '2024-01-{n % 28 + 1:02}')" for n in range(1, 41))
    return f"""
        CREATE TABLE members (member_id INTEGER PRIMARY KEY, "Signup Date" DATE);
        CREATE TABLE "Till-Roll" (id INTEGER PRIMARY KEY, member_id INTEGER, "Sale Date" DATE,
          "Sub-Category" VARCHAR(9), "Qty" INTEGER, "Unit Price" DECIMAL(9, 2),
          "Total (EUR)" DECIMAL(9, 2));
        INSERT INTO members VALUES {", ".join(members)}, (41, '2024-06-01');
        INSERT INTO "Till-Roll" VALUES {", ".join(values)}"""


@pytest.mark.parametrize("kind", EVERY_ENGINE)
def test_each_planted_fault_is_counted_and_its_rows_can_be_listed(meadow, tmp_path, kind):
    source = make(kind, till(), tmp_path)
    problems = meadow("audit", *source, "--format=json").json["problems"]
    counts = {"not in members": 4, "break the rule": 7, "before the": 5, "no rows for": 4}
    if kind != "mysql":  # It takes such spellings for one.
        counts["unlike the others"] = 3
    assert len(problems) == len(counts), problems
    for words, count in counts.items():
        [problem] = [one for one in problems if words in one["message"]]
        listed = meadow("sql", *source, problem["sql"], "--format=json").json["rows"]
        assert (problem["rows"], len(listed)) == (count, count)


@pytest.mark.parametrize("script", [till(faults=False), sales()], ids=["till", "sales"])
def test_clean_data_has_no_problem(meadow, tmp_path, script):
    found = meadow("audit", *make("duckdb", script, tmp_path), "--format=json").json
    assert (found["problems"], found["summary"]) == ([], "No problem was found in 2 tables.")


def test_cleaning_gives_a_view_and_a_log_and_leaves_the_data(meadow, tmp_path):
    (tmp_path / "data").mkdir()
    source = make("sqlite", till(), tmp_path / "data")
    before = contents(tmp_path / "data")
    found = meadow("audit", *source, "--table=Till-Roll", "--clean", "--format=json").json
    assert "with 3 cells changed. 4 problems remain" in found["summary"]
    assert {row[3] for row in found["rows"]} == {"Tea", "Cake", "Soup"}
    assert contents(tmp_path / "data") == before


def test_copied_rows_of_a_file_are_found(meadow, tmp_path):
    lines = [f"{n},{n * 7 % 31},{n * 13 % 97}.5" for n in range(200)]
    (tmp_path / "t.csv").write_text("\n".join(["id,shelf,amount", *lines, *lines[:6]]))
    [problem] = meadow("audit", tmp_path / "t.csv", "--format=json").json["problems"]
    assert problem["message"] == "6 of 206 rows are copies of another row."


def test_an_unknown_table_is_named(meadow):
    assert (
        "There is no table order. Try orders."
        in meadow("audit", "sample:sales", "--table=order").err
    )
