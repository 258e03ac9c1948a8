"""The help page."""

from textual.content import Content

from meadow_tui.app import look
from meadow_tui.setup.config import config_path
from meadow_tui.setup.keys import GROUPS, Keys

_INTRODUCTION = """\
Ask in plain words, or type SQL. A hard question becomes a plan, and you approve or correct each \
step. Every result is checked against the data, and becomes a view that later questions can build \
on. Your data is only ever read.

The Branches pane shows how an answer was reached. The first model writes the query. If a check \
finds a fault, the model is asked to correct it. A doubtful answer is reviewed, and may go to the \
larger model.

✓ done   ● under way   ○ not begun, skipped or out of date   ✗ failed   ! warning"""
_PROMPT_KEYS = {
    "Enter": "Send: a question or feedback, as the prompt's title says",
    "Ctrl+J": "New line",
    "Up, Down": "What you typed before",
    "@": "Complete a table, view or column; Tab takes it",
    "/": "Any action below, by its name: /solve, /rule and so on",
    "1, 2, 3…": "Ask the suggested question with that number",
    "PgUp, PgDn": "Scroll the chat. In it, ← and → go from each figure to its cell",
}
_KEY_CELLS = 11
_NAME_CELLS = 15


def help_page(keys: Keys) -> Content:
    """Return the help text: an introduction, and every action with its current key."""

    def row(key: str, *words: Content) -> Content:
        return Content("").join([look.text(key.ljust(_KEY_CELLS), "bold"), *words])

    prompt_rows = (row(key, look.text(words)) for key, words in _PROMPT_KEYS.items())
    parts = [
        look.text(_INTRODUCTION),
        look.lines(look.text("In the prompt", look.ACCENT), *prompt_rows),
    ]
    for title, actions in GROUPS.items():
        panes = {action.where for action in actions} - {""}
        heading = look.text(title, look.ACCENT)
        heading += look.text("".join(f" (plain keys: in {pane})" for pane in panes), look.MUTED)
        rows = (
            row(
                keys[action.name] if keys.of(action.name) else "",
                look.text(f"/{action.name}".ljust(_NAME_CELLS), look.MUTED),
                look.text(action.help),
            )
            for action in actions
        )
        parts.append(look.lines(heading, *rows))
    parts.append(
        look.text(
            f'To change a key, put [keys] and next = "f5" or the like in {config_path().name}.'
        )
    )
    return Content("\n\n").join(parts)
