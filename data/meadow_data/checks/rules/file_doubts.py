"""Detects an answer that rests on a doubtful guess about a file, or on unreadable cells."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem
from meadow_data.checks.query import Query
from meadow_data.sql.schema import SEVERAL_SPLITS
from meadow_data.sql.shapes import RANGE_TESTS


def check(query: Query) -> Outcomes:
    """Yield a warning for each remark from loading a file that affects the columns in use."""
    sources = [source for select in query.selects for source in query.sources(select)]
    for table in {source.name: source.table for source in sources if source.table}.values():
        for remark in table.remarks:
            problem = Problem(
                "warning", f"{table.name}: {remark.text}", data=(table.name, *remark.columns)
            )
            if remark.code == SEVERAL_SPLITS:
                yield problem if _adds_up_all(query) else None
            elif remark.is_doubt:
                is_used = not remark.columns or any(_uses(query, c) for c in remark.columns)
                yield problem if is_used else None
            elif remark.spoils_order:
                is_used = not _ordered_columns(query).isdisjoint(
                    (table.name, c) for c in remark.columns
                )
                yield problem if is_used else None


def _adds_up_all(query: Query) -> bool:
    """Return whether some select takes a sum of rows that it neither filters nor groups."""
    sums = (call.find_ancestor(exp.Select) for call in query.tree.find_all(exp.Sum))
    return any(s and not (s.args.get("where") or s.args.get("group")) for s in sums)


def _ordered_columns(query: Query) -> set[tuple[str, str]]:
    """Return the columns that are sorted or compared as they are stored."""
    nodes = query.tree.find_all(exp.Ordered, exp.Min, exp.Max, *RANGE_TESTS)
    keys = (key for node in nodes for key in node.iter_expressions())
    return {origin.key for origin in map(query.origin, keys) if origin}


def _uses(query: Query, column: str) -> bool:
    if any(name.name.lower() == column.lower() for name in query.tree.find_all(exp.Identifier)):
        return True
    shows_it = column.lower() in map(str.lower, query.result.columns)
    return shows_it or query.tree.find(exp.Columns) is not None
