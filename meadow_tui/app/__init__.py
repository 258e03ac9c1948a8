"""The full-screen app. Only this package knows Textual."""

import sys

from meadow_tui.app.main import MeadowApp
from meadow_tui.settings import Settings

# A key press takes the interpreter's lock many times, and waits this long for it each time.
_SECONDS_A_TURN = 0.0005


def run_app(settings: Settings, question: str | None) -> int:
    sys.setswitchinterval(_SECONDS_A_TURN)
    app = MeadowApp(settings, question)
    app.run()
    if app.failure:
        raise app.failure
    return 0
