"""All the joins of a database, each with its evidence."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from meadow_data.knowledge.joins.composite import Sides, composite_joins, is_unique
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.joins.probing import Prober
from meadow_data.knowledge.joins.single import Matcher
from meadow_data.knowledge.joins.values import Side
from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.sql.schema import Schema, Table

_DECLARED = "declared as a foreign key"


def declared_joins(schema: Schema) -> list[Join]:
    """Return the joins that are known without reading a row."""
    return [
        Join(
            table.name,
            key.columns,
            key.to_table,
            key.to_columns,
            "one-to-one" if key.columns == table.primary_key else "one-to-many",
            _DECLARED,
            declared=True,
        )
        for table in schema.tables
        for key in table.foreign_keys
        if schema.table(key.to_table)
    ]


class JoinFinder:
    def __init__(self, schema: Schema) -> None:
        self._declared = declared_joins(schema)
        # A stored view repeats its tables' keys, and would make every join look ambiguous.
        self._tables = [table for table in schema.tables if not table.is_view] or schema.tables
        self._sides: dict[str, list[Side]] = {}
        tables = Counter(table.source for table in self._tables)
        keys = Counter(schema[join.table].source for join in self._declared)
        self._declare_keys = {name for name, n in tables.items() if keys[name] >= max(2, n // 2)}

    def find(
        self, profiles: Mapping[str, TableProfile], prober: Prober, only: Collection[str] = ()
    ) -> list[Join]:
        """The joins from `only` these tables, or from all."""
        sides = {table.name: self._sides_of(table, profiles[table.name]) for table in self._tables}
        children = only or sides.keys()
        by_name = {(name, side.name): side for name, columns in sides.items() for side in columns}
        declared = (join for join in self._declared if not only or join.table in only)
        joins = [_with_data(join, by_name, prober) for join in declared]
        settled = {(join.table, join.columns) for join in joins}
        joinable = [side for side in by_name.values() if side.can_join]
        open_sides = [
            side
            for side in joinable
            if side.table.name in children and (side.table.name, (side.name,)) not in settled
        ]
        joins += self._single_joins(open_sides, Matcher(joinable, prober), prober)
        for ends, key, found, tried in composite_joins(sides, prober, children):
            join = _join(ends, key, [], found, tried, prober)
            if not any(
                {other.table, other.to_table} == {join.table, join.to_table}
                and (len(other.columns) > 1 or other.columns[0] in join.columns + join.to_columns)
                for other in joins
            ):
                joins.append(join)
        return joins

    def _sides_of(self, table: Table, profile: TableProfile) -> list[Side]:
        """They are kept, since each works out its comparable values only once."""
        known = self._sides.get(table.name)
        if not known or known[0].rows is not profile:
            known = self._sides[table.name] = [Side(table, profile, c) for c in profile.columns]
        return known

    def _single_joins(self, sides: list[Side], matcher: Matcher, prober: Prober) -> Iterator[Join]:
        matches = {child: match for child in sides if (match := matcher.best(child))}
        for child, match in matches.items():
            # Where keys are declared, one that was left out must have its name or its text to show.
            is_unnamed = not match.reasons and child.span is not None
            has_keys = child.table.source in self._declare_keys
            if is_unnamed and child.table is not match.parent.table and has_keys:
                continue
            # A column that happens to be unique may itself refer to the real key.
            above = None if match.parent.is_primary else matches.get(match.parent)
            if (
                above
                and above.parent is not child
                and (counts := prober.found(child, above.parent))
            ):
                match = match._replace(parent=above.parent, found=counts[0], tried=counts[1])
            join = _join((child,), (match.parent,), match.reasons, match.found, match.tried, prober)
            if match.doubtful:
                why = ", but only the ranges suggest it" if match.tried else ""
                join = replace(join, doubtful=True, evidence=join.evidence + why)
            yield join


def _with_data(join: Join, sides: Mapping[tuple[str, str], Side], prober: Prober) -> Join:
    """A declared key, with what the rows say: SQLite does not enforce one unless told to."""
    try:
        children = tuple(sides[join.table, name] for name in join.columns)
        key = tuple(sides[join.to_table, name] for name in join.to_columns)
    except KeyError:
        return join
    comparable = len(key) == 1 and key[0].is_complete
    found, tried = (comparable and prober.found(children[0], key[0])) or (0, 0)
    return _join(children, key, [_DECLARED], found, tried, prober)


def _join(
    children: Sides, key: Sides, reasons: list[str], found: int, tried: int, prober: Prober
) -> Join:
    child, parent = children[0], key[0]
    evidence = list(reasons)
    if tried:
        whole = len(key) == 1 and child.is_complete and parent.is_complete
        evidence.append(f"{found:,} of {tried:,} {'distinct' if whole else 'sampled'} values match")
    kinds = {child.profile.kind, parent.profile.kind}
    caveats = {
        "some values have no match": found < tried,
        "rows with a placeholder have no match": tried and child.profile.placeholders,
        "one side is text": "text" in kinds and not kinds.isdisjoint({"integer", "number"}),
        "trim both sides": child.profile.padded or parent.profile.padded,
    }
    return Join(
        child.table.name,
        tuple(side.name for side in children),
        parent.table.name,
        tuple(side.name for side in key),
        "one-to-one" if is_unique(children, prober) else "one-to-many",
        "; ".join(evidence),
        declared=_DECLARED in reasons,
        caveat="; ".join(words for words, holds in caveats.items() if holds),
    )
