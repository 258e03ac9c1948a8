"""Actions on one step: the one selected in the Plan pane, or else the latest."""

from textual.app import App

from meadow_agents.engine.commands import Ask, Back, Command, Edit, Order, Reword
from meadow_agents.engine.steering import require_possible
from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Exchange
from meadow_data import MeadowError
from meadow_tui.app.actions.inspecting import attempt_pages, latest_code, prompt_pages
from meadow_tui.app.dialogs.basic import Reader, ask
from meadow_tui.app.dialogs.code_editor import CodeEditor
from meadow_tui.app.dialogs.editor import Editor
from meadow_tui.app.engine import Engine
from meadow_tui.app.scene import suggested_sql
from meadow_tui.app.widgets.prompt import Prompt


def _require_step(engine: Engine) -> tuple[Exchange, Chat]:
    if engine.scene.step is None:
        raise MeadowError("There is no step yet. Ask a question first.")
    return engine.scene.step


def _command_for_step(engine: Engine, command: Command | None) -> Command:
    """Return the command, wrapped in `Back` unless the selected step is the one that waits.

    Raise `MeadowError` if it is not possible now.
    """
    engine.require_idle()
    exchange, chat = _require_step(engine)
    if exchange is not engine.scene.state.current:
        raise MeadowError("Only the latest question's steps can be reopened. Ask this one again.")
    if not command or chat is not engine.scene.state.active:
        command = Back(chat.label, command)
    require_possible(command, engine.scene.state)
    return command


def _step_name(chat: Chat) -> str:
    return f"step {chat.label}" if chat.label else "the question"


def do_retry(engine: Engine) -> None:
    _require_step(engine)
    engine.send(_command_for_step(engine, Order.RETRY) if engine.scene.chosen else Order.RETRY)


def do_back(engine: Engine, words: str) -> None:
    """Reopen the step that `words` numbers, or else the selected or the previous step."""
    is_other_step_selected = (
        engine.scene.chosen and _require_step(engine)[1] is not engine.scene.state.active
    )
    if is_other_step_selected and not words:
        engine.send(_command_for_step(engine, None))
    else:
        engine.send(Back(words or None))


def do_skip(engine: Engine) -> None:
    engine.send(_command_for_step(engine, Order.SKIP))


def do_sage(engine: Engine) -> None:
    """Hand the step to the larger model, interrupting any running work."""
    if engine.scene.busy:
        engine.interrupt_with(Order.TAKE_OVER)
    else:
        engine.send(_command_for_step(engine, Order.TAKE_OVER))


async def do_edit(app: App[None], engine: Engine, prompt: Prompt) -> None:
    """Open the step's code in the editor. SQL of an earlier question runs as a new question."""
    engine.require_idle()
    exchange, chat = _require_step(engine)
    code, is_python = latest_code(exchange, chat)
    runs_as_new_question = exchange is not engine.scene.state.current and not is_python
    if not runs_as_new_question:
        _command_for_step(engine, Edit(code or "?", is_python))

    async def run(text: str) -> Reply | None:
        command: Command
        if runs_as_new_question:
            # An earlier question's steps stay unchanged. The semicolon marks the text as SQL.
            command = Ask(text if text.rstrip().endswith(";") else f"{text}\n;")
        else:
            command = _command_for_step(engine, Edit(text, is_python))
        state = await engine.try_edit(command)
        prompt.focus()
        # With auto-advance the work goes on, and a second run would be of another step.
        is_waiting = state.active and not engine.conversation.user.auto_advance
        return state.active.reply if state.active and is_waiting else None

    language = "Python" if is_python else "SQL"
    title = f"{language} of {_step_name(chat)}"
    if runs_as_new_question:
        title += ", to run anew"
    sources = None if is_python else (engine.conversation.workspace, engine.schema)
    engine.is_editing = True
    await ask(app, CodeEditor(title, code, run, engine.conversation.cancel, sources))
    engine.is_editing = False


def do_fix(engine: Engine) -> None:
    """Run the corrected query that the step's warning or error offers."""
    sql = suggested_sql(_require_step(engine)[1])
    if not sql:
        raise MeadowError("There is no corrected query to run for this step.")
    engine.send(_command_for_step(engine, Edit(sql)))


async def do_reword(app: App[None], engine: Engine, prompt: Prompt, words: str) -> None:
    """Run the step again with `words` as its instruction. With no words, open an editor."""

    def run(text: str) -> None:
        engine.send(_command_for_step(engine, Reword(text.strip())))
        prompt.focus()

    chat = _require_step(engine)[1]
    _command_for_step(engine, Reword(chat.messages[0].text))
    if words:
        run(words)
    else:
        editor = Editor(f"Reword {_step_name(chat)}", chat.messages[0].text, None, "runs it", run)
        await ask(app, editor)


def do_attempts(app: App[None], engine: Engine) -> None:
    """Show the step's attempts, each compared with the one before."""
    pages = attempt_pages(*_require_step(engine))
    if not pages:
        raise MeadowError(
            "No query or program was written for this. Choose a step in the Plan pane."
        )
    app.push_screen(Reader(pages))


def do_sent(app: App[None], engine: Engine) -> None:
    """Show the prompts that were sent to models for the step."""
    pages = prompt_pages(*_require_step(engine))
    if not pages:
        raise MeadowError("Nothing was sent to a model for this.")
    app.push_screen(Reader(pages))
