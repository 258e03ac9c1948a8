"""`meadow solve`, the options for each role, and prompts. Every model reply here is scripted."""

import pytest

from meadow_tui.setup.settings import Settings
from tests.scripted import KEY, ScriptedServer, fenced, plan, program

QUADRATIC = "Use the formula.\n" + program(
    "import math\nroot = math.sqrt(7**2 - 4 * 3 * 4)\n"
    "print((-7 + root) / 6, round((-7 - root) / 6, 3))"
)


def keys_seen(server):
    requests = server.requests + server.critic_requests
    found = (r.headers.get("x-api-key") or r.headers["authorization"].split()[-1] for r in requests)
    return set(found)


def test_stdout_is_what_the_code_printed(meadow, server):
    server.will_say(QUADRATIC)
    done = meadow("solve", *server.flags(), stdin="Solve 3x^2 + 7x + 4 = 0")
    assert (done.status, done.out) == (0, "-1.0 -1.333\n")
    assert done.err.startswith("Use the formula.\nimport math\n")
    assert done.err.endswith(
        "Answered by the first model, graded 9/10 · 2 calls · 2.1k tokens · cost n/a\n"
        "  first model: 1 call · 1.1k tokens · cost n/a\n"
        "  reviewing model: 1 call · 1.1k tokens · cost n/a\n"
    )


@pytest.mark.parametrize(("flags", "status"), [((), 0), (("--strict",), 1)])
def test_an_unconfirmed_answer_in_json(meadow, server, flags, status):
    server.always_says(program("print(' Canberra ')"))
    server.critic_will_say(4, 5)
    asked = ["-p", "Capital?", "--max-iterations=1", "--effort=fast", "--format=json", *flags]
    done = meadow("solve", *server.flags(), *asked)
    found = done.json
    assert (done.status, found["status"], found["confirmed"]) == (status, "ok", False)
    assert (found["answer"], found["tier"], found["sql"]) == ("Canberra", "sage", None)
    assert found["grade"] == {"score": 5, "critique": "Checked."}
    calls = {role: spent["calls"] for role, spent in found["usage"]["by_role"].items()}
    assert calls == {"swift": 1, "feedback": 2, "sage": 1}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-p", "x"], "No model is set"),
        (["--model", "a/b"], "problem is empty"),
        (["-p", "x", "--model", "a/b", "--reward-threshold", "11"], "1<=x<=10"),
        (
            ["-p", "x", "--model", "a/b", "--examples", "absent.jsonl"],
            "absent.jsonl cannot be read",
        ),
        (["-p", "x", "--model", "a/b", "--prompts", "absent"], "not a folder that holds prompts"),
        (
            ["-p", "x", "--swift-model=a/b", "--sage-model=c/d", "--api-key=k"],
            "could be for a or c",
        ),
    ],
)
def test_wrong_usage(meadow, arguments, cause):
    done = meadow("solve", *arguments, "--format", "json")
    assert done.status == 2
    assert cause in done.json["error"]


def test_each_role_has_its_own_endpoint_key_and_sampling(meadow, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-itself")
    with ScriptedServer() as critic, ScriptedServer() as hosted:
        monkeypatch.setenv("ANTHROPIC_API_BASE", hosted.url("anthropic/"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-for-anthropic")
        server.will_say(program("print(1)"))
        critic.critic_will_say(2, 9)
        hosted.will_say(program("print(2)"))
        done = meadow(
            *["solve", "-p", "?", *server.flags(), "--max-iterations", "1", "--top-p", "0.9"],
            *["--swift-temperature", "0.5", "--feedback-api-base", critic.url()],
            *["--sage-model", "anthropic/large", "--sage-top-p", "0.4"],
        )
    assert done.out == "2\n"
    assert [keys_seen(s) for s in (server, critic, hosted)] == [
        {KEY},
        {"none"},
        {"sk-for-anthropic"},
    ]
    bodies = [server.requests[0].body, critic.critic_requests[0].body, hosted.requests[0].body]
    assert [(b["temperature"], b["top_p"]) for b in bodies] == [(0.5, 0.9), (0, 0.9), (0, 0.4)]


@pytest.mark.parametrize(
    "provider", ["custom_openai", "together_ai", "groq", "hosted_vllm", "deepseek"]
)
def test_openais_key_goes_to_no_other_provider(meadow, server, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-itself")
    server.will_say(program("print(1)"))
    with ScriptedServer() as openai:
        monkeypatch.setenv("OPENAI_BASE_URL", openai.url())
        swift = ["--swift-model", f"{provider}/small", "--swift-api-base", server.url()]
        assert meadow("solve", "-p", "?", "--model", "openai/gpt-4o", *swift).out == "1\n"
    assert keys_seen(openai) == {"sk-for-openai-itself"}
    assert "sk-for-openai" not in str(server.requests[0].headers)


def test_meadows_spellings_for_the_planner(meadow, server, shop_file):
    with ScriptedServer() as planner:
        server.will_say("Plan:", fenced("SELECT count(*) FROM orders"))
        planner.will_say(plan("[sql] Count."))
        done = meadow(
            *[shop_file, *server.flags(), "--auto-advance", "--instruction", "?", "--format=json"],
            *["--planner-api-provider", "anthropic", "--planner-model", "big"],
            *["--planner-api-key", "sk-planner", "--planner-api-base", planner.url("anthropic/")],
        )
    assert list(done.json["usage"]["by_role"]) == ["swift", "planner"]
    assert (keys_seen(server), keys_seen(planner)) == ({KEY}, {"sk-planner"})


def test_swiftsages_spellings(meadow, server, monkeypatch):
    monkeypatch.setenv("SAGE_MODEL_ID", "meta/large")
    monkeypatch.setenv("SWIFT_MODEL_ID", "outweighed")
    server.always_says(program("print(1)"))
    server.critic_will_say(8)
    meadow(
        *["solve", "--problem", "?", "--api_provider", "Together", "--api_base", server.url()],
        *["--swift_model_id", "meta/small", "--feedback_model_id=meta/middle", "--api_key", KEY],
        *["--max_iterations", "1", "--reward_threshold", "9", "--use_retrieval"],
    )
    assert [r.body["model"] for r in server.requests] == ["meta/small", "meta/large"]
    assert server.critic_requests[0].body["model"] == "meta/middle"


LOCAL = "http://local.invalid"


@pytest.mark.parametrize(
    ("options", "swift", "sage"),
    [
        ({"model": "openai/a", "sage_model": "gpt-5"}, (None, "K"), (None, "K")),
        ({"model": "openai/a", "sage_model": "anthropic/b"}, (None, "K"), (None, None)),
        (
            {"model": "openai/a", "api_base": LOCAL, "sage_model": "groq/b"},
            (LOCAL, "K"),
            (None, None),
        ),
        (
            {
                "model": "a",
                "api_provider": "openai",
                "api_base": LOCAL,
                "sage_model": "groq/b",
                "sage_api_key": "S",
            },
            (LOCAL, "K"),
            (None, "S"),
        ),
        ({"model": "openai/a", "swift_api_base": LOCAL}, (LOCAL, None), (None, "K")),
        ({"swift_model": "openai/a", "swift_api_base": LOCAL}, (LOCAL, "K"), (LOCAL, "K")),
        (
            {"swift_model": "openai/a", "swift_api_base": LOCAL, "sage_model": "groq/b"},
            (LOCAL, None),
            (None, "K"),
        ),
        (
            {"swift_model": "groq/a", "sage_model": "openai/b", "sage_api_key": "S"},
            (None, "K"),
            (None, "S"),
        ),
    ],
)
def test_the_common_key_and_endpoint_stay_with_their_provider(options, swift, sage):
    models = Settings.from_options(api_key="K", **options).models
    assert [(models[r].api_base, models[r].api_key) for r in ("swift", "sage")] == [swift, sage]


def test_the_users_own_prompts(meadow, server, tmp_path):
    folder = tmp_path / "prompts"
    assert meadow("prompts", folder).status == 0
    (folder / "solver.md").write_text("Answer in French, for $5.\n$sandbox")
    meadow("prompts", folder)
    server.always_says(program("print(1)"))
    asked = ["solve", "-p", "?", *server.flags(), "--prompt_template_dir", folder]
    assert meadow(*asked).out == "1\n"
    assert server.requests[0].text.strip().startswith("Answer in French, for $5.\nThe code runs")

    (folder / "solver.md").write_text("$problem")
    assert "uses $problem, but its variables are: $sandbox" in meadow(*asked).err
    (folder / "solver.md").rename(folder / "solve.md")
    assert "solve.md is not one of the prompts" in meadow(*asked).err


def test_a_python_result_in_each_format(meadow, server, shop_file):
    server.always_says(program("publish(query('SELECT id FROM orders'))"))
    asked = [shop_file, *server.flags(), "--auto-advance", "--instruction", "?", "--max-rows", "2"]
    assert meadow(*asked, "--format", "csv").out == "id\n1\n2\n3\n4\n"
    found = meadow(*asked, "--format", "json").json
    assert (found["rows"], found["truncated"], found["sql"]) == ([[1], [2]], True, None)
    assert "```python\npublish(" in meadow(*asked, "--format", "markdown").out


def test_readings_are_listed(meadow, server, shop_file):
    server.will_say(fenced("SELECT count(*) FROM customers", "Description: Counts people."))
    server.always_says(fenced("SELECT count(*) FROM orders", "Description: Counts orders."))
    asked = [shop_file, *server.flags(), "--auto-advance", "--instruction", "?", "--effort=careful"]
    assert "1. (7 votes) Counts orders. → 4\n2. (1 vote) Counts people. → 3\n" in meadow(*asked).out
    readings = meadow(*asked, "--format=json").json["readings"]
    assert [(r["votes"], r["first_rows"]) for r in readings] == [(7, [[4]]), (1, [[3]])]
