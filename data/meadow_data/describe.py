"""A plain sentence on what a query does, read off the query itself."""

from sqlglot import exp

from meadow_data.display import shorten
from meadow_data.statement import outside_tables, try_parse


def describe(sql: str, dialect: str) -> str:
    tree = try_parse(sql, dialect)
    if tree is None:
        return ""

    def named(key: exp.Expr) -> exp.Expr:
        """The column that a 1 or 2 stands for."""
        if isinstance(key, exp.Ordered):
            return exp.Ordered(**{**key.copy().args, "this": named(key.this)})
        selects = tree.selects if isinstance(tree, exp.Select) and not tree.is_star else []
        if not (key.is_int and 1 <= key.to_py() <= len(selects)):
            return key
        chosen: exp.Expr = selects[key.to_py() - 1]
        return exp.column(chosen.alias) if chosen.alias else chosen.copy()

    def listed(nodes: list[exp.Expr]) -> str:
        return shorten(", ".join(node.sql(dialect, comments=False) for node in nodes), 100)

    tables = ", ".join(dict.fromkeys(table.name for table in outside_tables(tree, dialect)))
    if not isinstance(tree, exp.Select):
        return f"Reads {tables}." if tables else "Reads no table."
    shown = "every column" if tree.is_star else listed([n.unalias() for n in tree.selects])
    parts = [f"Selects {shown}" + (f" from {tables}" if tables else "")]
    if where := tree.args.get("where"):
        parts.append(f"where {listed([where.this])}")
    if (group := tree.args.get("group")) and group.expressions:
        parts.append(f"for each {listed(list(map(named, group.expressions)))}")
    if order := tree.args.get("order"):
        parts.append(f"ordered by {listed(list(map(named, order.expressions)))}")
    if (limit := tree.args.get("limit")) and limit.expression:
        parts.append(f"limited to {listed([limit.expression])}")
    return ", ".join(parts) + "."
