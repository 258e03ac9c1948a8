"""A table's distinct inputs, and the view that gives each row the value made from them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlglot import exp

from meadow_agents.builtin.columns.spec import ColumnSpec
from meadow_agents.builtin.executors.sql import RunQuery
from meadow_agents.engine.base import Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.state.messages import Reply
from meadow_data import Workspace
from meadow_data.connectors.base import Row
from meadow_data.query.local.copies import MAX_COPIED_ROWS
from meadow_data.sql.statement import draws_at_random, tree_of

MAX_DISTINCT = 100_000
_NARROW = "Make a view of the rows that matter first."


def row_count(workspace: Workspace, source: str) -> int:
    return int(workspace.run(f"SELECT count(*) FROM {source}").rows[0][0])


class Inputs:
    """`distinct` is by a key that the engine makes, so no value has to survive a trip to Python."""

    def __init__(self, spec: ColumnSpec, workspace: Workspace) -> None:
        self._spec = spec
        self._key = workspace.row_key([f"s.{workspace.quote(name)}" for name in spec.inputs])
        if row_count(workspace, spec.source) > MAX_COPIED_ROWS:
            raise ReplyError(
                f"{spec.source_name} has more than {MAX_COPIED_ROWS:,} rows. {_NARROW}"
            )
        cells = ", ".join(f"s.{workspace.quote(name)}" for name in spec.inputs)
        select = f"DISTINCT {self._key}, {cells}"
        tree = tree_of(workspace.standalone(f"SELECT 1 FROM {spec.source}"), workspace.dialect)
        # Such a view may give other rows next time, so these are kept with their new column.
        may_vary = tree is not None and (draws_at_random(tree) or tree.find(exp.Limit) is not None)
        if may_vary:
            select = f"{self._key}, {cells}, s.*"
        order = "" if may_vary else " ORDER BY 1"
        found = workspace.run(
            f"SELECT {select} FROM {spec.source} AS s{order}", max_rows=MAX_DISTINCT
        )
        if found.truncated:
            raise ReplyError(f"There are more than {MAX_DISTINCT:,} distinct inputs. {_NARROW}")
        self._drawn = found if may_vary else None
        self.distinct: dict[str, Row] = {
            row[0]: row[1 : 1 + len(spec.inputs)] for row in found.rows
        }

    def with_column(self, reply: Reply, made: Mapping[str, Any], turn: Turn) -> Verdict:
        spec = self._spec
        if self._drawn:
            own = slice(1 + len(spec.inputs), None)
            rows = ((*row[own], made.get(row[0])) for row in self._drawn.rows)
            held = turn.workspace.hold_rows([*self._drawn.columns[own], spec.column], rows)
            return run_as_view(replace(reply, sql=held.select_all), spec, turn)
        held = turn.workspace.hold_rows(["input_key", "made"], made.items())
        sql = (
            f"SELECT s.*, m.made AS {turn.workspace.quote(spec.column)}\nFROM {spec.source} AS s\n"
            f"LEFT JOIN {held.table} AS m ON m.input_key = {self._key}"
        )
        return run_as_view(replace(reply, sql=sql), spec, turn)


def run_as_view(reply: Reply, spec: ColumnSpec, turn: Turn) -> Verdict:
    name = reply.view_name or f"{spec.source_name} with {spec.column}"
    return RunQuery().review(replace(reply, view_name=name), turn)
