"""Actions on the view that the Views pane shows: sort, filter, copy, rename and others."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from textual.app import App

from meadow_agents.analyses.suggesting import command_for, drill_into, rows_behind
from meadow_agents.engine.commands import Drop, Rename
from meadow_agents.engine.steering import require_possible
from meadow_agents.state.messages import Reply
from meadow_data import MeadowError, Workspace
from meadow_data.analysis import Suggestion, pivot_sql
from meadow_data.common import as_text, capital, plural
from meadow_data.query import Browsing
from meadow_data.sql import Row
from meadow_data.summaries import ResultColumn
from meadow_tui.app import look
from meadow_tui.app.actions.inspecting import lineage
from meadow_tui.app.clipboard import copy
from meadow_tui.app.dialogs.basic import Menu, Reader, ask
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.engine import Engine
from meadow_tui.app.panes.views import ViewsPane

_ROWS_PIVOTED = 100_000
_CHARS_INSPECTED = 30_000
_FILTER_HELP = (
    "Words to find in any column; a test of {column}, such as > 10, = paid or is null; or "
    "where and any SQL condition. Leave it empty to see every row."
)


def require_shown_view(views: ViewsPane) -> Browsing:
    """Return the shown view with its sort and filter. Raise `MeadowError` if none is shown."""
    if views.browsing is None:
        raise MeadowError("There are no rows to work on yet. Ask a question first.")
    return views.browsing


def _require_row(views: ViewsPane) -> Row:
    require_shown_view(views)
    if views.grid.current_row is None:
        raise MeadowError("The view has no rows.")
    return views.grid.current_row


def do_previous_view(views: ViewsPane) -> None:
    views.turn(-1)


def do_next_view(views: ViewsPane) -> None:
    views.turn(1)


def do_sort(engine: Engine, views: ViewsPane) -> None:
    """Cycle the sort on the cursor's column: ascending, descending, none."""
    shown = _with_view_dialect(views.asked_for or require_shown_view(views), engine)
    views.browse(shown.sorted_by(views.grid.column))


def do_reload(views: ViewsPane) -> None:
    views.browse(require_shown_view(views))


def _with_view_dialect(shown: Browsing, engine: Engine) -> Browsing:
    workspace = engine.conversation.workspace
    dialect = workspace.queries.dialect_of(
        f"SELECT 1 FROM {workspace.queries.quote(shown.view.name)}"
    )
    return replace(shown, dialect=dialect)


async def do_filter(app: App[None], engine: Engine, views: ViewsPane, words: str) -> None:
    """Filter the rows by `words`, or by what the user types in a form."""
    shown = require_shown_view(views)
    column = views.grid.column
    sample = views.sample(column)
    shown = _with_view_dialect(shown, engine)

    def filtered(typed: str) -> Browsing:
        return shown.filtered(typed, column, sample)

    about = _FILTER_HELP.format(column=shown.view.columns[column])
    field = Field("Keep", shown.filter if shown.tested_column in (None, column) else "")
    form = Form("Filter", about, [field], lambda job: filtered(job.texts[0]), "filters")
    browsing = filtered(words) if words else await ask(app, form)
    if browsing:
        views.browse(browsing)


async def do_pivot(app: App[None], engine: Engine, views: ViewsPane) -> None:
    """Ask, as a new question, for the view with one column's values across the top."""
    engine.require_idle()
    if engine.scene.state.need not in (None, "answer"):
        raise MeadowError("That is a new question. Approve or end this one first.")
    shown = _with_view_dialect(require_shown_view(views), engine)
    workspace = engine.conversation.workspace
    columns = [
        ResultColumn(name, views.sample(at), at) for at, name in enumerate(shown.view.columns)
    ]
    figures = [column.name for column in columns if column.is_measure]
    keys = [column.name for column in columns if not column.is_measure]
    at_cursor = columns[views.grid.column].name
    across = at_cursor if at_cursor in keys[1:] else "".join(keys[1:][-1:])

    def pivot(job: Job) -> Suggestion:
        with workspace.session(job.cancel):
            result = workspace.run(shown.sql, max_rows=_ROWS_PIVOTED)
        rows, heading, values = job.texts
        sql = pivot_sql(shown, replace(result, columns=[*shown.view.columns]), *job.texts)
        return Suggestion(f"{capital(values)} by {rows}, with {heading} across", sql=sql)

    fields = [
        Field("Rows", ", ".join(key for key in keys if key != across)),
        Field("Across", across),
        Field("Values", "".join(figures[:1])),
    ]
    about = "Name the view's columns. Rows that share a cell are added up."
    if suggestion := await ask(app, Form("Pivot", about, fields, pivot, "pivots")):
        engine.send(command_for(suggestion))


def do_inspect(app: App[None], views: ViewsPane) -> None:
    """Show the whole value of the cell under the cursor, with JSON indented."""
    value = _require_row(views)[views.grid.column]
    text = shown = as_text(value)
    if text[:1] in ("{", "[") and len(text) < _CHARS_INSPECTED:
        with suppress(ValueError, RecursionError):
            # Use it only if just the spacing differs. Parsing alters 1.10 or a repeated key.
            indented = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
            if "".join(indented.split()) == "".join(text.split()):
                shown = indented
    kind = {str: "text", bytes: "blob", type(None): "NULL"}.get(type(value), type(value).__name__)
    if isinstance(value, (str, bytes)):
        kind += f", {plural(len(value), 'character' if kind == 'text' else 'byte')}"
    cut_off_note = look.text(
        "\n… c copies all of it." if len(shown) > _CHARS_INSPECTED else "", look.MUTED
    )
    grid = views.grid
    title = f"{require_shown_view(views).view.columns[grid.column]}, row {grid.row + 1:,}: {kind}"
    content = look.whole(shown[:_CHARS_INSPECTED]) + cut_off_note
    app.push_screen(Reader([(title, content)], _clipboard_text(value)))


def _clipboard_text(value: object) -> str:
    return "" if value is None else as_text(value).encode(errors="backslashreplace").decode()


def do_copy(app: App[None], views: ViewsPane) -> None:
    """Copy the cell under the cursor."""
    copy(app, _clipboard_text(_require_row(views)[views.grid.column]), "the cell")


def do_copy_row(app: App[None], views: ViewsPane) -> None:
    """Copy the row under the cursor as tab-separated values."""
    texts = map(_clipboard_text, _require_row(views))
    copy(app, "\t".join(map(_quote_for_tsv, texts)), "the row")


def _quote_for_tsv(text: str) -> str:
    if re.search('[\t\r\n"]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


async def do_rows(engine: Engine, views: ViewsPane) -> None:
    """Ask, as a new question, for the source rows that make up the row under the cursor."""
    await _ask_about_row(engine, views, rows_behind)


async def do_drill(engine: Engine, views: ViewsPane) -> None:
    """Ask, as a new question, why the segment under the cursor changed."""
    await _ask_about_row(engine, views, drill_into)


async def _ask_about_row(
    engine: Engine, views: ViewsPane, question: Callable[[Reply, Row, Workspace], Suggestion]
) -> None:
    engine.require_idle()
    row = _require_row(views)
    origin = views.origin
    workspace = engine.conversation.workspace
    if engine.scene.state.need not in (None, "answer"):
        raise MeadowError("That is a new question. Approve or end this one first.")
    assert origin is not None
    engine.send(command_for(await asyncio.to_thread(question, origin, row, workspace)))


def do_lineage(app: App[None], engine: Engine, views: ViewsPane) -> None:
    """Show the tables, views and SQL that the view is built from."""
    content = lineage(require_shown_view(views).view, engine.conversation.workspace)
    app.push_screen(Reader([("Built from", content)]))


async def do_rename(app: App[None], engine: Engine, views: ViewsPane, words: str) -> None:
    """Rename the view to `words`, or to what the user types in a form."""
    engine.require_idle()
    old_name = require_shown_view(views).view.name

    def check(job: Job) -> str:
        engine.conversation.workspace.queries.renamed_views(old_name, job.texts[0])
        return job.texts[0]

    about = "Views that are built on it will use the new name."
    form = Form(f"Rename {old_name}", about, [Field("Name", old_name)], check, "renames")
    new_name = words or await ask(app, form)
    if new_name:
        engine.send(Rename(old_name, new_name))


async def do_drop(app: App[None], engine: Engine, views: ViewsPane) -> None:
    """Drop the view and those built on it, once the user confirms."""
    engine.require_idle()
    name = require_shown_view(views).view.name
    require_possible(Drop(name), engine.scene.state)
    dependents = engine.conversation.workspace.views.dependents(name)[1:]
    warning = (
        f"These views are built on it, and will be dropped too: {', '.join(dependents)}. "
        if dependents
        else ""
    )
    menu = Menu(
        f"Drop {name}?",
        f"{warning}Your database is not touched.",
        {"keep": "Keep it", "drop": "Drop it"},
    )
    if await ask(app, menu) == "drop":
        engine.send(Drop(name))
