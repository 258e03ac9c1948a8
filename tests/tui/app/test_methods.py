"""An audit and an explanation in the app, and the keys that lead on from them."""

from tests.changes import HALVED, sales
from tests.sources import make
from tests.tui.app.driver import app_for, do, drive, screen_text

BY_MONTH = (
    "SELECT date_trunc('month', sold) AS month, sum(quantity * price) AS net FROM sales GROUP BY 1"
)


def test_the_first_screen_names_a_grave_problem_and_a_key_lists_its_rows(tmp_path):
    source = make("duckdb", sales("UPDATE sales SET shop_id = 9 WHERE id < 62"), tmp_path)
    app = app_for(sources=source)

    async def script(pilot):
        assert "! sales: 62 of 3,100 rows have a shop_id that is not in shops" in screen_text(app)
        await do(pilot, "4")
        app.main_view.panes.go_to(app.main_view.views)
        await do(pilot, "e")
        assert len(app.main_view.engine.scene.answer.result.rows) == 62

    drive(app, script)


def test_a_segment_opens_to_its_rows_and_can_be_drilled_into(tmp_path):
    source = make("duckdb", sales(HALVED), tmp_path)

    def after(key):
        app = app_for(sources=source)
        replies = []

        async def script(pilot):
            await do(pilot, BY_MONTH, "1")
            replies.append(app.main_view.engine.scene.answer)
            app.main_view.panes.go_to(app.main_view.views)
            await do(pilot, key)
            replies.append(app.main_view.engine.scene.answer)

        drive(app, script)
        return [reply.result.rows for reply in replies]

    parts, rows = after("e")
    assert {(row[2], row[3]) for row in rows} == {(1, "web"), (2, "web")}
    assert sum(row[4] * row[5] for row in rows) == parts[0][1] + parts[0][2]
    parts, drilled = after("w")
    assert drilled[-1][1:4] == parts[0][1:4]
