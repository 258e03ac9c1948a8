"""Which pane gets the room. Every model reply here is scripted."""

import re

import pytest
from textual.events import MouseMove

from tests.tui.app.driver import (
    NARROW,
    QUESTION,
    REPLIES,
    TO_THE_ANSWER,
    WIDE,
    app_for,
    do,
    drive,
    screen_text,
    until,
)

AMOUNTS = ", ".join(f"-1524{n}.98 AS amount_{n}" for n in range(10))


def open_panes(app):
    return {pane.id for pane in app.main_view.panes.all if pane.display and pane.size.height}


def test_panes_open_when_they_have_something_to_show(server):
    server.will_say(*REPLIES)

    async def script(pilot):
        assert open_panes(pilot.app) == {"chat"}
        await do(pilot, QUESTION)
        assert open_panes(pilot.app) == {"plan", "chat"}
        await do(pilot, *TO_THE_ANSWER[1:])
        assert open_panes(pilot.app) == {"chat", "branches", "views"}
        await do(pilot, "SELECT 1 FROM orders", "tab")
        assert open_panes(pilot.app) == {"plan", "chat", "views"}

    drive(app_for(server), script)


def test_the_view_takes_the_width_of_its_columns_and_leaves_years_and_ids_alone():
    async def script(pilot):
        await do(
            pilot,
            "SELECT 1997 AS year, 10248 AS order_id, printf('%.40c', 'x') AS name, "
            "-15248.5 AS fall UNION ALL SELECT 1998, 10249, 'y', 3;",
        )
        assert re.search(r"1997 +10248  x{40}  -15,248.50", screen_text(pilot.app))
        assert re.search(r"1998 +10249  y +3.00", screen_text(pilot.app))

    drive(app_for(), script)


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_no_number_is_cut_and_the_first_column_is_held(size):
    async def script(pilot):
        grid = pilot.app.main_view.views.grid
        await do(pilot, f"SELECT 'Held' AS name, {AMOUNTS};", "shift+tab")
        for column in range(10):
            await pilot.press("right")
            first, *numbers = grid.render_line(1).text.split()
            assert first == "Held" and f"-15,24{column}.98" in numbers
            assert all(re.fullmatch(r"-15,24\d\.98", number) for number in numbers)
        assert "‹" in grid.render_line(0).text

    drive(app_for(), script, size)


def test_panes_are_resized_by_key_and_by_mouse():
    async def script(pilot):
        views = pilot.app.main_view.views
        await do(pilot, "SELECT 1 FROM orders", "shift+tab")
        fitted = views.region.width
        await do(pilot, "+", "+", "-")
        assert views.region.width == fitted + 8
        await pilot.mouse_down(offset=(views.region.x, 10))
        pilot.app.post_message(MouseMove(None, 60, 10, -1, 0, 1, False, False, False))
        await until(pilot, lambda: views.region.x == 60)
        await pilot.mouse_up(offset=(60, 10))
        await do(pilot, "=")
        assert views.region.width == fitted
        await do(pilot, "escape")
        await pilot.press("1", "+", "2")
        assert pilot.app.prompt.text == "1+2"

    drive(app_for(), script)


def test_a_tiny_window_is_survived():
    async def script(pilot):
        await do(pilot, "SELECT status, count(*) FROM orders GROUP BY 1")
        await pilot.resize_terminal(5, 3)
        await pilot.press("tab", "+", "f2", "f2", "f4", "a", "escape", "escape", "escape")
        await pilot.resize_terminal(*WIDE)
        await until(pilot, lambda: "delivered" in screen_text(pilot.app))

    drive(app_for(), script)
