"""The part of `scipy.stats` that runs in real Python on behalf of the sandbox.

A call cannot be stopped, so only what takes time in step with its input is offered.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

FUNCTIONS = (
    *("shapiro", "normaltest", "jarque_bera", "anderson", "kstest", "ks_2samp"),
    *("skewtest", "kurtosistest", "levene", "bartlett", "fligner"),
    *("ttest_1samp", "ttest_ind", "ttest_ind_from_stats", "ttest_rel", "f_oneway", "kruskal"),
    *("mannwhitneyu", "ranksums", "wilcoxon", "friedmanchisquare"),
    *("chisquare", "chi2_contingency", "fisher_exact", "binomtest"),
    *("pearsonr", "spearmanr", "kendalltau", "pointbiserialr", "linregress"),
    *("describe", "skew", "kurtosis", "sem", "iqr", "zscore", "rankdata", "mode", "entropy"),
    *("gmean", "hmean", "trim_mean", "variation", "median_abs_deviation", "boxcox"),
    *("percentileofscore", "scoreatpercentile", "false_discovery_control"),
)
DISTRIBUTIONS = (
    *("norm", "t", "chi2", "f", "beta", "gamma", "expon", "lognorm", "uniform", "weibull_min"),
    *("binom", "poisson", "geom", "nbinom"),
)
_METHODS = (
    *("pdf", "pmf", "cdf", "sf", "ppf", "isf", "interval", "mean", "median", "std", "var"),
    *("confidence_interval", "proportion_ci"),
)
_MOST_TABLE_CELLS = {"chi2_contingency": 1_000_000, "fisher_exact": 4}
_MOST_FOR_EXACT = 200
_FIELDS = (
    *("statistic", "pvalue", "df", "correlation", "intercept_stderr", "low", "high"),
    *("k", "n", "proportion_estimate", "statistic_location"),
)

Call = tuple[str, Sequence[Any], Mapping[str, Any]]


def guest_names() -> str:
    """Return the lines that give the sandbox's module these names."""
    lines = [f"{name} = _function({name!r})" for name in FUNCTIONS]
    lines += [f"{name} = _Distribution({name!r}, None)" for name in DISTRIBUTIONS]
    return "\n".join(lines)


def call(first: Call, then: Call | None) -> Any:
    """Call a function or a distribution's method, and `then` a method of what it returns."""
    from scipy import stats

    name, _, method = first[0].partition(".")
    methods = [one for one in (method, then and then[0]) if one]
    if name not in (*FUNCTIONS, *DISTRIBUTIONS) or not {*methods} <= {*_METHODS}:
        raise ValueError(f"the sandbox's scipy.stats has no {first[0]}")
    function = getattr(getattr(stats, name), method) if method else getattr(stats, name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = _apply(function, *first)
        return _plain(_apply(getattr(result, then[0]), *then) if then else result)


def _apply(function: Any, name: str, arguments: Sequence[Any], named: Mapping[str, Any]) -> Any:
    given = [*arguments, *named.values()]
    lists = [one for one in given if isinstance(one, (list, tuple))]
    rows = [row for one in lists for row in one if isinstance(row, (list, tuple))]
    if rows and not 0 < sum(map(len, rows)) <= _MOST_TABLE_CELLS.get(name, 0):
        wanted = "a 2 by 2 table" if name == "fisher_exact" else "flat lists of numbers"
        raise ValueError(f"{name} takes {wanted} here")
    if "exact" in given and sum(map(len, lists)) > _MOST_FOR_EXACT:
        raise ValueError(f"an exact test takes at most {_MOST_FOR_EXACT} values. Leave it to auto")
    if name == "kstest" and any(isinstance(one, str) and _is_other(one) for one in given):
        raise ValueError(f"kstest compares with one of {', '.join(DISTRIBUTIONS)}")
    if name == "percentileofscore" and lists[1:]:
        raise ValueError("percentileofscore takes one score at a time here")
    return function(*arguments, **named)


def _is_other(name: str) -> bool:
    from scipy import stats

    return name not in DISTRIBUTIONS and hasattr(stats, name)


def _plain(value: Any) -> Any:
    """Return plain numbers and lists. A result with fields is a dict, which the guest reads."""
    import numpy as np

    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    names = [name for name in (*getattr(value, "_fields", ()), *_FIELDS) if hasattr(value, name)]
    if names:
        items = [*map(_plain, value)] if isinstance(value, tuple) else []
        return {"items": items, "fields": {name: _plain(getattr(value, name)) for name in names}}
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value
