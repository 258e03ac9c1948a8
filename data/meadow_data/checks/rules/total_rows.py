"""A file's own "Total" row, taken into a sum, a count or a ranking."""

from collections import Counter
from collections.abc import Sequence

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, note, warning
from meadow_data.checks.query import Query
from meadow_data.connectors.base import Row
from meadow_data.errors import QueryError
from meadow_data.sql.schema import Table, TotalRows
from meadow_data.sql.scopes import Source
from meadow_data.sql.statement import draws_at_random
from meadow_data.support.display import marked


def check(query: Query) -> Outcomes:
    sources = [source for select in query.selects for source in query.sources(select)]
    for table in {source.name: source.table for source in sources if source.table}.values():
        totals = [total for total in table.totals if not _is_asked_for(query, total)]
        if totals:
            yield _examine(query, table, totals, [s for s in sources if s.table is table])


def _is_asked_for(query: Query, total: TotalRows) -> bool:
    """The query picks that row out by its label, as to divide by it."""
    for test in query.tree.find_all(exp.EQ, exp.In, exp.Like, exp.ILike):
        columns = {column.name.lower() for column in test.find_all(exp.Column)}
        words = [value.name.lower() for value in test.find_all(exp.Literal)]
        if total.column.lower() in columns and words == [total.label.lower()]:
            return not (isinstance(test.parent, exp.Not) or test.args.get("negate"))
    return False


def _examine(
    query: Query, table: Table, totals: list[TotalRows], sources: list[Source]
) -> Problem | None:
    condition = " OR ".join(total.condition for total in totals)
    combines = query.tree.find(exp.AggFunc, exp.Window) or (
        query.tree.find(exp.Order) and query.tree.find(exp.Limit)
    )
    try:
        if draws_at_random(query.tree) or _is_same_without(query, table, condition, sources):
            return None
        takes = "takes in"
    except QueryError:
        takes = "may take in"
    shown = marked(" OR ".join(total.condition for total in totals[:5]))
    return (warning if combines else note)(
        f"The query {takes} rows of {table.name} that are totals of the others, where {shown}. "
        f"{'Leave them out, or they count twice.' if combines else 'Take care when adding it up.'}"
    )


def _is_same_without(query: Query, table: Table, condition: str, sources: list[Source]) -> bool:
    rest = f"(SELECT * FROM {table.sql_name} WHERE ({condition}) IS NOT TRUE)"
    nodes = [source.node for source in sources]
    stand_ins = [exp.Var(this=f"{rest} AS {source.sql_alias}") for source in sources]
    for node, stand_in in zip(nodes, stand_ins, strict=True):
        node.replace(stand_in)
    try:
        without = query.sql(query.tree)
    finally:
        for node, stand_in in zip(nodes, stand_ins, strict=True):
            stand_in.replace(node)
    if not query.result.truncated:
        rows = query.probe(without, rows=len(query.result.rows) + 1)
        return _comparable(rows) == _comparable(query.result.rows)
    # Sums of floats differ in their last digits from run to run.
    digests = [
        f"SELECT count(*), sum(TRY_CAST(COLUMNS(*)::VARCHAR AS DOUBLE)) FROM ({sql})"
        for sql in (without, query.sql(query.tree))
    ]
    return _comparable(query.probe(digests[0])) == _comparable(query.probe(digests[1]))


def _comparable(rows: Sequence[Row]) -> Counter[str]:
    return Counter(repr([f"{v:.10g}" if isinstance(v, float) else v for v in row]) for row in rows)
