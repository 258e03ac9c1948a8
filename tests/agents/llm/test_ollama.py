"""Ollama, through real litellm, against a server that speaks its protocol."""

import pytest

from meadow_agents import Conversation, Model
from meadow_agents.llm.errors import ModelSetupError, PromptTooLong
from meadow_agents.llm.model import PromptPart, ReplyShape
from tests.agents.asking import Asker
from tests.agents.llm.provider_servers import (
    OLLAMA_MODEL,
    Reply,
    as_json,
    ollama_line,
    ollama_reply,
    openai_reply,
    remote,  # noqa: F401 - a fixture
)
from tests.scripted import fenced

NAME = f"ollama_chat/{OLLAMA_MODEL}"
AS_SETUP_SAVES_IT = f"openai/{OLLAMA_MODEL}"


def shown(context_length=131_072, **more):
    return {"model_info": {"qwen2.context_length": context_length}, **more}


@pytest.fixture
def ollama(remote, monkeypatch):  # noqa: F811
    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)
    remote.pages = {"/api/version": {"version": "0.12.6"}, "/api/show": shown()}
    remote.will_send(ollama_reply("ready"))
    return remote


def prompt_of(text):
    return (PromptPart("user", text),)


@pytest.mark.parametrize(
    ("provider", "path"),
    [("openai", "/v1"), ("openai", "/v1/"), ("ollama", ""), ("ollama_chat", ""), ("ollama", "/v1")],
)
def test_every_name_takes_the_native_route_with_one_window(ollama, provider, path):
    asker = Asker(ollama.model(f"{provider}/{OLLAMA_MODEL}", path))
    assert [asker.ask(), asker.ask(prompt=prompt_of("word " * 9_000))] == ["ready", "ready"]
    for request in ollama.requests:
        assert (request.path, request.body["model"]) == ("/api/chat", OLLAMA_MODEL)
        assert request.body["options"] == {"temperature": 0, "num_ctx": 16_384}
        assert (request.body["truncate"], request.body["shift"]) == (False, False)
    assert ollama.pages_read.count("/api/show") == 1
    assert (asker.usage.prompt_tokens, asker.usage.cost) == (2000, 0)


@pytest.mark.parametrize(
    ("name", "variable", "path"),
    [(NAME, "OLLAMA_API_BASE", ""), (AS_SETUP_SAVES_IT, "OPENAI_BASE_URL", "/v1")],
)
def test_the_address_may_be_in_a_variable(ollama, monkeypatch, name, variable, path):
    monkeypatch.setenv(variable, ollama.url + path)
    assert Asker(Model(name)).ask() == "ready"
    assert ollama.requests[0].path == "/api/chat"


def test_another_compatible_server_keeps_its_route_and_is_asked_once_what_it_is(ollama):
    ollama.pages = {}
    ollama.will_send(openai_reply("ready"))
    asker = Asker(ollama.model(AS_SETUP_SAVES_IT, "/v1"))
    assert [asker.ask(), asker.ask()] == ["ready", "ready"]
    assert ollama.requests[0].path == "/v1/chat/completions"
    assert ollama.pages_read == ["/api/version"]


@pytest.mark.parametrize(
    ("page", "variable", "window"),
    [
        (shown(8_192), "", 8_192),
        (shown(capabilities=["completion", "thinking"]), "", 32_768),
        (shown(parameters='stop    "<|im_end|>"\nnum_ctx    65536'), "6000", 65_536),
        (shown(), "6000", 6_000),
        ({"model_info": None}, "lots", 16_384),
    ],
)
def test_the_window_follows_the_model_and_the_user(ollama, monkeypatch, page, variable, window):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", variable)
    ollama.pages["/api/show"] = page
    Asker(ollama.model(NAME)).ask()
    assert ollama.requests[0].body["options"]["num_ctx"] == window


@pytest.mark.parametrize("text", ["word " * 4_000, "1234567890" * 400, "注文" * 2_000])
def test_a_prompt_that_cannot_fit_is_never_sent(ollama, text):
    ollama.pages["/api/show"] = shown(4_096)
    with pytest.raises(PromptTooLong):
        Asker(ollama.model(NAME)).ask(prompt=prompt_of(text))
    assert ollama.requests == []


@pytest.mark.parametrize(
    "reply",
    [
        as_json(400, {"error": "the input length exceeds the context length"}),
        as_json(500, {"error": "the input length exceeds the context length"}),
        ollama_reply("SELECT 1", prompt_tokens=16_384),
    ],
)
def test_a_prompt_that_ollama_refuses_or_cuts_is_too_long(ollama, reply):
    ollama.will_send(reply)
    with pytest.raises(PromptTooLong):
        Asker(ollama.model(NAME)).ask()


def test_a_large_schema_is_made_to_fit_a_small_window(ollama, open_database):
    script = "".join(f"CREATE TABLE t{n} (id INT, label TEXT, made TEXT);" for n in range(400))
    workspace = open_database("sqlite", f"{script} CREATE TABLE orders (total INT)")
    ollama.pages["/api/show"] = shown(4_096)
    ollama.will_send(ollama_reply(fenced("SELECT count(*) FROM orders")))
    talk = Conversation(workspace, ollama.model(AS_SETUP_SAVES_IT, "/v1"))
    assert talk.ask("How many orders?").rows == [(0,)]
    assert sum(len(m["content"]) for m in ollama.requests[0].body["messages"]) < 4 * 3_072


def test_it_goes_on_from_the_start_of_a_reply(ollama):
    ollama.will_send(ollama_reply("SELECT 1"))
    reply = Asker(ollama.model(NAME)).ask(ReplyShape("```sql\n", "\n```\n", 300))
    body = ollama.requests[0].body
    assert reply == fenced("SELECT 1")
    assert (body["messages"][-1]["role"], body["messages"][-1]["content"]) == (
        "assistant",
        "```sql\n",
    )
    assert (body["options"]["stop"], body["options"]["num_predict"]) == (["\n```\n"], 300)


def test_a_model_that_thinks_loses_the_shape(ollama):
    thinking = [ollama_line(thinking="The orders table")]
    ollama.will_send(ollama_reply("", "length", thinking), ollama_reply("ready", before=thinking))
    assert Asker(ollama.model(NAME)).ask(ReplyShape("Score: ", max_tokens=9)) == "ready"
    assert "num_predict" not in ollama.requests[1].body["options"]


@pytest.mark.parametrize(
    "broken",
    [
        Reply([ollama_line(content="SELECT"), '{"error":"the model runner has stopped"}\n']),
        Reply([ollama_line(content="SELECT")]),
        ollama_reply("SELECT", "unload"),
    ],
)
def test_a_reply_that_breaks_off_is_asked_for_again(ollama, broken):
    ollama.will_send(broken, ollama_reply("ready"))
    asker = Asker(ollama.model(NAME))
    assert (asker.ask(), asker.waits) == ("ready", [0.5])


def test_a_model_that_is_not_pulled_is_named(ollama):
    del ollama.pages["/api/show"]
    ollama.will_send(as_json(404, {"error": "model 'coder:7b' not found"}))
    with pytest.raises(ModelSetupError, match=r"\(model 'coder:7b' not found\)"):
        Asker(ollama.model(NAME)).ask()


@pytest.mark.parametrize(("size", "is_compact"), [("3.2B", True), ("70.6B", False)])
@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("ollama_chat", "")])
def test_the_style_goes_by_the_size_that_it_gives(ollama, shop, provider, path, size, is_compact):
    ollama.pages["/api/show"] = shown(details={"parameter_size": size})
    ollama.will_send(ollama_reply(fenced("SELECT count(*) FROM orders")))
    Conversation(shop, ollama.model(f"{provider}/llama:latest", path)).ask("How many orders?")
    assert (ollama.requests[0].body["messages"][-1]["role"] == "assistant") == is_compact


def test_its_token_probabilities_are_read(ollama):
    line = ollama_line(content="SELECT", logprobs=[{"token": "SELECT", "logprob": -0.5}])
    ollama.will_send(ollama_reply(" 1", before=[line]))
    asker = Asker(ollama.model(NAME))
    asker.ask()
    assert (ollama.requests[0].body["logprobs"], asker.meter.calls[0].logprob) == (True, -0.5)
