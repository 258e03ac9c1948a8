"""A division of whole numbers that drops the fraction."""

from collections.abc import Iterator

from sqlglot import exp

from meadow_data.checks.finding import Problem, stored, warning
from meadow_data.checks.query import Query
from meadow_data.checks.shapes import aggregates, group_keys
from meadow_data.scopes import own


def check(query: Query) -> Iterator[Problem | None]:
    if query.dialect == "duckdb":
        return  # Its / keeps the fraction, and // says what it does.
    for select in query.selects:
        for division in own(select, exp.Div):
            if _is_plainly_fractional(division) or _is_meant(division):
                yield None
            elif query.can_probe(select):
                yield _examine(query, select, division)


def _is_plainly_fractional(node: exp.Expr) -> bool:
    if isinstance(node, (exp.Paren, exp.Mul, exp.Div, exp.Add, exp.Sub)):
        return any(map(_is_plainly_fractional, node.iter_expressions()))
    if isinstance(node, exp.Cast):
        return node.to.is_type("float", "double")
    return isinstance(node, exp.Avg) or (node.is_number and not node.is_int)


def _is_meant(division: exp.Div) -> bool:
    """As in `age / 10 * 10`, `(month + 2) / 3` and a cast to a whole number."""
    parent = division.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    if isinstance(parent, exp.Mul) and division.right in (parent.left, parent.right):
        return True
    is_cut = isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.INTEGER_TYPES)
    of_a_date = division.right.is_int and division.left.find(exp.TimeToStr) is not None
    return is_cut or of_a_date or isinstance(parent, (exp.Floor, exp.Mod))


def _examine(query: Query, select: exp.Select, division: exp.Div) -> Problem | None:
    rows = query.rows_of(select, [query.sql(division.left), query.sql(division.right)])
    if group_keys(select) and (aggregates(division) or division.find(exp.Window)):
        rows += f" GROUP BY {', '.join(map(query.sql, group_keys(select)))}"
    if division.find_ancestor(exp.Where, exp.Select) is not select:
        rows = rows.split(f" WHERE ({query.sql(select.args['where'].this)})")[0]
    found = query.first(
        f"SELECT c0, c1, c0 / c1 FROM ({rows}) WHERE typeof(c0 / c1) = 'integer' AND c0 % c1 <> 0",
        select,
    )
    if found is None:
        return None
    return warning(
        f"{query.shown(division)} divides whole numbers and drops the fraction: "
        f"{stored(found[0])} / {stored(found[1])} gives {stored(found[2])}. Multiply by 1.0 first."
    )
