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
from meadow_data.analysis.join_paths import MetricError, Place
from meadow_data.analysis.metrics import Metrics
from meadow_data.analysis.suggestions.subjects import Subject
from meadow_data.common.display import capital
from meadow_data.query.results import Result
from meadow_data.summaries.columns import ResultColumn, heading_words

_FEW_MEMBERS = 30
_LONGEST_IN_DAYS = {"day": 100, "month": 6 * 366}


@dataclass(frozen=True)
class Suggestion:
    """A question to offer the user, with the query or the comparison that answers it.

    If it has no `sql` or `change` and is no audit, a model must answer it.
    """

    question: str
    label: str = ""
    """A shorter form of the question, which is shown after an answer."""
    sql: str = ""
    change: Request | None = None
    assumptions: tuple[str, ...] = ()
    is_audit: bool = False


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
                assumption = f"it is dated by {self._subject.time}"
                yield replace(suggestion, label="over time", assumptions=(assumption,))

    def why(self, result: Result, measure_at: int) -> Iterator[Suggestion]:
        """Yield a question about the largest change between neighbours in a time series.

        `measure_at` is the index of the measure's column. In a series of five or more, the first
        and last periods are skipped, as they may be partial.
        """
        columns = ResultColumn.all_of(result)
        keys = [column for column in columns if not column.is_measure]
        measure = columns[measure_at]
        if len(keys) != 1 or not keys[0].is_time or result.truncated or result.omitted:
            return
        time = keys[0]
        series = sorted(
            _Point(moment, value, row)
            for row, (moment, value) in enumerate(zip(time.numbers, measure.numbers, strict=True))
            if moment is not None and value is not None
        )
        step = min((later.time - earlier.time for earlier, later in pairwise(series)), default=0)
        pairs = pairwise(series[1:-1] if len(series) > 4 else series)
        moves = [
            (earlier, later) for earlier, later in pairs if later.time - earlier.time < 1.5 * step
        ]
        if not moves:
            return
        before, after = sorted(moves, key=_size)[-1]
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


def _size(move: tuple[_Point, _Point]) -> float:
    before, after = move
    return abs(after.value - before.value)


def _months_in(text: str) -> list[date]:
    """Return the first day of the month of each date in the text, sorted."""
    matches = re.findall(r"\b([12]\d{3})-(0[1-9]|1[0-2])", text)
    return sorted(date(int(year), int(month), 1) for year, month in matches)
