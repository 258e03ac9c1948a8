"""SQLite reads a misspelt "name" as a string. This makes it the error it should be."""

import sqlite3

from sqlglot import exp

from meadow_data.errors import QueryError
from meadow_data.statement import Edit, apply_edits, span, try_parse

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.Glob)


def reject_unknown_quoted_names(connection: sqlite3.Connection, sql: str) -> None:
    """Prepare the query with backticks, which never fall back to a string."""
    tree = try_parse(sql, "sqlite") if '"' in sql else None
    if tree is None:
        return
    names = [
        column.this
        for column in tree.find_all(exp.Column)
        if is_double_quoted(column, sql) and not is_compared_value(column)
    ]
    if not names:
        return
    edits = [Edit(*span(name), "`" + name.name.replace("`", "``") + "`") for name in names]
    try:
        connection.execute(f"EXPLAIN {apply_edits(sql, edits)}").close()
    except sqlite3.OperationalError as error:
        if str(error).startswith("no such column"):
            raise QueryError(
                f"{error} (double quotes name a column; text goes in single quotes)"
            ) from None


def is_double_quoted(column: exp.Column, sql: str) -> bool:
    name = column.this
    return not column.table and "start" in name.meta and sql[name.meta["start"]] == '"'


def is_compared_value(column: exp.Column) -> bool:
    """True for `"USA"` in `country = "USA"`, which people write on purpose."""
    parent = column.parent
    is_operand = (
        (isinstance(parent, _COMPARISONS) and column.arg_key == "expression")
        or (isinstance(parent, exp.In) and column.arg_key == "expressions")
        or (isinstance(parent, exp.Between) and column.arg_key in ("low", "high"))
    )
    if parent is None or not is_operand:
        return False
    return parent.this.find(exp.Column) is not None and not _ties_two_tables(parent)


def _ties_two_tables(comparison: exp.Expr) -> bool:
    """A join's whole condition compares two columns, never a column with a value."""
    return isinstance(comparison.parent, exp.Join)
