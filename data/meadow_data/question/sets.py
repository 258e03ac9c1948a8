"""Having both of two things, which no filter on single rows can settle."""

from sqlglot import exp

from meadow_data.question.fit import Doubts, Fit
from meadow_data.sql.shapes import conjuncts


def both_values(fit: Fit) -> Doubts:
    question = fit.question
    if not question.says(r"both\b.*\band") or question.says("or|either"):
        return
    if fit.tree.find(exp.Having, exp.Intersect, exp.Count):
        return
    if isinstance(fit.tree, exp.Union):
        yield 'The question says "both", and UNION takes either.'
    shown = {fit.scopes.origin(node) for node in fit.select.selects} if fit.select else set()
    for select in fit.scopes.selects:
        for test in conjuncts(select.args.get("where")):
            column = test.find(exp.Column)
            if column and _is_either_of_two(test) and fit.scopes.origin(column) not in shown:
                yield f'The question says "both", and {fit.draft.shown(test)} takes either.'


def _is_either_of_two(test: exp.Expr) -> bool:
    if isinstance(test, exp.In):
        return len(test.expressions) == 2
    sides = [side.unnest() for side in test.flatten()] if isinstance(test, exp.Or) else []
    return len(sides) == 2 and sides[0].this == sides[1].this
