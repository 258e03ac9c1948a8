"""Acting on one step: the one chosen in the Plan pane, or else the latest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from meadow_agents.engine.commands import Ask, Back, Command, Edit, Order, Reword
from meadow_agents.engine.steering import require_possible
from meadow_agents.state.state import Chat, Exchange
from meadow_data import MeadowError
from meadow_tui.app.actions.inspecting import attempt_pages, latest_code, prompt_pages
from meadow_tui.app.dialogs.basic import Reader
from meadow_tui.app.dialogs.editor import Editor

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk


def _step(desk: Desk) -> tuple[Exchange, Chat]:
    if desk.scene.step is None:
        raise MeadowError("There is no step yet. Ask a question first.")
    return desk.scene.step


def _aimed(desk: Desk, command: Command | None) -> Command:
    """The command, after going back to the step if it is not the one that is waiting."""
    desk.require_rest()
    exchange, chat = _step(desk)
    if exchange is not desk.scene.state.current:
        raise MeadowError("Only the latest question's steps can be reopened. Ask this one again.")
    aimed = command if command and chat is desk.scene.state.active else Back(chat.label, command)
    require_possible(aimed, desk.scene.state)
    return aimed


def _name(chat: Chat) -> str:
    return f"step {chat.label}" if chat.label else "the question"


def do_retry(desk: Desk, _: str) -> None:
    _step(desk)
    desk.send(_aimed(desk, Order.RETRY) if desk.scene.chosen else Order.RETRY)


def do_back(desk: Desk, words: str) -> None:
    is_elsewhere = desk.scene.chosen and _step(desk)[1] is not desk.scene.state.active
    desk.send(_aimed(desk, None) if is_elsewhere and not words else Back(words or None))


def do_skip(desk: Desk, _: str) -> None:
    desk.send(_aimed(desk, Order.SKIP))


def do_sage(desk: Desk, _: str) -> None:
    if desk.scene.busy:
        desk.interrupt_with(Order.SAGE)
    else:
        desk.send(_aimed(desk, Order.SAGE))


async def do_edit(desk: Desk, _: str) -> None:
    desk.require_rest()
    exchange, chat = _step(desk)
    code, is_python = latest_code(exchange, chat)
    is_earlier = exchange is not desk.scene.state.current and not is_python
    if not is_earlier:
        _aimed(desk, Edit(code or "?", is_python))

    def run(text: str) -> None:
        # The semicolon tells it from words. An earlier question's steps stay as they were.
        typed = text if text.rstrip().endswith(";") else f"{text}\n;"
        desk.send(Ask(typed) if is_earlier else _aimed(desk, Edit(text, is_python)))
        desk.prompt.focus()

    title = f"{'Python' if is_python else 'SQL'} of {_name(chat)}" + ", to run anew" * is_earlier
    await desk.ask(Editor(title, code, "python" if is_python else "sql", "runs it", run))


async def do_reword(desk: Desk, words: str) -> None:
    def run(text: str) -> None:
        desk.send(_aimed(desk, Reword(text.strip())))
        desk.prompt.focus()

    chat = _step(desk)[1]
    _aimed(desk, Reword(chat.messages[0].text))
    if words:
        run(words)
    else:
        editor = Editor(f"Reword {_name(chat)}", chat.messages[0].text, None, "runs it", run)
        await desk.ask(editor)


def do_attempts(desk: Desk, _: str) -> None:
    pages = attempt_pages(*_step(desk))
    if not pages:
        raise MeadowError("This has had no attempt with code. Choose a step in the Plan pane.")
    desk.app.push_screen(Reader(pages))


def do_sent(desk: Desk, _: str) -> None:
    pages = prompt_pages(*_step(desk))
    if not pages:
        raise MeadowError("Nothing was sent to a model for this.")
    desk.app.push_screen(Reader(pages))
