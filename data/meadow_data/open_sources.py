"""The set of open sources of a workspace: files, database files and servers.

Sources that were opened together form a batch. Files of one batch may be combined into one table. A
later batch never renames an earlier one's tables, so the same batches always give the same names.

A source's identity, also called `known_as`, is its absolute URI or its URL without secrets.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from meadow_data.common.address import Address
from meadow_data.connectors.base import Connector
from meadow_data.connectors.database_file import connect_database
from meadow_data.errors import MeadowError, SourceError
from meadow_data.files.finding import find
from meadow_data.files.options import ReadOptions, Settled
from meadow_data.open import connect_server, require_plausible
from meadow_data.query.catalog import Catalog, Home
from meadow_data.query.source_reader import FILES, SourceReader
from meadow_data.sources import (
    as_path,
    from_identity,
    identity,
    includes,
    is_download,
    is_server,
    title,
)
from meadow_data.sql.schema import Remark

if TYPE_CHECKING:
    from meadow_data.files.connector import FilesConnector
    from meadow_data.files.raw_sheet import RawSheet
    from meadow_data.files.settling import NoteAnswer

Batches = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, repr=False)
class OpenSources:
    """An immutable set of open sources. Each method that changes it returns a new set."""

    batches: Batches
    """The paths and URLs as the user gave them, so a URL may hold a password."""
    options: ReadOptions
    readers: tuple[SourceReader, ...]
    missing: tuple[str, ...] = ()
    """The identities of the sources that could not be opened."""
    _subsets: dict[frozenset[str], tuple[SourceReader, ...]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        sources: Sequence[str | os.PathLike[str]],
        read_options: Mapping[str, str | Sequence[str]],
        private: bool,
        settled: tuple[Settled, ...] = (),
    ) -> "OpenSources":
        """Open these paths and URLs as one batch, ignoring duplicates. Raises `SourceError`."""
        options = replace(ReadOptions.of(read_options), is_private=private, settled=settled)
        texts = [os.fspath(source) for source in sources]
        batch = tuple({identity([text]): text for text in texts}.values())
        return cls((), options, ()).reopened((batch,), options)

    @property
    def given(self) -> list[str]:
        """Return every source's path or URL as the user gave it."""
        return [source for batch in self.batches for source in batch]

    @cached_property
    def known_as(self) -> Batches:
        """Return the batches as identities, which can be stored and opened from any folder."""
        return tuple(tuple(identity([source]) for source in batch) for batch in self.batches)

    def with_added(self, sources: Sequence[str]) -> "OpenSources":
        """Return a set that also has these sources, as a new batch.

        A source that was missing is tried again in its old batch. Raises `SourceError` if a source
        is already open or cannot be opened.
        """
        current = [source_id for batch in self.known_as for source_id in batch]
        added = {identity([source]): source for source in sources}
        for source_id, source in added.items():
            is_in_a_folder = not is_server(source) and includes(" ".join(current), as_path(source))
            if source_id not in self.missing and (source_id in current or is_in_a_folder):
                raise SourceError(f"{title([source])} is open already.")
        batches = []
        for source_ids, batch in zip(self.known_as, self.batches, strict=True):
            pairs = zip(source_ids, batch, strict=True)
            batches.append(tuple(added.get(source_id, source) for source_id, source in pairs))
        new_batch = tuple(source for source_id, source in added.items() if source_id not in current)
        may_lack = [source_id for source_id in self.missing if source_id not in added]
        return self.reopened((*batches, new_batch), self.options, may_lack)

    def without(self, name: str) -> "OpenSources":
        """Return a set without the named source. Raises `SourceError` if it is the only one."""
        removed = self.named(name)
        batches = tuple(
            tuple(source for source in batch if source != removed) for batch in self.batches
        )
        if not any(batches):
            raise SourceError(f"{title([removed])} is the only source. Open another first.")
        return self.reopened(batches, self.options, self.missing)

    def named(self, name: str) -> str:
        """Return the source with this path, URL or title.

        Raises `SourceError` unless exactly one matches.
        """
        exact = [source for source in self.given if identity([source]) == identity([name])]
        by_title = [source for source in self.given if _has_title(source, name)]
        match exact or by_title:
            case [source]:
                return source
            case matches:
                listed = ", ".join(from_identity(identity(matches or self.given)))
                problem = "Several sources are" if matches else "No open source is"
                raise SourceError(f"{problem} called {title([name])}. Give one of: {listed}.")

    def catalog_of(self, known_as: Sequence[str]) -> Catalog:
        """Return the catalog as it would be if only the sources with these identities were open."""
        wanted = frozenset(known_as)
        if wanted >= {identity([source]) for source in self.given}:
            return Catalog.of(self.readers)
        if wanted not in self._subsets:
            batch = tuple(source for source in self.given if identity([source]) in wanted)
            self._subsets[wanted] = self.reopened((batch,), self.options).readers
        return Catalog.of(self._subsets[wanted])

    def holding(self, homes: Sequence[Home]) -> tuple[str, ...]:
        """Return the identities of the sources that hold these tables.

        If there are none, return the first database, or else the first source.
        """
        all_ids = [source_id for batch in self.known_as for source_id in batch]
        holders: set[str] = set()
        for source, table in homes:
            reader_ids = source.known_as.split()
            file = Path(table.origin.split("\n")[0]) if table.origin else as_path(reader_ids[0])
            was_opened_directly = not table.origin and source.known_as in all_ids
            if was_opened_directly:
                holders.update(reader_ids)
            else:
                containing = [source_id for source_id in all_ids if includes(source_id, file)]
                holders.update(containing or reader_ids)
        databases = [
            reader.known_as
            for reader in self.readers
            if not reader.is_files and reader.known_as in all_ids
        ]
        in_order = tuple(source_id for source_id in all_ids if source_id in holders)
        return in_order or (*databases, *all_ids)[:1]

    def settled_with(
        self, home: Home, remark: Remark | None, verdict: "NoteAnswer"
    ) -> tuple[Settled, ...]:
        """Return the saved answers about files, with this answer to a table's note added.

        It replaces the record for the same header. If it sets the header row, it also replaces the
        table's earlier records.
        """
        files = dict(self._file_connectors())[home.source]
        record = files.settle(home.table, remark, verdict)
        moves_header = any(choice.option == "header_row" for choice in verdict.choices)
        kept = []
        for saved in self.options.settled:
            if saved.header == record.header:
                continue
            if moves_header and saved in files.settled_on(home.table):
                continue
            kept.append(saved)
        return (*kept, record)

    def raw_sheet(self, home: Home) -> "RawSheet | None":
        """Return the sheet that a table was read from, or None if it is not from one."""
        files = dict(self._file_connectors()).get(home.source)
        return files.raw_sheet(home.table) if files else None

    def settled_on(self, home: Home) -> list[Settled]:
        """Return the saved answers that apply to the tables of a file's sheet."""
        return dict(self._file_connectors())[home.source].settled_on(home.table)

    def settled_here(self) -> list[Settled]:
        """Return the user's saved answers that apply to the open files."""
        return [
            *dict.fromkeys(saved for _, files in self._file_connectors() for saved in files.settled)
        ]

    def with_settled(self, settled: tuple[Settled, ...]) -> "OpenSources":
        """Return the same sources, read again with these saved answers about files."""
        return self.reopened(self.batches, replace(self.options, settled=settled), self.missing)

    def _file_connectors(self) -> Iterator[tuple[SourceReader, "FilesConnector"]]:
        from meadow_data.files.connector import FilesConnector

        for reader in self.readers:
            if isinstance(reader.connector, FilesConnector):
                yield reader, reader.connector

    def reopened(
        self, batches: Batches, options: ReadOptions, may_lack: Sequence[str] = ()
    ) -> "OpenSources":
        """Open these batches and return them as a new set. Open databases keep their connections.

        `may_lack` holds the identities of sources that are allowed to fail. They get a stand-in and
        are listed in `missing`. Any other failure raises `SourceError`.
        """
        reusable = {
            reader.known_as: reader
            for reader in self.readers
            if not reader.is_files and reader.known_as not in self.missing
        }
        batches = tuple(filter(None, batches))
        missing: list[str] = []
        readers: dict[str, SourceReader] = {}
        batches_with_files = sum(not all(map(is_server, batch)) for batch in batches)
        try:
            for batch in batches:
                try:
                    batch_options = replace(options, names_all_files=batches_with_files == 1)
                    opened = [*_open_batch(batch, batch_options, [*readers.values()], reusable)]
                except SourceError as error:
                    if not {identity([source]) for source in batch} <= set(may_lack):
                        raise
                    opened = [_stand_in(source, error) for source in batch]
                    missing += [reader.known_as for reader in opened]
                readers |= {f"{reader.known_as} {reader.is_files}": reader for reader in opened}
        except BaseException:
            for reader in set(readers.values()) - set(self.readers):
                reader.connector.close()
            raise
        return OpenSources(batches, options, tuple(readers.values()), tuple(missing))


def _has_title(source: str, name: str) -> bool:
    """Return whether `name` is the source's title, with or without its extension."""
    source_title = title([source])
    return name.lower() in (source_title.lower(), Path(source_title).stem.lower())


def _open_batch(
    batch: Sequence[str],
    options: ReadOptions,
    earlier: Sequence[SourceReader],
    reusable: dict[str, SourceReader],
) -> Iterator[SourceReader]:
    """Yield a reader for each database in the batch, then one for all its other files."""
    databases = []

    def add_database(source: str, name: str, connect: Callable[[], Connector]) -> None:
        known_as = identity([source])
        name = f"{name}_db" if name.lower() == FILES else name
        databases.append(reusable.get(known_as) or SourceReader(connect(), known_as, name))

    for url in filter(is_server, batch):
        address = Address.parse(url)
        name = Path(address.path[-1]).stem if address.path else address.scheme
        add_database(url, name, partial(connect_server, address))
    for url in filter(is_download, batch):
        from meadow_data.files.downloading import download

        download(url)
    sources_by_path = {as_path(source): source for source in batch if not is_server(source)}
    require_plausible([*sources_by_path])
    database_files = find([*sources_by_path]).databases if sources_by_path else []
    for file in database_files:
        source = sources_by_path.get(file.path, os.fspath(file.path))
        add_database(source, file.path.stem, partial(connect_database, file.path, file.kind))
    schemas = [reader.schema for reader in (*earlier, *databases)]  # A bad source fails here.
    yield from databases
    if other_paths := sources_by_path.keys() - {file.path for file in database_files}:
        from meadow_data.files.connector import FilesConnector

        tables = (table for schema in schemas for table in (*schema.tables, *schema.unlisted))
        taken_names = {name for table in tables for name in (table.bare_name, *table.aliases)}
        files = FilesConnector([path.absolute() for path in sources_by_path], options, taken_names)
        reader = SourceReader(
            files, identity([sources_by_path[path] for path in other_paths]), FILES
        )
        _ = reader.schema
        yield reader


def _stand_in(source: str, error: MeadowError) -> SourceReader:
    """Return a reader for a source that failed to open, so that no name or dialect changes."""
    from meadow_data.connectors.missing import MissingConnector

    message = f"{title([source])} could not be opened again: {error} Open it again, or close it."
    return SourceReader(MissingConnector(message), identity([source]), Path(title([source])).stem)
