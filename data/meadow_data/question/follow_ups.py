"""Whether a question's words lean on the question before it."""

import re

_GOES_ON = re.compile(
    r"^\W*(now|and|but|also|only|just|then|ok(ay)?|so|no|same|without|with|except|excluding|"
    r"including|by|per|for|in|as|sort|order by|add|remove|drop|split|break|filter|limit|round|"
    r"(what|how) about|what if)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\b(it|its|that one|those|these|them|they|their|he|she|his|her|same|instead|again|too|"
    r"as well|above|previous|earlier|former|latter|the rest|the others?"
    r"|this|(of|for|in|to|do|did|does|is|was|has|with|from|by) that)\b",
    re.IGNORECASE,
)
_ASKS_AFTER_A_LEAD = re.compile(
    r"(?i)\b(how (many|much)|what(?! (about|if))|which|who|list|show)\b"
)
_OPENS_A_QUESTION = re.compile(
    r"\W*(how|what|which|who|when|where|why|is|are|do|does|did|list|show|give|find|count|total|"
    r"number|average|top)\b",
    re.IGNORECASE,
)


def leans_on_context(question: str) -> bool:
    is_whole = len(question.split()) >= (3 if _OPENS_A_QUESTION.match(question) else 5)
    return not is_whole or bool(_GOES_ON.search(question) or _REFERS_BACK.search(question))


def is_refinement(question: str) -> bool:
    """It only says what to change, as in "only in France" or "by month instead"."""
    ends_so = re.search(r"(?i)\b(only|instead|too|as well)\W*$", question)
    return bool(_GOES_ON.search(question) or ends_so) and not _ASKS_AFTER_A_LEAD.search(question)
