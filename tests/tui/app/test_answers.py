"""Reading an answer, and going on from it. Every model reply here is scripted."""

import threading

import pyperclip
import pytest

from meadow_agents.history.folder import summaries
from tests.agents.builtin.test_investigations import COUNT, START, conclusion
from tests.databases import create, run_elsewhere
from tests.scripted import Partial, fenced
from tests.tui.app.driver import (
    EVERY_ORDER,
    NARROW,
    PLAN,
    WIDE,
    app_for,
    click_on,
    do,
    drive,
    notes,
    screen_text,
    type_in,
    until,
)
from tests.tui.app.test_checking import INFLATED
from tests.tui.app.test_using import questions

BY_STATUS = "SELECT status, count(*) AS orders FROM orders GROUP BY 1 ORDER BY 1"
FEES = fenced(
    "SELECT status, sum(shipping_fee) AS fees FROM orders GROUP BY 1",
    "Description: Totals the fees.",
    "Assumption: fees are in dollars",
)


def test_an_answer_reads_finding_chart_verdict_and_then_folded_sql(server):
    server.will_say(FEES)

    async def script(pilot):
        await do(pilot, "What do we charge for shipping?")
        shown = screen_text(pilot.app)
        parts = ("has the highest fees", "Fees by status", "✓ Checked", "Assumed: fees", "▸ SQL")
        assert sorted(parts, key=shown.index) == [*parts]
        assert "shipping_fee" not in shown and "Approve & remember" in shown
        credits = [line for line in shown.splitlines() if "by the first model" in line]
        assert ["Branches" in line for line in credits] == [True]
        await do(pilot, "f5")
        assert "│ GROUP BY 1 " in screen_text(pilot.app)

    drive(app_for(server), script)


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_a_table_is_in_sight_once(size):
    async def script(pilot):
        await do(pilot, "SELECT status, 'mark' AS a, 1 AS b, 2 AS c FROM orders LIMIT 2")
        assert screen_text(pilot.app).count(" mark ") == 2
        await do(pilot, "f2")
        assert screen_text(pilot.app).count(" mark ") == 2

    drive(app_for(), script, size)


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_a_figure_leads_to_its_cell_by_mouse_and_by_key(size):
    async def script(pilot):
        view = pilot.app.main_view
        await do(pilot, BY_STATUS)
        rows = sorted(view.engine.conversation.answer.rows, key=lambda row: -row[1])
        await do(pilot, "/rename counted", "shift+tab", "s", "s", "escape")
        await click_on(pilot, f"{rows[0][1]:,}, ")
        grid = view.views.grid
        assert (grid.current_row, grid.column, grid.has_focus) == (rows[0], 1, True)
        view.panes.go_to(view.chat)
        await do(pilot, "right", "left")
        assert (grid.current_row, view.chat.has_focus) == (rows[1], True)
        await do(pilot, "enter", "e")
        assert len(view.engine.conversation.answer.rows) == rows[1][1]

    drive(app_for(), script, size)


def test_words_are_markdown_and_what_they_quote_stays_text(server):
    server.will_say("Schema: See **orders**:\n\n- `status` is <b>text</b>\n- a*b and c*d")

    async def script(pilot):
        await do(pilot, "What is there?")
        shown = screen_text(pilot.app)
        assert all(w in shown for w in ("See orders:", "• status is <b>text</b>", "a*b and c*d"))

    drive(app_for(server), script)


def test_the_first_screen_shows_the_data_and_its_starters_need_no_model():
    async def script(pilot):
        assert "1,400 rows   Jan 2023 to Dec 2025" in screen_text(pilot.app)
        await click_on(pilot, "Revenue by month")
        await do(pilot, "1")
        first, second = questions(pilot.app)
        assert (first, second[:15]) == ("Revenue by month", "Why did revenue")
        assert pilot.app.main_view.engine.conversation.answer.conclusion.sections

    drive(app_for(), script)


def test_a_number_that_answers_an_agent_picks_no_suggestion(server):
    server.will_say(EVERY_ORDER, EVERY_ORDER)

    async def script(pilot):
        await do(pilot, "How many?", "ctrl+f", "1")
        assert "The analyst says: 1" in server.requests[-1].text

    drive(app_for(server), script)


def test_a_queued_question_waits_for_the_answer_and_for_the_user(server):
    may_answer = threading.Event()
    server.will_say(lambda _: may_answer.wait(90) and PLAN)

    async def script(pilot):
        await type_in(pilot, "First?")
        await type_in(pilot, "SELECT 1 FROM orders")
        await type_in(pilot, "SELECT 2 FROM orders")
        may_answer.set()
        await do(pilot, None)
        assert questions(pilot.app) == ["First?"]
        await do(pilot, "ctrl+g")
        assert questions(pilot.app) == ["First?", "SELECT 1 FROM orders", "SELECT 2 FROM orders"]

    drive(app_for(server), script)


def test_an_investigation_is_steered_stopped_while_it_works_and_reported(
    server, shop_file, tmp_path
):
    server.will_say(START, COUNT, Partial("Next: half", "stall"), conclusion())

    async def script(pilot):
        await do(pilot, "SELECT 7 AS left_out FROM orders", "What stands out?", "ctrl+n")
        await do(pilot, "/steer look at the orders")
        assert "↳ look at the orders" in screen_text(pilot.app)
        await pilot.press("ctrl+n")
        await until(pilot, lambda: "Next: half" in screen_text(pilot.app))
        await do(pilot, "enough")
        assert "Bolt spent 15 more than Acme." in screen_text(pilot.app)
        await click_on(pilot, "45.")
        assert pilot.app.main_view.views.grid.current_row == ("Bolt", 45)
        await do(pilot, f"/report {tmp_path / 'found.html'}", "down", "down", "down", "space")
        await do(pilot, "enter")
        await until(pilot, lambda: "a report of 1 question" in notes(pilot.app))

    drive(app_for(server, sources=[str(shop_file)]), script)
    page = (tmp_path / "found.html").read_text()
    assert ("Bolt spent 15 more" in page, "<svg" in page, "left_out" in page) == (True, True, False)


def test_a_chart_is_saved_alone(tmp_path):
    async def script(pilot):
        await do(pilot, BY_STATUS, "f6", "ctrl+s", str(tmp_path / "a.png"))
        await do(pilot, "ctrl+s", str(tmp_path / "b.svg"))

    drive(app_for(), script)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "Orders by status" in (tmp_path / "b.svg").read_text()


def test_copying_gives_the_exact_value_and_says_only_what_it_knows(system_clipboard, monkeypatch):
    def fail(_):
        raise pyperclip.PyperclipException

    async def script(pilot):
        await do(pilot, "SELECT 1234567.891234 AS amount;", "shift+tab", "c")
        assert "1,234,567.89 " in screen_text(pilot.app)
        assert (system_clipboard[-1], notes(pilot.app)) == ("1234567.891234", "Copied the cell.")
        monkeypatch.setattr(pyperclip, "copy", fail)
        pilot.app.clear_notifications()
        await do(pilot, "c")
        assert "Copied" not in notes(pilot.app) and "OSC 52" in notes(pilot.app)

    drive(app_for(), script)


def test_a_figure_of_a_saved_answer_does_not_lead_to_another_row(tmp_path):
    rows = ", ".join(f"('n{n:02}', {999 if n == 20 else n})" for n in range(30))
    script = f"CREATE TABLE t (name TEXT, amount INT); INSERT INTO t VALUES {rows}"
    path = create(tmp_path / "t.db", "sqlite", script)

    async def ask(pilot):
        await do(pilot, "SELECT name, sum(amount) AS total FROM t GROUP BY 1")

    async def unchanged(pilot):
        await click_on(pilot, "999,")
        assert pilot.app.main_view.views.grid.current_row == ("n20", 999)

    async def changed(pilot):
        await click_on(pilot, "999,")
        assert "The data has changed" in screen_text(pilot.app)

    drive(app_for(sources=[str(path)]), ask)
    drive(app_for(resume=summaries()[0].id), unchanged)
    run_elsewhere(path, "sqlite", "INSERT INTO t VALUES ('a', 1)")
    drive(app_for(resume=summaries()[0].id), changed)


def test_the_queue_waits_while_the_editor_is_open(server):
    may_answer = threading.Event()
    server.always_says(lambda _: may_answer.wait(90) and fenced("SELEC 1"))

    async def script(pilot):
        await type_in(pilot, "First?")
        await type_in(pilot, "SELECT count(*) FROM products")
        may_answer.set()
        await do(pilot, None, "f4", INFLATED)
        assert questions(pilot.app) == ["First?"]
        await do(pilot, "f7", None)
        first, _ = pilot.app.main_view.engine.scene.state.exchanges
        assert (first.answer.rows, pilot.app.main_view.views.grid.current_row) == ([(1400,)], (60,))

    drive(app_for(server), script)


def test_a_tall_answer_is_shown_from_its_finding_until_the_user_reads_on():
    async def script(pilot):
        await do(pilot, "1", "1")
        assert "Revenue fell by 7,111" in screen_text(pilot.app)
        await do(pilot, *["pagedown"] * 6, "ctrl+n")
        assert "What the data cannot tell" in screen_text(pilot.app)

    drive(app_for(), script, NARROW)
