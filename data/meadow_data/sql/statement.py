"""Reading SQL text, and editing it in place so that the rest stays as it was written."""

import logging
import re
import sys
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from meadow_data import limits

# Otherwise sqlglot's remarks on odd statements land on the user's screen.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())
# The parser takes up to 50 frames a bracket, and Python's usual limit would stop it before ours.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 50 * limits.QUERY_DEPTH))

_SPARE_NODES = 30_000
_NODES_A_CHARACTER = 3


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def parse_all(sql: str, dialect: str) -> list[exp.Expr]:
    """The statements in the text. Raises `SqlglotError`."""
    try:
        # The parser backtracks, and on some short queries would do so for hours.
        budget = _SPARE_NODES + _NODES_A_CHARACTER * len(sql)
        parsed = sqlglot.parse(_bracket_pivot(sql, dialect), read=dialect, max_nodes=budget)
    except RecursionError:
        raise SqlglotError("the query is nested too deeply") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        # Builders of particular functions trip over odd arguments.
        raise SqlglotError(str(error)) from None
    return [tree for tree in parsed if tree is not None and not isinstance(tree, exp.Semicolon)]


def _bracket_pivot(sql: str, dialect: str) -> str:
    """DuckDB lets ORDER BY or LIMIT follow a PIVOT, which sqlglot reads only in brackets."""
    if not re.match(r"(?i)\s*(un)?pivot\b", sql):
        return sql
    depth = 0
    for token in sqlglot.tokenize(sql, read=dialect):
        kind = token.token_type
        depth += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
        if depth == 0 and kind in (TokenType.ORDER_BY, TokenType.LIMIT):
            return f"SELECT * FROM ({sql[: token.start]}\n) {sql[token.start :]}"
    return sql


def bracket_depth(sql: str, dialect: str) -> int:
    try:
        kinds = [token.token_type for token in sqlglot.tokenize(sql, read=dialect)]
    except SqlglotError:
        return 0
    steps = ((kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN) for kind in kinds)
    return max(accumulate(steps), default=0)


def try_parse(sql: str, dialect: str) -> exp.Expr | None:
    try:
        trees = parse_all(sql, dialect)
    except SqlglotError:
        return None
    return trees[0] if len(trees) == 1 else None


def without_terminator(sql: str, dialect: str) -> str:
    """The one statement in the text, without the semicolons around it."""
    if ";" not in sql:
        return sql.strip()
    tokens = sqlglot.tokenize(sql, read=dialect)
    body = [token for token in tokens if token.token_type != TokenType.SEMICOLON]
    marks = [token.start for token in tokens if token.token_type == TokenType.SEMICOLON]
    start = max((mark + 1 for mark in marks if mark < body[0].start), default=0)
    end = min((mark for mark in marks if mark > body[-1].start), default=len(sql))
    return sql[start:end].strip()


def span(name: exp.Identifier) -> tuple[int, int]:
    return name.meta["start"], name.meta["end"] + 1


def is_double_quoted(column: exp.Column, sql: str) -> bool:
    name = column.this
    return not column.table and "start" in name.meta and sql[name.meta["start"]] == '"'


def apply_edits(sql: str, edits: Iterable[Edit]) -> str:
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def defining_cte(table: exp.Table, dialect: str) -> exp.CTE | None:
    """The CTE that this name in a FROM clause refers to, if it refers to one."""
    if table.db:
        return None
    inside: exp.Expr | None = None
    node: exp.Expr = table
    while node.parent is not None:
        if isinstance(node.parent, exp.With):
            inside = node
        node = node.parent
        clause = node.args.get("with_")
        if clause is None:
            continue
        # In SQLite every CTE of a clause sees all of them, with or without RECURSIVE.
        for cte in clause.expressions:
            is_own = cte is inside
            hidden = is_own and dialect != "sqlite" and not clause.recursive
            if not hidden and cte.alias.lower() == table.name.lower():
                return cte  # type: ignore[no-any-return]
            if is_own and dialect != "sqlite":
                break
    return None


def outside_tables(tree: exp.Expr, dialect: str) -> list[exp.Table]:
    """References to tables and views, as opposed to the query's own CTEs and to functions."""
    return [
        table
        for table in tree.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier) and defining_cte(table, dialect) is None
    ]


def draws_at_random(tree: exp.Expr) -> bool:
    calls = (call.name.lower() for call in tree.find_all(exp.Anonymous))
    is_named = any("random" in name or "uuid" in name for name in calls)
    return is_named or tree.find(exp.Rand, exp.Uuid, exp.TableSample) is not None
