"""Swift, Feedback and Sage. Every model reply here is scripted."""

import json
import threading

import pytest

from meadow_agents import Agent, Conversation, Critic, events
from meadow_agents.engine.commands import Order, Solve
from meadow_agents.memory.examples import BUNDLED
from meadow_data import MeadowError, Workspace
from tests.scripted import Partial, Refusal, fenced, plan, program, scored

COUNT = fenced("SELECT count(*) FROM orders")
INFLATED = fenced("SELECT sum(abs(c.id)) FROM customers c JOIN orders o ON o.customer_id = c.id")
STAND_BY = "Stand by: it is meant."
BROKEN = program("print(1 / 0)")


def prints(*values):
    return [program(f"print({value!r})") for value in values]


def roles(talk):
    return " ".join(call.role for call in talk.state.current.calls)


def branches(talk):
    return [(c.purpose, c.phase) for c in talk.state.current.chats if c.kind == "branch"]


@pytest.fixture
def solver(tiers):
    return Conversation(None, **tiers)


@pytest.fixture
def talk(shop, tiers):
    return Conversation(shop, **tiers)


class TestLoop:
    def test_accepted_at_once(self, solver, server):
        server.will_say("Count them.\n" + program("print(' ', 'My strawberry is red.'.count('r'))"))
        server.critic_will_say(8)
        answer = solver.solve("How many letters r are in 'My strawberry is red.'?")
        assert (answer.text, answer.confirmed, answer.tier) == ("4", True, "swift")
        assert (answer.grade.score, answer.explanation) == (8, "Count them.")
        assert {role: spent.calls for role, spent in answer.usage_by_role.items()} == {
            "swift": 1,
            "feedback": 1,
        }
        [seen] = server.critic_requests
        assert seen.body["model"] == "feedback"
        for part in ("How many letters r", ".count('r')", "It gave:\n```text\n4\n"):
            assert part in seen.text

    def test_improved_by_critique(self, solver, server):
        server.will_say(*prints("9.11", "9.9"))
        server.critic_will_say(scored(7, "Those are not versions."), 9)
        answer = solver.solve("9.9 or 9.11, which is bigger?")
        assert (answer.text, answer.confirmed, answer.tier) == ("9.9", True, "swift")
        assert "7/10. Those are not versions." in server.requests[1].text
        assert branches(solver) == [("rethink", "done")]

    def test_two_rounds_without_a_better_score_go_to_sage(self, solver, server):
        server.will_say(*prints("one", "two", "three", "four", "right"))
        server.critic_will_say(*(scored(s, f"Fault {n}.") for n, s in enumerate([3, 5, 5, 4])), 10)
        answer = solver.solve("?")
        assert (answer.text, answer.confirmed, answer.tier) == ("right", True, "sage")
        assert roles(solver) == "swift feedback " * 4 + "sage feedback"
        assert branches(solver) == [("rethink", "failed"), ("takeover", "done")]
        told = server.requests[-1]
        assert told.body["model"] == "sage"
        for number, printed in enumerate(["one", "two", "three", "four"]):
            assert f"print('{printed}')" in told.text
            assert f"```text\n{printed}\n" in told.text
            assert f"Fault {number}." in told.text

    @pytest.mark.parametrize(("options", "rounds"), [({}, 5), ({"max_iterations": 1}, 1)])
    def test_rising_scores_go_to_sage_after_the_last_round(self, tiers, server, options, rounds):
        server.always_says(*prints(1))
        server.critic_will_say(*range(1, rounds + 1))
        talk = Conversation(None, **tiers, **options)
        assert talk.solve("?").tier == "sage"
        assert roles(talk) == "swift feedback " * rounds + "sage feedback"

    def test_the_threshold_is_the_users(self, tiers, server):
        server.always_says(*prints(1))
        server.critic_will_say(6)
        assert Conversation(None, **tiers, reward_threshold=6).solve("?").usage.calls == 2

    def test_code_errors_are_repaired_and_then_go_to_sage(self, solver, server):
        server.will_say(BROKEN, "I think it is 2.", program("x = 2"), BROKEN, *prints(2))
        answer = solver.solve("?")
        assert (answer.text, answer.tier, answer.confirmed) == ("2", "sage", True)
        assert roles(solver) == "swift swift swift sage sage feedback"
        for error in ("ZeroDivisionError", "holds no Python", "gave nothing"):
            assert error in server.requests[3].text

    def test_each_round_has_repairs_of_its_own(self, solver, server):
        server.will_say(*[BROKEN, BROKEN, *prints(1)] * 3)
        server.critic_will_say(2, 3, 9)
        assert solver.solve("?").tier == "swift"

    def test_an_unreadable_score_is_asked_for_again(self, solver, server):
        server.will_say(*prints(1))
        server.critic_will_say("Splendid!", 9)
        assert solver.solve("?").confirmed
        assert "no readable score" in server.critic_requests[1].text

    @pytest.mark.parametrize(
        ("reply", "cause"),
        [("Score: 95", "no score from 1 to 10"), (Refusal(401, "no"), "--feedback-api-key")],
    )
    def test_no_score_is_never_a_pass(self, solver, server, reply, cause):
        server.will_say(*prints("swift's", "sage's"))
        server.critic_will_say(*[reply] * 4)
        answer = solver.solve("?")
        assert (answer.status, answer.text, answer.confirmed) == ("ok", "sage's", False)
        assert answer.grade.score is None
        assert cause in answer.findings[0].message

    @pytest.mark.parametrize(("sage_score", "shown"), [(5, "b"), (6, "sage"), (7, "sage")])
    def test_when_sage_fails_too_the_best_is_shown(self, solver, server, sage_score, shown):
        server.will_say(*prints("a", "b", "c", "d", "sage"))
        server.critic_will_say(2, 6, 3, 4, sage_score)
        answer = solver.solve("?")
        assert (answer.status, answer.text, answer.confirmed) == ("ok", shown, False)
        assert answer.tier == ("sage" if shown == "sage" else "swift")
        assert answer.findings[0].message == (
            f"Unconfirmed: a second look gave this {max(sage_score, 6)}/10. Checked. "
            "It is the best of 5 attempts."
        )

    @pytest.mark.parametrize(
        ("sage", "cause"), [(BROKEN, "ZeroDiv"), (Refusal(404, "?"), "--sage-model")]
    )
    def test_when_sage_gives_nothing_swifts_attempt_stands(self, tiers, server, sage, cause):
        server.will_say(*prints("swift's"))
        server.always_says(sage)
        server.critic_will_say(4)
        answer = Conversation(None, **tiers, max_iterations=1).solve("?")
        assert (answer.text, answer.confirmed) == ("swift's", False)
        assert cause in answer.findings[0].message

    def test_when_nothing_runs_it_is_a_failure(self, solver, server):
        server.will_say(BROKEN, BROKEN, BROKEN, Refusal(401, "no"))
        answer = solver.solve("?")
        assert (answer.status, answer.needs_setup) == ("failed", True)
        assert "ZeroDivisionError" in answer.error
        assert "--sage-api-key" in answer.error

    @pytest.mark.parametrize("calls", [1, 2, 3, 4])
    def test_the_cap_on_calls_ends_it_with_the_best_so_far(self, tiers, server, calls):
        server.always_says(*prints("first"))
        server.will_say(*prints("first", "second"))
        server.critic_will_say(5, 4)
        answer = Conversation(None, **tiers, max_calls=calls).solve("?")
        assert (answer.text, answer.confirmed, answer.usage.calls) == ("first", False, calls)
        assert "--max-calls" in answer.findings[0].message

    def test_so_does_the_spending_cap(self, server):
        server.always_says(*prints(1))
        server.critic_will_say(5)
        answer = Conversation(None, server.model("openai/gpt-4o"), max_cost=0.005).solve("?")
        assert (answer.confirmed, answer.usage.calls) == (False, 2)
        assert "spending cap of $0.005" in answer.findings[0].message
        assert answer.usage_by_role["feedback"].cost == pytest.approx(answer.usage.cost / 2)

    @pytest.mark.parametrize("role", ["swift", "feedback", "sage"])
    def test_cancel_in_mid_flight(self, tiers, server, role):
        stall = Partial("Hm", "stall")
        server.will_say(*prints(1), *([stall] if role != "feedback" else []))
        server.critic_will_say(stall if role == "feedback" else 3)
        talk = Conversation(None, **tiers, max_iterations=1 if role == "sage" else 5)
        threading.Thread(target=lambda: server.stalled.wait(60) and talk.cancel()).start()
        answer = talk.solve("?")
        assert (answer.status, answer.error) == ("failed", "Cancelled.")
        server.will_say(*prints(2))
        assert talk.solve("Another").text == "2"

    def test_nothing_leaks_into_the_next_problem(self, solver, server):
        server.will_say(program("kept = 'zebra'\nprint(kept)"), *prints(2, 3, 4))
        server.critic_will_say(*[scored(2, "Quagga.")] * 4)
        solver.solve("About okapis")
        server.will_say(program("print(kept)"), *prints(5))
        answer = solver.solve("Something else")
        assert (answer.text, answer.confirmed, roles(solver)) == ("5", True, "swift swift feedback")
        later = server.requests[-1].text + server.critic_requests[-1].text
        assert "NameError" in later
        assert not any(word in later for word in ("zebra", "Quagga", "okapis"))

    def test_start_with_sage(self, shop, tiers, server):
        talk = Conversation(shop, **tiers, start_with_sage=True, effort="fast")
        server.will_say(*prints(1), COUNT)
        server.critic_will_say(3)
        assert (talk.solve("?").confirmed, roles(talk)) == (False, "sage feedback")
        assert (talk.ask("How many?").tier, roles(talk)) == ("sage", "sage")

    def test_any_prefix_of_the_events_resumes_to_the_same_answer(self, solver, tiers, server):
        server.will_say(BROKEN, *prints("a", "b", "c", "d"))
        server.critic_will_say(5, 4, 3, 2)
        answer = solver.solve("?")
        for count in range(1, len(solver.events) + 1):
            resumed = Conversation(None, **tiers)
            resumed.replay(solver.events[:count])
            list(resumed.send(Order.CONTINUE))
            assert (resumed.answer.text, resumed.answer.findings) == ("a", answer.findings)


class TestEffort:
    def test_a_clean_answer_costs_one_call(self, talk, server):
        server.will_say(COUNT)
        answer = talk.ask("How many orders?")
        assert (answer.tier, answer.grade, roles(talk)) == ("swift", None, "swift")

    def test_a_repair_that_works_is_no_doubt(self, talk, server):
        server.will_say(INFLATED, fenced("SELEC"), COUNT)
        assert (talk.ask("?").confirmed, roles(talk)) == (True, "swift swift swift")

    def test_a_warning_that_stands_calls_the_critic(self, talk, server):
        server.will_say(INFLATED, STAND_BY, fenced("SELECT sum(abs(id)) FROM customers"))
        server.critic_will_say(2, 9)
        answer = talk.ask("Sum of ids?")
        assert (answer.rows, answer.confirmed, answer.findings) == ([(6,)], True, ())
        for part in ("sum(abs(c.id))", "\n7\n", "repeats", "kept its query", "# Database"):
            assert part in server.critic_requests[0].text

    def test_the_critic_cannot_clear_a_warning(self, talk, server):
        server.will_say(INFLATED, STAND_BY)
        answer = talk.ask("Sum of ids?")
        assert (answer.grade.score, answer.confirmed) == (9, False)

    def test_repairs_used_up_call_sage(self, talk, server):
        server.will_say(*(fenced(f"SELEC {n}") for n in range(3)), COUNT)
        answer = talk.ask("How many orders?")
        assert (answer.rows, answer.tier, answer.confirmed) == ([(4,)], "sage", True)
        assert all(f"SELEC {n}" in server.requests[3].text for n in range(3))
        assert len(list(talk.workspace.views)) == 1

    def test_so_does_a_planner_that_cannot_plan(self, talk, server):
        server.will_say(*[plan("[nobody] Do it.")] * 3, plan("[sql] Count."), COUNT)
        assert talk.ask("How many orders?").rows == [(4,)]
        assert roles(talk) == "swift swift swift sage swift"

    @pytest.mark.parametrize("rejection", ["count them all", "<retry>"])
    def test_a_rejection_calls_the_critic_for_that_question_only(self, talk, server, rejection):
        server.always_says(COUNT)
        for text in ("How many orders?", rejection):
            list(talk.send(text))
        assert roles(talk) == "swift swift feedback"
        assert rejection == "<retry>" or rejection in server.critic_requests[0].text
        assert talk.ask("Another question").usage.calls == 1

    def test_the_users_own_sql_is_not_graded(self, talk, server):
        server.will_say(COUNT)
        for text in ("How many?", "SELECT count(*) FROM customers"):
            list(talk.send(text))
        assert (talk.answer.tier, roles(talk)) == ("user", "swift")

    def test_sage_may_find_that_the_data_cannot_answer(self, shop, tiers, server):
        server.will_say(fenced("SELECT 42"), "Cannot answer: no profits", "Cannot answer: truly")
        server.critic_will_say(1)
        answer = Conversation(shop, **tiers).ask("Profit?")
        assert (answer.status, answer.error) == ("failed", "The data cannot answer this: truly")

    def test_an_unconfirmed_step_taints_what_is_built_on_it(self, shop, tiers, server):
        first = INFLATED + "\nView: total"
        steps = plan("[sql] Total.", "[sql] Show {step1}.")
        server.will_say(steps, first, STAND_BY, first, fenced("SELECT * FROM total"))
        server.critic_will_say(3, 3)
        answer = Conversation(shop, **tiers, max_iterations=1).ask("?")
        assert not answer.confirmed
        assert "critic" in [finding.rule for finding in answer.findings]
        assert len(server.critic_requests) == 2

    def test_fast_never_calls_the_critic_or_sage(self, talk, server):
        talk.effort = "fast"
        server.will_say(INFLATED, STAND_BY, COUNT, *[fenced("SELEC")] * 3)
        for text in ("?", "no"):
            list(talk.send(text))
        assert talk.ask("Another").status == "failed"
        assert {call.role for past in talk.state.exchanges for call in past.calls} == {"swift"}

    def test_an_agent_of_ones_own_can_have_the_loop(self, shop, tiers, server):
        class Poet(Agent):
            name, description, executors = "poet", "rhymes", (Critic(),)

            def generate_reply(self, turn):
                return turn.ask_model("Rhyme.")

        server.will_say(plan("[poet] Rhyme."), "cat, dog", "cat, hat")
        server.critic_will_say(2, 9)
        talk = Conversation(shop, **tiers, agents=[Poet()], effort="careful")
        assert talk.ask("A rhyme?").text == "cat, hat"

    def test_a_wrong_setting_is_named(self, shop):
        with pytest.raises(MeadowError, match="fast, auto or careful"):
            Conversation(shop, effort="hard")


def by_country(select, description):
    return fenced(f"SELECT {select} FROM customers GROUP BY country", f"Description: {description}")


class TestCareful:
    @pytest.fixture
    def talk(self, shop, tiers):
        return Conversation(shop, **tiers, effort="careful", candidates=5)

    def test_results_are_grouped_whatever_their_form(self, talk, server):
        server.will_say(
            by_country("country, max(id)", "Takes the highest id."),
            by_country("country, count(*) AS n", "Counts."),
            by_country("count(id) * 1.0, country", "Counts."),
            fenced("SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 1 DESC"),
            fenced("SELEC"),
        )
        answer = talk.ask("Customers by country?")
        assert [reading.votes for reading in answer.readings] == [3, 1]
        assert any({"USA", 2} <= set(row) for row in answer.rows)
        assert answer.findings[-1].message == (
            "3 of 5 attempts gave this result. 1 gave another. 1 gave none."
        )
        assert (answer.confirmed, roles(talk)) == (True, "swift " * 5 + "feedback")
        assert "Takes the highest id." in server.critic_requests[0].text
        assert [request.body["temperature"] for request in server.requests] == [0, *[0.8] * 4]

    def test_the_candidates_are_asked_at_once_and_cached_apart(self, talk, shop, tiers, server):
        together = threading.Barrier(4, timeout=60)
        server.will_say(COUNT)
        server.always_says(lambda _: fenced(f"SELECT count(*) + {together.wait()} FROM orders"))
        first = talk.ask("?")
        assert [reading.votes for reading in first.readings] == [2, 1, 1, 1]
        assert not first.confirmed
        fresh = Workspace.open(shop.source.removeprefix("file://"))
        again = Conversation(fresh, **tiers, effort="careful", candidates=5).ask("?")
        assert [reading.votes for reading in again.readings] == [2, 1, 1, 1]
        assert again.usage_by_role["swift"].calls == 0

    @pytest.mark.parametrize(
        ("odd", "usual"),
        [
            (fenced("SELECT name FROM customers"), fenced("SELECT name, id FROM customers")),
            (
                fenced("SELECT id FROM orders ORDER BY id"),
                fenced("SELECT id FROM orders ORDER BY id DESC"),
            ),
            (
                fenced("SELECT max(id) lo, min(id) hi FROM orders"),
                fenced("SELECT min(id) lo, max(id) hi FROM orders"),
            ),
            tuple(program(f"publish(query('SELECT id FROM orders'))\nprint({n})") for n in (1, 2)),
        ],
    )
    def test_what_changes_the_answer_is_another_reading(self, talk, server, odd, usual):
        server.will_say(odd)
        server.always_says(usual)
        answer = talk.ask("?")
        assert [reading.votes for reading in answer.readings] == [4, 1]
        assert (answer.sql or answer.code) in usual

    def test_the_commonest_order_is_shown(self, talk, server):
        server.will_say(fenced("SELECT total FROM orders"))
        server.always_says(fenced("SELECT total FROM orders ORDER BY 1"))
        assert talk.ask("?").rows == [(5,), (10,), (20,), (45,)]

    def test_a_verdict_and_a_split_vote_stay_with_their_code(self, shop, tiers, server):
        first, second = (fenced(f"SELECT count(*) + {n} FROM orders") for n in (1, 2))
        server.will_say(first, second, first, first, second, first)
        server.critic_will_say(5, 9, 2, 2)
        options = {"effort": "careful", "candidates": 2, "cache": False}
        assert not Conversation(shop, **tiers, **options).ask("?").confirmed
        talk = Conversation(shop, **tiers, **options, max_iterations=1)
        outcomes = [
            (list(talk.send(text)), talk.answer.confirmed)[1] for text in ("?", "<2>", "<1>")
        ]
        assert outcomes == [False, True, False]

    def test_agreement_offers_no_choice(self, talk, server):
        server.always_says(COUNT)
        answer = talk.ask("?")
        assert (answer.readings, answer.confirmed) == ((), True)
        with pytest.raises(MeadowError, match="no reading 2"):
            talk.send("<2>")

    def test_the_user_chooses_a_reading(self, talk, server):
        server.will_say(fenced("SELECT count(*) FROM customers", "View: people"))
        server.always_says(COUNT)
        list(talk.send("How many?"))
        assert talk.answer.rows == [(4,)]
        assert list(talk.send("<2>"))[-1] == events.InputNeeded("answer")
        assert (talk.answer.rows, talk.answer.usage.calls) == ([(3,)], 6)
        assert talk.workspace.run("SELECT * FROM people").rows == [(3,)]
        assert len(talk.workspace.views) == 1
        list(talk.send("<1>"))
        assert talk.answer.rows == [(4,)]

    def test_long_results_are_compared_past_what_is_shown(self, shop, tiers, server):
        server.will_say(*(fenced(f"SELECT id FROM orders WHERE id < {n}") for n in (4, 5, 9)))
        talk = Conversation(shop, **tiers, effort="careful", candidates=3, max_rows=2)
        assert [reading.votes for reading in talk.ask("?").readings] == [2, 1]

    def test_candidates_stay_within_the_cap(self, shop, tiers, server):
        server.always_says(COUNT)
        answer = Conversation(shop, **tiers, effort="careful", max_calls=4).ask("?")
        assert (answer.usage.calls, answer.confirmed, answer.rows) == (4, False, [(4,)])

    def test_cancel_stops_them_all(self, talk, server):
        server.will_say(COUNT)
        server.always_says(Partial("Hm", "stall"))
        threading.Thread(target=lambda: server.stalled.wait(60) and talk.cancel()).start()
        assert talk.ask("?").error == "Cancelled."

    def test_problems_are_voted_on_too(self, talk, server):
        server.will_say(*prints(3, 4, 4.0, "4", 5))
        assert float(talk.solve("?").text) == 4


class TestProblems:
    def test_a_problem_and_a_question_see_nothing_of_each_other(self, talk, server):
        server.will_say(COUNT + "\nView: tally", *prints("Canberra"), COUNT)
        talk.ask("How many orders?")
        list(talk.send(Solve("The capital of Australia?")))
        assert talk.answer.text == "Canberra"
        talk.ask("And in all?")
        assert not any(word in server.requests[1].text for word in ("orders", "tally"))
        assert "Australia" not in server.requests[2].text

    def test_an_answer_that_stays_in_words_goes_to_the_critic(self, solver, server):
        server.always_says("Paris.")
        answer = solver.solve("The capital of France?")
        assert (answer.text, answer.code, roles(solver)) == ("Paris.", None, "swift swift feedback")

    def test_a_problem_cannot_read_the_data(self, talk, server):
        server.will_say(program("print(query('SELECT 1'))"), *prints(1))
        talk.solve("?")
        assert "NameError" in server.requests[1].text

    def test_the_most_similar_worked_examples_are_shown(self, tiers, server, tmp_path):
        file = tmp_path / "worked.jsonl"
        file.write_text(
            '{"question": "A train covers 90 km in an hour. Its speed?", "answer": "Divide."}\n\n'
            '{"problem": "Factor the polynomial.", "solution": "Find roots.", "code": "print(7)"}\n'
        )
        server.will_say(*prints(1))
        Conversation(None, **tiers, examples=file).solve("What speed must a train keep?")
        assert "Divide." in server.requests[0].text
        assert "polynomial" not in server.requests[0].text + server.critic_requests[0].text

    def test_the_bundled_examples_print_their_answers(self, solver, server):
        for example in map(json.loads, BUNDLED.read_text().splitlines()):
            server.will_say(program(example["code"]))
            assert solver.solve(example["problem"]).text == example["answer"]
            assert example["solution"] in server.requests[-1].text
