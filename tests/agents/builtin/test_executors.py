"""Repairs in branches. Every model reply here is scripted."""

import pytest

from meadow_agents import Conversation, events
from tests.databases import contents
from tests.scripted import fenced, plan

COUNT = fenced("SELECT count(*) FROM orders")
NOBODY = "SELECT name FROM customers WHERE country = 'Atlantis'"
FRENCH = "SELECT name FROM customers WHERE country = 'France'"


def branches(talk):
    chats = talk.state.current.chats
    return [(c.supervisor, c.handler, c.phase) for c in chats if c.kind == "branch"]


@pytest.mark.parametrize(
    ("reply", "executor", "reason"),
    [
        (fenced("SELECT cuont FROM orders"), "validator", "no such column: cuont"),
        (fenced("DELETE FROM orders"), "validator", "DELETE is not allowed"),
        ("There are plenty.", "reply reader", "holds no query"),
        ("```sql\nSELECT * FROM orders", "reply reader", "cut off"),
    ],
)
def test_a_bad_reply_is_repaired_in_a_branch(talk, server, shop_file, reply, executor, reason):
    before = contents(shop_file.parent)
    server.will_say(reply, COUNT)
    assert talk.ask("How many orders?").rows == [(4,)]
    assert branches(talk) == [(executor, "sql", "done")]
    assert reason in server.requests[1].text
    assert reply in server.requests[1].text
    assert contents(shop_file.parent) == before


@pytest.mark.parametrize("reply", [fenced("SELEC 1"), "SELEC 1"])
def test_running_out_of_retries_is_a_failure(talk, server, reply):
    server.always_says(reply)
    answer = talk.ask("How many orders?")
    assert (answer.status, answer.sql, answer.confirmed) == ("failed", "SELEC 1", False)
    assert 'near "SELEC": syntax error' in answer.error
    assert len(server.requests) == 6
    assert branches(talk) == [("validator", who, "failed") for who in ("sql", "sage", "sage")]


def test_a_failed_step_cannot_be_approved_but_takes_feedback(talk, server):
    server.will_say(*(fenced(f"SELEC {n}") for n in range(6)), COUNT)
    talk.ask("How many orders?")
    assert list(talk.send("<next>")) == [events.InputNeeded("failure")]
    list(talk.send("it is spelt SELECT"))
    assert talk.answer.rows == [(4,)]
    for known in ("SELEC 5", "syntax error", "it is spelt SELECT"):
        assert known in server.requests[6].text


def test_sql_typed_as_feedback_runs_as_it_is(talk, server):
    server.always_says(fenced("SELEC 1"))
    talk.ask("How many orders?")
    list(talk.send("SELECT count(*) FROM orders"))
    assert (talk.answer.rows, len(server.requests)) == ([(4,)], 6)


@pytest.mark.parametrize(
    ("reply", "status"),
    [("Cannot answer: no weather. Try", "failed"), ("Hm.\n\nClarify: Where? Say", "needs_input")],
)
def test_an_example_query_does_not_outweigh_a_refusal_or_a_question(talk, server, reply, status):
    server.will_say(f"{reply}\n{COUNT}")
    assert talk.ask("Did it rain?").status == status


def test_a_question_that_the_data_cannot_answer(talk, server):
    server.will_say("Cannot answer: no table holds the weather.")
    answer = talk.ask("Did it rain?")
    assert answer.status == "failed"
    assert answer.error == "The data cannot answer this: no table holds the weather."
    assert len(server.requests) == 1


def test_a_model_that_only_talks_is_quoted(talk, server):
    server.always_says("There is no weather in this database.")
    assert "There is no weather" in talk.ask("Did it rain?").error


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (plan("[wizard] Do it.", "[sql] Count."), "unknown agent wizard"),
        (plan("[sql] Use {step2}.", "[sql] Count."), "step 2, which is not an earlier one"),
        (plan("[sql] Count.", "[table_selector] Pick."), "ends with table_selector"),
        (plan("Think.", "Count."), "does not begin with an agent"),
        (plan(*["[sql] Count."] * 21), "21 steps"),
        ("Plan:", "no numbered steps"),
    ],
)
def test_an_unsound_plan_is_asked_for_again(talk, server, bad, reason):
    server.will_say(bad, plan("[sql] Count the orders."), COUNT)
    assert talk.ask("How many orders?").rows == [(4,)]
    assert reason in server.requests[1].text
    assert branches(talk) == [("plan reader", "planner", "done")]


def test_a_plan_constraint_is_a_plain_function(shop, server):
    def short(steps):
        return "One step is the most." if len(steps) > 1 else None

    server.will_say(plan("[sql] a", "[sql] b"), COUNT)
    assert Conversation(shop, server.model(), constraints=[short]).ask("Count").rows == [(4,)]
    assert "One step is the most." in server.requests[1].text


class TestEmptyResult:
    def test_the_debugger_looks_at_the_data_and_edits_the_query(self, talk, server):
        probe = "```probe\nSELECT DISTINCT upper(country) FROM customers\n```"
        server.will_say(
            fenced(NOBODY), probe, fenced("SELECT label FROM customers"), fenced(FRENCH)
        )
        answer = talk.ask("Who is French?")
        assert (answer.sql, answer.rows) == (FRENCH, [("Bolt",)])
        assert "was changed" in answer.findings[-1].message
        assert "'FRANCE'" in server.requests[2].text
        assert branches(talk) == [
            ("empty check", "debugger", "done"),
            ("explorer", "debugger", "done"),
            ("validator", "debugger", "done"),
        ]

    @pytest.mark.parametrize(
        "verdict",
        ["Empty is right: nobody lives there.", "Zero rows is the true answer.", fenced(NOBODY)],
    )
    def test_it_may_conclude_that_empty_is_right(self, talk, server, verdict):
        server.will_say(fenced(NOBODY), verdict)
        answer = talk.ask("Who lives in Atlantis?")
        assert (answer.status, answer.sql, answer.columns) == ("ok", NOBODY, ["name"])
        assert answer.rows == []
        assert any("No rows match" in finding.message for finding in answer.findings)

    @pytest.mark.parametrize(
        "words", ["I doubt the empty result is correct.", "Empty is right: no"]
    )
    def test_a_corrected_query_outweighs_the_words_around_it(self, talk, server, words):
        server.will_say(fenced(NOBODY), f"{words}\n{fenced(FRENCH)}")
        assert talk.ask("Who is French?").rows == [("Bolt",)]

    def test_it_is_told_what_the_checks_found(self, talk, server):
        server.will_say(fenced(FRENCH.replace("France", "Frances")), fenced(FRENCH))
        assert talk.ask("Who is French?").confirmed
        assert "The nearest stored: 'France'" in server.requests[1].text

    def test_a_look_at_the_data_never_becomes_the_answer(self, talk, server):
        server.will_say(fenced(NOBODY), fenced("SELECT country FROM customers"), fenced(FRENCH))
        assert talk.ask("Who is French?").rows == [("Bolt",)]

    def test_looking_for_ever_leaves_the_empty_result_unconfirmed(self, talk, server):
        talk.effort = "fast"
        server.will_say(fenced(NOBODY))
        server.always_says("```probe\nSELECT 1\n```")
        answer = talk.ask("Who lives in Atlantis?")
        assert (answer.sql, answer.rows, answer.confirmed) == (NOBODY, [], False)
        assert len(server.requests) == 6


class TestWarnings:
    INFLATED = "SELECT sum(abs(c.id)) FROM customers c JOIN orders o ON o.customer_id = c.id"

    def test_a_warning_opens_a_branch_in_which_the_query_is_fixed(self, talk, server):
        server.will_say(fenced(self.INFLATED), fenced("SELECT sum(abs(id)) FROM customers"))
        answer = talk.ask("Sum of the ids?")
        assert (answer.rows, answer.confirmed, answer.findings) == ([(6,)], True, ())
        assert "repeats rows of customers" in server.requests[1].text
        assert branches(talk) == [("checker", "sql", "done")]

    @pytest.mark.parametrize("reply", ["Stand by: it is meant for each order.", fenced(INFLATED)])
    def test_a_warning_that_the_agent_stands_by_stays_on_the_answer(self, talk, server, reply):
        server.will_say(fenced(self.INFLATED), reply)
        answer = talk.ask("Sum of the ids?")
        assert (answer.status, answer.rows, answer.confirmed) == ("ok", [(7,)], False)
        assert [finding.rule for finding in answer.findings] == ["fan_out", "stood_by"]
        assert ("fan_out", "found") in answer.checks

    def test_a_follow_up_keeps_an_approved_warning_without_another_branch(self, talk, server):
        server.will_say(fenced(self.INFLATED, "View: ids"), "Stand by: yes")
        server.will_say(fenced("SELECT * FROM ids"))
        talk.ask("Sum of the ids?")
        answer = talk.ask("Show it again")
        assert ([f.rule for f in answer.findings], answer.usage.calls) == (["fan_out"], 1)

    def test_a_note_is_only_shown(self, talk, server):
        server.will_say(fenced("SELECT country FROM customers"))
        answer = talk.ask("Countries?")
        assert ([f.severity for f in answer.findings], answer.confirmed) == (["note"], True)
        assert len(server.requests) == 1

    def test_typed_sql_is_warned_about_and_left_alone(self, talk, server):
        assert not talk.ask(self.INFLATED).confirmed
        assert server.requests == []


class TestExploring:
    def test_an_agent_can_look_at_the_data_before_it_answers(self, talk, server):
        server.will_say("```probe\nSELECT max(total) * 11 FROM orders\n```", COUNT)
        assert talk.ask("How many orders?").rows == [(4,)]
        assert "495" in server.requests[1].text

    def test_an_agent_can_ask_for_a_table_that_it_was_not_shown(self, open_database, server):
        script = "".join(f"CREATE TABLE t{n} (id INT, label_{n} TEXT);" for n in range(600))
        workspace = open_database("sqlite", f"{script} CREATE TABLE zq (stripes INT);")
        server.will_say("Need tables: zq, nonesuch", fenced("SELECT count(*) FROM zq"))
        assert Conversation(workspace, server.model()).ask("How many animals?").rows == [(0,)]
        assert "stripes" not in server.requests[0].text
        assert "stripes INT" in server.requests[1].text
        assert "There is no table nonesuch" in server.requests[1].text
