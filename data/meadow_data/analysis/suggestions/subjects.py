"""Separate what a query measures from how it is grouped, so that it can be regrouped."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from sqlglot import exp

from meadow_data.analysis.change.comparison import Request
from meadow_data.analysis.join_paths import JoinPaths, MetricError, Place
from meadow_data.analysis.measuring import Key, expression, name_of
from meadow_data.analysis.metric_table import request
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.periods import period_of
from meadow_data.analysis.reading_off import as_metric, filters_of, with_table_names
from meadow_data.common.periods import GRAINS
from meadow_data.common.words import name_words
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.knowledge.roles.names import STARTS
from meadow_data.sql.names import quote, unused_name
from meadow_data.sql.resolved import ResolvedQuery
from meadow_data.sql.scopes import own
from meadow_data.sql.shapes import aggregates, group_keys, sort_keys
from meadow_data.sql.statement import Statement

_GROUPING_CLAUSES = ("group", "having", "qualify", "order", "limit", "offset", "distinct")


class Subject(ABC):
    """A measure and its filter, which can be grouped in new ways. Methods raise `MetricError`."""

    name: str
    """The heading of the measure."""
    dialect: str
    reaches: list[JoinPaths]
    time: Place | None
    where: exp.Expr | None

    @abstractmethod
    def by(self, place: Place, heading: str) -> str:
        """Return SQL for the measure by that column, the largest first."""

    @abstractmethod
    def over(self, grain: str) -> str:
        """Return SQL for the measure in each period."""

    @abstractmethod
    def change(self, heading: str, before: Any, after: Any) -> Request:
        """Return a request to compare the measure at two values of the key with this heading."""

    def is_dated_by_its_time(self, heading: str) -> bool:
        """Return whether the key with this heading comes from `time`, which no filter narrows."""
        if self.time is None:
            return False
        dates = {self.time.column.name.lower(), *GRAINS}
        filtered = self.where.find_all(exp.Column) if self.where else ()
        if any(column.name.lower() in dates for column in filtered):
            return False
        names = self._names_behind(heading)
        return bool(names) and names <= dates

    def _names_behind(self, heading: str) -> set[str]:
        """Return the lower-case names of the columns that the key with this heading reads."""
        return {heading.lower()}


class MetricSubject(Subject):
    """A measure that is one of the team's metrics."""

    def __init__(
        self, metric: Metric, where: exp.Expr | None, metrics: Metrics, table_of_metrics: str
    ) -> None:
        leaves = metrics.leaves(metric)
        self.name = metric.name
        self.where = where
        self._table = table_of_metrics
        self.dialect = metrics.dialect_of([metric])
        self.time = None
        self.reaches = [metrics.reach(metrics.table_of(leaf), self.dialect) for leaf in leaves]
        if all(leaf.time for leaf in leaves):
            date_column = expression(leaves[0].time, self.dialect, "The time").find(exp.Column)
            parts = [part.name for part in date_column.parts] if date_column else [""]
            self.time = self.reaches[0].find(parts, self.name)

    @property
    def _filter(self) -> str:
        return self.where.sql(self.dialect) if self.where else ""

    def by(self, place: Place, heading: str) -> str:
        table, column, alias, measure = (
            quote(name, self.dialect)
            for name in (place.table.bare_name, place.column.name, heading, self.name)
        )
        cells = f"{table}.{column} AS {alias}, {measure}"
        condition = self._filter
        where = f" WHERE {condition}" if condition else ""
        return f"SELECT {cells} FROM {self._table}{where} ORDER BY 2 DESC"

    def over(self, grain: str) -> str:
        sql = request(self._table, [self.name], [grain], self._filter, self.dialect)
        return f"{sql} ORDER BY {grain}"

    def change(self, heading: str, before: Any, after: Any) -> Request:
        key = exp.column(heading)
        before_test = key.eq(str(before)).sql(self.dialect)
        after_test = key.eq(str(after)).sql(self.dialect)
        return Request(before_test, after_test, self.name, where=self._filter)


class QuerySubject(Subject):
    """A measure taken from a query. The FROM and WHERE are kept, so the same rows count."""

    def __init__(self, statement: Statement, metrics: Metrics, columns: Sequence[str]) -> None:
        """`columns` are the headings of its result."""
        if not statement.can_be_rewritten:
            raise MetricError(
                "Meadow cannot find the rows behind that query. Ask for them in words or in SQL."
            )
        self.dialect = statement.dialect
        self._metrics = metrics
        self._schema = metrics.index.catalog.schema_in(self.dialect)
        self._scopes = scopes = ResolvedQuery(statement, self._schema)
        select = scopes.tree
        if not isinstance(select, exp.Select) or not _is_plainly_grouped(select):
            raise MetricError("That query does not group its rows in a plain way.")
        self._select = select
        where = select.args.get("where")
        self.where = where.this if where else None
        self._sources = scopes.sources(select)
        tables = [source.table for source in self._sources if source.table]
        reaches = [metrics.reach(table, self.dialect) for table in tables]
        covering = (r for r in reaches if all(table.name in r.paths for table in tables))
        # With a table twice, it is not known which of the two a column should come from.
        self.reaches = [*covering][:1] if len({t.name for t in tables}) == len(tables) else []
        self.time = metrics.time_column(self.reaches[0]) if self.reaches else None
        sorted_by = [key.this.unnest() for key in sort_keys(select)[:1]]
        measures = [n for n, cell in enumerate(self.cells) if _is_a_measure(cell)]
        self.measure_at = min(measures, key=lambda n: self.cells[n].unalias() not in sorted_by)
        """The index of the measure's column: the one that the query sorts by, or else the first."""
        self.name = columns[self.measure_at]
        if self.time and self._is_a_level_of_spans(self.time):
            self.time = None

    def _is_a_level_of_spans(self, time: Place) -> bool:
        """Summed by the day its rows began, a level such as recurring revenue is only the new."""
        roles = self._metrics.index.roles(self._metrics.index.schema[time.table.name]).roles
        levels = {name.lower() for name, role in roles.items() if role is ColumnRole.BALANCE}
        summed = {
            column.name.lower() for column in self.cells[self.measure_at].find_all(exp.Column)
        }
        return bool(levels & summed and STARTS.intersection(name_words(time.column.name)))

    @property
    def cells(self) -> Sequence[exp.Expr]:
        """Return the expressions that the query selects."""
        return self._select.selects

    def by(self, place: Place, heading: str) -> str:
        select = self._ungrouped()
        key = Key(heading, self._join_to(select, place))
        return self._grouped(select, key, "2 DESC")

    def over(self, grain: str) -> str:
        assert self.time is not None
        select = self._ungrouped()
        moment = self._metrics.as_time(self.time, self._join_to(select, self.time))
        key = Key(grain, period_of(moment, grain, self.dialect))
        return self._grouped(select, key, "1")

    def change(self, heading: str, before: Any, after: Any) -> Request:
        scopes = self._scopes
        if any(source.side for source in self._sources):
            raise MetricError("An outer join keeps rows that the measure's own table lacks.")
        keys = self._shown_keys()
        grouped_by = map(self._qualified, group_keys(self._select))
        if len(keys) != 1 or self._qualified(keys[0]) not in grouped_by:
            raise MetricError("The periods are not what its rows are grouped by.")
        period = with_table_names(scopes, keys[0])
        tests = [with_table_names(scopes, test) for test in filters_of(scopes, self._select)]
        metric = as_metric(scopes, self._metrics, "", self.cells[self.measure_at])
        where = self._sql(exp.and_(*tests)) if tests else ""
        before_test = self._sql(_equal(period, before))
        after_test = self._sql(_equal(period, after))
        return Request(
            before_test, after_test, "", metric.table, metric.measure, where, time=metric.time
        )

    def _names_behind(self, heading: str) -> set[str]:
        keys = (cell for cell in self.cells if not aggregates(cell))
        return {column.name.lower() for key in keys for column in key.find_all(exp.Column)}

    def rows_behind(self, row: Sequence[Any]) -> str:
        """Return SQL for the rows that went into this row of the query's result."""
        values = {cell.unalias(): value for cell, value in zip(self.cells, row, strict=True)}
        keys = self._shown_keys()
        select = self._ungrouped()
        base = self.reaches[0].base if self.reaches else None
        main = next((s for s in self._sources if base and s.name == base.name), None)
        cells: list[exp.Expr] = [exp.Star()]
        if main and len(self._sources) > 1:
            columns = (self._qualified(c) for cell in self.cells for c in own(cell, exp.Column))
            others = [
                c for c in dict.fromkeys(columns) if c.text("table").lower() != main.alias.lower()
            ]
            cells = [*others, exp.Column(this=exp.Star(), table=self._alias_of(main.node))]
        select.set("expressions", cells)
        tests = [_equal(self._qualified(key), values[key]) for key in keys]
        return self._sql(select.where(*tests) if tests else select)

    def _shown_keys(self) -> list[exp.Expr]:
        """Return a selected expression for each GROUP BY key.

        Any other column that is not aggregated holds the value of just one row.
        """
        cells = [cell.unalias() for cell in self.cells]
        shown_keys = []
        for key in group_keys(self._select):
            same = (cell for cell in cells if self._qualified(cell) == self._qualified(key))
            shown = next(chain(same, (cell for cell in cells if self._identifies(cell, key))), None)
            if shown is None:
                raise MetricError("The result does not show all that its rows are grouped by.")
            shown_keys.append(shown)
        return list(dict.fromkeys(shown_keys))

    def _identifies(self, cell: exp.Expr, key: exp.Expr) -> bool:
        """Return whether a selected column can stand for a GROUP BY key that is not selected.

        Both must be unique in one table. If two customers share a name, the name alone would give
        the rows of both.
        """
        shown = self._scopes.origin(cell)
        hidden = self._scopes.origin(key)
        if not (shown and hidden) or self._scopes.sources_in(cell) != self._scopes.sources_in(key):
            return False
        profile = self._metrics.index.profile(shown.table)
        columns = [profile.column(origin.column.name) for origin in (shown, hidden)]
        return not profile.sampled and all(column and column.is_key for column in columns)

    def _ungrouped(self) -> exp.Select:
        """Return a copy of the query with qualified columns, and no grouping, order or limit."""
        select = self._select.copy()
        for column, copied in zip(
            own(self._select, exp.Column), own(select, exp.Column), strict=True
        ):
            copied.replace(self._qualified(column))
        for clause in _GROUPING_CLAUSES:
            select.set(clause, None)
        return select

    def _qualified(self, node: exp.Expr) -> exp.Expr:
        """Return a copy with qualified columns, since a table joined later may share a name."""
        holder = exp.Paren(this=node.copy())
        for column, copied in zip(own(node, exp.Column), own(holder, exp.Column), strict=True):
            if not column.table and (source := self._scopes.source_of(column)) and source.alias:
                copied.set("table", self._alias_of(source.node))
        return holder.this.pop()  # type: ignore[no-any-return]

    def _alias_of(self, node: exp.Expr) -> exp.Identifier:
        return (node.args.get("alias") or node).this.copy()  # type: ignore[no-any-return]

    def _join_to(self, select: exp.Select, place: Place) -> exp.Column:
        """Add the joins that lead to the column, and return the column. They repeat no row."""
        aliases = {source.name: self._alias_of(source.node) for source in self._sources}
        already_joined = (n for n, join in enumerate(place.path, 1) if join.to_table in aliases)
        for join in place.path[max(already_joined, default=0) :]:
            self._metrics.require_one_match(join)
            table = self._schema[join.to_table]
            if any(cte.alias.lower() == table.bare_name.lower() for cte in select.ctes):
                raise MetricError(f"The query has given the name {table.bare_name} to other rows.")
            alias_name = unused_name(table.bare_name, [alias.name for alias in aliases.values()])
            aliases[table.name] = name_of(alias_name, self.dialect)
            node = exp.to_table(table.sql_name, dialect=self.dialect)
            if alias_name != table.bare_name:
                node.set("alias", exp.TableAlias(this=aliases[table.name].copy()))
            tests = (
                self._column(aliases[join.table], a).eq(self._column(aliases[table.name], b))
                for a, b in zip(join.columns, join.to_columns, strict=True)
            )
            select.append("joins", exp.Join(this=node, side="LEFT", on=exp.and_(*tests)))
        return self._column(aliases[place.table.name], place.column.name)

    def _column(self, table: exp.Identifier, name: str) -> exp.Column:
        return exp.Column(this=name_of(name, self.dialect), table=table.copy())

    def _grouped(self, select: exp.Select, key: Key, order: str) -> str:
        measure = select.selects[self.measure_at]
        heading = name_of(unused_name(key.heading, [measure.alias]), self.dialect)
        select.set("expressions", [exp.alias_(key.value, heading), measure])
        return f"{self._sql(select)} GROUP BY 1 ORDER BY {order}"

    def _sql(self, node: exp.Expr) -> str:
        return node.sql(self.dialect, comments=False, normalize_functions="lower")


def _is_a_measure(cell: exp.Expr) -> bool:
    """Return whether the expression is an aggregate that can be computed for any group of rows."""
    aggregated = {id(column) for call in aggregates(cell) for column in own(call, exp.Column)}
    others = (column for column in own(cell, exp.Column) if id(column) not in aggregated)
    is_plain = all(column.find_ancestor(exp.Filter, exp.WithinGroup) for column in others)
    return bool(aggregates(cell)) and is_plain and not cell.find(exp.Window, exp.Select)


def _is_plainly_grouped(select: exp.Select) -> bool:
    group = select.args.get("group")
    has_totals = group and group.find(exp.Rollup, exp.Cube, exp.GroupingSets)
    has_right_or_full_join = any(
        join.side in ("RIGHT", "FULL") for join in select.args.get("joins") or ()
    )
    has_star = any(cell.is_star for cell in select.selects)
    has_measure = any(map(_is_a_measure, select.selects))
    return has_measure and not (has_totals or has_right_or_full_join or has_star)


def _equal(key: exp.Expr, value: Any) -> exp.Expr:
    key = key.copy() if isinstance(key, (exp.Column, exp.Func)) else exp.paren(key)
    if value is None:
        return key.is_(exp.null())
    with suppress(ValueError):
        return key.eq(exp.convert(value))
    raise MetricError("That row's key cannot be written in SQL.")
