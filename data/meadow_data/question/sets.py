"""Having both of two things, or none of one, which no filter on single rows can settle."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from sqlglot import exp

from meadow_data.question.fit import Fit, Mismatch
from meadow_data.sql.scopes import Source, own
from meadow_data.sql.shapes import aggregates, conjuncts, equalities


def both_values(fit: Fit) -> Iterator[Mismatch]:
    """Those that have both are where two queries intersect."""
    select = fit.select
    if select is None or not fit.question.says("and") or fit.question.says("or|either"):
        return
    if aggregates(select) or any(select.args.get(part) for part in ("group", "order", "limit")):
        return
    tests = conjuncts(select.args.get("where"))
    shown = {fit.scopes.origin(node) for node in select.selects}
    for test in tests if fit.question.says(r"both\b.*\band") else ():
        pair = _alternatives(test)
        if pair and fit.scopes.origin(next(test.find_all(exp.Column), test)) not in shown:
            said = f'The question says "both", and {fit.draft.shown(test)} takes either.'
            yield Mismatch("firm", said, partial(_intersect, fit, [test], pair))
    for first, second in combinations(tests, 2) if not fit.rows else ():
        if _contradict(first, second) and fit.scopes.origin(first.this) not in shown:
            said = f"No one row has both {fit.draft.shown(first)} and {fit.draft.shown(second)}."
            yield Mismatch("firm", said, partial(_intersect, fit, [first, second], [first, second]))


def _alternatives(test: exp.Expr) -> list[exp.Expr]:
    if isinstance(test, exp.In) and len(test.expressions) == 2:
        return [test.this.eq(value) for value in test.expressions]
    sides = [side.unnest() for side in test.flatten()] if isinstance(test, exp.Or) else []
    is_pair = len(sides) == 2 and all(isinstance(side, exp.Binary) for side in sides)
    return sides if is_pair and sides[0].this == sides[1].this else []


def _contradict(first: exp.Expr, second: exp.Expr) -> bool:
    tests = [
        t
        for t in (first, second)
        if isinstance(t, exp.Binary) and isinstance(t.expression, exp.Literal)
    ]
    if len(tests) < 2 or first.this != second.this:
        return False
    if isinstance(first, exp.EQ) and isinstance(second, exp.EQ):
        return bool(first.expression != second.expression)
    above = [t.right for t in tests if isinstance(t, (exp.GT, exp.GTE)) and t.right.is_number]
    below = [t.right for t in tests if isinstance(t, (exp.LT, exp.LTE)) and t.right.is_number]
    return bool(above and below) and float(above[0].name) > float(below[0].name)


def _intersect(fit: Fit, old: list[exp.Expr], pair: list[exp.Expr]) -> str:
    assert fit.select is not None
    others = [test for test in conjuncts(fit.select.args["where"]) if test not in old]
    first, second = (fit.select.where(*others, test.copy(), append=False) for test in pair)
    fit.replace_query(exp.intersect(first, second))
    return f"Kept those that have both {' and '.join(map(fit.draft.shown, pair))}."


def none_of(fit: Fit) -> Iterator[Mismatch]:
    """Having no concert in 2014 is not having one in another year."""
    select = fit.select
    sources = fit.scopes.sources(select) if select else []
    denies = r"(?:do|does|did)(?: not|n't) (?:have|had|has|\w+ any)|without(?: any)?|(?:with|have|has|had) no|never"
    if select is None or len(sources) != 2 or not fit.question.says(denies):
        return
    links, tests = list(equalities(fit.scopes, select)), conjuncts(select.args.get("where"))
    for test in (
        tests
        if len(links) == 1 and not sources[1].side and sources[1].clause.args.get("on")
        else ()
    ):
        is_denied = isinstance(test, exp.NEQ) and isinstance(test.this, exp.Column)
        child = fit.scopes.source_of(test.this) if is_denied else None
        far, near = links[0] if links[0][0].source is child else links[0][::-1]
        joins = (join for _, join in fit.draft.graph.around(far.source.name))
        has_many = any(
            (j.table, j.to_table, j.kind) == (far.source.name, near.source.name, "one-to-many")
            for j in joins
        )
        columns = (c for c in own(select, exp.Column) if not c.find_ancestor(exp.Join))
        uses = [column for column in columns if fit.scopes.source_of(column) is child]
        if child and has_many and len(uses) == 1:
            said = (
                f"{fit.draft.shown(test)} keeps each {near.source.name} that has some other "
                f"{child.name}, and loses those with none."
            )
            yield Mismatch("firm", said, partial(_exclude, fit, test, near.source, child))


def _exclude(fit: Fit, test: exp.Expr, parent: Source, child: Source) -> str:
    select, wanted = parent.select, test.this.eq(test.expression)
    link = select.args["joins"][0].args["on"]
    inner = exp.select("1").from_(child.node.copy()).where(link, wanted)
    test.replace(exp.not_(exp.Exists(this=inner)))
    select.set("joins", None)
    select.from_(parent.node, copy=False)
    return f"Left out each {parent.name} that has a {child.name} with {fit.draft.shown(wanted)}."
