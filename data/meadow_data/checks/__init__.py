"""Checks on a query that runs, for signs that its answer is wrong."""

from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from meadow_data.statement import outside_tables


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Literal["warning", "note"]
    message: str


def check(tree: exp.Expr, dialect: str) -> list[Finding]:
    reads_data = outside_tables(tree, dialect) or any(
        function.name.lower().startswith(("duckdb_", "pragma_"))
        for function in tree.find_all(exp.Anonymous)
    )
    shows_data = not isinstance(tree, exp.Select) or (
        tree.args.get("where")
        or any(n.find(exp.Column, exp.Star, exp.AggFunc, exp.Select) for n in tree.selects)
    )
    if isinstance(tree, exp.Show) or (reads_data and shows_data):
        return []
    message = "The query selects only constants, so this answer does not come from the data."
    return [Finding("constants_only", "warning", message)]
