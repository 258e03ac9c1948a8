"""Saved conversations. Every model reply here is scripted."""

import json
import shutil
import sqlite3
from pathlib import Path
from typing import get_args

import pytest

from meadow_agents.engine.commands import Draw, Edit, Order, Rename, Reword, Settle
from meadow_agents.events import Event
from meadow_agents.history.folder import history_folder, summaries
from meadow_agents.history.saved import read, remarks
from meadow_data import MeadowError
from meadow_tui.session import Session
from meadow_tui.setup.settings import Settings
from tests.databases import SHOP, create, run_elsewhere
from tests.scripted import KEY, Refusal, fenced, plan, program

FIXTURE = Path(__file__).parents[2] / "fixtures" / "conversation-v1.jsonl"
STEPS = plan("[sql] Keep the large orders.", "[sql] Total {step1}.")
LARGE = fenced("SELECT * FROM orders WHERE total > 10 -- the large ones", "View: large")
TOTAL = fenced("SELECT sum(total) AS n FROM large", "View: summed")


@pytest.fixture
def ask(meadow, server):
    def run(*more):
        return meadow(*more, *server.flags(), "--auto-advance", "--no-cache", "--format=json")

    return run


@pytest.fixture
def session(server, shop_file):
    def opened(source=str(shop_file), **options):
        model = {"model": "openai/scripted", "api_base": server.url(), "api_key": KEY}
        return Session(
            Settings.from_options(
                sources=[source] if source else [], no_cache=True, **model, **options
            )
        )

    return opened


def say(session, *commands):
    for command in commands:
        list(session.conversation.send(command))


def test_resume_goes_on_with_the_views_and_fresh_rows(ask, server, shop_file):
    server.will_say(STEPS, LARGE, TOTAL, fenced("SELECT 2 * n FROM summed"))
    assert ask(shop_file, "--instruction", "Total?").json["rows"] == [[65]]
    run_elsewhere(shop_file, "sqlite", "UPDATE orders SET total = 100 WHERE id = 1")
    assert ask("--resume").json["rows"] == [[165]]
    assert ask("--resume", shop_file, "--instruction", "Double it").json["rows"] == [[330]]
    assert (len(server.requests), summaries()[0].questions) == (4, ("Total?", "Double it"))


def test_a_log_cut_anywhere_resumes_and_repeats_no_finished_call(ask, server, shop_file):
    replies = [STEPS, LARGE, fenced("SELEC"), TOTAL]
    server.will_say(*replies)
    ask(shop_file, "--instruction", "Total?")
    by_prompt = dict(zip((request.text for request in server.requests), replies, strict=True))
    server.always_says(lambda request: by_prompt[request.text])
    [path] = history_folder().glob("*.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    for count in range(4, len(lines)):
        path.write_text(
            "".join(lines[:count]) + lines[count][: len(lines[count]) // 2] * (count % 2)
        )
        server.requests.clear()
        done = ask("--resume")
        assert (done.json["rows"], "damaged" in done.err) == ([[65]], False)
        assert len(server.requests) == 4 - sum(line.startswith('{"call"') for line in lines[:count])
        assert read(path).state.current.answer.rows == [(65,)]


def test_work_that_failed_on_the_model_is_taken_up_again(ask, server, shop_file):
    server.will_say(STEPS, LARGE, fenced("SELEC"), Refusal(402, "no credit"), TOTAL)
    assert ask(shop_file, "--instruction", "Total?").status == 2
    assert (ask("--resume").json["rows"], len(server.requests)) == ([[65]], 5)


def test_a_question_back_is_answered_on_resuming(ask, server, shop_file):
    server.will_say("Clarify: in which year?", fenced("SELECT count(*) FROM orders"))
    first = ask(shop_file, "--instruction", "How many?")
    assert f"meadow --resume {summaries()[0].id}" in first.err
    assert ask("--resume", summaries()[0].id[:5], "--instruction", "any year").json["rows"] == [[4]]
    assert summaries()[0].questions == ("How many?",)


def test_the_rules_of_the_run_hold_on(ask, server, shop_file):
    server.always_says(LARGE)
    ask(shop_file, "--instruction", "Large?", "--rule", "no gifts")
    ask("--resume", "--instruction", "And?")
    assert "- no gifts" in server.requests[1].text


def test_what_python_gave_is_not_passed_off_as_fresh(ask, server, shop_file):
    server.will_say(program("publish(query('SELECT count(*) AS n FROM orders'))"))
    assert ask(shop_file, "--instruction", "How many?").json["confirmed"]
    found = ask("--resume").json
    assert (found["confirmed"], found["findings"][0]["rule"]) == (False, "saved")


def test_it_follows_a_database_that_has_moved(ask, meadow, shop_file, tmp_path):
    ask(shop_file, "--instruction", "SELECT count(*) FROM orders")
    other, id_ = shutil.copy(shop_file, tmp_path / "other.db"), summaries()[0].id
    shop_file.unlink()
    assert meadow("history", "export", id_, tmp_path / "report.md").status == 0
    ask(other, "--resume", id_, "--instruction", "SELECT count(*) FROM customers")
    assert ask("--resume").json["rows"] == [[3]]


def test_a_changed_schema_is_pointed_out(ask, server, shop_file):
    server.will_say(STEPS, LARGE, TOTAL)
    ask(shop_file, "--instruction", "Total?")
    run_elsewhere(shop_file, "sqlite", "ALTER TABLE orders RENAME total TO amount")
    done = ask("--resume")
    assert "orders.total is gone; orders.amount is new" in done.err
    assert "no longer run: large, summed" in done.err
    assert (done.status, done.json["status"]) == (1, "failed")


def test_a_sheets_further_tables_are_not_taken_for_new_ones(session):
    with session("sample:tea") as first:
        say(first, "SELECT count(*) FROM orders;")
        assert remarks(read(first.log.path), first.workspace) == []


def test_awkward_cells_are_saved_but_few_of_them(session, tmp_path, engine):
    cells = {
        "sqlite": "x'00ff', CAST(x'ff' AS TEXT), 9e999, printf('%.*c', 2000000, 'a')",
        "duckdb": "'a'::BLOB, 1.10::DECIMAL(5, 2), 'nan'::DOUBLE, DATE '2024-01-02', uuid(), "
        "[1, NULL], {'k': TIME '01:02'}, MAP {1: 'a'}, now(), repeat('a', 2000000)",
    }
    path = create(tmp_path / "x.db", engine, SHOP)
    with session(str(path)) as first:
        say(first, f"SELECT {cells[engine]} FROM orders, orders b;", "<next>")
    before, after = first.conversation.answer, read(first.log.path).state.current.answer
    assert [str(cell) for cell in after.rows[0][:-1]] == [str(cell) for cell in before.rows[0][:-1]]
    assert (len(after.rows), after.truncated) == (10, True)
    assert first.log.path.stat().st_size < 80_000


def test_rows_that_python_made_are_saved_whole(session, server):
    server.will_say(
        program("query('SELECT 1')\npublish([{'n': n} for n in range(500)])", "View: made")
    )
    with session() as first:
        say(first, "Make rows", "<next>")
    with session(resume="last") as again:
        assert again.workspace.run("SELECT sum(n) FROM made").rows == [(124_750,)]


def test_no_key_is_saved_and_the_file_is_the_users_alone(session, server):
    server.will_say(Refusal(400, f"bad {KEY}"))
    with session() as first:
        say(first, f"My key is {KEY}")
    assert KEY not in first.log.path.read_text()
    assert first.log.path.stat().st_mode & 0o777 == 0o600


def test_privacy_holds_across_a_resume(session):
    for private in (False, True):
        with session(private=private) as first:
            say(first, "SELECT 1 FROM orders")
    with session(resume="last") as again:
        assert again.workspace.private
    with pytest.raises(MeadowError, match="was not private"):
        session(resume=summaries()[-1].id, private=True)


def test_one_conversation_has_one_writer(session, meadow):
    with session() as first:
        say(first, "SELECT 1 FROM orders")
        with pytest.raises(MeadowError, match="open in Meadow"):
            session(resume="last")
        assert meadow("history", "delete", "--all").status == 2


def test_a_damaged_log_opens_as_far_as_it_can_and_loses_no_more(session):
    with session() as first:
        say(first, "SELECT 1 FROM orders", "<next>", "SELECT 2 FROM orders", "<next>")
    text = first.log.path.read_text()
    damaged = text.replace('{"event":{"@":"Asked","question":"SELECT 2', "\0\0")
    first.log.path.write_text(damaged)
    with session(resume="last") as again:
        assert "damaged" in again.remarks[0]
        say(again, "SELECT 3 FROM orders")
    assert first.log.path.read_text().startswith(damaged)
    assert [exchange.question[7] for exchange in read(first.log.path).state.exchanges] == ["1", "3"]


def test_a_folder_that_cannot_be_written_is_said_and_stops_nothing(meadow, shop_file):
    history_folder().touch()
    done = meadow(shop_file, "--auto-advance", "--instruction", "SELECT 1 FROM orders")
    assert (done.status, done.err.count("cannot be saved")) == (0, 1)


def test_history_lists_and_deletes(meadow, shop_file):
    for question in ("SELECT 1 FROM orders", "SELECT 2 FROM orders /*" + "long " * 50 + "*/"):
        meadow(shop_file, "--auto-advance", "--instruction", question)
    meadow(shop_file, "--auto-advance", "--instruction", "SELECT 3 FROM orders", "--no-history")
    latest, earliest = meadow("history").out.splitlines()
    assert "shop.db  SELECT 2 FROM orders" in latest
    assert meadow("history", "delete", "ffffffffff").status == 2
    meadow("history", "delete", latest[:8])
    assert meadow("history", "list").out.splitlines() == [earliest]
    meadow("history", "delete", "--all")
    assert "No saved conversation" in meadow("--resume", "--auto-advance").err
    assert not list(history_folder().iterdir())


def test_a_conversation_exports_as_a_script_and_a_report(ask, meadow, server, shop_file, tmp_path):
    server.will_say(STEPS, LARGE, TOTAL, program("print(query('SELECT 1'))\n# '; DROP"), *["?"] * 6)
    ask(shop_file, "--instruction", "Total?\nDROP TABLE orders; <b>")
    for question in ("In Python", "Nonsense"):
        ask("--resume", "--instruction", question)
    for name in ("all.sql", "all.md"):
        assert meadow("history", "export", "last", tmp_path / name).status == 0
        assert meadow("history", "export", "last", tmp_path / name).status == 2
    statements, so_far = [], ""
    for line in (tmp_path / "all.sql").read_text().splitlines(keepends=True):
        so_far += line
        if sqlite3.complete_statement(so_far):
            statements, so_far = [*statements, so_far], ""
    assert [len(run_elsewhere(shop_file, "sqlite", sql)) for sql in statements] == [2, 1]
    report = (tmp_path / "all.md").read_text()
    for part in (
        "orders; \\<b>",
        "### Step 2: Total step 1.",
        "| 65 |",
        "```python",
        "**Not answered.**",
    ):
        assert part in report


def eventful(session, server):
    """A conversation with every kind of event and record."""
    few = fenced(
        "SELECT order_id, x'00' AS b FROM orders WHERE status = 'Delivered' OR order_id < 9",
        "View: few",
    )
    one, two = (fenced(f"SELECT count(*) + {n} AS n FROM few", "View: n") for n in (1, 2))
    server.will_say(
        "Clarify: which?", STEPS, fenced("SELEC"), few, "Stand by: fine", few, one, one, two, two
    )
    server.critic_will_say(3, 2, 9, 9)
    with session("sample:sales", max_iterations=1, candidates=2, check_timeout=30) as live:
        say(live, "How many?", "any", "<next>", "<next>", Reword("Count {step1}."))
        live.conversation.effort = "careful"
        server.replies[:] = [one, two, one, Refusal(400, "no"), one, one]
        say(
            live,
            "<retry>",
            "<sage>",
            Edit("SELEC"),
            Order.RESUME,
            "<skip>",
            "<back 2>",
            Edit("SELECT count(*) FROM few"),
        )
        say(live, "<next>", Rename("few", "picked"), Settle(()))
        live.conversation.effort = "fast"
        server.replies[:] = [
            program("publish(query('SELECT order_id AS k FROM picked'))", "View: made")
        ]
        say(live, "Make rows")
        server.replies[:] = [
            fenced("SELECT count(*) AS n, max(shipping_fee) AS fee FROM orders", "View: two")
        ]
        server.will_word("Answer: There are 1,400 orders.")
        say(live, "<next>", "Word it", Draw("two", "bar; y: n, fee"))
        server.replies[:] = [fenced("SELECT x.status FROM orders WHERE order_id < 0"), *["?"] * 3]
        say(live, "<next>", "Mend it, and fall back on it")
        server.replies[:] = [
            "Investigate: [why] Compare the years.",
            "Metric: revenue\nBefore: year = 2024\nAfter: year = 2025",
            f"Next: [sql] Count.\n{fenced('SELECT count(*) AS n FROM orders', 'View: counted')}",
            "Answer: There are 1,400 orders.\nEvidence:\n- counted: It shows 1,400.",
        ]
        say(live, "<next>", "Why did it rise?", "<next>", "<next>", "<enough>", "<next>")
    return live


def test_all_that_happened_is_read_back(session, server):
    live = eventful(session, server)
    saved = read(live.log.path)
    assert {type(event) for event in saved.events} == set(get_args(Event))
    assert [type(event) for event in saved.events] == list(map(type, live.conversation.events))
    assert [shared.view for shared in saved.state.views] == list(live.workspace.views)


def test_version_1_opens_whole(session):
    history_folder().mkdir()
    path = Path(shutil.copy(FIXTURE, history_folder() / "00000001.jsonl"))
    stored = sum("event" in json.loads(line) for line in path.read_text().splitlines())
    with session("", resume="00000001") as again:
        talk = again.conversation
        assert (again.remarks, len(talk.events), talk.state.need) == ([], stored, "answer")
        assert {type(event).__name__ for event in talk.events} >= {
            "WentBack",
            "Attempted",
            "Settled",
        }
        assert again.workspace.run(
            "SELECT count(*) FROM made JOIN picked ON k = order_id"
        ).rows == [(8,)]


def test_a_stored_investigation_opens_whole(session):
    history_folder().mkdir(parents=True, exist_ok=True)
    shutil.copy(FIXTURE.with_name("investigation-v1.jsonl"), history_folder() / "00000001.jsonl")
    with session("", resume="00000001") as again:
        talk = again.conversation
        assert {type(event).__name__ for event in talk.events} >= {"PlanGrew", "Steered"}
        assert (again.remarks, talk.answer.summary) == ([], "Revenue fell to 5,731.")
        cited = talk.answer.conclusion.answer.citations[0]
        assert again.workspace.run(f"SELECT * FROM {cited.view}").rows
