"""Python steps on the data. Every model reply here is scripted."""

import threading

import pytest

from meadow_agents import Conversation
from meadow_agents.sandbox import data_access
from tests.databases import ENDLESS, SHOP, contents
from tests.scripted import fenced, plan, program

SPEND = fenced(
    "SELECT customer_id, sum(total) AS spent FROM orders GROUP BY 1",
    "View: spend",
    "Assumption: spend is the sum of totals",
)
SHARES = program(
    "from fractions import Fraction\n"
    "rows = query('SELECT * FROM spend')\n"
    "whole = sum(row['spent'] for row in rows)\n"
    "publish([{'id': r['customer_id'], 'share': Fraction(r['spent'], whole)} for r in rows])",
    "View: shares",
    "Description: Works out each customer's share.",
)
NAMED = fenced("SELECT name, share FROM shares JOIN customers USING (id) ORDER BY share DESC")
STEPS = plan("[sql] Spend.", "[python] Shares of {step1}.", "[sql] Name {step2}.")


def test_it_reads_a_view_and_publishes_one_that_joins_the_source(
    open_database, engine, server, tmp_path
):
    talk = Conversation(open_database(engine, SHOP), server.model())
    before = contents(tmp_path)
    server.will_say(STEPS, SPEND, SHARES, NAMED)
    for text in ("Shares?", *["<next>"] * 4):
        list(talk.send(text))
    answer = talk.answer
    assert answer.rows == [("Bolt", 0.5625), ("Acme", 0.375), ("Cog", 0.0625)]
    assert (answer.portable, answer.confirmed, answer.usage.calls) == (False, True, 4)
    assert "will not run elsewhere" in answer.findings[-1].message
    assert answer.assumptions == ("spend is the sum of totals",)
    assert "shares(id, share)" in server.requests[3].text
    assert talk.memory.entries == ()
    assert talk.state.current.memory_note.startswith("Not remembered")
    assert contents(tmp_path) == before


def test_what_it_prints_is_the_answer(talk, server):
    code = (
        "from statistics import correlation\n"
        "rows = query('SELECT id, 2 * id AS twice FROM orders')\n"
        "print(round(correlation([r['id'] for r in rows], [r['twice'] for r in rows]), 6))"
    )
    server.will_say(program(code, "Description: Correlates them."))
    answer = talk.ask("Do they go together?")
    assert (answer.text, answer.explanation, answer.code) == ("1.0", "Correlates them.", code)
    assert (answer.sql, answer.rows, answer.usage.calls) == (None, [], 1)


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("query('DELETE FROM orders')", "Meadow only reads"),
        ("query('SELECT totl FROM orders')", "nearest column is orders.total"),
        ("query('SELECT * FROM orders')", "more than 3 rows"),
        ("publish([1, 2])", "list of dicts"),
        ("publish([{'a': 1}])\npublish([{'a': 2}])", "twice"),
        ("class A: pass\npublish([{'a': A()}])", "a cell must be"),
    ],
)
def test_a_misuse_is_sent_back_for_repair(talk, server, monkeypatch, code, error):
    monkeypatch.setattr(data_access, "MAX_ROWS", 3)
    server.will_say(program(code), program("publish(query('SELECT count(*) AS n FROM orders'))"))
    assert talk.ask("How many?").rows == [(4,)]
    assert error in server.requests[1].text


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("publish([{'revenue': 99}])", "constants_only"),
        (
            "print(query(\"SELECT count(*) FROM customers WHERE country = 'usa'\"))",
            "unmatched_literal",
        ),
    ],
)
def test_its_queries_are_checked_and_a_doubt_calls_the_critic(talk, server, code, rule):
    server.will_say(program(code))
    answer = talk.ask("?")
    assert (answer.confirmed, answer.findings[0].rule) == (False, rule)
    assert len(server.critic_requests) == 1


def test_every_kind_of_cell_reaches_the_code(open_database, server):
    script = "CREATE TABLE t AS SELECT uuid() u, 1.5::DECIMAL d, [DATE '2024-01-02'] l, {'a': 1} s"
    talk = Conversation(open_database("duckdb", script), server.model())
    code = "[r] = query('SELECT *, d FROM t')\nprint(len(r['u']), r['d_2'], r['l'][0].day, r['s'])"
    server.will_say(program(code))
    assert talk.ask("?").text == "36 1.500 2 {'a': 1}"


@pytest.mark.parametrize("code", ["while True: pass", f"query({ENDLESS!r})"])
def test_it_stops_at_its_time_limit_or_on_cancel(shop, server, code):
    server.always_says(program(code))
    slow = Conversation(shop, server.model(), python_timeout=0.1, effort="fast").ask("?")
    assert "time limit of 0.1 s" in slow.error
    talk = Conversation(shop, server.model(), python_timeout=600)
    for _ in talk.send("Again?"):
        if talk.state.active.handler == "python" and talk.state.active.accepted == 1:
            threading.Timer(0.3, talk.cancel).start()
    assert talk.answer.error == "Cancelled."


def test_a_replayed_conversation_has_the_rows_without_running_the_code(talk, server, shop_file):
    server.will_say(STEPS, SPEND, SHARES, NAMED)
    answer = talk.ask("Shares?")
    resumed = Conversation(type(talk.workspace).open(shop_file))
    resumed.replay(talk.events)
    assert resumed.workspace.run(answer.sql).rows == answer.rows
