"""Actions that start or reopen a conversation, add a rule, and show the memory."""

import asyncio
from dataclasses import replace

from textual.app import App

from meadow_agents.history.folder import summaries
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError
from meadow_data.sources import identity
from meadow_tui.app import look
from meadow_tui.app.dialogs.basic import ask
from meadow_tui.app.dialogs.conversations import ConversationPicker
from meadow_tui.app.dialogs.memory import MemoryScreen
from meadow_tui.app.engine import Engine
from meadow_tui.app.widgets.prompt import Prompt
from meadow_tui.render.wording import rule_kept


async def reopen_conversation(app: App[None], engine: Engine) -> None:
    """Let the user pick another saved conversation, and switch to it."""
    engine.require_idle()
    current_id = engine.session.log.id if engine.session else None
    others = [summary for summary in await asyncio.to_thread(summaries) if summary.id != current_id]
    if not others:
        raise MeadowError("No other conversation is saved yet.")
    if chosen := await ask(app, ConversationPicker(others)):
        user_settings = engine.user_settings
        has_same_sources = identity(user_settings.sources) == chosen.source
        # A memory file that was given for one database must not be used for another.
        memory = user_settings.memory if has_same_sources or not user_settings.sources else None
        settings = (
            user_settings
            if has_same_sources
            else replace(user_settings, sources=(), read_options={})
        )
        engine.connect(replace(settings, resume=chosen.id, memory=memory))


def do_new(engine: Engine) -> None:
    """Start a new conversation on the same sources. From the tour, return to the user's sources."""
    if engine.settings.is_tour:
        settings = engine.user_settings
        sources = settings.sources
    else:
        settings = engine.settings
        sources = tuple(engine.conversation.workspace.opened.given) or settings.sources
    engine.connect(replace(settings, resume=None, sources=sources))


def require_memory(engine: Engine) -> Memory:
    """Return the conversation's memory. Raise `MeadowError` if it has none."""
    if engine.conversation.memory is None:
        raise MeadowError(
            "Nothing can be remembered in the tour, or when Meadow is started with --no-memory."
        )
    return engine.conversation.memory


def do_rule(app: App[None], engine: Engine, prompt: Prompt, words: str) -> None:
    """Save `words` as a rule. With no words, start a /rule command in the prompt."""
    memory = require_memory(engine)
    if words:
        look.note(app, f"{rule_kept(memory.add_rule(words))} /memory lists the rules.")
    else:
        prompt.restore_text("/rule ")
        prompt.focus()


def do_memory(app: App[None], engine: Engine) -> None:
    """Open the page that lists what is in memory."""
    app.push_screen(MemoryScreen(require_memory(engine), engine.conversation.workspace))
