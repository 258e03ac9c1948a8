"""`<>` and NOT IN, which drop the rows that have no value at all."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, note
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import conjuncts


def check(query: Query) -> Outcomes:
    for select in query.selects:
        tests = conjuncts(select.args.get("where"))
        for test in tests:
            inner = test.this.unnest() if isinstance(test, exp.Not) else test
            is_denial = isinstance(inner, (exp.In, exp.Like)) and (
                inner is not test or inner.args.get("negate")
            )
            if (
                not (is_denial or isinstance(test, exp.NEQ))
                or len(list(inner.find_all(exp.Column))) != 1
            ):
                continue
            origin, text = query.origin(inner.this), inner.text("expression")
            is_blank_test = isinstance(test, exp.NEQ) and not text.strip()
            is_tested = any(
                other.find(exp.Is) and other.find(exp.Column) == inner.this for other in tests
            )
            if origin is None or is_blank_test or is_tested or not query.profile(origin).nulls:
                continue
            kept = exp.paren(exp.or_(test, inner.this.is_(exp.Null())))
            fixed = query.rewritten((test, kept))
            said = f"{query.shown(test)} also drops the rows where {origin} is NULL."
            yield note(said, fixed) if query.differs(fixed) else None
