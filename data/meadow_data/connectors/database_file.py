"""The connector for a file that is a database. Each engine is imported only if it is needed."""

from pathlib import Path

from meadow_data.connectors.base import Connector


def connect_database(path: Path, kind: str) -> Connector:
    if kind == "sqlite":
        from meadow_data.connectors.sqlite.connector import SqliteConnector

        return SqliteConnector(path.resolve())
    from meadow_data.connectors.duckdb.connector import DuckdbConnector

    return DuckdbConnector(path.resolve())
