"""Apply the team's definitions to the open sources, and compile their metrics to SQL.

A query selects metrics from a virtual metrics table, which `expand` replaces with real SQL.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import count

from sqlglot import exp

from meadow_data.analysis.change.comparison import Comparison, Request, metric_of
from meadow_data.analysis.expanding import TABLE_NAMES, Expanded, expanded, may_read_metrics
from meadow_data.analysis.join_paths import MetricError, Place
from meadow_data.analysis.measuring import Key
from meadow_data.analysis.metric_table import keys_of, request
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.reading_off import as_metric
from meadow_data.analysis.suggestions.suggester import Suggester
from meadow_data.checks.finding import Finding, note
from meadow_data.knowledge.definitions.applying import lacking
from meadow_data.knowledge.definitions.model import Definition, Definitions, Metric
from meadow_data.knowledge.index import Index, Indexes
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result
from meadow_data.query.views import Views
from meadow_data.sql.marks import with_mark
from meadow_data.sql.resolved import ResolvedQuery
from meadow_data.sql.statement import Statement

FROM_DEFINITION = "from_definition"


class SemanticLayer:
    def __init__(self, reader: Reader, indexes: Indexes, views: Views) -> None:
        self._reader = reader
        self._indexes = indexes
        self._views = views
        self._cached_expand = lru_cache(64)(self._expand)

    @property
    def definitions(self) -> Definitions:
        return self._indexes.read_definitions()

    @property
    def _metrics(self) -> Metrics:
        return Metrics(self._indexes.current(), self._reader)

    @property
    def table_names(self) -> tuple[str, ...]:
        """Return the names of the virtual metrics table, except those of a real table or view."""
        schema = self._reader.catalog.schema

        def is_free(name: str) -> bool:
            return not (schema.table(name) or self._views.get(name))

        numbered = (f"{TABLE_NAMES[-1]}_{number}" for number in count(2))
        return tuple(filter(is_free, TABLE_NAMES)) or (next(filter(is_free, numbered)),)

    def request(self, names: Sequence[str], by: Sequence[str] = (), where: str = "") -> str:
        """Return a query of the metrics table for these metrics, grouped by the keys in `by`.

        Raises `MetricError`.
        """
        metrics = self._metrics
        dialect = metrics.dialect_of([metrics.named(name) for name in names])
        sql = request(self.table_names[0], names, by, where, dialect)
        return sql if dialect == self._reader.dialect else with_mark(sql, dialect)

    def expand(self, sql: str) -> str:
        """Return the query with each use of the metrics table replaced by SQL that computes it."""
        expansion = self._expansion_of(sql)
        if not expansion.metrics:
            return sql
        is_default_dialect = (
            self._reader.catalog.is_single and expansion.dialect == self._reader.dialect
        )
        return with_mark(expansion.sql, "" if is_default_dialect else expansion.dialect)

    def metrics_in(self, sql: str) -> tuple[Metric, ...]:
        """Return the metrics that the query selects from the metrics table."""
        with suppress(MetricError):
            return self._expansion_of(sql).metrics
        return ()

    def reads_metrics(self, sql: str) -> bool:
        """Return whether the query uses the metrics table, even if it uses it wrongly."""
        try:
            return bool(self._expansion_of(sql).metrics)
        except MetricError:
            return True

    def definition_notes(self, sql: str) -> list[Finding]:
        """Return a note that names the defined metrics that the query uses, if it uses any."""
        metric_list = "; ".join(map(str, self.metrics_in(sql)))
        finding = note(f"Computed from the team's definition: {metric_list}.").as_finding(
            FROM_DEFINITION
        )
        return [finding] if metric_list else []

    def _expansion_of(self, sql: str) -> Expanded:
        if not (may_read_metrics(sql) and self.definitions.metrics):
            return Expanded(sql)
        return self._cached_expand(sql, self._indexes.current(), self.table_names)

    def _expand(self, sql: str, index: Index, names: tuple[str, ...]) -> Expanded:
        return expanded(sql, Metrics(index, self._reader), index.catalog, names)

    def sql_of(self, draft: Metric) -> str:
        """Return the query for a metric that is not defined yet.

        It is grouped by year if the metric has a time column.
        """
        by_year = [Key("year", exp.column("year"))] if draft.time else []
        query, dialect = self._metrics.compute([draft], by_year, None)
        return with_mark(query.sql(dialect), dialect)

    def comparison(self, request: Request, run: Callable[[str, int], Result]) -> Comparison:
        """Return a `Comparison`, which analyses the change in a metric that `request` asks about.

        `run` is called with a query and the most rows to read. Raises `MetricError`.
        """
        return Comparison(request, self._metrics, run)

    def last_day(self, request: Request, run: Callable[[str], Result]) -> date:
        """Return the last day on which the request's measure has a row. Raises `QueryError`."""
        metrics = self._metrics
        measured = metrics.leaves(metric_of(request, metrics))[0]
        query, dialect = metrics.compute([measured], [Key("day", exp.column("day"))], None)
        sql = f"SELECT max(day) FROM ({query.sql(dialect)}) AS days"
        with suppress(ValueError):
            latest = run(with_mark(sql, dialect)).rows[0][0]
            return date.fromisoformat(str(latest)[:10])
        raise MetricError(f"No row of {measured.table} has a date.")

    @property
    def suggester(self) -> Suggester:
        """Return a `Suggester`, which proposes questions to ask about the data."""
        return Suggester(self._metrics, next(iter(self.table_names), ""))

    def keys_of(self, metrics: Sequence[Metric]) -> dict[str, Place | None]:
        """Return the keys that all these metrics can be grouped by, each with its column.

        A period, such as `year`, maps to None.
        """
        return keys_of(self._metrics, metrics)

    def as_metric(self, statement: Statement, name: str) -> Metric:
        """Return a metric definition made from the query's aggregate. Raises `MetricError`."""
        schema = self._reader.catalog.schema_in(statement.dialect)
        return as_metric(ResolvedQuery(statement, schema), self._metrics, name)

    def misfit(self, definition: Definition, metrics: Metrics | None = None) -> str:
        """Return why the definition does not fit the schema, or "" if it does. No row is read."""
        schema = self._reader.catalog.schema
        if not isinstance(definition, Metric):
            return lacking(definition, schema)
        try:
            (metrics or self._metrics).require_known_names(definition)
        except MetricError as error:
            return str(error)
        return ""

    def misfits(self) -> Iterator[str]:
        """Yield a sentence for each definition that does not fit the schema, and so is ignored."""
        defined = self.definitions
        definitions: list[Definition] = [
            *defined.joins,
            *defined.metrics,
            *defined.notes,
            *defined.masks,
        ]
        definitions += [*defined.roles, *defined.grains]
        # Getting the metrics reads every definition, so it is done once.
        metrics = self._metrics if defined.metrics else None
        for definition in definitions:
            if reason := self.misfit(definition, metrics):
                name = getattr(definition, "name", definition.key)
                yield f"The {definition.kind_name} {name} is not used: {reason.rstrip('.')}."
