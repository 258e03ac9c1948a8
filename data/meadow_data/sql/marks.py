"""How SQL says that it, or a part of it, is in one source's own dialect."""

import re
from typing import NamedTuple

from sqlglot import exp

from meadow_data.sql.names import literal, unused_name
from meadow_data.sql.statement import Statement

SOURCE_QUERY = "source_query"
_MARK = re.compile(r"\A\s*--[ \t]*dialect:[ \t]*(\w+)[ \t]*\r?\n", re.IGNORECASE)
_SPELLINGS = {"postgresql": "postgres", "mariadb": "mysql"}


class SourceQuery(NamedTuple):
    source: str
    sql: str

    def __str__(self) -> str:
        tag = "" if "$" not in self.sql else unused_name("q", re.findall(r"\w+", self.sql))
        return f"{SOURCE_QUERY}({literal(self.source)}, ${tag}$\n{self.sql}\n${tag}$)"


def marked_dialect(sql: str) -> str:
    """Return the dialect that a first line such as `-- dialect: sqlite` names, if there is one."""
    name = found[1].lower() if (found := _MARK.match(sql)) else ""
    return _SPELLINGS.get(name, name)


def without_mark(sql: str) -> str:
    return _MARK.sub("", sql)


def with_mark(sql: str, dialect: str) -> str:
    return f"-- dialect: {dialect}\n{without_mark(sql)}" if dialect else sql


def handed_over(statement: Statement) -> list[SourceQuery]:
    return list(filter(None, map(source_query, statement.tree.find_all(exp.Table))))


def source_query(node: exp.Table) -> SourceQuery | None:
    """Read `source_query('shop', 'SELECT ...')`, which hands its SQL to that source as it is."""
    call = node.this
    if not isinstance(call, exp.Anonymous) or call.name.lower() != SOURCE_QUERY:
        return None
    texts = [a.name for a in call.expressions if a.is_string or isinstance(a, exp.RawString)]
    return SourceQuery(*texts) if len(texts) == len(call.expressions) == 2 else None
