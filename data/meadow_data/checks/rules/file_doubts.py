"""An answer that rests on a doubtful guess about a file, or on cells that could not be read."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, warning
from meadow_data.checks.query import Query


def check(query: Query) -> Outcomes:
    sources = [source for select in query.selects for source in query.sources(select)]
    for table in {source.name: source.table for source in sources if source.table}.values():
        for remark in table.remarks:
            if remark.is_doubt:
                is_used = not remark.columns or any(_uses(query, c) for c in remark.columns)
                yield warning(f"{table.name}: {remark.text}") if is_used else None


def _uses(query: Query, column: str) -> bool:
    if any(name.name.lower() == column.lower() for name in query.tree.find_all(exp.Identifier)):
        return True
    shows_it = column.lower() in map(str.lower, query.result.columns)
    return shows_it or query.tree.find(exp.Columns) is not None
