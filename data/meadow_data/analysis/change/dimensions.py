"""Choose the columns by which to search a change, from the measured table and those it joins."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.change.comparison import Comparison, Dimension
from meadow_data.analysis.join_paths import JoinPaths, MetricError, Place
from meadow_data.analysis.metrics import Metrics
from meadow_data.common.words import name_words, spaced_out, word_set
from meadow_data.knowledge.joins.model import Path
from meadow_data.knowledge.joins.naming import table_words
from meadow_data.knowledge.profile.model import ColumnProfile, TableProfile
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.knowledge.roles.names import looks_like_key, looks_like_measure
from meadow_data.summaries.columns import heading_words
from meadow_data.summaries.numbers import is_money

MOST_DIMENSIONS = 16

_MOST_NUMBERS = 60
_MOST_NUMBER_COLUMNS = 6
_PERIODS = word_set("hour month year")
_NAMING = word_set("name title label")
_CONTACT = word_set(
    """address phone fax email mail url homepage photo picture postal zip postcode note comment
    description contact courtesy first extension"""
)


class DimensionChoice(NamedTuple):
    """The dimensions to search, and the names of the measured table's other columns."""

    dimensions: list[Dimension]
    left_out: list[str]
    numbers: list[Dimension]
    """Columns of numbers, which can be searched once they are put in bands."""


def choose_dimensions(comparison: Comparison) -> DimensionChoice:
    """Return the dimensions that the request names, or else the likeliest ones."""
    reaches = comparison.reaches
    by = comparison.request.by
    if len(by) > MOST_DIMENSIONS:
        raise MetricError(
            f"That is {len(by)} keys to search by, and {MOST_DIMENSIONS} is the most."
        )
    names = (key.replace('"', "").split(".") for key in by)
    requested = [_in_every(reaches, parts, comparison.name) for parts in names]
    measured = {
        column.name.lower()
        for term in comparison.measure.terms
        for column in term.value.find_all(exp.Column)
    }
    taken = measured | comparison.time_columns
    likely = likely_keys(comparison.metrics, reaches, taken, comparison.dialect)
    keys = list(dict.fromkeys(requested)) or list(likely)
    name_counts = Counter(places[0].column.name.lower() for places in keys)
    dimensions: list[Dimension] = []
    for places in keys:
        first = places[0]
        is_unique = name_counts[first.column.name.lower()] == 1
        name = first.column.name if is_unique else _full_name(first)
        dimensions.append(Dimension(name, key_words(first, comparison.metrics), places))
    word_counts = Counter(dimension.words for dimension in dimensions)
    for index, dimension in enumerate(dimensions):
        if word_counts[dimension.words] > 1:
            dimensions[index] = dimension._replace(words=_full_name(dimension.places[0]))
    left_out = [dimension.words for dimension in dimensions[MOST_DIMENSIONS:]]
    dimensions = dimensions[:MOST_DIMENSIONS]
    sides = {name.name.lower() for name in comparison.either.find_all(exp.Column)}
    used = {places[0].column.name.lower() for places in keys if not places[0].path}
    others = [] if by else [*_other_columns(comparison, taken | sides | used)]
    numbers = [one for one in others if _is_a_setting(one.places[0], comparison.metrics)]
    numbers = numbers[:_MOST_NUMBER_COLUMNS]
    numbers += [one for one in dimensions if by and _has_many_numbers(one, comparison.metrics)]
    left_out += [one.words for one in others if one not in numbers]
    return DimensionChoice([one for one in dimensions if one not in numbers], left_out, numbers)


def _in_every(reaches: Sequence[JoinPaths], parts: list[str], what: str) -> tuple[Place, ...]:
    return tuple(reach.find(parts, what) for reach in reaches)


def _other_columns(comparison: Comparison, taken: Collection[str]) -> Iterator[Dimension]:
    """Yield the measured table's columns that are not yet in use, apart from its keys."""
    table = comparison.reaches[0].base
    roles = comparison.metrics.index.roles(table).roles
    for column in table.columns:
        if column.name.lower() not in taken and roles.get(column.name) is not ColumnRole.KEY:
            places = (Place((), reach.base, column) for reach in comparison.reaches)
            own = tuple(place for place in places if place.table.name == table.name)
            if len(own) == len(comparison.reaches):
                yield Dimension(column.name, key_words(own[0], comparison.metrics), own)


def _is_a_setting(place: Place, metrics: Metrics) -> bool:
    """Return whether it is a number such as a discount. Other money only echoes the measure."""
    index = metrics.index
    name = place.column.name
    facts = index.profile(place.table).column(name)
    role = index.roles(place.table).roles[name]
    is_a_number = facts is not None and facts.kind in ("integer", "number") and facts.distinct > 1
    is_an_outcome = is_money(name) and role is not ColumnRole.RATE
    is_open = name not in index.masked_in(place.table) and not index.private
    return is_a_number and role.is_measure and is_open and not is_an_outcome


def _has_many_numbers(dimension: Dimension, metrics: Metrics) -> bool:
    place = dimension.places[0]
    facts = metrics.index.profile(place.table).column(place.column.name)
    is_many = facts is not None and (facts.kind == "number" or facts.distinct > _MOST_NUMBERS)
    return is_many and _is_a_setting(place, metrics)


def _full_name(place: Place) -> str:
    return f"{place.table.bare_name}.{place.column.name}"


def likely_keys(
    metrics: Metrics, reaches: Sequence[JoinPaths], measured: Collection[str], dialect: str
) -> Iterator[tuple[Place, ...]]:
    """Yield the columns that are worth grouping by, the likeliest first.

    Each comes as one `Place` for each of `reaches`. The base table's columns that are named in
    `measured`, in lower case, are skipped.
    """
    first, *others = reaches
    index = metrics.index
    source = index.catalog.home(first.base).source
    ranked: list[tuple[int, Place]] = []
    paths: dict[str, Path] = {}
    for table in first.tables:
        shortest = _unique_shortest_path(first, table.name)
        if shortest is not None:
            paths[table.name] = shortest
    foreign_keys = {
        (path[-1].table, c) for path in paths.values() if path for c in path[-1].columns
    }
    for name, path in paths.items():
        table = index.catalog.schema_in(dialect)[name]
        if index.catalog.home(table).source is not source:
            continue
        profile = index.profile(table)
        masked = index.masked_in(table)
        profile = replace(
            profile, columns=tuple(c for c in profile.columns if c.name not in masked)
        )
        label = _label_of(profile) if path else None
        for column in table.columns:
            facts = profile.column(column.name)
            is_measured = not path and column.name.lower() in measured
            is_taken = (name, column.name) in foreign_keys or is_measured
            # Where a table has a label, its ids of further tables and its other names add nothing.
            is_taken |= bool(path) and facts is not label and _only_identifies(column.name, label)
            if facts and not is_taken and (facts is label or _is_good_for_grouping(facts, profile)):
                is_location = not word_set("city region state").isdisjoint(name_words(column.name))
                if facts is label or not path:
                    rank = 0
                else:
                    rank = len(path) + is_location + (facts.kind != "text")
                ranked.append((rank, Place(path, table, column)))
    for _, place in sorted(ranked, key=lambda pair: pair[0]):
        places = (place, *filter(None, (_as_reached_from(reach, place) for reach in others)))
        with suppress(MetricError):
            for join in (join for reached in places for join in reached.path):
                metrics.require_one_match(join)
            if len(places) == len(reaches):
                yield places


def _as_reached_from(reach: JoinPaths, place: Place) -> Place | None:
    """Return the column by a join or, as in a budget beside its sales, by its name."""
    path = _unique_shortest_path(reach, place.table.name)
    if path is not None:
        return place._replace(path=path)
    namesake = reach.base.column(place.column.name)
    return Place((), reach.base, namesake) if namesake else None


def _only_identifies(name: str, label: ColumnProfile | None) -> bool:
    return looks_like_key(name) or (label is not None and not _NAMING.isdisjoint(name_words(name)))


def _unique_shortest_path(reach: JoinPaths, table: str) -> Path | None:
    """Return the shortest path, unless another is as short: the two may disagree."""
    paths = sorted(reach.paths.get(table, ()), key=len)
    is_tied = len(paths) > 1 and len(paths[1]) == len(paths[0])
    return paths[0] if paths and not is_tied else None


def _label_of(profile: TableProfile) -> ColumnProfile | None:
    """Return the column by which people know the table's rows, or else its key."""
    if (profile.rows or 0) > 5_000:
        return None
    unique = [c for c in profile.columns if c.distinct >= 0.97 * profile.rows_read and not c.nulls]
    texts = [c for c in unique if c.kind == "text" and not (c.long_text or c.date_format)]
    table_name = set(table_words(profile.name))
    named = [c for c in texts if not _NAMING.isdisjoint(name_words(c.name))]
    named += [c for c in texts if set(name_words(c.name)) == table_name]
    has_dates = any(c.kind == "time" or c.date_format for c in profile.columns)
    keys = [] if has_dates and profile.rows_read > 200 else [c for c in unique if c.is_key]
    return next(iter([*named, *keys]), None)


def _is_good_for_grouping(column: ColumnProfile, table: TableProfile) -> bool:
    is_repeated = 1 < column.distinct + bool(column.nulls) <= max(0.5 * table.rows_read, 3)
    is_repeated &= column.distinct <= max(0.5 * (table.rows_read - column.nulls), 3)
    is_unfit = column.long_text or column.date_format or column.epoch
    if not is_repeated or is_unfit or not _CONTACT.isdisjoint(name_words(column.name)):
        return False
    if column.kind == "integer":
        is_amount = looks_like_measure(column.name) and column.name.lower() not in _PERIODS
        is_few = column.distinct <= _MOST_NUMBERS and not is_amount
        return is_few or looks_like_key(column.name)
    return column.kind in ("text", "boolean")


def key_words(place: Place, metrics: Metrics) -> str:
    """Return what to call the column in a sentence, such as "customer country"."""
    *first, last = table_words(place.table.name)
    # Only the last word is a plural: a row of sales_reps is a sales rep.
    spellings = {
        name_words(word): word.lower() for word in spaced_out(place.table.bare_name).split()
    }
    entity = " ".join([*(spellings.get((word,), word) for word in first), last])
    column_words = heading_words(place.column.name)
    if not place.path:
        return place.column.name if column_words == "value" else column_words
    label = _label_of(metrics.index.profile(place.table))
    if label and label.name == place.column.name:
        # A table of targets by region is joined on the region, and that is what the key is.
        is_join_key = place.column.name in place.path[-1].to_columns
        if is_join_key and not _only_identifies(place.column.name, label):
            return column_words
        return entity
    return column_words if column_words.lower().startswith(entity) else f"{entity} {column_words}"
