"""Holding a reply to a shape, and what is sent for a prompt with several system parts."""

import json

import pytest

from meadow_agents.llm.cache import ReplyCache
from meadow_agents.llm.errors import ModelError, ReplyTooLong
from meadow_agents.llm.model import ReplyShape
from tests.agents.asking import Asker
from tests.scripted import Partial, Refusal, fenced

SHAPE = ReplyShape("```sql\n", "\n```\n", 300)
WHOLE = fenced("SELECT 1")


def is_shaped(request):
    body = request.body
    return body["messages"][-1]["role"] == "assistant" or "stop" in body or "max_tokens" in body


def test_the_shape_and_one_system_message_are_sent(server):
    server.will_say("SELECT 1")
    Asker(server.model()).ask(SHAPE)
    body = server.requests[0].body
    assert [(message["role"], message["content"]) for message in body["messages"]] == [
        ("system", "The schema.\n\nThe role."),
        ("user", "How many orders?"),
        ("assistant", "```sql\n"),
    ]
    assert (body["stop"], body["max_tokens"]) == (["\n```\n"], 300)


@pytest.mark.parametrize(
    ("start", "said", "whole"),
    [
        ("```sql\n", "```sql\nSELECT 1", WHOLE),
        ("```sql\n", "SELECT 1", WHOLE),
        ("```sql\n", "\nSELECT 1\n", WHOLE),
        ("```sql\n", "SELECT 1\n```", WHOLE),
        ("```sql\n", "```sql\n```sql\nSELECT 1", WHOLE),
        ("```sql\n", f"SELECT 1\n```\nOr:\n{WHOLE}", f"{WHOLE}\nOr:\n{WHOLE}"),
        ("```sql\n", "Here it is:\n```sql\nSELECT 1", f"Here it is:\n{WHOLE}"),
        ("```sql\n", "```\nSELECT 1", "```\nSELECT 1\n```"),
        ("```sql\n", "```sqlite\nSELECT 1", "```sqlite\nSELECT 1\n```"),
        ("```sql\nSELECT", " 1", WHOLE),
        ("```sql\nSELECT", "```sql\nSELECT 1", WHOLE),
        ("```sql\nSELECT", "SELECT 1", WHOLE),
        ("```sql\nSELECT", "WITH o AS (SELECT 1) TABLE o", fenced("WITH o AS (SELECT 1) TABLE o")),
        ("Score: ", "9", "Score: 9"),
        ("Score: ", "Score: 9", "Score: 9"),
    ],
)
def test_the_reply_holds_its_start_once_and_its_fence_is_closed(server, start, said, whole):
    server.will_say(said)
    asker, shape = Asker(server.model(), ReplyCache(False)), ReplyShape(start, "\n```\n", 300)
    assert [asker.ask(shape), asker.ask(shape)] == [whole, whole]
    assert [call.reply for call in asker.meter.calls] == [whole, whole]
    assert len(server.requests) == 1


@pytest.mark.parametrize("nothing", ["", "```sql\n", "```", "```sql\n```"])
def test_the_start_alone_is_an_empty_reply(server, nothing):
    server.will_say(nothing, WHOLE)
    asker = Asker(server.model())
    assert asker.ask(SHAPE) == WHOLE
    assert "empty" in asker.notices


def test_a_reply_that_reaches_the_cap_fails_at_once(server):
    server.always_says(Partial("SELECT 1, 1, 1, 1", "length"))
    asker = Asker(server.model())
    with pytest.raises(ReplyTooLong, match="300 tokens"):
        asker.ask(SHAPE)
    assert asker.usage.calls == len(server.requests) == 1


@pytest.mark.parametrize(
    "first",
    [
        Refusal(400, "Expected last role User or Tool"),
        Refusal(400, "Unsupported parameter: 'stop'"),
        Refusal(500, "Assistant response prefill is incompatible with enable_thinking."),
        Partial("<think>The orders table", "length"),
        "<think>Perhaps\n```sql\nSELECT 2",
        Partial("", "length"),
    ],
)
def test_a_model_that_refuses_the_shape_or_reasons_is_asked_without_it(server, first):
    server.will_say(first, WHOLE, WHOLE)
    asker = Asker(server.model())
    assert [asker.ask(SHAPE), asker.ask(SHAPE)] == [WHOLE, WHOLE]
    assert list(map(is_shaped, server.requests)) == [True, False, False]


def test_a_refusal_for_another_cause_does_not_cost_the_shape(server):
    server.will_say(Refusal(400, "bad"), Refusal(400, "bad"), "SELECT 1")
    asker = Asker(server.model())
    with pytest.raises(ModelError, match="rejected the request"):
        asker.ask(SHAPE)
    assert asker.ask(SHAPE) == WHOLE


@pytest.mark.parametrize("reply", ["", Partial("SELECT", "length")])
def test_no_failing_request_is_sent_twice(server, reply):
    server.always_says(reply)
    with pytest.raises(ModelError, match="3 times in a row"):
        Asker(server.model()).ask()
    assert len({json.dumps(request.body) for request in server.requests}) == 3


def test_claude_is_sent_cache_marks_and_a_start_without_its_last_space(server):
    server.will_say("\nSELECT 1")
    assert Asker(server.model("anthropic/claude-haiku-4-5")).ask(SHAPE) == WHOLE
    body = server.requests[0].body
    assert body["system"] == [
        {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}
        for text in ("The schema.", "The role.")
    ]
    assert body["messages"][-1]["content"][0]["text"] == "```sql"


def test_a_begun_reply_is_marked_as_its_server_needs(server):
    server.always_says("SELECT 1")
    for name in ("hosted_vllm/m", "mistral/m"):
        assert Asker(server.model(name)).ask(SHAPE) == WHOLE
    vllm, mistral = (request.body for request in server.requests)
    assert (vllm["continue_final_message"], vllm["add_generation_prompt"]) == (True, False)
    assert mistral["messages"][-1]["prefix"] is True
