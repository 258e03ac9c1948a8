"""Statistics for how differently a segment moved from the other rows, in volume and in rate.

Each function takes `sums`, an array indexed by side (before, after), then by the five sums below,
then by segment. `whole` has the same sums for all the rows. A measure is the sum `NUMERATOR`, or
that divided by the sum `DENOMINATOR`.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
Kind = Literal["count", "sum", "share", "ratio"]
"""A share is a ratio of whole numbers that counts some of its cases, such as a rate of errors."""

NUMERATOR, DENOMINATOR, NUMERATOR_SQUARED, PRODUCT, DENOMINATOR_SQUARED = range(5)

_TINY = 1e-12
# A small segment's own spread is unreliable, so it is blended with this many typical rows.
_BORROWED_ROWS = 4
# Chance gives a larger chi-squared one time in fifty.
_BY_CHANCE = 5.4
_SMALL_CHANGE = 0.1
_MOST_CLUSTERING = 30


def surprises(sums: Numbers, whole: Numbers, kind: Kind) -> Numbers:
    """Return each segment's chi-squared for volume and for rate. Pure chance gives about 1."""
    rest = whole - sums
    ones = np.ones_like(sums[:, NUMERATOR])
    volume = _deviance(sums[:, DENOMINATOR], ones, rest[:, DENOMINATOR], ones)
    if kind == "count":
        return np.stack([volume, np.zeros_like(volume)])
    volume /= np.maximum(
        _divide(sums[:, DENOMINATOR_SQUARED].sum(0), sums[:, DENOMINATOR].sum(0)), _TINY
    )
    if kind != "share":
        return np.stack([volume, _shift_in_mean(sums, rest, whole)])
    # The rarer outcome says the most, and either may be it.
    rate = sum(
        _deviance(inside, sums[:, DENOMINATOR], outside, rest[:, DENOMINATOR])
        for inside, outside in (
            (sums[:, NUMERATOR], rest[:, NUMERATOR]),
            (sums[:, DENOMINATOR] - sums[:, NUMERATOR], rest[:, DENOMINATOR] - rest[:, NUMERATOR]),
        )
    )
    return np.stack([volume, np.asarray(rate)])


def _divide(top: Numbers, bottom: Numbers) -> Numbers:
    """Divide, giving 0 where the divisor is next to zero."""
    return np.where(np.abs(bottom) > _TINY, top / np.where(bottom == 0, 1, bottom), 0.0)


def _deviance(
    inside: Numbers, inside_cases: Numbers, outside: Numbers, outside_cases: Numbers
) -> Numbers:
    """Return the deviance of a fit in which events inside and outside change by one factor."""
    inside = np.maximum(inside, 0)
    outside = np.maximum(outside, 0)
    both = (inside, inside_cases), (outside, outside_cases)
    factor = np.ones_like(inside[0])
    for _ in range(4):
        shares = [_divide(factor * n[1], n[0] + factor * n[1]) for _, n in both]
        expected_after = sum(k.sum(0) * share for (k, _), share in zip(both, shares, strict=True))
        all_events = inside.sum(0) + outside.sum(0)
        seen_after = inside[1] + outside[1]
        factor = factor * _divide(
            (seen_after + _TINY) * (all_events - expected_after),
            (all_events - seen_after + _TINY) * expected_after,
        )
        factor = np.clip(factor, 1e-9, 1e9)
    total = np.zeros_like(factor)
    for events, n in both:
        share = _divide(factor * n[1], n[0] + factor * n[1])
        expected = events.sum(0) * np.stack([1 - share, share])
        total += (events * np.log((events + _TINY) / (expected + _TINY))).sum(0)
    return np.asarray(np.maximum(2 * total, 0))


def _shift_in_mean(sums: Numbers, rest: Numbers, whole: Numbers) -> Numbers:
    """Return chi-squared for how far the segment's mean moved beyond that of the rest.

    It is judged by the spread of the segment's own rows, so that one huge row proves nothing.
    """
    mean = _divide(sums[:, NUMERATOR], sums[:, DENOMINATOR])
    rest_mean = _divide(rest[:, NUMERATOR], rest[:, DENOMINATOR])
    is_scaled = (rest_mean > 0).all(0) & (mean[0] > 0)
    factor = np.where(is_scaled, _divide(rest_mean[1], rest_mean[0]), 1.0)
    shift = mean[1] - np.where(is_scaled, mean[0] * factor, mean[0] + rest_mean[1] - rest_mean[0])
    relative_level = np.where(is_scaled, _divide(mean[0], rest_mean[0]), 1.0)
    noise = _noise(sums, whole, factor) + relative_level**2 * _noise(rest, whole, factor)
    is_seen = (sums[:, DENOMINATOR] > _TINY).all(0) & (rest[:, DENOMINATOR] > _TINY).all(0)
    floor = _TINY * (mean**2).sum(0) + _TINY**2
    return np.where(is_seen, shift**2 / np.maximum(noise, floor), 0.0)


def _noise(sums: Numbers, whole: Numbers, factor: Numbers) -> Numbers:
    """Return the variance of the later mean less `factor` times the earlier one."""
    rows = _divide(sums[:, DENOMINATOR] ** 2, sums[:, DENOMINATOR_SQUARED])
    scale = np.stack([factor**2, np.ones_like(factor)])
    typical = _divide(scatter(whole).sum(0), whole[:, NUMERATOR_SQUARED].sum(0))
    borrowed = typical * _divide(
        (sums[:, NUMERATOR_SQUARED] * scale).sum(0), sums[:, DENOMINATOR_SQUARED].sum(0)
    )
    spread_out = (scatter(sums) * scale).sum(0)
    observed = _divide(spread_out, sums[:, DENOMINATOR_SQUARED].sum(0)) * rows.sum(0)
    degrees_of_freedom = np.maximum(rows.sum(0) - 2 + _BORROWED_ROWS, 1)
    spread = (observed + _BORROWED_ROWS * borrowed) / degrees_of_freedom
    return np.asarray(spread * _divide(np.ones_like(rows), rows).sum(0))


def scatter(sums: Numbers) -> Numbers:
    """Return the sum of the rows' squared deviations from the mean."""
    mean = _divide(sums[:, NUMERATOR], sums[:, DENOMINATOR])
    return np.maximum(
        sums[:, NUMERATOR_SQUARED]
        - 2 * mean * sums[:, PRODUCT]
        + mean**2 * sums[:, DENOMINATOR_SQUARED],
        0,
    )


def effects(sums: Numbers, whole: Numbers, kind: Kind) -> Numbers:
    """Return each segment's part of the change. The parts of any partition add up to it."""
    if kind in ("count", "sum"):
        return np.asarray(sums[1, NUMERATOR] - sums[0, NUMERATOR])
    middle = _divide(whole[:, NUMERATOR], whole[:, DENOMINATOR]).mean(0)
    pull = _divide(sums[:, NUMERATOR] - middle * sums[:, DENOMINATOR], whole[:, DENOMINATOR])
    return np.asarray(pull[1] - pull[0])


def from_mix(sums: Numbers, whole: Numbers) -> float:
    """Return the part of a ratio's change that comes from the shares of a partition's segments."""
    shares = _divide(sums[:, DENOMINATOR], whole[:, DENOMINATOR])
    rates = levels(sums, "ratio")
    middle = rates.sum(0) / np.maximum((sums[:, DENOMINATOR] != 0).sum(0), 1)
    return float(((shares[1] - shares[0]) * middle).sum())


def levels(sums: Numbers, kind: Kind) -> Numbers:
    """Return the measure before and after."""
    if kind in ("count", "sum"):
        return sums[:, NUMERATOR]
    return _divide(sums[:, NUMERATOR], sums[:, DENOMINATOR])


def excesses(sums: Numbers, whole: Numbers, kind: Kind) -> Numbers:
    """Return how much smaller the change would be, had the segment moved as the rest did."""
    inside, rest, overall = (levels(part, kind) for part in (sums, whole - sums, whole))
    is_scaled = (rest[0] > _TINY) & (rest[1] >= 0) & (overall[0] > 0)
    factor = np.where(is_scaled, _divide(rest[1], rest[0]), 1.0)
    if kind in ("count", "sum"):
        return np.asarray(inside[1] - inside[0] * factor)
    return np.asarray(
        overall[1] - np.where(is_scaled, overall[0] * factor, overall[0] + rest[1] - rest[0])
    )


def is_chance(whole: Numbers, kind: Kind, expected: float, noise: tuple[float, float]) -> bool:
    """Return whether the total changed by no more than the scatter of its rows would often give.

    `expected` is the factor by which a sum would differ anyway. `noise` multiplies the variance
    of the volume and of the rate.
    """
    base = whole[:, DENOMINATOR]
    squared = whole[:, DENOMINATOR_SQUARED]
    volume = (base[1] - expected * base[0]) ** 2 / (squared[1] + expected**2 * squared[0])
    mean = _divide(whole[:, NUMERATOR], base)
    rate = _divide(
        (mean[1] - mean[0]) ** 2, np.maximum((scatter(whole) / base**2).sum(0), _TINY**2)
    )
    # Far more scatter than clusters of rows would give is a real difference among segments.
    before, after = levels(whole, kind)[:, 0] * (expected if kind in ("count", "sum") else 1, 1)
    if abs(after - before) > _SMALL_CHANGE * abs(before):
        noise = (min(noise[0], _MOST_CLUSTERING), min(noise[1], _MOST_CLUSTERING))
    scores = []
    if kind in ("count", "sum"):
        scores.append(volume[0] / noise[0])
    if kind != "count":
        scores.append(rate[0] / noise[1])
    return bool(max(scores) < _BY_CHANCE)
