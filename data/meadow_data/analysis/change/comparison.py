"""Build the SQL that selects the rows on the two sides of a comparison, before and after."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

from sqlglot import exp

from meadow_data.analysis.change.measure import Measure, Term, parse_measure
from meadow_data.analysis.date_parts import date_of, date_parts
from meadow_data.analysis.join_paths import JoinPaths, MetricError, Place
from meadow_data.analysis.measuring import Key, Measuring, as_number, expression, name_of
from meadow_data.analysis.metrics import Metrics
from meadow_data.common.matching import closest
from meadow_data.common.periods import GRAINS
from meadow_data.common.words import name_words
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.query.results import Result
from meadow_data.sql.dialects import ACROSS_SOURCES
from meadow_data.sql.names import quote
from meadow_data.sql.scopes import own
from meadow_data.sql.shapes import conjuncts
from meadow_data.sql.statement import tree_of
from meadow_data.summaries.columns import heading_words

_BASELINE = "baseline"
_A_MONTH = re.compile(r"'\d{4}-\d")
_PORTABLE_FUNCTIONS = (exp.Sum, exp.Count, exp.Avg, exp.Connector, exp.Case, exp.If, exp.Coalesce)


@dataclass(frozen=True)
class Request:
    """A request to explain why a measure differs between two sets of rows.

    `before` and `after` are the SQL conditions that choose the two sets. The measure is either the
    `metric` of that name, or the SQL aggregate `measure` over `table`.
    """

    before: str
    after: str
    metric: str = ""
    table: str = ""
    measure: str = ""
    where: str = ""
    name: str = ""
    """What the measure is called, in words."""
    by: tuple[str, ...] = ()
    """The columns to search by. If there are none, likely ones are chosen."""
    time: str = ""
    against: str = ""
    """Another aggregate or metric, such as a budget, to compare with. It needs no conditions."""
    against_table: str = ""
    """The table of that aggregate, if it is another."""


class Dimension(NamedTuple):
    """A column by which the rows can be split into segments. Its values are called members."""

    name: str
    """The column's name, qualified by its table if two dimensions would share it."""
    words: str
    """What it is called in a sentence."""
    places: tuple[Place, ...]
    """The column as it is reached from each set of rows that the measure aggregates."""
    threshold: float | None = None
    """For a column of numbers, the value that parts its two bands."""

    def banded(self, column: exp.Expr) -> exp.Expr:
        """Return the column or, if it has bands, the name of the band that its value is in."""
        if self.threshold is None:
            return column
        edge = f"{self.threshold:.12g}"
        low = exp.case().when(
            column < exp.Literal.number(edge), exp.Literal.string(f"under {edge}")
        )
        is_known = column.copy().is_(exp.null()).not_()
        return low.when(is_known, exp.Literal.string(f"{edge} or more"))

    def sql(self, dialect: str) -> str:
        """Return it as a request would name it."""
        _, table, column = self.places[0]
        named = exp.Column(
            this=name_of(column.name, dialect), table=name_of(table.bare_name, dialect)
        )
        return self.banded(named).sql(dialect)


Cell = Dimension | exp.Expr


class Comparison:
    """A request resolved against the schema. Its methods raise `QueryError`.

    `run` takes a query and the most rows to read, and returns the result.
    """

    def __init__(
        self, request: Request, metrics: Metrics, run: Callable[[str, int], Result]
    ) -> None:
        self.request = request
        self.metrics = metrics
        self._run = run
        self.metric = metric_of(request, metrics)
        if request.name:
            self.name = request.name
        elif request.metric:
            self.name = heading_words(request.metric)
        else:
            self.name = describe_measure(request.measure)
        self._parse_in(_dialect_of(request, self.metric, metrics))
        named_keys = [exp.column(*key.replace('"', "").split(".")[::-1][:3]) for key in request.by]
        # Building the query once finds the joins that it needs.
        self._select([Key("key", key) for key in named_keys], self.either, [])
        catalog = metrics.index.catalog
        tables = (metrics.index.schema[name] for j in self._joins for name in (j.table, j.to_table))
        if len({catalog.home(table).source for table in tables}) > 1:
            self._parse_in(ACROSS_SOURCES)
        for join in self._joins:
            metrics.require_one_match(join)

    def _parse_in(self, dialect: str) -> None:
        request = self.request
        metrics = self.metrics
        self.dialect = dialect
        self.measure: Measure = parse_measure(self.metric, metrics, dialect)
        if request.against:
            self.measure = self._with_baseline(self.measure)
        self.before = expression(request.before or "1 = 1", dialect, "The condition for before")
        self.after = expression(request.after or "1 = 1", dialect, "The condition for after")
        self.where = expression(request.where, dialect, "The filter") if request.where else None
        self._row_sets = list(dict.fromkeys(term.rows for term in self.measure.terms))
        self.reaches = [
            metrics.reach(metrics.table_of(row_set), dialect) for row_set in self._row_sets
        ]
        times = self._time_from_date_parts()
        self._times = times or [self._time_of(number) for number in range(len(self._row_sets))]

    def _with_baseline(self, measure: Measure) -> Measure:
        """Return the measure with the terms of `against` added. Their rows are the side before."""
        request = self.request
        if request.before or request.after:
            raise MetricError("A measure against another needs no before or after. Use where.")
        table = request.against_table or self.metrics.leaves(self.metric)[0].table
        metric = self.metrics.definitions.metric(request.against)
        if metric is None:
            metric = metric_of(Request("", "", table=table, measure=request.against), self.metrics)
        baseline = parse_measure(metric, self.metrics, self.dialect)
        if (
            bool(baseline.denominator) != bool(measure.denominator)
            or baseline.scale != measure.scale
        ):
            raise MetricError("Both measures must be sums, or both ratios on the same scale.")

        def marked(terms: tuple[Term, ...]) -> tuple[Term, ...]:
            return tuple(term._replace(rows=replace(term.rows, name=_BASELINE)) for term in terms)

        return Measure(
            measure.numerator + marked(baseline.numerator),
            measure.denominator + marked(baseline.denominator),
            measure.scale,
        )

    @property
    def has_unlike_rows(self) -> bool:
        """Return whether the two sides are rows of different tables, such as orders and targets."""
        return bool(self.request.against) and len({reach.base.name for reach in self.reaches}) > 1

    @property
    def either(self) -> exp.Expr:
        """Return the condition for the rows that are on either side and pass the filter."""
        sides = exp.paren(exp.or_(self.before, self.after))
        return exp.and_(self.where, sides) if self.where else sides

    def _time_from_date_parts(self) -> list[str]:
        """Return the date of columns such as `year` and `month`, if the conditions name them."""
        if len(self._row_sets) > 1 or self._row_sets[0].time:
            return []
        table = self.reaches[0].base
        index = self.metrics.index
        named = [
            c for c in self._condition_columns if c.table.lower() in ("", table.bare_name.lower())
        ]
        parts = next(filter(None, (date_parts(table, c.name, index) for c in named)), None)
        if not parts:
            return []
        alias = name_of(table.bare_name, self.dialect)
        # Once there is a time, a bare name would mean its period and no longer the column.
        for condition in filter(None, (self.before, self.after, self.where)):
            for name in own(condition, exp.Column):
                is_column = _names_a_grain(name) and table.column(name.name)
                if is_column and not _A_MONTH.search((name.parent or name).sql()):
                    name.set("table", alias.copy())
        return [date_of(parts, alias, self.dialect).sql(self.dialect)]

    @property
    def _condition_columns(self) -> list[exp.Column]:
        return own(exp.and_(self.before, self.after), exp.Column)

    @property
    def compares_periods(self) -> bool:
        """Return whether the conditions name a date or a period, judging by their column names."""
        words = {word for name in self._condition_columns for word in name_words(name.name)}
        return not words.isdisjoint([*GRAINS, "date", "period"])

    def _time_of(self, number: int) -> str:
        """Return SQL for a row set's date: the one the conditions name, or else the metric's."""
        row_set = self._row_sets[number]
        reach = self.reaches[number]
        names = self._condition_columns
        if self.request.against and self.where:
            names = own(self.where, exp.Column)
        if any(_means_a_period(name, row_set.time, reach) for name in names):
            return row_set.time or self.metrics.time_of(reach)
        for name in names:
            with suppress(MetricError):
                place = reach.find([part.name for part in name.parts], self.name)
                self.metrics.as_time(place, name)
                return name.sql(self.dialect)
        return row_set.time

    def _is_grain(self, name: exp.Column) -> bool:
        return _means_a_period(name, self._times[0], self.reaches[0])

    @property
    def named_grains(self) -> list[str]:
        """Return the periods, such as "month", that the condition for after names."""
        return [name.name.lower() for name in own(self.after, exp.Column) if self._is_grain(name)]

    @property
    def time_columns(self) -> set[str]:
        """Return the lower-case names of the columns from which the dates are made."""
        times = [expression(time, self.dialect, "") for time in self._times[:1] if time]
        return {name.name.lower() for time in times for name in time.find_all(exp.Column)}

    @property
    def shared_filter(self) -> list[exp.Expr] | None:
        """Return the tests that both sides share, or None unless they differ only in their dates.

        Tests of dates are left out, so that a day which they exclude does not seem to be missing.
        """
        if self.request.against or not all(self._times):
            return None
        time_columns = self.time_columns

        def is_date(column: exp.Column) -> bool:
            return self._is_grain(column) or column.name.lower() in time_columns

        def other_tests(side: exp.Expr | None) -> Iterator[exp.Expr]:
            for test in conjuncts(side):
                if not all(map(is_date, own(test, exp.Column))):
                    yield test

        shared = [*other_tests(self.before)]
        if set(shared) != set(other_tests(self.after)):
            return None
        return [*shared, *other_tests(self.where)]

    def rows(self, keys: dict[str, Cell], where: exp.Expr | None, whole: bool = False) -> str:
        """Return SQL with a row for each measured row that passes `where`.

        Its columns are the keys, `is_after`, `amount` (the row's part of the numerator), and
        `base` (its part of the denominator) or `units` (its quantity) if the measure has one.

        A distinct count counts a value once for each side and combination of the keys. With
        `whole`, it ignores the sides, and `is_after` is NULL for a row that is on neither.
        """
        side = exp.case().when(exp.and_(self.after, self.where if whole else None), "1")
        if whole:
            side = side.when(exp.and_(self.before, self.where), "0")
            distinct_within = [*keys]
        else:
            side = side.else_("0")
            distinct_within = [*keys, "is_after"]
        cells = [Key(name, cell) for name, cell in keys.items()]  # type: ignore[arg-type]
        query = self._select([*cells, Key("is_after", side)], where, distinct_within)
        return query.sql(self.dialect, pretty=True, normalize_functions="lower", comments=False)

    def _select(
        self, keys: Sequence[Key], where: exp.Expr | None, distinct_within: list[str]
    ) -> exp.Query:
        schema = self.metrics.index.catalog.schema_in(self.dialect)
        selects: list[exp.Query] = []
        self._joins = []
        for number, (row_set, reach) in enumerate(zip(self._row_sets, self.reaches, strict=True)):
            rows = replace(row_set, name=self.name, time=self._times[number])
            part = Measuring([rows], reach, schema, self.dialect, self.metrics.as_time)
            cells = [
                Key(name, cell.banded(part.column(cell.places[number])))
                if isinstance(cell, Dimension)
                else Key(name, part.resolved(cell, from_request=True))
                for name, cell in keys
            ]
            if self.request.against:
                side = Key("is_after", exp.Literal.number(int(row_set.name != _BASELINE)))
                cells = [side if cell.heading == side.heading else cell for cell in cells]
            groups = [value for name, value in cells if name in distinct_within]
            for name, terms in (
                ("amount", self.measure.numerator),
                ("base", self.measure.denominator),
            ):
                values = [
                    _row_value(_counted(term, reach), part, groups)
                    for term in terms
                    if term.rows == row_set
                ]
                if terms:
                    cells.append(Key(name, _sum_of(values)))
            if self.measure.units:
                cells.append(Key("units", part.resolved(self.measure.units)))
            selects.append(part.rows(cells, where))
            self._joins += part.joins
        return reduce(lambda left, right: exp.union(left, right, distinct=False), selects)

    @property
    def plain_query(self) -> str:
        """Return SQL for the measure on each side as an analyst would write it, for the checks."""
        side = exp.case().when(self.after, "'after'").else_("'before'")
        keys = [] if self.request.against else [Key("side", side)]
        metric = self.metric
        if metric.table:
            metric = replace(metric, name="measured", time=self._times[0])
        query, _ = self.metrics.compute([metric], keys, self.either, self.dialect)
        return self.marked(query.sql(self.dialect))

    def rows_of(self, condition: str) -> str:
        """Return SQL for the measured table's rows, on either side, that pass the condition."""
        test = expression(condition, self.dialect, "The segment")
        rows = replace(self._row_sets[0], name=self.name, time=self._times[0])
        schema = self.metrics.index.catalog.schema_in(self.dialect)
        reach = self.reaches[0]
        part = Measuring([rows], reach, schema, self.dialect, self.metrics.as_time)
        cells = [Key(c.name, part.column(Place((), reach.base, c))) for c in reach.base.columns]
        return self.marked(part.rows(cells, exp.and_(self.either, test)).sql(self.dialect))

    @property
    def measure_names(self) -> tuple[str, str]:
        """Return what to call the two sides, where one measure is compared with another."""
        texts = (self.request.against, self.request.metric or self.request.measure)
        before, after = (describe_measure(text).removeprefix("sum of ") for text in texts)
        if self.metrics.definitions.metric(self.request.against):
            before = heading_words(self.request.against)
        if self.request.against_table and (before == after or before == "value"):
            before = self.request.against_table
        after = heading_words(self.request.metric) if self.request.metric else after
        return (before, after) if before != after else ("baseline", "actual")

    def quote(self, name: str) -> str:
        return quote(name, self.dialect)

    def is_member(self, column: str, value: Any) -> str:
        """Return the SQL condition that `column` has this value, which may be None."""
        if value is None:
            return f"{column} IS NULL"
        literal = value if isinstance(value, (str, int, float)) else str(value)
        return f"{column} = {exp.convert(literal).sql(self.dialect)}"

    def as_double(self, sql: str) -> str:
        return f"CAST({sql} AS {exp.DataType.build('double').sql(self.dialect)})"

    def marked(self, sql: str) -> str:
        """Return the SQL with a mark that names its dialect, where the catalog needs one."""
        return self.metrics.index.catalog.marked(sql, self.dialect)

    def run(self, sql: str, max_rows: int) -> Result:
        return self._run(self.marked(sql), max_rows)


def _names_a_grain(name: exp.Column) -> bool:
    return not name.table and name.name.lower() in GRAINS


def _means_a_period(name: exp.Column, time: str, reach: JoinPaths) -> bool:
    """Return whether a name such as `month` means a period. With no time, a real column wins."""
    return _names_a_grain(name) and bool(time or not reach.base.column(name.name))


def _dialect_of(request: Request, metric: Metric, metrics: Metrics) -> str:
    """Return the dialect in which to read the request.

    That is the metric's, unless the request calls a function that ties it to its source's.
    """
    texts = (request.before, request.after, request.where, request.measure, request.time)
    catalog = metrics.index.catalog
    table = metrics.table_of(metrics.leaves(metric)[0])
    source_dialect = catalog.home(table).source.dialect
    metric_dialect = metrics.dialect_of([metric])
    trees = (tree_of(f"SELECT {text}", source_dialect) for text in texts if text)
    calls = (call for tree in trees if tree for call in tree.find_all(exp.Func))
    is_tied = not all(isinstance(call, _PORTABLE_FUNCTIONS) for call in calls)
    if is_tied and metric_dialect != ACROSS_SOURCES:
        return source_dialect
    return metric_dialect


def describe_measure(measure: str) -> str:
    """Return what to call an aggregate that has no name."""
    if re.fullmatch(r"\w+\([\w.\"` ]+\)|count\(\*\)", measure.strip(), re.IGNORECASE):
        return heading_words(measure.strip())
    if re.search(r"\)\s*/", measure):
        return "the ratio"
    return "the average" if "avg" in measure.lower() else "the total"


def metric_of(request: Request, metrics: Metrics) -> Metric:
    """Return the metric that the request names, or else one made of its table and measure."""
    if request.metric:
        return metrics.named(request.metric)
    schema = metrics.index.schema
    table = schema.table(request.table.strip("`[]"))
    if table is None:
        near = closest(request.table, [table.name for table in schema.tables])
        hint = f" Try {near[0]}." if near else ""
        raise MetricError(f"There is no table {request.table}.{hint}")
    return Metric(request.name or "measure", request.measure, table.name, time=request.time)


def _counted(term: Term, reach: JoinPaths) -> Term:
    """Return the term with true as 1 and false as 0, if it adds up a column of flags."""
    value = term.value.unnest()
    if term.is_distinct or not isinstance(value, exp.Column):
        return term
    place = reach.find([part.name for part in value.parts], "the measure")
    return term._replace(value=as_number(value, place))


def _row_value(term: Term, part: Measuring, groups: list[exp.Expr]) -> exp.Expr:
    """Return what one row adds to the term. A distinct value adds 1, in its first row only."""
    value = part.resolved(term.value)
    if term.is_distinct:
        window = exp.Window(this=exp.RowNumber(), partition_by=[c.copy() for c in (*groups, value)])
        is_first = exp.and_(value.is_(exp.null()).not_(), window.eq(1))
        value = exp.case().when(is_first, "1").else_("0")
    if term.factor == 1:
        return value
    return exp.paren(value) * exp.Literal.number(f"{term.factor:.15g}")


def _sum_of(values: list[exp.Expr]) -> exp.Expr:
    if len(values) == 1:
        return values[0]
    zero = exp.Literal.number(0)
    terms: list[exp.Expr] = [
        exp.Coalesce(this=value, expressions=[zero.copy()]) for value in values
    ]
    return reduce(lambda left, right: left + right, terms[1:], terms[0]) if terms else zero
