"""A filter of the answer before, which this query has lost."""

from collections.abc import Iterator

from sqlglot import exp

from meadow_data.mending.draft import Draft
from meadow_data.question.fit import Doubts, Fit
from meadow_data.sql.scopes import Origin, Scopes, own
from meadow_data.sql.shapes import conjuncts
from meadow_data.support.display import marked

LOST_FILTER = "The answer before this one kept only rows where"


def lost_filter(fit: Fit) -> Doubts:
    """The query reads a table of the earlier one, and has no test of a column that it tested."""
    if not fit.question.earlier_sql:
        return
    earlier = Draft(fit.question.earlier_sql, fit.draft.known)
    if set(earlier.scopes.tables_read).isdisjoint(fit.scopes.tables_read):
        return
    tested = {origin for _, origins in _filters(fit.scopes) for origin in origins}
    lost = [test for test, origins in _filters(earlier.scopes) if tested.isdisjoint(origins)]
    if lost:
        shown = marked(" and ".join(map(earlier.shown, lost[:3])))
        yield f"{LOST_FILTER} {shown}, and this one does not."


def _filters(scopes: Scopes) -> Iterator[tuple[exp.Expr, set[Origin]]]:
    """Yield each test that picks rows by their values, with the columns that it tests."""
    for select in scopes.selects:
        clauses = [select.args.get("where"), *(j.args.get("on") for j in own(select, exp.Join))]
        for test in (test for clause in clauses for test in conjuncts(clause)):
            columns = own(test, exp.Column)
            origins = {origin for column in columns if (origin := scopes.origin(column))}
            is_join = isinstance(test, exp.EQ) and len({origin.table for origin in origins}) > 1
            is_null_guard = test.find(exp.Is) and test.find(exp.Not) is test
            if origins and not is_join and not is_null_guard:
                yield test, origins
