"""Infers a column's role from its name and its values, for tables and for query results."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from meadow_data.common.words import MONEY_WORDS, name_words, word_set
from meadow_data.knowledge.profile.model import ColumnProfile
from meadow_data.knowledge.roles import names

_YEARS = (1_000, 2_200)
_DAYS_IN_A_YEAR = 366
_YEAR_AND_PART = re.compile(r"(19|20)\d\d([1-4]|[0-5]\d|[01]\d[0-3]\d)")
_PLAIN_NUMBERS = word_set("amount amt value total level")
_CURRENCY_NAMES = word_set("currency ccy curr cur waehrung wahrung devise moneda divisa valuta")
CURRENCIES = word_set("""USD EUR GBP JPY CHF CAD AUD CNY INR SEK NOK DKK PLN BRL MXN NZD""")
_CURRENCY_CODE = re.compile("[A-Z]{3}")


class ColumnRole(StrEnum):
    """What a column means in an analysis, whatever its SQL type."""

    KEY = "key"
    LABEL = "label"
    DATE = "date"
    AMOUNT = "amount"
    COUNT = "count"
    RANK = "rank"
    RATE = "rate"
    """A figure that does not add up, such as a ratio, an average or a price."""
    BALANCE = "balance"
    """A level at a point in time. It adds up across things, but not across dates."""
    CURRENCY = "currency"
    PERSONAL = "personal"

    @property
    def is_measure(self) -> bool:
        """Return whether the column is a quantity, rather than something to group or join by."""
        return self in (ColumnRole.AMOUNT, ColumnRole.COUNT, ColumnRole.RATE, ColumnRole.BALANCE)


def role_named(word: str) -> ColumnRole:
    """Return the role with this name, ignoring case. Raise `ValueError` if there is none."""
    if word.lower() not in list(ColumnRole):
        raise ValueError(f"there is no role {word}. The roles are {', '.join(ColumnRole)}.")
    return ColumnRole(word.lower())


class Values(NamedTuple):
    """The facts about a column's values that its role depends on."""

    are_times: bool = False
    are_numbers: bool = False
    are_whole: bool = False
    low: float = 0
    high: float = 0
    texts: Sequence[str] = ()

    @classmethod
    def of(cls, profile: ColumnProfile) -> Self:
        """Extract these facts from a column's profile."""
        if profile.kind == "time" or profile.date_format or profile.epoch:
            return cls(are_times=True)
        texts = [value for value in profile.values[:50] if isinstance(value, str)]
        if profile.kind not in ("integer", "number") and not profile.number_as_text:
            return cls(texts=texts)
        are_whole = profile.kind == "integer" or (bool(texts) and all(map(str.isdigit, texts)))
        if isinstance(profile.low, (int, float)) and isinstance(profile.high, (int, float)):
            return cls(are_numbers=True, are_whole=are_whole, low=profile.low, high=profile.high)
        return cls(are_numbers=True, are_whole=are_whole)


def role_of(name: str, values: Values) -> ColumnRole:
    """Return the most likely role of a column with this name and these values."""
    if values.are_times:
        return ColumnRole.DATE
    if not values.are_numbers:
        return _role_of_text(name, values.texts)
    if values.are_whole and (role := _role_of_whole_numbers(name, values)):
        return role
    if not names.may_add_up(name):
        return ColumnRole.RATE
    # In `mrr_amount` or `stock_value`, the last word only says that it is a number.
    words = [word for word in name_words(name) if word not in _PLAIN_NUMBERS]
    if words and words[-1] in names.BALANCES:
        return ColumnRole.BALANCE
    is_counted = names.has_word(name, names.COUNTS) or names.is_plural(name)
    if values.are_whole and is_counted and not names.has_word(name, MONEY_WORDS - {"total"}):
        return ColumnRole.COUNT
    return ColumnRole.AMOUNT


def _role_of_text(name: str, texts: Sequence[str]) -> ColumnRole:
    are_codes = bool(texts) and all(map(_CURRENCY_CODE.fullmatch, texts))
    subject = names.subject(name)
    if subject and subject[-1] in _CURRENCY_NAMES:
        return ColumnRole.CURRENCY
    if are_codes and len(CURRENCIES.intersection(texts)) > len(texts) / 2:
        return ColumnRole.CURRENCY
    return ColumnRole.KEY if names.looks_like_key(name) else ColumnRole.LABEL


def _role_of_whole_numbers(name: str, values: Values) -> ColumnRole | None:
    if _is_a_date_part(name, values):
        return ColumnRole.DATE
    if names.looks_computed(name):
        return None
    if names.has_word(name, names.RANKS):
        return ColumnRole.RANK
    if names.has_word(name, names.CODES):
        return ColumnRole.LABEL
    return ColumnRole.KEY if names.looks_like_key(name) else None


def _is_a_date_part(name: str, values: Values) -> bool:
    words = name_words(name)
    is_aggregate = names.looks_computed(name) and "of" not in words
    if not words or is_aggregate:
        return False
    if {"year", "yr"} & set(words) and _YEARS[0] <= values.low and values.high <= _YEARS[1]:
        return True
    if len(words) > 2 or words[-1] not in names.DATE_PARTS or names.is_plural(name):
        return False
    # A column such as `last_month` may hold a period's figure, and not the period.
    begins_with_a_year = _YEAR_AND_PART.fullmatch(str(int(values.high))) is not None
    return len(words) == 1 or values.high <= _DAYS_IN_A_YEAR or begins_with_a_year
