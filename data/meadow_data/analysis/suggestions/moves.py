"""Build follow-up questions about a measure: by a key, over time, and why it changed."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise, starmap
from typing import NamedTuple

from sqlglot import exp

from meadow_data.analysis.change.comparison import Request
from meadow_data.analysis.change.dimensions import key_words, likely_keys
from meadow_data.analysis.forecast.series import ForecastRequest
from meadow_data.analysis.join_paths import MetricError, Place
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.suggestions.subjects import Subject
from meadow_data.common.display import capital, plural
from meadow_data.common.periods import Period, day_of, regular_periods
from meadow_data.query.results import Result
from meadow_data.summaries.columns import ResultColumn, heading_words

_FEW_MEMBERS = 30
_LONGEST_IN_DAYS = {"day": 100, "month": 6 * 366}
_AHEAD = {"day": 14, "week": 8, "month": 3, "quarter": 2, "year": 2}
_FEWEST_TO_FORECAST = 16
_LONG_WEEKEND = 3


@dataclass(frozen=True)
class Suggestion:
    """A question to offer the user, with the query or the comparison that answers it.

    If it has only its words, a model must answer it.
    """

    question: str
    label: str = ""
    """A shorter form of the question, which is shown after an answer."""
    sql: str = ""
    change: Request | None = None
    assumptions: tuple[str, ...] = ()
    is_audit: bool = False
    forecast: ForecastRequest | None = None
    sheet: str = ""
    """A table whose sheet is to be shown. That asks no question."""


class _Point(NamedTuple):
    """One point of a time series, and the index of its row in the result."""

    time: float
    value: float
    row: int


class Moves:
    """The follow-up questions about one measure. `words` is what to call the measure."""

    def __init__(self, subject: Subject, metrics: Metrics, words: str = "") -> None:
        self._subject = subject
        self._metrics = metrics
        self._words = words or heading_words(subject.name)

    def breakdowns(self, taken: Collection[str] = ()) -> Iterator[Suggestion]:
        """Yield a question for each key that the measure can be grouped by.

        Keys with few members come first. The columns in `taken` would tell nothing new, and are
        skipped.
        """
        subject = self._subject
        metrics = self._metrics
        equalities = subject.where.find_all(exp.EQ) if subject.where else ()
        used = {name.lower() for name in taken}
        used |= {column.name.lower() for test in equalities for column in test.find_all(exp.Column)}
        keys = likely_keys(metrics, subject.reaches, (), subject.dialect) if subject.reaches else ()
        places = [place for place, *_ in keys if place.column.name.lower() not in used]
        for place in sorted(places, key=self._unwieldiness):
            words = key_words(place, metrics)
            with suppress(MetricError):
                if words.replace(" ", "_") not in used:
                    yield self._suggestion_by(words, subject.by(place, words.replace(" ", "_")))

    def over_time(self) -> Iterator[Suggestion]:
        """Yield a question for the measure per day, month or year, if it has a time column."""
        if self._subject.time:
            with suppress(MetricError):
                grain = self._grain(self._subject.time)
                suggestion = self._suggestion_by(grain, self._subject.over(grain))
                assumption = f"the dates are taken from {self._subject.time}"
                yield replace(suggestion, label="over time", assumptions=(assumption,))

    def why(self, result: Result, measure_at: int) -> Iterator[Suggestion]:
        """Yield a question about a time series' largest change, and one about its latest.

        `measure_at` is the index of the measure's column. In a series of five or more, the first
        period is skipped, as it may be partial. So is the last, unless it is known to be whole.
        """
        time = _time_of(result)
        if time is None:
            return
        measure = ResultColumn.all_of(result)[measure_at]
        series = sorted(
            _Point(moment, value, row)
            for row, (moment, value) in enumerate(zip(time.numbers, measure.numbers, strict=True))
            if moment is not None and value is not None
        )
        step = min((later.time - earlier.time for earlier, later in pairwise(series)), default=0)
        ends_whole = self._ends_whole(result, time)
        if len(series) > 4:
            series = series[1:] if ends_whole else series[1:-1]
        pairs = pairwise(series)
        moves = [
            (earlier, later) for earlier, later in pairs if later.time - earlier.time < 1.5 * step
        ]
        if not moves:
            return
        largest = sorted(moves, key=_size)[-1]
        yield from self._why_between(result, time, *largest)
        if ends_whole and moves[-1] != largest and moves[-1][1] == series[-1]:
            yield from self._why_between(result, time, *moves[-1])

    def _why_between(
        self, result: Result, time: ResultColumn, before: _Point, after: _Point
    ) -> Iterator[Suggestion]:
        with suppress(MetricError):
            cells = (result.rows[point.row][time.place] for point in (before, after))
            request = self._subject.change(time.name, *cells)
            verb, past = ("rise", "rose") if after.value > before.value else ("fall", "fell")
            since = time.spoken[before.row]
            until = time.spoken[after.row]
            if after.value != before.value:
                yield Suggestion(
                    f"Why did {self._words} {verb} from {since} to {until}?",
                    f"why it {past} in {until}",
                    change=replace(request, name=self._words),
                )

    def forecast(self, result: Result) -> Iterator[Suggestion]:
        """Yield a question for the periods that follow a series, if it is long and up to date."""
        time = _time_of(result)
        if time is None or len(result.rows) < _FEWEST_TO_FORECAST:
            return
        last = self._latest_period(result, time)
        if last is None:
            return
        with suppress(MetricError):
            rows = self._subject.change(time.name, *(row[time.place] for row in result.rows[-2:]))
            ahead = _AHEAD[last.grain]
            request = ForecastRequest(
                last.grain,
                ahead,
                metric=rows.metric,
                table=rows.table,
                measure=rows.measure,
                name=self._words,
                time=rows.time,
                where=rows.where,
            )
            question = f"Forecast {self._words} for the next {plural(ahead, last.grain)}"
            yield Suggestion(question, "forecast", forecast=request)

    def against(self, target: Subject) -> Iterator[Suggestion]:
        """Yield a question that sets a metric against its target, in the last whole month."""
        days = self._days(self._subject.time)
        planned = self._days(target.time)
        if days is None or planned is None:
            return
        month = Period.containing(days.last, "month")
        if not _reaches_the_end(days.last, month):
            month = month.shifted(-1)
        if planned.start < month.end and month.start < planned.end:
            where = f"month = '{month}'"
            yield Suggestion(
                f"{capital(self._words)} against {heading_words(target.name)} in {month.name}",
                change=Request("", "", self._subject.name, where=where, against=target.name),
            )

    def _days(self, time: Place | None) -> Period | None:
        """Return the days from a date column's first value to its last, if they are known."""
        facts = time and self._metrics.index.profile(time.table).column(time.column.name)
        if not facts:
            return None
        first = day_of(facts.low)
        last = day_of(facts.high)
        if first is None or last is None or last.year == date.max.year:
            return None
        return Period(first, Period.containing(last, "day").end)

    def _latest_period(self, result: Result, time: ResultColumn) -> Period | None:
        """Return a series' last period, if the data ends in it and no filter cuts it short."""
        subject = self._subject
        days = self._days(subject.time)
        cells = [row[time.place] for row in result.rows]
        periods = regular_periods([cell for cell in cells if cell is not None])
        if days is None or not periods or not subject.is_dated_by_its_time(time.name):
            return None
        last = max(periods)
        return last if last.grain and last.start <= days.last < last.end else None

    def _ends_whole(self, result: Result, time: ResultColumn) -> bool:
        last = self._latest_period(result, time)
        days = self._days(self._subject.time)
        # The dates do not show whether a day is over.
        return bool(last and days and last.grain != "day" and _reaches_the_end(days.last, last))

    def _suggestion_by(self, key: str, sql: str) -> Suggestion:
        sql = self._metrics.index.catalog.marked(sql, self._subject.dialect)
        return Suggestion(f"{capital(self._words)} by {key}", f"by {key}", sql)

    def _unwieldiness(self, place: Place) -> tuple[bool, bool]:
        """Return a sort key that puts first the text columns with few NULLs and few members."""
        facts = self._metrics.index.profile(place.table).column(place.column.name)
        links = [(join.table, join.columns[0]) for join in place.path]
        has_many_nulls = any(
            starmap(self._has_many_nulls, [*links, (place.table.name, place.column.name)])
        )
        return (
            not facts or facts.kind != "text" or has_many_nulls,
            not facts or not 2 < facts.distinct <= _FEW_MEMBERS,
        )

    def _has_many_nulls(self, table: str, column: str) -> bool:
        profile = self._metrics.index.profile(self._metrics.index.schema[table])
        facts = profile.column(column)
        return facts is not None and facts.nulls > profile.rows_read / 4

    def _grain(self, time: Place) -> str:
        """Return the grain that suits the span of the filter's dates, or else of the column's."""
        facts = self._metrics.index.profile(time.table).column(time.column.name)
        where = self._subject.where.sql() if self._subject.where else ""
        months = _months_in(where)
        is_bounded = len(months) > 1 or re.search(r"= '\d{4}-\d\d'", where)
        if not is_bounded:
            months = _months_in(f"{facts.low} {facts.high}" if facts else "")
        span = (months[-1] - months[0]).days if months else 365
        return next((grain for grain, most in _LONGEST_IN_DAYS.items() if span <= most), "year")


def _time_of(result: Result) -> ResultColumn | None:
    """Return the column of periods, if the result is a whole series with no other key."""
    keys = [column for column in ResultColumn.all_of(result) if not column.is_measure]
    if len(keys) != 1 or not keys[0].is_time or result.truncated or result.omitted:
        return None
    return keys[0]


def _reaches_the_end(last_day: date, period: Period) -> bool:
    """Return whether rows up to `last_day` fill the period, allowing for a closing weekend."""
    allowed = min(_LONG_WEEKEND, len(period.days) // 10)
    return (period.last - last_day).days <= allowed


def _size(move: tuple[_Point, _Point]) -> float:
    before, after = move
    return abs(after.value - before.value)


def _months_in(text: str) -> list[date]:
    """Return the first day of the month of each date in the text, sorted."""
    matches = re.findall(r"\b([12]\d{3})-(0[1-9]|1[0-2])", text)
    return sorted(date(int(year), int(month), 1) for year, month in matches)
