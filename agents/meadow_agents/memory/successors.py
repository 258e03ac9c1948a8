"""Find a file's table again in later files, by its header, and move definitions over to it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import Token, TokenType, tokenize
from sqlglot.errors import SqlglotError

from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.file import Contents, Named
from meadow_data import Workspace
from meadow_data.knowledge import Metric
from meadow_data.sql import Edit, Table, apply_edits, quote

_SQL_PARTS = ("measure", "where", "time")


def header_of(table: Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns)


def tables_with_header(header: Sequence[str], tables: Sequence[Table]) -> list[str]:
    """Return the tables with just these columns or, if there are none, with these and more."""
    wanted = {column.lower() for column in header}
    columns = {table.name: {*map(str.lower, header_of(table))} for table in tables}
    same = [name for name, own in columns.items() if wanted == own]
    return same or [name for name, own in columns.items() if wanted <= own]


def inherited_metrics(earlier: Contents, workspace: Workspace) -> list[Named]:
    """Return the metrics of other files' memory, for each header that one open file has."""
    tables = [table for table in workspace.schema.tables if table.origin]
    renamed = {}
    for name, header in earlier.headers:
        fitting = tables_with_header(header, tables)
        if len(fitting) == 1:
            renamed[name] = fitting[0]
    metrics = earlier.definitions.metrics
    # A metric with no table is arithmetic on others, so it needs all of them.
    is_whole = all(metric.table in renamed for metric in metrics if metric.table)
    kept = (one for one in metrics if one.table in renamed or (is_whole and not one.table))
    return [moved(metric, renamed, workspace) for metric in kept]


def moved(named: Named, renamed: Mapping[str, str], workspace: Workspace) -> Named:
    """Return a definition with each table under its new name."""
    if isinstance(named, Analysis):
        return named
    named = named.with_tables(lambda table: renamed.get(table, table))
    if isinstance(named, Metric):
        parts = {one: in_sql(getattr(named, one), renamed, workspace) for one in _SQL_PARTS}
        return replace(named, **parts)
    return named


def in_sql(sql: str, renamed: Mapping[str, str], workspace: Workspace) -> str:
    """Return the SQL with each table under its new name."""
    names = {old.lower(): new for old, new in renamed.items()}
    dialect = workspace.queries.dialect_of(sql)
    tokens: list[Token] = []
    with suppress(SqlglotError):
        tokens = tokenize(sql, dialect) if names else []
    edits = []
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        is_read = before and before.token_type in (TokenType.FROM, TokenType.JOIN, TokenType.COMMA)
        is_a_qualifier = after and after.token_type is TokenType.DOT
        is_a_name = token.token_type is not TokenType.STRING and token.text.lower() in names
        if is_a_name and (is_read or is_a_qualifier):
            edits.append(
                Edit(token.start, token.end + 1, quote(names[token.text.lower()], dialect))
            )
    return apply_edits(sql, edits)
