"""Forecast a series with statsmodels, and test the method on the series' own past.

The forecast is the mean of the Theta method and of smoothing with a damped trend, each on the
series without its season.
"""

import warnings
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

# The models' own errors understate what is to come. This was fitted on half of M3's monthly series.
_WIDER = 1.2
# A season that only the changes show is taken from few years, and so fits them too well.
_WIDER_FOR_A_SHORT_PAST = 1.5
_DEVIATIONS_IN_A_MEAN_ERROR = 1.25
_SEASON_AT_90_PERCENT = 1.645
_SEASON_AT_99_PERCENT = 2.326
_LEAST_CORRELATION = 0.5
_FEWEST_PAIRS = 8
_RECENT = 48
_MOST_TRIALS = 4
_LEAST_TO_FIT = 6


class Prediction(NamedTuple):
    values: Numbers
    low: Numbers
    high: Numbers
    is_seasonal: bool


class Trial(NamedTuple):
    """The mean errors of forecasts that were made from earlier points of the series."""

    error: float
    naive_error: float
    """That of repeating the last season or, if there is too little history, the last value."""
    is_against_a_season: bool
    ahead: int
    lean: int
    """1 if each of several forecasts was too high in all, -1 if each was too low, or else 0."""


def predict(
    series: Numbers, ahead: int, season: int, level: float = 80
) -> tuple[Prediction, Trial]:
    """Return the next `ahead` values with their band, and how the method did before.

    `season` is its length, or 1 for none. If the trial's misses were beyond an 80% band on
    average, as on a series that grows ever faster, they set the band's width.
    """
    values, spread, is_seasonal = _fit(series, ahead, season)
    trial = _trial(series, ahead, season)
    expected = spread[: trial.ahead].mean()
    if trial.error > _half_width(80) * expected > 0:
        spread = spread * _DEVIATIONS_IN_A_MEAN_ERROR * trial.error / expected
    margin = _half_width(level) * spread
    lines = (_possible(line, series) for line in (values, values - margin, values + margin))
    values, low, high = lines
    return Prediction(values, low, high, is_seasonal), trial


def _half_width(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 200)


def _possible(values: Numbers, series: Numbers) -> Numbers:
    return np.maximum(values, 0) if series.min() >= 0 else values


def _fit(series: Numbers, ahead: int, season: int) -> tuple[Numbers, Numbers, bool]:
    """Return the next values, their standard errors, and whether a season was found."""
    from statsmodels.tsa.forecasting.theta import ThetaModel
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    if np.ptp(series) == 0:
        return np.full(ahead, series[0]), np.zeros(ahead), False
    size = np.abs(series).mean()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The optimiser warns of what the trial measures anyway.
        factors, offsets = _season(series / size, season, ahead)
        past = slice(len(series))
        adjusted = (series / size - offsets[past]) / factors[past]
        theta = ThetaModel(adjusted, deseasonalize=False).fit()
        damped = ExponentialSmoothing(adjusted, trend="add", damped_trend=True).fit()
        middle = (np.asarray(theta.forecast(ahead)) + damped.forecast(ahead)) / 2
    steps = np.arange(1, ahead + 1)
    alpha = damped.params["smoothing_level"]
    # The level wanders, and the trend is itself only an estimate.
    growth = 1 + (steps - 1) * max(alpha, 0.2) ** 2 + steps**2 * max(alpha, 0.2) / len(series)
    error = _WIDER * np.sqrt(np.mean(damped.resid[-_RECENT:] ** 2) * growth)
    is_seasonal = bool(np.ptp(factors) or np.ptp(offsets))
    if is_seasonal and not _levels_repeat(series, season):
        error *= _WIDER_FOR_A_SHORT_PAST
    future = slice(len(series), None)
    values = size * (middle * factors[future] + offsets[future])
    return values, size * error * factors[future], is_seasonal


def _season(series: Numbers, season: int, ahead: int) -> tuple[Numbers, Numbers]:
    """Return what the season multiplies each period by and adds to it, past and future."""
    from statsmodels.tsa.seasonal import seasonal_decompose

    count = len(series) + ahead
    factors = np.ones(count)
    offsets = np.zeros(count)
    if season < 2 or len(series) < 2 * season:
        return factors, offsets
    if not (_levels_repeat(series, season) or _changes_repeat(series, season)):
        return factors, offsets
    is_positive = series.min() > 0
    parts = seasonal_decompose(
        series, "multiplicative" if is_positive else "additive", period=season
    )
    pattern = np.resize(parts.seasonal[:season], count)
    return (pattern, offsets) if is_positive else (factors, pattern)


def _levels_repeat(series: Numbers, season: int) -> bool:
    """Return whether the autocorrelation at the season's length is beyond chance."""
    from statsmodels.tsa.stattools import acf

    correlations = acf(series, nlags=season)
    chance = np.sqrt((1 + 2 * (correlations[1:-1] ** 2).sum()) / len(series))
    return bool(abs(correlations[-1]) > _SEASON_AT_90_PERCENT * chance)


def _changes_repeat(series: Numbers, season: int) -> bool:
    """Return whether the series rises and falls when it did a season earlier.

    In two or three years of a smooth season, the levels alone cannot show that.
    """
    changes = np.diff(series)
    pairs = len(changes) - season
    if pairs < _FEWEST_PAIRS:
        return False
    correlation = np.corrcoef(changes[season:], changes[:-season])[0, 1]
    return bool(correlation > max(_LEAST_CORRELATION, _SEASON_AT_99_PERCENT / np.sqrt(pairs)))


def _trial(series: Numbers, ahead: int, season: int) -> Trial:
    """Forecast the series' last stretches from what came before each."""
    ahead = max(1, min(ahead, len(series) // 3, len(series) - _LEAST_TO_FIT))
    last = len(series) - ahead
    lag = season if last >= season else 1
    origins = range(last, max(_LEAST_TO_FIT, lag, len(series) // 2) - 1, -max(1, ahead // 2))
    errors = []
    signs = []
    for origin in origins[:_MOST_TRIALS] or [last]:
        actual = series[origin : origin + ahead]
        predicted = _possible(_fit(series[:origin], ahead, season)[0], series[:origin])
        naive = np.resize(series[origin - lag : origin], ahead)
        errors.append([np.abs(guess - actual).mean() for guess in (predicted, naive)])
        signs.append(int(np.sign((predicted - actual).sum())))
    lean = signs[0] if len(signs) == _MOST_TRIALS and len(set(signs)) == 1 else 0
    error, naive_error = np.mean(errors, axis=0)
    return Trial(float(error), float(naive_error), lag > 1, ahead, lean)
