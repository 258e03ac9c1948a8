import asyncio

from textual.app import App
from textual.widgets import Footer

from meadow_tui.setup.keys import ACTIONS
from tests.tui.app.driver import NARROW, app_for, do, drive, screen_text

AT_AN_ANSWER = "next feedback edit chart export sage retry schema help quit"


def test_help_and_quit_stay_in_sight_at_80_columns():
    async def script(pilot):
        await do(pilot, "SELECT count(*) FROM orders")
        last_line = screen_text(pilot.app).splitlines()[-1]
        assert all(title in last_line for title in ("Approve", "Help", "Quit"))

    drive(app_for(), script, NARROW)


def test_the_library_footer_would_lose_them():
    class WithFooter(App):
        def compose(self):
            for action in map(ACTIONS.get, AT_AN_ANSWER.split()):
                self.bind(action.keys, f"notify('{action.name}')", description=action.title)
            yield Footer(compact=True)

    async def last_line():
        async with WithFooter().run_test(size=NARROW) as pilot:
            await pilot.pause(0.2)
            return screen_text(pilot.app).splitlines()[-1]

    shown = asyncio.run(last_line())
    assert "Approve" in shown and "Help" not in shown
