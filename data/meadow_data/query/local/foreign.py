"""A copy of part of a server's data. It is a DuckDB database, so the query is translated."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import sqlglot
from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from meadow_data.connectors.base import Row
from meadow_data.errors import QueryError
from meadow_data.query.local.duckdb_types import TypeTally, as_duckdb_text
from meadow_data.query.local.duckdb_writer import DuckdbWriter
from meadow_data.query.local.needs import Extract
from meadow_data.query.local.writer import Read, explaining
from meadow_data.sql.dialects import traits
from meadow_data.sql.names import quote
from meadow_data.sql.scopes import own
from meadow_data.sql.statement import parse_all

_KEPT_TYPES = {
    *exp.DataType.INTEGER_TYPES,
    *exp.DataType.FLOAT_TYPES,
    *map(
        exp.DataType.Type, ["BOOLEAN", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "UUID", "JSON"]
    ),
}


def for_duckdb(sql: str, extracts: Sequence[Extract], dialect: str) -> tuple[str, list[Extract]]:
    tree = parse_all(sql, dialect)[0].tree.copy()
    by_name = {extract.copy: extract for extract in extracts}
    for table in list(tree.find_all(exp.Table)):
        if table.name in by_name:
            by_name[table.name] = by_name[table.name]._replace(
                computed=tuple(_leave_digests_to_source(table, dialect))
            )
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Div) and node.args.get("typed"):
            node.replace(exp.IntDiv(this=node.left, expression=node.right))  # Exact for fractions.
        elif isinstance(node, exp.DataType) and node.is_type("decimal") and not node.expressions:
            # DuckDB's bare DECIMAL would round to three places.
            node.replace(exp.DataType.build(traits(dialect).bare_decimal))
    try:
        return tree.sql("duckdb", unsupported_level=ErrorLevel.RAISE), [*by_name.values()]
    except SqlglotError as error:
        raise QueryError(
            f"A query that reads local rows runs in DuckDB, and this one cannot ({error}). Do "
            "that part first, in a CTE that uses no local rows."
        ) from None


def _leave_digests_to_source(table: exp.Table, dialect: str) -> Iterator[tuple[str, str]]:
    """A digest depends on just how an engine writes values as text."""
    select, alias = table.parent_select, table.alias_or_name
    if select is None:
        return
    stars = [
        node if isinstance(node, exp.Star) else node.this
        for node in select.selects
        if node.is_star and node.text("table") in ("", alias)
    ]
    for place, call in enumerate(own(select, exp.MD5, exp.MD5Digest)):
        digest = call.parent if isinstance(call.parent, exp.Hex) else call
        if {column.table for column in digest.find_all(exp.Column)} == {alias}:
            name = f"{table.name}_digest_{place}"
            yield name, digest.sql(dialect)
            digest.replace(exp.column(name, table=alias))
            for star in stars:
                star.append("except_", exp.column(name))


class ForeignWriter(DuckdbWriter):
    def __init__(self, path: Path, dialect: str) -> None:
        super().__init__(path)
        self._dialect = dialect

    def query_for(self, extract: Extract) -> str:
        cells = [quote(name, self._dialect) for name in extract.columns]
        return extract.select([*cells, *(sql for _, sql in extract.computed)])

    def copy(self, extract: Extract, batches: Iterable[list[Row]], read: Read) -> None:
        names = [*extract.columns, *(name for name, _ in extract.computed)]
        tallies = [TypeTally() for _ in names]

        def as_text() -> Iterator[list[Row]]:
            for batch in batches:
                for tally, cells in zip(tallies, zip(*batch, strict=True), strict=True):
                    tally.add(cells)
                yield [tuple(map(as_duckdb_text, row)) for row in batch]

        self._write("staged", names, as_text(), ["VARCHAR"] * len(names), [""] * len(names))
        cells = ", ".join(
            f"{self._typed(quote(name), declared, tally)} AS {quote(name)}"
            for name, declared, tally in zip(
                names, extract.types or [""] * len(names), tallies, strict=True
            )
        )
        with explaining(self._error):
            self._connection.execute(
                f"CREATE TABLE {extract.copy} AS SELECT {cells} FROM staged; DROP TABLE staged"
            )

    def _typed(self, cell: str, declared: str, tally: TypeTally) -> str:
        try:
            kind = sqlglot.parse_one(declared or "TEXT", self._dialect, into=exp.DataType)
        except SqlglotError:
            kind = exp.DataType.build("UNKNOWN")
        if kind.is_type("char", "bpchar"):
            return f"rtrim({cell})"  # Its padding counts for nothing in the source.
        if kind.is_type(*exp.DataType.FLOAT_TYPES) or (kind.is_type("decimal") and tally.is_empty):
            return f"{cell}::DOUBLE"
        if kind.this in _KEPT_TYPES:
            return f"{cell}::{exp.DataType(this=kind.this).sql('duckdb')}"
        return f"{cell}::{tally.name}"
