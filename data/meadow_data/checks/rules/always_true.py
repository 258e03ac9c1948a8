"""An OR that no value can fail, where AND was meant: `x <> 1 OR x <> 2`."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, warning
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import against_literal

_BELOW, _ABOVE = (exp.LT, exp.LTE), (exp.GT, exp.GTE)


def check(query: Query) -> Outcomes:
    for either in query.tree.find_all(exp.Or):
        tests = [either.left.unnest(), either.right.unnest()]
        if not all(isinstance(test, (exp.NEQ, *_BELOW, *_ABOVE)) for test in tests):
            continue
        first, second = map(against_literal, tests)
        if not (first and second and first[0] == second[0] == tests[0].this == tests[1].this):
            continue
        if _covers_everything(tests[0], tests[1], _order(first[1], second[1])):
            yield warning(f"{query.shown(either)} is true of every value. Was AND meant?")
        else:
            yield None


def _covers_everything(first: exp.Expr, second: exp.Expr, order: int) -> bool:
    return (
        (isinstance(first, exp.NEQ) and isinstance(second, exp.NEQ) and order != 0)
        or (isinstance(first, _BELOW) and isinstance(second, _ABOVE) and order > 0)
        or (isinstance(first, _ABOVE) and isinstance(second, _BELOW) and order < 0)
    )


def _order(first: exp.Literal, second: exp.Literal) -> int:
    if first.is_number and second.is_number:
        return (float(first.name) > float(second.name)) - (float(first.name) < float(second.name))
    return (first.name > second.name) - (first.name < second.name)
