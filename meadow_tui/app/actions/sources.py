"""Actions that open and close sources, and confirm or correct guesses about how to read files."""

import asyncio

from textual.app import App

from meadow_agents.engine.commands import Close, Open, Settle
from meadow_data import MeadowError
from meadow_data.common import preview, unmarked
from meadow_data.files import answers_to
from meadow_data.sources import title
from meadow_tui.app.actions.save import reopen_conversation
from meadow_tui.app.actions.sheet import show_sheet
from meadow_tui.app.advice import for_the_app
from meadow_tui.app.dialogs.basic import Menu, ask
from meadow_tui.app.dialogs.form import Field, Form
from meadow_tui.app.engine import Engine
from meadow_tui.app.paths import sources_in
from meadow_tui.render import wording

_LINE_NUMBER_HELP = (
    "Give the line's number, or two as in 3-4. The first line of the file or sheet is 1."
)
_NOTES_HELP = (
    "Choose one to confirm or correct it. Your choice applies to this file, and to later ones with "
    "the same header."
)


def do_open(app: App[None], engine: Engine, words: str) -> object:
    """Add the source that `words` names to the conversation.

    With no words, return a coroutine that lets the user pick a saved conversation.
    """
    if not words.strip():
        return reopen_conversation(app, engine)
    configured = engine.settings.config.sources.get(words.strip())
    sources = sources_in(words) or [configured or words.strip()]
    engine.send(Open(tuple(sources)))
    return None


async def do_close(app: App[None], engine: Engine, words: str) -> None:
    """Close the source that `words` names, or one that the user picks from a menu."""
    engine.require_idle()
    sources = engine.conversation.workspace.sources
    options = {source: f"{title([source])}\n{source}" for source in sources}
    menu = Menu(
        "Close a source", "Views that read it stop working until it is open again.", options
    )
    name = words.strip() or await ask(app, menu)
    if name:
        engine.send(Close(name))


async def do_notes(app: App[None], engine: Engine) -> None:
    """List the guesses made in reading files. The user confirms, corrects or undoes one."""
    engine.require_idle()
    workspace = engine.conversation.workspace
    notes = [(table, remark) for table in engine.schema.tables for remark in table.remarks]
    notes.sort(key=lambda note: not note[1].is_doubt)
    saved = await asyncio.to_thread(workspace.opened.settled_here)
    settled = [decision for decision in saved if decision.choices or decision.accepted]
    options: list[str] = []
    for table, remark in notes:
        glyph = "!" if remark.is_doubt else "○"
        options.append(f"{glyph} {table.name}: {for_the_app(unmarked(remark.text), False)}")
    options += [
        f"✓ {wording.settled(decision)}\nChoose this line to undo that." for decision in settled
    ]
    if not options:
        raise MeadowError("Nothing was guessed about the files that are open.")
    index = await _choose(app, "How the files were read", _NOTES_HELP, options)
    if index is None:
        return
    if index >= len(notes):
        undone = settled[index - len(notes)]
        remaining = tuple(
            decision for decision in workspace.opened.options.settled if decision != undone
        )
        # A model is not asked again about a sheet whose layout the user has taken back.
        shown = (undone._replace(choices=(), accepted=()),) if undone.shown else ()
        engine.send(Settle((*remaining, *shown)))
        return
    table, remark = notes[index]
    verdicts = list(answers_to(remark, table))
    options = [verdict.words for verdict in verdicts]
    if table.lines:
        options.append("Show the sheet\nSee what each line was taken for, and change it")
    index = await _choose(app, table.name, for_the_app(unmarked(remark.text), False), options)
    if index is None:
        return
    if index == len(verdicts):
        await show_sheet(app, engine, table)
        return
    verdict = verdicts[index]
    home = workspace.catalog.home(table)
    fields = [Field("Line")] if verdict.needs_a_line else []

    def settle(typed: list[str]) -> Settle:
        full_verdict = verdict.on_line(typed[0]) if typed else verdict
        try:
            return Settle(workspace.opened.settled_with(home, remark, full_verdict))
        except MeadowError as error:
            raise MeadowError(for_the_app(str(error), False)) from error

    if fields:
        about = _LINE_NUMBER_HELP
        verb = "reads it again"
    else:
        about = preview(verdict.words, 200)
        verb = ""
    form = Form(table.name, about, fields, lambda job: settle(job.texts), verb)
    if command := await ask(app, form):
        engine.send(command)


async def _choose(app: App[None], heading: str, words: str, options: list[str]) -> int | None:
    """Show a menu, and return the index of the chosen option, or None if the user leaves."""
    options_by_index = {str(index): text for index, text in enumerate(options)}
    chosen = await ask(app, Menu(heading, words, options_by_index))
    return None if chosen is None else int(chosen)
