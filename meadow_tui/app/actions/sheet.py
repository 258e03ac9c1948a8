"""Show how a file's sheet was read, and take the user's word on what a line is."""

import asyncio

from textual.app import App

from meadow_agents.engine.commands import Settle
from meadow_data import MeadowError
from meadow_data.files import answer_on_a_line, table_beginning_at
from meadow_data.sql import Table
from meadow_tui.app.dialogs.basic import ask
from meadow_tui.app.dialogs.sheet import SheetScreen
from meadow_tui.app.engine import Engine


async def show_sheet(app: App[None], engine: Engine, table: Table) -> None:
    """Open the sheet. If the user changes a line, read the file again and keep that in memory."""
    workspace = engine.conversation.workspace
    opened = workspace.opened
    home = workspace.catalog.home(table)
    raw = await asyncio.to_thread(opened.raw_sheet, home)
    if raw is None or not table.lines:
        raise MeadowError(f"{table.name} has no sheet to show: it is not from text or a workbook.")
    first = table.lines[0].line
    starts = (one.lines[0].line for one in workspace.schema.on_the_sheet_of(table) if one.lines)
    end = min((start for start in starts if start > first), default=raw.lines[-1][0] + 1)
    lines = {line: cells for line, cells in raw.filled_lines.items() if first <= line < end}
    chosen = await ask(app, SheetScreen(table, lines))
    if chosen is None:
        return
    engine.require_idle()
    line, kind = chosen
    if kind is None:
        engine.send(Settle((*opened.options.settled, table_beginning_at(line, raw))))
        return
    answer = answer_on_a_line(line, kind, lines)
    engine.send(Settle(await asyncio.to_thread(opened.settled_with, home, None, answer)))
