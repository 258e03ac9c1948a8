"""Judge a few rows by their effect on the measure: what the change would be without them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from meadow_data.analysis.change.sums import Totals
from meadow_data.analysis.change.surprise import DENOMINATOR, NUMERATOR, levels, scatter

MOST_ROWS = 5

# An outlying row is this many times as far from the mean as the others typically are.
_TIMES_AS_FAR = 8
_LEAST_OF_THE_LEVEL = 0.02


class Outliers(NamedTuple):
    """The rows that pull hardest in the direction of the change."""

    rows: int
    """How many of them account for half of the change, or 0 if all of them together do not."""
    share: float
    are_outlying: bool


def effect_sql(totals: Totals, amount: str, base: str) -> str:
    """Return SQL for how far a row moves the measure in the direction of the change."""
    sums = totals.sums[:, :, 0]
    before, after = levels(totals.sums, totals.kind)[:, 0]
    signs = (-1, 1) if after >= before else (1, -1)
    effects = []
    for side, level in enumerate((before, after)):
        if totals.kind == "sum":
            effects.append(f"{signs[side]} * {amount}")
        else:
            weight = signs[side] / sums[side, DENOMINATOR]
            effects.append(f"({weight:.6e}) * ({amount} - ({level:.9e}) * {base})")
    return f"CASE WHEN is_after = 1 THEN {effects[1]} ELSE {effects[0]} END"


def judge(totals: Totals, rows: Sequence[tuple[int, Any, Any]]) -> Outliers:
    """Take away these rows in turn. Each is its side, its amount and its part of the divisor."""
    sums = totals.sums.copy()
    before, after = levels(sums, totals.kind)[:, 0]
    for count, (side, amount, base) in enumerate(rows, 1):
        sums[side, :, 0] -= (amount, base, amount**2, amount * base, base**2)
        old, new = levels(sums, totals.kind)[:, 0]
        share = 1 - (new - old) / (after - before)
        if share < 0.5:
            continue
        # The rows after these may be just as outlying, and would hide them.
        for other, far, weight in rows[count:]:
            sums[other, :, 0] -= (far, weight, far**2, far * weight, weight**2)
        typical = np.sqrt(scatter(sums).sum() / max(sum(totals.rows) - len(rows), 1))
        mean = sums[side, NUMERATOR, 0] / sums[side, DENOMINATOR, 0]
        is_far = abs(amount - mean * base) > _TIMES_AS_FAR * typical
        is_large = abs(share * (after - before)) > _LEAST_OF_THE_LEVEL * abs(before)
        return Outliers(count, float(share), bool(is_far and is_large))
    return Outliers(0, 0, False)
