"""Numbers as they are written: with separators, currency signs and either decimal mark."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from meadow_data.sql.names import literal

_GAPS = " '’\u00a0\u202f\u2009"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|RUB|TRY|KRW"
_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥￥₹₩₽₺₪฿₫₴₦₱]|{_CODES}|(?:kr|Fr|Rs)(?:\.(?!\d))?|zł|Kč|Ft|円|元"
_NUMBER = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+−–])?\s?(?P<before>{_CURRENCY})?\s*(?P<inner>[-−(])?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?)(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<closed>\))?\s*(?P<after>{_CURRENCY}|%)?(?P<tail>[-)])?"
)
_BODIES = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}{_GAPS}])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}})(?:[{own}](?P<fraction>[0-9]+))?"
    )
    for mark, own, other in (("point", ".", ","), ("comma", ",", r"\."))
}
_BIGINT_DIGITS, _DOUBLE_DIGITS, _MONEY_PLACES = 18, 15, 6


class Number(NamedTuple):
    digits: int
    """Before the decimal mark."""
    places: int
    unit: str
    has_power: bool
    is_plain: bool
    """As SQL itself would read it."""
    is_code: bool
    """It has a leading zero, or is a telephone number."""


@lru_cache(maxsize=4096)
def read_number(text: str, mark: str) -> Number | None:
    found = _NUMBER.fullmatch(text)
    body = _BODIES[mark].fullmatch(found["body"]) if found else None
    if found is None or body is None or text.count("(") != text.count(")"):
        return None
    whole, fraction = re.sub(r"\D", "", body["whole"]), body["fraction"] or ""
    is_bare = re.fullmatch(r"[-+]?[0-9]*(\.[0-9]+)?([eE][-+]?[0-9]+)?", text) is not None
    is_telephone = found["sign"] == "+" and len(whole) > 8 and not fraction
    is_padded_amount = fraction and (found["sign"] or mark == "comma")
    has_a_letter_e = bool(found["power"]) and len(whole) > 2 and not fraction  # 92343E102
    return Number(
        len(whole),
        len(fraction),
        (found["before"] or "") + (found["after"] or ""),
        bool(found["power"]),
        is_bare and (mark == "point" or "." not in text),
        is_telephone
        or has_a_letter_e
        or (len(whole) > 1 and whole[0] == "0" and not is_padded_amount),
    )


def number_type(numbers: Sequence[Number]) -> str | None:
    """None if no type holds them all exactly."""
    digits, places = max(n.digits for n in numbers), max(n.places for n in numbers)
    if any(number.has_power for number in numbers):
        return "DOUBLE"
    if not places:
        return "BIGINT" if digits <= _BIGINT_DIGITS else None
    # More places than that are those of a double that was printed in full.
    if digits + places > _DOUBLE_DIGITS and (places <= _MONEY_PLACES or digits > _DOUBLE_DIGITS):
        return f"DECIMAL(38, {places})" if digits + places <= 38 else None
    return "DOUBLE"


def number_sql(cell: str, mark: str, kind: str, is_plain: bool) -> str:
    """Return SQL that makes a number of a cell which `read_number` accepts."""
    if is_plain:
        return f"CAST({cell} AS {kind})"
    body = f"[.,]?[0-9]([0-9.,{_GAPS}]*[0-9])?([eE][-+]?[0-9]+)?"
    separators = f"[{',' if mark == 'point' else '.'}{_GAPS}]"
    bare = (
        f"regexp_replace(regexp_extract({cell}, {literal(body)}), {literal(separators)}, '', 'g')"
    )
    sign = f"CASE WHEN regexp_matches({cell}, '^[^0-9]*[-−–(]|-$') THEN '-' ELSE '' END"
    return f"CAST({sign} || replace({bare}, ',', '.') AS {kind})"
