"""The help page, and the welcome in an empty chat."""

from textual.content import Content

from meadow_data import Workspace
from meadow_data.sql.schema import Remark, Schema
from meadow_data.support.display import plural, preview, unmarked
from meadow_tui.app import look
from meadow_tui.setup.config import config_path
from meadow_tui.setup.keys import GROUPS, Keys
from meadow_tui.setup.settings import Settings

_HOW = """\
Ask in plain words, or type SQL. A hard question becomes a plan, and you approve or correct each \
step. Every result is checked against the data, and becomes a view that later questions can build \
on. Your data is only ever read.

✓ done   ● under way   ○ not begun, skipped or stale   ✗ failed   ! warning"""
_IN_THE_PROMPT = {
    "Enter": "Send: a question or feedback, as the prompt's title says",
    "Ctrl+J": "New line",
    "Up, Down": "What you typed before",
    "@": "Complete a table, view or column; Tab takes it",
    "/": "Any action below, by its name: /solve, /rule and so on",
    "PgUp, PgDn": "Scroll the chat",
}
_NOTES_SHOWN = 3
_KEY_CELLS, _NAME_CELLS = 11, 15


def help_page(keys: Keys) -> Content:
    def row(key: str, *words: Content) -> Content:
        return Content("").join([look.text(key.ljust(_KEY_CELLS), "bold"), *words])

    typing = (row(key, look.text(words)) for key, words in _IN_THE_PROMPT.items())
    parts = [look.text(_HOW), look.lines(look.text("In the prompt", look.ACCENT), *typing)]
    for title, actions in GROUPS.items():
        panes = {action.pane.title() for action in actions} - {""}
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


def welcome(workspace: Workspace, schema: Schema, settings: Settings, keys: Keys) -> Content:
    tables = [table.sql_name for table in schema.tables]
    listed = ", ".join(tables[:12]) + (", …" if len(tables) > 12 else "")
    title = look.text(preview(workspace.name, 80), "bold") + look.text(
        f" · {plural(len(tables), 'table')} · {workspace.engine.split()[0]} SQL · read-only"
        + (" · private" if workspace.private else ""),
        look.MUTED,
    )
    parts = [look.lines(title, look.text(listed, look.MUTED))]
    if notes := _notes(schema, keys):
        parts.append(look.lines(*notes))
    if settings.has_model:
        advice = "Ask in plain words, or type SQL. {schema} shows the tables, and {help} the keys."
        return Content("\n\n").join([*parts, look.text(advice.format_map(keys))])
    parts.append(
        look.text(
            "! No model is connected, so only SQL runs. Type /setup for one, or /tour.", look.WARN
        )
    )
    if tables:
        parts.append(look.text("Try: ") + look.sql(f"SELECT * FROM {tables[0]} LIMIT 5"))
    return Content("\n\n").join(parts)


def _notes(schema: Schema, keys: Keys) -> list[Content]:
    """How the files were read. Doubts come first, and the rest must not push them off screen."""
    remarks = sorted(schema.all_remarks(), key=lambda remark: not remark.is_doubt)
    shown = [r for r in remarks if r.is_doubt or r in schema.remarks][:_NOTES_SHOWN]
    lines = [remark_line(remark) for remark in shown]
    if more := len(remarks) - len(shown):
        notes = plural(more, "more note" if shown else "note")
        lines.append(look.text(f"○ {keys['notes']} has {notes} on how it was read.", look.MUTED))
    elif any(remark.is_doubt for remark in shown):
        lines.append(look.text(f"○ {keys['notes']} confirms or corrects a guess.", look.MUTED))
    return lines


def remark_line(remark: Remark) -> Content:
    glyph, colour = ("!", look.WARN) if remark.is_doubt else ("○", look.MUTED)
    return look.text(f"{glyph} {unmarked(remark.text)}", colour)
