"""Test the difference between two averages or rates, and whether two groups are evenly split."""

import math
from typing import NamedTuple

import numpy as np

from meadow_data.analysis.change.sums import Totals
from meadow_data.analysis.change.surprise import DENOMINATOR, levels, scatter

_UNEVEN = 0.01


class Significance(NamedTuple):
    p_value: float
    """Two-sided, by Welch's test."""
    interval: tuple[float, float]
    """The 95% interval of after less before."""


def significance_of(totals: Totals, scale: float) -> Significance | None:
    """Return the test of a ratio's difference, or None if the rows cannot give one.

    The rows are taken to be independent. Where a row counts many cases, chance is at least that
    of those cases.
    """
    from scipy.special import stdtr, stdtrit

    if totals.kind not in ("share", "ratio"):
        return None
    rows = np.array(totals.rows, float)
    base = totals.sums[:, DENOMINATOR, 0]
    means = levels(totals.sums, totals.kind)[:, 0]
    counts = np.minimum(rows, base) if not (base % 1).any() else rows
    variances = scatter(totals.sums)[:, 0] / base**2 * counts / np.maximum(counts - 1, 1)
    if totals.kind == "share" and (of_cases := means * (1 - means) / base).sum() > variances.sum():
        variances = of_cases
        counts = base
    error = math.sqrt(variances.sum())
    if counts.min() < 2 or not error:
        return None
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    difference = means[1] - means[0]
    margin = stdtrit(freedom, 0.975) * error
    low, high = sorted(float(scale * (difference + side)) for side in (-margin, margin))
    return Significance(float(2 * stdtr(freedom, -abs(difference) / error)), (low, high))


def is_uneven(sizes: tuple[int, int]) -> bool:
    """Return whether a fair coin would seldom give two groups of such different sizes."""
    return math.erfc(abs(sizes[0] - sizes[1]) / math.sqrt(2 * sum(sizes))) < _UNEVEN
