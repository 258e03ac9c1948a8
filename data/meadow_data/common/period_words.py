"""Read periods as people write them: 2024-Q1, two days with .. between, March 2024, last month."""

import re
from contextlib import suppress
from datetime import date

from meadow_data.common.months import MONTH_PATTERN, month_number
from meadow_data.common.periods import DAY, Period
from meadow_data.errors import MeadowError

RELATIVE_PERIOD = re.compile(
    r"\b(?:today|yesterday|(?P<which>this|last|previous) (?P<grain>week|month|quarter|year)"
    r"|last (?P<days>\d{1,4}) days)\b",
    re.IGNORECASE,
)
_PERIOD_MENTION = re.compile(
    rf"\b(?:(?P<month>{MONTH_PATTERN})|q(?P<quarter>[1-4]))\b(?:,? (?:of )?(?P<year>\d{{4}})\b)?"
    r"|\b(?:19|20)\d\d(?:-\d\d(?:-\d\d)?|[- ]?q[1-4])?\b"
    rf"|{RELATIVE_PERIOD.pattern}",
    re.IGNORECASE,
)


def read_period(words: str, today: date) -> Period:
    """Return the period that the words name, or raise an error that shows how to write one."""
    parts = " ".join(words.lower().split()).split("..", 1)
    with suppress(ValueError, OverflowError):
        first = _parse_period(parts[0].strip(), today)
        last = _parse_period(parts[-1].strip(), today)
        if first and last and first.start < last.end:
            return Period(first.start, last.end)
    raise MeadowError(
        f"{words} is not a period that Meadow knows. Write 2024, 2024-03, 2024-Q1, 2024-03-05, "
        "2024-03-05..2024-04-10, yesterday, last month or last 30 days."
    )


def periods_in(text: str, today: date, latest: date | None = None) -> list[Period]:
    """Find the periods that a sentence names, in order.

    A month with no year is the last such month up to the next period named, or up to `latest`.
    """
    periods: list[Period] = []
    for mention in reversed(list(_PERIOD_MENTION.finditer(text))):
        if mention[0] == "may":
            continue
        if mention["month"] or mention["quarter"]:
            limit = periods[0].last if periods else (latest or today)
            periods.insert(0, _month_or_quarter(mention, limit))
        else:
            periods.insert(0, read_period(mention[0], today))
    return periods


def without_periods(text: str) -> str:
    """Remove each period from a sentence, with the word that leads to it."""
    marked = _PERIOD_MENTION.sub("\0", text)
    return re.sub(r"(?i)(\b(in|for|during|from|to|and|with|since|on) )?\0", "", marked)


def _month_or_quarter(mention: re.Match[str], limit: date) -> Period:
    """Return the month or quarter mentioned. With no year, it is the latest up to `limit`."""
    part = f"q{mention['quarter']}" if mention["quarter"] else month_number(mention["month"])
    period = read_period(f"{mention['year'] or limit.year}-{part}", limit)
    starts_too_late = not mention["year"] and period.start > limit
    return period.a_year_earlier() if starts_too_late else period


def _parse_period(words: str, today: date) -> Period | None:
    relative = RELATIVE_PERIOD.fullmatch(words)
    if relative is None:
        return Period.parse(words)
    if relative["days"]:
        return Period(today - int(relative["days"]) * DAY, today)
    current = Period.containing(today, relative["grain"] or "day")
    is_current = words == "today" or relative["which"] == "this"
    return current if is_current else current.shifted(-1)
