"""Arithmetic that runs in real Python on behalf of the sandbox. Each call's work is bounded."""

import re
import statistics
import warnings
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from meadow_agents.sandbox import scipy_stats

_MAX_DIGITS = 2_000
_MAX_PREDICTORS = 50
_COLLINEAR = 1e-10


class Regression(NamedTuple):
    coefficients: list[float]
    intercept: float
    r_squared: float
    """McFadden's, for a logistic fit."""
    std_errors: list[float]
    p_values: list[float]


def read_fraction(text: str) -> tuple[int, int]:
    """Parse text such as "3/4" or "0.75", and return its numerator and denominator."""
    if len(text) > _MAX_DIGITS or re.search(r"(?i)e[-+]?[\d_]{4}", text):
        raise ValueError("the number is too long for a Fraction")
    return Fraction(text).as_integer_ratio()


def nearest_fraction(top: int, bottom: int, max_denominator: int) -> tuple[int, int]:
    """Return the numerator and denominator that `Fraction.limit_denominator` gives."""
    if max(abs(top), bottom) > 10**_MAX_DIGITS:
        raise ValueError("the Fraction is too long for limit_denominator")
    return Fraction(top, bottom).limit_denominator(max_denominator).as_integer_ratio()


def correlation(x: Sequence[float], y: Sequence[float], method: str) -> float:
    """Return Pearson's correlation if `method` is "linear", or Spearman's if it is "ranked"."""
    if method not in ("linear", "ranked"):
        raise ValueError(f"method is 'linear' or 'ranked', not {method!r}")
    if method == "linear":
        return statistics.correlation(x, y)
    from scipy.stats import rankdata

    return statistics.correlation(rankdata(x).tolist(), rankdata(y).tolist())


def regression(
    rows: Sequence[Sequence[float]], y: Sequence[float], is_logistic: bool
) -> Regression:
    """Fit `y` to the predictors in `rows`, with an intercept."""
    import numpy as np
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    count = len([*zip(*rows, strict=True)])
    if len(rows) != len(y) or not 0 < count <= min(_MAX_PREDICTORS, len(rows) - 1):
        raise ValueError(
            f"regression needs one row of 1 to {_MAX_PREDICTORS} predictors for each y, "
            "and more rows than predictors"
        )
    # Standard columns keep the fit accurate for years and prices.
    means = np.mean(rows, axis=0)
    spreads = np.std(rows, axis=0)
    spreads[spreads == 0] = 1
    design = np.column_stack([np.ones(len(y)), (rows - means) / spreads])
    for place, size in enumerate(np.diag(np.linalg.qr(design, "r"))):
        if size**2 <= len(y) * _COLLINEAR:
            raise ValueError(f"predictor {place} is constant, or follows from those before it")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = Logit(y, design).fit(disp=False) if is_logistic else OLS(y, design).fit()
        if is_logistic and not fit.mle_retvals["converged"]:
            raise ValueError("the fit does not converge: a predictor may decide y entirely")
        slopes = fit.params[1:] / spreads
        return Regression(
            slopes.tolist(),
            float(fit.params[0] - slopes @ means),
            float(fit.prsquared if is_logistic else fit.rsquared),
            (fit.bse[1:] / spreads).tolist(),
            fit.pvalues[1:].tolist(),
        )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "read_fraction": read_fraction,
    "nearest_fraction": nearest_fraction,
    "correlation": correlation,
    "covariance": statistics.covariance,
    "linear_regression": statistics.linear_regression,
    "regression": regression,
    "scipy_stats": scipy_stats.call,
    "geometric_mean": statistics.geometric_mean,
    "harmonic_mean": statistics.harmonic_mean,
    "normal_quantile": statistics.NormalDist().inv_cdf,
}
