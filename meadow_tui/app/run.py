"""Starting the app as the process's one job."""

import sys

from meadow_tui.app.main import MeadowApp
from meadow_tui.setup.settings import Settings
from meadow_tui.signals import on_stop_signal

# A key press takes the interpreter's lock many times, and waits this long for it each time.
_SECONDS_A_TURN = 0.0005


def run_app(settings: Settings, question: str | None) -> int:
    sys.setswitchinterval(_SECONDS_A_TURN)
    app = MeadowApp(settings, question)
    with on_stop_signal(app.stop_from_outside):
        app.run()
    if app.failure:
        raise app.failure
    return 0
