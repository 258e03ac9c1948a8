"""All that is learnt about one version of a source: built in the background, and cached."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, TypeVar

from meadow_data.knowledge.context.builder import ContextBuilder
from meadow_data.knowledge.joins.discover import declared_joins, discover_joins
from meadow_data.knowledge.joins.model import Join, JoinGraph
from meadow_data.knowledge.profile.compute import profile_table
from meadow_data.knowledge.profile.model import TableProfile, with_tuples
from meadow_data.query.reader import Reader, current_cancel
from meadow_data.sql.schema import Table
from meadow_data.support.background import in_background, wait_for
from meadow_data.support.disk_store import DiskStore

FORMAT_VERSION = 3

_STOP_SECONDS = 1.0
_VALUES_IN_ALL = 1_000_000
_VALUES_A_COLUMN = (200, 10_000)

T = TypeVar("T")

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class NotReady(Exception):
    """The caller's patience ran out before the indexing was done."""


@contextmanager
def waiting_until(deadline: float | None) -> Iterator[None]:
    """In this thread, wait for indexing no later than this `time.monotonic()`."""
    token = _deadline.set(deadline or _deadline.get())
    try:
        yield
    finally:
        _deadline.reset(token)


class Index:
    def __init__(self, reader: Reader, source: str, private: bool) -> None:
        self.version, self.schema, _ = reader.catalogue.current()
        self._eager = self.schema.tables[: reader.connector.allowance.tables]
        self._reader = reader
        self._source = source
        self._private = private
        self._store = DiskStore(f"profiles-v{FORMAT_VERSION}", megabytes=1024)
        self._profiles: dict[str, TableProfile] = {}
        self._jobs: dict[str, Future[Any]] = {}
        self._lock = threading.Lock()
        self._stop = threading.Event()

    @property
    def progress(self) -> tuple[int, int] | None:
        """Tables done and their number, while the whole source is being indexed."""
        busy = any(not job.done() for name, job in list(self._jobs.items()) if name[0] != "/")
        return (len(self._profiles), len(self._eager)) if busy else None

    @cached_property
    def declared(self) -> JoinGraph:
        return JoinGraph(declared_joins(self.schema))

    def start(self) -> None:
        self._job("context", self._build_context)

    def stop(self) -> None:
        self._stop.set()
        wait(list(self._jobs.values()), _STOP_SECONDS)

    def profile(self, table: Table) -> TableProfile:
        """Raises `NotReady`, as do `profiles` and `graph`."""
        if table.name not in self._profiles:
            self._await(self._job(f"/{table.name}", lambda: self._profile_all([table])))
        return self._profiles[table.name]

    def profiles(self) -> list[TableProfile]:
        self._await(self._job("profiles", lambda: self._profile_all(self._eager)))
        problem = f"only the first {len(self._eager)} tables of this source are profiled unasked"
        return [self._profiles[table.name] for table in self._eager] + [
            TableProfile(table.name, None, problem=problem)
            for table in self.schema.tables[len(self._eager) :]
        ]

    def graph(self) -> JoinGraph:
        return self._await(self._job("joins", self._find_joins))

    def builder(self, with_profiles: bool = True) -> ContextBuilder:
        """Without them, or if time runs out, one that knows the schema and the declared keys."""
        if with_profiles:
            with suppress(NotReady):
                return self._await(self._job("context", self._build_context))
        return self._bare_builder

    @cached_property
    def _bare_builder(self) -> ContextBuilder:
        return self._new_builder({}, self.declared)

    def _build_context(self) -> ContextBuilder:
        graph = self.graph()
        return self._new_builder({p.name: p for p in self.profiles()}, graph)

    def _new_builder(self, profiles: dict[str, TableProfile], graph: JoinGraph) -> ContextBuilder:
        engine = self._reader.connector.engine
        return ContextBuilder(self.schema, engine, profiles, graph, self._private)

    def _find_joins(self) -> JoinGraph:
        profiles = {profile.name: profile for profile in self.profiles()}
        for text in self._load(["joins"]).values():
            with suppress(ValueError, TypeError, AttributeError):
                return JoinGraph(Join(**with_tuples(fields)) for fields in json.loads(text))
        joins = discover_joins(self.schema, profiles, self._reader)
        if not any(profiles[t.name].problem for t in self._eager if not t.is_view):
            self._save({"joins": json.dumps([vars(join) for join in joins])})
        return JoinGraph(joins)

    def _profile_all(self, tables: Sequence[Table]) -> None:
        for text in self._load(
            [f"/{t.name}" for t in tables if t.name not in self._profiles]
        ).values():
            with suppress(ValueError, TypeError, AttributeError):
                profile = TableProfile.from_json(text)
                self._profiles[profile.name] = profile
        columns = sum(len(table.columns) for table in self.schema.tables)
        fewest, most = _VALUES_A_COLUMN
        kept = max(fewest, min(most, _VALUES_IN_ALL // max(columns, 1)))
        fresh = {}
        try:
            for table in tables:
                if table.name not in self._profiles:
                    profile = self._profiles[table.name] = profile_table(table, self._reader, kept)
                    if not profile.problem:
                        fresh[f"/{table.name}"] = profile.to_json()
        finally:
            self._save(fresh)  # Work cut short is not done again next time.

    # One entry for each table of each source, so that a new version replaces the old.

    def _load(self, names: list[str]) -> dict[str, str]:
        keys = {f"{self._source}\n{name}": self._stamp(name) for name in names}
        stored = self._store.get(keys).items()
        return {key: t.removeprefix(keys[key]) for key, t in stored if t.startswith(keys[key])}

    def _save(self, texts: dict[str, str]) -> None:
        # Not `reader.version`, which might read a changed file again only to say so.
        if texts and self._reader.connector.version() in (None, self.version):
            self._store.put(
                {f"{self._source}\n{name}": self._stamp(name) + t for name, t in texts.items()}
            )

    def _stamp(self, name: str) -> str:
        table = self.schema.table(name[1:]) if name[0] == "/" else None
        return f"{table.stamp if table and table.stamp else self.version}\n"

    def _job(self, name: str, work: Callable[[], T]) -> Future[T]:
        """Start the work, unless it has begun already and not failed."""

        def stoppable() -> T:
            with self._reader.session(self._stop):
                return work()

        with self._lock:
            job = self._jobs.get(name)
            if job is None or (job.done() and job.exception()):
                job = self._jobs[name] = in_background(stoppable)
            return job

    def _await(self, job: Future[T]) -> T:
        def give_up_when_due() -> None:
            if (deadline := _deadline.get()) is not None and time.monotonic() >= deadline:
                raise NotReady

        return wait_for(job, current_cancel(), give_up_when_due)


class Indexes:
    """Gives the index of the source as it is now."""

    def __init__(self, reader: Reader, source: str, private: bool) -> None:
        self._reader = reader
        self._new = partial(Index, reader, source, private)
        self._latest: Index | None = None
        self._lock = threading.Lock()

    @property
    def progress(self) -> tuple[int, int] | None:
        latest = self._latest
        return latest.progress if latest else None

    def current(self) -> Index:
        version = self._reader.version
        with self._lock:
            index = self._latest
            if index is None or index.version != version:
                self.forget()
                index = self._latest = self._new()
            return index

    def forget(self) -> None:
        self._reader.local.drop_copies()
        index, self._latest = self._latest, None
        if index:
            index.stop()
