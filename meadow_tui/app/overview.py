"""The welcome screen: the tables in the data, and notes on how its files were read."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from rich.cells import cell_len, set_cell_size
from textual.content import Content
from textual.geometry import Size

from meadow_data import Workspace
from meadow_data.analysis import NON_EVENT_DATE_WORDS
from meadow_data.common import SHORT_MONTHS, name_words, plural, preview, unmarked
from meadow_data.knowledge import TableProfile
from meadow_data.sql import Remark, Schema, Table
from meadow_tui.app import look
from meadow_tui.app.advice import for_the_app
from meadow_tui.app.offers import Offers
from meadow_tui.setup.keys import Keys

_NOTES_SHOWN = 3
_PROBLEMS_SHOWN = 2
_MIN_TABLES = 3
_MAX_TABLES = 12
_RESERVED_LINES = 18
_NO_MODEL = "! No model is connected, so ask in SQL. /setup connects one, and /tour shows how."


def overview(
    workspace: Workspace,
    schema: Schema,
    found: Offers,
    has_model: bool,
    keys: Keys,
    screen: Size,
) -> Content:
    """Return the welcome text, with as many tables as fit on the screen."""
    title = look.text(preview(workspace.name, 80), f"bold {look.FIGURE}")
    table_count = plural(len(schema.tables), "table")
    facts = f" · {table_count} · {workspace.engine.split()[0]} SQL · read-only"
    if workspace.private:
        facts += " · private"
    title += look.text(facts, look.MUTED)

    notes = _note_lines(schema, keys)
    notes += (
        look.text(f"! {problem.table}: {unmarked(problem.message)}", look.WARN)
        for problem in found.problems[:_PROBLEMS_SHOWN]
    )
    if not has_model:
        notes.append(look.text(_NO_MODEL, look.WARN))
    notes_height = sum(note.cell_length // max(screen.width - 4, 1) + 1 for note in notes)

    free_lines = screen.height - _RESERVED_LINES - notes_height
    limit = min(max(free_lines, _MIN_TABLES), _MAX_TABLES)
    profiles_by_name = {profile.name: profile for profile in found.profiles}
    tables = _table_lines(schema, profiles_by_name, limit, screen.width - 5)
    hidden = len(schema.tables) - limit
    more = f"and {hidden:,} more. {keys['schema']} shows them all." if hidden > 0 else ""
    parts = [title, look.lines(*tables, look.text(more, look.MUTED)), look.lines(*notes)]
    return Content("\n\n").join(filter(None, parts))


def _table_lines(
    schema: Schema, profiles: dict[str, TableProfile], limit: int, width: int
) -> Iterator[Content]:
    """Yield a line for each table, the largest first. The database's views come last."""

    def size(table: Table) -> int:
        profile = profiles.get(table.name)
        if profile and profile.rows:
            return profile.rows
        return table.estimated_rows

    shown = sorted(schema.tables, key=lambda table: (table.is_view, -size(table)))[:limit]
    lines: list[tuple[str, str, str]] = []
    for table in shown:
        profile = profiles.get(table.name)
        lines.append((preview(table.name, 30), _row_count(profile), _date_range(profile)))
    widths = [max(map(cell_len, cells)) for cells in zip(*lines, strict=True)]
    for table, (name, rows, dates) in zip(shown, lines, strict=True):
        cells = [set_cell_size(name, widths[0]), rows.rjust(widths[1]), dates.ljust(widths[2])]
        line = Content("").join(
            look.text(f"{cell}   ", style)
            for cell, style in zip(cells, ("bold", "", look.ACCENT), strict=True)
            if cell
        )
        columns = ", ".join(column.name for column in table.columns[:40])
        free_width = width - line.cell_length
        yield line + look.text(preview(columns, free_width) if free_width > 8 else "", look.MUTED)


def _row_count(profile: TableProfile | None) -> str:
    if profile is None or profile.rows is None or (profile.problem and not profile.rows):
        return ""
    return ("about " if profile.estimated else "") + plural(profile.rows, "row")


def _date_range(profile: TableProfile | None) -> str:
    """Return the range of the table's first column of event dates.

    A range that comes from a sample is marked, since it may be too narrow.
    """
    if not profile:
        return ""
    for column in profile.columns:
        with suppress(ValueError):
            if column.has_iso_dates and NON_EVENT_DATE_WORDS.isdisjoint(name_words(column.name)):
                days = (date.fromisoformat(str(end)[:10]) for end in (column.low, column.high))
                months = dict.fromkeys(f"{SHORT_MONTHS[day.month - 1]} {day.year}" for day in days)
                return " to ".join(months) + (" (sampled)" if profile.sampled else "")
    return ""


def _note_lines(schema: Schema, keys: Keys) -> list[Content]:
    """Return a few notes on how the files were read, doubts first so that they stay visible."""
    remarks = sorted(schema.all_remarks(), key=lambda remark: not remark.is_doubt)
    shown = [remark for remark in remarks if remark.is_doubt or remark in schema.remarks][
        :_NOTES_SHOWN
    ]
    lines = [remark_line(remark) for remark in shown]
    if more := len(remarks) - len(shown):
        notes = plural(more, "more note" if shown else "note")
        lines.append(look.text(f"○ {keys['notes']} has {notes} on how it was read.", look.MUTED))
    elif any(remark.is_doubt for remark in shown):
        lines.append(look.text(f"○ {keys['notes']} confirms or corrects a guess.", look.MUTED))
    return lines


def remark_line(remark: Remark) -> Content:
    """Return a note on how a file was read, styled as a warning if it is a doubt."""
    glyph, colour = ("!", look.WARN) if remark.is_doubt else ("○", look.MUTED)
    return look.text(f"{glyph} {for_the_app(unmarked(remark.text), False)}", colour)
