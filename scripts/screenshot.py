"""Write the README's screenshot: the real app on the sample, with scripted model replies."""

import re
from pathlib import Path

from tests.scripted import ScriptedServer
from tests.tui.app.driver import REPLIES, TO_THE_ANSWER, app_for, do, drive


async def capture(pilot):
    await do(pilot, *TO_THE_ANSWER)
    svg = pilot.app.export_screenshot(title="Meadow (scripted model replies)", simplify=True)
    # Viewers fall back to a local font, and fetch nothing.
    Path("docs/screenshot.svg").write_text(re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL))


if __name__ == "__main__":
    with ScriptedServer() as server:
        server.will_say(*REPLIES)
        drive(app_for(server, no_cache=True), capture, size=(140, 40))
