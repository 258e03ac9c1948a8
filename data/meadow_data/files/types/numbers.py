"""Recognize numbers with separators, currency signs or either decimal mark, and convert them."""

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
FLAG += r"|E| ?\\[0-9]{1,2}(?:,? ?\\[0-9]{1,2})*"
_NUMBER = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+−–])?\s?(?P<before>{_CURRENCY})?\s*(?P<inner>[-−(])?"
    rf"(?P<body>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?)(?P<power>[eE][-+]?[0-9]{{1,3}})?"
    rf"(?P<whole_amount>[.,][-–—]{{1,2}})?(?P<closed>\))?\s*(?P<after>{_CURRENCY}|%)?(?P<tail>[-)])?"
    rf"(?: ?(?P<side>(?i:[CD]R))\.?|(?P<flag>{FLAG}))?"
)
_BODIES = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}{_GAPS}])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
        rf"|[1-9][0-9]?(?:{other}[0-9]{{2}})+{other}[0-9]{{3}})(?:[{own}](?P<fraction>[0-9]+))?"
    )
    for mark, own, other in (("point", ".", ","), ("comma", ",", r"\."))
}
_BIGINT_DIGITS = 18
_DOUBLE_DIGITS = 15
_MONEY_PLACES = 6
_MOST_PLACES_OF_MONEY = 4
_PLAIN = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_DIGITS = re.compile(r"[.,]?\d(?:[\d.,'’\s]*\d)?")
_NEGATIVE = re.compile(r"^\D*[-−–(]|\d-$")
_NARROW_DIGITS = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")


class Number(NamedTuple):
    """How a number is written. It does not hold the number's value."""

    digits: int
    """The number of digits before the decimal mark."""
    places: int
    """The number of digits after it."""
    unit: str
    has_power: bool
    is_plain: bool
    """Whether SQL can cast it as it is."""
    is_code: bool
    """Whether it looks like a code: it has a leading zero, or is a telephone number."""
    side: str
    """CR or DR, if it ends in one."""
    flag: str
    """The footnote mark after it, if there is one."""


@lru_cache(maxsize=4096)
def read_number(text: str, mark: str) -> Number | None:
    """Return how the text is written as a number, or None if it is not one.

    `mark` is the decimal mark to assume: "point" or "comma".
    """
    match = _NUMBER.fullmatch(text)
    body = _BODIES[mark].fullmatch(match["body"]) if match else None
    if match is None or body is None or text.count("(") != text.count(")"):
        return None
    whole = re.sub(r"\D", "", body["whole"])
    fraction = body["fraction"] or ""
    is_bare = re.fullmatch(r"[-+]?[0-9]*(\.[0-9]+)?([eE][-+]?[0-9]+)?", text) is not None
    is_telephone = match["sign"] == "+" and len(whole) > 8 and not fraction
    is_padded_amount = fraction and (match["sign"] or mark == "comma")
    has_a_letter_e = bool(match["power"]) and len(whole) > 2 and not fraction  # 92343E102
    has_leading_zero = len(whole) > 1 and whole[0] == "0" and not is_padded_amount
    return Number(
        digits=len(whole),
        places=len(fraction),
        unit=(match["before"] or "") + (match["after"] or ""),
        has_power=bool(match["power"]),
        is_plain=is_bare and (mark == "point" or "." not in text),
        is_code=is_telephone or has_a_letter_e or has_leading_zero,
        side=(match["side"] or "").upper(),
        flag=match["flag"] or "",
    )


def read_figure(cell: str, mark: str) -> tuple[float, float, float] | None:
    """Return a figure's value, the place of its last digit, and that of its last but zeros."""
    cell = cell if cell.isascii() else cell.translate(_NARROW_DIGITS)
    if _PLAIN.fullmatch(cell) and (mark == "point" or "." not in cell):
        digits = cell.lstrip("-")
    else:
        number = read_number(cell, mark) if cell and len(cell) < 40 else None
        found = _DIGITS.search(cell)
        if number is None or found is None or number.is_code or number.has_power:
            return None
        own_mark = "." if mark == "point" else ","
        digits = re.sub(rf"[^\d{own_mark}]", "", found[0]).replace(",", ".")
    if len(digits) > 30:
        return None
    whole, _, fraction = digits.partition(".")
    fraction = fraction.rstrip("0")
    unit = 10.0 ** -len(fraction)
    step = unit if fraction else 10.0 ** (len(whole) - len(whole.rstrip("0")))
    return (-float(digits) if _NEGATIVE.search(cell) else float(digits)), unit, step


def read_numbers(texts: Sequence[str], mark: str) -> list[Number]:
    """Return `read_number` of each text, leaving out those that are not numbers."""
    numbers = (read_number(text, mark) for text in texts)
    return [number for number in numbers if number]


def number_type(numbers: Sequence[Number], is_money: bool = False) -> str | None:
    """Return the SQL type for a column of these numbers, or None if none holds them exactly.

    Money is a decimal, so that cents add up exactly. A currency sign or two places show it too.
    """
    digits = max(number.digits for number in numbers)
    places = max(number.places for number in numbers)
    if any(number.has_power for number in numbers):
        return "DOUBLE"
    if not places:
        return "BIGINT" if digits <= _BIGINT_DIGITS else None
    # More places than that are those of a double that was printed in full.
    if digits + places > _DOUBLE_DIGITS and (places <= _MONEY_PLACES or digits > _DOUBLE_DIGITS):
        return f"DECIMAL(38, {places})" if digits + places <= 38 else None
    is_money |= any(number.unit not in ("", "%") for number in numbers)
    is_money |= {number.places for number in numbers} - {0} == {2}
    if is_money and places <= _MOST_PLACES_OF_MONEY:
        return f"DECIMAL(18, {max(places, 2)})"
    return "DOUBLE"


def number_sql(cell: str, mark: str, kind: str, texts: Sequence[str]) -> str:
    """Return SQL that casts the column named `cell`, written like `texts`, to the type `kind`."""
    numbers = read_numbers(texts, mark)
    if all(number.is_plain for number in numbers):
        return f"CAST({cell} AS {kind})"
    other = "," if mark == "point" else "."
    if all(re.fullmatch(r"-?[0-9.,]+", text) for text in texts):
        return f"CAST(replace(replace({cell}, '{other}', ''), ',', '.') AS {kind})"
    body = f"[.,]?[0-9]([0-9.,{_GAPS}]*[0-9])?([eE][-+]?[0-9]+)?"
    separators = literal(f"[{other}{_GAPS}]")
    bare = f"regexp_replace(regexp_extract({cell}, {literal(body)}), {separators}, '', 'g')"
    side = negative_side(numbers)
    suffix = f"|(?i){side}\\.?$" if side else ""
    sign = (
        f"CASE WHEN regexp_matches({cell}, '^[^0-9]*[-−–(]|[^.,-]-${suffix}') THEN '-' ELSE '' END"
    )
    return f"CAST({sign} || replace({bare}, ',', '.') AS {kind})"


def negative_side(numbers: Sequence[Number]) -> str:
    """Return the suffix that marks a negative amount: "DR", "CR", or "" if neither occurs.

    Debits are negative. Where only credits are marked, as on a card statement, credits are.
    """
    sides = {number.side for number in numbers}
    if "DR" in sides:
        return "DR"
    return "CR" if "CR" in sides else ""
