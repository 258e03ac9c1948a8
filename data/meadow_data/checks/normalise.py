"""Rewriting a parsed query's shorthand, so that each rule need know only the long form."""

from sqlglot import exp

from meadow_data.checks.shapes import aggregates, group_keys, sort_keys
from meadow_data.scopes import Scopes, own
from meadow_data.statement import is_double_quoted


def spell_out(scopes: Scopes, sql: str) -> None:
    """Replace aliases, positions and GROUP BY ALL by what they stand for."""
    for select in reversed(scopes.selects):
        aliases = {n.alias.lower(): n.this for n in select.selects if isinstance(n, exp.Alias)}
        for column in own(select, exp.Column):
            if column.table or column.is_star:
                continue
            meaning = aliases.get(column.name.lower())
            sorts_by_it = column.parent is not None and column.parent.parent is select.args.get(
                "order"
            )
            is_stored = scopes.source_of(column) is not None
            if meaning and (sorts_by_it or not is_stored) and not _is_within(column, meaning):
                plain = isinstance(meaning, (exp.Column, exp.Func, exp.Paren))
                column.replace(meaning.copy() if plain else exp.paren(meaning))
            elif not is_stored and scopes.dialect == "sqlite" and is_double_quoted(column, sql):
                text = column.replace(exp.Literal.string(column.name))
                text.meta["double_quoted"] = True
        _replace_positions(select)


def _replace_positions(select: exp.Select) -> None:
    group = select.args.get("group")
    outputs = [node.unalias() for node in select.selects]
    if any(node.is_star for node in outputs):
        return
    if group and group.args.get("all"):
        group.set("all", None)
        group.set("expressions", [node.copy() for node in outputs if not aggregates(node)])
    for key in [*group_keys(select), *(ordered.this for ordered in sort_keys(select))]:
        if key.is_int and 1 <= int(key.name or 0) <= len(outputs):
            key.replace(outputs[int(key.name) - 1].copy())


def _is_within(node: exp.Expr, outer: exp.Expr) -> bool:
    return any(inner is node for inner in outer.walk())
