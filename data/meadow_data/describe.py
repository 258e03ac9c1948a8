"""A plain sentence on what a query does, read off the query itself."""

from sqlglot import exp

from meadow_data.display import shorten
from meadow_data.statement import outside_tables, try_parse


def describe(sql: str, dialect: str) -> str:
    tree = try_parse(sql, dialect)
    if tree is None:
        return ""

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
        parts.append(f"for each {listed(group.expressions)}")
    if order := tree.args.get("order"):
        parts.append(f"ordered by {listed(order.expressions)}")
    if (limit := tree.args.get("limit")) and limit.expression:
        parts.append(f"limited to {listed([limit.expression])}")
    return ", ".join(parts) + "."
