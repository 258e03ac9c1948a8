"""In private mode no cell value reaches a model. Every model reply here is scripted."""

import pytest

from meadow_agents import Conversation
from meadow_agents.memory.entry import Entry
from meadow_data import QueryRefused
from tests.scripted import fenced, plan, program

SECRETS = ["Zyxqv", "ZYXQV", "Wobblington", "Quuxley", "7777123", "8888321", "1987-06-05", "9999"]
PEOPLE = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, town {town}, pay INTEGER, seen TIMESTAMP);
INSERT INTO people VALUES (1, 'Zyxqv', 'Wobblington', 7777123, '1987-06-05 10:00:00'),
  (2, 'Zyxqv', 'Quuxley', 7777123, '1987-06-05 11:00:00'), (3, 'ZYXQV', 'Quuxley', 8888321, NULL),
  (4, 'N/A', 'Quuxley', -9999, NULL), (5, 'Zyxqv', 'Quuxley', 5, NULL), (6, '', 'Quuxley', 6, NULL);
"""
BAD_CAST = {"sqlite": "json_extract('{}', name)", "duckdb": "CAST(name AS INT)"}


def conversation_with(open_database, engine, server, private):
    town = "TEXT" if engine == "sqlite" else "ENUM('Wobblington', 'Quuxley')"
    workspace = open_database(engine, PEOPLE.format(town=town), private=private)
    everyone = fenced("SELECT * FROM people", "View: everyone")
    talk = Conversation(workspace, server.model())
    server.will_say(
        plan("[schema_cleaner] Tidy.", "[sql] All.", "[attribute_detector] Pick.", "[sql] Top."),
        "{}",
        "```probe\nSELECT * FROM people\n```\nNeed tables: people, peple",
        fenced(f"SELECT {BAD_CAST[engine]} FROM people"),
        everyone,
        everyone,
        "- Who: people.name",
        fenced("SELECT name FROM everyone WHERE name = 'zyxqw'"),
        f"```probe\nSELECT {BAD_CAST[engine]} FROM people\n```",
        fenced("SELECT name FROM people WHERE town + 1 = nope"),
        fenced("SELECT name FROM everyone ORDER BY pay DESC LIMIT 2"),
        fenced("SELECT name, avg(pay) FROM people GROUP BY name"),
        "Stand by: fine",
        "Schema: one table",
    )
    for text in [
        "Who is zyxqw?",
        "<next>",
        "<next>",
        "again, please",
        "<next>",
        "<next>",
        "<next>",
    ]:
        list(talk.send(text))
    assert talk.answer.status == "ok"
    return talk


@pytest.mark.parametrize("private", [True, False])
def test_no_value_is_sent_by_any_path(open_database, engine, server, private):
    talk = conversation_with(open_database, engine, server, private)
    assert talk.answer.rows[0] == ("ZYXQV",)
    talk.ask("And on average?")
    leaked = [secret for secret in SECRETS if secret in server.all_sent]
    assert leaked == ([] if private else SECRETS)


@pytest.mark.parametrize("private", [True, False])
def test_nor_by_python_the_critic_sage_or_memory(open_database, server, private):
    workspace = open_database("sqlite", PEOPLE.format(town="TEXT"), private=private)
    talk = Conversation(workspace, server.model(), effort="careful", candidates=2, max_iterations=1)
    talk.memory.remember(Entry("Who earns?", "SELECT id FROM people WHERE pay = 8888321"))
    read = "rows = query('SELECT * FROM people')\nname = rows[0]['name']\n"
    server.will_say(
        program(read + "int(name)"),
        program(read + "publish([{name: 1}])"),
        program(read + "print(rows)\npublish(rows)"),
        program(read + "print(query(f\"SELECT pay FROM people WHERE town = '{name}'\"), name)"),
    )
    server.always_says(program(read + "print(rows[-1])"))
    server.critic_will_say(3, 2)
    assert talk.ask("Who earns most?").status == "ok"
    talk.ask("And then?")
    assert any(secret in server.all_sent for secret in SECRETS) != private


def test_the_user_still_sees_the_evidence(open_database, server):
    workspace = open_database("sqlite", PEOPLE.format(town="TEXT"), private=True)
    server.will_say(fenced("SELECT avg(pay) FROM people"), "Stand by: fine")
    answer = Conversation(workspace, server.model()).ask("Average pay?")
    assert "-9999" in answer.findings[0].message
    assert "takes in (a value)" in server.requests[1].text


def test_a_pivot_cannot_turn_values_into_column_names(open_database):
    workspace = open_database("duckdb", PEOPLE.format(town="TEXT"), private=True)
    with pytest.raises(QueryRefused, match="private"):
        workspace.run("PIVOT people ON town USING sum(pay)")
    assert (
        workspace.run("PIVOT people ON town IN ('x') USING sum(pay) GROUP BY id").columns[1] == "x"
    )


def test_an_error_cannot_list_an_enums_values(open_database):
    script = "CREATE TYPE m AS ENUM ('Zyx)qv', 'it''s'); CREATE TABLE p (e m, s STRUCT(k m, n INT))"
    workspace = open_database("duckdb", script, private=True)
    assert "STRUCT(k ENUM, n INTEGER)" in workspace.context("p").text
    for sql in ("SELECT columns(enum_range(NULL::m)) FROM p", "SELECT sum(e) FROM p"):
        assert "qv" not in workspace.check(sql)[0].message
