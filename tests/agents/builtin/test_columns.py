"""The column generator. Every model reply here is scripted."""

import json
import re
import threading

import pytest

from meadow_agents import Conversation
from meadow_agents.llm.progress import Counted
from tests.databases import contents
from tests.scripted import Partial, Refusal, fenced, plan, program

STEP = plan("[column_generator] Add the mood.")
HEAD = "From: reviews\nColumn: mood\n"
JUDGE = HEAD + "Inputs: body\nJudge: is the reviewer pleased?\nLabels: happy, sad"


def reviews(distinct):
    """Each text twice, and two rows with none."""
    texts = [f"'{'good' if n % 2 else 'bad'} {n}'" for n in range(distinct)] * 2 + ["NULL", "' '"]
    rows = ", ".join(f"({n}, {text})" for n, text in enumerate(texts))
    return f"CREATE TABLE reviews (id INTEGER, body TEXT); INSERT INTO reviews VALUES {rows};"


def records(request):
    found = re.findall(r"^(\d+): (\{.*)", request.text, re.MULTILINE)
    return {number: json.loads(record)["body"] for number, record in found}


def labeller(request):
    moods = {n: "Happy." if "good" in text else "sad" for n, text in records(request).items()}
    return "\n".join(f"{number}: {mood}" for number, mood in moods.items())


def judged(server):
    return [text for request in server.requests for text in records(request).values()]


def is_right(rows):
    expected = {"good": "happy", "bad": "sad", "": None}
    return rows and all(mood == expected[(body or "").split(" ")[0]] for _, body, mood in rows)


@pytest.fixture
def start(open_database, server):
    workspaces = []

    def started(distinct=100, engine="sqlite", model="openai/scripted", **options):
        workspaces[:] = workspaces or [open_database(engine, reviews(distinct))]
        server.will_say(STEP, JUDGE)
        server.always_says(labeller)
        return Conversation(workspaces[0], server.model(model), **options)

    return started


def test_a_sample_and_an_estimate_come_before_the_full_run(start, server, engine, tmp_path):
    talk = start(engine=engine, model="openai/gpt-4o", rules=["sarcasm is sad"])
    before = contents(tmp_path)
    list(talk.send("Label each review"))
    offer = talk.state.active.reply
    assert (talk.state.need, len(judged(server)), len(talk.workspace.views)) == ("plan", 8, 0)
    assert offer.result.columns == ["body", "mood"]
    assert is_right([(0, *row) for row in offer.result.rows])
    assert re.search(r"92 of 100 distinct values are left: about 4 calls, .* \$0\.\d+", offer.shown)

    progress = []
    list(talk.send("<next>", progress.append))
    answer = talk.answer
    assert (len(answer.rows), answer.columns) == (202, ["id", "body", "mood"])
    assert is_right(answer.rows)
    assert len(judged(server)) == len(set(judged(server))) == 100
    assert (answer.usage.calls, answer.portable, answer.confirmed) == (7, False, True)
    assert "model-labelled" in " ".join(finding.message for finding in answer.findings)
    assert progress[-1] == Counted("values judged", 100, 100)
    assert "sarcasm is sad" in server.requests[-1].text
    moods = talk.workspace.run(
        "SELECT mood, count(*) FROM reviews_with_mood GROUP BY 1 ORDER BY 2, 1"
    )
    assert moods.rows == [(None, 2), ("happy", 100), ("sad", 100)]
    assert contents(tmp_path) == before


def test_batches_are_asked_at_once(start, server):
    talk, together = start(), threading.Barrier(4, timeout=60)
    list(talk.send("Label"))
    server.always_says(lambda request: (together.wait(), labeller(request))[1])
    list(talk.send("<next>"))
    assert is_right(talk.answer.rows)


@pytest.mark.parametrize("cache", [True, False])
def test_a_cancelled_run_goes_on_where_it_stopped(start, server, cache):
    talk = start(cache=cache)
    list(talk.send("Label"))
    server.will_say(Partial("1", "stall"))
    list(talk.send("<next>", lambda p: isinstance(p, Counted) and p.done > 70 and talk.cancel()))
    assert talk.answer.error == "Cancelled."
    unanswered = records(server.requests[3])
    server.requests.clear()
    list(talk.send("<retry>"))
    assert is_right(talk.answer.rows)
    assert sorted(judged(server)) == sorted(unanswered.values())


def test_so_does_one_that_failed_in_another_conversation(start, server):
    talk = start()
    server.will_say(labeller, labeller, labeller, labeller, Refusal(402, "no credit"))
    assert talk.ask("Label").status == "failed"
    unanswered = records(server.requests[-1])
    server.requests.clear()
    again = start()
    server.replies.clear()
    assert is_right(again.ask("Label").rows)
    assert sorted(judged(server)) == sorted(unanswered.values())


def test_only_a_person_approves_a_run_beyond_the_caps(start, server):
    talk = start(max_calls=5)
    answer = talk.ask("Label")
    assert (answer.status, len(judged(server))) == ("needs_input", 8)
    assert "--max-calls" in answer.text
    list(talk.send("<next>"))
    assert is_right(talk.answer.rows)


def test_feedback_on_the_sample_changes_the_instruction(start, server):
    talk = start()
    list(talk.send("Label"))
    server.will_say(JUDGE.replace("pleased", "content"))
    list(talk.send("be stricter"))
    assert talk.state.need == "plan"
    assert "content?" in server.requests[-1].text
    assert len(judged(server)) == 16


def test_answers_that_are_missing_or_off_the_list_are_asked_again_or_flagged(start, server):
    talk = start(distinct=4)
    server.will_say("1: sad\n2: so-so\n4: happy", "2: sad")
    server.always_says("no idea")
    answer = talk.ask("Label")
    assert [len(records(request)) for request in server.requests[2:5]] == [4, 2, 1]
    assert not answer.confirmed
    assert answer.findings[0].message == "1 of 4 values got no usable label, and are NULL."


def test_lines_that_have_slipped_are_not_trusted(start, server):
    def skipping(request):
        labels = [line.split(": ")[1] for line in labeller(request).splitlines()]
        labels = labels[1:] if len(labels) > 2 else labels
        return "\n".join(f"{number}: {label}" for number, label in enumerate(labels, 1))

    talk = start(distinct=8)
    server.always_says(skipping)
    assert is_right(talk.ask("Label").rows)


def test_ratings_are_numbers(start, server, engine):
    talk = start(distinct=2, engine=engine)
    server.replies[1:] = [JUDGE.replace("happy, sad", "9, 10"), "1: 9\n2: 10"]
    talk.ask("Rate")
    assert talk.workspace.run("SELECT max(mood) FROM reviews_with_mood").rows == [(10,)]


def test_a_random_draw_keeps_its_rows(start, server, engine):
    talk = start(engine=engine)
    server.replies[1] = JUDGE.replace("reviews", "reviews_query")
    talk.ask("SELECT * FROM reviews ORDER BY random() LIMIT 20")
    rows = talk.ask("Label them").rows
    assert (len(rows), is_right(rows)) == (20, True)
    assert talk.workspace.run("SELECT * FROM reviews_query_with_mood").rows == rows


def test_private_values_are_not_judged(open_database, server):
    server.will_say(STEP, JUDGE)
    talk = Conversation(open_database("sqlite", reviews(3), private=True), server.model())
    assert "private" in talk.ask("Label").error
    assert "good 1" not in server.all_sent


def test_from_sql(open_database, engine, server):
    server.will_say(
        STEP,
        HEAD
        + fenced("CASE WHEN body LIKE 'good%' THEN 'happy' WHEN body LIKE 'bad%' THEN 'sad' END"),
    )
    answer = Conversation(open_database(engine, reviews(3)), server.model()).ask("Label")
    assert is_right(answer.rows)
    assert (answer.portable, answer.usage.calls) == (True, 2)


def test_from_python_once_for_each_exact_value(open_database, engine, server):
    script = """CREATE TABLE reviews (a TEXT COLLATE NOCASE, b REAL); INSERT INTO reviews VALUES
        ('x', 1.1), ('X', 1.1), ('x', 1.1), (NULL, 2), ('NULL', 2), ('x', NULL), ('', NULL)"""
    code = "calls = []\ndef derive(a, b):\n    calls.append(1)\n    return f'{a!r} {b}'"
    server.will_say(STEP, HEAD + "Inputs: reviews.A, b\n" + program(code))
    answer = Conversation(open_database(engine, script), server.model()).ask("Label")
    assert len(answer.rows) == 7
    assert [row[2] for row in answer.rows] == [f"{a!r} {b}" for a, b, _ in answer.rows]
    assert (answer.portable, answer.code) == (False, code)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("Column: mood\nJudge: it", "lacks its From line"),
        (JUDGE.replace("reviews", "revues"), "no table or view revues"),
        (JUDGE.replace("mood", "ID"), "has a column ID already"),
        (JUDGE.replace("body", "text"), "must name columns of reviews: id, body"),
        (JUDGE + "\n" + fenced("1"), "just one of"),
        (HEAD + fenced("max(id)"), "gives 1 rows, and reviews has 8"),
        (HEAD + "Inputs: body\n" + program("def derive(b): return b.upper()"), "AttributeError"),
    ],
)
def test_a_faulty_reply_is_repaired(open_database, server, reply, problem):
    server.will_say(STEP, reply, HEAD + fenced("length(body)"))
    answer = Conversation(open_database("sqlite", reviews(3)), server.model()).ask("Label")
    assert answer.rows[0] == (0, "bad 0", 5)
    assert problem in server.requests[2].text
