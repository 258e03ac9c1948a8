"""Listing the SQL features in a query that no check rule examines."""

from collections.abc import Iterator

from sqlglot import exp

from meadow_data.checks.query import Query
from meadow_data.sql.marks import source_query
from meadow_data.sql.shapes import group_keys

_UNEXAMINED: dict[type[exp.Expr], str] = {
    exp.Pivot: "a PIVOT",
    exp.Lateral: "a LATERAL join",
    exp.Unnest: "an UNNEST",
    exp.Explode: "an UNNEST",
    exp.Rollup: "a ROLLUP",
    exp.Cube: "a CUBE",
    exp.GroupingSets: "GROUPING SETS",
    exp.TableSample: "a sample",
    exp.WindowSpec: "a moving window of rows",
    exp.RegexpLike: "a regular expression",
    exp.Glob: "a GLOB pattern",
    exp.SimilarTo: "a SIMILAR TO pattern",
    exp.Columns: "COLUMNS(...)",
}
_EXAMINED_IN_WINDOWS = (exp.Sum, exp.Avg, exp.Lag, exp.Lead, exp.RowNumber)


def unexamined(query: Query) -> Iterator[str]:
    """Yield a phrase, such as "a PIVOT", for each part of the query that no rule examines."""
    for node in query.tree.walk():
        if type(node) in _UNEXAMINED:
            yield _UNEXAMINED[type(node)]
        elif isinstance(node, exp.With) and node.recursive:
            yield "a recursive query"
        elif isinstance(node, exp.Window) and not _is_examined(node):
            yield f"the window function {query.shown(node.this)}"
        elif isinstance(node, exp.Join) and node.method == "ASOF":
            yield "an ASOF join"
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Func):
            is_source_query = bool(source_query(node))
            if not is_source_query:
                yield "rows that a function generates"


def _is_examined(window: exp.Window) -> bool:
    """Return whether some rule examines this window function.

    A sum or average over rows that are already grouped is not probed for repeated rows.
    """
    select = window.find_ancestor(exp.Select)
    if isinstance(window.this, (exp.Sum, exp.Avg)) and select and group_keys(select):
        return window.this.this.find(exp.AggFunc) is not None
    return isinstance(window.this, _EXAMINED_IN_WINDOWS)
