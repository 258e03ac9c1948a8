"""Extract the SQL query from a reply.

When in doubt it takes too much or raises `ReplyError`, and never takes only part of a query.
"""

import re

from meadow_agents.prompting.parsing.text import Fence, ReplyError, label_pattern, split_fences
from meadow_data.sql import try_parse

_MOST_UNFENCED = 20
_WRITING = (
    "INSERT|UPDATE|DELETE|DROP|CREATE|ALTER|TRUNCATE|REPLACE|MERGE|COPY|ATTACH|DETACH|VACUUM"
    "|PRAGMA|SET|CALL|INSTALL|LOAD|EXPORT|EXPLAIN"
)
_READING = "SELECT|WITH|FROM|VALUES|PIVOT|UNPIVOT|SUMMARIZE|DESCRIBE|SHOW"
_COMMENTS = r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+"
_STATEMENT = re.compile(rf"{_COMMENTS}[(\s]*({_READING}|{_WRITING})\b", re.IGNORECASE | re.DOTALL)
# Outside a fence, "Select the..." and "With this..." begin sentences.
_AT_LINE_START = (
    rf"\(*(?:(?:SELEC\w*|{_READING}|{_WRITING}|select)\s"
    r"|Select\s(?=.*\n?\s*\b(?i:from)\b.*[^.\n]$))"
)
_ANYWHERE = (
    r"SELECT\s(?=[^:]{0,2000}?\bFROM\b)"
    r"|(?i:with\s+(?:recursive\s+)?\S+\s*(?:\([^()]*\))?\s*as\s*\()"
)
_UNFENCED_START = re.compile(
    rf"(?:^[ \t]*|: +|`|\b(?={_ANYWHERE}))(?P<sql>{_AT_LINE_START}|{_ANYWHERE})", re.MULTILINE
)
_QUOTED_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", re.DOTALL)
_CLAUSE_WORDS = (
    "select|from|where|and|or|not|group|order|having|limit|offset|union|except|intersect|join"
    "|left|right|inner|full|cross|on|using|with|as|case|when|then|else|end|window|qualify"
)
_SENTENCE = re.compile(r"\s*[*_#>-]*\s*([A-Z][a-z']*)[,:]?( +\S+)*\s*")
_LABEL = label_pattern(
    "view(?: name)?|description|summary|assumptions?|note|explanation|question|chart|rule"
)
_CLAUSE = re.compile(rf"\s*({_CLAUSE_WORDS})\b", re.IGNORECASE)
_STRAY_CLAUSE = re.compile(r"^\s*(WHERE|AND|GROUP BY|ORDER BY|HAVING|LIMIT|JOIN|UNION)\b", re.M)
_UNFINISHED = re.compile(rf"(?i)([,(=<>+/|-]|\b(?!end)({_CLAUSE_WORDS}|by))\s*$")


def starts_like_sql(text: str) -> re.Match[str] | None:
    """Match the keyword that opens a SQL statement, after any comments and brackets."""
    return _STATEMENT.match(text)


def read_query(text: str) -> str | None:
    """Return the reply's query, fenced or not, or None if it holds none.

    Raises `ReplyError` if it holds several, or if it is unclear where the query ends.
    """
    fences, prose = split_fences(text)
    bodies = [fence.body for fence in fences if _holds_sql(fence)]
    if bodies:
        # A whole query outside the fence may be the correction of the one inside.
        lines = (line for line in prose.splitlines() if re.match(r"\s*SELECT\s.*\bFROM\b", line))
        bodies += [line.strip() for line in lines if _parses(line)]
    queries = list(dict.fromkeys(filter(None, bodies))) or _unfenced_queries(prose)
    if not queries:
        return None
    if len(queries) > 1:
        raise ReplyError(f"The reply holds {len(queries)} queries, and only one can be the answer.")
    return queries[0]


def _holds_sql(fence: Fence) -> bool:
    if "sql" in fence.label or fence.label == "duckdb":
        return True
    return bool(starts_like_sql(fence.body) or re.match(r"SEL\w+\s", fence.body))


def _parses(sql: str) -> bool:
    return any(try_parse(sql, dialect) for dialect in ("duckdb", "sqlite"))


def _unfenced_queries(text: str) -> list[str]:
    queries = []
    while start := _UNFENCED_START.search(text):
        before = text[: start.start("sql")]
        text = text[start.start("sql") :]
        in_backticks = before.endswith("`") and "`" in text
        end = text.index("`") if in_backticks else _end_of_query(text)
        is_tail = text.startswith("FROM") and re.search(r"(?i)\bselect\b", before)
        queries.append(text[:end].strip())
        text = text[end:]
        if is_tail or len(queries) > _MOST_UNFENCED or _STRAY_CLAUSE.search(text):
            raise ReplyError("The query is not in a fence, and its ends are unclear.")
    return list(dict.fromkeys(queries))


def _end_of_query(text: str) -> int:
    """Return the offset at which the query that opens the text ends."""
    code = _QUOTED_OR_COMMENT.sub(_blanked, text)
    offset = 0
    depth = 0
    for line in code.split("\n"):
        can_end = offset and depth <= 0 and not _UNFINISHED.search(code[:offset].rstrip()[-40:])
        if can_end and _is_prose(text[offset : offset + len(line)].split("\n")[0], text[:offset]):
            return offset
        if ";" in line:
            after_semicolon = offset + line.index(";") + 1
            # A second statement stays in, for the guard to refuse.
            if not starts_like_sql(text[after_semicolon:]):
                return after_semicolon
        depth += line.count("(") - line.count(")")
        offset += len(line) + 1
    return len(text)


def _blanked(match: re.Match[str]) -> str:
    """Return filler of the same length as a quoted text or a comment."""
    filler = "§" if match[0][0] in "'\"" else " "
    return filler * len(match[0])


def _is_prose(line: str, query_so_far: str) -> bool:
    if _LABEL.fullmatch(line):
        return True
    if not _SENTENCE.fullmatch(line) or line.lstrip().startswith("--"):
        return False
    ends_like_sentence = line.rstrip().endswith((".", "!", "?", ":")) and "--" not in line
    if _CLAUSE.match(line):
        return ends_like_sentence and not _parses(query_so_far + line.rstrip().rstrip(".!?:"))
    has_words = re.match(r"\s*\S+( +[a-z]{2,}){3}", line) is not None
    return ends_like_sentence or (has_words and not re.search("[=<>]", line))
