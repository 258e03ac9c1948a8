"""Each provider's ways of failing, reasoning and charging, through real litellm."""

# ruff: noqa: F811 - the fixtures are imported

import json
import sys
import time
from itertools import chain

import pytest

from meadow_agents import Model
from meadow_agents.llm import provider
from meadow_agents.llm.errors import ModelError, ModelSetupError, PromptTooLong, ProviderDown
from meadow_agents.llm.model import ReplyShape
from meadow_agents.llm.progress import Reasoned
from meadow_data import limits
from meadow_tui.setup.model_choice import ModelOptions, choose_models
from meadow_tui.setup.providers import HOSTED
from tests.agents.asking import Asker
from tests.agents.llm.provider_servers import (
    SILENCE,
    Reply,
    anthropic_event,
    anthropic_reply,
    as_json,
    aws,  # noqa: F401
    bedrock_reply,
    event,
    gemini_reply,
    openai_chunk,
    openai_reply,
    remote,  # noqa: F401
)

GEMINI, CLAUDE = "gemini/gemini-flash-latest", "anthropic/claude-haiku-4-5"
BEDROCK = "bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0"
LM_STUDIO_OVERFLOW = (
    "Trying to keep the first 5000 tokens when context the overflows. However, the model is "
    "loaded with context length of only 4096 tokens, which is not enough."
)
OUT_OF_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def reply_of(name, text="ready", *ending):
    protocols = {"gemini": gemini_reply, "anthropic": anthropic_reply}
    return protocols.get(name.split("/")[0], openai_reply)(text, *ending)


def broken_by(name, error):
    """A stream that has begun well, and then brings an error."""
    good = 3 if name.startswith("anthropic/") else 1
    return Reply([*reply_of(name, "SELECT").pieces[:good], error])


def google_limit(period="Minute", limit=10, advice="\nPlease retry in 7.5s."):
    message = f"{OUT_OF_QUOTA}\n* Quota exceeded for metric: requests, limit: {limit}{advice}"
    quota = {"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}
    details = [{"violations": [quota]}, {"retryDelay": "7s"}]
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return {"error": error}


def error_of(message, **more):
    return {"error": {"message": message, **more}}


def anthropic_error(kind, message):
    return anthropic_event("error", error={"type": kind, "message": message})


@pytest.mark.parametrize(
    ("name", "error", "named", "wait"),
    [
        (GEMINI, event(google_limit()), "rate limited", 7.5),
        (GEMINI, event(error_of("Overloaded.", code=503, status="UNAVAILABLE")), "failed", 0.5),
        (CLAUDE, anthropic_error("overloaded_error", "Overloaded"), "failed", 0.5),
        (CLAUDE, anthropic_error("rate_limit_error", "Over your rate limit"), "rate limited", 2),
        ("openai/m", event(error_of("Slow down", code=429)), "rate limited", 2),
        ("openai/m", event(error_of("Sorry", type="server_error")), "failed", 0.5),
        ("groq/m", event(error_of("Try again in 1m0s.", code=429)), "rate limited", 60),
        ("openrouter/a/m", event(error_of("Slow down", code=429)), "rate limited", 2),
        ("openrouter/a/m", event(error_of("Gone", code="server_error")), "failed", 0.5),
        (GEMINI, "", "cut off on its way", 0.5),
        ("deepseek/m", "", "cut off on its way", 0.5),
    ],
)
def test_an_error_inside_a_stream_is_met_by_its_real_status(remote, name, error, named, wait):
    remote.will_send(broken_by(name, error), reply_of(name))
    asker = Asker(remote.model(name))
    assert (asker.ask(), asker.waits) == ("ready", [wait])
    assert named in asker.notices


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("openai/m", Reply([event(error_of(LM_STUDIO_OVERFLOW), "error")])),
        ("lm_studio/m", Reply([event({"error": LM_STUDIO_OVERFLOW}, "error")])),
        ("openai/m", as_json(500, error_of("the request exceeds the available context size"))),
        (
            "groq/m",
            as_json(
                413,
                error_of("Request too large: Limit 8000", code="rate_limit_exceeded"),
                {"Retry-After": "9"},
            ),
        ),
        ("openai/m", as_json(429, error_of("Request too large for m on tokens per min (TPM)"))),
        (CLAUDE, as_json(400, error_of("prompt is too long: 9 tokens > 8 maximum"))),
    ],
)
def test_a_prompt_that_is_too_large_is_not_sent_again_whole(remote, name, reply):
    remote.will_send(reply)
    with pytest.raises(PromptTooLong):
        Asker(remote.model(name)).ask()
    assert len(remote.requests) == 1


@pytest.mark.parametrize(("body", "wait"), [(google_limit(), 7.5), (google_limit(advice=""), 7)])
def test_googles_quota_for_a_minute_is_waited_out_as_told(remote, body, wait):
    remote.will_send(as_json(429, body), reply_of(GEMINI))
    asker = Asker(remote.model(GEMINI))
    assert (asker.ask(), asker.waits) == ("ready", [wait])


@pytest.mark.parametrize(
    ("name", "body", "named"),
    [
        (GEMINI, google_limit("Day"), "allowance for the day"),
        (GEMINI, google_limit(limit=0), "no credit"),
        ("openai/m", error_of(OUT_OF_QUOTA, code="insufficient_quota"), "no credit"),
    ],
)
def test_a_quota_that_waiting_will_not_renew_fails_at_once(remote, name, body, named):
    remote.will_send(as_json(429, body))
    with pytest.raises(ModelError, match=rf"{named}.*\((429: )?You exceeded"):
        Asker(remote.model(name)).ask()
    assert len(remote.requests) == 1


@pytest.mark.parametrize("name", ["openai/m", CLAUDE, GEMINI])
def test_a_rate_limit_with_no_advice_is_backed_off_across_a_minute(remote, name):
    remote.will_send(as_json(429, error_of("Slow down")))
    asker = Asker(remote.model(name))
    with pytest.raises(ProviderDown, match="rate limited"):
        asker.ask()
    assert asker.waits == [2, 4, 8, 16, 32]
    assert "Trying again in 32 s" in asker.notices


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("openai/m", "error"),
        ("openai/m", "abort"),
        ("openai/m", "insufficient_system_resource"),
        ("openai/m", "tool_calls"),
        ("deepseek/m", "insufficient_system_resource"),
        ("openrouter/a/m", "error"),
        ("mistral/m", "error"),
        ("mistral/m", "model_length"),
        ("groq/m", "a_reason_not_yet_invented"),
        (CLAUDE, "refusal"),
        (CLAUDE, "a_reason_not_yet_invented"),
        (GEMINI, "OTHER"),
        (GEMINI, "MALFORMED_RESPONSE"),
        (GEMINI, "A_REASON_NOT_YET_INVENTED"),
    ],
)
def test_a_reply_that_did_not_end_by_itself_is_never_returned(remote, name, reason):
    remote.will_send(reply_of(name, "DELETE FROM orders", reason), reply_of(name))
    assert Asker(remote.model(name)).ask() == "ready"


@pytest.mark.parametrize(("name", "reason"), [("together_ai/m", "eos"), (CLAUDE, "stop_sequence")])
def test_a_providers_own_word_for_a_proper_end_is_taken(remote, name, reason):
    remote.will_send(reply_of(name, "ready", reason))
    assert (Asker(remote.model(name)).ask(), len(remote.requests)) == ("ready", 1)


class TestReasoning:
    @pytest.mark.parametrize(
        ("name", "field"), [("deepseek/m", "reasoning_content"), ("groq/m", "reasoning")]
    )
    def test_it_is_shown_as_progress_and_is_no_part_of_the_reply(self, remote, name, field):
        thoughts = [openai_chunk(**{field: words}) for words in ("Count ", "them.")]
        remote.will_send(openai_reply("ready", before=thoughts))
        asker = Asker(remote.model(name))
        assert asker.ask() == "ready"
        assert [item.done for item in asker.progress if isinstance(item, Reasoned)] == [6, 11]

    def test_it_is_stopped_at_a_limit_and_counted(self, remote, monkeypatch):
        monkeypatch.setattr(limits, "REPLY_CHARS", 100)
        thoughts = [openai_chunk(reasoning_content=f"Thought {n:02}. ") for n in range(10)]
        remote.will_send(Reply([*thoughts, SILENCE]))
        asker = Asker(remote.model("openai/m"))
        with pytest.raises(ModelError, match=r"reasoning from .* past the limit of 100"):
            asker.ask()
        assert (asker.usage.calls, asker.usage.completion_tokens) == (1, 27)

    def test_reasoning_that_only_the_usage_shows_ends_the_shape(self, remote):
        unseen = {"reasoning_tokens": 40}
        first = openai_reply("SELECT", "length", completion_tokens_details=unseen)
        remote.will_send(first, openai_reply("ready"))
        assert Asker(remote.model("openai/m")).ask(ReplyShape(max_tokens=50)) == "ready"
        assert "max_tokens" not in remote.requests[1].body

    def test_a_pause_is_waited_out_while_the_server_keeps_the_connection_alive(self, remote):
        def keep_alive(seconds):
            for _ in range(round(seconds / 0.02)):
                time.sleep(0.02)
                yield ": keep-alive\n\n"

        first, *rest = openai_reply("ready").pieces
        remote.will_send(Reply(chain([first], keep_alive(3), rest)))
        asker = Asker(remote.model("deepseek/m", timeout=2))
        assert (asker.ask(), asker.waits) == ("ready", [])

    @pytest.mark.parametrize(("name", "seconds"), [("openai/gpt-4o", 120), ("openai/o3", 600)])
    def test_a_model_that_may_think_silently_is_given_longer(self, remote, name, seconds):
        remote.will_send(openai_reply("ready"))
        Asker(remote.model(name)).ask()
        assert float(remote.requests[0].headers["x-stainless-read-timeout"]) == seconds


class TestTemperature:
    @pytest.mark.parametrize(
        ("name", "temperature"),
        [
            (GEMINI, None),
            ("gemini/gemini-3-flash-preview", None),
            ("vertex_ai/gemini-3.1-pro-preview", None),
            ("openrouter/google/gemini-3.5-flash", None),
            ("gemini/gemini-2.5-flash", 0),
            ("gemini/gemma-3-27b-it", 0),
            (CLAUDE, 0),
        ],
    )
    def test_only_gemini_3_is_left_to_its_own(self, name, temperature):
        def chosen(**options):
            return choose_models(ModelOptions(name, **options), {}, {}, 120)["swift"].temperature

        assert Model(name).temperature == chosen() == temperature
        assert Model(name, None, None, 0.0).temperature == chosen(temperature=0.0) == 0

    @pytest.mark.parametrize(("given", "sent"), [({}, None), ({"temperature": 0}, 0)])
    def test_gemini_3_is_sent_one_only_if_the_user_gave_it(self, remote, given, sent):
        remote.will_send(reply_of(GEMINI))
        Asker(remote.model("gemini/gemini-3-flash-preview", **given)).ask()
        assert remote.requests[0].body.get("generationConfig", {}).get("temperature") == sent


class TestCost:
    def cost(self, remote, name, reply):
        remote.will_send(reply)
        asker = Asker(remote.model(name))
        asker.ask()
        return asker.usage.cost

    @pytest.mark.parametrize(
        "name", ["openrouter/new/model", "openrouter/openai/gpt-4o", "openai/m"]
    )
    @pytest.mark.parametrize("charged", [0.25, 0])
    def test_what_openrouter_charged_is_counted(self, remote, name, charged):
        assert self.cost(remote, name, openai_reply("ready", cost=charged)) == charged

    @pytest.mark.parametrize(("is_byok", "dollars"), [(True, 0.525), (False, 0.025)])
    def test_what_is_billed_to_the_users_own_key_is_added(self, remote, is_byok, dollars):
        details = {"upstream_inference_cost": 0.5}
        reply = openai_reply("ready", cost=0.025, is_byok=is_byok, cost_details=details)
        assert self.cost(remote, "openrouter/new/model", reply) == pytest.approx(dollars)

    def test_claudes_cached_tokens_have_their_own_prices(self, remote):
        cached = {"cache_read_input_tokens": 10_000, "cache_creation_input_tokens": 2_000}
        dollars = (1000 * 1 + 10_000 * 0.1 + 2_000 * 1.25 + 50 * 5) / 1e6
        assert self.cost(remote, CLAUDE, anthropic_reply("ready", **cached)) == pytest.approx(
            dollars
        )

    def test_openais_cached_tokens_cost_less(self, remote):
        reply = openai_reply("ready", prompt_tokens_details={"cached_tokens": 800})
        dollars = (200 * 0.15 + 800 * 0.075 + 50 * 0.6) / 1e6
        assert self.cost(remote, "openai/gpt-4o-mini", reply) == pytest.approx(dollars)

    def test_every_model_that_setup_offers_has_a_price(self):
        names = [name for offered in HOSTED for name in (offered.small, offered.large)]
        assert [name for name in names if not provider._listing(Model(name))] == []


@pytest.mark.parametrize(
    ("name", "marks"), [("openrouter/anthropic/claude-haiku-4.5", 2), ("openrouter/qwen/qwen3", 0)]
)
def test_by_openrouter_only_claude_is_sent_cache_marks(remote, name, marks):
    remote.will_send(openai_reply("ready"))
    Asker(remote.model(name)).ask()
    assert json.dumps(remote.requests[0].body).count("cache_control") == marks


class TestCloudCredentials:
    def test_bedrock_is_signed_for_and_sent_cache_points(self, aws):
        aws.will_send(bedrock_reply("SELECT", "malformed_model_output"), bedrock_reply("ready"))
        asker = Asker(Model(BEDROCK))
        assert asker.ask() == "ready"
        request = aws.requests[0]
        assert "AKIASCRIPTED" in request.headers["authorization"]
        assert [next(iter(block)) for block in request.body["system"]] == ["text", "cachePoint"] * 2
        assert asker.usage.cost == pytest.approx(0.00125)

    def test_bedrock_without_credentials_says_how_to_sign_in(self, aws, monkeypatch):
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        with pytest.raises(ModelSetupError, match="Sign in with the AWS CLI"):
            Asker(Model(BEDROCK)).ask()

    def test_vertex_without_googles_package_names_it(self, remote, monkeypatch):
        for module in ("google", "google.auth", "google.auth.credentials"):
            monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ModelSetupError, match="Install the package google-auth"):
            Asker(remote.model("vertex_ai/gemini-3.5-flash", api_key=None)).ask()

    def test_vertex_is_reached_by_a_service_account(self, remote, monkeypatch, tmp_path):
        pytest.importorskip("google.auth")
        from cryptography.hazmat.primitives import serialization as keys
        from cryptography.hazmat.primitives.asymmetric import rsa

        key = rsa.generate_private_key(65537, 2048)
        pem = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
        account = {
            "type": "service_account",
            "project_id": "shop",
            "client_email": "meadow@shop.invalid",
            "private_key": pem.decode(),
            "token_uri": f"{remote.url}/token",
        }
        (tmp_path / "account.json").write_text(json.dumps(account))
        monkeypatch.setenv("VERTEXAI_CREDENTIALS", str(tmp_path / "account.json"))
        for name in ("VERTEXAI_LOCATION", "VERTEX_LOCATION", "VERTEXAI_PROJECT"):
            monkeypatch.delenv(name, raising=False)
        remote.pages["/token"] = {"access_token": "scripted-token", "expires_in": 3600}
        remote.will_send(reply_of(GEMINI))
        assert Asker(remote.model("vertex_ai/gemini-3.5-flash", api_key=None)).ask() == "ready"
        assert remote.requests[0].headers["authorization"] == "Bearer scripted-token"
        assert "/projects/shop/locations/global/" in remote.requests[0].path
