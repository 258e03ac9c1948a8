"""Having both of two things, or none of one, which no filter on single rows can settle."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

from sqlglot import exp

from meadow_data.knowledge.joins.model import Join
from meadow_data.mending.wiring import only_path, repeats_rows
from meadow_data.question.fit import Fit, Mismatch
from meadow_data.question.names import drop_source, only_link
from meadow_data.sql.schema import Table
from meadow_data.sql.scopes import Source
from meadow_data.sql.shapes import aggregates, conjuncts

_DENIES = (
    r"(?:do|does|did)(?: not|n't) (?:have|had|has|\w+ any)|without(?: any)?|never|"
    r"(?:with|have|has|had) no|except (?:for )?\w+ (?:having|with|that have)"
)


def both_values(fit: Fit) -> Iterator[Mismatch]:
    """Those that have both are where two queries intersect."""
    select, tree = fit.select, fit.tree
    if isinstance(tree, exp.Union) and fit.question.says(r"both\b.*\band"):
        if all(side.args.get("where") for side in (tree.left, tree.right)) and not tree.args.get(
            "order"
        ):
            said = 'The question says "both", and UNION takes either.'
            yield Mismatch("likely", said, partial(_intersect_sides, fit, tree))
        return
    if select is None or not fit.question.says("and") or fit.question.says("or|either"):
        return
    for inner in fit.scopes.selects[1:] if fit.question.says(r"both\b.*\band") else ():
        pairs = (_alternatives(test) for test in conjuncts(inner.args.get("where")))
        if any(pairs) and not tree.find(exp.Having, exp.Intersect, exp.Count):
            yield Mismatch("firm", 'The question says "both", and a subquery takes either.')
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


def _intersect_sides(fit: Fit, union: exp.Union) -> str:
    fit.replace_query(exp.intersect(union.left, union.right))
    return "Wrote UNION as INTERSECT, to keep those that have both."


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
    if select is None or not fit.question.says(_DENIES):
        return
    sources = fit.scopes.sources(select)
    shown = {source for node in select.selects for source in fit.scopes.sources_in(node)}
    owner = shown.pop() if len(shown) == 1 else sources[0] if not shown else None
    for test in conjuncts(select.args.get("where")) if owner and owner.table else ():
        is_denial = isinstance(test, exp.NEQ) and isinstance(test.this, exp.Column)
        table = (
            _holder(fit, test.this) if is_denial and not test.expression.find(exp.Column) else None
        )
        if owner is None or table is None or table is owner.table:
            continue
        path = only_path(fit.draft, [owner.name], [table.name])
        if path and repeats_rows(path, table.name) and not any(s.side for s in sources):
            said = (
                f"{fit.draft.shown(test)} keeps each {owner.name} that has some other "
                f"{table.name}, and loses those with none."
            )
            yield Mismatch("firm", said, partial(_exclude, fit, test, owner, table, path))


def _holder(fit: Fit, column: exp.Column) -> Table | None:
    """Return the column's table, even if the query has named the wrong one."""
    if origin := fit.scopes.origin(column):
        return origin.table
    tables = [table for table in fit.draft.known.schema.tables if table.column(column.name)]
    return tables[0] if len(tables) == 1 else None


def _exclude(fit: Fit, test: exp.Expr, owner: Source, table: Table, path: list[Join]) -> str:
    draft, schema = fit.draft, fit.draft.known.schema

    def column(table_name: str, name: str) -> exp.Column:
        if table_name == owner.name:
            return draft.column(owner, name)
        return exp.Column(this=draft.name(name), table=draft.name(schema[table_name].bare_name))

    wanted = column(table.name, test.this.name).eq(test.expression)
    links = [
        column(join.table, a).eq(column(join.to_table, b))
        for join in path
        for a, b in zip(join.columns, join.to_columns, strict=True)
    ]
    names = dict.fromkeys(name for join in path for name in (join.table, join.to_table))
    tables = [
        exp.to_table(schema[n].sql_name, dialect=draft.dialect) for n in names if n != owner.name
    ]
    inner = exp.select("1").from_(tables[0])
    for other in tables[1:]:
        inner.append("joins", exp.Join(this=other))
    test.replace(exp.not_(exp.Exists(this=inner.where(*links, wanted))))
    # The joins that led to the test would still lose those with none.
    for _ in path:
        after = Fit(draft, fit.question)
        for source in after.scopes.sources(owner.select):
            if (
                source.name in names
                and source.name != owner.name
                and (link := only_link(after, source))
            ):
                drop_source(after, source, link)
                break
    return f"Left out each {owner.name} that has a {table.name} with {draft.shown(wanted)}."
