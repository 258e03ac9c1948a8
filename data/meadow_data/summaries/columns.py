"""Classifies the columns of a result as times, measures or labels, and words their contents."""

import math
import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from meadow_data.common.display import is_number, preview
from meadow_data.common.periods import Period, first_day, moment_of
from meadow_data.common.words import name_words, spaced_out, word_set
from meadow_data.knowledge.roles.column import ColumnRole, Values, role_of
from meadow_data.knowledge.roles.names import DATE_PARTS, PERCENTS
from meadow_data.query.results import Result, Unit

_COUNTS = word_set("cnt count_star")
_LABEL_WORDS = word_set("version release section clause chapter code sku size")
_TOTAL_LABEL = re.compile(r"(?i)\W*((grand|sub)\W*)?(totals?|all|overall)\W*")
_CALL = re.compile(
    r"(?i)(count|sum|avg|min|max)\(\s*(distinct\s+)?(?:\w+\.)?[\"`]?([\w *]*)[\"`]?\)"
)
_CALL_WORDS = {"count": "count of", "sum": "sum of", "avg": "average", "min": "lowest"}
_ABBREVIATIONS = {"avg": "average", "pct": "%"}
# Numbers that arrive as text: an amount from printf, or a month from strftime.
_NUMERAL = re.compile(r"-?[0-9]{1,15}\.[0-9]+|[0-9]{2}")


class ResultColumn:
    """One column of a result, with its inferred role. `place` is its index in the result."""

    def __init__(
        self, name: str, values: Sequence[Any], place: int = 0, unit: Unit = Unit.NONE
    ) -> None:
        self._stored = values
        is_a_label = not _LABEL_WORDS.isdisjoint(name_words(name))
        if not is_a_label and all(v is None or _NUMERAL.fullmatch(str(v)) for v in values):
            values = [_as_number(value) for value in values]
        self.name = name
        self.is_text = any(isinstance(value, str) for value in self._stored[:100])
        self.values = values
        self.place = place
        present = [value for value in values if value is not None]
        self.is_number = bool(present) and all(map(is_number, present))
        self.role = role_of(name, _values_of(present))
        if self.is_number and unit.scale:
            self.role = ColumnRole.RATE
        self.unit = (unit or _unit_by_name(name, present)) if self.is_number else Unit.NONE
        self.is_time = self.role is ColumnRole.DATE
        self.is_measure = self.role.is_measure

    @classmethod
    def all_of(cls, result: Result) -> "list[ResultColumn]":
        """Return all the columns of the result, in order."""
        return [
            cls(name, [row[index] for row in result.rows], index, result.unit(index))
            for index, name in enumerate(result.columns)
        ]

    @cached_property
    def words(self) -> str:
        """The column's name as it reads in a sentence, such as "total sales"."""
        return heading_words(self.name)

    @cached_property
    def numbers(self) -> list[float | None]:
        """Each value as a finite float, or None if it is not one. A time is a count of days."""
        converted = (float(v) if is_number(v) else _day_number(v) for v in self.values)
        return [n if n is not None and math.isfinite(n) else None for n in converted]

    @cached_property
    def labels(self) -> list[str]:
        """Each value as one line of text, cut at 200 characters."""
        return [preview(value, 200) for value in self._stored]

    @cached_property
    def spoken(self) -> list[str]:
        """Each value as it reads in a sentence, such as June 1997 for 1997-06-01."""
        if self.is_number or not self.is_time:
            return [*map(_value_words, self.values if self.is_time else self._stored)]
        day_numbers = [n for n in self.numbers if n is not None]
        if not all(n.is_integer() for n in day_numbers) or len(self.labels[0]) == len("1997"):
            return self.labels
        grain = self._grain([date.fromordinal(int(n)) for n in day_numbers])
        return [
            "(none)" if n is None else Period.containing(date.fromordinal(int(n)), grain).name
            for n in self.numbers
        ]

    def _grain(self, days: Sequence[date]) -> str:
        """Return the period that these dates stand for: "year", "quarter", "month" or "day"."""
        named_grain = next((word for word in name_words(self.name) if word in DATE_PARTS), "")
        if "Q" in self.labels[0]:
            grain = "quarter"
        elif named_grain in ("quarter", "year"):
            grain = named_grain
        else:
            grain = "month"
        is_short = len(self.labels[0]) < len("1997-06-01")
        are_first_days = all(first_day(day, grain) == day for day in days)
        is_period = are_first_days and (is_short or named_grain == grain or len(set(days)) > 2)
        return grain if is_period else "day"


def heading_words(name: str) -> str:
    """Return a column's name in plain words.

    `TotalSales` gives "total sales", and `avg(price)` gives "average price".
    """
    if call := _CALL.fullmatch(name):
        function = _CALL_WORDS.get(call[1].lower(), "highest")
        distinct = "distinct " if call[2] else ""
        subject = heading_words(call[3]) if call[3].strip("* 1") else ""
        return f"{function} {distinct}{subject}".removesuffix(" of ")
    if name.lower() in _COUNTS:
        return "count"
    if not re.fullmatch(r"[\w %&'/.-]+( \([\w %$€£/]+\))?", name):
        return "count" if name.lower().startswith("count") else "value"
    is_short_code = re.fullmatch(r"[^\W_]\d[^\W_]", name)  # Such as B2B.
    spaced = name if is_short_code else spaced_out(name)
    is_already_words = " " in name.strip() or "-" in name
    words = []
    for word in spaced.split():
        is_acronym = word.isupper() and (word != name or len(word) <= 3)
        cased = word if is_already_words or is_acronym else word.lower()
        words.append(_ABBREVIATIONS.get(cased, cased))
    return preview(" ".join(words), 60) or "value"


def is_total_label(value: Any) -> bool:
    """Return whether the value is a label such as "Total", "Subtotal" or "All"."""
    return isinstance(value, str) and _TOTAL_LABEL.fullmatch(value) is not None


def total_rows(result: Result) -> set[int]:
    """Return the rows that sum up the others. A label is not enough: a plan may be called All."""
    labelled = {index for index, row in enumerate(result.rows) if any(map(is_total_label, row))}
    others = [index for index in range(len(result.rows)) if index not in labelled]
    if len(labelled) != 1 or not others:
        return labelled if others else set()
    [row] = labelled
    measures = [column for column in ResultColumn.all_of(result) if column.is_measure]
    for column in measures:
        parts = [number for index in others if (number := column.numbers[index]) is not None]
        stated = column.numbers[row]
        if stated is None or not parts:
            continue
        is_the_sum = math.isclose(stated, math.fsum(parts), rel_tol=0.005)
        # Distinct counts and averages do not add up, but a total of them stands last.
        is_in_range = min(parts) <= stated and len(parts) > 1 and row == len(result.rows) - 1
        if is_the_sum or is_in_range:
            return labelled
    return set()


def _unit_by_name(name: str, numbers: Sequence[Any]) -> Unit:
    """Return the unit of a column named as a percentage, if its values cannot be fractions."""
    words = name_words(name)
    sizes = sorted(abs(number) for number in numbers[:1_000] if number == number)
    if not sizes or sizes[len(sizes) // 2] <= 1:
        return Unit.NONE
    is_in_percent = "%" in name or not PERCENTS.isdisjoint(words)
    if "pp" in words or (is_in_percent and "point" in words):
        return Unit.POINTS
    return Unit.PERCENT if is_in_percent else Unit.NONE


def _value_words(value: Any) -> str:
    if value is None:
        return "(none)"
    return preview(value, 60).strip() or "(blank)"


def _values_of(present: Sequence[Any]) -> Values:
    if present and all(map(is_number, present)):
        are_whole = all(math.isfinite(value) and value == int(value) for value in present)
        if not are_whole:
            return Values(are_numbers=True)
        return Values(are_numbers=True, are_whole=True, low=min(present), high=max(present))
    return Values(
        are_times=bool(present) and all(_day_number(value) is not None for value in present)
    )


def _as_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return float(value) if "." in value else int(value)


def _day_number(value: Any) -> float | None:
    """Return a time as the number of days since year 1."""
    moment = moment_of(value) if isinstance(value, (str, date)) else None
    if moment is None:
        return None
    seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
    return moment.toordinal() + seconds / 86_400
