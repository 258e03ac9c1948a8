"""Forms that save facts about the schema to memory: notes, column roles, grains and joins."""

from collections.abc import Sequence

from meadow_agents.memory.store import Memory
from meadow_data import MeadowError
from meadow_data.common import capital
from meadow_data.knowledge import (
    ColumnRole,
    Note,
    StatedGrain,
    StatedJoin,
    StatedRole,
    lacking,
    role_named,
)
from meadow_data.sql import Column, Schema, Table
from meadow_tui.app.dialogs.form import Field, Form, Job

_NOTE_HELP = "A note replaces the database's own comment. Clear a field to remove what you wrote."
_JOIN_HELP = (
    "Each row of From refers to at most one of To. Write table.column, with commas between the "
    "columns of one key."
)


def column_form(memory: Memory, table: Table, column: Column, role: ColumnRole) -> Form[bool]:
    """Return a form that edits a column's note and role."""

    def save(job: Job) -> bool:
        note_text, role_name = job.texts
        try:
            stated = StatedRole(
                table.name, column.name, role_named(role_name) if role_name else role
            )
        except ValueError as error:
            raise MeadowError(capital(str(error))) from None
        _save_note(memory, Note(table.name, column.name, note_text), column.comment)
        if not role_name:
            memory.undefine(stated)
        elif stated.role is not role:
            memory.define(stated)
        return True

    about = f"{_NOTE_HELP} The role is one of {', '.join(ColumnRole)}."
    fields = [Field("Note", column.comment), Field("Role", str(role))]
    return Form(f"About {table.name}.{column.name}", about, fields, save, "keeps it")


def table_form(memory: Memory, schema: Schema, table: Table, grain: Sequence[str]) -> Form[bool]:
    """Return a form that edits a table's note and its grain, the columns that identify a row."""

    def save(job: Job) -> bool:
        note_text, grain_text = job.texts
        names = [name.strip() for name in grain_text.split(",")]
        stated = StatedGrain(table.name, tuple(name for name in names if name))
        if reason := lacking(stated, schema):
            raise MeadowError(f"It cannot be kept: {reason}.")
        _save_note(memory, Note(table.name, "", note_text), table.comment)
        if not stated.columns:
            memory.undefine(stated)
        elif stated.columns != tuple(grain):
            memory.define(stated)
        return True

    fields = [Field("Note", table.comment), Field("One row for each", ", ".join(grain))]
    return Form(f"About {table.name}", _NOTE_HELP, fields, save, "keeps it")


def _save_note(memory: Memory, note: Note, old_text: str) -> None:
    """Save the note if the user changed it, or delete it if it is empty."""
    if not note.text:
        memory.undefine(note)
    elif note.text != old_text:
        memory.define(note)


def join_form(memory: Memory, schema: Schema, draft: StatedJoin) -> Form[bool]:
    """Return a form that confirms or rejects a join, filled in from `draft`."""

    def save(job: Job) -> bool:
        from_side, to_side = ([name.strip() for name in text.split(",")] for text in job.texts)
        try:
            join = StatedJoin.between(from_side, to_side, job.ticks[0])
        except ValueError:
            raise MeadowError("Give as many names in From as in To, each table.column.") from None
        if reason := lacking(join, schema):
            raise MeadowError(f"It cannot be kept: {reason}.")
        memory.define(join)
        return True

    from_side, to_side = (", ".join(names).strip(".") for names in draft.ends)
    fields = [
        Field("From", from_side),
        Field("To", to_side),
        Field("This join is wrong", draft.wrong),
    ]
    return Form("Confirm or reject a join", _JOIN_HELP, fields, save, "keeps it")
