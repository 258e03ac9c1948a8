"""What a kind of database must provide."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from meadow_data.schema import Column, Schema, Table

Row = tuple[Any, ...]


class Cursor(Protocol):
    """Runs one query. Every failure is a `QueryError` or a `SourceError`."""

    def execute(self, sql: str) -> tuple[str, ...]:
        """Start the query and return its column names."""

    def fetch(self, count: int) -> Sequence[Row]:
        """Up to `count` further rows; none at the end."""

    def interrupt(self) -> None:
        """Stop `execute` or `fetch`. Called from another thread, perhaps many times."""

    def close(self) -> None: ...


class Connector(Protocol):
    """A database, locked down so that it cannot write even if the guard is wrong."""

    engine: str
    """The engine and its version, as a model should be told."""
    dialect: str
    """sqlglot's name for the engine's SQL."""

    def cursor(self) -> Cursor: ...

    def read_schema(self) -> Schema:
        """Read the catalogue, without scanning any table."""

    def syntax_error(self, sql: str) -> str | None:
        """The engine's own complaint about a statement, which is not run."""

    def short_cell(self, column: Column, max_chars: int) -> str:
        """SQL for the column's value, with long text and blobs cut short."""

    def sample_condition(self, table: Table, rows: int, wanted: int) -> str:
        """A WHERE condition that picks about `wanted` rows from all over, the same each time."""

    def row_key(self, cells: Sequence[str]) -> str:
        """SQL for text that tells the cells' values apart, whatever their types and collations."""

    def version(self) -> str:
        """A cheap stamp that changes when the source does."""

    def release(self) -> None:
        """Let go of the source until it is next needed. No cursor is open."""


def file_version(*paths: Path) -> str:
    stamps = []
    for path in paths:
        try:
            stat = path.stat()
        except OSError:
            continue
        # An empty log comes and goes with readers, and changes nothing.
        if stat.st_size:
            stamps.append(f"{stat.st_ino}:{stat.st_size}:{stat.st_mtime_ns}")
    return " ".join(stamps)
