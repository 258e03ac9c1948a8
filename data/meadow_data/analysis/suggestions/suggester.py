"""Choose the questions to suggest. This calls no model, and reads tables only to profile them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from sqlglot import exp

from meadow_data.analysis.join_paths import MetricError
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.suggestions.moves import Moves, Suggestion
from meadow_data.analysis.suggestions.subjects import MetricSubject, QuerySubject, Subject
from meadow_data.common.display import as_text, shorten
from meadow_data.common.periods import GRAINS
from meadow_data.common.words import name_words, word_set
from meadow_data.errors import MeadowError
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.knowledge.personal.masks import masked_kind
from meadow_data.knowledge.profile.model import ColumnProfile, TableProfile
from meadow_data.knowledge.roles.column import ColumnRole, Values, role_of
from meadow_data.query.results import Result
from meadow_data.sql.names import quote
from meadow_data.sql.schema import Table
from meadow_data.sql.shapes import group_keys
from meadow_data.sql.statement import Statement, try_parse
from meadow_data.summaries.columns import ResultColumn, heading_words

_TABLES_TRIED = 8
_STARTERS = 4
_ADDITIVE = (ColumnRole.AMOUNT, ColumnRole.COUNT)
_TARGETS = word_set("budget budgeted target planned goal quota")
_AMOUNTS = [word_set("revenue sales amount total spend"), word_set("quantity qty")]


class Asked(NamedTuple):
    """A query that was run, as written and with its views inlined, and its result."""

    written: Statement
    standalone: Statement
    metrics: Sequence[Metric]
    """The metrics that it selects from the table of metrics."""
    result: Result


@contextmanager
def _as_metric_error() -> Iterator[None]:
    """Turn any unexpected error into a `MetricError`, so that unusual SQL cannot end the app."""
    try:
        yield
    except MeadowError:
        raise
    except Exception as error:
        raise MetricError(
            "Meadow cannot find the rows behind that query. Ask for them in words or in SQL."
        ) from error


class Suggester:
    """Suggests questions that can be answered without a model."""

    def __init__(self, metrics: Metrics, table_of_metrics: str) -> None:
        self._metrics = metrics
        self._index = metrics.index
        self._table = table_of_metrics

    @_as_metric_error()
    def starters(self) -> list[Suggestion]:
        """Return a few questions to start with, about the metrics or else the main table.

        Previews of the largest tables fill up the list.
        """
        schema = self._index.schema
        profiles = sorted(
            self._index.known_profiles(), key=lambda p: (schema[p.name].is_view, -(p.rows or 0))
        )
        non_empty = [profile for profile in profiles if profile.rows != 0]
        readable = [
            p for p in non_empty if self._index.is_profiled_up_front(p.name) and not p.problem
        ]
        questions = [*islice(self._metric_starters(), _STARTERS)] or [
            *self._table_starters(readable)
        ]
        previews = (self._first_rows(schema[profile.name]) for profile in non_empty)
        return [*islice(chain(questions, previews), _STARTERS)]

    def _metric_starters(self) -> Iterator[Suggestion]:
        for number, metric in enumerate(sorted(self._metrics.definitions.metrics, key=_is_target)):
            with suppress(MetricError):
                subject = MetricSubject(metric, None, self._metrics, self._table)
                moves = Moves(subject, self._metrics)
                questions = [*moves.over_time(), *islice(moves.breakdowns(), 1)]
                if number == 0:
                    yield from questions
                    yield from self._against_targets(metric, moves)
                elif not _is_target(metric):
                    yield from questions[-1:]

    def _against_targets(self, metric: Metric, moves: Moves) -> Iterator[Suggestion]:
        """Yield a comparison with each metric named like `budget` or, for this one, `X_target`."""
        if self._index.private or _is_target(metric):
            return
        for target in filter(_is_target, self._metrics.definitions.metrics):
            if set(name_words(target.name)) - _TARGETS <= set(name_words(metric.name)):
                yield from moves.against(MetricSubject(target, None, self._metrics, self._table))

    def _table_starters(self, profiles: Sequence[TableProfile]) -> Iterator[Suggestion]:
        """Yield questions about the main table: the largest that has dates and an amount."""
        candidates = []
        for profile in profiles[:_TABLES_TRIED]:
            with suppress(MetricError):
                candidates.append(self._ranked_moves(profile))
        if candidates:
            _, moves = min(candidates, key=lambda candidate: candidate[0])
            yield from moves.over_time()
            yield from islice(moves.breakdowns(), 2)

    def _ranked_moves(self, profile: TableProfile) -> tuple[tuple[bool, int], Moves]:
        """Return the table's rank (lowest is best), and the questions about its main measure."""
        table = self._index.schema[profile.name]
        dialect = self._index.catalog.home(table).source.dialect
        table = self._index.catalog.schema_in(dialect)[profile.name]
        rank, amount = min(
            ((_rank_as_amount(column), column.name) for column in profile.columns),
            default=(len(_AMOUNTS), ""),
            key=lambda pair: pair[0],
        )
        table_words = heading_words(table.bare_name)
        if rank < len(_AMOUNTS):
            name = amount
            measure = f"sum({table.quote(amount)})"
            words = heading_words(amount)
            if words in ("total", "amount", "quantity", "qty"):
                words = f"{table_words} {words}"
        else:
            name = "row_count"
            measure = "count(*)"
            words = f"number of rows in {table_words}"
        sql = f"SELECT {measure} AS {quote(name, dialect)} FROM {table.sql_name}"
        statement = try_parse(sql, dialect)
        if statement is None:
            raise MetricError(f"{table.name} cannot be measured.")
        subject = QuerySubject(statement, self._metrics, [name])
        return (subject.time is None, rank), Moves(subject, self._metrics, words)

    def _first_rows(self, table: Table) -> Suggestion:
        sql = f"SELECT * FROM {table.sql_name} LIMIT 100"
        return Suggestion(f"The first rows of {table.name}", sql=sql)

    @_as_metric_error()
    def following(self, asked: Asked) -> list[Suggestion]:
        """Return follow-up questions to an answer: why it changed, by a key, over time, ahead.

        Raises `MetricError` if the query's measure cannot be separated from its keys.
        """
        subject = self._subject(asked)
        result = asked.result
        moves = Moves(subject, self._metrics)
        columns = ResultColumn.all_of(result)
        names = [column.lower() for column in result.columns]
        if subject.name.lower() not in names or not result.rows:
            return []
        measure = columns[names.index(subject.name.lower())]
        tree = asked.written.tree
        cells = tree.selects if isinstance(tree, exp.Select) else []
        taken = [*names, *(c.name for cell in cells for c in cell.find_all(exp.Column))]
        is_dated = any(column.is_time for column in columns) or not set(GRAINS).isdisjoint(names)
        suggestions: list[Suggestion] = []
        if not self._index.private:
            suggestions += moves.why(result, measure.place)
        suggestions += islice(moves.breakdowns(taken), 2)
        if not is_dated:
            suggestions += moves.over_time()
        suggestions += moves.forecast(result)
        inherited = [*_inherited_assumptions(asked.written, subject)]
        if not measure.is_measure:
            return []
        return [
            replace(suggestion, assumptions=(*inherited, *suggestion.assumptions))
            for suggestion in suggestions
        ]

    @_as_metric_error()
    def rows_behind(self, asked: Asked, row: Sequence[Any]) -> Suggestion:
        """Return a question that lists the rows behind a result row. Raises `MetricError`."""
        if self._index.private:
            raise MetricError("With --private, a stored value is never written into a question.")
        statement = asked.standalone
        columns = asked.result.columns
        sql = QuerySubject(statement, self._metrics, columns).rows_behind(row)
        keys = [c for c in ResultColumn.all_of(Result(columns, [tuple(row)])) if not c.is_measure]
        # The question counts as the user's own words, which are sent as they are.
        masks = self._index.masks
        labels = masks.labels(masks.lineage(statement.tree, statement.dialect), asked.result)
        for key in keys:
            if kind := masked_kind([labels[key.place]]):
                masks.scrubber.watch_for(as_text(row[key.place]), kind)
        keys = [key for key in keys if not masked_kind([labels[key.place]])]
        named = shorten(", ".join(key.spoken[0] for key in keys), 40) or "that figure"
        return Suggestion(
            f"The rows behind {named}",
            f"the rows behind {named if keys else 'it'}",
            self._index.catalog.marked(sql, statement.dialect),
        )

    def _subject(self, asked: Asked) -> Subject:
        if not asked.metrics:
            return QuerySubject(asked.standalone, self._metrics, asked.result.columns)
        tree = asked.written.tree
        if len([*tree.find_all(exp.Select)]) > 1 or len(asked.written.tables) != 1:
            raise MetricError("That query does more than select metrics.")
        where = tree.args.get("where")
        return MetricSubject(
            asked.metrics[0], where.this if where else None, self._metrics, self._table
        )


def _is_target(metric: Metric) -> bool:
    return not _TARGETS.isdisjoint(name_words(metric.name))


def _inherited_assumptions(statement: Statement, subject: Subject) -> Iterator[str]:
    tree = statement.tree
    if where := tree.args.get("where"):
        condition = shorten(where.this.sql(subject.dialect, comments=False), 200)
        yield f"the last answer's filter still applies: {condition}"
    drops_groups = tree.args.get("limit") or tree.args.get("having")
    if drops_groups and isinstance(tree, exp.Select) and group_keys(tree):
        yield "every group counts, and not only those that the last answer showed"


def _rank_as_amount(column: ColumnProfile) -> int:
    """Return the index of the word set in `_AMOUNTS` that fits, or `len(_AMOUNTS)` if none does."""
    is_number = column.kind in ("integer", "number") and not column.placeholders
    words = set(name_words(column.name))
    ranks = (n for n, amounts in enumerate(_AMOUNTS) if words & amounts)
    is_amount = is_number and role_of(column.name, Values.of(column)) in _ADDITIVE
    return next(ranks, len(_AMOUNTS)) if is_amount else len(_AMOUNTS)
