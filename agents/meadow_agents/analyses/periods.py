"""Periods as people write them: 2024, 2024-03, 2024-Q1, two days with .. between, "last month"."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from meadow_agents.memory.analysis import Value
from meadow_data import MeadowError
from meadow_data.prose.columns import MONTHS

RELATIVE = re.compile(
    r"(?i)\b(today|yesterday|(this|last|previous) (week|month|quarter|year)|last (\d{1,4}) days)\b"
)
FACETS = ("start", "end", "last", "month", "year", "yyyy")

_DAY = timedelta(days=1)
_WRITTEN = {"day": r"\d{4}-\d\d-\d\d", "month": r"\d{4}-\d\d", "year": r"\d{4}"}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_MONTH_NAMES = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS)
_IN_WORDS = re.compile(
    rf"(?i)\b(?:(?P<month>{_MONTH_NAMES})|q(?P<quarter>[1-4]))\b(?:,? (?:of )?(?P<year>\d{{4}})\b)?"
    r"|\b(?:19|20)\d\d(?:-\d\d(?:-\d\d)?|[- ]?q[1-4])?\b"
    rf"|{RELATIVE.pattern.removeprefix('(?i)')}"
)


class Period(NamedTuple):
    start: date
    end: date
    """The first day after it."""

    @classmethod
    def of(cls, words: str, today: date) -> "Period":
        with suppress(ValueError, OverflowError):
            if (found := _read(" ".join(words.lower().split()), today)).start < found.end:
                return found
        raise MeadowError(
            f"{words} is no period. Write 2024, 2024-03, 2024-Q1, 2024-03-05, "
            "2024-03-05..2024-04-10, yesterday, last month or last 30 days."
        )

    def __str__(self) -> str:
        year, month = self.start.year, self.start.month
        for name in (f"{year}", f"{year}-Q{(month + 2) // 3}", f"{year}-{month:02}", self.start):
            if _read(str(name).lower(), self.start) == self:
                return str(name)
        return f"{self.start}..{self.end - _DAY}"

    def earlier(self, by_a_year: bool = False) -> "Period":
        """Return the like period just before it, or a year before it."""
        start, end = self
        months = (end.year - start.year) * 12 + end.month - start.month
        if start.day == end.day == 1:
            return _months(start.year, start.month - 1 - (12 if by_a_year else months), months)
        back = 364 * _DAY if by_a_year else end - start
        return Period(start - back, end - back)

    def facet(self, name: str) -> Value:
        days = {"start": self.start, "end": self.end, "last": self.end - _DAY}
        if name in days:
            return str(days[name])
        unit = name if name in _WRITTEN else "year"
        if not re.fullmatch(_WRITTEN[unit], str(self)):
            raise MeadowError(f"This analysis takes one whole {unit}, and {self} is not one.")
        return self.start.year if name == "year" else str(self)


def periods_in(text: str, today: date, latest: date | None = None) -> list[Period]:
    """A month with no year takes that of the next period named, or else is the latest such."""
    found: list[Period] = []
    latest = latest or today
    for said in reversed(list(_IN_WORDS.finditer(text))):
        if said[0] == "may":
            continue
        written = said[0]
        if said["month"] or said["quarter"]:
            months = [month[:3].lower() for month in MONTHS]
            part = (
                f"q{said['quarter']}"
                if said["quarter"]
                else f"{months.index(said['month'][:3].lower()) + 1:02}"
            )
            limit = found[0].end - _DAY if found else latest
            year = said["year"] or limit.year - (_read(f"{limit.year}-{part}", today).start > limit)
            written = f"{year}-{part}"
        found.insert(0, Period.of(written, today))
    return found


def without_periods(text: str) -> str:
    return re.sub(
        r"(?i)(\b(in|for|during|from|to|and|with|since|on) )?\0", "", _IN_WORDS.sub("\0", text)
    )


def _read(words: str, today: date) -> Period:
    if ".." in words:
        first, last = (_read(part.strip(), today) for part in words.split("..", 1))
        return Period(first.start, last.end)
    if found := RELATIVE.fullmatch(words):
        back = words == "yesterday" or found[2] in ("last", "previous")
        if found[4]:
            return Period(today - int(found[4]) * _DAY, today)
        if months := _MONTHS.get(found[3]):
            return _months(today.year, (today.month - 1) // months * months - back * months, months)
        start = today - (today.weekday() + 7 * back if found[3] else back) * _DAY
        return Period(start, start + (7 if found[3] else 1) * _DAY)
    if found := re.fullmatch(r"(\d{4})(?:-(0[1-9]|1[0-2])|[- ]?q([1-4]))?", words):
        months = 1 if found[2] else 3 if found[3] else 12
        return _months(int(found[1]), (int(found[2] or found[3] or 1) - 1) * months, months)
    day = date.fromisoformat(words)
    return Period(day, day + _DAY)


def _months(year: int, skipped: int, count: int) -> Period:
    return Period(*(date(year + n // 12, n % 12 + 1, 1) for n in (skipped, skipped + count)))
