import pytest

from meadow_data import QueryError, Workspace
from meadow_data.checks.review import RULES
from tests.databases import ENGINES, create

STORE = """
CREATE TABLE staff (id INTEGER PRIMARY KEY, name TEXT, boss INTEGER, salary INTEGER);
INSERT INTO staff VALUES (1, 'Ada', NULL, 90),
  (2, 'Bo', 1, NULL), (3, 'Cy', 1, 50), (4, 'Di', 2, 50);
CREATE TABLE customers (
  id INTEGER PRIMARY KEY, name TEXT, country TEXT, city TEXT, credit INTEGER, size TEXT, joined TEXT
);
INSERT INTO customers VALUES
  (1, 'Acme', 'USA', 'Austin', 100, '9', '25/01/2020'),
  (2, 'Acme', 'usa ', 'Denver', -1, '10', '03/02/2021'),
  (3, 'Bolt', 'France', 'Paris', 300, '200', '14/12/2019'),
  (4, 'Cog', 'France', 'Lyon', 400, '35', '01/06/2022'),
  (5, 'Dyn', 'Peru', 'Lima', 500, '4', '30/03/2018');
CREATE TABLE orders (
  order_id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), total INTEGER,
  placed TIMESTAMP
);
INSERT INTO orders VALUES
  (1, 1, 10, '2024-01-01 09:00:00'), (2, 1, 25, '2024-01-31 17:30:00'),
  (3, 2, 25, '2024-02-01 08:00:00'), (4, 3, 40, '2024-02-03 12:00:00'),
  (5, NULL, 7, '2024-02-04 12:00:00');
CREATE TABLE lines (order_id INTEGER REFERENCES orders (order_id), item TEXT, qty INTEGER);
INSERT INTO lines VALUES (1, 'nut', 1), (1, 'bolt', 2), (2, 'nut', 3), (3, 'nut', 1), (4, 'cog', 5),
  (5, 'cog', 1);
CREATE TABLE tags (customer_id INTEGER REFERENCES customers (id), tag TEXT,
  PRIMARY KEY (customer_id, tag));
CREATE VIEW sold AS SELECT o.*, item FROM orders o JOIN lines USING (order_id)
  LEFT JOIN customers c ON c.id = o.customer_id;
CREATE TABLE fees (amount TEXT);
INSERT INTO fees VALUES ('$1,078.00'), ('$5.00');
CREATE TABLE budget (item TEXT, planned INTEGER);
INSERT INTO budget VALUES ('Nut Products', 5), ('Bolts', 7), ('cog', 3), ('washer', 1);
CREATE TABLE months (month TEXT, sold INTEGER, stamp INTEGER);
INSERT INTO months VALUES ('2024-01', 4, 1704067200), ('2024-02', 6, 1706745600),
  ('2024-05', 9, 1714521600);
CREATE TABLE visits (day TEXT);
INSERT INTO visits VALUES ('2023-12-01'), ('2023-12-20'), ('2024-01-09'), ('2024-02-10');
INSERT INTO tags VALUES (1, 'new'), (1, 'vip'), (3, 'new');
"""
C_O = "customers c JOIN orders o ON o.customer_id = c.id"
O_L = "orders o JOIN lines l USING (order_id)"
LEFT = "customers c LEFT JOIN orders o ON o.customer_id = c.id"

# The rule, a query that it must warn of, and what its message must say.
WARNED = [
    ("fan_out", f"SELECT sum(total) OVER (PARTITION BY customer_id) FROM {O_L}", "of orders"),
    ("cancels_out", "SELECT total - total FROM orders", "never varies"),
    ("count_of_zeros", "SELECT count(total > 10) FROM orders", "counts 0 and false"),
    ("count_of_zeros", "SELECT count(CASE WHEN total > 10 THEN 1 ELSE 0 END) FROM orders", "NULL"),
    ("merged_amounts", f"SELECT sum(DISTINCT total) FROM {O_L}", "takes 25 once"),
    (
        "merged_amounts",
        "SELECT sum(total) FROM (SELECT total FROM orders WHERE customer_id = 1 "
        "UNION SELECT total FROM orders WHERE customer_id = 2) AS u",
        "UNION ALL",
    ),
    ("sum_of_keys", "SELECT avg(customer_id) FROM orders", "is an id"),
    ("untied_exists", "SELECT * FROM staff WHERE EXISTS (SELECT 1 FROM tags)", "outer staff"),
    ("set_operands", "SELECT id FROM customers EXCEPT SELECT order_id FROM lines", "different"),
    (
        "tie_at_row_number",
        "SELECT * FROM (SELECT order_id, row_number() OVER (ORDER BY total DESC) AS r FROM orders) "
        "AS ranked WHERE r <= 2",
        "splits a tie",
    ),
    (
        "tie_at_row_number",
        "SELECT * FROM (SELECT order_id, row_number() OVER w AS r FROM orders "
        "WINDOW w AS (ORDER BY total DESC)) AS ranked WHERE r <= 2",
        "splits a tie",
    ),
    (
        "gaps_under_lag",
        "SELECT month, sold - lag(sold) OVER (ORDER BY month) FROM months",
        "'2024-05' follows '2024-02'",
    ),
    (
        "keys_spelt_differently",
        "SELECT * FROM lines l JOIN budget b ON b.item = l.item",
        "'Nut Products' and 'nut'",
    ),
    ("fan_out", f"SELECT sum(CASE WHEN qty > 0 THEN total ELSE 0 END) FROM {O_L}", "of orders"),
    ("fan_out", f"SELECT sum(total - qty) FROM {O_L}", "of orders"),
    ("fan_out", "SELECT sum(total) FROM sold", "the join to lines repeats rows of orders"),
    ("join_keys", "SELECT name FROM sold s JOIN customers c ON s.order_id = c.id", "chance"),
    ("unmatched_literal", "SELECT CASE city WHEN 'lima' THEN id END FROM customers", "'Lima'"),
    ("unmatched_literal", "SELECT id FROM customers WHERE lower(city) = lower('Prais')", "Paris"),
    ("fan_out", f"SELECT sum(total) FROM {O_L}", "repeats rows of orders, one of them 2 times"),
    ("fan_out", f"SELECT count(o.order_id) FROM {O_L}", "DISTINCT"),
    ("fan_out", f"SELECT customer_id, avg(total) a FROM {O_L} GROUP BY 1 ORDER BY a", "skewed"),
    ("fan_out", f"SELECT count(*) FROM {C_O} JOIN tags t ON t.customer_id = c.id", "combinations"),
    (
        "fan_out",
        "WITH v AS (SELECT * FROM orders) SELECT sum(total) FROM v JOIN lines USING (order_id)",
        "rows of v",
    ),
    (
        "fan_out",
        f"WITH v AS (SELECT o.*, item FROM {O_L}) SELECT sum(total) FROM v",
        "repeats rows of orders",
    ),
    (
        "fan_out",
        f"WITH v AS (SELECT total AS t FROM {O_L}), w AS (SELECT * FROM v) SELECT sum(t) FROM w",
        "the join to lines repeats rows of orders",
    ),
    (
        "join_keys",
        "SELECT name, total FROM customers c JOIN orders o ON o.order_id = c.id",
        "join on orders.customer_id = customers.id",
    ),
    ("join_keys", "SELECT qty FROM customers JOIN lines ON name = item", "no value in common"),
    ("join_keys", "SELECT name FROM customers WHERE id IN (SELECT order_id FROM orders)", "chance"),
    ("missing_join", "SELECT name, total FROM customers, orders", "orders.customer_id"),
    ("lost_rows", f"SELECT sum(total) FROM {C_O}", "drops 1 of 5 rows of orders"),
    ("lost_rows", f"SELECT c.id FROM {C_O} GROUP BY c.id HAVING count(*) < 2", "would count 0"),
    ("outer_join_undone", f"SELECT c.id, count(*) FROM {LEFT} GROUP BY 1", "gives 1, not 0"),
    ("outer_join_undone", f"SELECT c.id, sum(total) FROM {LEFT} WHERE total > 9 GROUP BY 1", "ON"),
    (
        "outer_join_undone",
        f"SELECT c.id, sum(total) FROM {LEFT} WHERE abs(total) > 9 GROUP BY 1",
        "ON",
    ),
    ("unmatched_literal", "SELECT count(*) FROM customers WHERE country = 'france'", "'France'"),
    ("unmatched_literal", "SELECT id FROM customers WHERE city IN ('Lima', 'Prais')", "'Paris'"),
    ("unmatched_literal", "SELECT id FROM customers WHERE country = 'Lima'", "customers.city does"),
    ("unmatched_literal", "SELECT id FROM customers WHERE city LIKE '%Denvre%'", "'Denver'"),
    ("unmatched_literal", "SELECT id FROM customers WHERE country <> 'PERU'", "'Peru'"),
    ("unmatched_literal", "SELECT id FROM customers WHERE lower(city) = 'Lima'", "LOWER(city)"),
    ("spelling_variants", "SELECT id FROM customers WHERE country = 'USA'", "'usa '"),
    ("spelling_variants", "SELECT country, count(*) FROM customers GROUP BY 1", "'USA', 'usa '"),
    ("not_in_null", "SELECT * FROM staff WHERE id NOT IN (SELECT boss FROM staff)", "NOT EXISTS"),
    ("null_comparison", "SELECT * FROM staff WHERE boss = NULL", "IS NULL"),
    ("text_order", "SELECT max(size) FROM customers", "numbers as text"),
    ("text_order", "SELECT id FROM customers WHERE size > '30'", "Cast it"),
    ("text_order", "SELECT id FROM customers ORDER BY size DESC LIMIT 1", "numbers as text"),
    ("text_order", "SELECT id FROM customers WHERE joined > '2020-01-01'", "DD/MM/YYYY"),
    ("placeholder_values", "SELECT avg(credit) FROM customers", "-1"),
    ("date_bound", "SELECT * FROM orders WHERE placed <= '2024-01-31'", "2024-01-31 17:30:00"),
    (
        "date_bound",
        "SELECT * FROM orders WHERE placed BETWEEN '2024-01-01' AND '2024-01-31'",
        "cuts",
    ),
    ("shared_name", f"SELECT name, sum(total) FROM {C_O} GROUP BY name", "called 'Acme'"),
    (
        "shared_name",
        "SELECT name FROM customers EXCEPT SELECT name FROM customers WHERE city = 'Austin'",
        "share 'Acme'",
    ),
    (
        "outer_reference",
        "SELECT * FROM staff WHERE id IN (SELECT id FROM orders)",
        "outer staff.id",
    ),
    (
        "outer_reference",
        "SELECT * FROM orders WHERE EXISTS (SELECT 1 FROM lines WHERE order_id = order_id)",
        "filters nothing",
    ),
    ("tie_at_limit", "SELECT order_id FROM orders ORDER BY total DESC LIMIT 2", "total = 25"),
    ("nulls_first", "SELECT name FROM staff ORDER BY salary NULLS FIRST LIMIT 1", "NULL sorts"),
    ("empty_result", "SELECT * FROM orders WHERE total > 999", "no rows"),
    ("empty_result", "SELECT sum(total) FROM orders WHERE total > 999", "is NULL"),
    ("constants_only", "SELECT 42", "not come from the data"),
    ("missing_comparison", "SELECT city FROM customers GROUP BY 1 HAVING min(credit)", "credit"),
    ("always_true", "SELECT id FROM customers WHERE id <> 1 OR id <> 2", "every value"),
    ("always_true", "SELECT id FROM customers WHERE id < 10 OR id > 2", "every value"),
    (
        "and_or_precedence",
        "SELECT id FROM customers WHERE city = 'Lima' OR city = 'Lyon' AND credit > 450",
        "brackets",
    ),
    ("groups_of_one", "SELECT id, count(*) FROM customers GROUP BY id", "each group is one row"),
    ("negated_link", "SELECT customer_id FROM tags WHERE tag <> 'vip'", "NOT EXISTS"),
]
WARNED_ON_SQLITE = [
    ("mixed_types", "SELECT * FROM orders WHERE placed > 2023", "a date with a number"),
    ("mixed_types", "SELECT * FROM orders WHERE placed > '2024/01/15'", "another way"),
    ("mixed_types", "SELECT * FROM orders WHERE placed > '2024-01-31T12:00'", "another mark"),
    ("mixed_types", "SELECT * FROM orders WHERE strftime('%Y', placed) = 2024", "is text"),
    ("mixed_types", "SELECT avg(placed - placed * 0) FROM orders", "julianday"),
    ("mixed_types", "SELECT * FROM months WHERE stamp < '2024-02-01'", "a number with a date"),
    ("mixed_types", "SELECT date(stamp) FROM months", "unixepoch"),
    ("text_arithmetic", "SELECT sum(amount) FROM fees", "'$1,078.00'"),
    ("text_arithmetic", "SELECT avg(CAST(amount AS REAL)) FROM fees", "separators"),
    ("bare_column", "SELECT *, count(*) FROM lines GROUP BY item", "arbitrary"),
    ("integer_division", "SELECT total / 3 FROM orders", "10 / 3 gives 3"),
    ("integer_division", "SELECT sum(qty) / count(*) FROM lines", "13 / 6 gives 2"),
    ("integer_division", "SELECT * FROM orders WHERE total / 100 > 0.2", "fraction"),
    ("bare_column", "SELECT item, sum(qty) FROM lines GROUP BY order_id", "'bolt' and 'nut'"),
    ("bare_column", "SELECT name, count(*) FROM staff", "arbitrary"),
    ("scalar_subquery", "SELECT * FROM staff WHERE id = (SELECT boss FROM staff)", "several"),
    ("nulls_first", "SELECT name FROM staff ORDER BY salary LIMIT 1", "NULL sorts first"),
    ("text_order", "SELECT id FROM customers WHERE size > 30", "numbers as text"),
    ("text_order", "SELECT strftime('%Y', joined), id FROM customers", "dates as text"),
    ("unmatched_literal", 'SELECT id FROM customers WHERE city <> "Citty" AND city = "x"', "text"),
]
NOTED = [
    ("nulls_dropped", "SELECT name FROM staff WHERE salary <> 50", "salary is NULL"),
    (
        "average_of_averages",
        "SELECT avg(a) FROM (SELECT avg(total) AS a FROM orders GROUP BY customer_id) AS each_one",
        "as much as one of 2",
    ),
    (
        "uneven_periods",
        "SELECT substr(day, 1, 4), count(*) FROM visits GROUP BY 1",
        "the last year is not a whole one",
    ),
    ("duplicate_rows", f"SELECT name FROM {C_O}", "the join to orders repeats"),
    ("duplicate_rows", "SELECT item FROM lines", "3 of 6 rows"),
    ("tie_at_limit", "SELECT name FROM staff WHERE salary > 0 ORDER BY salary LIMIT 1", "tie"),
    ("tie_at_limit", "SELECT order_id FROM orders ORDER BY total DESC, 1 LIMIT 2", "later sort"),
    ("unordered_limit", "SELECT id FROM staff LIMIT 2", "no ORDER BY"),
    ("unordered_limit", "SELECT id FROM staff ORDER BY random()", "at random"),
    ("lost_rows", f"SELECT c.id, count(*) FROM {C_O} GROUP BY 1", "2 of 5 rows of customers"),
    ("missing_join", "SELECT s.id, total FROM staff s CROSS JOIN orders", "every row"),
    ("empty_result", "SELECT count(*) FROM orders WHERE total > 999", "count is 0"),
]
SOUND = [
    "SELECT l.item, count(*) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id "
    "LEFT JOIN lines l ON l.order_id = o.order_id GROUP BY 1",
    "SELECT customer_id FROM orders EXCEPT SELECT customer_id FROM orders WHERE total = 10",
    "SELECT total FROM orders ORDER BY 1 LIMIT 1 OFFSET (SELECT (count(*) - 2) / 2 FROM orders)",
    f"SELECT sum(CASE WHEN item = 'nut' THEN total ELSE 0 END) FROM {O_L}",
    f"SELECT sum(total) FILTER (WHERE item = 'nut') FROM {O_L}",
    "SELECT item, sum(total) FROM sold GROUP BY item",
    "SELECT count(*) FROM lines a JOIN lines b ON a.item = b.item",
    "WITH m AS (SELECT item AS s FROM lines GROUP BY s UNION ALL SELECT tag AS s FROM tags) "
    "SELECT s, count(*) FROM m GROUP BY s",
    f"SELECT sum(qty), sum(qty * total), count(*), count(DISTINCT o.order_id) FROM {O_L}",
    f"SELECT c.id, name, count(c.id) FROM {C_O} WHERE city <> 'Lima' GROUP BY c.id, name",
    f"SELECT c.id, count(o.order_id) FROM {LEFT} GROUP BY c.id",
    "SELECT sum(total) FROM orders JOIN (SELECT order_id FROM lines GROUP BY 1) l USING (order_id)",
    "SELECT sum(total) FROM orders o WHERE EXISTS "
    "(SELECT 1 FROM lines WHERE order_id = o.order_id)",
    f"WITH v AS (SELECT o.*, item, qty FROM {O_L}) SELECT item, sum(total), sum(qty) FROM v "
    "GROUP BY item",
    f"WITH v AS (SELECT o.*, item FROM {O_L}) SELECT sum(total) FROM v WHERE item = 'nut'",
    f"WITH v AS (SELECT DISTINCT o.* FROM {O_L}) SELECT sum(total) FROM v",
    "SELECT a.name, b.name FROM staff a JOIN staff b ON a.boss = b.id",
    "SELECT id FROM customers WHERE lower(trim(country)) = 'usa'",
    "SELECT id FROM customers WHERE country IN ('USA', 'usa ') AND city LIKE '%e%'",
    "SELECT * FROM staff WHERE id NOT IN (SELECT boss FROM staff WHERE boss IS NOT NULL)",
    "SELECT total / 4, total % 4 FROM orders",
    "SELECT total * 1.0 / 3, total / 10 * 10, total / 1 FROM orders",
    "SELECT max(CAST(size AS INTEGER)), min(size) FILTER (WHERE id = 1) FROM customers",
    "SELECT avg(credit) FROM customers WHERE credit >= 0",
    "SELECT * FROM orders WHERE placed >= '2024-01-01' AND placed < '2024-02-01'",
    "SELECT order_id, total AS t FROM orders ORDER BY t DESC LIMIT 3",
    "SELECT total * 1.0 / all_of FROM orders, (SELECT sum(total) AS all_of FROM orders) t",
    "SELECT item, sum(qty) * 1.0 / sum(sum(qty)) OVER () FROM lines GROUP BY item",
    "SELECT count(CASE WHEN total > 10 THEN 1 END), total / 10 FROM orders GROUP BY 2",
    "SELECT * FROM staff s WHERE EXISTS (SELECT 1 FROM staff b WHERE b.boss = s.id)",
    "SELECT sum(total) FROM (SELECT order_id, total FROM orders UNION SELECT 1, 10) AS u",
    "SELECT total, lag(total) OVER (ORDER BY placed) FROM orders",
    "SELECT id FROM customers WHERE (city = 'Lima' OR city = 'Lyon') AND credit > 450",
    "SELECT id FROM customers WHERE id < 2 OR id > 4",
    "SELECT item FROM lines UNION SELECT tag FROM tags",
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checks")
    return {engine: create(folder / f"{engine}.db", engine, STORE) for engine in ENGINES}


@pytest.fixture
def store(open_once, engine):
    return open_once(engine, STORE)


def messages(workspace, sql, rule, severity):
    review = workspace.review(sql)
    assert {check.status for check in review.checks} <= {"passed", "found"}
    return " ".join(f.message for f in review.findings if (f.rule, f.severity) == (rule, severity))


@pytest.mark.parametrize(("rule", "sql", "says"), WARNED)
def test_a_wrong_query_is_warned_of(store, rule, sql, says):
    assert says in messages(store, sql, rule, "warning")


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize(("rule", "sql", "says"), WARNED_ON_SQLITE)
def test_what_only_sqlite_allows_is_warned_of(store, rule, sql, says):
    assert says in messages(store, sql, rule, "warning")


@pytest.mark.parametrize(("rule", "sql", "says"), NOTED)
def test_what_is_worth_knowing_is_noted(store, rule, sql, says):
    assert says in messages(store, sql, rule, "note")


@pytest.mark.parametrize("sql", SOUND)
def test_a_sound_query_gets_no_warning(store, sql):
    assert [f for f in store.check(sql) if f.severity == "warning" or f.rule == "unchecked"] == []


@pytest.mark.parametrize("engine", ["duckdb"])
@pytest.mark.parametrize(
    ("rule", "sql"),
    [
        ("not_in_null", "SELECT * FROM staff WHERE id <> ALL (SELECT boss FROM staff)"),
        ("nulls_first", "SELECT salary FROM staff ORDER BY ALL NULLS FIRST LIMIT 2"),
    ],
)
def test_duckdbs_own_syntax_is_checked(store, rule, sql):
    assert "NULL" in messages(store, sql, rule, "warning")


def test_a_condition_that_names_each_spelling_misses_none(store):
    sql = "SELECT id FROM customers WHERE country = 'USA' OR country = 'usa '"
    assert "spelling_variants" not in [finding.rule for finding in store.check(sql)]


def test_a_join_in_a_subquery_is_examined_for_spellings(store):
    sql = "SELECT * FROM lines l WHERE EXISTS (SELECT 1 FROM budget b WHERE b.item = l.item)"
    assert "'Bolts'" in messages(store, sql, "keys_spelt_differently", "warning")


def test_a_bound_on_a_date_that_is_mostly_empty_is_noted(open_database):
    workspace = open_database(
        "duckdb",
        "CREATE TABLE plans (began DATE, ended DATE); INSERT INTO plans VALUES "
        "('2024-01-01', '2024-08-01'), ('2024-02-01', NULL), ('2024-07-01', NULL), (NULL, NULL)",
    )
    count = "SELECT count(*) FROM plans WHERE {} > '2024-06-30'"
    assert "ended is NULL" in messages(workspace, count.format("ended"), "nulls_dropped", "note")
    assert not workspace.check(count.format("began"))


def test_every_rule_is_tested():
    assert {rule for rule, _, _ in WARNED + WARNED_ON_SQLITE + NOTED} == set(RULES) - {
        "total_rows",
        "file_doubts",
        "moved_day",
        "stated_joins",
        "claimed_metric",
        "zero_dates",
        "pipes_as_or",
        "times_as_digits",
        "engine_warnings",
        *("time_zone", "zero_divisor", "question_mismatch"),
        *("counted_parent", "lost_members", "negative_base", "not_additive", "split_week"),
    }  # These are tested in the files beside this one, or with files, definitions and MySQL.


def test_a_join_that_matches_too_few_rows_to_be_known_is_noted(tmp_path):
    script = """
    CREATE TABLE visits AS SELECT range % 100 AS home_id, 2 AS spent FROM range(1000);
    CREATE TABLE survey AS SELECT range * 5 AS home_id, range % 3 AS children FROM range(20)"""
    workspace = Workspace.open(create(tmp_path / "homes.duckdb", "duckdb", script))
    found = workspace.check(
        "SELECT sum(spent) FROM visits v JOIN survey s ON v.home_id = s.home_id"
    )
    assert any(f.rule == "lost_rows" and "drops 800 of 1,000" in f.message for f in found)


def test_only_the_checks_that_apply_are_listed(store):
    checks = dict(store.review(f"SELECT sum(qty) FROM {O_L}").checks)
    assert checks["fan_out"] == "passed"
    assert "date_bound" not in checks


def test_a_check_that_runs_out_of_time_never_counts_as_passed(files):
    workspace = Workspace.open(files["sqlite"], check_timeout=1e-9)
    sql = f"SELECT sum(total) FROM {O_L}"
    review = workspace.review(sql, type(workspace.run(sql))(["total"], [(117,)]))
    assert dict(review.checks)["fan_out"] == "timed out"
    assert "raise --check-timeout" in review.findings[-1].message


def test_a_check_that_cannot_be_probed_never_counts_as_passed(store):
    sql = "SELECT id FROM staff s WHERE id NOT IN (SELECT boss FROM staff WHERE id > s.id)"
    assert dict(store.review(sql).checks)["not_in_null"] == "skipped"


@pytest.mark.parametrize(
    ("sql", "hint"),
    [
        ("SELECT c.contry FROM customers c", "The nearest column is c.country."),
        ("SELECT nmae FROM staff", "The nearest column is staff.name."),
        ("SELECT customer_name FROM orders", "customers.name, reached by orders.customer_id = "),
        (
            "SELECT l.city FROM lines l",
            "customers.city, reached by lines.order_id = orders.order_id and "
            "orders.customer_id = customers.id",
        ),
        ("WITH v AS (SELECT 1 AS revenue) SELECT revenu FROM v", "v.revenue"),
        ("SELECT * FROM custmers", "customers"),
    ],
)
def test_a_failing_query_is_told_the_nearest_name_and_the_way_there(store, sql, hint):
    with pytest.raises(QueryError) as raised:
        store.run(sql)
    assert hint in str(raised.value)
    [finding] = store.check(sql)
    assert (finding.rule, finding.severity) == ("query_fails", "warning")
    assert hint in finding.message
