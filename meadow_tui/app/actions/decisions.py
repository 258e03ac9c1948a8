"""Actions that approve, correct, cancel or end the work, and that set the effort."""

from collections.abc import Callable
from typing import cast

from textual.app import App

from meadow_agents.engine.commands import Command, Order, Solve, Steer
from meadow_agents.engine.steering import require_possible
from meadow_agents.options import Effort
from meadow_data import MeadowError
from meadow_tui.app import hints
from meadow_tui.app.dialogs.basic import Menu, ask
from meadow_tui.app.engine import Engine
from meadow_tui.app.panes.layout import Panes
from meadow_tui.app.panes.views import ViewsPane
from meadow_tui.app.widgets.prompt import Prompt
from meadow_tui.setup.keys import Keys

_EFFORTS = {
    "auto": (
        "auto\nA doubtful answer is reviewed, or goes to the larger model. Others cost one call."
    ),
    "fast": "fast\nOne attempt, which is corrected only if it has a fault.",
    "careful": "careful\nSeveral attempts are compared, and every answer gets a second look.",
}


def _require_waiting(engine: Engine) -> None:
    if not engine.scene.is_wording:
        engine.require_idle()
    if engine.scene.state.need is None:
        raise MeadowError("Nothing is waiting for you. Ask a question first.")


def do_next(engine: Engine, keys: Keys, prompt: Prompt) -> None:
    """Approve the plan, step or answer that is waiting."""
    _require_waiting(engine)
    if engine.scene.state.need == "failure":
        raise MeadowError("A failed step cannot be approved. {edit} edits it.".format_map(keys))
    if prompt.text.strip() and hints.gives_feedback(engine.scene, engine.correcting):
        raise MeadowError("Your feedback is not sent yet. Press Enter, or delete it first.")
    engine.send(Order.NEXT)


def do_feedback(engine: Engine, prompt: Prompt, submit: Callable[[str], None], words: str) -> None:
    """Treat the next text as feedback and not as a question. Send `words`, if there are any."""
    _require_waiting(engine)
    engine.correcting = True
    prompt.focus()
    if words:
        submit(words)


def do_end(engine: Engine) -> None:
    """End the current question. Approved steps keep their views."""
    _require_waiting(engine)
    engine.send(Order.END)


def do_enough(engine: Engine) -> None:
    """Make the running investigation conclude from what it has found."""
    _send_or_interrupt(engine, Order.ENOUGH)


def do_steer(engine: Engine, prompt: Prompt, words: str) -> None:
    """Tell the investigation where to look next. With no words, start /steer in the prompt."""
    if words:
        _send_or_interrupt(engine, Steer(words))
    else:
        prompt.restore_text("/steer ")
        prompt.focus()


def _send_or_interrupt(engine: Engine, command: Command) -> None:
    require_possible(command, engine.scene.state)
    if engine.scene.busy:
        engine.interrupt_with(command)
    else:
        engine.send(command)


def do_cancel(engine: Engine, prompt: Prompt, panes: Panes, views: ViewsPane) -> None:
    """Cancel the first that applies: completions, connecting, running work, or loading rows.

    With nothing to cancel, leave any zoom, feedback mode or selected step, and focus the prompt.
    """
    if prompt.completions.items:
        prompt.completions.show(())
    elif engine.is_connecting:
        engine.should_stop_connecting = True
    elif engine.scene.busy or engine.queue:
        engine.conversation.cancel()
        if engine.queue:
            prompt.restore_text(engine.take_back_queue())
    elif not views.stop_reading():
        if panes.is_zoomed:
            panes.toggle_zoom()
        engine.correcting = False
        prompt.focus()
        if engine.scene.chosen:
            engine.follow()


def do_auto(engine: Engine) -> None:
    """Toggle auto-advance. Turning it on also continues any work that is waiting."""
    user = engine.conversation.user
    scene = engine.scene
    user.auto_advance = not user.auto_advance
    if user.auto_advance and not scene.busy and scene.state.need not in (None, "failure"):
        engine.send(Order.CONTINUE)


def do_solve(engine: Engine, prompt: Prompt, words: str) -> None:
    """Solve `words` as a problem with no data. With no words, start /solve in the prompt."""
    if words:
        engine.send(Solve(words))
    else:
        prompt.restore_text("/solve ")
        prompt.focus()


async def do_effort(app: App[None], engine: Engine, words: str) -> None:
    """Set the effort to `words`, or to what the user picks from a menu."""
    menu = Menu("Effort", "", _EFFORTS)
    effort = words.lower() if words else await ask(app, menu)
    if effort:
        engine.conversation.effort = cast(Effort, effort)
