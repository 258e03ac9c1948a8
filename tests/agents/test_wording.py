"""A capable model words what is not plain, and code shows only what it proves. All is scripted."""

import pytest

from meadow_agents import Conversation, events
from meadow_data import Workspace
from tests.scripted import Refusal, fenced, plan

BUDGET = "region,actual,budget\nWest,523,300\nEast,311,260\nCentral,148,200\n"
BOTH = fenced("SELECT region, actual, budget FROM t", "View: sides")
TRUE = "Sales of 982 beat the budget of 760 by 29%. Only Central missed its budget."
BY_CODE = "Actual and budget by region: 3 rows."


@pytest.fixture
def source(tmp_path):
    (tmp_path / "t.csv").write_text(BUDGET)
    return tmp_path / "t.csv"


def talk(source, server, private=False, **model):
    return Conversation(Workspace.open(source, private=private), server.model(**model))


def test_the_rows_come_first_and_the_words_are_never_streamed(source, server):
    server.will_say(BOTH)
    server.will_word(
        f"Answer: {TRUE} West sold 999.\nChart: target; x: region; y: actual; compare: budget"
    )
    conversation = talk(source, server)
    progress = []
    for event in conversation.send("How did we do?", progress.append):
        if isinstance(event, events.Offered) and event.reply.result:
            assert (conversation.answer.summary, server.wording_requests) == (BY_CODE, [])
    answer = conversation.answer
    assert (answer.summary, answer.usage.calls) == (TRUE, 2)
    assert answer.chart_spec == "target; x: region; y: actual; compare: budget"
    assert "999" not in repr(progress)


@pytest.mark.parametrize(
    "words", ["Answer: Central beat its budget.", BOTH, "", Refusal(400, "no")]
)
def test_code_stands_in_for_words_that_fail(source, server, words):
    server.will_say(BOTH)
    server.will_word(words)
    answer = talk(source, server).ask("How did we do?")
    assert (answer.summary, answer.confirmed) == (BY_CODE, True)


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (fenced("SELECT sum(actual) FROM t"), {}),
        (fenced("SELECT region, actual FROM t ORDER BY 2 DESC"), {}),
        (BOTH, {"private": True}),
        (BOTH, {"prompt_style": "compact"}),
    ],
)
def test_no_call_is_made_where_code_is_enough_or_all_there_is(source, server, reply, options):
    server.always_says(reply)
    assert talk(source, server, **options).ask("How did we do?").status == "ok"
    assert not server.wording_requests


@pytest.mark.parametrize(("name", "calls"), [("csv", 0), ("jsonl", 0), ("json", 1), ("table", 1)])
def test_only_a_format_with_a_sentence_asks_for_one(source, server, meadow, name, calls):
    server.will_say(BOTH)
    meadow(source, *server.flags(), "--auto-advance", "--instruction=How?", f"--format={name}")
    assert len(server.wording_requests) == calls


def test_a_plan_is_worded_from_all_its_steps_and_a_report_shows_each(
    source, server, meadow, tmp_path
):
    server.will_say(
        plan("[sql] List the regions.", "[sql] Total {step1}."),
        BOTH,
        fenced("SELECT sum(actual) AS sold FROM sides"),
    )
    server.will_word("Answer: We sold 982, of which West sold 523.")
    page = tmp_path / "r.html"
    meadow(source, *server.flags(), "--auto-advance", "--instruction=In steps?", "-o", page)
    assert all(text in page.read_text() for text in ("of which West sold 523", "Central", "311"))


def test_a_follow_up_has_a_title_that_stands_alone(source, server):
    only_west = "SELECT sum(actual) FROM t WHERE region = 'West'"
    server.will_say(
        fenced("SELECT sum(actual) FROM t"), fenced(only_west, "Question: Sales in the West?")
    )
    conversation = talk(source, server)
    titles = [conversation.ask(text).title for text in ("Sales?", "now only West", only_west)]
    assert titles == ["Sales?", "Sales in the West?", "Sum of actual"]


def test_a_file_that_is_asked_for_is_offered(source, server, meadow):
    server.will_say(BOTH)
    done = meadow(source, *server.flags(), "--auto-advance", "--instruction=Give me back clean.csv")
    assert "Add --output clean.csv to write it." in done.out
