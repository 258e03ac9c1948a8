"""Reads from a query which of its columns are proportions, and on what scale.

A name alone cannot tell whether 0.4 is 40% or 0.4%. The arithmetic that made the column can.
"""

from dataclasses import replace

from sqlglot import exp

from meadow_data.common.words import name_words, word_set
from meadow_data.query.results import Result, Unit
from meadow_data.sql.resolved import ResolvedQuery
from meadow_data.sql.schema import Schema
from meadow_data.sql.statement import Statement

_PROPORTIONS = word_set(
    """rate share margin pct percent percentage retention retained conversion churn growth change
    proportion fraction yoy mom pp point attainment uplift lift"""
)
_NAMES_OF_MEASURES = word_set("metric measure kpi indicator figure statistic")
_UNITS = {
    (1, False): Unit.FRACTION,
    (100, False): Unit.PERCENT,
    (1, True): Unit.FRACTION_POINTS,
    (100, True): Unit.POINTS,
}
_PASS_ON_THEIR_SCALE = (exp.Lag, exp.Lead, exp.Window, exp.Abs, exp.Neg, exp.Min, exp.Max)
_MOST_STEPS = 30
_LARGEST_USUAL_FRACTION = 10


def with_units(result: Result, statement: Statement | None = None) -> Result:
    """Return the result with the unit of each column, where one is known."""
    result = _with_rates(result, statement)
    if not (result.columns[1:] and result.rows[1:] and _lists_unlike_measures(result)):
        return result
    units = (
        result.unit(index) or (Unit.NONE if _is_a_stored_rate(name) else Unit.MIXED)
        for index, name in enumerate(result.columns)
    )
    return replace(result, units=tuple(units))


def _with_rates(result: Result, statement: Statement | None) -> Result:
    is_a_query = statement is not None and isinstance(statement.tree, exp.Query)
    if not (statement and is_a_query and any(map(_names_a_proportion, result.columns))):
        return result
    query = ResolvedQuery(statement, Schema(()))
    units = []
    for index, (name, expression, _) in enumerate(query.outputs(result.columns)):
        unit = _unit_of(expression, query) if expression and _names_a_proportion(name) else None
        cells = (row[index] for row in result.rows[:1_000])
        sizes = sorted(abs(cell) for cell in cells if isinstance(cell, float))
        is_large = bool(sizes) and sizes[len(sizes) // 2] > _LARGEST_USUAL_FRACTION
        units.append(Unit.NONE if unit is None or (unit.scale == 100 and is_large) else unit)
    return replace(result, units=tuple(units)) if any(units) else result


def _lists_unlike_measures(result: Result) -> bool:
    """Return whether each row is another measure, as in a table of key figures."""
    words = name_words(result.columns[0])
    is_named = bool(words) and not _NAMES_OF_MEASURES.isdisjoint(words) and len(words) < 3
    return is_named and all(isinstance(row[0], str) for row in result.rows[:100])


def _names_a_proportion(name: str) -> bool:
    return "%" in name or not _PROPORTIONS.isdisjoint(name_words(name))


def _unit_of(expression: exp.Expr, query: ResolvedQuery) -> Unit | None:
    whole = _whole_of(expression, query, _MOST_STEPS)
    return _UNITS.get((whole or 0, _is_a_difference(expression, query)))


def _is_a_difference(node: exp.Expr, query: ResolvedQuery) -> bool:
    """Return whether it is one proportion less another."""
    node = query.definition_of(node)
    if isinstance(node, exp.Mul):
        return any(_is_a_difference(side, query) for side in (node.left, node.right))
    sides = (node.left, node.right) if isinstance(node, exp.Sub) else ()
    return bool(sides) and all(_whole_of(side, query, _MOST_STEPS) for side in sides)


def _whole_of(node: exp.Expr, query: ResolvedQuery, steps: int) -> int | None:
    """Return 1 for a fraction, 100 for a percentage, and None if it is not known to be either."""
    node = query.definition_of(node)
    if not steps:
        return None

    def whole(part: exp.Expr) -> int | None:
        return _whole_of(part, query, steps - 1)

    match node:
        case exp.Div():
            return _whole_of_quotient(node, query)
        case exp.Mul():
            factor, other = sorted((node.left, node.right), key=lambda side: not _constant(side))
            product = _constant(factor) * (whole(other) or 0)
            return int(product) if product in (1, 100) else None
        case exp.Sub():
            wholes = {_constant(side) or whole(side) for side in (node.left, node.right)}
            return next((one for one in (1, 100) if wholes == {one}), None)
        case exp.Avg():
            return _whole_of_flag(node.this, query) or whole(node.this)
        case exp.Case() if node.args["ifs"]:
            branches = [*(one.args["true"] for one in node.args["ifs"]), node.args.get("default")]
            wholes = {whole(one) for one in branches if one and one.find(exp.Column, exp.Star)}
            return whole(node.args["ifs"][0].args["true"]) if len(wholes) == 1 else None
        case exp.Coalesce() | exp.Nullif():
            return whole(node.this)
    return whole(node.this) if isinstance(node, _PASS_ON_THEIR_SCALE) else None


def _whole_of_quotient(node: exp.Div, query: ResolvedQuery) -> int | None:
    if _constant(node.right):
        return None
    factors = 1.0
    for side, power in ((node.left, 1), (node.right, -1)):
        parts = [side, *map(query.definition_of, side.find_all(exp.Column))]
        for part in dict.fromkeys(parts):
            # A weighted average of stored rates is on whatever scale those are.
            if any(_is_a_stored_rate(column.name) for column in part.find_all(exp.Column)):
                return None
            for product in part.find_all(exp.Mul):
                factors *= (_constant(product.left) or _constant(product.right) or 1) ** power
    return int(factors) if factors in (1, 100) else None


def _is_a_stored_rate(name: str) -> bool:
    return "%" in name or bool({"rate", "pct", "percent", "percentage"} & {*name_words(name)})


def _whole_of_flag(node: exp.Expr, query: ResolvedQuery) -> int | None:
    """Return 1 if the value is only ever 0 or 1, and 100 if it is 0 or 100."""
    bare = query.definition_of(node)
    if isinstance(bare, (exp.Case, exp.If)):
        branches = [one.args["true"] for one in bare.args.get("ifs") or [bare]]
        branches.append(bare.args.get("default") or bare.args.get("false"))
        values = {_constant(one) if one and one.is_number else -1 for one in branches} - {0}
        return next((one for one in (1, 100) if values == {one}), None)
    cast = node.unnest()
    is_made_whole = isinstance(cast, exp.Cast) and cast.to.is_type(*exp.DataType.INTEGER_TYPES)
    is_a_flag = is_made_whole and isinstance(bare, exp.Column) and not _is_a_stored_rate(bare.name)
    return 1 if is_a_flag or isinstance(bare, (exp.Predicate, exp.Connector, exp.Not)) else None


def _constant(node: exp.Expr) -> float:
    """Return the value of a literal number, or 0 for anything else."""
    node = node.unnest()
    return float(node.to_py()) if node.is_number else 0
