"""The full-screen app. Only this package knows Textual."""

from meadow_tui.app.main import MeadowApp
from meadow_tui.settings import Settings


def run_app(settings: Settings, question: str | None) -> int:
    app = MeadowApp(settings, question)
    app.run()
    if app.failure:
        raise app.failure
    return 0
