"""Setting a model up, and the tour. Every model reply here is scripted."""

import keyring
import pytest
from keyring.backend import KeyringBackend

from meadow_agents.history.folder import summaries
from meadow_agents.llm.weights import Weights
from meadow_tui.setup import providers
from meadow_tui.setup.config import config_path, read_config
from meadow_tui.setup.settings import Settings
from meadow_tui.setup.stored_keys import keys_file
from tests.agents.llm.provider_servers import aws, bedrock_reply, remote  # noqa: F401 - fixtures
from tests.hub import NAME
from tests.scripted import KEY, Refusal
from tests.tui.app.driver import (
    EVERY_ORDER,
    NARROW,
    WatchedApp,
    do,
    drive,
    notes,
    screen_text,
    until,
)


def started(question=None, **options):
    """As the command would, from the config as it now is."""
    config = read_config()
    return WatchedApp(Settings.from_options(config=config, **config.options, **options), question)


def words(pilot):
    return " ".join(screen_text(pilot.app).replace("│", " ").split())


def answers(server, app):
    server.will_say(EVERY_ORDER)

    async def script(pilot):
        await do(pilot, "How many orders, once more?")
        assert pilot.app.main_view.engine.conversation.answer.rows == [(1400,)]

    drive(app, script)
    return server.requests[-1]


@pytest.fixture
def anthropic(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url("anthropic/"))
    return server


def test_a_key_in_the_environment_is_offered_once(anthropic, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    anthropic.will_say("ready", "ready", EVERY_ORDER)

    async def script(pilot):
        assert "Anthropic would be sent your questions, the names of tables" in words(pilot)
        await do(pilot, "enter")
        assert not anthropic.requests
        await do(pilot, "down", "enter")
        await until(pilot, lambda: pilot.app.main_view.engine.scene.state.need == "answer")

    drive(started("How many orders?"), script, NARROW)
    assert KEY not in config_path().read_text()
    assert answers(anthropic, started()).headers["x-api-key"] == KEY


def test_an_offered_model_that_does_not_answer_is_not_saved(anthropic, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    anthropic.will_say("ready", Refusal(404, "no such model"))

    async def script(pilot):
        await do(pilot, "down", "enter")
        await until(pilot, lambda: "claude-sonnet-5 was not found" in words(pilot))
        await do(pilot, "escape")
        assert "Set up a model" in words(pilot)

    drive(started(), script)
    assert not config_path().exists()


def test_bedrock_is_set_up_without_a_key(aws):  # noqa: F811
    aws.will_send(bedrock_reply("ready"))

    async def script(pilot):
        await do(pilot, "enter", "end", "up", "up", "enter")
        assert "It uses your AWS sign-in" in words(pilot)
        assert "API key" not in words(pilot)
        await do(pilot, "enter")
        await until(pilot, lambda: "Saved as your default" in notes(pilot.app))

    drive(started(), script, NARROW)
    assert len(aws.requests) == 2
    swift = started().settings.models["swift"]
    assert (swift.name.split("/")[0], swift.api_key) == ("bedrock", None)


def test_a_key_that_was_declined_is_not_offered_again(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    async def decline(pilot):
        await do(pilot, "down", "down", "enter")
        assert "Set up a model" in words(pilot)

    async def want_none(pilot):
        assert "Set up a model" in words(pilot)
        await do(pilot, "end", "enter")

    async def unasked(pilot):
        assert "so ask in SQL" in words(pilot)
        assert len(pilot.app.screen_stack) == 1

    for script in (decline, want_none, unasked):
        drive(started(), script)


class InMemory(KeyringBackend):
    priority = 1

    def __init__(self):
        self.held = {}

    def get_password(self, service, username):
        return self.held.get((service, username))

    def set_password(self, service, username, password):
        self.held[service, username] = password


@pytest.mark.parametrize("has_keyring", [True, False])
def test_a_typed_key_is_tested_and_then_kept(anthropic, monkeypatch, has_keyring):
    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemory() if has_keyring else None)
    anthropic.will_say(Refusal(401, "invalid x-api-key sk-mistyped"), "ready", "ready")

    async def script(pilot):
        await do(pilot, "enter", "enter", "sk-mistyped")
        assert "was rejected" in words(pilot)
        assert "sk-mistyped" not in words(pilot)
        assert not config_path().exists()
        await do(pilot, KEY)
        await until(pilot, lambda: "The key is kept" in notes(pilot.app))
        assert ("system keyring" in notes(pilot.app)) == has_keyring

    drive(started(), script, NARROW)
    assert KEY not in config_path().read_text()
    assert keys_file().exists() != has_keyring
    assert has_keyring or keys_file().stat().st_mode & 0o777 == 0o600
    assert answers(anthropic, started()).headers["x-api-key"] == KEY
    assert started().settings.models["sage"].api_key == KEY


def test_a_local_server_is_asked_for_its_models(server, monkeypatch):
    monkeypatch.setitem(providers.LOCAL_SERVERS, "Ollama", "no address")
    server.will_say("ready")

    async def script(pilot):
        await do(pilot, "down", "enter", "enter", "enter")
        assert "must begin with http" in words(pilot)
        await do(pilot, server.url(), "enter")
        await until(pilot, lambda: pilot.app.main_view.engine.settings.has_model)

    drive(started(), script)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert answers(server, started()).headers["authorization"] == "Bearer none"


def test_the_embedded_model_is_downloaded_only_after_asking(hub, monkeypatch):
    monkeypatch.setattr("meadow_tui.setup.download.is_installed", lambda: True)

    async def script(pilot):
        await until(pilot, lambda: "Download model.gguf (4 MB) from owner/tiny" in words(pilot))
        assert "GET" not in hub.methods
        await pilot.press("enter")
        await until(pilot, lambda: len(pilot.app.screen_stack) == 1)

    drive(started(model=NAME), script)
    assert Weights.named(NAME).path.read_bytes() == hub.content


def test_a_choice_that_cannot_be_saved_holds_until_quitting(anthropic, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MEADOW_CONFIG", str(tmp_path / "file" / "config.toml"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    anthropic.will_say("ready", "ready")

    async def script(pilot):
        await do(pilot, "down", "enter")
        await until(pilot, lambda: "In use until you quit" in notes(pilot.app))
        await until(pilot, lambda: "claude-haiku" in words(pilot))

    drive(started(), script)


def test_the_tour_is_labelled_catches_the_total_and_leaves_nothing():
    async def script(pilot):
        await do(pilot, "down", "down", "down", "enter")
        for key in ("enter", "ctrl+n", "enter", "ctrl+n"):
            assert "Replay: the replies were written beforehand" in words(pilot)
            await do(pilot, key)
        assert "fixed: SUM(total) is inflated" in words(pilot)
        assert pilot.app.main_view.engine.conversation.answer.confirmed
        await do(pilot, "Something else?")
        assert "no reply was written for that" in words(pilot)

    drive(started(), script)
    assert summaries() == []
