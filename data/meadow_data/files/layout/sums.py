"""Measure how strongly the figures show that one row is the sum of some others.

Evidence is counted in bits: a match that chance would give once in 1,024 tries is worth 10.
Rounding may explain a small difference, and a column that does not add up costs up to a bit.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from meadow_data.files.layout.body import Body, Matrix

_NEAR = 0.025
"""Published parts often miss their total by this share, as when a small one is withheld."""
_RATE_PENALTY = 0.4
_MOST_ROUNDED_PARTS = 8
_MOST_SUBSETS_CHECKED = 64


class Fit(NamedTuple):
    """How well some rows add up to a total."""

    parts: tuple[int, ...] = ()
    bits: float = -np.inf
    matched: int = 0
    """The number of columns that add up, within rounding."""
    telling: int = 0
    """The number of those in which chance is unlikely."""
    near_share: float = 0
    """The share of the total's figures that the parts match or nearly match."""
    strongest: float = 0
    """The evidence of the best column. Coarse columns that move together prove little."""


class _Sums(NamedTuple):
    """For each of several sets of rows, by column: what is needed to judge its sum."""

    total: Matrix
    size: Matrix
    largest: Matrix
    rounding: Matrix
    step: Matrix


def best_run(body: Body, total: int, neighbours: Sequence[int], least_parts: int = 2) -> Fit:
    """Return the best fit of the first few `neighbours`, which are listed nearest first."""
    if len(neighbours) < least_parts:
        return Fit()
    rows = np.array(neighbours)
    sizes = np.abs(body.figures[rows])
    rounding = np.minimum(
        np.cumsum(body.rounding[rows], axis=0),
        _MOST_ROUNDED_PARTS * np.maximum.accumulate(body.rounding[rows]),
    )
    sums = _Sums(
        np.cumsum(body.figures[rows], axis=0),
        np.cumsum(sizes, axis=0),
        np.maximum.accumulate(sizes),
        rounding,
        np.minimum.accumulate(body.steps[rows]),
    )
    skipped = least_parts - 1
    index, fit = _best(body, total, _Sums(*(values[skipped:] for values in sums)))
    return fit._replace(parts=tuple(neighbours[: index + least_parts]))


def fit_of(body: Body, total: int, parts: Sequence[int]) -> Fit:
    """Return the fit of exactly these parts."""
    return best_run(body, total, parts, len(parts)) if parts else Fit()


def best_subset(body: Body, total: int, candidates: Sequence[int]) -> Fit:
    """Return the best fit of any of a dozen or so rows, such as parts with details between them."""
    rows = np.array(candidates)
    precision = np.abs(body.figures[total]) / np.maximum(body.rounding[total], 1e-300)
    if len(rows) < 3 or np.count_nonzero(precision) < 2:
        return Fit()
    subsets = _subsets(len(rows))
    # The two most precise columns rule out nearly all subsets.
    columns = np.argsort(-precision)[:2]
    errors = np.abs(subsets @ body.figures[rows][:, columns] - body.figures[total, columns])
    distance = (errors / np.abs(body.figures[total, columns])).min(axis=1)
    count = min(_MOST_SUBSETS_CHECKED, len(distance) - 1)
    chosen = subsets[np.sort(np.argpartition(distance, count)[:count])]
    taken = chosen[:, :, None] > 0
    sizes = np.abs(body.figures[rows])
    sums = _Sums(
        chosen @ body.figures[rows],
        chosen @ sizes,
        np.where(taken, sizes, 0).max(axis=1),
        chosen @ body.rounding[rows],
        np.where(taken, body.steps[rows], np.inf).min(axis=1),
    )
    index, fit = _best(body, total, sums)
    return fit._replace(parts=tuple(int(row) for row in rows[chosen[index] > 0]))


def share_exceeded(body: Body, total: int, others: Sequence[int], together: bool) -> float:
    """Return the share of the row's figures that are at least each of the others', or their sum."""
    has_figure = body.figures[total] != 0
    if not others or not has_figure.any():
        return 0
    sizes = np.abs(body.figures[list(others)])
    bound = sizes.sum(axis=0) * (1 - _NEAR) if together else sizes.max(axis=0)
    return float((np.abs(body.figures[total]) >= bound)[has_figure].mean())


def closeness(body: Body, total: int, parts: Sequence[int]) -> float:
    """Return 1 if the parts' figures come to the total's, and less the further off they are."""
    stated = float(abs(body.figures[total]).sum())
    sums = body.figures[list(parts)].sum(axis=0)[body.is_present[total]]
    added = float(abs(sums).sum())
    return min(stated, added) / max(stated, added) if stated and added else 0


def is_mean(body: Body, row: int, others: Sequence[int]) -> bool:
    """Return whether, in some column, the row is the mean of others that are not all equal."""
    figures = body.figures[list(others)]
    counts = body.is_present[list(others)].sum(axis=0)
    means = figures.sum(axis=0) / np.maximum(counts, 1)
    varies = figures.max(axis=0, initial=-np.inf) > figures.min(axis=0, initial=np.inf)
    is_close = np.abs(means - body.figures[row]) <= body.rounding[row]
    return bool((is_close & varies & (counts > 2) & body.is_present[row]).any())


def bears_out(body: Body, total: int, parts: Sequence[int], method: str) -> bool:
    """Return whether the figures agree with a claim that the row is worked out from these parts.

    `method` is "sum", "average" or "difference". In a line of sums, a rate lies among its parts.
    """
    counts = body.is_present[list(parts)].sum(axis=0)
    is_stated = body.is_present[total] & (counts > 0)
    if not is_stated.any():
        return False
    stated = body.figures[total]
    figures = body.figures[list(parts)]
    worked_out = 2 * figures[0] - figures.sum(axis=0) if method == "difference" else figures.sum(0)
    slack = body.rounding[[total, *parts]].sum(axis=0) + _NEAR * np.abs(stated)
    adds_up = is_stated & (np.abs(worked_out - stated) <= slack)
    # A total may also take in parts that the table does not list.
    exceeds = (
        is_stated & (method == "sum") & (counts > 1) & (stated > worked_out) & (worked_out > 0)
    )
    present = body.is_present[list(parts)]
    lowest = np.where(present, figures, np.inf).min(axis=0)
    highest = np.where(present, figures, -np.inf).max(axis=0)
    lies_among = is_stated & (counts > 1) & (lowest <= stated) & (stated <= highest)
    if method == "average":
        return bool((lies_among | adds_up).sum() >= 0.9 * is_stated.sum())
    is_summed = adds_up | exceeds
    return bool(is_summed.any() and (is_summed | lies_among).sum() >= 0.6 * is_stated.sum())


@cache
def _subsets(count: int) -> Matrix:
    """Return every subset of two or more of so many things, as rows of 0 and 1."""
    every = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    return np.array(every[every.sum(axis=1) > 1], dtype=float)


def _best(body: Body, total: int, sums: _Sums) -> tuple[int, Fit]:
    """Return the index and the fit of the set with the most evidence."""
    stated = body.figures[total]
    is_stated = body.is_present[total] & ((stated != 0) | (sums.size != 0))
    error = np.abs(sums.total - stated)
    matches = is_stated & (error <= sums.rounding + body.rounding[total])
    is_near = matches | (is_stated & (error <= _NEAR * np.abs(stated)))
    # One part that is nearly the whole proves nothing about the rest.
    scale = np.minimum(np.abs(stated), sums.size - sums.largest)
    window = 2 * (2 * error + np.minimum(sums.step, body.steps[total]))
    bits = np.where(matches, np.log2(np.maximum(scale / window, 1)), 0)
    # A figure that is less than one of the parts is likely a rate, which nobody would add up.
    penalty = np.where(np.abs(stated) < sums.largest, _RATE_PENALTY, 1)
    evidence = bits.sum(axis=1) - (penalty * (is_stated & ~is_near)).sum(axis=1)
    near_share = is_near.sum(axis=1) / np.maximum(is_stated.sum(axis=1), 1)
    index = int(np.argmax(evidence + near_share))
    return index, Fit(
        bits=float(evidence[index]),
        matched=int(matches[index].sum()),
        telling=int((bits[index] >= 3).sum()),
        near_share=float(near_share[index]),
        strongest=float(bits[index].max(initial=0)),
    )
