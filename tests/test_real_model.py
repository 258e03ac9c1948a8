"""The embedded model, with real weights. It tests the plumbing, and measures no accuracy."""

import json
import re
import subprocess
import threading
import urllib.error
import urllib.request

import pytest

from meadow_agents import Conversation, Model
from meadow_agents.llm.embedded import Server, server_for
from meadow_data import Workspace
from tests.hub import NAME
from tests.small_model import write_gguf
from tests.terminal import MEADOW, Terminal

pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """With a context too small for the sample's whole profile."""
    return write_gguf(tmp_path_factory.mktemp("model") / "small.gguf", context_tokens=2560)


def ask(*arguments):
    command = [MEADOW, *arguments, "--auto-advance", "--format=json", "--effort=fast"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert "Traceback" not in done.stderr
    return done, json.loads(done.stdout)


def test_it_asks_downloads_and_then_answers_or_fails_cleanly_offline(weights, hub, shop_file):
    hub.content = weights.read_bytes()
    with Terminal(MEADOW, "download", NAME) as terminal:
        terminal.see("Download model.gguf (271 MB)")
        terminal.send("y\r")
        assert (terminal.finish(), "100%" in terminal.text) == (0, True)
    hub.methods.clear()
    done, found = ask(shop_file, "--model", NAME, "--instruction", "How many customers are there?")
    assert (done.returncode, found["status"]) in ((0, "ok"), (1, "failed"), (1, "needs_input"))
    assert (found["usage"]["completion_tokens"] > 0, found["usage"]["cost"], hub.methods) == (
        True,
        0,
        [],
    )


def test_a_nonsense_reply_ends_in_a_clean_failure(weights, shop_file, tmp_path):
    for name in ("lead_planner", "sql"):
        (tmp_path / f"{name}.md").write_text("Say hello.")
    nonsense = ["--prompts", tmp_path, "--max-calls", "3"]
    done, found = ask(shop_file, "--model", weights, *nonsense, "--instruction", "Say hello to me.")
    assert (done.returncode, found["status"], found["confirmed"], found["rows"]) == (
        1,
        "failed",
        False,
        [],
    )
    assert "crashed" not in found["error"]


def test_the_prompt_is_made_to_fit_the_context(weights):
    model = Model(str(weights), prompt_style="full")
    talk = Conversation(Workspace.open("sample:sales"), model, effort="fast", max_calls=1)
    notices = []
    list(talk.send("How many orders are there?", notices.append))
    assert any("Sending less" in getattr(notice, "text", "") for notice in notices)
    assert 0 < talk.answer.usage.prompt_tokens <= 2560 - 640


def test_the_server_is_on_loopback_and_wants_its_key(weights):
    served = server_for(str(weights), threading.Event()).as_model(Model("local"))
    assert served.api_base.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{served.api_base}/chat/completions", b"{}")


def test_a_broken_file_is_named(tmp_path, shop_file):
    (tmp_path / "cut.gguf").write_bytes(b"GGUF")
    done, found = ask(shop_file, "--model", tmp_path / "cut.gguf", "--instruction", "How many?")
    assert (done.returncode, "not a whole GGUF file" in found["error"]) == (2, True)


def test_quitting_in_mid_reply_restores_the_terminal(weights, shop_file):
    with Terminal(
        MEADOW,
        shop_file,
        "--model",
        weights,
        "--prompt-style=full",
        "--instruction=Tell a long story",
    ) as terminal:
        terminal.until(lambda: re.search(r"│ ● .*….*\n│ \S", terminal.text))
        terminal.send("\x11")
        assert (terminal.finish(), terminal.is_restored) == (0, True)


def test_a_prefix_is_not_read_again_after_a_restart_unless_its_state_is_damaged(weights, home):
    prefix = "The table orders has the columns id, day and total. " * 20

    def tokens_reused(text):
        server = Server(weights)
        opened = server._open
        reused = []

        def watched(path, body):
            if "completions" in path:
                with opened(path, body | {"stream": False}) as reply:
                    reused.append(json.load(reply)["timings"]["cache_n"])
            return opened(path, body)

        server._open = watched
        server.read_ahead(text).result()
        server.stop()
        return reused[0]

    assert tokens_reused(prefix) == 0
    assert tokens_reused(f"{prefix} Today is Monday.") > 200
    [state] = (home / "cache" / "prefixes-v1").glob("*.bin")
    assert state.stat().st_mode & 0o077 == 0
    state.write_bytes(state.read_bytes()[:-8] + b"damaged!")
    assert tokens_reused(prefix) == 0
