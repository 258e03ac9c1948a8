"""Approving, correcting and ending, and how hard to think."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from meadow_agents.engine.commands import Order, Solve
from meadow_agents.prompting.resources import Effort
from meadow_data import MeadowError
from meadow_tui.app import hints
from meadow_tui.app.dialogs.basic import Menu

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk

_EFFORTS = {
    "auto": "auto\nThe critic and Sage are called on doubt. A clean answer costs one call.",
    "fast": "fast\nOne attempt and its repairs.",
    "careful": "careful\nSeveral candidates vote, and the critic grades every answer.",
}


def _require_waiting(desk: Desk) -> None:
    desk.require_rest()
    if desk.scene.state.need is None:
        raise MeadowError("Nothing is waiting for you. Ask a question first.")


def do_next(desk: Desk, _: str) -> None:
    _require_waiting(desk)
    if desk.scene.state.need == "failure":
        raise MeadowError(
            "A failed step cannot be approved. {edit} edits it.".format_map(desk.keys)
        )
    if desk.prompt.text.strip() and hints.gives_feedback(desk.scene, desk.correcting):
        raise MeadowError("Your feedback is not sent yet. Press Enter, or delete it first.")
    desk.send(Order.NEXT)


def do_feedback(desk: Desk, words: str) -> None:
    _require_waiting(desk)
    desk.correcting = True
    desk.prompt.focus()
    desk.hear(words) if words else desk.draw()


def do_end(desk: Desk, _: str) -> None:
    _require_waiting(desk)
    desk.send(Order.END)


def do_cancel(desk: Desk, _: str) -> None:
    if desk.prompt.completions.items:
        desk.prompt.completions.show(())
    elif desk.scene.busy:
        desk.talk.cancel()
    elif not desk.views.stop_reading():
        if desk.panes.is_zoomed:
            desk.panes.toggle_zoom()
        desk.correcting = False
        desk.prompt.focus()
        desk.follow() if desk.scene.chosen else desk.draw()


def do_auto(desk: Desk, _: str) -> None:
    user = desk.talk.user
    user.auto_advance = not user.auto_advance
    if user.auto_advance and not desk.scene.busy and desk.scene.state.need not in (None, "failure"):
        desk.send(Order.CONTINUE)
    desk.draw()


def do_solve(desk: Desk, words: str) -> None:
    if words:
        desk.send(Solve(words))
    else:
        desk.prompt.give_back("/solve ")
        desk.prompt.focus()


async def do_effort(desk: Desk, words: str) -> None:
    menu = Menu("Effort", "", _EFFORTS)
    if effort := words.lower() if words else await desk.ask(menu):
        desk.talk.effort = cast(Effort, effort)
        desk.draw()
