"""Writing names and values into SQL."""

import re
from collections.abc import Iterable
from functools import cache

from sqlglot.dialects.dialect import Dialect

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# Words that an engine reserves and that sqlglot's tokenizer has no token for.
_ALSO_RESERVED = """
    add analyse asymmetric at both cast check checkpoint deferrable do initially isnull lambda
    leading nothing placing raise symmetric to trailing transaction unpack variadic verbose
    authorization collation concurrently false freeze generated only pivot_longer pivot_wider
    positional similar summarize true
"""
# Type names, which every engine accepts bare and which are very common column names.
_HARMLESS = "date time text year name"


@cache
def _keywords() -> frozenset[str]:
    phrases = Dialect().tokenizer_class.KEYWORDS
    words = " ".join([*phrases, _ALSO_RESERVED]).lower().split()
    return frozenset(words) - frozenset(_HARMLESS.split())


def needs_quotes(name: str) -> bool:
    return not _PLAIN_NAME.fullmatch(name) or name.lower() in _keywords()


def quote(name: str) -> str:
    """The name as it must be written in SQL, in quotes only where it needs them."""
    return '"' + name.replace('"', '""') + '"' if needs_quotes(name) else name


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, or the first of `wanted_2`, `wanted_3`... that is free, ignoring case."""
    folded = {name.lower() for name in taken}
    name, number = wanted, 1
    while name.lower() in folded:
        number += 1
        name = f"{wanted}_{number}"
    return name


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """The names with each repeat numbered. A name that stands once never changes."""
    given = list(names)
    result: list[str] = []
    seen: set[str] = set()
    for name in given:
        result.append(unused_name(name, given + result) if name.lower() in seen else name)
        seen.add(name.lower())
    return tuple(result)
