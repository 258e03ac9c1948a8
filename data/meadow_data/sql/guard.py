"""The first read-only layer: an allow-list on the parsed statement.

Each connector locks its engine down as well, and neither layer relies on the other.
"""

import re
from typing import Protocol

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from meadow_data import limits
from meadow_data.errors import QueryError, QueryRefused
from meadow_data.sql.dialects import traits
from meadow_data.sql.marks import source_query
from meadow_data.sql.schema import Schema, qualified
from meadow_data.sql.statement import Statement, bracket_depth, parse_all

_QUERIES = (exp.Query, exp.Values, exp.Pivot)
_REPORTS = (exp.Describe, exp.Summarize)
_EFFECTS = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock)

_TABLE_FUNCTIONS = re.compile(
    r"unnest|explode|range|(exploding_)?generate_series|json_each|json_tree"
    r"|pragma_(table_x?info|table_list|foreign_key_list|index_list|index_info)"
    r"|duckdb_(tables|views|columns|constraints|schemas|indexes|types)"
    r"|histogram(_values)?|summary|repeat(_row)?|duckdb_(functions|keywords)|json_table"
)
_FUNCTIONS_WITH_EFFECTS = re.compile(
    r"load_extension|readfile|writefile|edit|fts3_tokenizer|getenv"
    r"|nextval|setval|write_log|sleep_ms|set_config|dblink\w*|lo_\w+|query_to_xml\w*"
    r"|load_file|sleep|benchmark|get_lock|release_(all_)?locks?|sys_(exec|eval)"
    r"|read_(csv|json|parquet|text|blob)\w*"
    r"|pg_(sleep|read|ls|stat_(file|reset)|file|(try_)?advisory|notify|terminate|cancel|reload)\w*"
)
# DuckDB reads an unknown table as a file when its name looks like one.
_FILE_NAME = re.compile(
    r".*([/\\:*].*|\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xlsx|gz|zst|db|ddb|duckdb|sqlite))",
    re.IGNORECASE | re.DOTALL,
)


class Engine(Protocol):
    """What the guard needs of an engine."""

    dialect: str

    def syntax_error(self, sql: str) -> str | None:
        """Return the engine's own message if the SQL has a syntax error, and otherwise None."""
        ...


def admit(sql: str, engine: Engine, schema: Schema) -> Statement:
    """Parse the SQL and return it, if it is a single query that only reads this database.

    Raise `QueryRefused` if it could do anything else, and `QueryError` if it is malformed.
    """
    statement = _parse_one(sql, engine)
    tree = statement.tree
    dialect = traits(statement.dialect)
    if dialect.has_show_commands and isinstance(tree, exp.Command) and tree.name == "SHOW":
        return statement
    _require_query(tree)
    for node in tree.walk():
        if isinstance(node, _EFFECTS):
            raise _refusal(f"{_name_of(node)} is not allowed")
        if isinstance(node, (exp.CTE, *_REPORTS)) and not isinstance(node.this, exp.Table):
            _require_query(node.this)
        if isinstance(node, exp.Func):
            _require_harmless(node, statement, schema)
        if isinstance(node, exp.PropertyEQ) and isinstance(node.this, exp.Parameter):
            raise _refusal("setting a variable is not allowed")
        has_executable_comment = any(re.match(r"M?!", comment) for comment in node.comments or ())
        if dialect.runs_comments and (has_executable_comment or isinstance(node, exp.Hint)):
            raise _refusal("the server acts on a comment that begins /*! or /*+")
    if dialect.double_quotes_are_text:
        _require_clear_quotes(statement, schema)
    for table in statement.tables:
        name = qualified(table.db, table.name)
        if dialect.is_embedded and _FILE_NAME.fullmatch(name) and schema.table(name) is None:
            raise _refusal(f"{name} is not a table here, and other files cannot be read")
    return statement


def check_size_limits(sql: str, dialect: str) -> None:
    """Raise `QueryError` if the SQL is too long or too deeply nested.

    Parsing has no time limit, so the parser is given nothing that would take long.
    """
    if len(sql) > limits.QUERY_CHARS:
        raise QueryError(
            f"The query has {len(sql):,} characters, and the limit is {limits.QUERY_CHARS:,}. "
            "Put a long list of values in a file, and join to that."
        )
    if sql.count("(") > limits.QUERY_DEPTH and bracket_depth(sql, dialect) > limits.QUERY_DEPTH:
        raise QueryError(
            f"The query's brackets nest deeper than the limit of {limits.QUERY_DEPTH}. "
            "Split it into CTEs or views."
        )


def require_fixed_columns(tree: exp.Expr) -> None:
    """Raise `QueryRefused` if the query could turn stored values into column names.

    This is for private mode, in which models see column names but must not see values.
    """
    if any(call.name.lower().startswith("enum_") for call in tree.find_all(exp.Anonymous)):
        raise QueryRefused("Refused in private mode: an ENUM's values cannot be listed.")
    for pivot in tree.find_all(exp.Pivot):
        if pivot.args.get("unpivot"):
            continue
        fields = pivot.args.get("fields") or pivot.expressions
        lists_its_values = all(
            isinstance(field, exp.In) and field.expressions and not field.find(exp.Select)
            for field in fields
        )
        if not lists_its_values:
            raise QueryRefused("Refused in private mode: list a PIVOT's values with IN (...).")


def _parse_one(sql: str, engine: Engine) -> Statement:
    if re.search("[\0\ud800-\udfff]", sql):
        raise QueryError("The query holds a NUL or a byte that is not UTF-8. Remove it.")
    try:
        statements = parse_all(sql, engine.dialect)
    except SqlglotError as error:
        raise _parse_failure(sql, engine, error) from None
    if not statements:
        raise QueryError("There is no query to run.")
    if len(statements) > 1:
        raise _refusal("there is more than one statement")
    # A stray word or two parses as an expression; the engine says best what is wrong with it.
    tree = statements[0].tree
    if isinstance(tree, (exp.Alias, exp.Condition)) and not isinstance(tree, _QUERIES):
        complaint = engine.syntax_error(sql)
        if complaint:
            raise QueryError(complaint)
    return statements[0]


def _parse_failure(sql: str, engine: Engine, error: SqlglotError) -> QueryError:
    """Return the error to raise for SQL that sqlglot cannot parse."""
    if "Maximum number of AST nodes" in str(error):
        return QueryError(
            "The query is too complex to be checked. Give each JOIN its ON, nest fewer calls, or "
            "split it into CTEs."
        )
    complaint = engine.syntax_error(sql)
    if complaint:
        return QueryError(complaint)
    where = error.errors[0].get("highlight") if isinstance(error, ParseError) else None
    near = f" near {where!r}" if where else ""
    return _refusal(f"the statement could not be understood{near}")


def _require_query(node: exp.Expr) -> None:
    if not isinstance(node, _QUERIES + _REPORTS + (exp.Show,)):
        raise _refusal(f"{_name_of(node)} is not allowed")


def _require_harmless(function: exp.Func, statement: Statement, schema: Schema) -> None:
    """Refuse a function that has side effects, or an unknown one that is used as a table."""
    name = (function.name if isinstance(function, exp.Anonymous) else function.sql_name()).lower()
    name = name.replace("j_s_o_n", "json")  # sqlglot spells some of its own names so.
    parent = function.parent
    is_source = isinstance(parent, (exp.Table, exp.Lateral)) and function.arg_key == "this"
    is_known = (
        traits(statement.dialect).vets_functions
        or _TABLE_FUNCTIONS.fullmatch(name)
        or (isinstance(parent, exp.Table) and source_query(parent))
        or schema.table(name)  # A full-text table is searched by calling it.
    )
    if (is_source and not is_known) or _FUNCTIONS_WITH_EFFECTS.fullmatch(name):
        start, end = function.meta.get("start"), function.meta.get("end", 0)
        written = name if start is None else statement.text[start : end + 1]
        raise _refusal(f"the {'table ' if is_source else ''}function {written} is not allowed")


def _require_clear_quotes(statement: Statement, schema: Schema) -> None:
    """Raise `QueryError` if a column's name is in double quotes, where those mean text.

    `SELECT "name"` would give that word in every row.
    """
    tables = filter(None, map(schema.named_by, statement.tables))
    names = {column.name.lower() for table in tables for column in table.columns}
    names |= {n.alias.lower() for n in statement.tree.find_all(exp.Alias) if not n.this.is_string}
    for node in statement.tree.find_all(exp.Literal):
        is_double_quoted = node.is_string and statement.text[node.meta.get("start", 0)] == '"'
        is_value = isinstance(node.parent, exp.Predicate) and node.arg_key != "this"
        if is_double_quoted and node.name.lower() in names and not is_value:
            raise QueryError(
                f'Here "{node.name}" is text, not a name. Write `{node.name}` for the column, or '
                f"'{node.name}' for the text."
            )


def _name_of(node: exp.Expr) -> str:
    if isinstance(node, exp.Command):
        return node.name.upper()
    if isinstance(node, (exp.Alias, exp.Condition)):
        return "this statement"
    return node.key.upper().removesuffix("TABLE")


def _refusal(reason: str) -> QueryRefused:
    return QueryRefused(f"Refused: {reason}. Meadow only reads: give one SELECT query.")
