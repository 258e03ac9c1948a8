"""What each column of a result is to a reader: a time, a measure, or a label."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from typing import Any

from meadow_data.knowledge.joins.naming import looks_like_key
from meadow_data.query.results import Result
from meadow_data.support.display import is_number, preview
from meadow_data.support.words import name_words, spaced_out, word_set

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)

_TIME_WORDS = word_set("year yr month week day hour quarter decade minute weekday")
_TOTALLED = word_set("count cnt sum total avg average mean per n distinct unique")
_COUNTS = word_set("cnt count_star")
_CODES = word_set("zip zipcode postcode postal phone fax isbn ean extension rank")
_NOT_ADDED_UP = word_set(
    "avg average mean median rate ratio price per min max distinct unique percent percentage pct"
)
_TOTAL_LABEL = re.compile(r"(?i)\W*((grand|sub)\W*)?(totals?|all|overall)\W*")
_CALL = re.compile(
    r"(?i)(count|sum|avg|min|max)\(\s*(distinct\s+)?(?:\w+\.)?[\"`]?([\w *]*)[\"`]?\)"
)
_CALL_WORDS = {"count": "count of", "sum": "sum of", "avg": "average", "min": "lowest"}
# As text: an amount that printf has written, or a month of strftime's.
_NUMERAL = re.compile(r"-?[0-9]{1,15}\.[0-9]+|[0-9]{2}")
_ISO_TIME = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)([T ]\d\d:\d\d.*)?)?|[- ]?Q([1-4]))?")


class ResultColumn:
    def __init__(self, name: str, values: Sequence[Any], place: int = 0) -> None:
        if all(value is None or _NUMERAL.fullmatch(str(value)) for value in values):
            values = [_as_number(value) for value in values]
        self.name, self.values, self.place = name, values, place
        present = [value for value in values if value is not None]
        self.is_number = bool(present) and all(map(is_number, present))
        is_whole = self.is_number and all(math.isfinite(v) and v == int(v) for v in present)
        self.is_time = bool(present) and (
            is_whole and _names_a_time(name, present)
            if self.is_number
            else all(_moment(value) is not None for value in present)
        )
        self.is_measure = self.is_number and not (self.is_time or (is_whole and _names_an_id(name)))

    @classmethod
    def all_of(cls, result: Result) -> "list[ResultColumn]":
        return [
            cls(name, [row[n] for row in result.rows], n) for n, name in enumerate(result.columns)
        ]

    @cached_property
    def words(self) -> str:
        return heading_words(self.name)

    @cached_property
    def numbers(self) -> list[float | None]:
        """A time counts in days."""
        found = (_moment(v) if not is_number(v) else float(v) for v in self.values)
        return [n if n is not None and math.isfinite(n) else None for n in found]

    @cached_property
    def labels(self) -> list[str]:
        return [preview(value, 200) for value in self.values]

    @cached_property
    def spoken(self) -> list[str]:
        """Each value as a sentence would have it, such as June 1997 for 1997-06-01."""
        if self.is_number or not self.is_time:
            return [
                "(none)" if v is None else preview(v, 60).strip() or "(blank)" for v in self.values
            ]
        known = [n for n in self.numbers if n is not None]
        if not all(n.is_integer() for n in known) or len(self.labels[0]) == len("1997"):
            return self.labels
        days = [date.fromordinal(int(n)) for n in known]
        named = next((word for word in name_words(self.name) if word in _TIME_WORDS), "")
        grain = named if named in ("quarter", "year") else "month"
        grain = "quarter" if "Q" in self.labels[0] else grain
        is_short = len(self.labels[0]) < len("1997-06-01")
        steps = {"month": 1, "quarter": 3, "year": 12}[grain]
        starts = all(day.day == 1 and (day.month - 1) % steps == 0 for day in days)
        is_period = starts and (is_short or named == grain or len(set(days)) > 2)
        return [
            "(none)"
            if n is None
            else period_words(date.fromordinal(int(n)), grain if is_period else "day")
            for n in self.numbers
        ]


def may_add_up(name: str) -> bool:
    return "%" not in name and _NOT_ADDED_UP.isdisjoint(name_words(name))


def period_words(start: date, grain: str) -> str:
    month = f"{MONTHS[start.month - 1]} {start.year}"
    named = {"year": str(start.year), "quarter": f"Q{(start.month + 2) // 3} {start.year}"}
    day = f"{start.day} {month}"
    return (named | {"month": month, "week": f"the week of {day}"}).get(grain, day)


def heading_words(name: str) -> str:
    """`TotalSales` gives "total sales", and `avg(price)` gives "average price"."""
    if call := _CALL.fullmatch(name):
        lead = _CALL_WORDS.get(call[1].lower(), "highest")
        subject = call[3].strip("* 1") and heading_words(call[3])
        return f"{lead} {'distinct ' if call[2] else ''}{subject}".removesuffix(" of ")
    if not re.fullmatch(r"[\w %&'/.-]+( \([\w %$€£/]+\))?", name) or name.lower() in _COUNTS:
        return "count" if name.lower().startswith("count") or name.lower() in _COUNTS else "value"
    words = (name if re.fullmatch(r"[^\W_]\d[^\W_]", name) else spaced_out(name)).split()
    is_own = " " in name.strip() or "-" in name
    kept = (
        w if is_own or (w.isupper() and (w != name or len(w) <= 3)) else w.lower() for w in words
    )
    return preview(" ".join({"avg": "average", "pct": "%"}.get(w, w) for w in kept), 60) or "value"


def is_total_label(value: Any) -> bool:
    return isinstance(value, str) and _TOTAL_LABEL.fullmatch(value) is not None


def _names_a_time(name: str, values: Sequence[Any]) -> bool:
    words = name_words(name)
    if {"year", "yr"} & set(words) and all(1000 <= value <= 2200 for value in values):
        return _TOTALLED.isdisjoint(words)
    is_plural = name.lower().endswith("s")
    is_named = 0 < len(words) < 3 and words[-1] in _TIME_WORDS and _TOTALLED.isdisjoint(words)
    return is_named and not is_plural


def _names_an_id(name: str) -> bool:
    words = name_words(name)
    counts = "of" in words or words in (("number",), ("num",)) or not _TOTALLED.isdisjoint(words)
    return not counts and (looks_like_key(name) or not _CODES.isdisjoint(words))


def _as_number(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return float(value) if "." in value else int(value)


def _moment(value: Any) -> float | None:
    """Days since year 1."""
    found = _ISO_TIME.fullmatch(str(value)) if isinstance(value, (str, date)) else None
    with suppress(ValueError):
        if found:
            month = int(found[2] or 3 * int(found[5] or 1) - 2)
            day = date(int(found[1]), month, int(found[3] or 1))
            clock = datetime.fromisoformat(f"{day}{found[4] or ''}")
            return day.toordinal() + (clock.hour * 3600 + clock.minute * 60 + clock.second) / 86_400
    return None
