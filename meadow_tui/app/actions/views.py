"""Acting on the view that the Views pane shows."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from meadow_agents.engine.commands import Drop, Rename
from meadow_agents.engine.steering import require_possible
from meadow_data import MeadowError
from meadow_data.connectors.base import Row
from meadow_data.query.browsing import Browsing
from meadow_data.support.display import as_text, plural
from meadow_tui.app import look
from meadow_tui.app.actions.inspecting import lineage
from meadow_tui.app.dialogs.basic import Menu, Reader
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.widgets.chart import ChartScreen
from meadow_tui.render.charts.choose import ROWS_CHARTED, Chart, fitting_charts
from meadow_tui.render.export.rows import ENDINGS, Export
from meadow_tui.render.export.target import checked_target

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk

_CHARS_INSPECTED = 30_000
_ON_FILTERS = (
    "Words to find in any column; a test of {column}, such as > 10, = paid or is null; or "
    "where and any SQL condition. Leave it empty to see every row."
)


def _shown(desk: Desk) -> Browsing:
    if desk.views.browsing is None:
        raise MeadowError("No view is shown. Each result becomes one.")
    return desk.views.browsing


def _row(desk: Desk) -> Row:
    _shown(desk)
    if desk.views.grid.current_row is None:
        raise MeadowError("The view has no rows.")
    return desk.views.grid.current_row


def do_previous_view(desk: Desk, _: str) -> None:
    desk.views.turn(-1)


def do_next_view(desk: Desk, _: str) -> None:
    desk.views.turn(1)


def do_sort(desk: Desk, _: str) -> None:
    desk.views.browse((desk.views.asked_for or _shown(desk)).sorted_by(desk.views.grid.column))


def do_reload(desk: Desk, _: str) -> None:
    desk.views.browse(_shown(desk))


async def do_filter(desk: Desk, words: str) -> None:
    shown, column = _shown(desk), desk.views.grid.column
    sample, dialect = desk.views.sample(column), desk.talk.workspace.dialect

    def filtered(typed: str) -> Browsing:
        return shown.filtered(typed, column, sample, dialect)

    about = _ON_FILTERS.format(column=shown.view.columns[column])
    field = Field("Keep", shown.filter if shown.tested_column in (None, column) else "")
    form = Form("Filter", about, [field], lambda job: filtered(job.texts[0]), "filters")
    if browsing := filtered(words) if words else await desk.ask(form):
        desk.views.browse(browsing)


def do_inspect(desk: Desk, _: str) -> None:
    value = _row(desk)[desk.views.grid.column]
    text = shown = as_text(value)
    if text[:1] in ("{", "[") and len(text) < _CHARS_INSPECTED:
        with suppress(ValueError, RecursionError):
            # Laid out only if that alters nothing, as it would 1.10 or a repeated key.
            laid_out = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
            shown = laid_out if "".join(laid_out.split()) == "".join(text.split()) else text
    kind = {str: "text", bytes: "blob", type(None): "NULL"}.get(type(value), type(value).__name__)
    if isinstance(value, (str, bytes)):
        kind += f", {plural(len(value), 'character' if kind == 'text' else 'byte')}"
    rest = look.text("\n… c copies all of it." * (len(shown) > _CHARS_INSPECTED), look.MUTED)
    grid = desk.views.grid
    title = f"{_shown(desk).view.columns[grid.column]}, row {grid.row + 1:,}: {kind}"
    desk.app.push_screen(
        Reader([(title, look.whole(shown[:_CHARS_INSPECTED]) + rest)], _copied(value))
    )


def _copied(value: object) -> str:
    return "" if value is None else as_text(value).encode(errors="backslashreplace").decode()


def do_copy(desk: Desk, _: str) -> None:
    desk.app.copy_to_clipboard(_copied(_row(desk)[desk.views.grid.column]))
    look.note(desk, "Copied the cell.")


def do_copy_row(desk: Desk, _: str) -> None:
    texts = map(_copied, _row(desk))
    cells = ('"' + t.replace('"', '""') + '"' if re.search('[\t\r\n"]', t) else t for t in texts)
    desk.app.copy_to_clipboard("\t".join(cells))
    look.note(desk, "Copied the row.")


def do_lineage(desk: Desk, _: str) -> None:
    desk.app.push_screen(Reader([("Built from", lineage(_shown(desk).view, desk.talk.workspace))]))


async def do_rename(desk: Desk, words: str) -> None:
    desk.require_rest()
    old = _shown(desk).view.name

    def check(job: Job) -> str:
        desk.talk.workspace.renamed_views(old, job.texts[0])
        return job.texts[0]

    about = "Views that are built on it follow."
    form = Form(f"Rename {old}", about, [Field("Name", old)], check, "renames")
    if new := words if words else await desk.ask(form):
        desk.send(Rename(old, new))


async def do_drop(desk: Desk, _: str) -> None:
    desk.require_rest()
    name = _shown(desk).view.name
    require_possible(Drop(name), desk.scene.state)
    others = desk.talk.workspace.views.resting_on(name)[1:]
    words = f"These are built on it, and go too: {', '.join(others)}. " * bool(others)
    menu = Menu(
        f"Drop {name}?",
        f"{words}Your database is not touched.",
        {"keep": "Keep it", "drop": "Drop it"},
    )
    if await desk.ask(menu) == "drop":
        desk.send(Drop(name))


async def do_chart(desk: Desk, _: str) -> None:
    shown, workspace = _shown(desk), desk.talk.workspace

    in_sight = desk.views.whole_result

    def read(job: Job) -> list[Chart]:
        with workspace.session(job.cancel):
            return fitting_charts(in_sight or workspace.run(shown.sql, max_rows=ROWS_CHARTED))

    if charts := await desk.ask(Form("Chart", f"Reading {shown.view.name}.", [], read)):
        desk.app.push_screen(ChartScreen(_named(shown), charts))


def _named(shown: Browsing) -> str:
    return shown.view.name + f" {shown.described_filter}" * bool(shown.filter)


async def do_export(desk: Desk, words: str) -> None:
    shown, workspace = _shown(desk), desk.talk.workspace

    def write(job: Job) -> str:
        for_spreadsheet, overwrite = job.ticks
        path = checked_target(job.texts[0], ENDINGS, workspace.source, overwrite)
        with workspace.session(job.cancel), workspace.stream(shown.sql) as rows:
            export = Export(path, overwrite, for_spreadsheet)
            return export.write(rows.columns, rows, lambda count: job.report(f"{count:,} rows"))

    endings = ", ".join(ENDINGS)
    about = f"Every row of {_named(shown)}, read afresh. The ending sets the format: {endings}."
    fields = [
        Field("File", words or f"{shown.view.name}.csv"),
        Field("CSV is for a spreadsheet: text such as =1+1 stays text", True),
        Field("Replace the file if it exists", False),
    ]
    if said := await desk.ask(Form("Export", about, fields, write, "exports")):
        look.note(desk, said)
