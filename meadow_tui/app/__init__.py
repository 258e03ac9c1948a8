"""The full-screen app. Only this package knows Textual."""

import os
import sys

from meadow_tui.setup.settings import Settings
from meadow_tui.signals import on_stop_signal

# Textual reads it once, on import. By default Esc would take a tenth of a second to count.
os.environ.setdefault("ESCDELAY", "35")

# A key press takes the interpreter's lock many times, and waits this long for it each time.
_SECONDS_A_TURN = 0.0005


def run_app(settings: Settings, question: str | None) -> int:
    from meadow_tui.app.main import MeadowApp
    from meadow_tui.app.terminal_keeper import terminal_kept

    sys.setswitchinterval(_SECONDS_A_TURN)
    app = MeadowApp(settings, question)
    with terminal_kept(), on_stop_signal(app.stop_from_outside):
        app.run()
    if app.failure:
        raise app.failure
    return 0
