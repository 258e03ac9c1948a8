"""Fill in templates such as `{period-1y:%b-%y}`, which write a period or one related to it."""

import re
from collections.abc import Mapping
from datetime import date

from meadow_data import MeadowError
from meadow_data.common import MONTHS, Period

TEMPLATE = re.compile(
    r"\{(?P<name>[^\W\d]\w*)(?P<shifts>(?:[+-]\d{1,3}y?)*)(?:\.(?P<edge>end|last))?"
    r":(?P<format>name|days|[-/_. Qq]*(?:%[-^#]?[YymdqbB][-/_. Qq]*)+)\}"
)


def filled(text: str, periods: Mapping[str, Period]) -> str:
    """Return the text with each template of these periods written out."""

    def fill(match: re.Match[str]) -> str:
        if match["name"] not in periods:
            return match[0]
        try:
            period = _shifted(periods[match["name"]], match["shifts"])
        except (ValueError, OverflowError):
            raise MeadowError(f"{match[0]} is outside the calendar.") from None
        if match["format"] == "name":
            return period.name
        if match["format"] == "days":
            return str((period.end - period.start).days)
        day = getattr(period, match["edge"] or "start")
        return re.sub(r"%([-^#]?)(\w)", lambda code: _part(day, *code.groups()), match["format"])

    return TEMPLATE.sub(fill, text)


def needs_its_grain(text: str, name: str) -> bool:
    """Return whether the text writes the period as a month, a quarter or a year."""
    formats = (match["format"] for match in TEMPLATE.finditer(text) if match["name"] == name)
    return any("%" in one and "d" not in one for one in formats)


def _shifted(period: Period, shifts: str) -> Period:
    for count, unit in re.findall(r"([+-]\d+)(y?)", shifts):
        if not unit:
            period = period.shifted(int(count))
        elif int(count) > 0:
            raise MeadowError(f"{count}y is not known. A template can only go back by years.")
        for _ in range(-int(count) if unit else 0):
            period = period.a_year_earlier()
    return period


def _part(day: date, flag: str, code: str) -> str:
    """The codes are strftime's, but the same on every system and in every locale."""
    month = MONTHS[day.month - 1]
    text = {
        "Y": f"{day.year}",
        "y": f"{day.year % 100:02}",
        "m": f"{day.month:02}",
        "d": f"{day.day:02}",
        "q": f"{(day.month + 2) // 3}",
        "B": month,
        "b": month[:3],
    }[code]
    return {"-": text.lstrip("0"), "^": text.upper(), "#": text.lower()}.get(flag, text)
