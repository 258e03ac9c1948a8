"""The sandbox's own statistics module, with what it lacks."""

import math
import statistics
from decimal import Decimal
from fractions import Fraction, pick  # type: ignore[attr-defined]
from statistics import *  # noqa: F403
from typing import Any

import meadow_host


def _taking_any_number(function: Any) -> Any:
    """Its own functions take no decimals, which is what money is in DuckDB, and no fractions."""

    def wrapped(data: Any, *more: Any, **named: Any) -> Any:
        values = list(data)
        return function(_floats(values) if _is_exact(values) else values, *more, **named)

    return wrapped


def _is_exact(values: Any) -> bool:
    return any(isinstance(value, (Decimal, Fraction)) for value in values)


def mean(data: Any) -> Any:  # type: ignore[no-redef]
    values = list(data)
    return sum(values) / len(values) if _is_exact(values) else statistics.mean(values)


def median(data: Any) -> Any:  # type: ignore[no-redef]
    values = list(data)
    if not _is_exact(values):
        return statistics.median(values)
    in_order, middle = pick(sorted, values), len(values) // 2
    return in_order[middle] if len(values) % 2 else (in_order[middle - 1] + in_order[middle]) / 2


fmean = _taking_any_number(statistics.fmean)
stdev = _taking_any_number(statistics.stdev)
pstdev = _taking_any_number(statistics.pstdev)
variance = _taking_any_number(statistics.variance)
pvariance = _taking_any_number(statistics.pvariance)
quantiles = _taking_any_number(statistics.quantiles)


def _floats(values: Any) -> list[float]:
    return [float(value) for value in values]


def correlation(x: Any, y: Any, method: str = "linear") -> Any:  # type: ignore[no-redef]
    return meadow_host.correlation(_floats(x), _floats(y), method)


def covariance(x: Any, y: Any) -> Any:  # type: ignore[no-redef]
    return meadow_host.covariance(_floats(x), _floats(y))


def linear_regression(x: Any, y: Any, proportional: bool = False) -> Any:  # type: ignore[no-redef]
    return meadow_host.linear_regression(_floats(x), _floats(y), proportional=proportional)


def regression(rows: Any, y: Any) -> Any:
    return meadow_host.regression([_floats(row) for row in rows], _floats(y), False)


def logistic_regression(rows: Any, y: Any) -> Any:
    return meadow_host.regression([_floats(row) for row in rows], _floats(y), True)


def geometric_mean(data: Any) -> Any:  # type: ignore[no-redef]
    return meadow_host.geometric_mean(_floats(data))


def harmonic_mean(data: Any) -> Any:  # type: ignore[no-redef]
    return meadow_host.harmonic_mean(_floats(data))


class NormalDist:  # type: ignore[no-redef]
    def __init__(self, mu: float = 0.0, sigma: float = 1.0) -> None:
        self.mean = mu
        self.stdev = sigma

    def zscore(self, x: float) -> float:
        return (x - self.mean) / self.stdev

    def pdf(self, x: float) -> float:
        return math.exp(-(self.zscore(x) ** 2) / 2) / (self.stdev * math.sqrt(2 * math.pi))

    def cdf(self, x: float) -> float:
        return math.erfc(-self.zscore(x) / math.sqrt(2)) / 2

    def inv_cdf(self, p: float) -> Any:
        return self.mean + self.stdev * meadow_host.normal_quantile(p)
