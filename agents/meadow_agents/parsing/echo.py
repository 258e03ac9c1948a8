"""A reply that opens with its query, and then goes on to fill in the prompt's other forms."""

import re
from itertools import takewhile

from meadow_agents.parsing.wrappers import unwrapped

_QUERY = re.compile(
    r"(?ims)```[ \t]*\w*sql\w*\s.*?```|^(?-i:SELECT)\s[^`]*?(;[ \t]*$|(?=\n\s*\n|\Z))"
)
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
    """Returns the query and its own lines.

    A later query that says it corrects the first takes its place. One that only may do so is kept
    beside it, so that the reply reader asks which is meant.
    """
    text = unwrapped(text)
    first = _QUERY.search(text)
    if first is None or _OTHER_FORM.search(text, 0, first.start()):
        return text
    form = _OTHER_FORM.search(text, first.end())
    later = [q for q in _QUERY.finditer(text, first.end()) if _words(q[0]) != _words(first[0])]
    remarks = _FORMS_OWN_LINES.sub("", _QUERY.sub("", text[first.end() :]))
    if later:
        last, before = later[-1], [first, *later][-2]
        lead = _FORMS_OWN_LINES.sub("", text[before.end() : last.start()]).strip()
        if _TAKES_BACK.search(lead.rsplit("\n\n", 1)[-1]):
            return without_echo(text[last.start() :])
        # In any language, a query for the same columns may be a second thought.
        rivals = [query for query in later if _columns(query[0]) == _columns(first[0])]
        if form and (rivals or _SECOND_THOUGHT.search(remarks)):
            return "\n\n".join(_fenced(q[0]) for q in (first, (rivals or later)[-1]))
    return text[: form.start()].rstrip() if form and not _TAKES_BACK.search(remarks) else text


def _words(query: str) -> list[str]:
    return re.sub(r"```\w*|;", " ", query).split()


def _columns(query: str) -> list[str]:
    return [*takewhile(lambda word: word.upper() != "FROM", _words(query))]


def _fenced(query: str) -> str:
    return query if query.startswith("```") else f"```sql\n{query}\n```"
