"""Putting the computed SQL in the place of each select of the table of metrics."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.metric_table import computed
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.reach import MetricError
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.query.roster import Roster
from meadow_data.sql.dialects import ACROSS_SOURCES
from meadow_data.sql.editing import query_span
from meadow_data.sql.marks import SourceQuery, marked_dialect, with_mark, without_mark
from meadow_data.sql.statement import Edit, apply_edits, try_parse

TABLE_NAMES = ("metrics", "team_metrics")
_MAY_NAME_IT = re.compile(r"(?i)\b(from|join)\W+(team_)?metrics\b")


class Expanded(NamedTuple):
    sql: str
    dialect: str = ""
    metrics: tuple[Metric, ...] = ()


def may_read_metrics(sql: str) -> bool:
    return _MAY_NAME_IT.search(sql) is not None


def expanded(sql: str, metrics: Metrics, roster: Roster, free_names: Collection[str]) -> Expanded:
    dialects = [marked_dialect(sql) or roster.dialect, *(s.dialect for s in roster.sources)]
    statement = next(filter(None, (try_parse(without_mark(sql), d) for d in dialects)), None)
    tables = (
        [t for t in statement.tables if not t.db and t.name.lower() in free_names]
        if statement
        else []
    )
    if statement is None or not tables:
        return Expanded(sql)
    edits, used = [], list[Metric]()
    for table in tables:
        select = table.parent_select
        if select is None or not isinstance(table.parent, exp.From):
            raise MetricError("The table of metrics cannot be joined. Query it in a CTE first.")
        asked = computed(select, metrics)
        query, dialect = asked.computed
        text = query.sql(dialect, pretty=True, comments=False, normalize_functions="lower")
        used += asked.metrics
        if select is statement.tree:
            return Expanded(statement.explain + text, dialect, tuple(used))
        if not roster.is_single and dialect != ACROSS_SOURCES:
            source = roster.home(metrics.table_of(metrics.leaves(asked.metrics[0])[0])).source
            text = f"SELECT * FROM {SourceQuery(roster.labels[source], with_mark(text, dialect))}"
        elif isinstance(select.parent, exp.SetOperation):
            text = f"SELECT * FROM ({text}) AS measured"
        if (place := query_span(select, statement)) is None:
            raise MetricError("Query the table of metrics in a CTE of its own.")
        edits.append(Edit(*place, text))
    dialect = statement.dialect if roster.is_single else ACROSS_SOURCES
    return Expanded(apply_edits(statement.text, edits), dialect, tuple(dict.fromkeys(used)))
