"""The pieces of SQL in an analysis's steps, wherever they stand."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from meadow_agents.memory.analysis import SavedStep
from meadow_agents.state.programs import with_queries_changed
from meadow_data import Workspace
from meadow_data.sql import try_parse

_AS_A_QUERY = "SELECT 1 WHERE "
_SQL_LINE = re.compile(r"(?im)^((?:measure|time|where|before|after|against): *)(.+)$")


class Piece(NamedTuple):
    step: SavedStep
    sql: str
    dialect: str
    tree: exp.Expr | None
    """None if the SQL cannot be parsed."""


def with_sql_changed(step: SavedStep, change: Callable[[str], str]) -> SavedStep:
    """Apply `change` to each query of the step. A method's line is given to it as a query."""

    def line(match: re.Match[str]) -> str:
        return match[1] + change(_AS_A_QUERY + match[2]).removeprefix(_AS_A_QUERY)

    return replace(
        step,
        sql=step.sql and change(step.sql),
        python=with_queries_changed(step.python, change),
        why=_SQL_LINE.sub(line, step.why),
        forecast=_SQL_LINE.sub(line, step.forecast),
    )


def pieces_of(steps: Sequence[SavedStep], workspace: Workspace) -> Iterator[Piece]:
    for step in steps:
        texts: list[str] = []

        def collect(sql: str, texts: list[str] = texts) -> str:
            texts.append(sql)
            return sql

        with_sql_changed(step, collect)
        for sql in texts:
            dialect = workspace.queries.dialect_of(sql)
            statement = try_parse(sql, dialect)
            if statement:
                yield Piece(step, sql, dialect, statement.tree)
            else:
                yield Piece(step, sql, dialect, None)


def other_code(steps: Sequence[SavedStep]) -> str:
    """Return the steps' Python without its queries."""
    return "\n".join(with_queries_changed(step.python, lambda _: "") for step in steps)


def subject_of(literal: exp.Expr) -> exp.Expr | None:
    """Return what the literal is compared with, if anything."""
    operand = literal.parent if isinstance(literal.parent, (exp.Cast, exp.Date)) else literal
    test = operand.parent
    if not isinstance(test, exp.Predicate):
        return None
    subject: exp.Expr | None = test.expression if operand is test.this else test.this
    return subject


def spaced(name: str) -> str:
    """Return a name such as NorthSales or top5 with spaces between its parts."""
    return re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d)|(?<=\d)(?=[A-Za-z])|_", " ", name)
