"""Formats numbers for people to read. Nothing that is copied or exported goes through here."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Self

from meadow_data.common.display import is_number, preview, quoted
from meadow_data.common.words import MONEY_WORDS
from meadow_data.knowledge.roles.names import COUNTS, PERCENTS, RATIOS, has_word
from meadow_data.query.results import Unit
from meadow_data.summaries.columns import ResultColumn

_MOST_DECIMALS = 6
_MOST_OWN_DECIMALS = 4
_WHOLE_FROM = 1_000
_NOISE = 1e-9
_EXPONENT_FROM = 1e21
_POINTS = (Unit.POINTS, Unit.FRACTION_POINTS)
_NOT_MONEY = (COUNTS - {"unit"}) | PERCENTS | RATIOS | {"share", "margin", "p"}


class NumberFormat:
    """Formats one column's cells by its role: counts whole, money with cents, rates in percent.

    Columns that are not measures, such as years and ids, are left as they are.
    """

    def __init__(
        self, name: str, sample: Sequence[Any], is_brief: bool = False, unit: Unit = Unit.NONE
    ) -> None:
        """With `is_brief`, large amounts lose their cents, and most percentages their decimal."""
        numbers = [value for value in sample if is_number(value) and math.isfinite(value)]
        column = ResultColumn(name, numbers, unit=unit)
        self.unit = column.unit
        self._decimals = _decimals(numbers) if column.is_measure else None
        largest = float(max(map(abs, numbers), default=0))
        self._is_rounded = is_brief and largest >= _WHOLE_FROM
        self._noise = _NOISE * min(largest, 1)
        if self.unit.scale:
            percentages = [float(number) * self.unit.scale for number in numbers]
            self._decimals = _percent_decimals(percentages, 0 if is_brief else 1)
        elif self._decimals and largest >= 1 and is_money(name):
            self._decimals = 2

    @classmethod
    def of(cls, column: ResultColumn, is_brief: bool = False) -> Self:
        return cls(column.name, column.values, is_brief, column.unit)

    def __call__(self, value: Any, max_chars: int = 40) -> str:
        """Return the cell as text. `max_chars` applies only to a cell that is not a number."""
        if not is_number(value):
            return preview(value, max_chars)
        if self._decimals is None or not math.isfinite(value):
            return preview(value, 400)
        if self.unit.scale:
            digits = _format_fixed(float(value) * self.unit.scale, self._decimals, may_add=False)
            return digits + (" points" if self.unit in _POINTS else "%")
        if self._is_rounded and abs(value) >= 1:
            return _format_fixed(round(value, 0), 0)
        if self.unit is Unit.MIXED:
            return figure(int(value) if value == int(value) else value, is_exact=True)
        return _format_fixed(value, self._decimals, self._noise)

    @property
    def in_a_spreadsheet(self) -> str:
        """Return the number format with which a spreadsheet shows its cells in the same way."""
        if self._decimals is None:
            return "General"
        digits = "#,##0" + (f".{'0' * min(self._decimals, 10)}" if self._decimals else "")
        if self.unit is Unit.MIXED:
            return "#,##0.00"
        if self.unit.scale == 100:
            return f"{digits}%"
        return digits + ('"%"' if self.unit is Unit.PERCENT else "")

    def change(self, before: float, after: float) -> str:
        """Return the size of a change: in points for a rate, or else in percent, or else ""."""
        if self.unit.scale:
            points = abs(after - before) * self.unit.scale
            digits = _format_fixed(points, self._decimals or 1)
            return f"{digits} points"
        return percent(abs(after / before - 1)) if before > 0 else ""


def is_money(name: str) -> bool:
    """Return whether the name is that of an amount of money."""
    return has_word(name, MONEY_WORDS - {"total", "value"}) and not has_word(name, _NOT_MONEY)


def figure(value: Any, is_exact: bool = False) -> str:
    """Format a number for a sentence. From 1,000 up it loses its decimals, unless `is_exact`."""
    if not math.isfinite(value):
        return preview(value, 20)
    decimals = 0 if abs(value) >= _WHOLE_FROM and not is_exact else _decimals([value])
    return _format_fixed(value, decimals, 0 if is_exact else _NOISE)


def rounded(value: Any) -> Any:
    """Return a float with the decimals that a sentence would show, and any other value as it is."""
    if isinstance(value, float) and math.isfinite(value):
        return round(value, _decimals([value]))
    return value


def cell_in_words(value: Any, max_chars: int = 40) -> str:
    """Format a cell of any type for a sentence. A whole number that may be a year has no comma."""
    if not is_number(value):
        return quoted(value, max_chars)
    may_be_a_year = isinstance(value, int) and abs(value) < 10_000
    return str(value) if may_be_a_year else figure(value, is_exact=True)


def percent(share: float) -> str:
    """Format a fraction as a percentage: 0.25 gives "25%".

    Up to four decimals are added so that a share near 0 or 1 does not read as 0% or 100%.
    """
    fewest_places = 0 if abs(share) >= 0.1 else 1
    for places in range(fewest_places, 5):
        shown = round(100 * share, places)
        if abs(shown) not in (0, 100) or math.isclose(100 * share, shown, abs_tol=1e-9):
            break
    return f"{shown + 0:,g}%" if abs(shown) < 1e5 else f"{shown:,.0f}%"


def _decimals(numbers: Sequence[Any]) -> int:
    """Return how many decimals to show for a column of these numbers."""
    numbers = [number for number in numbers if abs(number) > _NOISE]
    places = max(map(_decimal_places, numbers), default=0)
    sizes = sorted(abs(float(number)) for number in numbers)
    if places == 0 or not sizes:
        return places
    is_money_like = sizes[-1] >= 100
    if places <= 2 or (places <= _MOST_OWN_DECIMALS and not is_money_like):
        return max(places, 2) if is_money_like else places
    median = sizes[len(sizes) // 2]
    return min(max(2, 2 - math.floor(math.log10(median))), _MOST_DECIMALS)


def _percent_decimals(percentages: Sequence[float], fewest: int) -> int:
    """Return the fewest decimals at which the lowest and the highest percentage differ."""
    low = min(percentages, default=0)
    high = max(percentages, default=0)
    for decimals in range(fewest, _MOST_OWN_DECIMALS):
        if math.isclose(low, high, abs_tol=_NOISE) or high - low > 5 * 10**-decimals:
            return decimals
    return _MOST_OWN_DECIMALS


def _decimal_places(number: Any) -> int:
    """Count the number's decimals, ignoring the noise that float sums leave in the last digits."""
    exact = Decimal(f"{number:.13g}").normalize() if isinstance(number, float) else Decimal(number)
    return max(0, -int(exact.as_tuple().exponent))


def _format_fixed(value: Any, decimals: int, noise: float = _NOISE, may_add: bool = True) -> str:
    if not math.isfinite(value) or (isinstance(value, float) and abs(value) >= _EXPONENT_FROM):
        return preview(value, 400)
    # A later row may have a fraction where the first had none.
    if may_add and not decimals and abs(value) < _WHOLE_FROM:
        decimals = _decimals([value])
    # Nearly all is not all.
    for whole in (1, 100):
        while whole - 10**-decimals / 2 <= value < whole * (1 - _NOISE):
            decimals += 1
    text = f"{Decimal(value):z,.{decimals}f}"
    rounds_to_zero = abs(value) > noise and not text.strip("0.")
    return f"{float(value):.2g}" if rounds_to_zero else text
