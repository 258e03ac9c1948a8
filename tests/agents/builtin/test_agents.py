"""The built-in agents. Every model reply here is scripted."""

import pytest

from meadow_agents import Conversation, events
from meadow_data import Workspace
from tests.scripted import fenced, plan

COUNT = fenced("SELECT count(*) FROM orders")


def test_the_decomposer_is_a_planner_inside_a_plan(talk, server):
    server.will_say(
        plan("[sql] List the American customers.", "[decomposer] Total the orders of {step1}."),
        fenced("SELECT id FROM customers WHERE country = 'USA'", "View: american"),
        plan("[sql] Their orders.", "[sql] Total {step1}."),
        fenced("SELECT orders.* FROM orders JOIN american a ON a.id = customer_id", "View: theirs"),
        fenced("SELECT sum(total) FROM theirs"),
    )
    needs = [list(talk.send(text))[-1] for text in ["American revenue?", *["<next>"] * 4]]
    assert [need.about for need in needs] == ["plan", "step", "plan", "step", "answer"]
    assert list(talk.send("<next>"))[-1].answer.rows == [(35,)]
    labels = [event.label for event in talk.events if isinstance(event, events.StepOpened)]
    assert labels == ["1", "2", "2.1", "2.2"]
    assert "Total the orders of the view american." in server.requests[2].text
    assert "Total the view theirs." in server.requests[4].text


def test_two_steps_of_one_agent_are_told_apart(talk, server):
    server.will_say(
        plan("[sql] One.", "[sql] Two.", "[sql] Compare {step1} with {step 2}."),
        f"{COUNT}\nView: one",
        f"{COUNT}\nView: two",
        fenced("SELECT * FROM one, two"),
    )
    assert talk.ask("Compare").rows == [(4, 4)]
    assert "Compare the view one with the view two." in server.requests[3].text


def test_the_attribute_detector_tells_the_next_step_what_to_show(talk, server):
    server.will_say(
        plan("[attribute_detector] Pick columns.", "[sql] Show {step1}."),
        "- Customer: customers.title",
        "- Customer: customers.name",
        fenced("SELECT name FROM customers"),
    )
    assert talk.ask("Our customers").columns == ["name"]
    assert "customers has no column title" in server.requests[2].text
    assert "Customer: customers.name" in server.requests[3].text


def test_the_table_selector_brings_in_a_table_that_was_not_shown(open_database, server):
    script = "".join(f"CREATE TABLE t{n} (id INT, label_{n} TEXT, made TEXT);" for n in range(499))
    workspace = open_database("sqlite", f"{script} CREATE TABLE zq (stripes INT);")
    server.will_say(
        plan("[table_selector] Pick.", "[sql] Count."),
        "Tables: zqq",
        "Tables: `zq`",
        fenced("SELECT count(*) FROM zq"),
    )
    assert Conversation(workspace, server.model()).ask("How many animals?").rows == [(0,)]
    first, selecting, repairing, writing = (request.text for request in server.requests)
    assert "stripes" not in first
    assert "\nzq" in selecting
    assert "The nearest are: zq" in repairing
    assert "stripes" in writing


def test_the_schema_cleaner_makes_join_keys_match(server):
    workspace = Workspace.open("sample:untidy")
    server.will_say(
        plan("[schema_cleaner] Match the keys.", "[sql] Count sales with a client."),
        '{"clients": {"acct_no": "id"}}',
        '{"clients": {"id": "account"}, "sales": {"client_id": "account"}}',
        '```json\n{"clients": {"acct_no": "account",}, "sales": {"client_id": "account"},}\n```',
        fenced("SELECT count(*) FROM sales_clean JOIN clients_clean USING (account)"),
    )
    answer = Conversation(workspace, server.model()).ask("Sales with a client?")
    direct = Workspace.open("sample:untidy")
    joined = direct.run("SELECT count(*) FROM sales JOIN clients ON acct_no = client_id")
    assert answer.rows == direct.run(answer.sql).rows == joined.rows
    assert "two columns named id" in server.requests[2].text
    assert "- sales.client_id = clients.acct_no" in server.requests[1].text
    assert "but they do not join" in server.requests[3].text
    assert "clients_clean(id, account, name" in server.requests[4].text


@pytest.mark.parametrize(
    "replies",
    [["Schema: There are 500 tables."], [plan("[schema] Count them."), "There are 500 tables."]],
)
def test_a_question_about_the_schema(open_database, server, replies):
    script = "".join(f"CREATE TABLE t{n} (id INT, label TEXT, made TEXT);" for n in range(500))
    server.will_say(*replies)
    talk = Conversation(open_database("sqlite", script), server.model())
    answer = talk.ask("How many tables are there?")
    assert (answer.status, answer.text, answer.sql) == ("ok", "There are 500 tables.", None)
    assert "tables: 500" in answer.findings[0].message
    assert all("500 tables" in request.text for request in server.requests)
    assert len(server.requests) == len(replies)


@pytest.mark.parametrize(
    "asking",
    [["Clarify: By count or by value?"], [plan("[clarifier] Ask."), "By count or by value?"]],
)
def test_the_clarifier_asks_even_in_auto_advance(talk, server, asking):
    server.will_say(*asking, COUNT)
    answer = talk.ask("How big is it?")
    assert (answer.status, answer.text) == ("needs_input", "By count or by value?")
    assert talk.ask("the number of them").rows == [(4,)]
    for said in ("How big is it?", "By count or by value?", "the number of them"):
        assert said in server.requests[-1].text


def test_next_on_a_question_leaves_the_choice_to_the_model(talk, server):
    server.will_say("Clarify: By count or by value?", COUNT)
    talk.ask("How big is it?")
    list(talk.send("<next>"))
    assert talk.answer.rows == [(4,)]
    assert "most likely reading" in server.requests[1].text


class TestTypedSql:
    @pytest.mark.parametrize(
        "sql",
        ["SELECT name FROM customers", "select name from customers", "select * from customers"],
    )
    def test_it_runs_without_a_call_and_becomes_a_view(self, talk, server, sql):
        answer = talk.ask(sql)
        assert (answer.sql, len(answer.rows), server.requests) == (sql, 3, [])
        assert len(talk.workspace.views) == 1

    @pytest.mark.parametrize(
        "words",
        [
            "Select customers from France",
            "Select the best customer",
            "Show me the orders",
            "SHOW ME THE ORDERS",
            "With refunds excluded, what is revenue?",
            "From France, how many?",
            "describe orders",
            "Show me all customers;",
            "SELECT the top 5 customers by revenue",
            "select customers from France, please",
        ],
    )
    def test_english_goes_to_the_model(self, talk, server, words):
        server.will_say(COUNT)
        assert talk.ask(words).rows == [(4,)]

    def test_a_mistake_is_shown_and_repaired_only_on_request(self, talk, server):
        assert "no such column: nmae" in talk.ask("SELECT nmae FROM customers").error
        assert server.requests == []
        server.will_say(fenced("SELECT name FROM customers"))
        list(talk.send("mend it"))
        assert len(talk.answer.rows) == 3
        assert "SELECT nmae" in server.requests[0].text

    def test_with_no_model_sql_runs_and_words_are_told_how_to_connect(self, shop):
        talk = Conversation(shop)
        assert talk.ask("select count(*) from orders").rows == [(4,)]
        assert "DROP is not allowed" in talk.ask("DROP TABLE orders").error
        assert "--model" in talk.ask("How many orders?").error
