"""Build the SELECT for metrics that share one base table, one filter and one time column."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.join_paths import JoinPaths, MetricError, Place
from meadow_data.analysis.periods import period_of, rewrite_period_test
from meadow_data.common.periods import GRAINS
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.knowledge.joins.model import Join, Path
from meadow_data.sql.dialects import traits
from meadow_data.sql.names import needs_quotes, unused_name
from meadow_data.sql.schema import Schema
from meadow_data.sql.scopes import own
from meadow_data.sql.shapes import aggregates, conjuncts
from meadow_data.sql.statement import tree_of


class Key(NamedTuple):
    """An expression to select or group by, with its column heading."""

    heading: str
    value: exp.Expr


def expression(text: str, dialect: str, what: str) -> exp.Expr:
    """Parse text that must be exactly one SQL expression. `what` names it in the `MetricError`."""
    tree = tree_of(f"SELECT (\n{text}\n)", dialect)
    cells: Sequence[exp.Expr] = []
    if isinstance(tree, exp.Select):
        clauses = [name for name, value in tree.args.items() if value]
        if clauses == ["expressions"]:
            cells = tree.selects
    is_one = len(cells) == 1 and isinstance(cells[0], exp.Paren)
    if (not is_one or isinstance(cells[0].this, exp.Alias)) and re.fullmatch(r"\w+( \w+)+", text):
        return exp.column(text, quoted=True)  # It is a name such as Order Date, without quotes.
    if not is_one:
        raise MetricError(f"{what} is not one SQL expression: {text}")
    return cells[0].this.pop()  # type: ignore[no-any-return]


def name_of(name: str, dialect: str) -> exp.Identifier:
    """Return the name as an identifier, quoted only if the dialect needs it."""
    return exp.to_identifier(name, quoted=needs_quotes(name, dialect))


def dividing_exactly(node: exp.Expr, dialect: str) -> exp.Expr:
    """Rewrite divisions and averages in place to keep their fractions, and return the result.

    A division by zero gives NULL.
    """
    holder = exp.Paren(this=node)
    dialect_traits = traits(dialect)
    for division in reversed(list(holder.find_all(exp.Div))):
        if dialect_traits.truncates_division or dialect_traits.rounds_decimals:
            division.set("this", exp.cast(division.left, "double"))
        if not (division.right.is_number or isinstance(division.right, exp.Nullif)):
            zero = exp.Literal.number(0)
            division.set("expression", exp.Nullif(this=division.right, expression=zero))
    if dialect_traits.rounds_decimals:
        for mean in list(holder.find_all(exp.Avg)):
            value = mean.this.expressions[0] if isinstance(mean.this, exp.Distinct) else mean.this
            value.replace(exp.cast(value.copy(), "double"))
    return holder.this.pop()  # type: ignore[no-any-return]


def as_number(column: exp.Expr, place: Place) -> exp.Expr:
    """Return the column with true as 1 and false as 0, if it holds flags."""
    if not place.column.type.upper().startswith("BOOL"):
        return column
    return exp.case().when(column, "1").when(column.not_(), "0")


class Measuring:
    """Builds a SELECT on the metrics' base table, adding joins as its columns are resolved.

    `as_time` returns SQL that reads a column as a time, and raises if the column holds no times.
    """

    def __init__(
        self,
        metrics: Sequence[Metric],
        paths: JoinPaths,
        schema: Schema,
        dialect: str,
        as_time: Callable[[Place, exp.Expr], exp.Expr],
    ) -> None:
        self._metrics = metrics
        self._paths = paths
        self._schema = schema
        self._dialect = dialect
        self._as_time = as_time
        self._aliases: dict[Path, str] = {(): paths.base.bare_name}
        self._metric_names = " and ".join(metric.name for metric in metrics)
        self.places: dict[str, Place] = {}
        """The column that each name in a key or in the filter was resolved to."""

    @property
    def joins(self) -> list[Join]:
        """Return the joins needed by the columns that have been resolved so far."""
        return [path[-1] for path in self._aliases if path]

    def select(self, keys: Sequence[Key], where: exp.Expr | None) -> exp.Select:
        """Return a SELECT of the keys and then the metrics, grouped by the keys."""
        values = [self.resolved(key.value, from_request=True) for key in keys]
        measures = [self.resolved(self._measure(metric)) for metric in self._metrics]
        headings = [*(key.heading for key in keys), *(metric.name for metric in self._metrics)]
        select = self.rows([*map(Key, headings, [*values, *measures])], where)
        return select.group_by(*column_positions(len(keys))) if keys else select

    def rows(self, resolved: Sequence[Key], where: exp.Expr | None) -> exp.Select:
        """Return an ungrouped SELECT of resolved cells, under `where` and the metrics' filter."""
        first = self._metrics[0]
        dialect = self._dialect
        tests: list[exp.Expr] = []
        if first.where:
            metric_filter = expression(first.where, dialect, f"The where of {first.name}")
            tests.append(self.resolved(metric_filter))
        tests += [self.resolved(test, from_request=True) for test in conjuncts(where)]
        cells: list[exp.Expr] = []
        for heading, value in resolved:
            if isinstance(value, exp.Column) and value.name == heading:
                cells.append(value)
            else:
                cells.append(exp.alias_(value, name_of(heading, dialect)))
        select = exp.select(*cells).from_(self._table(()))
        select.set("joins", list(self._left_joins()))
        return select.where(exp.and_(*tests), copy=False) if tests else select

    def _measure(self, metric: Metric) -> exp.Expr:
        measure = expression(metric.measure, self._dialect, f"The measure of {metric.name}")
        has_unknown_function = isinstance(measure, exp.Anonymous) or measure.find(exp.Anonymous)
        unaggregated = (
            column
            for column in own(measure, exp.Column)
            if not column.find_ancestor(exp.AggFunc, exp.Filter, exp.WithinGroup, exp.Anonymous)
        )
        may_aggregate = aggregates(measure) or has_unknown_function
        if not may_aggregate or any(unaggregated) or measure.find(exp.Window):
            raise MetricError(
                f"The measure of {metric.name} must be an aggregate such as sum(amount), "
                f"not {metric.measure}."
            )
        return dividing_exactly(measure, self._dialect)

    def resolved(self, node: exp.Expr, from_request: bool = False) -> exp.Expr:
        """Return a copy with each column qualified by its table, and record the joins needed.

        `from_request` marks the user's key or filter, as opposed to a metric's definition. There,
        a name such as `month` means a period of the metric's time.
        """
        holder = exp.Paren(this=node.copy())
        for name in own(holder, exp.Column):
            if from_request and self._is_period_name(name):
                self._replace_with_period(name)
                continue
            parts = [part.name for part in name.parts]
            place = self._paths.find(parts, self._metric_names)
            if from_request:
                self.places[".".join(parts).lower()] = place
            column = self.column(place)
            is_added_up = isinstance(name.parent, (exp.Sum, exp.Avg))
            name.replace(as_number(column, place) if is_added_up else column)
        return holder.this.pop()  # type: ignore[no-any-return]

    def _is_period_name(self, name: exp.Column) -> bool:
        if name.table or name.name.lower() not in GRAINS:
            return False
        if not self._metrics[0].time and not self._paths.base.column(name.name):
            raise MetricError(
                f"No dates are known for {self._metric_names}, so it has no {name.name}. Name "
                'them: as time = "orders.ordered_at" in a metric, or with --time for meadow why.'
            )
        return bool(self._metrics[0].time)

    def _replace_with_period(self, name: exp.Column) -> None:
        first = self._metrics[0]
        written = expression(first.time, self._dialect, f"The time of {first.name}")
        moment = self.resolved(written)
        if isinstance(written, exp.Column):
            place = self._paths.find([part.name for part in written.parts], self._metric_names)
            moment = self._as_time(place, moment)
        if isinstance(name.parent, exp.Predicate):
            rewrite_period_test(name.parent, name, moment, self._dialect)
        else:
            name.replace(period_of(moment, name.name.lower(), self._dialect))

    def column(self, place: Place) -> exp.Column:
        """Return the qualified column, and give an alias to each table on the way to it."""
        for length in range(1, len(place.path) + 1):
            path = place.path[:length]
            if path not in self._aliases:
                wanted = self._schema[path[-1].to_table].bare_name
                self._aliases[path] = unused_name(wanted, self._aliases.values())
        return self._qualified_column(place.path, place.column.name)

    def _qualified_column(self, path: Path, column: str) -> exp.Column:
        table = name_of(self._aliases[path], self._dialect)
        return exp.Column(this=name_of(column, self._dialect), table=table)

    def _table(self, path: Path) -> exp.Table:
        table = self._schema[path[-1].to_table if path else self._paths.base.name]
        node = exp.to_table(table.sql_name, dialect=self._dialect)
        if self._aliases[path] != table.bare_name:
            node.set("alias", exp.TableAlias(this=name_of(self._aliases[path], self._dialect)))
        return node

    def _left_joins(self) -> Iterator[exp.Join]:
        """Yield the joins. They are outer joins, so that a row which refers to nothing counts."""
        for path in self._aliases:
            if not path:
                continue
            pairs = zip(path[-1].columns, path[-1].to_columns, strict=True)
            tests = (
                self._qualified_column(path[:-1], a).eq(self._qualified_column(path, b))
                for a, b in pairs
            )
            yield exp.Join(this=self._table(path), side="LEFT", on=exp.and_(*tests))


def column_positions(count: int) -> list[exp.Expr]:
    """Return the literals 1 to `count`, for a GROUP BY or an ORDER BY."""
    return [exp.Literal.number(position) for position in range(1, count + 1)]
