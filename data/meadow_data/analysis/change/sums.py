"""Query the source for the sums that the search needs: in total, by member, and as a cube.

The five sums are those that the module `surprise` describes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from meadow_data.analysis.change.comparison import Cell, Comparison, Dimension
from meadow_data.analysis.change.search import Cube
from meadow_data.analysis.change.surprise import DENOMINATOR, NUMERATOR, Kind, Numbers, surprises
from meadow_data.analysis.join_paths import MetricError

_MOST_MEMBER_ROWS = 10_000
_MOST_CELLS = 60_000
_MOST_ROWS_WHOLE = 200_000


class Totals(NamedTuple):
    """The sums and the row count of each side."""

    sums: Numbers
    """Indexed by side and then by sum. The last axis has length one."""
    rows: tuple[int, int]
    largest: float
    """The largest absolute amount in any one row."""
    kind: Kind


@dataclass(frozen=True)
class Members:
    """The values of one dimension, with the sums for each."""

    dimension: Dimension
    values: list[Any]
    sums: Numbers
    rows: Numbers
    """The row counts, indexed by side and then by member."""
    is_cut: bool
    """Whether the smallest members may have been cut off by the row limit."""


def totals_of(comparison: Comparison) -> Totals:
    """Query the totals of each side. Raises `MetricError` if the sides overlap or one is empty."""
    in_before = exp.case().when(comparison.before, "1").else_("0")
    extremes = ", min(amount), max(amount)"
    rows = _query_sums(comparison, {"in_before": in_before}, ["in_before"], extremes)
    if any(row[0] and row[1] for row in rows) and not comparison.request.against:
        raise MetricError("Some rows meet both conditions. Each must be before or after, not both.")
    sides = {row[1]: row[2:] for row in rows}
    request = comparison.request
    for side, condition in enumerate((request.before, request.after)):
        condition = condition or request.where or "it is looked for"
        has_none = side not in sides or sides[side][-1] is None
        if has_none or (comparison.measure.is_count and not sides[side][NUMERATOR]):
            raise MetricError(
                f"No row has a value where {condition}, so there is nothing to compare."
            )
    numbers = _as_array([sides[0], sides[1]])
    sums = numbers[:, :5, None]
    extreme = numbers[:, 6:]
    if not np.isfinite(sums).all() or not sums[:, DENOMINATOR].all():
        raise MetricError(f"On one side {comparison.name} has no value: it is infinite or 0 / 0.")
    kind: Kind
    if comparison.measure.denominator:
        is_part = extreme.min() >= 0 and (sums[:, NUMERATOR] <= sums[:, DENOMINATOR]).all()
        kind = "share" if is_part and not (sums % 1).any() else "ratio"
    else:
        kind = "count" if comparison.measure.is_count else "sum"
    row_counts = (int(numbers[0, 5]), int(numbers[1, 5]))
    return Totals(sums, row_counts, float(np.abs(extreme).max()), kind)


def members_of(comparison: Comparison, dimension: Dimension) -> Members:
    """Query the sums for each member of the dimension, those with the most rows first."""
    tail = f" ORDER BY count(*) DESC, 1, 2 LIMIT {_MOST_MEMBER_ROWS}"
    rows = _query_sums(comparison, {"member_of": dimension}, ["member_of"], tail=tail)
    values = list(dict.fromkeys(row[0] for row in rows))
    index_of = {value: index for index, value in enumerate(values)}
    sides = [row[1] for row in rows]
    indexes = [index_of[row[0]] for row in rows]
    sums = np.zeros((2, 6, len(values)))
    sums[sides, :, indexes] = _as_array([row[2:] for row in rows])
    return Members(dimension, values, sums[:, :5], sums[:, 5], len(rows) == _MOST_MEMBER_ROWS)


def sums_by_band(comparison: Comparison, number: Dimension, edges: Sequence[float]) -> Numbers:
    """Query the sums of the rows under each edge in turn, and then of all the others."""
    cases = " ".join(f"WHEN member_of < {edge:.12g} THEN {at}" for at, edge in enumerate(edges))
    rows = _query_sums(comparison, {"member_of": number}, [f"CASE {cases} ELSE {len(edges)} END"])
    sums = np.zeros((2, 5, len(edges) + 1))
    sums[[row[1] for row in rows], :, [row[0] for row in rows]] = _as_array([r[2:7] for r in rows])
    return sums


def cube_of(comparison: Comparison, all_members: Sequence[Members], totals: Totals) -> Cube:
    """Query the sums for each combination of members. A member's code is its index plus 1.

    If the whole cube would be too large, only the members that moved most oddly are kept. That is
    enough, since a segment that matters also shows in each of its members.
    """
    kept = _members_to_keep(all_members, totals)
    columns = [
        _group_column(comparison, f"d{number}", members, indexes)
        for number, (members, indexes) in enumerate(zip(all_members, kept, strict=True))
    ]
    used = [number for number, column in enumerate(columns) if column]
    keys: dict[str, Cell] = {f"d{number}": all_members[number].dimension for number in used}
    rows = _query_sums(comparison, keys, [columns[number] for number in used])
    codes = np.zeros((len(all_members), len(rows)), np.int64)
    result_columns = iter(zip(*rows, strict=True))
    for number in used:
        code_of = {value: code for code, value in enumerate(all_members[number].values, 1)}
        values = next(result_columns)
        codes[number] = values if kept[number] else [code_of.get(value, 0) for value in values]
    sides, *numbers = result_columns
    by_cell = _as_array(numbers[:5])
    sums = np.stack([by_cell * (np.array(sides) == side) for side in (0, 1)])
    return Cube(codes, sums, totals.kind)


def _group_column(
    comparison: Comparison, name: str, members: Members, kept: list[int] | None
) -> str:
    """Return SQL to group by: the column itself, the codes of the kept members, or "" for none."""
    if kept is None:
        return name
    cases = " ".join(
        f"WHEN {comparison.is_member(name, members.values[index])} THEN {index + 1}"
        for index in kept
    )
    return f"CASE {cases} ELSE 0 END" if cases else ""


def _members_to_keep(all_members: Sequence[Members], totals: Totals) -> list[list[int] | None]:
    """Return, for each dimension, the indexes of the members to keep, or None to keep them all."""
    sizes = [len(members.values) for members in all_members]
    is_small = sum(totals.rows) <= _MOST_ROWS_WHOLE or math.prod(sizes) <= _MOST_CELLS
    if is_small and not any(members.is_cut for members in all_members):
        return [None] * len(all_members)
    with np.errstate(all="ignore"):
        surprise = [
            surprises(members.sums, totals.sums, totals.kind).sum(0) for members in all_members
        ]
    ranked = sorted(
        (-size, n, index) for n, scores in enumerate(surprise) for index, size in enumerate(scores)
    )
    kept: list[list[int]] = [[] for _ in all_members]
    for _, number, index in ranked[:2_000]:
        new_sizes = (
            min(len(indexes) + 1 + (n == number), sizes[n]) for n, indexes in enumerate(kept)
        )
        if len(kept[number]) < 24 and math.prod(new_sizes) <= _MOST_CELLS:
            kept[number].append(index)
    return [
        None if len(indexes) == size else indexes for indexes, size in zip(kept, sizes, strict=True)
    ]


def _query_sums(
    comparison: Comparison, keys: dict[str, Cell], groups: list[str], more: str = "", tail: str = ""
) -> list[tuple[Any, ...]]:
    """Return rows with the groups, the side, the five sums, the row count and then `more`."""
    amount = comparison.as_double("amount")
    base = comparison.as_double("base")
    measure = comparison.measure
    if measure.denominator:
        sums = [
            f"sum({term})"
            for term in (
                amount,
                base,
                f"{amount} * {amount}",
                f"{amount} * {base}",
                f"{base} * {base}",
            )
        ]
    elif measure.is_count:
        sums = ["sum(amount)"] * 5
    else:
        sums = [
            f"sum({amount})",
            "count(amount)",
            f"sum({amount} * {amount})",
            f"sum({amount})",
            "count(amount)",
        ]
    cells = ", ".join([*groups, "is_after", *sums, "count(*)"])
    positions = ", ".join(map(str, range(1, len(groups) + 2)))
    rows = comparison.rows(keys, comparison.either)
    sql = f"SELECT {cells}{more} FROM (\n{rows}\n) AS compared GROUP BY {positions}{tail}"
    return comparison.run(sql, 2 * _MOST_ROWS_WHOLE).rows


def _as_array(rows: Sequence[Sequence[Any]]) -> Numbers:
    """Return the rows as an array of floats, with 0 for NULL."""
    array = np.array(rows, dtype=float)
    return np.where(np.isnan(array), 0, array)
