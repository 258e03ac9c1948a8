"""The compact style. Replies are scripted, and go on from the start that they are given."""

import json

import pytest

from meadow_agents import Agent, Conversation, Model
from meadow_agents.llm.style import is_small
from meadow_data import MeadowError
from tests.scripted import Partial, fenced

SMALL = "openai/coder-2b"
COUNT = " count(*) FROM customers"
INFLATED = " sum(abs(c.id)) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id"


@pytest.fixture
def talk(shop, server):
    return Conversation(shop, server.model(SMALL))


def asked(request):
    """The last that the user's side says."""
    return [m["content"] for m in request.body["messages"] if m["role"] == "user"][-1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("local", True),
        ("local/models/any.gguf", True),
        ("local/Big-32B-Q4_0.gguf", False),
        ("ollama_chat/llama3.2", True),
        ("ollama_chat/qwen2.5-coder:1.5b", True),
        ("ollama_chat/qwen3:30b-a3b", False),
        ("ollama_chat/mixtral:8x7b", False),
        ("openai/SmolLM2-135M-Instruct", True),
        ("groq/openai/gpt-oss-20b", False),
        ("openai/gpt-5.4-mini", False),
        ("openai/glm-4-long-1m", False),
        ("anthropic/claude-haiku-4-5", False),
    ],
)
def test_the_style_follows_the_models_size_unless_it_is_set(name, expected):
    assert is_small(Model(name)) == expected
    assert is_small(Model(name, prompt_style="full" if expected else "compact")) != expected


def test_an_unknown_style_is_refused():
    with pytest.raises(MeadowError, match="auto, compact or full"):
        Model("local", prompt_style="short")


def test_the_style_is_set_for_each_role(meadow, server, shop_file):
    server.will_say(*[fenced("SELECT nothing FROM nowhere")] * 3, fenced(f"SELECT{COUNT}"))
    flags = [*server.flags(), "--prompt-style=compact", "--sage-model=openai/large"]
    done = meadow(shop_file, *flags, "--auto-advance", "--instruction=Customers?", "--format=json")
    assert (done.json["rows"], done.json["tier"]) == ([[3]], "sage")
    assert ["stop" in request.body for request in server.requests] == [True, True, True, False]


def test_one_call_with_one_form_gives_a_named_and_described_answer(talk, server):
    server.will_say(
        " country, sum(abs(id)) FROM customers WHERE country = 'France' GROUP BY country"
    )
    answer = talk.ask("What is the sum of the ids of customers in france?")
    [request] = server.requests
    assert request.body["messages"][-1] == {"role": "assistant", "content": "```sql\nSELECT"}
    assert (request.body["stop"], request.body["max_tokens"]) == (["\n```\n"], 320)
    assert "customers.country = 'France'" in asked(request)
    assert (answer.rows, answer.confirmed) == ([("France", 2)], True)
    assert "for each country" in answer.text
    assert [view.name for view in talk.workspace.views] == ["sum_id_by_country"]


def test_a_users_own_template_is_not_passed_over(shop, server, tmp_path):
    (tmp_path / "lead_planner.md").write_text("Ahoy. $query_guide")
    server.will_say(fenced(f"SELECT{COUNT}"))
    Conversation(shop, server.model(SMALL), prompts=tmp_path).ask("How many customers?")
    assert "Ahoy." in server.requests[0].text


def test_no_failing_exchange_is_sent_twice_and_no_other_role_is_pretended(talk, server):
    server.always_says(fenced("SELECT weather FROM customers"))
    answer = talk.ask("What is the weather for each customer?")
    assert (answer.status, "weather" in answer.error) == ("failed", True)
    assert len({json.dumps(request.body) for request in server.requests}) == answer.usage.calls == 3
    assert len({request.body["messages"][0]["content"] for request in server.requests}) == 1


def test_a_reply_that_runs_on_is_never_run(talk, server):
    server.will_say(Partial(" name FROM customers", "length"), COUNT)
    assert talk.ask("How many customers?").rows == [(3,)]


def test_a_stand_in_for_what_the_data_lacks_is_unconfirmed(talk, server):
    server.will_say(" weather FROM customers", " country FROM customers")
    answer = talk.ask("What is the weather for each customer?")
    assert (answer.confirmed, answer.usage.calls) == (False, 2)
    assert "nothing called weather" in answer.findings[0].message


def test_a_word_that_the_model_maps_to_a_column_is_stated_unless_that_is_an_id(talk, server):
    server.will_say(
        " sum(total) AS revenue FROM orders", " avg(customer_id) AS avg_tip FROM orders"
    )
    assert talk.ask("What is the revenue of orders?").assumptions == (
        'Took "revenue" to mean total.',
    )
    assert "nothing called tip" in talk.ask("What is the average tip on orders?").error


class TestDoubt:
    def test_a_candidate_that_passes_the_checks_takes_the_place_of_one_that_does_not(
        self, talk, server
    ):
        server.will_say(INFLATED, " sum(abs(id)) FROM customers")
        answer = talk.ask("Sum of the ids of customers with orders?")
        assert (answer.rows, answer.confirmed, answer.usage.calls) == ([(6,)], True, 2)
        assert "is inflated" in asked(server.requests[1])

    def test_candidates_that_agree_keep_their_warning_and_call_no_critic(self, talk, server):
        server.always_says(INFLATED)
        answer = talk.ask("Sum of the ids of customers with orders?")
        assert (answer.rows, answer.confirmed, answer.usage.calls) == ([(7,)], False, 2)

    def test_candidates_that_fail_leave_the_first(self, talk, server):
        server.will_say(INFLATED)
        server.always_says(" nothing FROM nowhere")
        answer = talk.ask("Sum of the ids of customers with orders?")
        assert (answer.rows, answer.confirmed, answer.usage.calls) == ([(7,)], False, 3)

    def test_dropping_what_was_asked_for_does_not_win(self, talk, server):
        server.will_say(" name FROM customers WHERE country = 'Peru'")
        server.always_says(" name FROM customers")
        assert talk.ask("Name the customers in Peru").rows == []

    def test_fast_effort_draws_no_more(self, talk, server):
        talk.effort = "fast"
        server.will_say(INFLATED)
        assert talk.ask("Sum of the ids of customers with orders?").usage.calls == 1

    def test_what_remains_goes_straight_to_a_larger_model(self, shop, server):
        talk = Conversation(shop, server.model(SMALL), sage_model=server.model("openai/large"))
        server.will_say(INFLATED, INFLATED, fenced("SELECT sum(abs(id)) FROM customers"))
        answer = talk.ask("Sum of the ids of customers with orders?")
        assert (answer.rows, answer.tier, answer.confirmed) == ([(6,)], "sage", True)
        assert server.critic_requests == []


def test_the_last_answers_are_shown_whatever_the_words(talk, server):
    server.will_say(f"{COUNT} WHERE country = 'USA'", " name FROM customers WHERE country = 'USA'")
    talk.ask("How many customers are in the USA?")
    assert talk.ask("Wie heißen die Kunden dort?").rows == [("Acme",), ("Cog",)]
    assert "= 'USA'\n```" in server.requests[1].text


def test_feedback_is_shown_with_the_query_and_rules_with_the_schema(shop, server):
    talk = Conversation(shop, server.model(SMALL), rules=["Acme is a test account"])
    server.will_say(COUNT, f"{COUNT} WHERE id > 1")
    list(talk.send("How many customers?"))
    list(talk.send("Leave out tests"))
    system, _, query, feedback, _ = (m["content"] for m in server.requests[1].body["messages"])
    assert ("Acme is a test" in system, COUNT in query, "Leave out tests" in feedback) == (
        True,
    ) * 3
    assert talk.answer.rows == [(2,)]


class TestOtherForms:
    def test_steps(self, talk, server):
        steps = "sql] List the customers.\n2. [sql] Count {step1}."
        server.will_say(steps, " id FROM customers", " count(*) FROM customers_id")
        assert talk.ask("Step by step, count the customers").rows == [(3,)]
        assert "CREATE VIEW customers_id (id);" in asked(server.requests[2])

    def test_python(self, talk, server):
        server.will_say(' count(*) AS n FROM orders")\npublish(rows)')
        answer = talk.ask("Count the orders in Python")
        assert (answer.rows, answer.usage.calls, "publish" in answer.code) == ([(4,)], 1, True)

    def test_the_schema_is_listed_with_no_call(self, talk):
        answer = talk.ask("What columns does customers have?")
        assert answer.text.splitlines()[1:] == ["- customers: id, name, country"]
        assert (answer.status, answer.usage.calls) == ("ok", 0)

    @pytest.mark.parametrize(
        "question",
        [
            "Which tables have the most customers in France?",
            "Show the customers table",
            "Update on customers for 2012?",
            "Delete requests from customers?",
            "How many customers with Python in the address?",
            "Label with the most customers?",
            "First quarter customers, then the rest",
        ],
    )
    def test_words_that_only_sound_like_another_form_get_a_query(self, talk, server, question):
        talk.effort = "fast"
        server.will_say(COUNT)
        assert (talk.ask(question).rows, len(server.requests)) == ([(3,)], 1)

    @pytest.mark.parametrize(("choice", "status"), [(" 1", "failed"), (" 2", "ok")])
    def test_after_an_answer_the_model_says_what_is_to_be_deleted(
        self, talk, server, choice, status
    ):
        server.will_say(" name FROM customers", choice, " name FROM customers WHERE id > 1")
        talk.ask("Name the customers")
        assert talk.ask("Delete the first customer").status == status

    def test_a_change_is_refused_with_no_call(self, talk):
        answer = talk.ask("Delete all customers in France")
        assert ("only reads" in answer.error, answer.usage.calls) == (True, 0)

    @pytest.mark.parametrize(
        ("choice", "status"), [(" 1", "ok"), (" 2", "failed"), (" 3", "needs_input"), (" eh", "ok")]
    )
    def test_words_that_name_nothing_get_a_small_choice(self, talk, server, choice, status):
        server.will_say(choice, COUNT)
        assert talk.ask("Wie viele Kunden gibt es?").status == status

    def test_a_users_own_agent(self, shop, server):
        class Greeter(Agent):
            name, description = "greeter", "writes a greeting card"

            def generate_reply(self, turn):
                return "Hello."

        server.will_say(" 2")
        talk = Conversation(shop, server.model(SMALL), agents=[Greeter()])
        assert talk.ask("A greeting for our customers, please").text == "Hello."

    def test_a_problem(self, talk, server):
        server.always_says("print(6 * 7)")
        assert (talk.solve("Six sevens?").text, server.critic_requests) == ("42", [])
