"""Questions from the command line. Every model reply here is scripted."""

import pytest

from meadow_data import Workspace
from tests.databases import SHOP, create
from tests.scripted import KEY, Refusal, fenced, plan

SQL = "SELECT name, id AS n FROM customers WHERE id < 3 ORDER BY id"
NAMES = fenced(SQL, "Description: Lists the first customers.", "Assumption: first is by id")
CHECKS = ["question_mismatch", "constants_only", "empty_result", "mixed_types", "duplicate_rows"]
ONE_CALL = {"calls": 1, "cached": 0, "prompt_tokens": 1000, "completion_tokens": 50, "cost": None}
PASSED = "✓ Checked\n"
SUMMARY = "Acme has the lowest n, 1. Next is Bolt, with 2."


@pytest.fixture
def ask(meadow, shop_file, server):
    def run(*more):
        return meadow(shop_file, *server.flags(), "--auto-advance", "--instruction", "Who?", *more)

    return run


@pytest.mark.parametrize("model", ["openai/scripted", "anthropic/scripted"])
def test_json_on_each_engine_and_protocol(meadow, tmp_path, engine, server, model):
    server.will_say(NAMES)
    path = create(tmp_path / "x.db", engine, SHOP)
    done = meadow(path, *server.flags(model), "--auto-advance", "--format=json", stdin="Who?\n")
    # DuckDB itself refuses to compare different types.
    checks = [rule for rule in CHECKS if engine == "sqlite" or rule != "mixed_types"]
    assert done.status == 0
    assert done.json == {
        "status": "ok",
        "error": None,
        "sql": SQL,
        "columns": ["name", "n"],
        "rows": [["Acme", 1], ["Bolt", 2]],
        "truncated": False,
        "confirmed": True,
        "confidence": None,
        "fully_checked": True,
        "answer": "Lists the first customers.",
        "summary": SUMMARY,
        "causes": [],
        "p_value": None,
        "interval": None,
        "problems": [],
        "conclusion": None,
        "assumptions": ["first is by id"],
        "findings": [],
        "checks": [{"rule": rule, "status": "passed"} for rule in checks],
        "source_notes": [],
        "code": None,
        "queries": [],
        "explanation": "",
        "portable": True,
        "chart": None,
        "chart_spec": None,
        "title": "Who?",
        "tier": "swift",
        "grade": None,
        "readings": [],
        "usage": {**ONE_CALL, "by_role": {"swift": ONE_CALL}},
    }


GROUNDS = "Lists the first customers.\nAssumed: first is by id\n"


@pytest.mark.parametrize(
    ("name", "out"),
    [
        ("csv", "name,n\nAcme,1\nBolt,2\n"),
        ("jsonl", '{"name": "Acme", "n": 1}\n{"name": "Bolt", "n": 2}\n'),
        (
            "table",
            f"{SUMMARY}\n\nname  n\n────  ─\nAcme  1\nBolt  2\n2 rows\n\n"
            f"{GROUNDS}{PASSED}\n{SQL}\n",
        ),
        (
            "markdown",
            f"{SUMMARY}\n\n| name | n |\n| --- | ---: |\n| Acme | 1 |\n| Bolt | 2 |\n\n"
            f"Lists the first customers.\n\nAssumed: first is by id\n\n"
            f"{PASSED}\n```sql\n{SQL}\n```\n",
        ),
    ],
)
def test_the_other_formats(ask, server, name, out):
    server.will_say(NAMES)
    done = ask("--format", name)
    assert (done.status, done.out) == (0, out)
    assert "Assumed: first is by id" in done.out + done.err


def test_csv_streams_every_row_of_a_plans_answer_with_progress_on_stderr(ask, server):
    steps = plan("[sql] All orders.", "[sql] Ids of {step1}.")
    ids = fenced("SELECT id FROM every ORDER BY id")
    server.will_say(steps, fenced("SELECT * FROM orders", "View: every"), fenced("SELEC"), ids)
    done = ask("--format", "csv", "--max-rows", "2")
    assert done.out == "id\n1\n2\n3\n4\n"
    assert "Step 2, sql" in done.err
    assert "! The query failed" in done.err


def test_a_failure_exits_1_with_the_error_and_the_last_sql(ask, server):
    server.always_says(fenced("SELEC 1"))
    done = ask("--format", "json")
    assert (done.status, done.json["status"], done.json["sql"]) == (1, "failed", "SELEC 1")
    assert "syntax error" in done.json["error"]
    plain = ask()
    assert (plain.status, plain.out) == (1, "")
    assert "The last query was:\nSELEC 1" in plain.err


def test_a_question_back_is_needs_input(ask, server):
    server.will_say("Clarify: Which year?")
    done = ask("--format", "json")
    assert (done.status, done.json["status"]) == (1, "needs_input")
    assert done.json["answer"] == "Which year?"


def test_strict_turns_a_warning_into_exit_1(ask, server):
    server.always_says(fenced("SELECT 42"))
    done = ask("--format", "json")
    assert (done.status, done.json["status"], done.json["confirmed"]) == (0, "ok", False)
    assert ask("--strict").status == 1


def test_a_rejected_key_exits_2_and_is_not_shown(ask, server):
    server.always_says(Refusal(401, f"bad key {KEY}"))
    done = ask("--format", "json")
    assert done.status == 2
    assert KEY not in done.out + done.err


def test_a_crash_is_one_line_without_the_key(ask, monkeypatch):
    def crash(*_, **__):
        raise RuntimeError(f"broke with {KEY}")

    monkeypatch.setattr(Workspace, "__init__", crash)
    done = ask()
    assert done.err == "meadow: This is a fault in Meadow: RuntimeError: broke with [hidden]\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.db", "--auto-advance", "--instruction", "Who?"], "missing.db does not exist"),
        (["missing.db"], "missing.db does not exist"),
        (["sql", "missing.db", "SELECT 1"], "missing.db does not exist"),
        (["--auto-advance", "--instruction", "Who?"], "No model is connected"),
        (["--auto-advance"], "question is empty"),
        (["--instruction", "Who?"], "needs a terminal"),
        (["a.db", "How many?"], "after --instruction"),
        (["--max-rows", "0"], "--max-rows"),
        (["--modle", "x"], "--model"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(meadow, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = meadow(*arguments, "--format", "json")
    assert (done.status, done.json["status"]) == (2, "failed")
    assert cause in done.json["error"]
    assert done.err.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_the_demo_flags(meadow, shop_file, server):
    server.will_say(NAMES)
    done = meadow(
        *("--db-path", shop_file, "--db-type", "sqlite", "--api-provider", "openai"),
        *("--model", "scripted", "--api-base", server.url(), "--auto-advance"),
        stdin="Who?",
    )
    assert "Acme" in done.out


def test_flags_beat_the_environment(meadow, shop_file, server, monkeypatch):
    monkeypatch.setenv("MEADOW_MODEL", "openai/from-variable")
    monkeypatch.setenv("MEADOW_API_BASE", server.url())
    server.always_says(NAMES)
    meadow(shop_file, "--auto-advance", stdin="Who?")
    meadow(shop_file, "--auto-advance", "--model", "openai/from-flag", stdin="Who?")
    assert [request.body["model"] for request in server.requests] == ["from-variable", "from-flag"]


def test_the_cache_flags(ask, server):
    server.always_says(NAMES)
    runs = [(), (), ("--no-cache",), ("--refresh",)]
    assert [ask("--format", "json", *flags).json["usage"]["calls"] for flags in runs] == [
        1,
        0,
        1,
        1,
    ]
