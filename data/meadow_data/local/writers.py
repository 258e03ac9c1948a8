"""Filling a copy so that its values compare, sort and add up as they do in the source."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol

from meadow_data.connectors.base import Row
from meadow_data.display import as_text, is_number
from meadow_data.errors import DataError
from meadow_data.local.needs import Extract
from meadow_data.local.rows import LocalRows
from meadow_data.names import literal, quote

Read = Callable[[str], list[Row]]

_DECIMAL_DIGITS = 38


class Writer(Protocol):
    def store(self, local: LocalRows) -> None: ...

    def query_for(self, extract: Extract) -> str:
        """What to ask the source for."""

    def copy(self, extract: Extract, batches: Iterable[list[Row]], read: Read) -> None:
        """Write the rows of that query. `read` asks the source about them."""

    def close(self) -> None: ...


def writer_for(dialect: str, path: Path) -> Writer:
    return SqliteWriter(path) if dialect == "sqlite" else DuckdbWriter(path)


def _equal_to_a(extract: Extract, columns: Sequence[str], others: Sequence[str], read: Read) -> Row:
    """No catalogue tells a column's collation, but a union with 'a' takes it on."""
    names = [quote(name) for name in columns]
    tests = ", ".join(f"{name} = {literal(other)}" for name in names for other in others)
    letters = ", ".join("'a'" for _ in names)
    union = f"SELECT {', '.join(names)} FROM {extract.source} WHERE 0 UNION ALL SELECT {letters}"
    return read(f"{extract.with_clause}SELECT {tests} FROM ({union}) AS probed")[0] if names else ()


@contextmanager
def _explaining(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise DataError(
            f"The local copy could not be written ({error}). Check the temporary folder's space."
        ) from None


class SqliteWriter:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path)
        self._connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")

    def store(self, local: LocalRows) -> None:
        rows = [tuple(map(_for_sqlite, row)) for row in local.rows]
        blank = [""] * len(local.columns)
        self._write(local.table, local.columns, [rows], blank, blank)

    def query_for(self, extract: Extract) -> str:
        return extract.select([quote(name) for name in extract.columns])

    def copy(self, extract: Extract, batches: Iterable[list[Row]], read: Read) -> None:
        table = extract.table
        stored = [table.column(name) if table else None for name in extract.columns]
        types = [c.type if c and c.type.upper() != "ANY" else "" for c in stored]
        same = _equal_to_a(extract, extract.columns, ["A", "a "], read)
        collations = [
            "COLLATE NOCASE" if any_case else "COLLATE RTRIM" if padded else ""
            for any_case, padded in zip(same[::2], same[1::2], strict=True)
        ]
        self._write(extract.copy, extract.columns, batches, types, collations)

    def _write(
        self,
        table: str,
        columns: Sequence[str],
        batches: Iterable[list[Row]],
        types: Sequence[str],
        collations: Sequence[str],
    ) -> None:
        """A column with no declared type gets one from its values, so they are staged first."""
        run = self._connection.execute
        staged = [f"c{place}" for place in range(len(columns))]
        with _explaining(sqlite3.Error):
            run(f"CREATE TABLE staged ({', '.join(staged)})")
            insert = f"INSERT INTO staged VALUES ({', '.join('?' * len(columns))})"
            for batch in batches:
                self._connection.executemany(insert, batch)
            definitions = (
                f"{quote(name)} {literal(kind or self._affinity(cell))} {collation}"
                for name, cell, kind, collation in zip(
                    columns, staged, types, collations, strict=True
                )
            )
            run(f"CREATE TABLE {table} ({', '.join(definitions)})")
            run(f"INSERT INTO {table} SELECT * FROM staged")
            run("DROP TABLE staged")
            self._connection.commit()

    def _affinity(self, cell: str) -> str:
        """The one that changes none of its values."""
        found = self._connection.execute(
            f"SELECT DISTINCT typeof({cell}) FROM staged WHERE {cell} NOT NULL"
        ).fetchall()
        return str(found[0][0]) if len(found) == 1 else "blob"

    def close(self) -> None:
        self._connection.close()


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else str(value)
    return value if isinstance(value, (float, bytes)) or value is None else as_text(value)


class DuckdbWriter:
    """Values travel as text, which DuckDB reads back exactly and far faster than Python's."""

    def __init__(self, path: Path) -> None:
        import duckdb

        self._error = duckdb.Error
        self._connection = duckdb.connect(path, config={"autoinstall_known_extensions": False})

    def store(self, local: LocalRows) -> None:
        types = [_duckdb_type([row[n] for row in local.rows]) for n in range(len(local.columns))]
        rows = [tuple(map(_for_duckdb, row, types)) for row in local.rows]
        self._write(local.table, local.columns, [rows], types, [""] * len(types))

    def query_for(self, extract: Extract) -> str:
        return extract.select([f"{quote(name)}::VARCHAR" for name in extract.columns])

    def copy(self, extract: Extract, batches: Iterable[list[Row]], read: Read) -> None:
        cells = ", ".join(map(quote, extract.columns))
        described = read(f"DESCRIBE {extract.with_clause}SELECT {cells} FROM {extract.source}")
        types = [row[1] for row in described]
        texts = [
            name for name, kind in zip(extract.columns, types, strict=True) if kind == "VARCHAR"
        ]
        same = iter(_equal_to_a(extract, texts, ["A", "á"], read))
        collations = []
        for kind in types:
            rules = [rule for rule in ("NOCASE", "NOACCENT") if kind == "VARCHAR" and next(same)]
            collations.append(f"COLLATE {'.'.join(rules)}" if rules else "")
        self._write(extract.copy, extract.columns, batches, types, collations)

    def _write(
        self,
        table: str,
        columns: Sequence[str],
        batches: Iterable[list[Row]],
        types: Sequence[str],
        collations: Sequence[str],
    ) -> None:
        definitions = map(" ".join, zip(map(quote, columns), types, collations, strict=True))
        cells = ", ".join(f"cells[{place}]::{kind}" for place, kind in enumerate(types, 1))
        rows = """SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS cells"""
        with _explaining(self._error):
            self._connection.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")
            for batch in batches:
                insert = f"INSERT INTO {table} SELECT {cells} FROM ({rows})"
                self._connection.execute(insert, [json.dumps(batch)])

    def close(self) -> None:
        self._connection.close()


def _duckdb_type(values: list[Any]) -> str:
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if values and all(map(is_number, values)):
        if float in kinds or not all(Decimal(value).is_finite() for value in values):
            return "DOUBLE"
        scale = max(0, *(-int(Decimal(value).as_tuple().exponent) for value in values))
        largest = max(map(abs, values))
        if kinds == {int} and largest < 2**63:
            return "BIGINT"
        fits = scale < _DECIMAL_DIGITS and largest < 10 ** (_DECIMAL_DIGITS - scale)
        return f"DECIMAL({_DECIMAL_DIGITS}, {scale})" if fits else "DOUBLE"
    if kinds == {datetime}:
        return "TIMESTAMPTZ" if any(value.tzinfo for value in values) else "TIMESTAMP"
    names = {bool: "BOOLEAN", date: "DATE", time: "TIME", bytes: "BLOB"}
    return names.get(kinds.pop(), "VARCHAR") if len(kinds) == 1 else "VARCHAR"


def _for_duckdb(value: Any, kind: str) -> str | None:
    if kind == "BLOB" and value is not None:
        return "".join(f"\\x{byte:02x}" for byte in value)
    return None if value is None else as_text(value)
