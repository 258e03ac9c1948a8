"""The sandbox, with real Python as the reference."""

import math
import statistics
import subprocess
import sys
import threading

import pytest

from meadow_agents.sandbox.errors import CodeError
from meadow_agents.sandbox.run import run_python
from meadow_data import Cancelled


def printed(code, seconds=60, **names):
    return run_python(code, seconds, threading.Event(), names).output


ARITHMETIC = """
from fractions import Fraction as F
import math
values = [F(1, 3), F(-7, 2), F(0), F(5), F("0.1"), F(0.25), F(F(1, 2), 3), F(10**30 + 1, 10**30)]
for a in values:
    print(a, repr(a), -a, abs(a), int(a), float(a), round(a), round(a, 1), a**2, math.floor(a))
    print(math.ceil(a), bool(a), not a, "yes" if a else "no", a or 9, a.limit_denominator(10))
    for b in [*values, 2, -1, 0.5]:
        print(a + b, b + a, a - b, b - a, a * b, b * a, a == b, b != a, a < b, b <= a, a >= b)
        if b:
            print(a / b, a // b, a % b)
        if a:
            print(b / a, b // a, b % a, a**-2)
"""
ORDERING = """
import fractions
F = fractions.Fraction
xs = [F(1, 2), 1, F(1, 3), 0.4, F(0), -2, float("inf")]
print(sorted(xs), max(xs[:-1]), min(F(2), 3), sorted(xs, key=lambda x: -x, reverse=True))
pairs = [(F(1, 2), "b"), (F(1, 3), "z"), (F(1, 2), "a")]
pairs.sort()
print(pairs, 0 < F(1, 2) < 1, "a" < "b", {1} <= {1, 2}, max([], default=3), min("ba"))
print(any([F(0)]), all([F(0)]), list(filter(None, xs)), [x for x in xs if x], list(map(bool, xs)))
print(sum([F(1, 10)] * 10) == 1, len({F(1, 2), 0.5, F(2, 4), F(3), 3}), 2 ** F(3), 4 ** F(1, 2))
left = F(3, 2)
while left:
    left -= F(1, 2)
print(left)
"""
STATISTICS = """
import math, statistics
import statistics as st
from statistics import correlation, linear_regression, mean, NormalDist
x, y = [1, 2, 3, 5], [2, 4.5, 5, 11]
slope, intercept = linear_regression(x, y)
numbers = [slope, intercept, st.linear_regression(x, y).slope, correlation(x, y), mean(x)]
numbers += [statistics.covariance(x, y), st.stdev(y), st.geometric_mean(x), st.median(y)]
numbers += [NormalDist(1, 2).cdf(0.3), NormalDist().inv_cdf(0.975), NormalDist(1, 2).pdf(2)]
print([round(number, 10) for number in numbers])
import string
print(string.ascii_lowercase, string.punctuation)
from decimal import Decimal
money = [Decimal("1.10"), Decimal("2.50"), Decimal("9"), Decimal("3")]
print(mean(money) == Decimal("3.9"), st.median(money), round(float(st.stdev(money)), 9))
"""
ITERATORS = """
from itertools import islice
squares = (n * n for n in range(6))
print(list(islice(squares, 2)), next(squares), list(zip(squares, squares)))
first, second = map(int, "12")
print(next(n for n in range(9) if n > 4), first, second)
"""


@pytest.mark.parametrize("code", [ARITHMETIC, ORDERING, STATISTICS, ITERATORS], ids=range(4))
def test_it_prints_what_python_does(code):
    real = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert printed(code).splitlines() == real.stdout.splitlines()


def test_a_class_whose_truth_would_be_ignored_is_refused():
    with pytest.raises(CodeError, match="__len__"):
        printed("class Bag:\n    def __len__(self):\n        return 0\nprint(bool(Bag()))")


def test_a_fraction_can_be_formatted_and_averaged():
    code = "from fractions import Fraction\nfrom statistics import mean\nx = Fraction(2, 3)\n"
    assert printed(code + "print(f'{x:.2f} {x:>4} {x}', mean([x, 1]))") == "0.67  2/3 2/3 5/6\n"
    exact = "print(f'{Fraction(107, 40):.2f} {x:.25f} {x:.1%}')"
    assert printed(code + exact) == f"2.68 0.{'6' * 24}7 66.7%\n"


def test_regression_on_several_predictors_and_correlation_of_ranks():
    code = """
from statistics import regression, correlation
rows = [(2020 + n, n * n % 7) for n in range(12)]
fit = regression(rows, [3 * year - 2 * other + 5 for year, other in rows])
ranked = correlation([1, 2, 2, 9], [1, 5, 3, 6], method="ranked")
(fit.coefficients, fit.intercept, fit.r_squared, ranked)
"""
    slopes, intercept, explained, ranked = run_python(code, 60, threading.Event()).value
    assert [*slopes, intercept, explained] == pytest.approx([3, -2, 5, 1])
    assert ranked == pytest.approx(statistics.correlation([1, 2.5, 2.5, 4], [1, 3, 2, 4]))
    with pytest.raises(CodeError, match="predictor 2 is constant, or follows"):
        printed("from statistics import *\nregression([(1, 2), (2, 4), (3, 6)], [1, 2, 4])")


@pytest.mark.parametrize(
    "code",
    [
        "print(open(path).read())",
        "open(path, 'w').write('x')",
        "from pathlib import Path\nprint(Path(path).read_text())",
        "from pathlib import Path\nPath(path).write_text('x')",
        "from pathlib import Path\nPath(path).unlink()",
        "import os\nprint(os.environ)",
        "import os\nprint(os.getenv('HOME'))",
        "import subprocess",
        "import socket",
        "import sqlite3",
    ],
)
def test_it_reaches_no_file_variable_or_process(tmp_path, code):
    file = tmp_path / "mine.txt"
    file.write_text("private")
    with pytest.raises(CodeError) as failure:
        printed(code, path=str(file))
    assert "private" not in str(failure.value)
    assert file.read_text() == "private"


@pytest.mark.parametrize(
    ("code", "seconds", "message"),
    [
        ("while True:\n    try: pass\n    except BaseException: pass", 0.3, "time limit of 0.3 s"),
        ("text = 'a' * 10**10", 60, "512 MB"),
        ("while True: print('a' * 100)", 60, "more than 20,000 characters"),
        ("print('a' * 20_001)", 60, "more than 20,000 characters"),
        ("def f(): return f()\nf()", 60, "RecursionError"),
        ("x = 1\nprint(x / 0)", 60, r"ZeroDivisionError.*\n.*print\(x / 0\)"),
        ("x = (", 60, "SyntaxError"),
        ("import fractions\nx = (", 60, "SyntaxError"),
        ("from fractions import Fraction\nFraction('1e999999999')", 60, "too long"),
        ("import numpy", 60, "No module named 'numpy'"),
    ],
)
def test_limits_and_errors_are_named(code, seconds, message):
    with pytest.raises(CodeError, match=message):
        printed(code, seconds)


def test_it_can_be_cancelled_and_keeps_nothing():
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        run_python("kept = 1\nbegun()\nwhile True: pass", 600, cancel, {"begun": cancel.set})
    with pytest.raises(CodeError, match="NameError"):
        printed("print(kept)")


SCIPY = """
import scipy.stats
import scipy.stats as st
from scipy import stats
from scipy.stats import norm, shapiro
x, y = [1, 2, 3, 5, 8, 9, 9.5, 14], [2, 4.5, 5, 11, 7, 12, 20, 19]
w, p = shapiro(x)
numbers = [w, p, st.ttest_ind(x, y, equal_var=False).pvalue, scipy.stats.skew(x, bias=False)]
numbers += [*stats.ttest_1samp(x, 3).confidence_interval(0.9), stats.pearsonr(x, y)[1]]
numbers += [*stats.t.interval(0.95, 7, loc=1, scale=stats.sem(x)), norm(1, 2).cdf(0.3)]
chi2, p, dof, expected = stats.chi2_contingency([[10, 20], [30, 25]])
numbers += [chi2, p, dof, expected[1][0], stats.binomtest(7, 20, 0.5).proportion_ci().low]
numbers += [stats.linregress(x, y).rvalue, stats.zscore(x)[2], stats.f_oneway(x, y).statistic]
numbers += [stats.kstest(x, "norm", args=(6, 4)).pvalue, stats.binom.pmf(3, 10, 0.2)]
numbers += [stats.describe(x).minmax[1], stats.mannwhitneyu(x, y).pvalue, stats.mode(x).mode]
numbers += [stats.fisher_exact([[1, 9], [8, 3]])[1], stats.spearmanr(x, y).correlation]
print([round(float(number), 10) for number in numbers])
"""


def test_scipy_stats_gives_what_the_library_gives(capsys):
    exec(SCIPY, {})
    assert printed(SCIPY) == capsys.readouterr().out


def test_scipy_stats_takes_decimals_and_generators():
    code = "from scipy import stats\nfrom decimal import Decimal\n"
    assert printed(code + "print(round(stats.gmean(Decimal(n) for n in (2, 8))))") == "4\n"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("stats.shapiro([1, None, 3])", "hold None"),
        ("stats.spearmanr([[1, 2], [3, 4]])", "flat lists"),
        ("stats.kendalltau(range(999), range(999), method='exact')", "at most 200"),
        ("stats.kstest([1, 2], 'levy_stable')", "compares with one of"),
        ("meadow_host.scipy_stats(('norm.rvs', [], {}), None)", "has no norm.rvs"),
    ],
)
def test_scipy_stats_refuses_what_it_cannot_bound(call, said):
    with pytest.raises(CodeError, match=said):
        printed(f"import meadow_host\nfrom scipy import stats\n{call}")


def test_a_logistic_fit_gives_the_log_of_the_odds_ratio():
    code = """
from statistics import logistic_regression
fit = logistic_regression([[0]] * 40 + [[1]] * 40, [0] * 30 + [1] * 30 + [0] * 20)
(fit.coefficients[0], fit.std_errors[0])
"""
    error = (1 / 30 + 1 / 10 + 2 / 20) ** 0.5
    assert run_python(code, 60, threading.Event()).value == pytest.approx((math.log(3), error))
