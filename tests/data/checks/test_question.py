"""A query against its question, the corrections that findings carry, and what is left unsaid."""

import pytest

from meadow_data import Workspace
from meadow_data.checks.rules import question_mismatch
from tests.data.checks.test_checks import C_O, O_L, STORE
from tests.databases import ENGINES, create

COUNT = "SELECT count(*) FROM customers"
ORDERS = "SELECT count(*) FROM orders"
BY_CREDIT = "SELECT name FROM customers ORDER BY credit"

MISMATCHED = [
    (
        "Which customer has the highest credit in each country?",
        "SELECT name FROM (SELECT name, row_number() OVER (PARTITION BY country ORDER BY credit) "
        "AS place FROM customers) AS ranked WHERE place = 1",
        "puts the lowest credit first",
    ),
    ("How many orders has Bolt?", f"{ORDERS} WHERE customer_id = 1", "names 'Bolt'"),
    (
        "Which item is the most sold?",
        "SELECT item FROM lines GROUP BY 1 ORDER BY sum(qty) DESC",
        "for one",
    ),
    ("How many customers are in Peru?", COUNT, "names 'Peru'"),
    ("And in Peru?", f"{COUNT} WHERE country = 'France'", "names 'Peru'"),
    ("How many orders were placed in 2023?", ORDERS, "names 2023"),
    ("Wie viele Bestellungen gab es 2023?", ORDERS, "names 2023"),
    ("How many orders have a total over 30?", ORDERS, "the number 30"),
    ("How many orders are of at least 25?", f"{ORDERS} WHERE total > 25", '"at least 25"'),
    ("How many orders are of 25 or less?", f"{ORDERS} WHERE total < 25", '"25 or less"'),
    ("Which customer has the most credit?", f"{BY_CREDIT} LIMIT 1", "the lowest credit first"),
    ("Which customers are in France?", f"{COUNT} WHERE country = 'France'", "only counts"),
    ("How many cities are there?", "SELECT city FROM customers", "lists 5 rows"),
    ("How many orders are there?", f"{ORDERS} GROUP BY customer_id", "one number"),
    ("Count the big orders. Hint: big means total > 20", ORDERS, "tests total against 20"),
]
FITTING = [
    ("Which customer is the most cautious?", f"{BY_CREDIT} LIMIT 1"),
    ("How many orders have placed > '2024/2/1'?", f"{ORDERS} WHERE placed > '2024-02-01'"),
    ("7. How many customers are there?", COUNT),
    ("Question 12 - how many customers are there?", COUNT),
    ("How many orders has Bolt?", f"{ORDERS} WHERE customer_id = 3"),
    ("How many orders are above 25 or below 10?", f"{ORDERS} WHERE total > 25 OR total < 10"),
    ("How many customers are in Peru?", f"{COUNT} WHERE country = 'Peru'"),
    ("How many French customers are there?", f"{COUNT} WHERE country = 'France'"),
    ("How many customers are in South America?", f"{COUNT} WHERE country = 'Peru'"),
    ("How many orders are of at least 25?", f"{ORDERS} WHERE total > 24"),
    ("How many orders are of at least 30?", f"{ORDERS} WHERE total > 30"),
    ("How many orders came after 2023?", f"{ORDERS} WHERE placed >= '2024-01-01'"),
    ("Which customer has the most credit?", f"{BY_CREDIT} DESC LIMIT 1"),
    ("How many orders has each customer?", "SELECT customer_id, count(*) FROM orders GROUP BY 1"),
    ("How many of those are there?", f"{COUNT} WHERE country = 'France'"),
    ("Same for Peru instead of France", f"{COUNT} WHERE country = 'Peru'"),
    (
        "Now only the top 2",
        "SELECT name FROM customers WHERE country = 'France' ORDER BY 1 LIMIT 2",
    ),
    ("From {step1}, count the 2023 rows", f"{COUNT} WHERE country = 'France'"),
    ("Combien de clients sont au Pérou ?", f"{COUNT} WHERE country = 'Peru'"),
    ("Wie viele Kunden gibt es in Frankreich?", f"{COUNT} WHERE country = 'France'"),
    ("法国有多少客户？", f"{COUNT} WHERE country = 'France'"),
]
FIXED = [
    (f"SELECT sum(total) FROM {O_L}", "107 instead of 117", [(107,)]),
    (f"SELECT sum(total) FROM {O_L} WHERE item <> 'cog'", "60 instead of 70", [(60,)]),
    (f"SELECT count(c.id) FROM {C_O}", "3 instead of 4", [(3,)]),
    (f"{COUNT} WHERE country = 'france'", "2 instead of 0", [(2,)]),
    ("SELECT count(total > 10) FROM orders", "3 instead of 5", [(3,)]),
]


@pytest.fixture(scope="module", params=ENGINES)
def store(request, tmp_path_factory):
    path = create(tmp_path_factory.mktemp("question") / "store.db", request.param, STORE)
    with Workspace.open(path) as workspace:
        yield workspace


def mismatches(store, sql, question):
    return [f for f in store.check(sql, question=question) if f.rule == "question_mismatch"]


@pytest.mark.parametrize(("question", "sql", "says"), MISMATCHED)
def test_a_query_that_does_not_fit_gets_a_note_with_no_correction(store, question, sql, says):
    doubts = mismatches(store, sql, question)
    assert says in " ".join(finding.message for finding in doubts)
    assert {(finding.severity, finding.fix) for finding in doubts} == {("note", "")}
    assert mismatches(store, sql, None) == []


@pytest.mark.parametrize(("question", "sql"), FITTING)
def test_a_query_that_may_fit_raises_no_alarm(store, question, sql):
    assert mismatches(store, sql, question) == []


@pytest.mark.parametrize(("sql", "effect", "rows"), FIXED)
def test_a_finding_carries_the_corrected_query_and_its_effect(store, sql, effect, rows):
    finding = next(finding for finding in store.check(sql) if finding.fix)
    assert (finding.effect, store.run(finding.fix).rows) == (effect, rows)


def test_a_rule_that_did_not_run_has_not_passed(store, monkeypatch):
    def status(question):
        return dict(store.review(COUNT, question=question).checks).get("question_mismatch")

    def broken(fit):
        yield 1 / 0

    assert status("How many customers are there?") == "passed"
    assert status("法国有多少客户？") is None
    monkeypatch.setattr(question_mismatch, "DOUBTS", (*question_mismatch.DOUBTS, broken))
    assert status("How many customers are there?") == "skipped"


@pytest.mark.parametrize(
    ("having", "is_warned"),
    [("min(total)", True), ("count(*) > 1 AND sum(total)", True), ("min(total) > 10", False)],
)
def test_a_condition_that_compares_nothing(store, having, is_warned):
    findings = store.check(f"SELECT customer_id FROM orders GROUP BY 1 HAVING {having}")
    assert ("missing_comparison" in [f.rule for f in findings]) == is_warned


def test_the_question_can_withdraw_a_warning(store):
    sql = f"SELECT sum(total) FROM {O_L}"
    for question, severity in [
        ("What is the total?", "warning"),
        ("The total, counting every line?", "note"),
    ]:
        findings = store.check(sql, question=question)
        assert [f.severity for f in findings if f.rule == "fan_out"] == [severity]


@pytest.mark.parametrize(
    ("sql", "part"),
    [
        ("SELECT ntile(2) OVER (ORDER BY total) FROM orders", "the window function NTILE(2)"),
        ("SELECT sum(total) OVER (ORDER BY placed ROWS 1 PRECEDING) FROM orders", "moving"),
        (
            "WITH RECURSIVE r(n) AS (SELECT min(id) FROM staff UNION ALL "
            "SELECT n + 1 FROM r WHERE n < 3) SELECT * FROM r",
            "a recursive query",
        ),
    ],
)
def test_what_no_rule_examines_is_named(store, sql, part):
    review = store.review(sql)
    assert not review.fully_checked and part in review.findings[-1].message
    assert store.review(ORDERS).fully_checked


def test_the_command_takes_the_question_and_prints_the_doubt(meadow, shop_file):
    sql, asked = "SELECT id FROM orders ORDER BY total LIMIT 1", "Which order is the largest?"
    printed = meadow("sql", shop_file, sql, "--question", asked, "--format=json").json
    [finding] = printed["findings"]
    assert (printed["confirmed"], printed["confidence"]) == (True, None)
    assert (finding["rule"], finding["severity"]) == ("question_mismatch", "note")
    done = meadow("sql", shop_file, sql, "--question", asked)
    assert finding["message"][:30] in done.out + done.err


def test_the_usual_median_is_not_taken_for_a_lost_fraction(store):
    ranked = "SELECT total, row_number() OVER (ORDER BY total) AS place, count(*) OVER () AS n"
    sql = f"SELECT avg(total) FROM ({ranked} FROM orders) WHERE place IN ((n + 1) / 2, (n + 2) / 2)"
    assert [found for found in store.check(sql) if found.severity == "warning"] == []


def test_the_price_of_a_sale_is_not_meant_once_for_each_payment(open_database, engine):
    workspace = open_database(
        engine,
        "CREATE TABLE sales (id INT PRIMARY KEY, price INT); INSERT INTO sales VALUES (1, 90);"
        "CREATE TABLE payments (sale_id INT, paid INT); INSERT INTO payments VALUES (1, 4), (1, 5)",
    )
    sql = "SELECT sum(price), sum(paid) FROM sales JOIN payments ON sale_id = id"
    found = workspace.check(sql, question="What were our sales, and how much was paid?")
    assert ("fan_out", "warning") in [(finding.rule, finding.severity) for finding in found]
