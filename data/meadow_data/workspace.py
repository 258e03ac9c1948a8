"""`Workspace`, the entry point: read-only sources, what is known about them, and shared views."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from typing import Self

from meadow_data import limits
from meadow_data.checks.finding import Finding, Review
from meadow_data.checks.question import Question
from meadow_data.common.display import unmarked
from meadow_data.data_knowledge import DataKnowledge
from meadow_data.files.options import ReadOptions
from meadow_data.knowledge.context.builder import Context
from meadow_data.knowledge.index import Indexes
from meadow_data.knowledge.jobs import waiting_until
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.methods import Methods
from meadow_data.open_sources import OpenSources
from meadow_data.queries import Queries
from meadow_data.query.catalog import Catalog
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result, RowStream
from meadow_data.query.source_reader import SourceReader
from meadow_data.query.views import View, Views
from meadow_data.rebinding import QueryRebinder
from meadow_data.semantic_layer import SemanticLayer
from meadow_data.sources import from_identity, title
from meadow_data.sql.schema import Schema


class Workspace:
    """Sources that can only be read, and views over them. Safe to share between threads."""

    def __init__(
        self, opened: OpenSources, query_timeout: float, check_timeout: float, private: bool
    ) -> None:
        self.private = private
        self._opened = [opened]  # In a list, so that every `sibling` sees a change of sources.
        self._check_timeout = check_timeout
        self._reader = Reader(opened.readers, query_timeout)
        self._indexes = Indexes(self._reader, private)
        self._start_views(shows_profile=True)

    def _start_views(self, shows_profile: bool) -> None:
        """Make an empty set of views, and the parts that depend on it."""
        reader = self._reader
        self.views = Views(reader.local.hold)
        self.semantic_layer = SemanticLayer(reader, self._indexes, self.views)
        self.queries = Queries(
            reader,
            self._indexes,
            self.views,
            self.semantic_layer,
            self._check_timeout,
            self.private,
        )
        self.methods = Methods(reader, self._indexes, lambda sql, n: self.run(sql, max_rows=n))
        self.knowledge = DataKnowledge(
            reader, self._indexes, self.semantic_layer, self.queries.composer, shows_profile
        )

    @classmethod
    def open(
        cls,
        source: str | os.PathLike[str],
        *more: str | os.PathLike[str],
        query_timeout: float = limits.QUERY_SECONDS,
        check_timeout: float = limits.CHECK_SECONDS,
        private: bool = False,
        read_options: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Self:
        """Open files, folders, globs, servers' URLs or `sample:sales`. Raises `SourceError`.

        Checks may take `check_timeout` seconds, or as long as their query did. If `private`,
        nothing that is meant for a model holds a cell's value. `read_options` override guesses
        about files, as in `{"date_order": "dmy"}`.
        """
        opened = OpenSources.of([source, *more], read_options or {}, private)
        return cls(opened, query_timeout, check_timeout, private)

    @classmethod
    def empty(cls) -> Self:
        """Return a workspace with no tables, for problems that need no database."""
        from meadow_data.connectors.sqlite.connector import EmptyConnector

        opened = OpenSources((), ReadOptions(), (SourceReader(EmptyConnector(), "", ""),))
        return cls(opened, limits.QUERY_SECONDS, limits.CHECK_SECONDS, False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop any indexing, and disconnect. A file is held open only while it is being read."""
        self._indexes.forget()
        self._reader.close()

    def sibling(self, *, shows_profile: bool = True) -> Self:
        """Return a workspace that shares these sources and their index, but has its own views."""
        other = copy(self)
        other._start_views(shows_profile)
        return other

    @contextmanager
    def session(
        self, cancel: threading.Event | None = None, *, index_by: float | None = None
    ) -> Iterator[None]:
        """Keep the sources open across this thread's queries. Setting `cancel` stops them.

        `index_by` is a deadline in `time.monotonic()` seconds. After it, contexts and checks stop
        waiting for indexing, and use what is known so far.
        """
        with self._reader.session(cancel), waiting_until(index_by):
            yield

    # The sources

    @property
    def opened(self) -> OpenSources:
        return self._opened[0]

    @property
    def sources(self) -> tuple[str, ...]:
        """Return each source's path or URL, without any password."""
        return tuple(
            from_identity(source_id)[0] for batch in self.opened.known_as for source_id in batch
        )

    @property
    def source(self) -> str:
        """Return a string that identifies this set of sources, and holds no secret."""
        return " ".join(
            sorted({source_id for batch in self.opened.known_as for source_id in batch})
        )

    @property
    def name(self) -> str:
        """Return a short title for the open sources, to show to the user."""
        return title(self.opened.given)

    def add_source(self, source: str | os.PathLike[str], *more: str | os.PathLike[str]) -> None:
        """Open more sources. Existing views keep their meaning. Raises `SourceError`."""
        self.change_sources(self.opened.with_added([os.fspath(path) for path in (source, *more)]))

    def remove_source(self, name: str | os.PathLike[str]) -> None:
        """Close a source, given its path, URL or name. Views that read it fail until it is back."""
        self.change_sources(self.opened.without(os.fspath(name)))

    def change_sources(self, opened: OpenSources, *, keep_views: bool = False) -> dict[str, View]:
        """Switch to another set of sources, and close those that are no longer in it.

        Unless `keep_views` is true, views are rewritten to keep their meaning. Return the rewritten
        views, by name.
        """
        with self.session():
            old = self._reader.catalog
            changed: dict[str, View] = {}
            if not keep_views:
                changed = self.queries.composer.restated(old, Catalog.of(opened.readers))
        self._indexes.forget()
        self._opened[0] = opened
        self._reader.sources = opened.readers
        self.queries.forget_last_run()
        self.views.change(changed)
        for reader in set(old.sources) - set(opened.readers):
            reader.connector.close()
        return changed

    @property
    def rebinder(self) -> QueryRebinder:
        """Return a `QueryRebinder`, which rewrites queries for a subset of the open sources."""
        return QueryRebinder(self.opened, self._reader, self.queries.composer)

    @property
    def catalog(self) -> Catalog:
        return self._reader.catalog

    @property
    def schema(self) -> Schema:
        """Return the current tables. They are read again whenever a source has changed."""
        return self.catalog.schema

    @property
    def dialect(self) -> str:
        """Return the SQL dialect. With several sources, it is that of queries across sources."""
        return self._reader.dialect

    @property
    def engine(self) -> str:
        """Return the name of the database engine."""
        return self.catalog.engine

    @property
    def notes(self) -> list[str]:
        """Return notes on what was guessed, skipped or converted when the files were read."""
        return [unmarked(remark.text) for remark in self.schema.all_remarks()]

    # Queries and views

    def run(self, sql: str, *, max_rows: int = 10_000) -> Result:
        """Run one query and read no more than `max_rows` of it. Raises `QueryError`."""
        return self.queries.run(sql, max_rows=max_rows)

    def stream(self, sql: str) -> AbstractContextManager[RowStream]:
        """Run one query, to iterate over all its rows in constant memory."""
        return self.queries.stream(sql)

    def standalone(self, sql: str) -> str:
        """Return the query with the views that it uses inlined, so that any client can run it."""
        return self.queries.standalone(sql)

    def define_view(
        self, name: str, sql: str, description: str = "", *, columns: Sequence[str] | None = None
    ) -> View:
        """Return a draft view of the query, under the nearest free name. `views.put` shares it.

        Pass `columns` if the query has been run already, and it is not run again.
        """
        return self.queries.define_view(name, sql, description, columns=columns)

    # What is known about the data. Each waits for the indexing that it needs.

    def profile(self) -> list[TableProfile]:
        """Return the profile of every table: its row count and its columns' statistics."""
        return self.knowledge.profile()

    def joins(self, tables: Sequence[str] | None = None) -> list[Join]:
        """Return the declared foreign keys, and the joins inferred from names, types and values.

        With `tables`, no other table of a large server is read to find them.
        """
        return self.knowledge.joins(tables)

    def context(
        self,
        question: str,
        max_chars: int = 12_000,
        *,
        tables: Sequence[str] = (),
        masked: bool = True,
    ) -> Context:
        """Return the description of the data that a model needs for this question.

        `tables` come before all others. Unless `masked` is false, the description holds no secret
        or personal identifier.
        """
        return self.knowledge.context(question, max_chars, tables=tables, masked=masked)

    def check(self, sql: str, *, question: str | None = None) -> list[Finding]:
        """Return signs that the query's answer is wrong. A query that fails gives one warning."""
        return list(self.review(sql, question=question).findings)

    def review(
        self, sql: str, result: Result | None = None, *, question: str | Question | None = None
    ) -> Review:
        """Check the query. Return the findings, and the status of each check that applies.

        The query is run unless its `result` is given, or it was the last to be run. With a
        `question`, the query is also checked against that question.
        """
        return self.queries.review(sql, result, question=question)
