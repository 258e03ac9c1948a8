"""The manual's walkthrough gives what it quotes."""

import re
from pathlib import Path

from tests.tui.app.driver import app_for, do, drive, screen_text

PAGE = (Path(__file__).parents[3] / "docs" / "walkthrough.md").read_text()


def test_the_steps_that_need_no_model():
    [sql] = re.findall(r"```sql\n(.*?)\n```", PAGE)
    quoted = re.findall(r"(?m)^> (.*)", PAGE)

    async def script(pilot):
        await do(pilot, "f2")
        for typed, words in zip(["1", "1", sql], quoted, strict=True):
            await do(pilot, typed)
            assert words in " ".join(screen_text(pilot.app).replace("│", " ").split())

    drive(app_for(), script)
