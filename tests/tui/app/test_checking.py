import threading

from meadow_data import Workspace
from meadow_tui.setup.keys import Keys
from tests.tui.app.driver import app_for, do, drive, screen_text, type_in, until

INFLATED = "SELECT count(o.order_id) AS n FROM orders o JOIN order_items i USING (order_id)"


def test_one_key_runs_the_correction():
    async def script(pilot):
        await do(pilot, INFLATED)
        shown = screen_text(pilot.app)
        assert all(words in shown for words in ("Has a warning", "1400", "F7 Fix"))
        await do(pilot, "f7")
        answer = pilot.app.main_view.engine.conversation.answer
        assert (answer.rows, answer.confirmed) == ([(1400,)], True)
        assert "✓ Checked" in screen_text(pilot.app)

    drive(app_for(), script)


def test_the_rows_show_before_the_verdict(monkeypatch):
    review, may_finish = Workspace.review, threading.Event()
    monkeypatch.setattr(
        Workspace, "review", lambda *a, **k: may_finish.wait(90) and review(*a, **k)
    )

    async def script(pilot):
        await type_in(pilot, "SELECT 700 * 2 + count(*) AS n FROM orders")
        await until(pilot, lambda: "Not checked yet" in screen_text(pilot.app))
        assert "2800" in screen_text(pilot.app).replace(",", "")
        may_finish.set()
        await until(pilot, lambda: "✓ Checked" in screen_text(pilot.app))
        assert "Not checked yet" not in screen_text(pilot.app)

    drive(app_for(), script)


def test_a_config_that_uses_the_key_for_something_else_keeps_it():
    keys = Keys({"chart": "f7"})
    assert (keys["chart"], keys["fix"]) == ("F7", "/fix")
