"""All the joins of a database, each with its evidence."""

from collections.abc import Mapping
from dataclasses import replace

from meadow_data.knowledge.joins.composite import Sides, composite_joins, is_unique
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.joins.single import Matcher
from meadow_data.knowledge.joins.values import Prober, Side
from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.query.reader import Reader
from meadow_data.sql.schema import Schema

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


def discover_joins(
    schema: Schema, profiles: Mapping[str, TableProfile], reader: Reader
) -> list[Join]:
    prober = Prober(reader)
    # A stored view repeats its tables' keys, and would make every join look ambiguous.
    tables = [table for table in schema.tables if not table.is_view] or schema.tables
    sides = {
        table.name: [Side(table, profiles[table.name], c) for c in profiles[table.name].columns]
        for table in tables
    }
    by_name = {(table, side.name): side for table, columns in sides.items() for side in columns}
    joins = [_with_data(join, by_name, prober) for join in declared_joins(schema)]
    declares_keys = len(joins) >= max(2, len(tables) // 2)
    settled = {(join.table, join.columns) for join in joins}

    joinable = [side for side in by_name.values() if side.can_join]
    matcher = Matcher(joinable, prober)
    open_sides = (side for side in joinable if (side.table.name, (side.name,)) not in settled)
    matches = {child: match for child in open_sides if (match := matcher.best(child))}
    for child, match in matches.items():
        # Where keys are declared, one that was left out must have its name or its text to show.
        is_unnamed = not match.reasons and child.span is not None
        if is_unnamed and child.table is not match.parent.table and declares_keys:
            continue
        # A column that happens to be unique may itself refer to the real key.
        above = None if match.parent.is_primary else matches.get(match.parent)
        if above and above.parent is not child and (counted := prober.found(child, above.parent)):
            match = match._replace(parent=above.parent, found=counted[0], tried=counted[1])
        ends = (child,), (match.parent,)
        join = _join(*ends, match.reasons, match.found, match.tried, prober)
        if match.doubtful:
            evidence = f"{join.evidence}, but only the ranges suggest it"
            join = replace(join, doubtful=True, evidence=evidence)
        joins.append(join)
    for children, key, found, tried in composite_joins(sides, prober):
        join = _join(children, key, [], found, tried, prober)
        if not any(
            {other.table, other.to_table} == {join.table, join.to_table}
            and (len(other.columns) > 1 or other.columns[0] in join.columns + join.to_columns)
            for other in joins
        ):
            joins.append(join)
    return joins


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
