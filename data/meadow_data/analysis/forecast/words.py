"""Make a forecast's rows, and put it into words with how the method has done before."""

import math
from typing import NamedTuple

import numpy as np

from meadow_data.analysis.forecast.model import Prediction, Trial, predict
from meadow_data.analysis.forecast.series import ForecastRequest, Series
from meadow_data.common.display import capital, plural
from meadow_data.common.periods import Period
from meadow_data.sql.schema import Row
from meadow_data.summaries.model import Conclusion, Evidence, Prose
from meadow_data.summaries.numbers import figure

FORECAST_COLUMNS = ("period", "actual", "forecast", "low", "high")
FORECAST_CHART = "line; x: period; y: actual, forecast; band: low, high"

_SEASONS = {"day": 7, "week": 52, "month": 12, "quarter": 4, "year": 1}
_MOST_PAST_ROWS = 400


class Forecast(NamedTuple):
    request: ForecastRequest
    series: Series
    prediction: Prediction
    trial: Trial

    @classmethod
    def of(cls, request: ForecastRequest, series: Series) -> "Forecast":
        values = np.array([*series.values.values()])
        season = _SEASONS[request.by]
        return cls(request, series, *predict(values, request.ahead, season, request.level))

    @property
    def periods(self) -> list[Period]:
        return [max(self.series.values).shifted(n) for n in range(1, self.request.ahead + 1)]

    @property
    def rows(self) -> list[Row]:
        """Return the latest past periods, and then those that are forecast."""
        past = [*self.series.values.items()][-_MOST_PAST_ROWS:]
        future = zip(self.periods, *self.prediction[:3], strict=True)
        return [
            *((period.start, value, None, None, None) for period, value in past),
            *((period.start, None, *map(float, numbers)) for period, *numbers in future),
        ]

    def conclusion(self, view: str) -> Conclusion:
        rows = self.rows
        first = len(rows) - self.request.ahead
        grain = self.request.by

        def cell(row: int, column: int) -> Prose:
            return Prose.cited(figure(rows[row][column]), view, row, column)

        def at(row: int) -> Prose:
            period = self.periods[row - first].name
            lead = f" for {period} ({self.request.level:g}% range: "
            return Prose.of(cell(row, 2), lead, cell(row, 3), " to ", cell(row, 4), ")")

        ends = [at(row) for row in dict.fromkeys([first, len(rows) - 1])]
        answer = Prose.of(f"{capital(self.series.name)} is forecast at ", Prose.listed(ends), ".")
        if self.series.adds_up and ends[1:]:
            total = Prose.cited(figure(math.fsum(self.prediction.values)), view, first, 2)
            answer = Prose.of(
                answer, " That is ", total, f" over the {self.request.ahead} {grain}s."
            )
        if unfinished := self.series.unfinished:
            day = Period.containing(self.series.last_day, "day").name
            name = capital(unfinished.name)
            answer = Prose.of(answer, f" {name} is forecast too, since the data ends on {day}.")
        band = f"The range should hold the outcome {self.request.level:g}% of the time."
        return Conclusion(
            Prose.of(answer, " ", self._record()),
            (Evidence(Prose(band), view),),
            cannot_tell=tuple(map(Prose, self._limits())),
        )

    def _record(self) -> str:
        error, naive_error, is_against_a_season, _, lean = self.trial
        grain = self.request.by
        rival = f"the same as the last {grain}"
        if is_against_a_season:
            rival = "the same as last week" if grain == "day" else "the same as last year"
        verdict = " That simple guess did better, so do not rely on this forecast." * (
            naive_error < error
        )
        if lean:
            verdict = f" It was too {'high' if lean > 0 else 'low'} in every test.{verdict}"
        return (
            f"In tests on past data, the forecast was off by {figure(error)} a {grain} on "
            "average, against "
            f'{figure(naive_error)} for "{rival}".{verdict}'
        )

    def _limits(self) -> list[str]:
        grain = self.request.by
        season = _SEASONS[grain]
        limits = ["Anything that the past does not show, such as a new price or a lost customer."]
        if 1 < season > len(self.series.values) / 2:
            limits.append(
                f"Whether there is a season: that takes {plural(2 * season, f'whole {grain}')}, "
                f"and there are {len(self.series.values)}."
            )
        if self.series.empty:
            limits.append(f"What happened in the {plural(self.series.empty, grain)} with no rows.")
        if self.series.undated and self.series.adds_up:
            amount = figure(self.series.undated)
            limits.append(f"When the rows with no date happened. They come to {amount}.")
        return limits
