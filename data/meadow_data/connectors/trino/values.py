"""Trino's JSON cells as Python values. One that Python's types would alter stays text."""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

_FINER_THAN_PYTHON = re.compile(r"\.\d{6}0*[1-9]")


def _moment(text: str) -> datetime:
    day, clock, *zone = text.split(" ")
    if zone and zone[0][0] in "+-":
        return datetime.fromisoformat(f"{day} {clock}{zone[0]}")
    moment = datetime.fromisoformat(f"{day} {clock}").replace(
        tzinfo=ZoneInfo(zone[0]) if zone else None
    )
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError("As the clocks go back, Trino does not say which of two hours it means.")
    return moment


def _or_text(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return text if _FINER_THAN_PYTHON.search(text) else parse(text)
        except (ValueError, KeyError):
            return text

    return convert


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "decimal": Decimal,
    "double": float,
    "real": float,
    "varbinary": b64decode,
    "date": _or_text(date.fromisoformat),
    "time": _or_text(time.fromisoformat),
    "timestamp": _or_text(_moment),
}


def converter(kind: str) -> Callable[[Any], Any]:
    """Return the function that converts a cell of this type which is not NULL."""
    name, _, inner = kind.partition("(")
    if name == "array":
        item = converter(inner[:-1])
        return lambda cells: [None if cell is None else item(cell) for cell in cells]
    return _CONVERTERS.get(name.split(" ")[0], lambda cell: cell)
