"""The tables of all the files, and what there is to say about them as a whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from meadow_data.errors import SourceError
from meadow_data.files.cache.loading import load, stamp, table_name
from meadow_data.files.cache.store import Store, Stored
from meadow_data.files.finding import DataFile, Found
from meadow_data.files.naming import named
from meadow_data.files.options import ReadOptions, flag
from meadow_data.sql.schema import Table
from meadow_data.support.digest import digest

_SKIPPED_SHOWN = 5


def gather(
    found: Found, options: ReadOptions, store: Store, beside: Sequence[Table]
) -> tuple[list[Stored], list[str]]:
    loaded = [*_load_all(found, options, store)]
    if not (loaded or beside):
        raise SourceError(f"No file could be read: {found.skipped[-1]}.")
    files = named(loaded, (table.bare_name for table in beside))
    stamps = (
        digest(f"{stamp(file, options)} {t.table.name}") for file, tables in loaded for t in tables
    )
    stamped = [
        f._replace(table=replace(f.table, stamp=s)) for f, s in zip(files, stamps, strict=True)
    ]
    return stamped, [*_remarks(found, options, loaded)]


def _load_all(
    found: Found, options: ReadOptions, store: Store
) -> Iterator[tuple[DataFile, list[Stored]]]:
    """One bad file in a folder does not keep the others from being read."""
    for file in found.files:
        try:
            yield file, load(file, options, store)
        except SourceError as error:
            if file.is_named:
                raise
            found.skipped.append(str(error).rstrip("."))


def _remarks(
    found: Found, options: ReadOptions, loaded: Sequence[tuple[DataFile, list[Stored]]]
) -> Iterator[str]:
    if found.database and found.database.kind == "sqlite":
        yield (
            f"With files beside {found.database.path.name}, queries are in DuckDB's dialect, not "
            "SQLite's. Each of its tables is copied when a query first names it."
        )
    if found.skipped:
        more = len(found.skipped) - _SKIPPED_SHOWN
        listed = "; ".join(found.skipped[:_SKIPPED_SHOWN]) + (
            f"; and {more} more" if more > 0 else ""
        )
        yield f"Not read: {listed}."
    known = {""}
    for file, tables in loaded:
        for table, _ in tables:
            names = [file.path.name, file.stem, table.name]
            names += map(table_name, (file.stem, table.name))
            columns = [column.name for column in table.columns]
            known.update(names, columns, (f"{n}.{column}" for n in names for column in columns))
    folded = {name.lower() for name in known}
    for choice in options.choices:
        if choice.scope not in folded:
            yield f"{flag(choice.option)} names {choice.scope}, which is no file, sheet or column."
