"""Whether words are a lasting rule, and whether a rule may bear on an answer."""

import re

from meadow_data.support.words import FILLER_WORDS, name_words, text_words, word_set

_LASTING = re.compile(
    r"(?i)\b(always|never|from now on|in (the )?future|going forward|by default|means|"
    r"(is|are) defined as|counts? as|we (call|count|define|mean))\b"
)
# An order has no subject of its own, so it may be about any answer.
_FOR_ANY_ANSWER = re.compile(
    r"(?i)^\W*(please |we )?(always|never|no|do not|don't|exclude|include|ignore|leave|only|"
    r"omit|skip|without|filter|drop|round|show|give|report|use|treat|sort|all)\b"
    r"|\b(everywhere|anything|everything|(every|any|all) (answer|quer|figure|result|report))"
)
_OF_ANY_RULE = word_set("always never mean exclude include only not count as and or where select")


def sounds_lasting(feedback: str) -> bool:
    return _LASTING.search(feedback) is not None and not feedback.rstrip().endswith("?")


def may_bear_on(rule: str, answer: str) -> bool:
    """`answer` is its question, its SQL and its description. In doubt, it does."""
    subjects = _words(rule) - FILLER_WORDS - _OF_ANY_RULE
    if not subjects or not rule.isascii() or _FOR_ANY_ANSWER.search(rule):
        return True
    return not subjects.isdisjoint(_words(answer))


def _words(text: str) -> set[str]:
    """By their first letters, so that "refunds" meets "refunded"."""
    parts = (part for name in re.findall(r"\w+", text) for part in name_words(name))
    words = {*text_words(text), *parts}
    return {word if word in FILLER_WORDS | _OF_ANY_RULE else word[:5] for word in words}
