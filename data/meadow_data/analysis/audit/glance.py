"""Sum up how a period's rows look, so that new data can be set beside old."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from meadow_data.analysis.audit.model import Audited
from meadow_data.common.display import plural, preview
from meadow_data.common.hashing import digest
from meadow_data.common.periods import Period, day_of
from meadow_data.common.words import name_words
from meadow_data.errors import QueryError
from meadow_data.knowledge.profile.model import ColumnProfile
from meadow_data.knowledge.roles.names import DATE_PARTS

_MOST_COLUMNS = 12
_MOST_LABELS = 30
_ROWS_FOR_EACH_LABEL = 10
_TIMES_THE_SIZE = 8


class Glance(NamedTuple):
    rows: int = 0
    days: float = 0
    """The share of the period's days that have rows."""
    sizes: tuple[tuple[str, float], ...] = ()
    """The mean size of each column of quantities."""
    labels: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The values of each column of a few categories."""

    def __bool__(self) -> bool:
        return self.rows > 0

    def hashed(self) -> "Glance":
        """Return a copy that can be stored: it knows its labels again, but does not hold them."""
        labels = ((name, tuple(sorted(map(_hash, values)))) for name, values in self.labels)
        return self._replace(labels=tuple(labels))

    def differences(self, old: "Glance", old_name: str) -> Iterator[tuple[str, str]]:
        """Yield what looks broken beside the hashed `old`, in words with and without values."""
        if not self.rows:
            yield "has no rows.", "has no rows."
            return
        if self.rows < old.rows / 2:
            yield (
                f"has {plural(self.rows, 'row')}, against {old.rows:,} in {old_name}.",
                "has few rows.",
            )
        if old.days > 0.6 and self.days < 0.8 * old.days:
            said = f"has rows on {self.days:.0%} of the days, against {old.days:.0%} in {old_name}."
            yield said, "has missing days."
        sizes = dict(old.sizes)
        for name, size in self.sizes:
            earlier = sizes.get(name)
            if earlier and size and max(size / earlier, earlier / size) >= _TIMES_THE_SIZE:
                times = f"{size / earlier:.3g} times"
                said = f"has a {name} of {times} its size in {old_name}. Its unit may have changed."
                yield said, f"may have another unit in {name}."
        known = dict(old.labels)
        for name, values in self.labels:
            is_settled = (
                values[1:] and name in known and old.rows >= _ROWS_FOR_EACH_LABEL * len(known[name])
            )
            if is_settled and (new := [one for one in values if _hash(one) not in known[name]]):
                listed = preview(", ".join(new), 80)
                yield f"has a new {name}: {listed}.", f"has a new {name}."


def _hash(label: str) -> str:
    return digest(label, 6)


def _date_column(audited: Audited, name: str) -> ColumnProfile:
    column = audited.profile.column(name)
    if column is None or not column.has_iso_dates:
        raise QueryError(f"{audited.table.name} no longer has dates in {name}.")
    return column


def span(audited: Audited, time: str) -> tuple[date | None, date | None]:
    day = audited.day(_date_column(audited, time))
    first, last = audited.rows(f"SELECT min({day}), max({day}) FROM {audited.sql}")[0]
    return day_of(first), day_of(last)


def glance(audited: Audited, time: str, period: Period) -> Glance:
    day = audited.day(_date_column(audited, time))
    start, end = map(audited.day_literal, period)
    source = f"FROM {audited.sql} WHERE {day} >= {start} AND {day} < {end}"
    numbers = [column.name for column in audited.numbers][:_MOST_COLUMNS]
    # A column that is the same all through a period, such as its month, is meant to change.
    means = "".join(
        f", CASE WHEN min({cell}) < max({cell}) THEN avg(abs({cell})) END"
        for cell in map(audited.cell, numbers)
    )
    rows, days, *sizes = audited.rows(f"SELECT count(*), count(DISTINCT {day}){means} {source}")[0]
    categories = [
        column.name
        for column in audited.columns
        if column.kind == "text" and column.distinct <= _MOST_LABELS and not column.has_iso_dates
        if not audited.is_masked(column.name) and not _names_a_time(column.name)
    ]
    labels = []
    for name in categories[:_MOST_COLUMNS] if rows else ():
        found = audited.rows(f"SELECT DISTINCT {audited.cell(name)} {source}", 2 * _MOST_LABELS)
        labels.append((name, tuple(sorted(str(one) for (one,) in found if one is not None))))
    return Glance(
        rows,
        round(days / (period.end - period.start).days, 2),
        tuple(
            (name, float(f"{size:.2g}")) for name, size in zip(numbers, sizes, strict=True) if size
        ),
        tuple(labels),
    )


def _names_a_time(name: str) -> bool:
    """Each new month is a new value of such a column."""
    return not DATE_PARTS.isdisjoint(name_words(name)) or "period" in name.lower()
