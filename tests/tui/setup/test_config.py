"""The config file, `doctor`, `demo` and `download`. Every model reply here is scripted."""

import shutil
from pathlib import Path

import pytest

from meadow_agents.llm.weights import Weights
from meadow_data.samples import SAMPLES
from meadow_tui.setup.config import config_path, read_config, update_config
from meadow_tui.setup.stored_keys import keys_file
from tests.databases import run_elsewhere
from tests.hub import NAME
from tests.scripted import KEY, Refusal, fenced

FIXTURES = Path(__file__).parents[2] / "fixtures"
IDS = fenced("SELECT id FROM orders")
ASK = ["--auto-advance", "--instruction", "?", "--format=json", "--no-cache"]


@pytest.fixture
def configured(home, server, shop_file, monkeypatch):
    """Version 1 of both files, with the server's port written in."""
    for name, path in (("config-v1.toml", config_path()), ("keys-v1.json", keys_file())):
        path.write_text((FIXTURES / name).read_text().replace(":1/", f":{server.server_port}/"))
        path.chmod(0o600)
    (home / "data").mkdir()
    shutil.copy(shop_file, home / "data")
    monkeypatch.setenv("LARGE_KEY", "sk-large")
    server.always_says(IDS)
    return server


def test_version_1_names_sources_and_models(meadow, configured):
    assert meadow(*ASK, "--rule", "no gifts").json["rows"] == [[1], [2]]
    assert meadow("shop", *ASK, "--start-with-sage").json["tier"] == "sage"
    assert meadow("sql", "shop", "SELECT 1").status == 0
    small, large = configured.requests
    assert (small.body["temperature"], small.body["top_p"]) == (0.2, 0.9)
    assert "- revenue excludes refunds\n- no gifts" in small.text
    assert small.headers["authorization"] == "Bearer sk-from-the-keys-file"
    assert (large.body["model"], large.headers["authorization"]) == ("large", "Bearer sk-large")
    config = read_config()
    assert (config.theme, config.keys, config.offer_setup) == ("nord", {"next": "f5"}, False)


def test_flags_beat_variables_which_beat_the_config(meadow, configured, monkeypatch):
    monkeypatch.setenv("MEADOW_MAX_ROWS", "3")
    assert [len(meadow(*ASK, *flags).json["rows"]) for flags in ((), ("--max-rows=1",))] == [3, 1]


def test_a_model_on_the_command_line_replaces_all_of_the_configs(meadow, configured):
    meadow(*ASK, *configured.flags("openai/mine"), "--start-with-sage")
    assert configured.requests[0].body["model"] == "mine"


def test_no_key_follows_to_another_endpoint(meadow, configured, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    meadow(*ASK, "--api-base", configured.url().replace("/v1", "/other/v1"))
    assert configured.requests[0].headers["authorization"] == "Bearer none"


def test_another_models_variables_do_not_redirect_a_named_one(meadow, configured, monkeypatch):
    monkeypatch.setenv("MEADOW_API_KEY", "sk-for-another")
    monkeypatch.setenv("MEADOW_API_BASE", configured.url().replace("/v1", "/other/v1"))
    meadow(*ASK, "--model", "large")
    assert configured.requests[0].headers["authorization"] == "Bearer sk-large"


def test_a_change_keeps_the_comments():
    config_path().write_text("# mine\n[sources]\na = 'a.db'  # first\n")
    assert update_config(lambda document: document.update(theme="nord")).theme == "nord"
    assert all(comment in config_path().read_text() for comment in ("# mine", "# first"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model = ", "Invalid value"),
        ("version = 2", "needs a newer Meadow"),
        ("modle = 'x'", "modle is not a setting"),
        ("effort = 'hard'", "'hard' is not one of"),
        ("rules = [[1]]", "list of texts"),
        ("private = 2", "true or false"),
        ("max_rows = inf", "max_rows"),
        ("effort = 3", "effort"),
        ("max_rows = [1]", "one value"),
        (f"api_key = '{KEY}'", "belongs to one model"),
        ("[models.a]\nnme = 'x'", "models.a has nme"),
        ("[sources]\na = 1", "sources.a must be text"),
    ],
)
def test_a_faulty_config_is_named(meadow, text, cause):
    config_path().write_text(text)
    done = meadow("sql", "sample:sales", "SELECT 1")
    assert (done.status, cause in done.err, str(config_path()) in done.err) == (2, True, True)
    assert KEY not in done.err
    assert f"✗ Config: {config_path()}" in meadow("doctor").out


def test_doctor_says_what_is_set_up(meadow, configured):
    done = meadow("doctor")
    assert (done.status, "✗" in done.out) == (0, False)
    assert "✓ Source shop: SQLite" in done.out
    assert "✓ Model for swift, planner, feedback: openai/scripted at" in done.out
    assert [request.text.strip() for request in configured.requests] == [
        "Reply with the one word: ready"
    ] * 2
    meadow("doctor", "--offline")
    assert len(configured.requests) == 2


def test_doctor_says_what_is_wrong(meadow, configured, home):
    configured.will_say("ready", Refusal(401, "no such key sk-large"))
    (home / "data" / "shop.db").write_text("rubbish")
    keys_file().chmod(0o644)
    done = meadow("doctor")
    wrong = [line.split(":")[0] for line in done.out.splitlines() if line.startswith("✗")]
    assert (done.status, wrong) == (1, ["✗ Source shop", "✗ Keys", "✗ Model for sage"])
    assert "sk-large" not in done.out


def test_the_demo_without_a_terminal_is_labelled_and_right(meadow):
    done = meadow("demo")
    assert (done.err.count("Replay: "), "SUM(total) is inflated" in done.err) == (2, True)
    [(sold,)] = run_elsewhere(
        SAMPLES["sample:untidy"],
        "sqlite",
        "SELECT round(sum(total), 2) FROM sales WHERE handled_by IS NULL AND sold_at LIKE '2025%' "
        "AND status NOT LIKE 'cancelled%' AND status NOT LIKE 'refunded%'",
    )
    assert f"No desk {sold:,.2f}" in " ".join(done.out.split())


def test_nothing_is_downloaded_unasked_and_then_no_network_is_needed(meadow, hub, monkeypatch):
    monkeypatch.setattr("meadow_tui.setup.download.is_installed", lambda: True)
    done = meadow(*ASK, "--model", NAME)
    assert (done.status, hub.methods) == (2, [])
    assert f"meadow download {NAME} --yes" in done.err
    assert "Downloaded 4 MB" in meadow("download", NAME, "--yes").err
    hub.methods.clear()
    assert "here already" in meadow("download", NAME).err
    assert (Weights.named(NAME).path.read_bytes(), hub.methods) == (hub.content, [])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("local/big", "names no GGUF file"),
        ("./gone.gguf", "names no GGUF file"),
        ("local/a/b/absent.gguf", "could not be fetched"),
    ],
)
def test_a_model_that_is_not_there(meadow, hub, name, cause):
    done = meadow("download", name, "--yes")
    assert (done.status, cause in done.err) == (2, True)
