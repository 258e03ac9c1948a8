"""Filling a copy so that its values compare, sort and add up as they do in the source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from meadow_data.connectors.base import Row
from meadow_data.errors import DataError
from meadow_data.query.local.needs import Extract
from meadow_data.query.local.rows import LocalRows
from meadow_data.sql.names import literal, quote

Read = Callable[[str], list[Row]]


class Writer(Protocol):
    def store(self, local: LocalRows) -> None: ...

    def query_for(self, extract: Extract) -> str:
        """Return the query that reads the extract from the source."""

    def copy(self, extract: Extract, batches: Iterable[list[Row]], read: Read) -> None:
        """Write the rows of that query. `read` asks the source about them."""

    def close(self) -> None: ...


def equal_to_a(extract: Extract, columns: Sequence[str], others: Sequence[str], read: Read) -> Row:
    """No catalogue tells a column's collation, but a union with 'a' takes it on."""
    names = [quote(name) for name in columns]
    tests = ", ".join(f"{name} = {literal(other)}" for name in names for other in others)
    letters = ", ".join("'a'" for _ in names)
    union = f"SELECT {', '.join(names)} FROM {extract.source} WHERE 0 UNION ALL SELECT {letters}"
    return read(f"{extract.with_clause}SELECT {tests} FROM ({union}) AS probed")[0] if names else ()


@contextmanager
def explaining(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise DataError(
            f"The local copy could not be written ({error}). Check the temporary folder's space."
        ) from None
