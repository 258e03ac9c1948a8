"""A table's distinct inputs, and the view that gives each row the value made from them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from meadow_agents.columns.spec import ColumnSpec
from meadow_agents.executors.sql import RunQuery
from meadow_agents.messages import Reply
from meadow_agents.parsing.text import ReplyError
from meadow_agents.roles import Verdict
from meadow_agents.turn import Turn
from meadow_data import Workspace
from meadow_data.connectors.base import Row
from meadow_data.local.copies import MAX_COPIED_ROWS
from meadow_data.names import quote

MAX_DISTINCT = 100_000


def row_count(workspace: Workspace, source: str) -> int:
    return int(workspace.run(f"SELECT count(*) FROM {source}").rows[0][0])


def distinct_inputs(spec: ColumnSpec, workspace: Workspace) -> dict[str, Row]:
    """By a key that the engine makes, so that no value has to survive a trip through Python."""
    narrower = "Make a view of the rows that matter first."
    if row_count(workspace, spec.source) > MAX_COPIED_ROWS:
        raise ReplyError(f"{spec.source_name} has more than {MAX_COPIED_ROWS:,} rows. {narrower}")
    cells = ", ".join(f"s.{quote(name)}" for name in spec.inputs)
    sql = f"SELECT DISTINCT {_key(spec, workspace)}, {cells} FROM {spec.source} AS s ORDER BY 1"
    found = workspace.run(sql, max_rows=MAX_DISTINCT)
    if found.truncated:
        raise ReplyError(f"The inputs have more than {MAX_DISTINCT:,} distinct values. {narrower}")
    return {row[0]: row[1:] for row in found.rows}


def with_column(reply: Reply, spec: ColumnSpec, made: Mapping[str, Any], turn: Turn) -> Verdict:
    held = turn.workspace.hold_rows(["input_key", "made"], made.items())
    sql = (
        f"SELECT s.*, m.made AS {quote(spec.column)}\nFROM {spec.source} AS s\n"
        f"LEFT JOIN {held.table} AS m ON m.input_key = {_key(spec, turn.workspace)}"
    )
    return run_as_view(replace(reply, sql=sql), spec, turn)


def run_as_view(reply: Reply, spec: ColumnSpec, turn: Turn) -> Verdict:
    name = reply.view_name or f"{spec.source_name} with {spec.column}"
    return RunQuery().review(replace(reply, view_name=name), turn)


def _key(spec: ColumnSpec, workspace: Workspace) -> str:
    return workspace.row_key([f"s.{quote(name)}" for name in spec.inputs])
