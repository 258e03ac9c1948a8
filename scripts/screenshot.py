"""Write the README's screenshot: the real app, explaining the fall in sample:tea."""

import os
import re
import tempfile
from pathlib import Path

from tests.tui.app.driver import app_for, do, drive


async def capture(pilot):
    await do(pilot, "1", "1")
    svg = pilot.app.export_screenshot(title="Meadow", simplify=True)
    # Viewers fall back to a local font, and fetch nothing.
    Path("docs/screenshot.svg").write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEADOW_HOME"] = home
        drive(app_for(sources=["sample:tea"]), capture, size=(124, 43))
