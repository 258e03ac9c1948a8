"""The profiles, joins, value index and context builders for one version of the sources.

The tables of files and small servers are *eager*: all are profiled up front. The tables of a larger
server or of a vast local source, and a server's views, are *lazy*: only statistics are read first.
Rows are then read from the few lazy tables that a question is about, which are its *focus*. A
question's context depends on nothing else, so earlier questions do not affect it.
"""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import TypeVar

from meadow_data.errors import QueryError
from meadow_data.knowledge.context.builder import ContextBuilder
from meadow_data.knowledge.context.rows import MOST_ROWS
from meadow_data.knowledge.context.searching import tables_holding
from meadow_data.knowledge.context.values import ValueIndex
from meadow_data.knowledge.definitions.applying import annotated, overruled
from meadow_data.knowledge.definitions.model import Definitions
from meadow_data.knowledge.grain import TableRoles, describe_grain, roles_of_table
from meadow_data.knowledge.jobs import Jobs, NotReady
from meadow_data.knowledge.joins.discover import JoinFinder, declared_joins
from meadow_data.knowledge.joins.model import Join, JoinGraph
from meadow_data.knowledge.joins.probing import Prober
from meadow_data.knowledge.notebook import Notebook
from meadow_data.knowledge.personal.masks import Masks
from meadow_data.knowledge.personal.scrubber import Scrubber
from meadow_data.knowledge.personal.tokens import Tokens
from meadow_data.knowledge.profile.library import Profiles
from meadow_data.knowledge.profile.model import TableProfile, with_tuples
from meadow_data.query.reader import Reader
from meadow_data.sql.schema import Row, Table

_FEW_TABLES = 12
_MANY_LOCAL_TABLES = 1_000
_TABLES_IN_FOCUS = 8
_VIEWS_IN_FOCUS = 2
_FOCUSED_RESULTS_KEPT = 48
_SECONDS_FOR_ROWS = 2.0

Focus = frozenset[str]
T = TypeVar("T")


class Index:
    """Learns about the sources in the background, and keeps the results.

    A method that waits for indexing raises `NotReady` when the caller's deadline passes.
    `builder` and `masked_in` instead make do with what is known by then.
    """

    def __init__(
        self, reader: Reader, private: bool, definitions: Definitions, scrubber: Scrubber
    ) -> None:
        catalog = reader.catalog
        self.catalog = catalog
        self.definitions = definitions
        self.schema = annotated(catalog.schema, definitions.notes)
        self._reader = reader
        self.private = private
        self.masks = Masks(
            self.schema, definitions.all_masks, scrubber, self._profile_in_time, reader.local.get
        )
        self._notebook = Notebook(catalog)
        self._profiles = Profiles(catalog, self._notebook, reader.query_timeout)
        self._jobs = Jobs(reader)
        self._roles: dict[str, TableRoles] = {}
        self._evictable_jobs: deque[object] = deque()
        self._large_sources = {
            source
            for source, snapshot in catalog.snapshots.items()
            if sum(not table.is_view for table in snapshot.schema.tables)
            > (_FEW_TABLES if source.connector.allowance.is_shared else _MANY_LOCAL_TABLES)
        }
        self._eager = [table for table in self.schema.tables if self._is_eager(table)]
        self._lazy = {t.name for t in self.schema.tables} - {t.name for t in self._eager}

    def _is_eager(self, table: Table) -> bool:
        source = self.catalog.home(table).source
        is_shared = source.connector.allowance.is_shared
        return source not in self._large_sources and not (is_shared and table.is_view)

    @property
    def progress(self) -> tuple[int, int] | None:
        """Return (tables profiled, tables to profile) during indexing, and otherwise None."""
        stages = ("known", ("joins", Focus()), ("context", Focus()))
        done = min(len(self._profiles.read), len(self._eager))
        return (done, len(self._eager)) if any(map(self._jobs.is_running, stages)) else None

    @cached_property
    def declared(self) -> JoinGraph:
        """The joins that are known without reading rows: foreign keys and the user's own joins."""
        return overruled(declared_joins(self.schema), self.definitions.joins, self.schema)

    def start(self) -> None:
        """Start indexing in the background, without waiting for it."""
        self._jobs.start(("context", Focus()), partial(self._build_context, Focus()))

    def stop(self) -> None:
        self._jobs.stop()

    def profile(self, table: Table) -> TableProfile:
        """Return the table's profile, reading its rows if that has not been done yet."""
        if table.name not in self._profiles.read:
            schema_table = self.schema.table(table.name) or table
            self._jobs.result(f"/{table.name}", lambda: self._profiles.learn([schema_table]))
        return self._profiles.read[table.name]

    def _profile_in_time(self, table: Table) -> TableProfile | None:
        """Return the profile, or None if the deadline passes or it is an unread lazy view."""
        if table.is_view and table.name in self._lazy:
            return self._profiles.read.get(table.name)
        with suppress(NotReady):
            return self.profile(table)
        return None

    def masked_in(self, table: Table) -> dict[str, str]:
        """Return the table's masked columns, each with its kind."""
        return self.masks.of_table(table, self._profile_in_time(table))

    def roles(self, table: Table) -> TableRoles:
        """Return the table's grain and the role of each of its columns."""
        if table.name not in self._roles:
            self._roles[table.name] = self._infer_roles(
                table.name, self.profile(table), self.declared
            )
        return self._roles[table.name]

    def _infer_roles(self, name: str, profile: TableProfile, graph: JoinGraph) -> TableRoles:
        table = self.schema[name]
        masked = self.masks.of_table(table, profile)
        return roles_of_table(table, profile, graph, masked, self.definitions, self.schema)

    def profiles(self) -> list[TableProfile]:
        """Return the profile of every table, reading even the lazy ones. This can be slow."""
        self._known_profiles()
        self._jobs.result("all", lambda: self._profiles.learn(self.schema.tables))
        return [self._profiles.read[table.name] for table in self.schema.tables]

    def known_profiles(self) -> list[TableProfile]:
        """Return a profile of every table. Those of lazy tables come from statistics alone."""
        return list(self._known_profiles().values())

    def is_profiled_up_front(self, name: str) -> bool:
        """Return whether the table is profiled up front, before any question needs it."""
        return name not in self._lazy

    def graph(self, about: Iterable[str] = ()) -> JoinGraph:
        """Return the join graph, after reading the rows of any lazy tables named in `about`."""
        return self._run_stage("graph", self._focus(about), self._build_graph)

    def _build_graph(self, focus: Focus) -> JoinGraph:
        discovered = self._run_stage("joins", focus, self._find_joins)
        return overruled(discovered, self.definitions.joins, self.schema)

    def values(self, about: Iterable[str] = ()) -> ValueIndex:
        """Return the index of stored values, including those of any lazy tables in `about`."""
        return self._run_stage("values", self._focus(about), self._index_values)

    def builder(self, question: str, first: Sequence[str], with_profiles: bool) -> ContextBuilder:
        """Return a context builder that has the profiles of the tables that the question needs.

        If `with_profiles` is false or the deadline passes, return the best one that is ready. At
        worst that knows only the schema and the declared keys.
        """
        best = None
        with suppress(NotReady):
            if with_profiles:
                best = self._run_stage("context", Focus(), self._build_context)
            if best and self._lazy:
                choose = partial(self._choose_focus, question, first, best)
                focus = self._run_stage((question, *first), Focus(), lambda _: choose())
                best = self._run_stage("context", focus, self._build_context)
        return best or self._bare_builder

    def _focus(self, names: Iterable[str]) -> Focus:
        """Return those of the named tables that are lazy."""
        return Focus(self._lazy.intersection(names))

    def _run_stage(self, stage: object, focus: Focus, work: Callable[[Focus], T]) -> T:
        """Return `work(focus)`, run as a job. Of results for single questions, few are kept."""
        name = (stage, focus)
        is_for_one_question = focus or not isinstance(stage, str)
        if is_for_one_question and name not in self._evictable_jobs:
            self._evictable_jobs.append(name)
            if len(self._evictable_jobs) > _FOCUSED_RESULTS_KEPT:
                self._jobs.forget(self._evictable_jobs.popleft())
        return self._jobs.result(name, partial(work, focus))

    def _choose_focus(self, question: str, first: Sequence[str], base: ContextBuilder) -> Focus:
        """Return the lazy tables whose rows are worth reading for this question."""
        likely = [
            self.schema[name] for name in base.likeliest(question, first) if name in self._lazy
        ]
        views = [table.name for table in likely[:_TABLES_IN_FOCUS] if table.is_view]
        names = [table.name for table in likely if not table.is_view][:_TABLES_IN_FOCUS]
        for view in views[:_VIEWS_IN_FOCUS]:
            names.append(view)
            if self.profile(self.schema[view]).problem:
                break  # Where one is slow, others are too.
        # A value that the question names is often in a table that these refer to.
        parents = (join.to_table for join in self.declared.joins if join.table in names)
        homes = ((name, self.catalog.home(self.schema[name]).source) for name in [*parents])
        names += [name for name, source in homes if not source.connector.allowance.is_shared]
        names = [name for name in dict.fromkeys(names) if name in self._lazy]
        if self._large_sources and (words := self.values(names).unexplained(question)):
            unread = {
                name: profile
                for name, profile in self._known_profiles().items()
                if name in self._lazy and name not in names
            }
            for source in self.catalog.sources:
                if source in self._large_sources:
                    names += tables_holding(words, source, unread, self.catalog, self._notebook)
        return Focus(names)

    def _known_profiles(self, focus: Focus = frozenset()) -> dict[str, TableProfile]:
        read = {name: self.profile(self.schema[name]) for name in sorted(focus)}
        return self._jobs.result("known", self._learn_up_front) | read

    def _learn_up_front(self) -> dict[str, TableProfile]:
        self._profiles.learn(self._eager)
        known = {table.name: self._profiles.read[table.name] for table in self._eager}
        for source in self.catalog.sources:
            lazy = [self.schema[name] for name in self._lazy]
            in_source = [table for table in lazy if self.catalog.home(table).source is source]
            if in_source:
                known |= self._profiles.estimate(source, in_source)
        return {table.name: known[table.name] for table in self.schema.tables}

    def _index_values(self, focus: Focus) -> ValueIndex:
        if not focus:
            return ValueIndex(self._known_profiles().values())
        known = self._known_profiles(focus)
        return ValueIndex((known[name] for name in sorted(focus)), base=self.values())

    def _find_joins(self, focus: Focus) -> list[Join]:
        profiles = self._known_profiles(focus)
        if focus and not self._large_sources:
            # Only views are left, and they take no part in joins.
            return self._run_stage("joins", Focus(), self._find_joins)
        has_read_all = self._lazy <= focus or not self._large_sources
        spared = {} if has_read_all else dict.fromkeys(self._large_sources, bool(focus))
        if focus and not has_read_all:
            base = self._run_stage("joins", Focus(), self._find_joins)
            others = [join for join in base if join.table not in focus]
            with Prober(self._reader, self.catalog, self._notebook, spared) as prober:
                return [*self._finder.find(profiles, prober, focus), *others]
        page = self._notebook.page_of_all(f"joins {len(focus)}" if focus else "joins")
        for text in self._notebook.read(page).values():
            with suppress(ValueError, TypeError, AttributeError):
                return [Join(**with_tuples(fields)) for fields in json.loads(text)]
        with Prober(self._reader, self.catalog, self._notebook, spared) as prober:
            joins = self._finder.find(profiles, prober)
        if not any(profiles[t.name].problem for t in self._eager if not t.is_view):
            self._notebook.write({page: json.dumps([vars(join) for join in joins])})
        return joins

    @cached_property
    def _finder(self) -> JoinFinder:
        return JoinFinder(self.schema)

    @cached_property
    def _bare_builder(self) -> ContextBuilder:
        return self._new_builder({}, self.declared, ValueIndex(()))

    def _build_context(self, focus: Focus) -> ContextBuilder:
        return self._new_builder(self._known_profiles(focus), self.graph(focus), self.values(focus))

    def _new_builder(
        self, profiles: dict[str, TableProfile], graph: JoinGraph, values: ValueIndex
    ) -> ContextBuilder:
        read_rows = self._first_rows if profiles and not self.private else None

        @cache
        def grain_remark(name: str) -> str:
            roles = self._infer_roles(name, profiles.get(name) or TableProfile(name, None), graph)
            return describe_grain(self.schema[name], roles, graph)

        return ContextBuilder(
            self.catalog,
            self.schema,
            profiles,
            graph,
            values,
            self.private,
            self.masks,
            read_rows,
            grain_remark,
        )

    def _first_rows(self, table: Table) -> list[Row]:
        """Return a table's first rows. A view gives none, since even a few may take long."""
        if table.is_view:
            return []
        sql = f"SELECT * FROM {table.sql_name} LIMIT {MOST_ROWS + 1}"
        with suppress(QueryError):
            return self._reader.read(sql, table.dialect, MOST_ROWS + 1, _SECONDS_FOR_ROWS).rows
        return []


class Indexes:
    """Keeps the latest `Index`, and replaces it when the sources or the definitions change."""

    def __init__(self, reader: Reader, private: bool) -> None:
        self._reader = reader
        self._private = private
        self.read_definitions: Callable[[], Definitions] = Definitions
        self._scrubber = Scrubber(Tokens())
        self._latest: Index | None = None
        self._masks_stated = Definitions.masks
        self._lock = threading.Lock()

    @property
    def progress(self) -> tuple[int, int] | None:
        """Return (tables profiled, tables to profile) during indexing, and otherwise None."""
        latest = self._latest
        return latest.progress if latest else None

    def current(self) -> Index:
        """Return the index of the sources and definitions as they are now, creating it if stale."""
        catalog = self._reader.catalog
        definitions = self.read_definitions()
        with self._lock:
            index = self._latest
            built_from = index and (index.catalog.version, index.catalog.sources, index.definitions)
            if index is None or built_from != (catalog.version, catalog.sources, definitions):
                self.forget()
                if definitions.all_masks != self._masks_stated:
                    self._scrubber = Scrubber(self._scrubber.tokens)
                    self._masks_stated = definitions.all_masks
                index = Index(self._reader, self._private, definitions, self._scrubber)
                self._latest = index
            return index

    def forget(self) -> None:
        """Stop and drop the latest index, so that the next call of `current` makes a new one."""
        index = self._latest
        self._latest = None
        if index:
            index.stop()
