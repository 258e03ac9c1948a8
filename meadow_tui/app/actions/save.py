"""What outlasts the screen: saved conversations, reports, rules and memory."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from meadow_agents.history.folder import summaries
from meadow_agents.memory.store import Memory
from meadow_data import MeadowError
from meadow_data.sources import identity
from meadow_tui.app import look
from meadow_tui.app.dialogs.conversations import ConversationPicker
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.dialogs.memory import MemoryScreen
from meadow_tui.render.export.conversation import ENDINGS, Source, export_conversation
from meadow_tui.render.export.target import checked_target
from meadow_tui.render.wording import rule_kept

if TYPE_CHECKING:
    from meadow_tui.app.main_view import Desk


async def do_open(desk: Desk, _: str) -> None:
    desk.require_rest()
    present = desk.session.log.id if desk.session else None
    others = [summary for summary in await asyncio.to_thread(summaries) if summary.id != present]
    if not others:
        raise MeadowError("No other conversation is saved yet.")
    if chosen := await desk.ask(ConversationPicker(others)):
        own = desk.frame.settings
        is_same = identity(own.sources) == chosen.source
        # A memory file that was named for one database is not another's.
        memory = own.memory if is_same or not own.sources else None
        same = own if is_same else replace(own, sources=(), reading={})
        desk.connect(replace(same, resume=chosen.id, memory=memory))


def do_new(desk: Desk, _: str) -> None:
    settings = desk.frame.settings if desk.settings.is_tour else desk.settings
    desk.connect(replace(settings, resume=None))


async def do_report(desk: Desk, words: str) -> None:
    state, workspace = desk.scene.state, desk.talk.workspace
    if not state.exchanges:
        raise MeadowError("There is nothing to export yet. Ask a question first.")

    def write(job: Job) -> str:
        path = checked_target(job.texts[0], ENDINGS, workspace.source, job.ticks[0])
        return export_conversation(
            state, Source(workspace.name, workspace.engine), path, job.ticks[0]
        )

    about = "End the name in .md for a report, or in .sql for a script that runs in any client."
    fields = [Field("File", words or "report.md"), Field("Replace the file if it exists", False)]
    if said := await desk.ask(Form("Export the conversation", about, fields, write, "exports")):
        look.note(desk, said)


def _memory(desk: Desk) -> Memory:
    if desk.talk.memory is None:
        raise MeadowError("This conversation has no memory: it is a replay, or --no-memory is set.")
    return desk.talk.memory


def do_rule(desk: Desk, words: str) -> None:
    memory = _memory(desk)
    if words:
        look.note(desk, f"{rule_kept(memory.add_rule(words))} /memory lists the rules.")
    else:
        desk.prompt.give_back("/rule ")
        desk.prompt.focus()


def do_memory(desk: Desk, _: str) -> None:
    desk.app.push_screen(MemoryScreen(_memory(desk), desk.talk.workspace))
