"""Detects filters that drop the rows with NULL, where a reader may not expect it.

Those are `<>`, NOT IN and NOT LIKE, and a bound on a date that is mostly NULL, as an end date is.
"""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, note
from meadow_data.checks.query import Query
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.sql.scopes import Origin
from meadow_data.sql.shapes import conjuncts


def check(query: Query) -> Outcomes:
    """Yield a note for each such filter, if keeping the NULL rows would change the result."""
    for select in query.selects:
        tests = conjuncts(select.args.get("where"))
        for test in tests:
            inner = test.this.unnest() if isinstance(test, exp.Not) else test
            has_not = inner is not test or inner.args.get("negate")
            is_negated = isinstance(inner, (exp.In, exp.Like)) and has_not
            is_a_bound = isinstance(test, (exp.GT, exp.GTE))
            if not (is_negated or is_a_bound or isinstance(test, exp.NEQ)):
                continue
            if len(list(inner.find_all(exp.Column))) != 1:
                continue
            origin = query.origin(inner.this)
            text = inner.text("expression")
            is_blank_test = isinstance(test, exp.NEQ) and not text.strip()
            has_null_test = any(
                other.find(exp.Is) and other.find(exp.Column) == inner.this for other in tests
            )
            if origin is None or is_blank_test or has_null_test or not query.profile(origin).nulls:
                continue
            if is_a_bound and not _is_a_mostly_empty_date(query, origin):
                continue
            with_nulls = exp.paren(exp.or_(test, inner.this.is_(exp.Null())))
            fixed = query.rewritten((test, with_nulls))
            message = f"{query.shown(test)} also drops the rows where {origin} is NULL."
            yield note(message, fixed) if query.differs(fixed) else None


def _is_a_mostly_empty_date(query: Query, origin: Origin) -> bool:
    rows = query.index.profile(origin.table).rows_read
    return query.role(origin) is ColumnRole.DATE and query.profile(origin).nulls > rows / 2
