"""Saved analyses, from a conversation to `meadow run`. Every model reply here is scripted."""

from datetime import date, timedelta

import pytest

from meadow_agents.memory.store import Memory
from meadow_data.common.period_words import read_period
from tests.databases import run_elsewhere
from tests.scripted import fenced, program

SOLD = "SELECT sum(total) AS sold FROM orders JOIN customers c ON c.id = customer_id"


@pytest.fixture
def team(tmp_path):
    return Memory(tmp_path / "team.toml")


@pytest.fixture
def save(meadow, server, shop_file, team):
    def saved(*replies, question="How much?", whole=()):
        for number, reply in enumerate(replies):
            server.will_say(reply)
            flags = ["--auto-advance", "--effort", "fast", *server.flags(), "--instruction"]
            ran = meadow(shop_file, *flags, f"{question} {'x' * number}", *["--resume"][:number])
            assert ran.status == 0, ran.err
        ran = meadow("memory", "save", shop_file, "sold", *whole, "--memory", team.path)
        assert ran.status == 0, ran.err
        return dict(team.analysis("sold").parameters)

    return saved


@pytest.fixture
def run(meadow, shop_file, team):
    def ran(*settings, flags=("--format", "json")):
        sets = [f"--set={setting}" for setting in settings]
        return meadow("run", shop_file, "sold", *sets, *flags, "--memory", team.path)

    return ran


def test_its_dates_and_values_become_parameters(save, run, shop_file, tmp_path):
    tests = "country = 'USA' AND day >= '2024-01-01' AND day < '2024-04-01' AND total > 2"
    defaults = save(fenced(f"{SOLD} WHERE {tests}"))
    assert defaults == {"period": "2024-Q1", "country": "USA", "min_total": 2}
    run_elsewhere(shop_file, "sqlite", "UPDATE orders SET total = 50 WHERE id = 2")
    for settings, sold in {
        (): 55,
        ("country=France",): 45,
        ("period=2023",): 10,
        ("period=2024-02-10..2024-02-10", "min_total=-1"): 50,
        ("country=x' OR '1' = '1",): None,
        ("country=:min_total",): None,
    }.items():
        assert (settings, run(*settings).json["rows"]) == (settings, [[sold]])
    for setting, cause in {
        "min_total=0 OR 1": "must be a number",
        "period=soon": "is not a period",
        "land=Peru": "It has: period, country, min_total",
    }.items():
        assert cause in run(setting).err
    assert run(flags=["--strict", "-o", tmp_path / "out.csv"]).status == 0
    assert (tmp_path / "out.csv").read_text().split() == ["sold", "55"]
    run_elsewhere(shop_file, "sqlite", "UPDATE customers SET country = 'usa' WHERE id = 3")
    assert (run(flags=["--strict"]).status, run().status) == (1, 0)


def test_last_month_stays_last_month(save, run, shop_file):
    day = date.today().replace(day=1) - timedelta(days=1)
    run_elsewhere(shop_file, "sqlite", f"INSERT INTO orders VALUES (9, 1, 7, '{day}')")
    reply = fenced(f"{SOLD} WHERE strftime('%Y-%m', day) = '{day:%Y-%m}'")
    assert save(reply, question="Sold last month?") == {"period": "last month"}
    assert (run().json["rows"], run("period=2024-01").json["rows"]) == ([[7]], [[45]])
    assert "one whole month" in run("period=2024").err


@pytest.mark.parametrize(
    ("words", "period"),
    [
        ("last month", "2023-12"),
        ("Last  Quarter", "2023-Q4"),
        ("this year", "2024"),
        ("yesterday", "2024-01-02"),
        ("last week", "2023-12-25..2023-12-31"),
        ("last 30 days", "2023-12-04..2024-01-02"),
        ("2023-11..2024-02", "2023-11-01..2024-02-29"),
    ],
)
def test_periods(words, period):
    assert str(read_period(words, date(2024, 1, 3))) == period


def test_a_whole_conversation_with_python_and_a_chart(save, run):
    by_name = f"{SOLD.replace('SELECT', 'SELECT name,')} WHERE country = 'USA' GROUP BY 1"
    code = """rows = query("SELECT * FROM sold_by")
[n] = query("SELECT count(*) AS n FROM customers WHERE country = 'USA'")
publish([{"name": r["name"], "each": r["sold"] / n["n"]} for r in rows])"""
    defaults = save(
        fenced(by_name, "View: sold_by", "Chart: bar"),
        program(code, "View: shares"),
        fenced("SELECT max(each) AS most FROM shares"),
        whole=["--whole"],
    )
    assert defaults == {"country": "USA"}
    assert (run().json["rows"], run("country=France").json["rows"]) == ([[15]], [[45]])
    shown = run("country=France", flags=()).out
    assert all(part in shown for part in ("1. How much?", "▇", "each", "most", "= France"))


def test_one_date_takes_one_day(save, run):
    assert save(fenced(f"{SOLD} WHERE day <= '2023-06-30'")) == {"max_day": "2023-06-30"}
    assert run("max_day=yesterday").json["rows"] == [[80]]
    assert "one whole day" in run("max_day=2024").err


def test_a_value_that_would_stay_behind_is_no_parameter(save):
    assert save(fenced(f"{SOLD.replace('sold', 'usa_sold')} WHERE country = 'USA'")) == {}


def test_a_step_that_no_longer_runs_is_named(save, run, shop_file):
    save(fenced(SOLD))
    run_elsewhere(shop_file, "sqlite", "ALTER TABLE orders RENAME total TO amount")
    ran = run()
    assert ran.status == 1 and "Step 1 of sold failed" in ran.json["error"]
