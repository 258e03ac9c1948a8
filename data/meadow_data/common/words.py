"""Split names, questions and values into normalized words, so that they can be compared."""

import re
import unicodedata
from functools import lru_cache

# Scripts written without spaces are taken a character at a time.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_CAMEL_CASE_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])"
)
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}


def word_set(text: str) -> frozenset[str]:
    """Return the `singular` forms of the words in a list that is separated by whitespace."""
    return frozenset(map(singular, text.split()))


def fold(text: str) -> str:
    """Return the text without case, accents or padding."""
    text = text.strip().casefold()
    if text.isascii():
        return text
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN_LETTERS)
    return unicodedata.normalize("NFC", bare)


@lru_cache(maxsize=100_000)
def singular(word: str) -> str:
    """Return a stem that a word shares with its plural. It need not be a real word."""
    word = _IRREGULAR.get(word, word)
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if len(word) > 4 and word.endswith("ie"):
        return word[:-2] + "y"
    if len(word) > 4 and word.endswith(("sses", "xes", "ches", "shes", "tuses")):
        return word[:-2]
    if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return word


def text_words(text: str) -> list[str]:
    """Return the text's words in singular form, without case or accents."""
    text = fold(text)
    is_plain = text.isascii() and text.replace(" ", "").isalnum()  # Most are, and need no regex.
    words = text.split() if is_plain else _WORD.findall(text)
    return [singular(word) for word in words]


@lru_cache(maxsize=100_000)
def name_words(name: str) -> tuple[str, ...]:
    """Return an identifier's words: `CustomerIDs` and `customer_id` give ("customer", "id")."""
    return tuple(text_words(_CAMEL_CASE_BOUNDARY.sub(" ", name)))


def spaced_out(name: str) -> str:
    """Return the identifier with spaces between its words, keeping their case and form."""
    return _CAMEL_CASE_BOUNDARY.sub(" ", name).replace("_", " ")


FILLER_WORDS = word_set(
    """a about all also an and any are as at be been both but by can did do does each every find
    for from get give had has have how i if in into is it its list many me more most much no not
    of on one only or our please return show so some tell than that the their them there these
    they this those to was we were what when where which who whose why will with you"""
)
# These say what is to be done with the data, and never which of it is meant.
OPERATION_WORDS = FILLER_WORDS | word_set(
    """above after alphabetical along amount ascending average before below between biggest
    compute corresponding count database descending detail different display distinct either ever
    exist fewer fewest greater greatest higher highest id info information larger largest least
    less listed longest lower lowest max maximum mean min minimum name named number order ordered
    over overall per record respective row s shortest smaller smallest sort sorted sum together top
    total under unique value well whom"""
)

MONEY_WORDS = word_set(
    """amount amt balance price cost revenue sale spend spent fee total value payment paid profit
    income salary wage pay charge budget net gross tax debit credit expense betrag preis importe"""
)
