"""Each file or sheet is a table named after it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from meadow_data.files.cache.loading import table_name
from meadow_data.files.cache.store import Stored
from meadow_data.files.finding import DataFile
from meadow_data.sql.names import unused_name
from meadow_data.sql.schema import Remark


def named(loaded: Sequence[tuple[DataFile, list[Stored]]], taken: Iterable[str]) -> list[Stored]:
    """A name that two could have goes to neither, so that it never means the wrong one."""
    wishes = [
        (stored, [*_wishes(file, stored.table.name, len(tables) == 1)])
        for file, tables in loaded
        for stored in tables
    ]
    used = {name.lower() for name in taken}
    claims = Counter(name for _, names in wishes for name in {table_name(n).lower() for n in names})
    result = []
    for stored, names in wishes:
        unshared = [n for n in names if claims[table_name(n).lower()] == 1]
        free = [n for n in unshared if table_name(n).lower() not in used]
        name = unused_name(table_name(free[0] if free else names[-1]), used)
        used.add(name.lower())
        spellings = (
            s for n in free if n in names[: 1 + bool(stored.table.name)] for s in (n, table_name(n))
        )
        aliases = {alias.lower(): alias for alias in spellings if alias.lower() not in used}
        remarks = stored.table.remarks
        if name != table_name(names[0]):
            why = f"It is not called {table_name(names[0])}, as another table could be."
            remarks = (Remark(why), *remarks)
        table = replace(
            stored.table, bare_name=name, aliases=tuple(aliases.values()), remarks=remarks
        )
        result.append(stored._replace(table=table))
    return result


def _wishes(file: DataFile, sheet: str, is_alone: bool) -> Iterator[str]:
    if sheet:
        yield from [file.stem, sheet] if is_alone else [sheet, f"{file.stem} {sheet}"]
    else:
        yield file.stem
    rest = "" if is_alone else sheet
    yield f"{file.path.name} {rest}"
    yield f"{file.path.parent.name} {file.stem} {rest}"
