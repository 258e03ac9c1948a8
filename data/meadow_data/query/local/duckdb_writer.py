"""A copy of part of a DuckDB database."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from meadow_data.connectors.base import Row
from meadow_data.query.local.duckdb_types import TypeTally, as_duckdb_text
from meadow_data.query.local.needs import Extract
from meadow_data.query.local.rows import LocalRows
from meadow_data.query.local.writer import Read, equal_to_a, explaining
from meadow_data.sql.names import quote


class DuckdbWriter:
    """Values travel as text, which DuckDB reads back exactly and far faster than Python's."""

    def __init__(self, path: Path) -> None:
        import duckdb

        self._error = duckdb.Error
        self._connection = duckdb.connect(path, config={"autoinstall_known_extensions": False})

    def store(self, local: LocalRows) -> None:
        tallies = [TypeTally() for _ in local.columns]
        for place, tally in enumerate(tallies):
            tally.add(row[place] for row in local.rows)
        types = [tally.name for tally in tallies]
        rows = [tuple(map(as_duckdb_text, row)) for row in local.rows]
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
        same = iter(equal_to_a(extract, texts, ["A", "á"], read))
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
        with explaining(self._error):
            self._connection.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")
            for batch in batches:
                insert_texts(self._connection, table, batch, types)

    def close(self) -> None:
        self._connection.close()


def insert_texts(connection: Any, table: str, rows: Sequence[Row], types: Sequence[str]) -> None:
    cells = ", ".join(f"cells[{place}]::{kind}" for place, kind in enumerate(types, 1))
    unpacked = """SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS cells"""
    connection.execute(f"INSERT INTO {table} SELECT {cells} FROM ({unpacked})", [json.dumps(rows)])
