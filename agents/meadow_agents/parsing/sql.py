"""Finding the query in a reply. When in doubt it takes too much or asks again, never a part."""

import re
from typing import NamedTuple

from meadow_agents.parsing.text import ReplyError, label_pattern, labelled, split_fences

_WRITING = (
    "INSERT|UPDATE|DELETE|DROP|CREATE|ALTER|TRUNCATE|REPLACE|MERGE|COPY|ATTACH|DETACH|VACUUM"
    "|PRAGMA|SET|CALL|INSTALL|LOAD|EXPORT|EXPLAIN"
)
_READING = "SELECT|WITH|FROM|VALUES|PIVOT|UNPIVOT|SUMMARIZE|DESCRIBE|SHOW"
_COMMENTS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+"
_STATEMENT = re.compile(rf"{_COMMENTS}[(\s]*({_READING}|{_WRITING})\b", re.IGNORECASE | re.DOTALL)
# Outside a fence, "Select the..." and "With this..." begin sentences.
_AT_LINE_START = (
    rf"\(*(?:(?:SELEC\w*|{_READING}|{_WRITING}|select)\s|Select\s(?=.*\b(?i:from)\b.*[^.\n]$))"
)
_ANYWHERE = (
    r"SELECT\s(?=[^:]{0,2000}?\bFROM\b)"
    r"|(?i:with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\))?\s*as\s*\()"
)
_UNFENCED_START = re.compile(
    rf"(?:^[ \t]*|: +|`|\b(?={_ANYWHERE}))(?P<sql>{_AT_LINE_START}|{_ANYWHERE})", re.MULTILINE
)
_OPAQUE = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_CLAUSE_WORDS = (
    "select|from|where|and|or|not|group|order|having|limit|offset|union|except|intersect|join"
    "|left|right|inner|full|cross|on|using|with|as|case|when|then|else|end|window|qualify"
)
_SENTENCE = re.compile(r"\s*[*_#>-]*\s*([A-Z][a-z']*)[,:]?( +\S+)*\s*")
_ANY_LABEL = label_pattern(r"[A-Za-z]+(?: [a-z]+)?(?=[*_ ]*:(?!:))")
_NOTHING = re.compile(r"(none|n/?a|no assumptions?( \w+)?|-+)\W*", re.IGNORECASE)


class QueryReply(NamedTuple):
    sql: str
    view_name: str
    description: str
    assumptions: tuple[str, ...]


def starts_like_sql(text: str) -> re.Match[str] | None:
    return _STATEMENT.match(text)


def read_query(text: str) -> QueryReply | None:
    """None if the reply holds no query at all."""
    fences, prose = split_fences(text)
    bodies = [fence.body for fence in fences if "sql" in fence.label or fence.label == "duckdb"]
    bodies = bodies or [fence.body for fence in fences if starts_like_sql(fence.body)]
    bodies = bodies or [fence.body for fence in fences if re.match(r"(?i)sel\w+\s", fence.body)]
    queries = list(dict.fromkeys(filter(None, bodies))) or _unfenced(prose)
    if not queries:
        return None
    if len(queries) > 1:
        raise ReplyError(f"The reply holds {len(queries)} queries, and only one can be the answer.")
    return QueryReply(
        queries[0],
        next(iter(labelled(prose, "view(?: name)?")), ""),
        next(iter(labelled(prose, "description|summary")), ""),
        tuple(item for item in labelled(prose, "assumptions?") if not _NOTHING.fullmatch(item)),
    )


def _unfenced(text: str) -> list[str]:
    queries = []
    while start := _UNFENCED_START.search(text):
        in_backticks = text[: start.start("sql")].endswith("`")
        text = text[start.start("sql") :]
        end = text.index("`") if in_backticks and "`" in text else _end_of_query(text)
        queries.append(text[:end].strip())
        text = text[end:]
    return list(dict.fromkeys(queries))


def _end_of_query(text: str) -> int:
    code = _OPAQUE.sub(lambda found: ("§" if found[0][0] in "'\"" else " ") * len(found[0]), text)
    place, depth = 0, 0
    for line in code.split("\n"):
        if place and depth <= 0 and _is_prose(text[place : place + len(line)].split("\n")[0]):
            return place
        # A second statement stays in, for the guard to refuse.
        if ";" in line and not starts_like_sql(text[place + line.index(";") + 1 :]):
            return place + line.index(";") + 1
        depth += line.count("(") - line.count(")")
        place += len(line) + 1
    return len(text)


def _is_prose(line: str) -> bool:
    if _ANY_LABEL.fullmatch(line):
        return True
    sentence = _SENTENCE.fullmatch(line)
    if sentence is None or line.lstrip().startswith("--"):
        return False
    if line.rstrip().endswith((".", "!", "?", ":")) and "--" not in line:
        return True
    if re.fullmatch(_CLAUSE_WORDS, sentence[1], re.IGNORECASE):
        return False
    # "Customer c on ..." is SQL, and "This query counts them" is not.
    return re.match(r"\s*\S+( +[a-z]{2,}){3}", line) is not None and not re.search("[=<>]", line)
