"""Rules and approved answers. Every model reply here is scripted."""

import shutil
import threading
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from meadow_agents import Conversation, UserAgent
from meadow_agents.engine.commands import Ask
from meadow_agents.memory.entry import Entry
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError, Workspace
from tests.databases import SHOP, create, run_elsewhere
from tests.scripted import fenced, plan, program

FIXTURE = Path(__file__).parents[2] / "fixtures" / "memory-v1.toml"
QUESTION = "How many orders are there?"
COUNT = fenced("SELECT count(*) FROM orders", "View: tally", "Description: Counts the orders.")
FRENCH = fenced("SELECT name FROM customers WHERE country = 'France'", "View: french")


def say(talk, *texts):
    for text in texts:
        list(talk.send(text))


def questions(talk):
    return [entry.question for entry in talk.memory.entries]


@pytest.fixture
def later(shop_file, server):
    """A new conversation, with no help from the reply cache."""
    return lambda **more: Conversation(
        Workspace.open(shop_file), server.model(), cache=False, **more
    )


def test_the_same_question_again_runs_on_fresh_data_with_no_model(talk, server, shop_file):
    server.will_say(COUNT)
    say(talk, QUESTION, "<next>")
    run_elsewhere(shop_file, "sqlite", "DELETE FROM orders WHERE id = 1")
    answer = Conversation(Workspace.open(shop_file)).ask("how many  orders are there")
    assert (answer.rows, answer.tier, answer.usage.calls) == ([(3,)], "memory", 0)
    assert (answer.text, answer.confirmed) == ("Counts the orders.", True)
    assert f"From memory: the SQL that was approved on {date.today()}" in answer.findings[0].message


def test_only_a_persons_approval_is_remembered(shop, server, later):
    class Agreeable(UserAgent):
        def respond(self, reply):
            return "<next>"

    server.always_says(COUNT)
    later().ask(QUESTION)
    say(later(user=UserAgent(auto_advance=True)), QUESTION)
    say(later(user=Agreeable()), QUESTION)
    say(later(), QUESTION, "<end>")
    say(later(), QUESTION, Ask("Something else"))
    say(later(), "SELECT count(*) FROM orders", "<next>")
    say(later(memory=False), QUESTION, "<next>")
    assert questions(later()) == []


def test_each_database_has_its_own(talk, server, tmp_path):
    server.always_says(COUNT)
    say(talk, QUESTION, "<next>")
    (tmp_path / "other").mkdir()
    other = Workspace.open(create(tmp_path / "other" / "shop.db", "sqlite", SHOP))
    assert Conversation(other, server.model()).ask(QUESTION).tier == "swift"


def test_a_plan_is_remembered_as_one_query(talk, server, later):
    steps = plan("[sql] Find the French.", "[sql] Count {step1}.")
    server.will_say(steps, FRENCH, fenced("SELECT count(*) FROM french"))
    say(talk, "How many French?", "<next>", "<next>", "<next>")
    answer = later().ask("How many French?")
    assert (answer.rows, answer.tier) == ([(1,)], "memory")


def test_a_figure_lent_by_another_step_is_not_replayed(talk, server, later):
    steps = plan("[python] Find the mean.", "[sql] Count those above {step1}.")
    mean = program("print(query('SELECT avg(total) AS m FROM orders')[0]['m'])")
    server.will_say(steps, mean, fenced("SELECT count(*) FROM orders WHERE total > 20"), COUNT)
    say(talk, "How many are large?", "<next>", "<next>", "<next>")
    assert later().ask("How many are large?").tier == "swift"


@pytest.mark.parametrize(
    ("follow_up", "reply", "kept_as"),
    [
        (
            "now count them",
            fenced("SELECT count(*) FROM french", "Question: How many are French?"),
            "How many are French?",
        ),
        (
            "now count them",
            fenced("SELECT count(*) FROM french"),
            "Who is French? → now count them",
        ),
        (
            "¿Cuántos son en total entonces?",
            fenced("SELECT count(*) FROM customers WHERE country = 'France'"),
            "Who is French? → ¿Cuántos son en total entonces?",
        ),
        ("What about orders?", COUNT, "Who is French? → What about orders?"),
        (
            "How many orders did that customer place?",
            COUNT,
            "Who is French? → How many orders did that customer place?",
        ),
        (QUESTION, COUNT, QUESTION),
    ],
)
def test_a_follow_up_is_never_kept_as_a_fragment(talk, server, follow_up, reply, kept_as):
    server.will_say(FRENCH, reply)
    say(talk, "Who is French?", Ask(follow_up), "<next>")
    assert questions(talk) == [kept_as]
    assert "Question: the whole question" in server.requests[1].text
    assert talk.memory.entries[0].misfit(talk.workspace) is None


def test_nor_is_a_value_copied_from_a_probe_or_an_earlier_answer(talk, server):
    look = "```probe\nSELECT avg(total) FROM orders\n```"
    theirs = "SELECT id FROM customers WHERE name = 'Bolt'"
    server.will_say(look, fenced("SELECT count(*) FROM orders WHERE total > 20"), FRENCH)
    server.will_say(fenced(theirs, "Question: What is the French customer's id?"))
    say(
        talk, "How many orders are above average?", "<next>", "Who is French?", Ask("Id?"), "<next>"
    )
    assert [entry.replay for entry in talk.memory.entries] == [False, False]


def test_a_rejected_answer_does_not_come_back(talk, server, later):
    server.always_says(COUNT)
    say(talk, QUESTION, "<next>")
    say(later(), QUESTION, "that is wrong", "<end>")
    assert later().ask(QUESTION).tier == "swift"


def test_a_rule_that_came_after_the_query_is_not_taken_as_obeyed(talk, server, later):
    server.always_says(COUNT)
    say(talk, QUESTION)
    talk.memory.add_rule("orders exclude gifts")
    say(talk, "<next>")
    assert later().ask(QUESTION).tier == "swift"


def test_sql_that_fails_on_todays_rows_is_worked_out_afresh(talk, server):
    talk.memory.remember(Entry(QUESTION, "SELECT json(name) FROM customers"))
    server.will_say(COUNT)
    assert talk.ask(QUESTION).rows == [(4,)]


def test_private_mode_uses_only_what_was_written_in_private(talk, server, shop_file):
    def private():
        return Conversation(Workspace.open(shop_file, private=True), server.model())

    talk.memory.remember(Entry(QUESTION, "SELECT count(*) FROM customers WHERE name = 'Bolt'"))
    server.will_say(COUNT)
    say(private(), QUESTION, "<next>")
    assert "Bolt" not in server.all_sent
    assert private().ask(QUESTION).tier == "memory"


def test_a_correction_is_remembered_and_shown(talk, server, later):
    server.will_say(COUNT, fenced("SELECT count(*) FROM orders WHERE total > 5"))
    say(talk, QUESTION, "leave out the tiny ones", "<next>")
    answer = later().ask(QUESTION)
    assert answer.rows == [(3,)]
    assert answer.assumptions == ("your feedback then: leave out the tiny ones",)


@pytest.mark.parametrize("rejection", ["count customers instead", "<retry>"])
def test_a_remembered_answer_can_be_turned_down_and_replaced(talk, server, later, rejection):
    server.will_say(COUNT, fenced("SELECT count(*) FROM customers"))
    say(talk, QUESTION, "<next>")
    say(later(), QUESTION, rejection, "<next>")
    assert later().ask(QUESTION).rows == [(3,)]
    assert (questions(talk), len(server.critic_requests)) == ([QUESTION], 1)


@pytest.mark.parametrize(
    ("question", "condition", "replayed"),
    [
        ("Orders last month?", "substr(day, 6, 2) = '11'", False),
        ("Orders in the past 30 days?", "id > 0", False),
        ("Orders YTD?", "id > 0", False),
        ("Bestellungen im Vormonat?", "day >= '2026-11-01'", False),
        ("Orders in March?", "day LIKE '2024-03%'", False),
        ("Late orders?", "day < date('now')", False),
        ("Growth on the same month of 2025?", "day LIKE '2026-11%'", False),
        ("Orders since Monday?", "id > 0", False),
        ("Commandes ce mois-ci ?", "strftime('%m', day) = '12'", False),
        ("Orders in March 2026?", "day >= '2026-03-01' AND day < '2026-04-01'", True),
        ("Orders in 2024?", "day >= '2024-01-01' AND day < '2025-01-01'", True),
        ("Orders by last name?", "total > 10", True),
    ],
)
def test_what_depends_on_today_is_asked_afresh(talk, server, later, question, condition, replayed):
    talk.effort = "fast"
    server.always_says(fenced(f"SELECT count(*) FROM orders WHERE {condition}"))
    say(talk, question, "<next>")
    assert questions(talk) == [question]
    assert later().ask(question).tier == ("memory" if replayed else "swift")


def test_the_most_similar_answers_are_examples(talk, server):
    for place, question in enumerate(["Revenue by country", "Revenue by month", "List the staff"]):
        talk.memory.remember(Entry(question, f"SELECT {place} AS marker FROM orders"))
    server.will_say(COUNT)
    talk.ask("Revenue for each of the countries")
    shown = server.requests[0].text
    assert 0 < shown.index("SELECT 0 AS marker") < shown.index("SELECT 1 AS marker")
    assert "staff" not in shown


def test_what_no_longer_fits_the_schema_is_set_aside_not_lost(talk, server, later, shop_file):
    server.will_say(fenced('SELECT sum("total") AS marker FROM orders'), COUNT)
    say(talk, "Revenue?", "<next>")
    run_elsewhere(shop_file, "sqlite", "ALTER TABLE orders RENAME total TO amount")
    again, notices = later(), []
    list(again.send("Revenue?", notices.append))
    assert again.answer.tier == "swift"
    assert "was not used" in notices[0].text
    assert "marker" not in server.requests[1].text
    run_elsewhere(shop_file, "sqlite", "ALTER TABLE orders RENAME amount TO total")
    assert later().ask("Revenue?").rows == [(80,)]


def test_an_entry_that_would_write_is_set_aside(talk, server):
    talk.memory.remember(Entry(QUESTION, "DELETE FROM orders"))
    server.will_say(COUNT)
    assert talk.ask(QUESTION).rows == [(4,)]


def test_rules_reach_every_role_and_outdate_earlier_answers(talk, server, later):
    server.will_say(COUNT, *[fenced("SELEC")] * 3, COUNT)
    say(talk, QUESTION, "<next>")
    talk.memory.add_rule("orders exclude gifts")
    assert later().ask(QUESTION).tier == "sage"
    assert all(
        "- orders exclude gifts" in r.text for r in server.requests[1:] + server.critic_requests
    )
    talk.memory.forget("orders exclude gifts")
    assert later().ask(QUESTION).tier == "memory"


def test_an_answer_is_kept_on_screen_when_memory_cannot_be_written(shop, server, tmp_path):
    (tmp_path / "file").touch()
    talk = Conversation(shop, server.model(), memory=tmp_path / "file" / "memory.toml")
    server.will_say(COUNT)
    say(talk, QUESTION, "<next>")
    assert talk.answer.rows == [(4,)]
    assert "cannot be written" in talk.state.current.memory_note


class TestFile:
    @pytest.fixture
    def memory(self, tmp_path):
        return Memory(shutil.copy(FIXTURE, tmp_path))

    def test_version_1_opens_whole(self, shop, memory):
        assert memory.rules == ("revenue excludes refunds",)
        assert [entry.replay for entry in memory.entries] == [True, False]
        answer = Conversation(shop, memory=memory.path).ask(QUESTION)
        assert (answer.rows, answer.text) == ([(4,)], "Counts the orders.")
        assert answer.assumptions == ("every order counts", "your feedback then: all of them")

    def test_version_2_opens_whole(self, tmp_path, meadow):
        kept = shutil.copy(FIXTURE.with_name("memory-v2.toml"), tmp_path)
        (tmp_path / "march.csv").write_text("day,amount\n01/02/2024,5\n")
        sql = "SELECT month(day) FROM march"
        ran = meadow("sql", tmp_path / "march.csv", sql, "--memory", kept, "--format", "json")
        assert (ran.json["rows"], Memory(kept).rules) == ([[2]], ("amounts are in euros",))

    def test_a_change_keeps_the_comments_and_the_rest(self, memory):
        memory.add_rule("a year starts in April")
        memory.remember(Entry("New?", "SELECT 1"))
        memory.remember(Entry(QUESTION, "SELECT 2"))
        assert "# An example" in memory.export()
        memory.forget(memory.entries[1].id)
        assert [entry.sql for entry in memory.entries] == ["SELECT 2", "SELECT 1"]
        assert len(memory.rules) == 2
        for comment in ("# The sales team", "# agreed with finance", "# Checked against"):
            assert comment in memory.export()

    @settings(max_examples=30)
    @given(
        st.lists(
            st.text().map(str.strip).filter(bool) | st.just("\x1b\\e'''\"\"\"\r\n#"), min_size=3
        )
    )
    def test_any_text_survives(self, tmp_path_factory, texts):
        memory = Memory(tmp_path_factory.mktemp("any") / "m.toml")
        entry = Entry(texts[0], texts[1], texts[2], tuple(dict.fromkeys(texts)))
        memory.remember(entry)
        for text in texts[:3]:
            memory.add_rule(text)
        assert Memory(memory.path).entries == (entry,)
        assert Memory(memory.path).rules == tuple(dict.fromkeys(texts[:3]))

    def test_writers_at_once_lose_nothing(self, memory):
        writers = [
            threading.Thread(target=Memory(memory.path).add_rule, args=[f"rule {n}"])
            for n in range(8)
        ]
        for writer in writers:
            writer.start()
        for writer in writers:
            writer.join()
        assert len(memory.rules) == 9

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ("<<<<<<< HEAD\n", "line 1"),
            ("version = 4", "Upgrade Meadow"),
            ("rule = []", "has the key rule"),
            ("rules = 'one'", "list of texts"),
            ("[[answers]]\nquestion = 'x'", "answer 1 needs both"),
            ("[[answers]]\nquestion = 'x'\nsql = 1", "sql in answer 1"),
        ],
    )
    def test_a_faulty_file_is_named_and_left_alone(self, shop, memory, text, cause):
        memory.path.write_text(text)
        with pytest.raises(MeadowError, match=f"{cause}.*--no-memory"):
            Conversation(shop, memory=memory.path)
        with pytest.raises(MeadowError, match=cause):
            memory.add_rule("new")
        assert memory.path.read_text() == text
