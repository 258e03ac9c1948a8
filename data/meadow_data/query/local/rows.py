"""Rows that are held here, never in the user's database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from meadow_data.connectors.base import Row
from meadow_data.sql.names import distinct_names, quote_portably
from meadow_data.support.digest import digest


@dataclass(frozen=True)
class LocalRows:
    table: str
    """What SQL calls them. It ends in a digest of the rows, so other rows have another name."""
    columns: tuple[str, ...]
    rows: tuple[Row, ...] = field(repr=False, compare=False)

    @classmethod
    def of(cls, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Self:
        names, held = distinct_names(columns), tuple(map(tuple, rows))
        return cls(f"local_{digest(ascii((names, held)), 12)}", names, held)

    @property
    def select_all(self) -> str:
        """This query for all the rows spells out the columns, so that the checks know them."""
        names = ", ".join(map(quote_portably, self.columns))
        return f"SELECT {names} FROM {self.table}"
