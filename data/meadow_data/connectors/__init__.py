"""Choosing a connector by a file's content, never by its name."""

from pathlib import Path

from meadow_data.connectors.base import Connector
from meadow_data.errors import SourceError


def connect(path: Path) -> Connector:
    header = _read_header(path)
    if header.startswith(b"SQLite format 3\0"):
        from meadow_data.connectors.sqlite import SqliteConnector

        return SqliteConnector(path.resolve())
    if header[8:12] == b"DUCK":
        from meadow_data.connectors.duckdb import DuckdbConnector

        return DuckdbConnector(path.resolve())
    problem = "is not a SQLite or DuckDB database" if header else "is empty"
    raise SourceError(f"{path} {problem}. Give the path of a SQLite or DuckDB file.")


def _read_header(path: Path) -> bytes:
    try:
        if not path.exists():
            raise SourceError(f"{path} does not exist. {_suggestion(path)}")
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a regular file"
            raise SourceError(f"{path} is {kind}. Give the path of a SQLite or DuckDB file.")
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}.") from None


def _suggestion(path: Path) -> str:
    from difflib import get_close_matches

    beside = [file.name for file in path.parent.glob("*")]
    close = get_close_matches(path.name, beside, n=1, cutoff=0.8)
    return f"Did you mean {path.with_name(close[0])}?" if close else "Check the path."
