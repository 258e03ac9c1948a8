"""Agents and executors of a user's own."""

import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from meadow_agents import Agent, Conversation, Executor, Planner, Reply, UserAgent, Verdict
from meadow_data import MeadowError
from tests.scripted import KEY, fenced, plan

COUNT = fenced("SELECT count(*) FROM orders")


class Shouter(Agent):
    name = "shouter"
    description = "shouts a result"

    def generate_reply(self, turn):
        return " ".join(f"{reply.result.rows[0][0]}!" for reply in turn.inputs)


class NoStars(Executor):
    name = "no stars"

    def review(self, reply, turn):
        if "SELECT *" in reply.sql:
            return Verdict.retry("Name the columns.")
        return Verdict.accept()


def test_an_agent_by_argument_gets_the_output_of_the_step_it_names(shop, server):
    steps = plan("[sql] Orders.", "[sql] Customers.", "[shouter] Shout {step1}.")
    server.will_say(steps, COUNT, fenced("SELECT count(*) FROM customers"))
    answer = Conversation(shop, server.model(), agents=[Shouter()]).ask("Shout it")
    assert (answer.text, answer.rows) == ("4!", [(3,)])
    assert "shouter: shouts a result" in server.requests[0].text


def test_an_executor_by_argument(shop, server):
    server.will_say(fenced("SELECT * FROM orders"), fenced("SELEC id"), COUNT)
    assert Conversation(shop, server.model(), executors=[NoStars()]).ask("Orders").rows == [(4,)]
    assert "Name the columns." in server.requests[1].text


def test_an_executor_may_use_a_model(shop, server):
    class Judge(Executor):
        name = "judge"

        def review(self, reply, turn):
            return Verdict.fail(turn.ask_model("Judge it.", schema=False))

    server.will_say(COUNT, "Not good.")
    answer = Conversation(shop, server.model(), executors=[Judge()]).ask("Orders")
    assert (answer.error, answer.usage.calls) == ("Not good.", 2)


def test_a_planner_of_ones_own(shop, server):
    class Report(Planner):
        name = "report"
        description = "writes a report"

    server.will_say(plan("[sql] Count.", "[report] Report."), COUNT, plan("[shouter] Go."))
    assert Conversation(shop, server.model(), agents=[Report([Shouter()])]).ask("Go").text == "4!"


def test_a_supervisor_of_ones_own(shop, server):
    class Fussy(UserAgent):
        def respond(self, reply):
            return "one row, please" if len(reply.result.rows) > 1 else "<next>"

    server.will_say(fenced("SELECT id FROM orders"), COUNT)
    assert Conversation(shop, server.model(), user=Fussy()).ask("Orders").rows == [(4,)]


def install_plugin(folder, monkeypatch, entries):
    info = folder / "plugin-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(folder)


def test_agents_and_executors_by_entry_point(shop, server, tmp_path, monkeypatch):
    entries = f"[meadow.agents]\na = {__name__}:Shouter\n[meadow.executors]\ne = {__name__}:NoStars"
    install_plugin(tmp_path, monkeypatch, entries)
    server.will_say(plan("[sql] Count.", "[shouter] Shout."), fenced("SELECT * FROM orders"), COUNT)
    assert Conversation(shop, server.model()).ask("Shout it").text == "4!"


def test_a_broken_plugin_is_named(shop, tmp_path, monkeypatch):
    install_plugin(tmp_path, monkeypatch, "[meadow.agents]\nlost = no_such_module:Agent")
    with pytest.raises(MeadowError, match=r"plugin lost .* could not be loaded"):
        Conversation(shop)


def test_a_crashing_agent_fails_its_step_and_leaks_no_key(shop, server):
    class Crasher(Shouter):
        def generate_reply(self, turn):
            raise KeyError(KEY)

    server.will_say(plan("[shouter] Shout."))
    answer = Conversation(shop, server.model(), agents=[Crasher()]).ask("Shout")
    assert answer.error == "shouter or its executor crashed. KeyError: '[hidden]'"


def test_agents_that_never_finish_are_stopped(shop, server):
    class Stubborn(Shouter):
        def generate_reply(self, turn):
            return Reply("no")

    class Insistent(UserAgent):
        def respond(self, reply):
            return "again"

    server.will_say(plan("[shouter] Shout."))
    talk = Conversation(shop, server.model(), agents=[Stubborn()], user=Insistent())
    assert "kept repeating itself" in talk.ask("Shout").error


def test_the_notebook_runs(server, monkeypatch):
    monkeypatch.setenv("MEADOW_MODEL", "openai/scripted")
    monkeypatch.setenv("MEADOW_API_BASE", server.url())
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    server.will_say(
        plan("[sql] Count customers by country.", "[explainer] Explain {step1}."),
        fenced("SELECT country, count(*) AS customers FROM customers GROUP BY 1 ORDER BY 2 DESC"),
        "A scripted explanation.",
    )
    notebook = nbformat.read(Path(__file__).parents[3] / "docs/new_agent.ipynb", as_version=4)
    NotebookClient(notebook, timeout=180).execute()
    printed = "".join(output.get("text", "") for output in notebook.cells[-2].outputs)
    assert "A scripted explanation." in printed
    assert "('United States', 72)" in printed
    assert "'United States' | 72" in server.requests[2].text
