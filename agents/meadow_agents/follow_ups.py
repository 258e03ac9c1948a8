"""Whether a question's words lean on the question before it."""

import re

_LEANS_ON_CONTEXT = re.compile(
    r"^\W*(now|and|but|also|only|just|then|ok(ay)?|so|no|same|without|with|except|excluding|"
    r"including|by|per|for|in|as|sort|order by|add|remove|drop|split|break|filter|limit|round|"
    r"(what|how) about|what if)\b"
    r"|\b(it|its|that one|those|these|them|they|their|he|she|his|her|same|instead|again|too|"
    r"as well|above|previous|earlier|former|latter|the rest|the others?"
    r"|this|(of|for|in|to|do|did|does|is|was|has|with|from|by) that)\b",
    re.IGNORECASE,
)
_OPENS_A_QUESTION = re.compile(
    r"\W*(how|what|which|who|when|where|why|is|are|do|does|did|list|show|give|find|count|total|"
    r"number|average|top)\b",
    re.IGNORECASE,
)


def leans_on_context(question: str) -> bool:
    is_whole = len(question.split()) >= (3 if _OPENS_A_QUESTION.match(question) else 5)
    return not is_whole or _LEANS_ON_CONTEXT.search(question) is not None
