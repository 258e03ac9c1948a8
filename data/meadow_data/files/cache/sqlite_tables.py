"""A SQLite table beside files: copied for DuckDB, each column in a type that alters no value."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb

from meadow_data.connectors.base import Connector, Cursor, Row
from meadow_data.errors import Cancelled
from meadow_data.files.cache.parquet import columns_of, parquet_table, write_parquet
from meadow_data.files.cache.store import Stored
from meadow_data.query.local.duckdb_types import as_duckdb_text
from meadow_data.query.local.duckdb_writer import insert_texts
from meadow_data.sql.names import literal, quote
from meadow_data.sql.schema import Column, Table

_BATCH_ROWS = 10_000
_ISO_MOMENT = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?)?"
_BY_DECLARATION = {
    "DATETIME|TIMESTAMP": "TIMESTAMP",
    "DATE": "DATE",
    "INT|BOOL": "BIGINT",
    "CHAR|CLOB|TEXT": "VARCHAR",
    "BLOB": "BLOB",
    "REAL|FLOA|DOUB|NUM|DEC|MONEY": "DOUBLE",
}


def as_expected(table: Table) -> Table:
    """Return the table with the types that its copy will have, if its values are as declared."""
    columns = tuple(replace(column, type=_expected_type(column)) for column in table.columns)
    return replace(table, columns=columns, row_id="", definition="")


def _expected_type(column: Column) -> str:
    declared = column.type.upper()
    return next(
        (kind for words, kind in _BY_DECLARATION.items() if re.search(words, declared)), "ANY"
    )


class SqliteCopy:
    def __init__(self, source: Connector, table: Table) -> None:
        self._source = source
        self._table = table
        self._is_stopped = False
        self._kinds: list[set[type]] = [set() for _ in table.columns]
        self._cursor: Cursor | None = None

    def write(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> list[Stored]:
        places = range(len(self._table.columns))
        connection.execute(
            f"ATTACH {literal(str(folder.with_name('staged.db')))} AS disk; USE disk"
        )
        connection.execute(f"CREATE TABLE staged ({', '.join(f'c{n} VARCHAR' for n in places)})")
        cells = ", ".join(quote(column.name) for column in self._table.columns)
        for batch in self._batches(f"SELECT {cells} FROM {self._table.sql_name}"):
            for kinds, values in zip(self._kinds, zip(*batch, strict=True), strict=True):
                kinds.update(map(type, values))
            texts = [tuple(map(as_duckdb_text, row)) for row in batch]
            insert_texts(connection, "staged", texts, ["VARCHAR"] * len(places))

        def all_pass(test: str) -> bool:
            query = f"SELECT coalesce(bool_and({test}), true) FROM staged"
            return bool(connection.execute(query).fetchall()[0][0])

        typed = ", ".join(
            f"c{n}::{self._type(n, column, all_pass)} AS {quote(column.name)}"
            for n, column in enumerate(self._table.columns)
        )
        write_parquet(connection, f"SELECT {typed} FROM staged", folder / "0.parquet")
        columns = columns_of(connection, parquet_table([folder / "0.parquet"]))
        # The comment holds what Parquet cannot.
        noted = (replace(c, comment="NOCASE" if self._ignores_case(c) else "") for c in columns)
        return [Stored(Table(self._table.name, tuple(noted)))]

    def _type(self, place: int, column: Column, all_pass: Callable[[str], bool]) -> str:
        kinds = self._kinds[place] - {type(None)}
        expected, cell = _expected_type(column), f"c{place}"
        if not kinds:
            return "VARCHAR" if expected == "ANY" else expected
        if kinds == {int} and expected != "DOUBLE":
            return "BIGINT"
        if kinds <= {int, float}:
            is_exact = all_pass(f"{cell} NOT SIMILAR TO '-?\\d{{16,}}'")
            return "DOUBLE" if is_exact else "BIGINT" if kinds == {int} else "VARCHAR"
        is_valid = f"({cell} IS NULL) = (TRY_CAST({cell} AS TIMESTAMP) IS NULL)"
        is_moment = f"{cell} SIMILAR TO '{_ISO_MOMENT}' AND {is_valid}"
        if kinds == {str} and expected in ("DATE", "TIMESTAMP") and all_pass(is_moment):
            return expected if all_pass(f"length({cell}) = 10") else "TIMESTAMP"
        return "BLOB" if kinds == {bytes} else "VARCHAR"

    def _ignores_case(self, column: Column) -> bool:
        """No catalogue tells a column's collation, but a union with 'a' takes it on."""
        name = quote(column.name)
        union = f"SELECT {name} FROM {self._table.sql_name} WHERE 0 UNION ALL SELECT 'a'"
        [[(same,)]] = self._batches(f"SELECT {name} = 'A' FROM ({union})")
        return column.type == "VARCHAR" and bool(same)

    def _batches(self, sql: str) -> Iterator[list[Row]]:
        with closing(self._source.cursor(0)) as cursor:
            self._cursor = cursor
            cursor.execute(sql)
            while batch := list(cursor.fetch(_BATCH_ROWS)):
                if self._is_stopped:
                    raise Cancelled
                yield batch

    def interrupt(self) -> None:
        self._is_stopped = True
        if self._cursor:
            self._cursor.interrupt()
