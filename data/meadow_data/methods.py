"""An analyst's methods that need no model: an audit, a cleaning and a forecast."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from meadow_data.analysis.join_paths import MetricError
from meadow_data.analysis.metrics import Metrics
from meadow_data.common.matching import closest
from meadow_data.common.periods import Period
from meadow_data.errors import QueryError
from meadow_data.knowledge.index import Index, Indexes
from meadow_data.knowledge.jobs import NotReady
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result
from meadow_data.sql.dialects import traits

if TYPE_CHECKING:
    from meadow_data.analysis.audit.auditor import Audit
    from meadow_data.analysis.audit.cleaning import Cleaned
    from meadow_data.analysis.audit.glance import Glance
    from meadow_data.analysis.audit.model import Audited, Problem
    from meadow_data.analysis.forecast.series import ForecastRequest
    from meadow_data.analysis.forecast.words import Forecast

_MOST_TABLES = 100
_TABLES_AT_A_GLANCE = 8
_ROWS_AT_A_GLANCE = 200_000
_GRAVE = 0.01


class Methods:
    """Each raises `QueryError`. `run` takes a query and the most rows to read."""

    def __init__(self, reader: Reader, indexes: Indexes, run: Callable[[str, int], Result]) -> None:
        self._reader = reader
        self._indexes = indexes
        self._run = run
        self._problems_in = lru_cache(64)(self._audit_one)

    def audit(self, tables: Sequence[str] = ()) -> "Audit":
        """Return what is wrong with these tables, or with all of them."""
        from meadow_data.analysis.audit.auditor import audit

        index = self._indexes.current()
        stored = [table.name for table in index.schema.tables if not table.is_view]
        names = [*map(self._table_named, tables)] or stored
        if len(names) > _MOST_TABLES:
            raise MetricError(
                f"There are {len(names):,} tables. Name up to {_MOST_TABLES} to audit."
            )
        return audit(names, Metrics(index, self._reader), self._run)

    def clean(self, table: str) -> "tuple[Cleaned, Audit]":
        """Return the query that cleans a table, with what it changes and what it leaves."""
        from meadow_data.analysis.audit.cleaning import clean

        return clean(self._audited(table))

    def forecast(self, request: "ForecastRequest") -> "Forecast":
        """Return the forecast of a measure, with how the method did on its past."""
        from meadow_data.analysis.forecast.series import series_of
        from meadow_data.analysis.forecast.words import Forecast

        metrics = Metrics(self._indexes.current(), self._reader)
        return Forecast.of(request, series_of(request, metrics, self._run))

    def date_column(self, tables: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
        """Return the table and the column that date the largest of these tables, or ().

        A column among `names` is preferred.
        """
        found = []
        for audited in map(self._audited, tables):
            for place, column in enumerate(audited.dates):
                is_named = column.name.lower() in map(str.lower, names)
                if is_named or column in audited.events():
                    size = audited.profile.rows or 0
                    found.append((size, is_named, -place, audited.table.name, column.name))
        return max(found)[3:] if found else ()

    def glance(self, table: str, time: str, period: Period) -> "Glance":
        """Return how the table's rows look in this period."""
        from meadow_data.analysis.audit.glance import glance

        return glance(self._audited(table), time, period)

    def span(self, table: str, time: str) -> tuple[date | None, date | None]:
        """Return the first and the last day in the column."""
        from meadow_data.analysis.audit.glance import span

        return span(self._audited(table), time)

    def _audited(self, table: str) -> "Audited":
        from meadow_data.analysis.audit.model import Audited

        metrics = Metrics(self._indexes.current(), self._reader)
        return Audited(self._table_named(table), metrics, self._run)

    def grave_problems(self, tables: Sequence[str]) -> "list[Problem]":
        """Return the gravest of the problems that show at a glance, the worst first."""
        grave = (one for one in self.problems_at_a_glance(tables) if one.gravity >= _GRAVE)
        return sorted(grave, key=lambda problem: -problem.gravity)

    def problems_at_a_glance(self, tables: Sequence[str]) -> "list[Problem]":
        """Return the problems of the first few tables, among those quick to audit."""
        index = self._indexes.current()
        problems: list[Problem] = []
        with suppress(QueryError, NotReady):
            for name in [name for name in tables if _is_quick(name, index)][:_TABLES_AT_A_GLANCE]:
                problems += self._problems_in(index, name)
        return problems

    def _audit_one(self, index: Index, name: str) -> "list[Problem]":
        """The index is an argument so that the cache ends with it."""
        return self.audit([name]).problems

    def _table_named(self, name: str) -> str:
        schema = self._indexes.current().schema
        if table := schema.table(name.strip("`[] ")):
            return table.name
        near = closest(name, [table.name for table in schema.tables])
        raise MetricError(f"There is no table {name}." + (f" Try {near[0]}." if near else ""))


def _is_quick(name: str, index: Index) -> bool:
    """A server is never audited unasked."""
    table = index.schema[name]
    if table.is_view or not traits(index.catalog.home(table).source.dialect).is_embedded:
        return False
    return (
        index.is_profiled_up_front(name)
        and 0 < (index.profile(table).rows or 0) <= _ROWS_AT_A_GLANCE
    )
