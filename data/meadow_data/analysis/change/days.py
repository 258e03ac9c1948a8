"""Check which days each side of a comparison covers, and how much the measure usually changes.

A side is 0 for before and 1 for after.
"""

import math
import statistics
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any, NamedTuple, Self

from sqlglot import exp

from meadow_data.analysis.change.comparison import Comparison
from meadow_data.common.periods import DAY, GRAINS, Period, day_of, first_day

_MOST_DAYS = 100_000
# This many rows are unlikely to be missing by chance.
_SIGNIFICANT_ROWS = 12
_LONG_WEEKEND = 4
_LEAST_LOST = 0.02
_LEAST_OPEN = 0.15
_FEWEST_CHANGES = 5
_USUAL_SHARE = 0.1
_MOST_YEARS = 6
_PERIODS_A_YEAR = {"week": 52, "month": 12, "quarter": 4}
# The longest normal gap between rows, for each step. Daily rows may skip a weekend.
_DAYS_TO_THE_NEXT = {"day": 3, "week": 7, "month": 31, "quarter": 92, "year": 366}


class Shortfall(NamedTuple):
    """The reason why one side covers fewer days than the other."""

    side: int
    kind: str
    """It is "unfinished", "begun late", "missing", "shorter", "patchy", "fewer" or "calendar"."""
    days: list[date]
    """The days that are missing, or the day on which the data ends or begins."""


class Calendar(NamedTuple):
    """The number of rows on each day, for each side and for the whole data."""

    sides: tuple[Counter[date], Counter[date]]
    """The row count by day, before and after."""
    all_days: Counter[date]
    """The row count by day, including the days that are on neither side."""
    grain: str
    """A period such as "month" if each side is all the data of one such period, or else ""."""
    step: str
    """How often rows come: "day", or a longer period if each has them on just one date."""

    @classmethod
    def of(cls, comparison: Comparison, shared: exp.Expr | None) -> Self | None:
        """Count the rows that pass `shared`, by day. Return None if a side has no dated rows."""
        rows = comparison.rows({"period": exp.column("day")}, shared, whole=True)
        sql = f"SELECT period, is_after, count(*) FROM (\n{rows}\n) AS compared GROUP BY 1, 2"
        sides = (Counter[date](), Counter[date]())
        all_days = Counter[date]()
        for period, side, count in comparison.run(sql, _MOST_DAYS).rows:
            if day := day_of(period):
                all_days[day] += count
                if side is not None:
                    sides[side or 0][day] += count
        if not all(sides):
            return None

        def is_one_period(side: Counter[date], grain: str) -> bool:
            start = first_day(min(side), grain)
            return side == {day: n for day, n in all_days.items() if first_day(day, grain) == start}

        step = step_of(all_days)
        for grain in [*comparison.named_grains, *GRAINS[GRAINS.index(step) :]]:
            if all(is_one_period(counts, grain) for counts in sides):
                return cls(sides, all_days, grain, step)
        return cls(sides, all_days, "", step)

    @property
    def labels(self) -> tuple[str, str]:
        """Return a name for each side: its period, or else its first and last days."""

        def label(side: Counter[date]) -> str:
            if self.grain:
                return Period.containing(min(side), self.grain).name
            return f"{min(side)} to {max(side)}"

        before, after = map(label, self.sides)
        return (before, after) if before != after else ("before", "after")

    def length(self, side: int) -> int:
        """Return the number of days from the side's first day with rows to its last."""
        return (max(self.sides[side]) - min(self.sides[side])).days + 1

    def shortfall(self) -> Shortfall | None:
        """Return why one side has fewer days than the other, if chance does not explain it."""
        fewer, more = sorted(map(len, self.sides))
        thinner = int(len(self.sides[1]) == fewer)
        if self.step != "day":
            return Shortfall(thinner, "fewer", []) if fewer < more else None
        for side in (1, 0):
            if shortfall := self._shortfall_of(side):
                return shortfall
        is_uneven = self.is_patchy and fewer < 0.85 * more and self.is_daily(1 - thinner)
        return Shortfall(thinner, "patchy", []) if is_uneven else None

    def _shortfall_of(self, side: int) -> Shortfall | None:
        counts = self.sides[side]
        length = self.length(side)
        other_length = self.length(1 - side)
        period = self._whole_period(side)
        days_after = _days(max(counts) + DAY, period[-1])
        days_before = _days(period[0], min(counts) - DAY)
        rows_a_day = min(counts.total() / length, self.sides[1 - side].total() / other_length)
        is_shorter = length < 0.85 * other_length

        ends_early = len(days_after) * rows_a_day >= 3 if self.grain else is_shorter
        if max(counts) == max(self.all_days) and ends_early:
            return Shortfall(side, "unfinished", [max(counts)])
        starts_late = self.grain and len(days_before) * rows_a_day >= _SIGNIFICANT_ROWS
        if min(counts) == min(self.all_days) and starts_late and is_shorter:
            return Shortfall(side, "begun late", [min(counts)])
        if not self.is_daily(1 - side):
            return None
        if missing := self._missing_days(side, rows_a_day):
            return Shortfall(side, "missing", missing)
        rows_lacking = (other_length - length) * rows_a_day
        if is_shorter and not self.grain and rows_lacking >= _SIGNIFICANT_ROWS:
            return Shortfall(side, "shorter", [])
        return None

    def _missing_days(self, side: int, rows_a_day: float) -> list[date]:
        """Return the side's empty days on which, judging by the other side, rows were expected."""
        counts = self.sides[side]
        other = self.sides[1 - side]
        span = _days(min(other), max(other))
        by_weekday: dict[int, float] = {}
        for weekday in range(7):
            if days := [day for day in span if day.weekday() == weekday]:
                by_weekday[weekday] = statistics.median(other[day] for day in days)
        period = self._whole_period(side)
        empty = [day for day in period if day not in counts and min(self.all_days) <= day]
        expected = {
            day: min(by_weekday.get(day.weekday(), 0), rows_a_day) for day in [*empty, *span]
        }

        def rows_lost(run: list[date]) -> float:
            return sum(expected[day] for day in run)

        # Where rows come in bursts, the other side has runs of empty days too.
        other_runs = _consecutive_runs([day for day in span if day not in other])
        usual_loss = max(map(rows_lost, other_runs), default=0)
        threshold = max(_SIGNIFICANT_ROWS, 2 * usual_loss, _LEAST_LOST * counts.total())
        runs = [run for run in _consecutive_runs(empty) if rows_lost(run) >= threshold]
        return [day for run in runs for day in run if expected[day]]

    def shortfall_of_the_calendar(self, factor: float) -> Shortfall | None:
        """Return a shortfall if the lengths of two whole periods explain half of the change.

        `factor` is the measure after divided by the measure before.
        """
        if not (self.grain and self.is_daily(0) and self.is_daily(1)) or factor == 1:
            return None
        before, after = self._open_days
        explains_half = (after / before - 1) / (factor - 1) >= 0.5
        return Shortfall(int(after < before), "calendar", []) if explains_half else None

    @property
    def open_weekdays(self) -> set[int]:
        """Return the weekdays with a fair share of the rows. A closed Sunday has next to none."""
        rows = Counter[int]()
        for day, count in (self.sides[0] + self.sides[1]).items():
            rows[day.weekday()] += count
        return {day for day, count in rows.items() if count >= _LEAST_OPEN * max(rows.values())}

    @property
    def _open_days(self) -> tuple[int, int]:
        weekdays = self.open_weekdays
        before, after = (sum(d.weekday() in weekdays for d in self._covered(s)) for s in (0, 1))
        return before, after

    def is_daily(self, side: int) -> bool:
        """Return whether at least half of the side's days have rows.

        Where rows come only now and then, a day without any is not a missing day.
        """
        return self.step == "day" and 2 * len(self.sides[side]) >= len(self._covered(side))

    def _covered(self, side: int) -> list[date]:
        """Return the days of its period that lie between the data's first and last."""
        first = min(self.all_days)
        last = max(self.all_days)
        return [day for day in self._whole_period(side) if first <= day <= last]

    @property
    def is_patchy(self) -> bool:
        """Return whether a side has a run of empty days that is too long to be chance."""
        for number, side in enumerate(self.sides):
            whole = self._whole_period(number)
            empty = [day for day in whole if day not in side]
            longest = max(map(len, _consecutive_runs(empty)), default=0)
            is_long = longest > max(_LONG_WEEKEND, len(whole) / 10)
            if is_long and longest * side.total() / len(whole) >= 3 * _SIGNIFICANT_ROWS:
                return True
        return False

    def days_covered(self, shortfall: Shortfall) -> tuple[int, int]:
        """Return how many days each side covers, or periods if rows come less often than daily."""
        if shortfall.kind == "calendar":
            return self._open_days
        if shortfall.kind in ("patchy", "fewer"):
            return len(self.sides[0]), len(self.sides[1])
        lost = [0, 0]
        if shortfall.kind == "missing":
            lost[shortfall.side] = len(shortfall.days)
        return len(self._covered(0)) - lost[0], len(self._covered(1)) - lost[1]

    def _whole_period(self, side: int) -> list[date]:
        first = min(self.sides[side])
        last = max(self.sides[side])
        if not self.grain:
            return _days(first, last)
        return Period.containing(first, self.grain).days

    def usual(self, periods: Sequence[Any], values: Sequence[Any]) -> tuple[int, int] | None:
        """Return how many past changes were as large as this one, and how many were compared.

        `values` holds the measure in each of `periods`. Only changes over the same number of
        periods are compared. Return None if there are too few.
        """
        known = self.by_ordinal(periods, values)
        before, after = self._sides
        if before not in known or after not in known:
            return None
        is_positive = min(known.values()) > 0
        level = {n: math.log(value) if is_positive else value for n, value in known.items()}
        this_change = abs(level[after] - level[before])
        changes = [abs(level[new] - level[old]) for old, new in self.like_pairs(known)]
        as_large = sum(change >= this_change for change in changes)
        return (as_large, len(changes)) if len(changes) >= _FEWEST_CHANGES else None

    def by_ordinal(self, periods: Sequence[Any], values: Sequence[Any]) -> dict[int, float]:
        """Return the values by their periods' numbers, in which neighbours differ by 1."""
        starts = [date(p, 1, 1) if isinstance(p, int) else day_of(p) for p in periods]
        return {
            self._ordinal(start): float(value)
            for start, value in zip(starts, values, strict=True)
            if start and value is not None
        }

    def like_pairs(self, ordinals: Collection[int]) -> list[tuple[int, int]]:
        """Return the other pairs of whole periods that are as far apart as the two sides."""
        before, after = self._sides
        ends = {self._ordinal(min(self.all_days)), self._ordinal(max(self.all_days))}
        others = {*ordinals} - {before, after} - (ends if self.step == "day" else set())
        return [(n, n + after - before) for n in sorted(others) if n + after - before in others]

    def in_earlier_years(self, known: Mapping[int, float]) -> list[tuple[float, float]]:
        """Return the figures of the same two periods in each earlier year, the latest first."""
        before, after = self._sides
        length = _PERIODS_A_YEAR.get(self.grain, 0)
        if not 0 < abs(after - before) < length:
            return []
        first = min(self.all_days)
        has_begun_late = (first - first_day(first, self.grain)).days > _DAYS_TO_THE_NEXT[self.step]
        start = self._ordinal(first) + has_begun_late
        pairs = ((before - n * length, after - n * length) for n in range(1, _MOST_YEARS + 1))
        whole = (pair for pair in pairs if min(pair) >= start and {*pair} <= known.keys())
        return [(known[old], known[new]) for old, new in whole]

    @property
    def _sides(self) -> tuple[int, int]:
        return self._ordinal(min(self.sides[0])), self._ordinal(min(self.sides[1]))

    def _ordinal(self, day: date) -> int:
        return Period.containing(day, self.grain).ordinal

    @property
    def unfinished_since(self) -> date | None:
        """Return the start of the data's last period, if it is unfinished and on neither side."""
        last = max(self.all_days)
        start = first_day(last, self.grain)
        is_a_side = any(last in side for side in self.sides)
        is_open = first_day(last + _DAYS_TO_THE_NEXT[self.step] * DAY, self.grain) == start
        return start if is_open and not is_a_side else None

    @property
    def has_history(self) -> bool:
        """Return whether the data has enough periods to tell what change is usual."""
        return bool(self.grain) and len({*map(self._ordinal, self.all_days)}) > _FEWEST_CHANGES + 1


def step_of(all_days: Counter[date]) -> str:
    """Return how often rows come: "day", unless the data is kept by the week or longer."""
    gaps = sorted((later - earlier).days for earlier, later in pairwise(sorted(all_days)))
    for step in reversed(GRAINS[1:]):
        longest = _DAYS_TO_THE_NEXT[step]
        is_regular = 4 * sum(0.9 * longest <= gap <= longest for gap in gaps) >= 3 * len(gaps)
        if gaps and is_regular and len({first_day(day, step) for day in all_days}) == len(all_days):
            return str(step)
    return "day"


def is_usual(counts: tuple[int, int] | None) -> bool:
    """Return whether past changes were often as large, given the result of `Calendar.usual`."""
    if counts is None:
        return False
    as_large, compared = counts
    return as_large >= max(2, _USUAL_SHARE * compared)


def _days(first: date, last: date) -> list[date]:
    return Period(first, last + DAY).days


def _consecutive_runs(days: list[date]) -> list[list[date]]:
    runs: list[list[date]] = []
    for day in days:
        if runs and runs[-1][-1] + DAY == day:
            runs[-1].append(day)
        else:
            runs.append([day])
    return runs
