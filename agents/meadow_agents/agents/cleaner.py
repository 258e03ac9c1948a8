"""Renaming columns, through views, so that join keys match."""

from collections.abc import Mapping
from dataclasses import replace

from meadow_agents.messages import Reply
from meadow_agents.parsing.renames import read_renames
from meadow_agents.parsing.text import ReplyError
from meadow_agents.prompts import prompt
from meadow_agents.roles import Agent, Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import View, Workspace
from meadow_data.names import distinct_names, quote


class ApplyRenames(Executor):
    name = "rename reader"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        try:
            renames = read_renames(reply.text)
            views = [_renamed(turn.workspace, table, names) for table, names in renames.items()]
        except ReplyError as error:
            return Verdict.retry(str(error), "Reply with the whole JSON object again.")
        made = [view for view in views if view]
        names = distinct_names(view.name for view in made)
        made = [replace(view, name=name) for view, name in zip(made, names, strict=True)]
        summary = "\n".join(f"{view.name}: {view.description}" for view in made)
        summary = summary or "No column needs renaming."
        return Verdict.accept(replace(reply, summary=summary, views=tuple(made)))


def _renamed(workspace: Workspace, table_name: str, renames: Mapping[str, str]) -> View | None:
    table = workspace.schema.table(table_name)
    if table is None:
        raise ReplyError(f"There is no table {table_name}.")
    changed = {}
    for old, new in renames.items():
        column = table.column(old)
        if column is None:
            raise ReplyError(f"{table.name} has no column {old}.")
        if column.name != new:
            changed[column.name] = new
    if not changed:
        return None
    names = [changed.get(column.name, column.name) for column in table.columns]
    for name, distinct in zip(names, distinct_names(names), strict=True):
        if name != distinct:
            raise ReplyError(f"{table.name} would have two columns named {name}.")
    selected = ", ".join(
        quote(column.name) + (f" AS {quote(name)}" if name != column.name else "")
        for column, name in zip(table.columns, names, strict=True)
    )
    changes = ", ".join(f"{old} as {new}" for old, new in changed.items())
    return workspace.define_view(
        f"{table.name}_clean",
        f"SELECT {selected}\nFROM {table.sql_name}",
        f"use it in place of {table.name}; it has {changes}",
        columns=names,
    )


class SchemaCleaner(Agent):
    name = "schema_cleaner"
    description = "makes views that rename misleading key columns, so that join keys match"
    executors = (ApplyRenames(),)

    def generate_reply(self, turn: Turn) -> str:
        return turn.ask_model(prompt("cleaner"))
