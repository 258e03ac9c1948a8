"""A reply that opens with its query, and then goes on to fill in the prompt's other forms."""

import re

from meadow_agents.parsing.wrappers import unwrapped

_QUERY = re.compile(r"(?ims)```[ \t]*\w*sql\w*\s.*?```|^SELECT\s[^`]*?;[ \t]*$")
_OTHER_FORM = re.compile(
    r"(?im)^[ \t>#*_-]*(?:(?:a |the )?plan|probe|clarify|schema|cannot answer|need tables?"
    r"|no query)[*_ ]*(?::|$)|^[ \t]*```probe|^[ \t]*\d+\. +\[\w+\]"
)
_FORMS_OWN_LINES = re.compile(
    r"(?im)^[ \t>#*_-]*(?:(?:view|description|assumption|chart)\b|\d+\. +\[).*"
)
_SECOND_THOUGHT = re.compile(
    r"(?i)\b(actually|wait|oops|sorry|apolog\w+|however|instead|mistake\w*|wrong|incorrect|error"
    r"|correct(ed|ion)?|fix(ed)?|revis\w+|updated|adjusted|better|forgot|missed|should (be|have)"
    r"|second thoughts?|final (query|answer|version))\b"
)
_TAKES_BACK = re.compile(
    r"(?i)\b(correct(ed|ion)|(correct|right|fixed|revised) (query|version|one)|mistake|forgot|oops"
    r"|(that|this|above|first \w+) (is|was) (wrong|incorrect))\b"
)


def without_echo(text: str) -> str:
    """The query and its own lines. Where a later query may correct it, the first never wins."""
    text = unwrapped(text)
    first, *later = [*_QUERY.finditer(text)] or [None]
    if first is None or _OTHER_FORM.search(text, 0, first.start()):
        return text
    form = _OTHER_FORM.search(text, first.end())
    later = [query for query in later if query and _body(query[0]) != _body(first[0])]
    if later and (last := later[-1]):
        before = [first, *later][-2]
        lead = _FORMS_OWN_LINES.sub("", text[before.end() if before else 0 : last.start()])
        if _TAKES_BACK.search(lead.strip().rsplit("\n\n", 1)[-1]):
            return without_echo(text[last.start() :])
        if _SECOND_THOUGHT.search(_FORMS_OWN_LINES.sub("", text[first.end() :])):
            # Both are put before the reply reader, which asks for one.
            return f"{first[0]}\n\n{last[0]}"
    elif form and _TAKES_BACK.search(_FORMS_OWN_LINES.sub("", text[first.end() :])):
        return text
    return text[: form.start()].rstrip() if form else text


def _body(query: str) -> list[str]:
    return re.sub(r"```\w*|;", " ", query).split()
