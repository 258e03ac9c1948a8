"""The manual's first task shows what it says, by numbers alone and with no model."""

import re
from pathlib import Path

import pytest

from tests.tui.app.driver import NARROW, WIDE, app_for, do, drive, screen_text

PAGE = (Path(__file__).parents[3] / "docs" / "tasks.md").read_text()
STEPS = re.findall(r"(?m)^\| `(\d)` \| .* \| (.*) \|$", PAGE)


def shown(pilot):
    return " ".join(screen_text(pilot.app).replace("│", " ").split())


@pytest.mark.parametrize("size", [WIDE, NARROW])
def test_the_numbers_show_what_the_manual_says(size):
    [sql] = re.findall(r"```sql\n(.*?)\n```", PAGE)
    assert len(STEPS) == 7

    async def script(pilot):
        for number, words in STEPS:
            await do(pilot, number)
            assert words in shown(pilot)
            if len(pilot.app.screen_stack) > 1:
                await do(pilot, "escape")
        await do(pilot, "f7")
        assert pilot.app.main_view.engine.conversation.answer.rows == [(372_774.5,)]
        await do(pilot, sql)
        assert len(pilot.app.main_view.engine.conversation.answer.rows) == 4

    drive(app_for(sources=["sample:tea"]), script, size)


def test_the_rows_behind_a_problem_are_two_keys_away():
    async def script(pilot):
        await do(pilot, "4", "shift+tab", "e")
        assert len(pilot.app.main_view.engine.conversation.answer.rows) == 31

    drive(app_for(sources=["sample:tea"]), script)
