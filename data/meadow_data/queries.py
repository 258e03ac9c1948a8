"""Run, check and fix the queries of a workspace, and turn them into views."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from meadow_data.checks.finding import Review
from meadow_data.checks.question import Question
from meadow_data.checks.review import failed_review
from meadow_data.connectors.base import ArrowRows, duckdb_row_key
from meadow_data.errors import QueryError
from meadow_data.examiner import Examiner
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.knowledge.index import Index, Indexes
from meadow_data.knowledge.personal.tokens import require_no_token
from meadow_data.mending.hints import explained
from meadow_data.mending.mender import Mended
from meadow_data.query.composing import Composer
from meadow_data.query.defining import ViewMaker
from meadow_data.query.federation.rows import LocalRows
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result, RowStream
from meadow_data.query.views import View, Views
from meadow_data.semantic_layer import SemanticLayer
from meadow_data.sql import guard
from meadow_data.sql.marks import with_mark, without_mark
from meadow_data.sql.names import quote
from meadow_data.sql.statement import Statement, without_terminator
from meadow_data.summaries.units import with_units

T = TypeVar("T")

_ROWS_CHECKED = 1_000


class Queries:
    def __init__(
        self,
        reader: Reader,
        indexes: Indexes,
        views: Views,
        semantic_layer: SemanticLayer,
        check_timeout: float,
        private: bool,
    ) -> None:
        self.composer = Composer(reader, views, semantic_layer.expand)
        self._reader = reader
        self._indexes = indexes
        self._views = views
        self._semantic_layer = semantic_layer
        self._check_timeout = check_timeout
        self._private = private
        self._last_run: tuple[tuple[str, str, str], Result] | None = None

    def forget_last_run(self) -> None:
        """Drop the cached result of the last query, which `review` would otherwise reuse."""
        self._last_run = None

    def dialect_of(self, sql: str) -> str:
        """Return the SQL dialect in which this query will be read and run."""
        return self.composer.dialect_of(sql)

    def quote(self, name: str) -> str:
        """Return the name as an identifier in this workspace's dialect."""
        return quote(name, self._reader.dialect)

    def run(self, sql: str, *, max_rows: int = 10_000) -> Result:
        """Run one query and read no more than `max_rows` of it. Raises `QueryError`."""
        with self._reader.session(None):
            statement = self.composer.with_views(sql)
            key = self._cache_key(statement)
            with self._stream(statement) as rows:
                result = with_units(rows.head(max_rows), statement)
        self._last_run = (key, result) if key else None
        return result

    def with_units(self, sql: str, result: Result) -> Result:
        """Return the first rows of a stream with their units, as `run` gives them."""
        return with_units(result, self.composer.with_views(sql))

    @contextmanager
    def stream(self, sql: str) -> Iterator[RowStream]:
        """Run one query, to iterate over all its rows in constant memory."""
        with self._reader.session(None), self._stream(self.composer.with_views(sql)) as rows:
            yield rows

    @contextmanager
    def _stream(self, statement: Statement) -> Iterator[RowStream]:
        require_no_token(statement.text)
        self._reader.copies.drop_unversioned()
        if self._private:
            guard.require_fixed_columns(statement.tree)
        try:
            with self._reader.stream(statement) as rows:
                yield rows
        except QueryError as error:
            raise explained(error, statement, self._index, self._private) from None

    def to_arrow(self, sql: str, take: Callable[[ArrowRows], T]) -> T | None:
        """Pass a query's rows to `take` as Arrow data, and return what `take` returns.

        Return None if the rows can only be streamed.
        """
        with self._reader.session(None):
            self._reader.copies.drop_unversioned()
            return self._reader.to_arrow(self.composer.with_views(sql), take)

    def dry_run(self, sql: str) -> None:
        """Raise `QueryError` if the query does not fit the schema, reading next to no rows."""
        with self._reader.session(None):
            statement = self.composer.with_views(sql)
            if self._reader.runs_at_a_source(statement) or not self._reader.dry_run(statement):
                empty = f"SELECT * FROM (\n{statement.body}\n) AS rehearsed LIMIT 0"
                self.run(with_mark(empty, statement.dialect), max_rows=0)

    def standalone(self, sql: str) -> str:
        """Return the query with the views that it uses inlined, so that any client can run it."""
        statement = self.composer.with_views(sql)
        is_unchanged = statement.text == without_mark(sql)
        return sql if is_unchanged else self.composer.marked(statement.text, statement.dialect)

    def define_view(
        self, name: str, sql: str, description: str = "", *, columns: Sequence[str] | None = None
    ) -> View:
        """Return a draft view of the query, under the nearest free name. `views.put` shares it.

        Pass `columns` if the query has been run already, and it is not run again.
        """
        if columns is None:
            columns = self.run(sql, max_rows=0).columns
        reserved_names: tuple[str, ...] = ()
        if self._semantic_layer.definitions.metrics:
            reserved_names = self._semantic_layer.table_names
        draft = self._view_maker.draft(name, sql, columns, reserved_names)
        view = replace(draft, description=description)
        if self._semantic_layer.reads_metrics(sql):
            # The metrics stay unexpanded, so that the view follows changes to their definitions.
            return replace(view, sql=without_terminator(sql, self.dialect_of(sql)))
        return view

    def renamed_views(self, old: str, wanted: str) -> dict[str, View]:
        """Return the views that renaming `old` would change, by their current names.

        Nothing is changed yet. Raises `MeadowError` if the view cannot take that name.
        """
        return self._view_maker.renamed(old, wanted)

    @property
    def _view_maker(self) -> ViewMaker:
        return ViewMaker(self._reader, self._views, self.composer)

    def hold_rows(
        self, columns: Sequence[str], rows: Iterable[Sequence[Any]], masked: Collection[str] = ()
    ) -> LocalRows:
        """Store rows locally as a table that a view can read, and return a handle to them.

        The handle's `.table` is the table's name. The rows last as long as the handle does.
        """
        return self._reader.local.hold(LocalRows.of(columns, rows, masked))

    def row_key(self, cells: Sequence[str], dialect: str) -> str:
        """Return a SQL text expression that is equal for two rows only if these cells are."""
        for source in self._reader.sources:
            if source.dialect == dialect:
                return source.connector.row_key(cells)
        return duckdb_row_key(cells)

    def runs_elsewhere(self, sql: str) -> bool:
        """Return whether another client could run the query.

        It could not if the query, or a view that it uses, reads rows stored by `hold_rows`.
        """
        views_used = self._views.behind(self.composer.admit(sql).names_read)
        reads_local_rows = self._reader.local.named_in(self.composer.with_views(sql))
        return not (reads_local_rows or any(view.local for view in views_used))

    def as_metric(self, sql: str, name: str) -> Metric:
        """Return a metric definition made from the query's aggregate.

        Raises `QueryError` if the query cannot be expressed as a metric.
        """
        with self._reader.session(None):
            return self._semantic_layer.as_metric(self.composer.with_views(sql), name)

    def review(
        self, sql: str, result: Result | None = None, *, question: str | Question | None = None
    ) -> Review:
        """Check the query. Return the findings, and the status of each check that applies.

        The query is run unless its `result` is given, or it was the last to be run. With a
        `question`, the query is also checked against that question.
        """
        asked = question if isinstance(question, Question) else Question.of(question or "")
        with self._reader.session(None):
            try:
                statement = self.composer.with_views(sql)
                if result is not None and result.saved:
                    result = None
                result = (
                    result
                    or self._cached_result(statement)
                    or self.run(sql, max_rows=_ROWS_CHECKED)
                )
            except QueryError as error:
                return failed_review(error)
            review = self._examiner.review(statement, result, asked)
            notes = self._semantic_layer.definition_notes(sql)
            return replace(review, findings=(*review.findings, *notes))

    def mend(
        self,
        sql: str,
        outcome: Result | QueryError,
        *,
        max_rows: int,
        respells: bool = True,
    ) -> Mended | None:
        """Return the query with its small mistakes fixed, and its rows, or None if there is no fix.

        `outcome` is the result or error of the query as it is. `respells` allows correcting the
        case of a value. If the fix `is_candidate`, it may change the meaning, so only offer it.
        """
        with self._reader.session(None):
            if self._semantic_layer.reads_metrics(sql):
                return None
            run = partial(self.run, max_rows=max_rows)
            return self._examiner.mend(sql, outcome, run, respells)

    @property
    def _examiner(self) -> Examiner:
        return Examiner(
            self._reader,
            self._views,
            self.composer,
            self._index,
            self._check_timeout,
            self._private,
        )

    def _cache_key(self, statement: Statement) -> tuple[str, str, str] | None:
        version = self._reader.version
        if version is None:
            return None
        return (statement.body, statement.dialect, version)

    def _cached_result(self, statement: Statement) -> Result | None:
        last_run = self._last_run
        if last_run is None:
            return None
        key, result = last_run
        return result if key == self._cache_key(statement) else None

    @property
    def _index(self) -> Index:
        return self._indexes.current()
