"""Getting around the screen."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from meadow_tui.app.dialogs.basic import Reader
from meadow_tui.app.dialogs.schema import SchemaScreen
from meadow_tui.app.help import help_page

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk


def _cycle(desk: Desk, by: int) -> None:
    stops = [None, *desk.panes.all]
    pane = stops[(stops.index(desk.panes.focused) + by) % len(stops)]
    desk.prompt.focus() if pane is None else desk.panes.go_to(pane)


def do_next_pane(desk: Desk, _: str) -> None:
    _cycle(desk, 1)


def do_previous_pane(desk: Desk, _: str) -> None:
    _cycle(desk, -1)


def do_show_plan(desk: Desk, _: str) -> None:
    desk.panes.go_to(desk.plan)


def do_show_branches(desk: Desk, _: str) -> None:
    desk.panes.go_to(desk.branches)


def do_show_views(desk: Desk, _: str) -> None:
    desk.panes.go_to(desk.views)


def do_zoom(desk: Desk, _: str) -> None:
    desk.panes.toggle_zoom()


async def do_schema(desk: Desk, _: str) -> None:
    workspace = desk.talk.workspace
    desk.schema = await asyncio.to_thread(lambda: workspace.schema)
    if name := await desk.ask(SchemaScreen(workspace, desk.schema)):
        desk.prompt.insert(name)
        desk.prompt.focus()


def do_help(desk: Desk, _: str) -> None:
    desk.app.push_screen(Reader([("Help", help_page(desk.keys))]))


def do_palette(desk: Desk, _: str) -> None:
    desk.app.action_command_palette()


def do_theme(desk: Desk, _: str) -> None:
    desk.app.search_themes()


def do_quit(desk: Desk, _: str) -> None:
    desk.app.exit()
