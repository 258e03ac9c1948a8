"""Reads from a query's SQL how its rows are sorted and limited, and which columns add up."""

from collections.abc import Callable
from typing import NamedTuple, Self

from sqlglot import exp

from meadow_data.sql.resolved import ResolvedQuery
from meadow_data.sql.schema import Schema
from meadow_data.sql.shapes import aggregates, sort_keys
from meadow_data.sql.statement import try_parse


class QueryOutline(NamedTuple):
    """The facts about a query that a summary needs. Columns are given by their index."""

    sorted_by: int | None = None
    """The index of the column that comes first in its ORDER BY."""
    is_descending: bool = False
    is_limited: bool = False
    omits_groups: bool = False
    """It leaves out some of its groups, other than by its own LIMIT."""
    has_subtotals: bool = False
    is_union: bool = False
    """It is a union, whose rows may measure unlike things."""
    additive: frozenset[int] = frozenset()
    """The sums and counts without DISTINCT, whose rows add up to a total."""
    aggregated: frozenset[int] = frozenset()
    keys: frozenset[int] = frozenset()
    """The columns that it groups by."""
    counts: frozenset[int] = frozenset()
    is_ordered: bool = False
    """It has an ORDER BY, on any key."""

    @classmethod
    def of(cls, sql: str, dialect: str, columns: list[str]) -> Self:
        """Analyse a query whose result has these column names. For other text, return defaults."""
        statement = try_parse(sql, dialect) if sql else None
        if statement is None or not isinstance(statement.tree, exp.Query):
            return cls()
        query = ResolvedQuery(statement, Schema(()))
        tree = query.tree
        layers = query.layers
        expressions = [output.expression for output in query.outputs(columns)]

        def indexes(predicate: Callable[[exp.Expr], object]) -> frozenset[int]:
            """Return the indexes of the columns that satisfy the predicate.

            Only those computed in `layers` count, since a join may drop or repeat a CTE's groups.
            """
            return frozenset(
                index
                for index, expression in enumerate(expressions)
                if expression and _is_in(expression, layers) and predicate(expression)
            )

        aggregated = indexes(aggregates)
        is_grouped = bool(aggregated and layers[-1].args.get("group"))
        return cls(
            sorted_by=query.first_sorted_output(columns),
            is_descending=any(key.args.get("desc") for key in sort_keys(tree)[:1]),
            is_ordered=bool(sort_keys(tree)),
            is_limited=bool(tree.args.get("limit")),
            omits_groups=_leaves_out_groups(layers),
            has_subtotals=bool(tree.find(exp.Rollup, exp.Cube, exp.GroupingSets)),
            is_union=isinstance(layers[-1], exp.Union),
            additive=indexes(_adds_up),
            aggregated=aggregated,
            keys=indexes(
                lambda expression: is_grouped and not expression.find(exp.AggFunc, exp.Window)
            ),
            counts=indexes(lambda expression: isinstance(expression, exp.Count)),
        )


def _is_in(expression: exp.Expr, layers: list[exp.Expr]) -> bool:
    owner = expression.find_ancestor(exp.Select, exp.SetOperation)
    while owner and isinstance(owner.parent, exp.SetOperation):
        owner = owner.parent
    return isinstance(expression, exp.Column) or any(owner is layer for layer in layers)


def _leaves_out_groups(layers: list[exp.Expr]) -> bool:
    tree = layers[0]
    is_grouped = layers[-1].args.get("group")
    if is_grouped and any(layer.args.get("where") for layer in layers[:-1]):
        return True
    cuts = tree.find_all(exp.Limit, exp.Fetch, exp.Offset, exp.Having, exp.Qualify)
    return any(
        cut.parent is not tree or not isinstance(cut, (exp.Limit, exp.Fetch)) for cut in cuts
    )


def _adds_up(expression: exp.Expr) -> bool:
    return isinstance(expression, (exp.Sum, exp.Count)) and not isinstance(
        expression.this, exp.Distinct
    )
