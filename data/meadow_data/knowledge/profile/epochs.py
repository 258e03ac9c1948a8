"""Numbers that stand for times, counted from one of the usual origins."""

import re
import time
from collections.abc import Sequence

from sqlglot import exp

from meadow_data.sql.dialects import traits
from meadow_data.support.words import name_words, word_set

_OF_TIME = word_set("at on ts epoch utc when created updated modified start end expire seen")
_NAMED_SO = re.compile(r"(?i)time|(?<!up)(?<!candi)date")
_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
# Each origin, in seconds from 1970: Unix's, Chrome's and Apple's.
_ORIGINS = {1970: 0, 1601: -11_644_473_600, 2001: 978_307_200}
_YEAR = 365.25 * 86_400


def epoch_of(name: str, sql_name: str, numbers: Sequence[float], dialect: str) -> str:
    """Say what they count and how to convert them, if they are times since 1985."""
    positive = [number for number in numbers if number > 0]  # Zero stands for never.
    if not positive or not (_NAMED_SO.search(name) or _OF_TIME.intersection(name_words(name))):
        return ""
    low, high, now = min(positive), max(positive), time.time()
    readings = [
        (unit, origin)
        for unit, size in _UNITS.items()
        for origin, start in _ORIGINS.items()
        if max(15 * _YEAR, start + 5 * _YEAR) < low / size + start
        and high / size + start < now + (1 if start > 0 else 15) * _YEAR
    ]
    # Apple's recent times look like Unix times from before 2001. Those were seldom this fine.
    if high > 1e17 or name.startswith("Z") or any(number % 1 for number in positive):
        readings = readings[-1:]
    return " or ".join(
        f"{unit} since {origin}: {_conversion(sql_name, _UNITS[unit], _ORIGINS[origin], dialect)}"
        for unit, origin in readings
    )


def _conversion(column: str, size: int, start: int, dialect: str) -> str:
    seconds = column + (f" / {size}" if size > 1 else "")
    seconds += f" {'+' if start > 0 else '-'} {abs(start)}" if start else ""
    if template := traits(dialect).from_epoch:
        return template.format(seconds)
    return exp.UnixToTime(this=exp.Var(this=seconds)).sql(dialect)
