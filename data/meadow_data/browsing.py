"""A view as the user has sorted and filtered it."""

import re
from dataclasses import dataclass, replace
from typing import Self

from meadow_data.names import literal, quote
from meadow_data.views import View

_TEST = re.compile(r"(<=|>=|<>|!=|=|<|>)\s*(.+)|(is\s+(?:not\s+)?null)", re.IGNORECASE | re.DOTALL)
_AS_WRITTEN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|'([^']|'')*'")


@dataclass(frozen=True)
class Browsing:
    view: View
    sort_column: int | None = None
    descending: bool = False
    filter: str = ""
    """Words to find in any cell, a test of `filter_column` such as `> 10`, or `where` and SQL."""
    filter_column: int = 0

    @property
    def is_plain(self) -> bool:
        return self.sort_column is None and not self.filter

    def sorted_by(self, column: int) -> Self:
        """Up, then down, then not at all."""
        if column != self.sort_column:
            return replace(self, sort_column=column, descending=False)
        return replace(self, sort_column=None if self.descending else column, descending=True)

    @property
    def sql(self) -> str:
        if self.is_plain:
            return self.view.sql  # Only its own ORDER BY is sure to be kept.
        sql = f"SELECT * FROM {quote(self.view.name)}"
        if self.filter:
            sql += f" WHERE (\n{self._condition}\n)"
        if self.sort_column is not None:
            sql += f" ORDER BY {self.sort_column + 1}{' DESC' * self.descending} NULLS LAST"
        return sql

    @property
    def described_filter(self) -> str:
        if self.filter.lower().startswith("where "):
            return self.filter
        return f"where {self._condition}" if _TEST.fullmatch(self.filter) else f"with {self.filter}"

    @property
    def _condition(self) -> str:
        if self.filter.lower().startswith("where "):
            return self.filter[6:]
        names = [quote(name) for name in self.view.columns]
        if test := _TEST.fullmatch(self.filter):
            value = test[2] and (test[2] if _AS_WRITTEN.fullmatch(test[2]) else literal(test[2]))
            return f"{names[self.filter_column]} {test[3] or f'{test[1]} {value}'}"
        sought = f"lower({literal(self.filter)})"
        return " OR ".join(f"instr(lower(CAST({name} AS TEXT)), {sought}) > 0" for name in names)
