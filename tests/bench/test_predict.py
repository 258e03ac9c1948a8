"""Every reply here is scripted, so no score says anything about a model."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from tests.bench.test_evaluate import COUNT, FIXTURES, NAMES
from tests.scripted import KEY, Partial, Refusal, fenced, plan

DOUBTFUL = "SELECT sum(a.weight) FROM pets a JOIN pets b ON a.kind = b.kind"


@pytest.fixture
def predict(meadow, server):
    def run(*flags, gold="gold.json", db="db"):
        return meadow(
            "bench", "predict", gold, "--db", db, "--output-dir", "run", *server.flags(), *flags
        )

    return run


@pytest.fixture
def records(here):
    return lambda: [
        json.loads(line) for line in (here / "run/predictions.jsonl").read_text().splitlines()
    ]


def by_number(*replies):
    return lambda request: replies[int(re.findall(r"Question number (\d+)", request.text)[-1])]


def test_each_answer_is_recorded_with_what_it_cost(gold, predict, server, evaluate, records, here):
    gold("SELECT count(*) AS secret FROM pets", f"{NAMES} AS secret")
    server.always_says(by_number(fenced(COUNT), fenced("SELECT kind -- which\nFROM pets")))
    outcome = predict()
    assert (outcome.status, outcome.out) == (0, "run/predictions.jsonl\n")
    first = records()[0]
    assert (
        first["sql"],
        first["tier"],
        first["usage"]["calls"],
        first["usage"]["prompt_tokens"],
    ) == (COUNT, "swift", 1, 1000)
    assert first["seconds"] > 0
    for pred in ("run", "run/predictions.jsonl", "run/predictions.sql"):
        assert [item["execution_match"] for item in evaluate(pred).json["items"]] == [True, False]
    assert evaluate("run").json["wrong_unwarned"]["count"] == 1
    assert "secret" not in server.all_sent
    assert not any(KEY in file.read_text() for file in (here / "run").iterdir())


def test_questions_are_asked_at_once(gold, predict, server, records):
    everyone = threading.Barrier(20)
    gold(*[COUNT] * 20)
    server.always_says(lambda _: [everyone.wait(30), fenced(COUNT)][1])
    predict()
    assert [record["sql"] for record in records()] == [COUNT] * 20


def test_bad_questions_do_not_end_a_run_and_count_as_wrong(gold, predict, server, evaluate):
    gold(COUNT, COUNT, {"db_id": "zoo", "question": "?", "query": COUNT}, COUNT)
    server.always_says(by_number(fenced("SELEC 1"), Refusal(400, "no"), None, fenced(COUNT)))
    assert predict("--effort", "fast", "--format", "json").json["answered"] == 1
    assert [item["execution_match"] for item in evaluate("run").json["items"]] == [
        False,
        False,
        None,
        True,
    ]


def test_a_run_goes_on_and_retries_only_what_the_provider_failed(gold, predict, server, records):
    gold(COUNT, COUNT, COUNT, COUNT)
    server.always_says(
        by_number(fenced(COUNT), Refusal(429, "slow", {"Retry-After": "900"}), fenced("SELEC"))
    )
    assert "tries those again" in predict("--num-run", "3", "--no-cache", "--effort", "fast").err
    server.requests.clear()
    server.always_says(fenced(NAMES))
    predict("--no-cache", "--effort", "fast")
    assert [record["sql"] for record in records()] == [COUNT, NAMES, None, NAMES]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_loses_no_answer(gold, predict, server, records, here, how, status):
    gold(COUNT, COUNT, COUNT)
    server.will_say(fenced(COUNT), Partial("SELECT", "stall"))
    command = [
        "bench",
        "predict",
        "gold.json",
        "--db",
        "db",
        "--output-dir",
        "run",
        "--concurrency",
        "1",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "meadow_tui", *command, *server.flags()]
    ) as process:
        assert server.stalled.wait(90)
        assert "Another run" in predict().err
        process.send_signal(how)
    assert process.returncode == status
    with (here / "run/predictions.jsonl").open("a") as file:
        file.write('{"format": 1, "ind')
    server.always_says(fenced(NAMES))
    predict("--no-cache")
    assert [record["sql"] for record in records()] == [COUNT, NAMES, NAMES]


def test_a_run_of_format_1_goes_on(gold, predict, server, records, here):
    gold(COUNT, NAMES, COUNT)
    shutil.copytree(FIXTURES / "run-v1", here / "run")
    about = here / "run/run.json"
    about.write_text(about.read_text().replace("file:///db", (here / "db").resolve().as_uri()))
    server.will_say(fenced(COUNT))
    assert predict().status == 0
    assert (len(records()), len(server.requests)) == (3, 1)


def test_runs_with_other_settings_are_never_mixed(gold, predict, server, records, here):
    gold(COUNT)
    (here / "prompts").mkdir()
    (here / "prompts/clarifier.md").write_text("Be kind.")
    server.always_says(fenced(COUNT))
    predict("--prompts", "prompts")
    assert "other settings (without)" in predict("--prompts", "prompts", "--no-checks").err
    (here / "prompts/clarifier.md").write_text("Be brief.")
    assert "other settings (prompts)" in predict("--prompts", "prompts").err
    server.always_says(fenced(NAMES))
    predict("--refresh")
    assert [record["sql"] for record in records()] == [NAMES]


def test_a_second_run_is_served_from_the_cache(gold, predict, server):
    gold(COUNT)
    server.will_say(fenced(COUNT))
    predict()
    usage = predict("--output-dir", "again", "--format", "json").json["usage"]
    assert (usage["calls"], usage["cached"]) == (0, 1)


def test_a_rejected_key_ends_the_run_early(gold, predict, server):
    gold(*[COUNT] * 30)
    server.always_says(Refusal(401, "bad key"))
    outcome = predict("--concurrency", "1")
    assert (outcome.status, len(server.requests) < 10) == (2, True)
    assert "API key" in outcome.err


@pytest.mark.parametrize(
    ("flag", "first"),
    [
        ("--no-reask", "SELECT nope FROM pets"),
        ("--no-empty-debugger", f"{NAMES} WHERE id > 99"),
        ("--no-checks", DOUBTFUL),
    ],
)
def test_a_part_that_is_off_makes_no_calls(gold, predict, server, flag, first):
    gold(COUNT)
    calls = []
    for flags in ([], [flag]):
        server.replies[:] = [fenced(first)]
        server.always_says(fenced(COUNT))
        calls.append(
            predict("--effort", "fast", "--refresh", "--format", "json", *flags).json["usage"][
                "calls"
            ]
        )
    assert calls[0] > calls[1]


@pytest.mark.parametrize("word", ["attribute_detector", "schema_cleaner", "decomposer", "axolotl"])
def test_a_part_that_is_off_leaves_the_prompt(gold, predict, server, word):
    gold(COUNT)
    server.always_says(fenced(COUNT))
    predict()
    predict("--refresh", "--no-" + {"axolotl": "profile"}.get(word, word))
    assert [word in request.text for request in server.requests] == [True, False]


def test_the_baseline_is_one_prompt_with_five_rows(gold, predict, server, records):
    gold({"db_id": "pets", "question": "How many?", "evidence": "Fish count.", "SQL": COUNT})
    server.always_says(fenced("SELECT nope"))
    predict("--baseline")
    [request] = server.requests
    assert all(part in request.text for part in ("CREATE TABLE pets", "'Kit'", "Fish count."))
    assert "Zed" not in request.text
    assert (records()[0]["sql"], records()[0]["tier"]) == ("SELECT nope", "baseline")


def test_a_plan_gives_one_query_that_stands_alone(gold, predict, server, evaluate):
    gold("SELECT count(*) FROM pets WHERE kind = 'dog'")
    server.will_say(
        plan("sql: Find the dogs", "sql: Count {step 1}"),
        fenced("SELECT * FROM pets WHERE kind = 'dog'", "View: dogs"),
        fenced("SELECT count(*) FROM dogs"),
    )
    predict()
    assert evaluate("run").json["items"][0]["execution_match"] is True


def test_memory_is_off_unless_asked_for_and_never_holds_the_answer(
    gold, predict, server, meadow, home
):
    source = "db/pets/pets.sqlite"
    kept = {
        "Question number 0?": "SELECT 111 FROM pets",
        "Question in other words?": "select COUNT(*) as secret from PETS",
        "Question about names?": "SELECT name AS example FROM pets",
    }
    for question, sql in kept.items():
        assert meadow("memory", "add", source, question, sql).status == 0
    gold(COUNT)
    server.always_says(fenced(COUNT))
    predict()
    predict("--memory", "--refresh")
    assert ["AS example" in request.text for request in server.requests] == [False, True]
    assert not re.search("111|secret", server.all_sent)


def test_approved_answers_become_a_question_set(meadow, predict, server, evaluate, here):
    (here / "pets.csv").write_text("name,kind\nRex,dog\nTom,cat\n")
    meadow("memory", "add", "pets.csv", "How many pets?", COUNT)
    meadow("memory", "add", "pets.csv", "Who came last month?", NAMES)
    assert (
        "Left out: Who came last month?" in meadow("bench", "export", "pets.csv", "gold.json").err
    )
    assert "--force" in meadow("bench", "export", "pets.csv", "gold.json").err
    server.will_say(fenced("SELECT count(name) FROM pets"))
    predict(db="pets.csv")
    assert [item["execution_match"] for item in evaluate("run", db="pets.csv").json["items"]] == [
        True
    ]


def test_no_run_is_lost_to_other_questions_or_a_refresh(gold, predict, server, here):
    gold(COUNT, COUNT)
    server.always_says(fenced(COUNT))
    predict()
    predict("--num-run", "1")
    assert (here / "run/predictions.sql").read_text() == f"{COUNT}\n" * 2
    gold(COUNT, question="Another?")
    assert "other questions" in predict().err
    predict("--refresh")
    assert (here / "run/replaced.jsonl").read_text().count(COUNT) == 2


def test_questions_on_files_are_judged_by_their_values(gold, predict, server, evaluate, here):
    (here / "race.csv").write_text("name,points\nAda,1200\nBo,7\n")
    asked = [{"source": ["race.csv"], "question": f"Question number {n}?"} for n in range(2)]
    gold(asked[0] | {"answer": ["1,200"], "canonical": ["1200.0"]}, asked[1] | {"answer": ["Ada"]})
    server.always_says(
        by_number(fenced("SELECT max(points) FROM race"), fenced("SELECT max(name) FROM race"))
    )
    assert predict().status == 0
    report = evaluate("run", db=None).json
    assert [item["execution_match"] for item in report["items"]] == [True, False]
    assert (report["confirmed"]["count"], report["wrong_among_confirmed"]["count"]) == (2, 1)
    assert "wrong among the confirmed" in evaluate("run", db=None, format="table").out


@pytest.mark.parametrize("flags", [(), ("--baseline",)])
def test_the_turns_of_a_dialogue_share_a_conversation(gold, predict, server, flags):
    turns = [
        {"db_id": "pets", "question": f"Question number {n}?", "query": COUNT} for n in range(3)
    ]
    gold(*(turn | {"dialogue": name} for turn, name in zip(turns, "aab", strict=True)))
    server.always_says(fenced(COUNT))
    predict(*flags)
    seen = {frozenset(re.findall(r"Question number (\d)", r.text)) for r in server.requests}
    assert seen == {frozenset("0"), frozenset("01"), frozenset("2")}
