"""The forms in which a note or a join is stated."""

from meadow_agents.memory.store import Memory
from meadow_data import MeadowError
from meadow_data.knowledge.definitions.applying import lacking
from meadow_data.knowledge.definitions.model import Note, StatedJoin
from meadow_data.sql.schema import Column, Schema, Table
from meadow_tui.app.dialogs.form import Field, Form, Job

_ON_A_NOTE = "Every model is told it, in place of the database's own comment. Empty it to drop it."
_ON_A_JOIN = (
    "Each row of From refers to at most one of To. Write table.column, with commas between the "
    "columns of one key."
)


def note_form(memory: Memory, table: Table, column: Column | None) -> Form[bool]:
    name = column.name if column else ""

    def keep(job: Job) -> bool:
        note = Note(table.name, name, job.texts[0])
        memory.define(note) if note.text else memory.undefine(note)
        return True

    heading = f"Note on {table.name}{name and '.'}{name}"
    return Form(heading, _ON_A_NOTE, [Field("Note", (column or table).comment)], keep, "keeps it")


def join_form(memory: Memory, schema: Schema, draft: StatedJoin) -> Form[bool]:
    def keep(job: Job) -> bool:
        start, end = ([name.strip() for name in text.split(",")] for text in job.texts)
        try:
            join = StatedJoin.between(start, end, job.ticks[0])
        except ValueError:
            raise MeadowError("Give as many names in From as in To, each table.column.") from None
        if reason := lacking(join, schema):
            raise MeadowError(f"It cannot be kept: {reason}.")
        memory.define(join)
        return True

    start, end = (", ".join(names).strip(".") for names in draft.ends)
    fields = [Field("From", start), Field("To", end), Field("This join is wrong", draft.wrong)]
    return Form("Confirm or reject a join", _ON_A_JOIN, fields, keep, "keeps it")
