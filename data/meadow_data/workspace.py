"""The read-only data, what is known about it, and the shared views."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from sqlglot import exp

from meadow_data import limits
from meadow_data.checks.corrections import Corrector
from meadow_data.checks.finding import Finding, Review, note
from meadow_data.checks.query import Query
from meadow_data.checks.review import failed_review, review
from meadow_data.connectors.base import ArrowRows, Connector
from meadow_data.errors import MeadowError, QueryError
from meadow_data.files.options import ReadOptions
from meadow_data.knowledge.context.builder import Context
from meadow_data.knowledge.context.outline import Outline
from meadow_data.knowledge.index import Index, Indexes, NotReady, waiting_until
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.mending.draft import Draft, Knowledge
from meadow_data.mending.hints import explained
from meadow_data.mending.mender import Mended, Mender, Reach, Rule, replacing_with
from meadow_data.open import connect
from meadow_data.query.inlining import inline
from meadow_data.query.local.rows import LocalRows
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result, RowStream
from meadow_data.query.views import View, Views, names_its_columns, view_name
from meadow_data.question.asked import Question
from meadow_data.question.fit import Mismatch, as_mend
from meadow_data.question.rules import RULES, mismatches
from meadow_data.sources import identity, title
from meadow_data.sql import guard
from meadow_data.sql.names import distinct_names, quote
from meadow_data.sql.schema import Column, Schema, Table
from meadow_data.sql.statement import Statement
from meadow_data.support.display import unmarked

T = TypeVar("T")

_ROWS_CHECKED = 1_000
_SECONDS_FOR_COPIES = 2.0
_LONGEST_MENDED = 10_000

LOCAL_ROWS = note(
    "This uses rows that Python or a model made. Only Meadow holds them, as they were when made, "
    "so the SQL will not run elsewhere and the answer is not remembered."
).as_finding("local_rows")


class Workspace:
    """A database that can only be read, and views over it. Safe to share between threads."""

    def __init__(
        self,
        connector: Connector,
        name: str,
        source: str,
        query_timeout: float,
        check_timeout: float,
        private: bool,
    ) -> None:
        self.name = name
        self.dialect = connector.dialect
        self.private = private
        self.source = source
        """What tells this database from all others."""
        self.read_options: dict[str, str | Sequence[str]] = {}
        self._check_timeout = check_timeout
        self._reader = Reader(connector, query_timeout)
        self.views = Views(connector.dialect, self._reader.local.hold)
        self._indexes = Indexes(self._reader, source, private)
        self._shows_profile = True
        self._last_run: tuple[str, str, Result] | None = None

    @classmethod
    def open(
        cls,
        source: str | os.PathLike[str],
        *more: str | os.PathLike[str],
        query_timeout: float = limits.QUERY_SECONDS,
        check_timeout: float = limits.CHECK_SECONDS,
        private: bool = False,
        read_options: Mapping[str, str | Sequence[str]] | None = None,
        reading: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Self:
        """Open files, folders, globs, a server's URL or `sample:sales`. Raises `SourceError`.

        Checks may take `check_timeout` seconds, or as long as their query did. If `private`,
        nothing that is meant for a model holds a cell's value. `read_options` override guesses
        about files, as in `{"date_order": "dmy"}`; `reading` is their older name.
        """
        sources = [*dict.fromkeys(os.fspath(given) for given in (source, *more))]
        chosen = {**(reading or {}), **(read_options or {})}
        connector = connect(sources, replace(ReadOptions.of(chosen), is_private=private))
        name, known_as = title(sources), identity(sources)
        workspace = cls(connector, name, known_as, query_timeout, check_timeout, private)
        workspace.read_options = chosen
        _ = workspace.schema  # A corrupt or locked file should fail here.
        return workspace

    @classmethod
    def empty(cls) -> Self:
        """No tables at all, for problems that need no database."""
        from meadow_data.connectors.sqlite.connector import EmptyConnector

        return cls(
            EmptyConnector(), "no database", "", limits.QUERY_SECONDS, limits.CHECK_SECONDS, False
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop any indexing, and disconnect. A file is held only while it is being read."""
        self._indexes.forget()
        self._reader.connector.close()

    def sibling(self, *, shows_profile: bool = True) -> Self:
        """The same source and all that is known of it, with views of its own."""
        other = copy(self)
        other.views, other._shows_profile = (
            Views(self.dialect, self._reader.local.hold),
            shows_profile,
        )
        return other

    @contextmanager
    def session(
        self, cancel: threading.Event | None = None, *, index_by: float | None = None
    ) -> Iterator[None]:
        """Keep the source open across this thread's queries; setting `cancel` stops them.

        After `index_by`, a `time.monotonic()`, contexts and checks make do with what is known.
        """
        with self._reader.session(cancel), waiting_until(index_by):
            yield

    @property
    def schema(self) -> Schema:
        """The tables as they are now: read again whenever the source has changed."""
        return self._reader.schema

    @property
    def engine(self) -> str:
        return self._reader.connector.engine

    @property
    def notes(self) -> list[str]:
        """What was guessed, skipped or converted when the files were read."""
        return [unmarked(remark.text) for remark in self.schema.all_remarks()]

    def quote(self, name: str) -> str:
        """The name as this source's SQL writes it."""
        return quote(name, self.dialect)

    # Queries and views

    def run(self, sql: str, *, max_rows: int = 10_000) -> Result:
        """Run one query and read no more than `max_rows` of it. Raises `QueryError`."""
        version = self._reader.connector.version()
        with self.stream(sql) as rows:
            result = rows.head(max_rows)
        self._last_run = None if version is None else (rows.sql, version, result)
        return result

    @contextmanager
    def stream(self, sql: str) -> Iterator[RowStream]:
        """Run one query, to iterate over all its rows in constant memory."""
        with self.session():
            statement = self._with_views(sql)
            if self._reader.is_live:
                self._reader.local.drop_copies()
            if self.private:
                guard.require_fixed_columns(statement.tree)
            try:
                with self._reader.stream(statement.text) as rows:
                    yield rows
            except QueryError as error:
                raise explained(error, statement, self._index, self.private) from None

    def hand_over(self, sql: str, take: Callable[[ArrowRows], T]) -> T | None:
        """Give a query's rows to `take` in bulk, or return None if they can only be streamed."""
        with self.session():
            return self._reader.hand_over(self._with_views(sql).text, take)

    def standalone(self, sql: str) -> str:
        """The query with the views that it uses written in, so that any client can run it."""
        return self._with_views(sql).text

    def _admit(self, sql: str) -> Statement:
        guard.check_size_limits(sql, self.dialect)
        return self._reader.admit(sql)

    def _with_views(self, sql: str) -> Statement:
        statement = self._admit(sql)
        views = self.views.behind(statement.names_read)
        for view in views:
            if self.schema.table(view.name):
                raise QueryError(
                    f"{view.name} is a shared view, and now also a table in the database. "
                    f"Write {self.schema.default}.{view.name} for the table, or remake the view."
                )
        return self._reader.admit(inline(views, statement)) if views else statement

    def define_view(
        self, name: str, sql: str, description: str = "", *, columns: Sequence[str] | None = None
    ) -> View:
        """A draft under the nearest free name, to share with `views.put`.

        Pass `columns` if the query has been run already, and it is not run again.
        """
        statement = self._admit(sql)
        reads = statement.names_read
        given = tuple(self.run(sql, max_rows=0).columns if columns is None else columns)
        tables = (*self.schema.tables, *self.schema.unlisted)
        taken = [
            *(name for table in tables for name in (table.bare_name, *table.aliases)),
            *(name for view in self.views for name in (view.name, *view.reads)),
            *reads,
        ]
        distinct = distinct_names(given)
        spelt_out = distinct != given or not names_its_columns(statement.tree, given)
        local = next(iter(self._reader.local.named_in(statement)), None)
        name = view_name(name, taken)
        return View(name, statement.body, distinct, description, reads, spelt_out, local=local)

    def renamed_views(self, old: str, wanted: str) -> dict[str, View]:
        """The views that a renaming would change, by their present names. Nothing changes yet."""
        new, old = view_name(wanted, []), old.lower()
        if self.views.get(old) is None:
            raise MeadowError(f"There is no view {old}.")
        if not any(character.isalnum() for character in wanted):
            raise MeadowError("A view's name needs letters or digits.")
        if new != old and (self.schema.table(new) or self.views.get(new)):
            raise MeadowError(f"There is a table or view called {new} already.")
        for view in self.views:
            ctes = self._admit(view.sql).tree.find_all(exp.CTE) if old in view.reads else ()
            if any(cte.alias.lower() == new for cte in ctes):
                raise MeadowError(f"{view.name} has a CTE called {new}. Choose another name.")
        return self.views.renamed(old, new)

    def hold_rows(self, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> LocalRows:
        """Keep rows here, for a view to read as the table `.table`. They last as long as it."""
        return self._reader.local.hold(LocalRows.of(columns, rows))

    def row_key(self, cells: Sequence[str]) -> str:
        """SQL for text that is the same only where these cells are exactly the same."""
        return self._reader.connector.row_key(cells)

    def runs_elsewhere(self, sql: str) -> bool:
        """False if the query, or a view behind it, reads rows that are held here."""
        return not self._reader.local.named_in(self._with_views(sql))

    # What is known about the data. Each waits for the indexing that it needs.

    def start_indexing(self) -> None:
        """Profile the tables and find their joins in the background."""
        self._index.start()

    @property
    def indexing(self) -> tuple[int, int] | None:
        """While that goes on: the tables done, and their number."""
        return self._indexes.progress

    def profile(self) -> list[TableProfile]:
        return self._index.profiles()

    def joins(self) -> list[Join]:
        """The declared keys, and those found from names, types and values."""
        try:
            return list(self._index.graph().joins)
        except NotReady:
            return list(self._index.declared.joins)

    def table_profile(self, name: str) -> TableProfile:
        """Return one table's profile, without waiting for the others."""
        return self._index.profile(self.schema[name])

    def context(
        self, question: str, max_chars: int = 12_000, *, tables: Sequence[str] = ()
    ) -> Context:
        """What a model needs to know for this question. `tables` come before all others."""
        return self._index.builder(self._shows_profile).build(question, max_chars, tables)

    def outline(self, question: str, max_chars: int, *, tables: Sequence[str] = ()) -> Outline:
        """Return a shorter context, for a small model."""
        return self._index.builder(self._shows_profile).outline(question, max_chars, tables)

    def describe_table(self, name: str, max_chars: int = 4_000) -> str:
        """One table as a context shows it in full."""
        return self._index.builder(self._shows_profile).describe(self.schema[name].name, max_chars)

    def check(self, sql: str, *, question: str | None = None) -> list[Finding]:
        """Signs that the query's answer is wrong. A query that fails gives one warning."""
        return list(self.review(sql, question=question).findings)

    def review(
        self, sql: str, result: Result | None = None, *, question: str | Question | None = None
    ) -> Review:
        """The findings, and how each check that applies turned out.

        The query is run unless its `result` is given, or it was the last to be run. With a
        `question`, the query is also held against that.
        """
        asked = question if isinstance(question, Question) else Question.of(question or "")
        with self.session():
            try:
                statement = self._with_views(sql)
                result = None if result is None or result.saved else result
                result = result or self._recall(statement) or self.run(sql, max_rows=_ROWS_CHECKED)
            except QueryError as error:
                return failed_review(error)
            is_local = not self.runs_elsewhere(sql)
            seconds = self._check_seconds(result) + (_SECONDS_FOR_COPIES if is_local else 0)
            most_rows = (
                len(result.rows) if result.truncated else max(len(result.rows), _ROWS_CHECKED)
            )
            run = partial(self._reader.read, max_rows=most_rows, seconds=seconds)
            with waiting_until(time.monotonic() + seconds):
                found = review(Query(statement, result, self._reader, self._index, seconds, asked))
                corrector = Corrector(self._knowledge(result), statement.text, result, run)
                found = corrector.complete(found, asked)
            return replace(found, findings=(*found.findings, LOCAL_ROWS)) if is_local else found

    def _check_seconds(self, result: Result | None) -> float:
        seconds = max(self._check_timeout, result.seconds if result else 0)
        return seconds + self._reader.connector.allowance.check_seconds

    def mend(
        self,
        sql: str,
        outcome: Result | QueryError,
        *,
        max_rows: int,
        reach: Reach = "values",
        question: Question | None = None,
    ) -> Mended | None:
        """The query with its slips mended, and its rows. `outcome` is what it gave as it is."""

        def warnings(sql: str, result: Result) -> dict[str, Rule | None]:
            asked, seconds = question or Question(""), self._check_seconds(result)
            query = Query(self._with_views(sql), result, self._reader, self._index, seconds, asked)
            return {
                f.rule: replacing_with(f.fix, f.message) if f.fix and not self.private else None
                for f in review(query).findings
                if f.severity == "warning"
            }

        with self.session():
            if len(sql) > _LONGEST_MENDED:
                return None
            known = self._knowledge(outcome if isinstance(outcome, Result) else None)
            fixes = [as_mend(rule, question) for rule in RULES] if question else []
            run = partial(self.run, max_rows=max_rows)
            return Mender(known, run, warnings, reach, fixes).mend(sql, outcome)

    def mismatches(self, sql: str, result: Result, question: Question) -> list[Mismatch]:
        """Every way in which the query may not fit the question, firm or not."""
        with self.session():
            draft = Draft(self.standalone(sql), self._knowledge(result), result)
            return [found for _, found in mismatches(draft, question)]

    def _knowledge(self, result: Result | None) -> Knowledge:
        shared = [
            Table(view.name, tuple(Column(c, "") for c in view.columns), dialect=self.dialect)
            for view in self.views
        ]
        schema = replace(self.schema, tables=(*self.schema.tables, *shared))
        probe = partial(
            self._reader.read, max_rows=_ROWS_CHECKED, seconds=self._check_seconds(result)
        )
        return Knowledge(schema, self.dialect, self._index, self.private, probe)

    def _recall(self, statement: Statement) -> Result | None:
        last, version = self._last_run, self._reader.connector.version()
        return last[2] if last and last[:2] == (statement.body, version) else None

    @property
    def _index(self) -> Index:
        return self._indexes.current()
