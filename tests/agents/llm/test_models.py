"""The model client, through real litellm, against scripted servers."""

import pickle
import threading

import diskcache
import pytest

from meadow_agents import Conversation, Model
from meadow_agents.llm.cache import ReplyCache, cache_key
from meadow_agents.llm.progress import Notice, Streamed
from tests.databases import connect
from tests.scripted import KEY, Partial, Refusal, ScriptedServer, fenced

COUNT = fenced("SELECT count(*) FROM orders")


@pytest.fixture(params=["openai/scripted", "anthropic/scripted"])
def name(request):
    return request.param


@pytest.fixture
def talk(shop, server, name):
    return Conversation(shop, server.model(name))


def progress_of(talk):
    heard = []
    list(talk.send("How many orders?", heard.append))
    return heard


def notices(heard):
    return " ".join(item.text for item in heard if isinstance(item, Notice))


def test_a_reply_is_streamed_and_counted(talk, server):
    server.will_say(COUNT)
    pieces = [item.text for item in progress_of(talk) if isinstance(item, Streamed)]
    assert len(pieces) == 2
    assert "".join(pieces) == COUNT
    usage = talk.answer.usage
    assert (usage.calls, usage.prompt_tokens, usage.completion_tokens) == (1, 1000, 50)
    assert usage.cost is None
    assert KEY in str(server.requests[0].headers)


@pytest.mark.parametrize(
    ("name", "cost"), [("openai/gpt-4o-mini", 0.00018), ("anthropic/claude-haiku-4-5", 0.00125)]
)
def test_a_known_model_is_priced(talk, server, cost):
    server.will_say(COUNT)
    assert talk.ask("How many orders?").usage.cost == pytest.approx(cost)


def test_the_key_comes_from_the_providers_variable(shop, server, name, monkeypatch):
    monkeypatch.setenv(f"{name.split('/')[0].upper()}_API_KEY", "sk-from-the-environment")
    server.will_say(COUNT)
    assert Conversation(shop, server.model(name, api_key=None)).ask("How many?").rows == [(4,)]
    assert "sk-from-the-environment" in str(server.requests[0].headers)


def test_a_local_server_needs_no_key(shop, server):
    server.will_say(COUNT)
    assert Conversation(shop, server.model(api_key=None)).ask("How many?").rows == [(4,)]


def test_a_missing_key_is_named(shop, server):
    answer = Conversation(shop, server.model("anthropic/scripted", api_key=None)).ask("How many?")
    assert "API key for anthropic/scripted is missing" in answer.error
    assert answer.needs_setup


def test_a_model_without_a_provider_is_named(shop, server):
    answer = Conversation(shop, Model("nonesuch", server.url(), KEY)).ask("How many?")
    assert "provider/name" in answer.error


def test_a_rejected_key_gives_cause_and_remedy_in_a_line_without_the_key(talk, server):
    server.always_says(Refusal(401, f"Incorrect API key provided: {KEY}"))
    error = talk.ask("How many orders?").error
    assert "API key" in error
    assert "--api-key" in error
    assert KEY not in error + repr(talk.events)
    assert "\n" not in error
    assert len(server.requests) == 1


def test_a_model_that_takes_no_temperature(talk, server):
    server.will_say(Refusal(400, "Unsupported parameter: 'temperature'"), COUNT, COUNT)
    assert talk.ask("How many orders?").rows == [(4,)]
    talk.ask("And again?")
    assert ["temperature" in request.body for request in server.requests] == [True, False, False]


def test_a_rate_limit_is_waited_out_as_the_server_asks(talk, server):
    server.will_say(Refusal(429, "slow down", {"Retry-After": "0.07"}), COUNT)
    assert "rate limited. Trying again in 0.07 s" in notices(progress_of(talk))
    assert talk.answer.rows == [(4,)]


def test_a_very_long_wait_is_not_made(talk, server):
    server.always_says(Refusal(429, "slow down", {"Retry-After": "3600"}))
    assert "rate limited" in talk.ask("How many orders?").error
    assert len(server.requests) == 1


def test_server_errors_are_retried_a_bounded_number_of_times(talk, server):
    broken = Refusal(500, "boom", {"Retry-After": "0.01"})
    server.will_say(broken, COUNT)
    assert talk.ask("How many orders?").rows == [(4,)]
    server.always_says(broken)
    assert "server for" in talk.ask("How many customers?").error
    assert len(server.requests) == 2 + 4


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (Partial("SELECT * FROM orders", "length"), "cut off at the token limit"),
        (Partial("SELECT * FROM orders", "cut"), "cut off on its way"),
        ("", "empty"),
    ],
)
def test_a_partial_reply_is_named_and_retried_never_run(talk, server, reply, named):
    server.will_say(reply, COUNT)
    assert named in notices(progress_of(talk))
    assert talk.answer.rows == [(4,)]


def test_replies_that_are_always_cut_off_end_in_failure(talk, server):
    server.always_says(Partial("SELECT * FROM orders", "length"))
    answer = talk.ask("How many orders?")
    assert (answer.status, answer.rows, answer.usage.calls) == ("failed", [], 3)
    assert "token limit" in answer.error


def test_a_stalled_stream_times_out(shop, server, name):
    server.always_says(Partial("SELECT * FROM orders", "stall"))
    answer = Conversation(shop, server.model(name, timeout=0.5)).ask("How many orders?")
    assert "timed out" in answer.error


def test_a_stalled_stream_can_be_cancelled(talk, server):
    server.will_say(Partial("SELECT", "stall"), COUNT)
    threading.Thread(target=lambda: server.stalled.wait(60) and talk.cancel()).start()
    assert talk.ask("How many orders?").error == "Cancelled."
    list(talk.send("<retry>"))
    assert talk.answer.rows == [(4,)]


def test_a_server_that_has_gone_is_named(shop):
    with ScriptedServer() as server:
        server.shutdown()
        server.socket.shutdown(2)  # Still ours, but it refuses connections.
        answer = Conversation(shop, server.model()).ask("How many orders?")
    assert "could not be reached" in answer.error


TOO_LONG = Refusal(400, "This model's maximum context length is 8 tokens.")


def test_a_prompt_that_is_too_long_shrinks_and_stays_small(open_database, server, name):
    script = "".join(f"CREATE TABLE t{n} (id INT, label TEXT, made TEXT);" for n in range(400))
    workspace = open_database("sqlite", f"{script} CREATE TABLE orders (total INT)")
    server.always_says(lambda request: TOO_LONG if len(request.text) > 9400 else COUNT)
    talk = Conversation(workspace, server.model(name))
    assert "too long" in notices(progress_of(talk))
    assert talk.answer.rows == [(0,)]
    assert "TABLE orders" in server.requests[-1].text
    sent = len(server.requests)
    talk.ask("And how many orders now?")
    assert len(server.requests) == sent + 1


def test_a_prompt_that_cannot_be_made_short_enough_is_named(talk, server):
    server.always_says(TOO_LONG)
    assert "too long for the context" in talk.ask("How many orders?").error


def test_a_password_that_is_also_a_word_never_alters_a_query(shop, server, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "France")
    server.will_say(fenced("SELECT count(*) FROM customers WHERE country <> 'France'"))
    assert Conversation(shop, server.model(api_key="France")).ask("How many?").rows == [(2,)]


def test_a_line_ending_on_the_key_and_a_stray_byte_do_no_harm(shop, server):
    server.will_say(COUNT)
    talk = Conversation(shop, server.model(api_key=f"{KEY}\r"))
    assert talk.ask("How many \udcff?").rows == [(4,)]


def test_the_cap_on_calls(shop, server):
    server.always_says(fenced("SELEC 1"))
    answer = Conversation(shop, server.model(), max_calls=2).ask("How many orders?")
    assert "cap of 2 model calls" in answer.error
    assert len(server.requests) == 2


def test_the_cap_on_spending_is_for_each_question(shop, server):
    talk = Conversation(shop, server.model("openai/gpt-4o-mini"), max_cost=0.0001)
    server.will_say(fenced("SELEC 1"), COUNT)
    assert "spending cap" in talk.ask("How many orders?").error
    assert talk.ask("How many, again?").rows == [(4,)]


class TestCache:
    def ask(self, shop, model, **options):
        return Conversation(shop, model, **options).ask("How many orders?")

    def test_the_reply_is_cached_but_rows_are_fresh(self, shop, shop_file, server):
        server.will_say(fenced("SELECT total FROM orders WHERE id = 1"))
        assert self.ask(shop, server.model()).rows == [(10,)]
        with connect(shop_file, "sqlite") as writer:
            writer.execute("UPDATE orders SET total = 15 - total WHERE id IN (1, 4)")
        answer = self.ask(shop, server.model(api_key="sk-another-key"))
        assert (answer.rows, answer.usage.calls, answer.usage.cached) == ([(5,)], 0, 1)

    def test_whatever_shapes_a_reply_is_in_the_key(self, shop, shop_file, server):
        server.always_says(COUNT)
        self.ask(shop, server.model())
        assert self.ask(shop, server.model("openai/other")).usage.calls == 1
        assert self.ask(shop, server.model(temperature=0.5)).usage.calls == 1
        assert self.ask(shop, server.model(), rules=["skip refunds"]).usage.calls == 1
        with connect(shop_file, "sqlite") as writer:
            writer.execute("ALTER TABLE orders ADD COLUMN status TEXT")
        assert self.ask(shop, server.model()).usage.calls == 1

    @pytest.mark.parametrize("by_variable", [False, True])
    def test_another_endpoint_is_asked_afresh(self, shop, server, monkeypatch, by_variable):
        with ScriptedServer() as other:
            for endpoint in (server, other):
                endpoint.will_say(COUNT)
                monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url())
                base = None if by_variable else endpoint.url()
                assert self.ask(shop, Model("openai/scripted", base, KEY)).usage.calls == 1

    @pytest.mark.parametrize("auto_advanced", [False, True])
    def test_retry_replaces_a_bad_cached_reply(self, shop, server, auto_advanced):
        server.will_say(fenced("SELECT count(*) FROM customers"), COUNT)
        self.ask(shop, server.model())
        talk = Conversation(shop, server.model())
        talk.user.auto_advance = auto_advanced
        list(talk.send("How many orders?"))
        assert talk.answer.rows == [(3,)]
        list(talk.send("<retry>"))
        assert talk.answer.rows == [(4,)]
        again = self.ask(shop, server.model())
        assert (again.rows, again.usage.calls) == ([(4,)], 0)

    def test_a_failure_is_not_replayed(self, shop, server):
        server.will_say(*[fenced("SELEC 1")] * 6, COUNT)
        assert self.ask(shop, server.model()).status == "failed"
        assert self.ask(shop, server.model()).rows == [(4,)]

    def test_refresh_writes_and_off_does_not(self, shop, server):
        server.will_say(*(fenced(f"SELECT count(*) + {n} FROM orders") for n in range(3)))
        modes = [True, "refresh", False, True]
        answers = [self.ask(shop, server.model(), cache=mode).rows for mode in modes]
        assert answers == [[(4,)], [(5,)], [(6,)], [(5,)]]

    def test_the_key_is_never_stored(self, shop, server, home):
        server.will_say(f"{COUNT}\nAssumption: your key is {KEY}")
        self.ask(shop, server.model())
        stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
        assert b"FROM orders" in stored
        assert KEY.encode() not in stored

    def test_a_corrupt_cache_is_reported_and_costs_only_a_call(self, shop, server, home):
        server.always_says(COUNT)
        self.ask(shop, server.model())
        next(home.rglob("replies-v1/cache.db")).write_bytes(b"rubbish" * 1000)
        talk = Conversation(shop, server.model())
        assert "was damaged" in notices(progress_of(talk))
        assert talk.answer.rows == [(4,)]

    def test_a_pickled_entry_is_never_loaded(self, shop, server, home, monkeypatch):
        server.always_says(COUNT)
        self.ask(shop, server.model())
        with diskcache.Cache(next(home.rglob("replies-v1/cache.db")).parent) as cache:
            cache.set(next(iter(cache)), ["pickled"])
        monkeypatch.setattr(pickle, "load", lambda *_: pytest.fail("unpickled"))
        assert self.ask(shop, server.model()).usage.calls == 1

    def test_format_1_keeps_its_keys(self, home):
        key = cache_key(Model("openai/m", "http://127.0.0.1/v1"), (("user", "hello"),))
        assert key == "8772bd357bbe48b9ef4030f0c875bc45b5c45ae14cbb19353e9324ea3ac1557b"
        with diskcache.Cache(home / "cache/replies-v1") as cache:
            cache.set(key, bytes.fromhex("47491ef1") + b"saved")  # Its checksum comes first.
        assert ReplyCache(write_only=False).get(key) == ("saved", None)
