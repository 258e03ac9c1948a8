"""Building the SQL for a view that the user has sorted or filtered in the results grid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

from meadow_data.common.display import is_number
from meadow_data.errors import MeadowError
from meadow_data.query.views import View
from meadow_data.sql.dialects import traits
from meadow_data.sql.names import literal, quote

_TEST = re.compile(
    r"(<=|>=|<>|!=|==?|<|>)\s*(.+)|(is\s+(?:not\s+)?null)", re.IGNORECASE | re.DOTALL
)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_PERIOD = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}")


@dataclass(frozen=True)
class Browsing:
    """A view with the user's current sort and filter. Columns are given by their index."""

    view: View
    dialect: str = ""
    """The dialect of a query that reads only the view."""
    sort_column: int | None = None
    descending: bool = False
    filter: str = ""
    """The filter as the user typed it."""
    tested_column: int | None = None
    """The column that a filter such as `> 10` applies to."""
    condition: str = ""
    """The filter as SQL."""
    described_filter: str = ""
    """The filter in words, to show to the user."""

    @property
    def is_plain(self) -> bool:
        """Whether the view is neither sorted nor filtered."""
        return self.sort_column is None and not self.filter

    def sorted_by(self, column: int) -> Self:
        """Return a copy with the column's next sort order: ascending, descending, then none."""
        if column != self.sort_column:
            return replace(self, sort_column=column, descending=False)
        return replace(self, sort_column=None if self.descending else column, descending=True)

    def filtered(self, typed: str, column: int, sample: Sequence[Any]) -> Self:
        """Return a copy with the filter that the user typed.

        That is `where` followed by SQL, a test of `column` such as `> 10`, or else text to find in
        any cell. `sample` has some of the column's values, which decide how it is compared.
        """
        dialect = self.dialect
        names = [quote(name, dialect) for name in self.view.columns]
        name = names[column]
        tested = None
        if typed.lower().startswith("where "):
            condition = typed[6:]
            described = typed
        elif test := _TEST.fullmatch(typed):
            sign, value, null_test = test.groups()
            if null_test:
                condition = f"{name} {null_test}"
            else:
                condition = comparison(name, sign.replace("==", "="), value, sample, dialect)
            described = f"where {name} {typed}"
            tested = column
        else:
            condition = " OR ".join(_contains(other, typed, dialect) for other in names)
            described = f"with {typed}"
        return replace(
            self,
            filter=typed,
            tested_column=tested,
            condition=condition,
            described_filter=described,
        )

    @property
    def sql(self) -> str:
        """The query for the view's rows, filtered and sorted. NULLs sort last."""
        if self.is_plain:
            return self.view.sql  # Only its own ORDER BY is sure to be kept.
        sql = f"SELECT * FROM {quote(self.view.name, self.dialect)}"
        if self.filter:
            sql += f" WHERE (\n{self.condition}\n)"
        if self.sort_column is not None:
            key = f"{self.sort_column + 1}{' DESC' if self.descending else ''}"
            if traits(self.dialect).has_nulls_last:
                sql += f" ORDER BY {key} NULLS LAST"
            else:
                name = quote(self.view.columns[self.sort_column], self.dialect)
                sql += f" ORDER BY {name} IS NULL, {key}"
        return sql


def comparison(name: str, sign: str, value: str, sample: Sequence[Any], dialect: str) -> str:
    """Return SQL that compares the column with `value`, in a way that suits the sampled cells."""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    if any(map(is_number, sample)) and re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", value):
        value = value.replace(",", "")
    cells = [cell for cell in sample if cell is not None]
    are_times = all(map(_is_time, cells))
    if cells and are_times and _PERIOD.fullmatch(value):
        # Compare only the prefix, so that a day matches all its hours, and a month all its days.
        return f"substr({traits(dialect).as_text(name)}, 1, {len(value)}) {sign} {literal(value)}"
    if _NUMBER.fullmatch(value) and (not cells or any(map(is_number, cells))):
        return f"{name} {sign} {value}"
    are_numerals = all(isinstance(cell, str) and _NUMBER.fullmatch(cell.strip()) for cell in cells)
    is_range_test = sign[0] in "<>" and sign != "<>"
    if _NUMBER.fullmatch(value) and are_numerals and is_range_test:
        form = traits(dialect).compare_as_number
        return form.format(value=name, test=f"{sign} {value}", numeral=_NUMBER.pattern)
    are_booleans = all(isinstance(cell, bool) for cell in cells)
    if cells and are_booleans and value.lower() in ("true", "false"):
        return f"{name} {sign} {value}"
    if cells and all(map(is_number, cells)):
        raise MeadowError(f"{name} holds numbers, and {value} is not a number.")
    if traits(dialect).compares_text_only_with_text:
        name = f"CAST({name} AS VARCHAR)"
    return f"{name} {sign} {literal(value, dialect)}"


def _is_time(cell: Any) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DAY.match(cell)))


def _contains(name: str, words: str, dialect: str) -> str:
    """Return SQL that tests whether the column contains the text, ignoring case."""
    if words.isascii() or not traits(dialect).lowers_only_ascii:
        return traits(dialect).contains.format(value=name, words=literal(words, dialect))
    pattern = ""
    for char in words:
        cases = {case for case in (char, char.lower(), char.upper()) if len(case) == 1}
        pattern += "^" if cases == {"^"} else f"[{''.join(sorted(cases))}]"
    return f"CAST({name} AS TEXT) GLOB {literal(f'*{pattern}*')}"
