"""What a query says about its own rows: their order, whether they are all, and what adds up."""

from typing import NamedTuple, Self

from sqlglot import exp

from meadow_data.sql.shapes import aggregates, sort_keys
from meadow_data.sql.statement import defining_cte, tree_of

_PRESENTING = (exp.Alias, exp.Paren, exp.Round, exp.Cast, exp.Coalesce, exp.Filter)


class QueryOutline(NamedTuple):
    sorted_by: int | None = None
    """The place of the column that comes first in its ORDER BY."""
    is_descending: bool = False
    is_limited: bool = False
    is_sifted: bool = False
    """It leaves out some of its groups, other than by its own LIMIT."""
    has_subtotals: bool = False
    is_stacked: bool = False
    """It is a union, whose rows may measure unlike things."""
    additive: frozenset[int] = frozenset()
    aggregated: frozenset[int] = frozenset()
    keys: frozenset[int] = frozenset()
    """The columns that it groups by."""
    counts: frozenset[int] = frozenset()

    @classmethod
    def of(cls, sql: str, dialect: str, columns: list[str]) -> Self:
        tree = tree_of(sql, dialect) if sql else None
        if not isinstance(tree, exp.Query):
            return cls()
        layers = _layers(tree, dialect)
        cells = [_origin(layers, place, columns) for place in range(len(columns))]
        first = next(iter(sort_keys(tree)), None)
        grouping = next((n for n, layer in enumerate(layers) if layer.args.get("group")), 0)
        is_sifted = any(layer.args.get("where") for layer in layers[:grouping]) or any(
            node.parent is not tree or not isinstance(node, (exp.Limit, exp.Fetch))
            for node in tree.find_all(exp.Limit, exp.Fetch, exp.Offset, exp.Having, exp.Qualify)
        )
        aggregated = {n for n, cell in enumerate(cells) if cell and aggregates(cell)}
        plain = {
            n for n, cell in enumerate(cells) if cell and not cell.find(exp.AggFunc, exp.Window)
        }
        return cls(
            _place_of(first.this, tree, columns) if first else None,
            bool(first and first.args.get("desc")),
            bool(tree.args.get("limit")),
            is_sifted,
            bool(tree.find(exp.Rollup, exp.Cube, exp.GroupingSets)),
            isinstance(layers[-1], exp.Union),
            frozenset(n for n, cell in enumerate(cells) if _adds_up(cell)),
            frozenset(aggregated),
            frozenset(plain if aggregated and layers[grouping].args.get("group") else ()),
            frozenset(n for n, cell in enumerate(cells) if isinstance(_bare(cell), exp.Count)),
        )


def _layers(query: exp.Query, dialect: str) -> list[exp.Query]:
    """Return the query, then each one that it reads alone, with no join."""
    source = query.args.get("from_")
    if not source or query.args.get("joins") or query.args.get("group") or aggregates(query):
        return [query]
    holder = (
        defining_cte(source.this, dialect) if isinstance(source.this, exp.Table) else source.this
    )
    inner = holder.this if isinstance(holder, (exp.CTE, exp.Subquery)) else None
    is_plain = isinstance(inner, exp.Query) and not (holder and holder.alias_column_names)
    return [query, *_layers(inner, dialect)] if inner and is_plain else [query]


def _origin(layers: list[exp.Query], place: int, columns: list[str]) -> exp.Expr | None:
    top = layers[0]
    is_spelt_out = not top.is_star and len(top.selects) == len(columns)
    cell: exp.Expr | None = top.selects[place] if is_spelt_out else exp.column(columns[place])
    for layer in layers[1:]:
        cell = _bare(cell)
        if isinstance(cell, exp.Column) and not layer.is_star:
            name = cell.name.lower()
            cell = next((c for c in layer.selects if c.alias_or_name.lower() == name), None)
    return cell


def _bare(cell: exp.Expr | None) -> exp.Expr | None:
    while isinstance(cell, _PRESENTING):
        cell = cell.this
    return cell


def _adds_up(cell: exp.Expr | None) -> bool:
    cell = _bare(cell)
    return isinstance(cell, (exp.Sum, exp.Count)) and not isinstance(cell.this, exp.Distinct)


def _place_of(key: exp.Expr, query: exp.Query, columns: list[str]) -> int | None:
    if key.is_int:
        return int(key.name) - 1
    cells = [] if query.is_star else [cell.unalias() for cell in query.selects]
    names = [name.lower() for name in columns]
    is_named = isinstance(key, exp.Column) and not key.table and key.name.lower() in names
    return names.index(key.name.lower()) if is_named else cells.index(key) if key in cells else None
