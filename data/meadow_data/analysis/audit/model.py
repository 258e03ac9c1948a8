"""What the audit's rules are given, and what they propose."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from meadow_data.analysis.metrics import Metrics
from meadow_data.common.display import sensitive
from meadow_data.common.words import name_words, word_set
from meadow_data.knowledge.profile.model import ColumnProfile, Value
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.query.results import Result
from meadow_data.sql.dialects import traits
from meadow_data.sql.names import literal, quote
from meadow_data.sql.schema import Row, Table

AS_WRITTEN = "_as_written"

ENDS = word_set("end ended closed finish finished resolved completed shipped delivered returned")
PLANNED = word_set("due required expected planned scheduled expiry expire expiration target valid")
NOT_EVENTS = PLANNED | word_set("birth dob born update updated modified last loaded")


class Fix(NamedTuple):
    """A change that cleaning makes to one column."""

    column: str
    condition: str
    """SQL for the cells that change."""
    value: str
    """SQL for what they become."""
    words: str


@dataclass(frozen=True)
class Suspicion:
    """Rows that may be wrong. They are counted at the source before anything is said."""

    kind: str
    columns: tuple[str, ...]
    condition: str
    """SQL on the table, whose alias is t."""
    message: str
    """What is wrong with them. It follows their count, as in "12 rows have no price"."""
    weight: float = 1
    """How far a figure could move, if every row were like them."""
    joined: str = ""
    """A join that the condition needs."""
    most_share: float = 1
    """If more of the rows are like them, that is how the data is meant."""
    fixes: tuple[Fix, ...] = ()


@dataclass(frozen=True)
class Problem:
    kind: str
    table: str
    columns: tuple[str, ...]
    rows: int
    message: str
    """Stored values in it are marked by `sensitive`."""
    sql: str
    gravity: float
    """Roughly the share of a figure that it could move."""


class Audited:
    """One table, with what is known about it and a way to query it."""

    def __init__(
        self, name: str, metrics: Metrics, run: Callable[[str, int], Result], dialect: str = ""
    ) -> None:
        self.metrics = metrics
        self.index = index = metrics.index
        self.run = run
        self.source = index.catalog.home(index.schema[name]).source
        self.dialect = dialect or self.source.dialect
        self.table: Table = index.catalog.schema_in(self.dialect)[name]
        self.profile = index.profile(index.schema[name])
        self.roles: Mapping[str, ColumnRole] = index.roles(index.schema[name]).roles
        self._masked = index.masked_in(index.schema[name])

    @cached_property
    def count(self) -> int:
        """The exact number of rows."""
        if self.profile.rows is not None and not self.profile.estimated:
            return self.profile.rows
        return int(self.rows(f"SELECT count(*) FROM {self.sql}")[0][0])

    @property
    def sql(self) -> str:
        return f"{self.table.sql_name} AS t"

    @property
    def columns(self) -> list[ColumnProfile]:
        """The columns of plain values, without those that keep a file's odd cells."""
        return [c for c in self.profile.columns if c.kind != "other" and not self._is_odd_cells(c)]

    def _is_odd_cells(self, column: ColumnProfile) -> bool:
        base = column.name.removesuffix(AS_WRITTEN)
        return base != column.name and self.table.column(base) is not None

    @property
    def numbers(self) -> list[ColumnProfile]:
        """The columns that hold quantities."""
        columns = (column for column in self.columns if column.kind in ("integer", "number"))
        return [column for column in columns if self.roles[column.name].is_measure]

    @property
    def dates(self) -> list[ColumnProfile]:
        return [c for c in self.columns if c.has_iso_dates and not c.strays and c.distinct]

    def events(self) -> Iterator[ColumnProfile]:
        """Yield the dates on which something happened to a row, the first one first."""
        return (column for column in self.dates if NOT_EVENTS.isdisjoint(name_words(column.name)))

    def cell(self, name: str, alias: str = "t") -> str:
        return f"{alias}.{quote(name, self.dialect)}"

    def day(self, column: ColumnProfile, alias: str = "t") -> str:
        """Return SQL for a time's day, which compares with another's and with `day_literal`."""
        cell = self.cell(column.name, alias)
        if traits(self.dialect).has_loose_types:
            return traits(self.dialect).day_as_text(cell)
        return f"CAST({cell if column.kind == 'time' else f'substr({cell}, 1, 10)'} AS DATE)"

    def day_literal(self, day: object) -> str:
        return f"'{day}'" if traits(self.dialect).has_loose_types else f"DATE '{day}'"

    def literal(self, value: Value) -> str:
        return literal(value, self.dialect) if isinstance(value, str) else repr(value)

    def among(self, name: str, values: list[Value]) -> str:
        """Return the condition that a cell is one of these."""
        return f"{self.cell(name)} IN ({', '.join(map(self.literal, values))})"

    def is_masked(self, name: str) -> bool:
        return name in self._masked

    def such_as(self, name: str, values: list[Value]) -> str:
        """Return the values for a message, or "" if their column is masked."""
        return "" if name in self._masked or not values else f", such as {sensitive(*values[:3])}"

    def marked(self, sql: str) -> str:
        return self.index.catalog.marked(sql, self.dialect)

    def rows(self, sql: str, most: int = 1) -> list[Row]:
        return self.run(self.marked(sql), most).rows
