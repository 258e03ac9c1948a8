"""A workspace's memory, merged from the files of its sources and of combinations of them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.entry import FORMAT_VERSION, Entry
from meadow_agents.memory.file import EMPTY, Contents, Named, latest, parse, updated
from meadow_agents.memory.store import Memory
from meadow_agents.memory.successors import header_of, inherited_metrics
from meadow_data import MeadowError, Workspace
from meadow_data.common import data_folder, digest
from meadow_data.knowledge import Definitions, Metric, StatedJoin
from meadow_data.samples import DEFINITIONS
from meadow_data.sources import from_identity, title

_MOST_SOURCES_TO_COMBINE = 8

Sources = tuple[str, ...]
"""The identities of some sources."""


class SourcesMemory(Memory):
    """The merged memory of the open sources. It follows as they are opened and closed.

    An answer is stored with the sources that it reads, and a rule with those whose tables it names.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(usual_file(workspace))
        self._workspace = workspace
        self._files: dict[Path, Memory] = {}
        self._rebound: dict[tuple[str, Sources, Entry], Entry | None] = {}
        self._inherited: dict[str, list[Named]] = {}

    @property
    def path(self) -> Path:
        return self._memory_of(self._open_sources).path

    @property
    def paths(self) -> list[Path]:
        return [memory.path for _, memory in self._stored_memories()] or [self.path]

    @property
    def _open_sources(self) -> Sources:
        return tuple(source for batch in self._workspace.opened.known_as for source in batch)

    @property
    def _has_several_sources(self) -> bool:
        return len(self._open_sources) > 1

    def export(self) -> str:
        """Return the memory as the text of one file."""
        if self._has_several_sources:
            return updated(EMPTY, self.contents)
        return self._memory_of(self._open_sources).export()

    def rewrite(self, before: str, after: str) -> None:
        """Save `after`, the user's edit of `export()`, unless that is no longer `before`."""
        if not self._has_several_sources:
            self._memory_of(self._open_sources).rewrite(before, after)
            self._record_headers()
        elif self.export() != before:
            raise MeadowError("The memory was changed during the edit. Edit it again.")
        else:
            wanted = parse(after, "The edited text")
            self.change(lambda _: wanted)

    @property
    def contents(self) -> Contents:
        """Return the merged contents, with tables called by their names in this workspace."""
        if not self._has_several_sources:
            return self._memory_of(self._open_sources).contents
        files = list(self._stored_memories())
        parts = [(sources, memory.contents) for sources, memory in files]
        entries: dict[str, Entry] = {}
        for sources, part in parts:
            for stored in part.entries:
                if entry := self._rebind(stored, sources):
                    entries[entry.id] = entry
        rules = dict.fromkeys(rule for _, part in parts for rule in part.rules)
        return Contents(tuple(rules), tuple(entries.values()), (), self._merged_definitions(files))

    @property
    def definitions(self) -> Definitions:
        """Return the user's definitions, which override a sample's and an earlier file's.

        This does not use `contents`, since rebinding its answers needs the definitions first.
        """
        bundled = [
            ((source,), self._files.setdefault(DEFINITIONS[source], Memory(DEFINITIONS[source])))
            for source in self._open_sources
            if source in DEFINITIONS
        ]
        parts = [*bundled, *self._stored_memories()]
        rules = tuple(rule for _, memory in parts for rule in memory.rules)
        defined = (*self._inherited_metrics(), *self._merged_definitions(parts))
        return Contents(rules, defined=defined).definitions

    def _inherited_metrics(self) -> list[Named]:
        """Return the metrics of other files with the same headers. The latest to change wins."""
        workspace = self._workspace
        if workspace.source not in self._inherited:
            metrics = self._inherited[workspace.source] = []
            has_files = any(table.origin for table in workspace.schema.tables)
            for memory in map(Memory, reversed(usual_files()) if has_files else ()):
                with suppress(MeadowError):
                    if "[headers]" in memory.export() and memory.path not in self.paths:
                        metrics += inherited_metrics(memory.contents, workspace)
        return self._inherited[workspace.source]

    def _record_headers(self) -> None:
        """Store the header of each file's table that has a metric, beside that metric."""
        for sources, memory in self._stored_memories():
            headers = {}
            for metric in {one.table: one for one in memory.definitions.metrics}.values():
                current = self._with_current_names(metric, sources)
                table = isinstance(current, Metric) and self._workspace.schema.table(current.table)
                if table and table.origin:
                    headers[metric.table] = header_of(table)
            if headers != dict(memory.contents.headers):
                memory.change(partial(replace, headers=tuple(headers.items())))

    def _merged_definitions(self, parts: Iterable[tuple[Sources, Memory]]) -> tuple[Named, ...]:
        items = (
            self._with_current_names(named, sources)
            for sources, memory in parts
            for named in memory.contents.defined
        )
        return latest(filter(None, items))

    def _with_current_names(self, named: Named, sources: Sources) -> Named | None:
        """Return the definition with its tables' names in this workspace.

        An analysis applies only to exactly its own sources, so with others return None.
        """
        if set(sources) == set(self._open_sources):
            return named
        if isinstance(named, Analysis):
            return None
        return named.with_tables(
            partial(self._workspace.rebinder.table_from_sources, known_as=sources)
        )

    def _store_definition(self, named: Named) -> None:
        """Store the definition in the file of the sources that hold its tables."""
        workspace = self._workspace
        if isinstance(named, Analysis):
            self._memory_of(self._open_sources).define(named)
            return
        names = [named.table]
        if isinstance(named, StatedJoin):
            names.append(named.to_table)
        tables = filter(None, map(workspace.schema.table, names))
        sources = workspace.opened.holding([workspace.catalog.home(table) for table in tables])
        stored_name = partial(workspace.rebinder.table_from_sources, known_as=sources, back=True)
        self._memory_of(sources).define(named.with_tables(stored_name))

    def change(self, change: Callable[[Contents], Contents]) -> None:
        """Apply `change` to the merged contents, and write each difference to its sources' file."""
        if self._has_several_sources:
            self._change_each(change)
        else:
            self._memory_of(self._open_sources).change(change)
        self._record_headers()

    def _change_each(self, change: Callable[[Contents], Contents]) -> None:
        current = self.contents
        wanted = change(current)
        new_entries = [
            entry.migrated(self._workspace)
            for entry in wanted.entries
            if entry not in current.entries
        ]
        homes = [self._workspace.rebinder.to_own_sources(entry.sql) for entry in new_entries]
        for entry, (sources, sql) in zip(new_entries, homes, strict=True):
            self._memory_of(sources).remember(replace(entry, sql=sql))
        for rule in wanted.rules:
            if rule not in current.rules:
                self._memory_of(self._workspace.rebinder.sources_named_in(rule)).add_rule(rule)
        removed_definitions = set(current.defined) - set(wanted.defined)
        for sources, memory in self._stored_memories():
            for named in memory.contents.defined:
                if self._with_current_names(named, sources) in removed_definitions:
                    memory.undefine(named)
        for named in wanted.defined:
            if named not in current.defined:
                self._store_definition(named)
        sources_by_id = {
            entry.id: set(sources) for entry, (sources, _) in zip(new_entries, homes, strict=True)
        }
        removed_ids = {entry.id for entry in current.entries} - {
            entry.id for entry in wanted.entries
        }
        for sources, memory in self._stored_memories():
            # An old answer that is stored for more of the sources would hide the new one.
            hiding_ids = {
                entry_id
                for entry_id, home in sources_by_id.items()
                if set(sources) != home and len(sources) >= len(home)
            }
            _drop(memory, set(current.rules) - set(wanted.rules), removed_ids | hiding_ids)

    def _stored_memories(self) -> Iterator[tuple[Sources, Memory]]:
        """Yield each combination of the open sources that has a file, the smallest first."""
        all_sources = self._open_sources
        stored = _files_by_digest()
        sizes = (
            range(1, len(all_sources) + 1) if len(all_sources) <= _MOST_SOURCES_TO_COMBINE else [1]
        )
        subsets = [subset for size in sizes for subset in combinations(all_sources, size)]
        for sources in dict.fromkeys([*subsets, *self._workspace.opened.known_as, all_sources]):
            for path in stored.get(_digest(sources), ()):
                yield sources, self._files.setdefault(path, Memory(path))

    def _memory_of(self, sources: Sources) -> Memory:
        path = _file_of(sources)
        return self._files.setdefault(path, Memory(path))

    def _rebind(self, entry: Entry, sources: Sources) -> Entry | None:
        """Return the entry with its SQL rewritten for the open sources, or None if that fails."""
        key = (self._workspace.source, sources, entry)
        if key not in self._rebound:
            self._rebound[key] = None
            with suppress(MeadowError):
                rebinder = self._workspace.rebinder
                sql = rebinder.from_sources(entry.sql, sources)
                if entry.format < FORMAT_VERSION:
                    sql = rebinder.migrated(sql, rebinder.are_several(sources))
                self._rebound[key] = replace(entry, sql=sql, format=FORMAT_VERSION)
        return self._rebound[key]


def _drop(memory: Memory, rules: set[str], ids: set[str]) -> None:
    def without(current: Contents) -> Contents:
        entries = tuple(entry for entry in current.entries if entry.id not in ids)
        return replace(
            current,
            rules=tuple(rule for rule in current.rules if rule not in rules),
            entries=entries,
        )

    if without(memory.contents) != memory.contents:
        memory.change(without)


def _digest(sources: Sequence[str]) -> str:
    return digest(" ".join(sorted(sources)), 12)


def _files_by_digest() -> dict[str, list[Path]]:
    """Return the memory files, grouped by the digest of their sources.

    The same sources, given in another order, have had another file name.
    """
    files: dict[str, list[Path]] = {}
    for path in sorted((data_folder() / "memory").glob("*-*.toml")):
        files.setdefault(path.stem.rpartition("-")[2], []).append(path)
    return files


def _file_of(sources: Sources) -> Path:
    stem = re.sub(r"[^\w-]+", "_", title([from_identity(source)[0] for source in sources]))[:40]
    default = data_folder() / "memory" / f"{stem}-{_digest(sources)}.toml"
    return (
        default
        if default.exists()
        else next(iter(_files_by_digest().get(_digest(sources), ())), default)
    )


def usual_files() -> list[Path]:
    """Return the default memory files of all sources, the last to be changed first."""
    files = (path for paths in _files_by_digest().values() for path in paths)
    return sorted(files, key=lambda path: -path.stat().st_mtime)


def usual_file(workspace: Workspace) -> Path:
    """Return the path of the default memory file for the workspace's sources."""
    return _file_of(tuple(source for batch in workspace.opened.known_as for source in batch))


def memory_at(workspace: Workspace, file: str | os.PathLike[str] | None) -> Memory:
    """Return the memory in `file`, or else the sources' own, attached to the workspace."""
    return taught(workspace, Memory(file) if file else SourcesMemory(workspace))


def taught(workspace: Workspace, memory: Memory) -> Memory:
    """Make the workspace use the memory's definitions from now on, and return the memory."""
    last_read = Definitions()

    def read() -> Definitions:
        nonlocal last_read
        with suppress(MeadowError):  # Whoever next reads the rules reports a damaged file.
            last_read = memory.definitions
        return last_read

    workspace.knowledge.use_definitions(read)
    return memory


def open_memory(workspace: Workspace, choice: bool | str | os.PathLike[str]) -> Memory | None:
    """Open the memory and attach it to the workspace, or return None if there is to be none.

    `choice` is a file, True for the sources' default files, or False for no memory. Raises
    `MeadowError` at once if a file cannot be read.
    """
    if choice is False or (choice is True and not workspace.source):
        return None
    memory = memory_at(workspace, None if choice is True else choice)
    try:
        _ = memory.rules
    except MeadowError as error:
        raise MeadowError(f"{error} Correct the file, or pass --no-memory.") from None
    return memory
