"""Guesses what a column holds from its name alone."""

import re
from functools import lru_cache

from meadow_data.common.words import name_words, word_set

_KEY_WORDS = word_set(
    "id key code cd no nr num number ref fk pk sk uuid guid sku nummer numero codigo cod clave"
)
_KEY_ENDING = re.compile(r"(?<=\w{3})(id|nr|nummer|code|key)$|(编号|代码|番号)$")
_NOT_KEYS = word_set("paid valid grid liquid void bid")
_AGGREGATES = word_set("count cnt sum total avg average mean per n distinct unique")

CODES = word_set("zip zipcode postcode postal phone fax isbn ean extension")
DATE_PARTS = word_set("year yr month week day hour quarter decade minute weekday")
STARTS = word_set("start begin began signup created opened joined registered hire hired launch")
RANKS = word_set("rank ranking")
COUNTS = word_set("count cnt n num number qty quantity unit anzahl menge cantidad quantite")
PERCENTS = word_set("percent percentage pct")
RATIOS = word_set("ratio rate")
BALANCES = word_set("balance stock inventory headcount outstanding hand mrr arr saldo bestand")
_NOT_ADDITIVE = word_set(
    "avg average mean median rate ratio price per min max distinct unique percent percentage pct"
)
_MEASURES = word_set(
    """age amount amt count cnt cost day duration height hour length level minute month percent
    point price qty quantity rank rate rating score size stock total unit weight week year
    anzahl menge cantidad quantite"""
)


@lru_cache(maxsize=100_000)
def subject(column: str) -> tuple[str, ...]:
    """Return the words of a column's name without key words: ("customer",) for `customer_id`."""
    words = name_words(column if column.isascii() else _KEY_ENDING.sub("", column))
    bare = [word for word in words if word not in _KEY_WORDS and not word.isdigit()]
    if len(bare) == len(words) == 1 and words[0] not in _NOT_KEYS:
        return (_KEY_ENDING.sub("", words[0]),)
    return tuple(bare)


def initials(column: str) -> str:
    """Return the one or two letters before "id", such as the `c` of `cid` or `c_id`, or else ""."""
    match = re.fullmatch(r"([a-z]{1,2})_?id", column.lower())
    return match[1] if match and match[0] not in _NOT_KEYS else ""


@lru_cache(maxsize=100_000)
def looks_like_key(column: str) -> bool:
    """Return whether the name is that of an id or a code: `order_no` is, `num_orders` is not."""
    words = tuple(word for word in name_words(column) if not word.isdigit())
    counts_things = words[:1] in (("num",), ("number",), ("no",)) and len(words) > 1
    return (subject(column) != words and not counts_things) or initials(column) != ""


@lru_cache(maxsize=100_000)
def looks_like_measure(column: str) -> bool:
    """Return whether the name is that of a quantity, such as `age` or `unit_price`."""
    return not looks_like_key(column) and not _MEASURES.isdisjoint(name_words(column))


def looks_computed(column: str) -> bool:
    """Return whether the name is that of a count or another aggregate, such as `count_of_ids`."""
    words = name_words(column)
    return "of" in words or words in (("number",), ("num",)) or not _AGGREGATES.isdisjoint(words)


def may_be_a_count(column: str) -> bool:
    """Return whether the name ends in a word that may mark a key or a count: `citation_num`."""
    return name_words(column)[-1:] in (("num",), ("number",), ("no",), ("nr",))


def is_plural(column: str) -> bool:
    words = name_words(column)
    return bool(words) and column.lower().endswith("s") and not words[-1].endswith("s")


def may_add_up(column: str) -> bool:
    """Return whether a sum may make sense: the name suggests no average, rate or price."""
    return "%" not in column and _NOT_ADDITIVE.isdisjoint(name_words(column))


def has_word(column: str, words: frozenset[str]) -> bool:
    """Return whether any word of the column's name is among `words`."""
    return not words.isdisjoint(name_words(column))
