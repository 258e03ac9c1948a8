"""Numbers as they are written: with separators, currency signs and either decimal mark."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from meadow_data.sql.names import literal

_GAPS = " '’\u00a0\u202f\u2009"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR|RUB|TRY|KRW"
_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥￥₹₩₽₺₪฿₫₴₦₱]|{_CODES}|(?:kr|Fr|Rs)(?:\.(?!\d))?|zł|Kč|Ft|円|元"
# Statistics offices mark a figure as provisional, estimated or after a break in its series.
FLAG = r" (?:[bcefpruz]|[bcdefpruz]{2,3})| ?(?:[*†‡]{1,3}|\([a-z]\)|\[[a-z]{1,2}\])"
_NUMBER = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+−–])?\s?(?P<before>{_CURRENCY})?\s*(?P<inner>[-−(])?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?)(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<closed>\))?\s*(?P<after>{_CURRENCY}|%)?(?P<tail>[-)])?"
    rf"(?: ?(?P<side>(?i:[CD]R))\.?|(?P<flag>{FLAG}))?"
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
    side: str
    """CR or DR, if it ends in one."""
    flag: str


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
        (found["side"] or "").upper(),
        found["flag"] or "",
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


def number_sql(cell: str, mark: str, kind: str, texts: Sequence[str]) -> str:
    """Return SQL that makes a number of a cell that is written like one of these."""
    numbers = [number for text in texts if (number := read_number(text, mark))]
    if all(number.is_plain for number in numbers):
        return f"CAST({cell} AS {kind})"
    other = "," if mark == "point" else "."
    if all(re.fullmatch(r"-?[0-9.,]+", text) for text in texts):
        return f"CAST(replace(replace({cell}, '{other}', ''), ',', '.') AS {kind})"
    body = f"[.,]?[0-9]([0-9.,{_GAPS}]*[0-9])?([eE][-+]?[0-9]+)?"
    separators = literal(f"[{other}{_GAPS}]")
    bare = f"regexp_replace(regexp_extract({cell}, {literal(body)}), {separators}, '', 'g')"
    side = f"|(?i){side}\\.?$" if (side := negative_side(numbers)) else ""
    sign = f"CASE WHEN regexp_matches({cell}, '^[^0-9]*[-−–(]|-${side}') THEN '-' ELSE '' END"
    return f"CAST({sign} || replace({bare}, ',', '.') AS {kind})"


def negative_side(numbers: Sequence[Number]) -> str:
    """A debit is negative. Where only credits are marked, as on a card's statement, they are."""
    sides = {number.side for number in numbers}
    return "DR" if "DR" in sides else "CR" if "CR" in sides else ""
