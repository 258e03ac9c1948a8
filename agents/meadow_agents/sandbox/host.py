"""Arithmetic that the sandbox's modules leave to real Python. Each call's work is bounded."""

import math
import re
import statistics
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import groupby
from typing import Any, NamedTuple

_MAX_DIGITS = 2_000
_MAX_PREDICTORS = 20
_COLLINEAR = 1e-10


class Regression(NamedTuple):
    coefficients: list[float]
    intercept: float
    r_squared: float


def read_fraction(text: str) -> tuple[int, int]:
    if len(text) > _MAX_DIGITS or re.search(r"(?i)e[-+]?[\d_]{4}", text):
        raise ValueError("the number is too long for a Fraction")
    return Fraction(text).as_integer_ratio()


def nearest_fraction(top: int, bottom: int, max_denominator: int) -> tuple[int, int]:
    if max(abs(top), bottom) > 10**_MAX_DIGITS:
        raise ValueError("the Fraction is too long for limit_denominator")
    return Fraction(top, bottom).limit_denominator(max_denominator).as_integer_ratio()


def correlation(x: Sequence[float], y: Sequence[float], method: str) -> float:
    if method not in ("linear", "ranked"):
        raise ValueError(f"method is 'linear' or 'ranked', not {method!r}")
    return statistics.correlation(*((x, y) if method == "linear" else (_ranks(x), _ranks(y))))


def _ranks(values: Sequence[float]) -> list[float]:
    """Ties share the mean of their places."""
    rank_of, passed = {}, 0
    for value, run in groupby(sorted(values)):
        ties = len(list(run))
        rank_of[value] = passed + (ties + 1) / 2
        passed += ties
    return [rank_of[value] for value in values]


def regression(rows: Sequence[Sequence[float]], y: Sequence[float]) -> Regression:
    """Least squares by Gram-Schmidt on centred columns, which keeps years and prices accurate."""
    columns = list(zip(*rows, strict=True))
    if len(rows) != len(y) or not 0 < len(columns) <= min(_MAX_PREDICTORS, len(rows) - 1):
        raise ValueError(
            f"regression needs one row of 1 to {_MAX_PREDICTORS} predictors for each y, "
            "and more rows than predictors"
        )
    means = [statistics.fmean(column) for column in (*columns, y)]
    left = [[v - mean for v in column] for column, mean in zip((*columns, y), means, strict=True)]
    spread = [_dot(column, column) for column in left]
    count, shares = len(columns), {}
    for place in range(count):
        size = _dot(left[place], left[place])
        if size <= spread[place] * _COLLINEAR:
            raise ValueError(f"predictor {place + 1} is constant, or follows from those before it")
        for later in range(place + 1, count + 1):
            share = shares[place, later] = _dot(left[place], left[later]) / size
            left[later] = [b - share * a for a, b in zip(left[place], left[later], strict=True)]
    slopes = [0.0] * count
    for place in reversed(range(count)):
        later_terms = (shares[place, n] * slopes[n] for n in range(place + 1, count))
        slopes[place] = shares[place, count] - math.fsum(later_terms)
    explained = 1 - _dot(left[-1], left[-1]) / spread[-1] if spread[-1] else math.nan
    return Regression(slopes, means[-1] - _dot(slopes, means[:-1]), explained)


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return math.fsum(a * b for a, b in zip(first, second, strict=True))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "read_fraction": read_fraction,
    "nearest_fraction": nearest_fraction,
    "correlation": correlation,
    "covariance": statistics.covariance,
    "linear_regression": statistics.linear_regression,
    "regression": regression,
    "geometric_mean": statistics.geometric_mean,
    "harmonic_mean": statistics.harmonic_mean,
    "normal_quantile": statistics.NormalDist().inv_cdf,
}
