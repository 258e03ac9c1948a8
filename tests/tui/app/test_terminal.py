"""The installed command in a real pseudo-terminal. Every model reply here is scripted."""

from tests.scripted import KEY, Partial
from tests.terminal import MEADOW, Terminal
from tests.tui.app.driver import ALL_REVENUE, BY_COUNTRY, PLAN, QUESTION

CTRL_N, CTRL_Q, CTRL_S = "\x0e", "\x11", "\x13"


def test_from_the_first_run_through_a_kill_to_an_export(server, monkeypatch, tmp_path, home):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url("anthropic/"))
    server.will_say("ready", "ready")  # Set-up tries both models.
    server.will_say(
        "Plan:\n" + PLAN.split("\n", 1)[1], ALL_REVENUE, Partial("SELECT", "stall"), BY_COUNTRY
    )
    with Terminal(MEADOW, "--no-cache") as terminal:
        terminal.see("Use your Anthropic key?")
        terminal.send("\x1b[B\r")
        terminal.see("claude-haiku-4-5 · 0 calls")
        terminal.send(f"{QUESTION}\r")
        terminal.see("Ctrl+N runs the plan")
        terminal.send(CTRL_N)
        terminal.see("Ctrl+N keeps this step")
        terminal.send(CTRL_N)
        terminal.until(server.stalled.is_set)

    with Terminal(MEADOW, "--resume", "--no-cache", size=(80, 24), cwd=tmp_path) as terminal:
        terminal.see("Ask the next question")
        terminal.send(CTRL_S)
        terminal.see("revenue_by_country.csv")
        terminal.send("\r")
        terminal.see("Wrote 6 rows")
        terminal.send(CTRL_Q)
        assert (terminal.finish(), terminal.is_restored) == (0, True)
    assert len(server.requests) == 6
    assert (tmp_path / "revenue_by_country.csv").read_text("utf-8-sig").startswith("country,per_")
    assert not any(KEY.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())
