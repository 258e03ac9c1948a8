"""Build the SQL that computes metrics by keys.

Each metric is aggregated over the rows of its own table. Only then are the results combined.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.join_paths import JoinPaths, MetricError, Place, RepeatsRows
from meadow_data.analysis.measuring import (
    Key,
    Measuring,
    column_positions,
    dividing_exactly,
    expression,
    name_of,
)
from meadow_data.common.matching import closest
from meadow_data.common.words import name_words, word_set
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.knowledge.index import Index
from meadow_data.knowledge.jobs import waiting_until
from meadow_data.knowledge.joins.model import Join
from meadow_data.query.reader import Reader
from meadow_data.query.translating.kinds import TIMES, kind_of_type
from meadow_data.sql.dialects import ACROSS_SOURCES, traits
from meadow_data.sql.names import unused_name
from meadow_data.sql.schema import Table
from meadow_data.sql.scopes import own

_ROUNDS_OF_FOCUS = 3
_MOST_TABLES_IN_FOCUS = 16
# A date column with one of these words in its name does not say when the row's event happened.
NON_EVENT_DATE_WORDS = word_set("birth birthdate born dob update updated modified")


class Computed(NamedTuple):
    query: exp.Select
    """It selects the keys and then the metrics. Its rows are not sorted."""
    dialect: str


class Metrics:
    """Looks up the team's metrics and builds their SQL. Its methods raise `MetricError`."""

    def __init__(self, index: Index, reader: Reader) -> None:
        self.index = index
        self._reader = reader
        self.definitions = index.definitions

    def named(self, name: str) -> Metric:
        """Return the metric with this name, or raise an error that suggests similar names."""
        if metric := self.definitions.metric(name):
            return metric
        names = [metric.name for metric in self.definitions.metrics]
        if not names:
            raise MetricError(f"There is no metric {name}. None is defined: see docs/metrics.md.")
        raise MetricError(
            f"There is no metric {name}. Try {', '.join(closest(name, names) or names[:20])}."
        )

    def leaves(self, metric: Metric, ancestors: tuple[str, ...] = ()) -> list[Metric]:
        """Return the metrics with a table that this one is computed from, or itself if it has one.

        `ancestors` holds the keys of the metrics being expanded, so that a cycle is detected.
        """
        if metric.key in ancestors:
            raise MetricError(f"The metric {metric.name} is defined by itself. Give it a table.")
        if metric.table:
            return [metric]
        formula = expression(metric.measure, "", f"The measure of {metric.name}")
        if formula.find(exp.AggFunc) or not formula.find(exp.Column):
            raise MetricError(f"The metric {metric.name} needs a table, whose rows it measures.")
        named = (self.named(column.name) for column in formula.find_all(exp.Column, bfs=False))
        leaves = (leaf for part in named for leaf in self.leaves(part, (*ancestors, metric.key)))
        return list(dict.fromkeys(leaves))

    def table_of(self, metric: Metric) -> Table:
        """Return the table whose rows the metric measures."""
        if table := self.index.schema.table(metric.table):
            return table
        raise MetricError(f"The metric {metric.name} measures {metric.table}, which is no table.")

    def require_known_names(self, metric: Metric) -> None:
        """Raise if the metric uses a column that does not exist. Joins are not checked."""
        for leaf in self.leaves(metric):
            tables = (self.table_of(leaf), *self.index.schema.tables)
            dialect = self.index.catalog.home(self.table_of(leaf)).source.dialect
            for text in filter(None, (leaf.measure, leaf.where, leaf.time)):
                for name in own(expression(text, dialect, f"A part of {leaf.name}"), exp.Column):
                    named = [t for t in tables if t.bare_name.lower() == name.table.lower()]
                    if not any(table.column(name.name) for table in named or tables):
                        raise MetricError(f"There is no column {name.sql(dialect)}.")

    def dialect_of(self, metrics: Sequence[Metric]) -> str:
        """Return the dialect of the metrics' source, or `ACROSS_SOURCES` if they have several.

        A definition is written in the dialect of its own source, whatever else is open.
        """
        tables = (self.table_of(leaf) for metric in metrics for leaf in self.leaves(metric))
        source, *others = {self.index.catalog.home(table).source for table in tables}
        return ACROSS_SOURCES if others else source.dialect

    def reach(self, table: Table, dialect: str = "") -> JoinPaths:
        """Return the join paths from this table, once the joins around it have been discovered."""
        schema = self.index.catalog.schema_in(dialect or table.dialect)
        focus = [table.name]
        # A path that has not been found yet could make another one ambiguous.
        with waiting_until(math.inf):
            for _ in range(_ROUNDS_OF_FOCUS):
                graph = self.index.graph(focus)
                referenced = [
                    join.to_table
                    for name in focus
                    for _, join in graph.around(name)
                    if join.table == name
                ]
                focus = [*dict.fromkeys([*focus, *referenced])][:_MOST_TABLES_IN_FOCUS]
            return JoinPaths(schema[table.name], schema, self.index.graph(focus))

    def compute(
        self,
        metrics: Sequence[Metric],
        keys: Sequence[Key],
        where: exp.Expr | None,
        dialect: str = "",
    ) -> Computed:
        """Return the query for the metrics, grouped by `keys`, over the rows that pass `where`."""
        dialect = dialect or self.dialect_of(metrics)
        groups: dict[object, list[Metric]] = {}
        for leaf in dict.fromkeys(leaf for metric in metrics for leaf in self.leaves(metric)):
            groups.setdefault((self.table_of(leaf).name, leaf.where, leaf.time), []).append(leaf)
        catalog = self.index.catalog
        schema = catalog.schema_in(dialect)
        parts = [
            Measuring(
                group, self.reach(self.table_of(group[0]), dialect), schema, dialect, self.as_time
            )
            for group in groups.values()
        ]
        selects = [part.select(keys, where) for part in parts]
        joins = list(dict.fromkeys(join for part in parts for join in part.joins))
        names = {name for join in joins for name in (join.table, join.to_table)}
        if dialect != ACROSS_SOURCES and len({catalog.home(schema[n]).source for n in names}) > 1:
            return self.compute(metrics, keys, where, ACROSS_SOURCES)
        _require_same_columns(parts)
        for join in joins:
            self.require_one_match(join)
        if len(parts) == 1 and [*metrics] == next(iter(groups.values())):
            return Computed(selects[0], dialect)
        return Computed(
            self._combined(metrics, keys, [*groups.values()], selects, dialect), dialect
        )

    def _combined(
        self,
        metrics: Sequence[Metric],
        keys: Sequence[Key],
        groups: Sequence[Sequence[Metric]],
        selects: Sequence[exp.Select],
        dialect: str,
    ) -> exp.Select:
        """Combine the SELECTs of the groups, and compute the derived metrics from them.

        It uses a union, since no join keeps the keys of both sides and NULL ones on every engine.
        """

        def column(name: str) -> exp.Column:
            return exp.Column(this=name_of(name, dialect))

        taken = [table.bare_name for table in self.index.schema.tables]
        cte_names: list[str] = []
        for group in groups:
            cte_names.append(unused_name(f"measured_{group[0].key}", [*taken, *cte_names]))
        headings = [column(key.heading) for key in keys]
        branches: list[exp.Query] = []
        for name in cte_names:
            cells: list[exp.Expr] = [*headings]
            for group, owner in zip(groups, cte_names, strict=True):
                for leaf in group:
                    null: exp.Expr = exp.Null()
                    if len(cte_names) > 2 and traits(dialect).null_is_text:
                        null = exp.select(column(leaf.name)).from_(owner).limit(0).subquery()
                    cell = column(leaf.name)
                    cells.append(cell if owner == name else exp.alias_(null, cell.this.copy()))
            branches.append(exp.select(*cells).from_(name))

        def value(metric: Metric) -> exp.Expr:
            if not metric.table:
                formula = exp.Paren(this=expression(metric.measure, dialect, metric.name))
                for part in list(formula.find_all(exp.Column)):
                    inner = self.named(part.name)
                    figure = value(inner) if inner.table else exp.paren(value(inner))
                    part.replace(zero_if_added(figure, inner, part, dialect))
                return formula.this.pop()  # type: ignore[no-any-return]
            if len(cte_names) <= 1:
                return column(metric.name)
            measured: exp.Expr = exp.Max(this=column(metric.name))
            if isinstance(expression(metric.measure, dialect, metric.name), exp.Count):
                return exp.Coalesce(this=measured, expressions=[exp.convert(0)])
            return measured

        values = (
            exp.alias_(dividing_exactly(value(metric), dialect), name_of(metric.name, dialect))
            for metric in metrics
        )
        query = exp.select(*headings, *values).from_(cte_names[0])
        if len(cte_names) > 1:
            union = reduce(lambda left, right: exp.union(left, right, distinct=False), branches)
            query.from_(union.subquery("measured"), copy=False)
            if keys:
                query = query.group_by(*column_positions(len(keys)))
        for name, select in zip(cte_names, selects, strict=True):
            query.with_(name, as_=select, copy=False)
        return query

    def time_column(self, reach: JoinPaths) -> Place | None:
        """Return the base table's first event date, or else that of a table one join away."""
        near = (table for table in reach.tables if len(reach.paths[table.name][0]) < 2)
        for table in sorted(near, key=lambda table: len(reach.paths[table.name][0])):
            with waiting_until(math.inf):
                profile = self.index.profile(table)
            for column in table.columns:
                facts = profile.column(column.name)
                is_date = kind_of_type(column.type or "TEXT", table.dialect) in TIMES
                is_date |= bool(facts and facts.kind == "text" and facts.has_iso_dates)
                if is_date and NON_EVENT_DATE_WORDS.isdisjoint(name_words(column.name)):
                    with suppress(MetricError):
                        return reach.find([table.bare_name, column.name], "")
        return None

    def time_of(self, reach: JoinPaths) -> str:
        """Return `time_column` as SQL, or "" if there is none."""
        place = self.time_column(reach)
        return place.sql if place else ""

    def as_time(self, place: Place, column: exp.Expr) -> exp.Expr:
        """Return SQL that reads the column as a time. Raise if it holds dates that are not ISO.

        SQLite would turn a date in any other format into NULL.
        """
        dialect = place.table.dialect
        with waiting_until(math.inf):
            profile = self.index.profile(place.table).column(place.column.name)
        if profile is None or profile.kind in ("time", "empty"):
            return column
        bad_values = [value for value in profile.strays if value not in profile.placeholders]
        if profile.has_iso_dates and not bad_values:
            return column if traits(dialect).has_loose_types else exp.cast(column, "timestamp")
        formats = "; ".join(profile.formats) or f"{profile.kind} values"
        raise MetricError(
            f"{place} does not hold plain dates ({formats}). In the metric's time, write the "
            "expression that converts it."
        )

    def require_one_match(self, join: Join) -> None:
        """Raise `RepeatsRows` if a row can match several rows of the joined table.

        This queries the source, unless the join is on the primary key.
        """
        table = self.index.schema[join.to_table]
        source, native = self.index.catalog.home(table)
        if native.primary_key and set(native.primary_key) <= set(join.to_columns):
            return
        names = [native.quote(name) for name in join.to_columns]
        not_null = " AND ".join(f"{name} IS NOT NULL" for name in names)
        sql = (
            f"SELECT count(*) FROM {native.sql_name} WHERE {not_null} GROUP BY {', '.join(names)} "
            "HAVING count(*) > 1 LIMIT 1"
        )
        with source.stream(sql, self._reader.query_timeout) as rows:
            for (count,) in rows:
                raise RepeatsRows(
                    f"Joining {join.to_table} would repeat rows of {join.table}: {count} of its "
                    f"rows share one {', '.join(join.to_columns)}. Leave out that table's columns."
                )


def zero_if_added(figure: exp.Expr, metric: Metric, reference: exp.Expr, dialect: str) -> exp.Expr:
    """Wrap `figure` in COALESCE(..., 0) if the metric is a sum that is added or subtracted.

    `reference` is the metric's name within a formula. A sum of no rows is NULL, which would make
    the whole formula NULL.
    """
    is_added = isinstance(reference.find_ancestor(exp.Add, exp.Sub, exp.Div), (exp.Add, exp.Sub))
    measure = expression(metric.measure, dialect, metric.name)
    call = measure.this if isinstance(measure, exp.Filter) else measure
    if is_added and isinstance(call, exp.Sum):
        return exp.Coalesce(this=figure, expressions=[exp.Literal.number(0)])
    return figure


def _require_same_columns(parts: Sequence[Measuring]) -> None:
    """Raise if a name means different columns for different metrics.

    Each fact table may use its own `region`, but the customer's and the supplier's must not mix.
    """
    for name in parts[0].places:
        places = [part.places[name] for part in parts]
        first, *others = places
        for other in others:
            if str(other) != str(first) and (first.path or other.path):
                raise MetricError(
                    f"{name} is {' for one metric, and '.join(map(str, places))} for another. "
                    "Name its table."
                )
