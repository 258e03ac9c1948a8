"""Code never changes what a query means, and says when it is unsure. Replies are scripted."""

import pytest

from meadow_agents import Conversation
from tests.scripted import Likely, Refusal, fenced

SMALL, LARGE = "openai/coder-2b", "openai/scripted"
CREW = """
CREATE TABLE crew (
  id INTEGER PRIMARY KEY, first_name TEXT, last_name TEXT, county TEXT, planned_hours INTEGER
);
INSERT INTO crew VALUES
  (1, 'Ada', 'James', 'Kent', 14), (2, 'Bo', 'Reed', 'Kent', 30), (3, 'Cy', 'Moss', 'Fife', 5);
CREATE TABLE boats (id INTEGER PRIMARY KEY, price INTEGER);
INSERT INTO boats VALUES (1, 90), (2, 40), (3, 70);
"""
JAMES = "SELECT count(*) FROM crew WHERE first_name = 'James'"
CHEAPEST = "SELECT id FROM boats ORDER BY price LIMIT 1"
DEAREST = "SELECT id FROM boats ORDER BY price DESC LIMIT 1"
COUNT = "SELECT count(*) FROM crew"
IN_KENT = "SELECT first_name FROM crew WHERE county = 'Kent'"


@pytest.fixture
def talk_to(open_database, server):
    crew = open_database("sqlite", CREW)
    return lambda name, **options: Conversation(crew, server.model(name), **options)


def rules(answer):
    return [finding.rule for finding in answer.findings]


@pytest.mark.parametrize("model", [SMALL, LARGE])
class TestAModelThatKeepsItsQuery:
    @pytest.mark.parametrize(
        ("question", "sql", "rows"),
        [
            ("Which boat is the most affordable?", CHEAPEST, [(2,)]),
            ("Which boat has the highest price?", CHEAPEST, [(2,)]),
            ("How many of the crew have the first name James?", JAMES, [(0,)]),
            ("Full dozens of Ada's hours?", "SELECT planned_hours / 12 FROM crew LIMIT 1", [(1,)]),
            ("Each county of the crew", "SELECT county FROM crew", [("Kent",)] * 2 + [("Fife",)]),
        ],
    )
    def test_gets_its_own_rows(self, talk_to, server, model, question, sql, rows):
        server.always_says(fenced(sql))
        answer = talk_to(model).ask(question)
        assert (answer.sql, answer.rows) == (sql, rows)

    @pytest.mark.parametrize("sql", ["SELECT sum(hours) FROM crew", "SELECT country FROM crew"])
    def test_never_has_a_near_name_confirmed(self, talk_to, server, model, sql):
        server.always_says(fenced(sql))
        answer = talk_to(model).ask("What do we have for the crew?")
        assert (answer.status, answer.confirmed) == ("ok", False)
        assert "no such column" in answer.findings[0].message

    def test_is_asked_once_about_a_doubt_which_then_is_a_note(self, talk_to, server, model):
        server.always_says(fenced(CHEAPEST))
        answer = talk_to(model).ask("Which boat has the highest price?")
        assert (answer.confirmed, answer.usage.calls) == (True, 2)
        assert "question_mismatch" in rules(answer)
        assert "lowest price first" in server.requests[1].text
        assert DEAREST not in server.all_sent

    def test_has_a_lost_filter_doubted(self, talk_to, server, model):
        talk = talk_to(model)
        server.will_say(fenced(IN_KENT))
        talk.ask("Who of the crew is from Kent?")
        server.always_says(fenced("SELECT sum(planned_hours) FROM crew"))
        answer = talk.ask("Planned hours in all?")
        assert "kept only rows where county = 'Kent'" in str(answer.findings)


class TestCandidates:
    @pytest.mark.parametrize("model", [SMALL, LARGE])
    def test_a_model_may_take_the_one_for_its_failed_query(self, talk_to, server, model):
        taken = "SELECT sum(planned_hours) FROM crew"
        server.will_say(fenced("SELECT sum(hours) FROM crew"), fenced(taken))
        answer = talk_to(model).ask("How many planned hours has the crew?")
        assert (answer.rows, answer.confirmed) == ([(49,)], True)
        assert "planned_hours" in server.requests[1].body["messages"][-1]["content"] + str(
            server.requests[1].body["messages"][-2]
        )

    def test_a_choice_that_holds_in_both_orders_takes_it_unconfirmed(self, talk_to, server):
        server.will_say(fenced(JAMES), " 2", " 1")
        answer = talk_to(SMALL).ask("How many of the crew are called James?")
        assert (answer.rows, "last_name" in answer.assumptions[0]) == ([(1,)], True)
        assert not answer.confirmed
        assert [reading.reply.result.rows for reading in answer.readings] == [[(1,)], [(0,)]]

    @pytest.mark.parametrize("choices", [[" 1"], [" 2", " 2"], [" maybe"]])
    def test_any_other_leaves_both_readings_on_offer(self, talk_to, server, choices):
        server.will_say(fenced(JAMES), *choices, fenced(JAMES))
        answer = talk_to(SMALL).ask("How many of the crew are called James?")
        assert (answer.rows, answer.confirmed) == ([(0,)], False)
        assert [reading.reply.result.rows for reading in answer.readings] == [[(0,)], [(1,)]]


class TestDoubts:
    def test_a_large_model_may_change_its_query(self, talk_to, server):
        server.will_say(fenced(CHEAPEST), fenced(DEAREST))
        answer = talk_to(LARGE).ask("Which boat has the highest price?")
        assert (answer.rows, answer.confirmed, rules(answer)) == ([(1,)], True, [])

    def test_one_that_gets_no_reply_stays_a_note(self, talk_to, server):
        server.will_say(fenced(CHEAPEST), Refusal(400, "no"))
        answer = talk_to(LARGE).ask("Which boat has the highest price?")
        assert (answer.rows, answer.confirmed) == ([(2,)], True)

    def test_a_small_model_that_changes_its_mind_is_unsure(self, talk_to, server):
        server.will_say(fenced(CHEAPEST), fenced(DEAREST))
        answer = talk_to(SMALL).ask("Which boat has the highest price?")
        assert (answer.rows, answer.confirmed, len(answer.readings)) == ([(1,)], False, 2)


class TestConfidence:
    @pytest.mark.parametrize("model", [SMALL, LARGE])
    def test_with_nothing_to_judge_by_there_is_none(self, talk_to, server, model):
        server.will_say(fenced(COUNT))
        answer = talk_to(model).ask("How large is the crew?")
        assert (answer.confidence, answer.confirmed, answer.usage.calls) == (None, True, 1)

    @pytest.mark.parametrize(("model", "logprob"), [(SMALL, -0.1), (LARGE, -3)])
    def test_a_sure_reply_takes_one_call(self, talk_to, server, model, logprob):
        server.will_say(Likely(fenced(COUNT), logprob))
        answer = talk_to(model).ask("How large is the crew?")
        assert (answer.confidence > 0.75, answer.confirmed, answer.usage.calls) == (True, True, 1)

    @pytest.mark.parametrize("model", [SMALL, LARGE])
    def test_an_unsure_answer_is_shown_and_says_why_also_from_the_cache(
        self, talk_to, server, model
    ):
        server.always_says(Likely(fenced(COUNT), -40))
        first, again = (talk_to(model).ask("How large is the crew?") for _ in range(2))
        assert (first.rows, first.confirmed, first.confidence < 0.5) == ([(3,)], False, True)
        assert "unsure of parts" in first.findings[0].message
        assert (again.usage.calls, again.confidence) == (0, first.confidence)

    def test_of_two_tries_the_surer_stands(self, talk_to, server):
        server.will_say(Likely(fenced(f"{COUNT} WHERE id > 1"), -3), Likely(fenced(COUNT), -0.2))
        answer = talk_to(SMALL).ask("How large is the crew?")
        assert (answer.rows, len(answer.readings)) == ([(3,)], 2)

    def test_an_unsure_answer_goes_to_a_larger_model(self, talk_to, server):
        unsure = Likely(fenced(f"{COUNT} WHERE id > 1"), -9)
        server.will_say(unsure, unsure, fenced(COUNT))
        talk = talk_to(SMALL, sage_model=server.model(LARGE))
        answer = talk.ask("How large is the crew?")
        assert (answer.rows, answer.tier, answer.confirmed) == ([(3,)], "sage", True)

    def test_a_server_that_refuses_probabilities_is_asked_without(self, talk_to, server):
        server.will_say(Refusal(403, "You are not allowed to request logprobs"), fenced(COUNT))
        assert talk_to(LARGE).ask("How large is the crew?").confirmed
        assert ["logprobs" in request.body for request in server.requests] == [True, False]

    def test_the_command_shows_it(self, meadow, server, shop_file):
        server.always_says(Likely(fenced("SELECT count(*) FROM orders"), -40))
        flags = [*server.flags(), "--auto-advance", "--instruction=How many orders?"]
        printed = meadow(shop_file, *flags, "--format=json").json
        assert (printed["confirmed"], 0 < printed["confidence"] < 0.5) == (False, True)
        done = meadow(shop_file, *flags)
        assert "? Unsure" in done.out + done.err


class TestWhatAModelIsShown:
    @pytest.fixture
    def race(self, tmp_path):
        lines = [f"Runner {(n * 7) % 25},{n * 3}" for n in range(25)]
        (tmp_path / "race.csv").write_text("\n".join(["name,points", *lines]))
        return tmp_path / "race.csv"

    @pytest.mark.parametrize("model", [SMALL, LARGE])
    def test_a_small_table_whole_and_in_order(self, meadow, server, race, model):
        after = "SELECT * FROM race WHERE rowid = (SELECT rowid FROM race WHERE points = 3) + 1"
        server.always_says(fenced(after))
        asked = ["--auto-advance", "--instruction=Who comes after 3 points?", "--format=json"]
        assert meadow(race, *server.flags(model), *asked).json["rows"] == [["Runner 14", 6]]
        assert "All 25 rows" in server.requests[0].text
        assert "25|Runner 18|72" in server.requests[0].text

    def test_but_no_row_in_private(self, meadow, server, race):
        server.always_says(fenced("SELECT count(*) FROM race"))
        meadow(race, *server.flags(), "--private", "--auto-advance", "--instruction=How many?")
        assert server.requests and "Runner" not in server.all_sent

    def test_a_probe_has_its_count_and_no_sums_and_is_kept_for_a_repair(self, talk_to, server):
        probe = "```probe\nSELECT id, price * 11 FROM boats\n```"
        server.will_say(probe, fenced("SELECT nothing FROM nowhere"), fenced(COUNT))
        talk_to(LARGE).ask("How large is the crew?")
        assert ["990" in request.text for request in server.requests] == [False, True, True]
        assert "2,200" not in server.all_sent and "2200" not in server.all_sent

    def test_a_program_from_the_planner_takes_one_call(self, talk_to, server):
        server.will_say('```python\npublish(query("SELECT count(*) AS n FROM crew"))\n```')
        answer = talk_to(LARGE).ask("Count the crew in Python")
        assert (answer.rows, answer.usage.calls) == ([(3,)], 1)
        assert "numpy" in server.requests[0].text
