"""Detects a join on text that loses rows because the two sides spell a key differently."""

import re
from collections.abc import Callable

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, Indel
from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, note, warning
from meadow_data.checks.query import Query
from meadow_data.common.display import sensitive
from meadow_data.common.words import text_words
from meadow_data.sql.shapes import (
    End,
    links,
)

_MOST_KEYS = 500
_PAIRS_SHOWN = 4
_MIN_SIMILARITY = 88
_MIN_SHARE_TO_WARN = 0.01


def check(query: Query) -> Outcomes:
    """Yield a warning for each join on text whose unmatched keys resemble keys on the other side.

    It is only a note if a stray spelling affects very few rows.
    """
    for select in query.selects:
        for a, b, _ in links(query, select):
            origins = [end.origin for end in (a, b) if end.origin]
            if any(query.profile(origin).kind != "text" for origin in origins):
                continue
            is_itself = len(origins) == 2 and origins[0].key == origins[1].key
            # Only the two sources are read, so stored tables can be probed from any subquery.
            are_stored = bool(a.source.table and b.source.table)
            if not is_itself and (are_stored or query.can_probe(select)):
                yield _examine(query, select, a, b)


def _examine(query: Query, select: exp.Select, a: End, b: End) -> Problem | None:
    left = _keys(query, select, a, unmatched_in=b)
    right = _keys(query, select, b, unmatched_in=a)
    pairs = _pair_up(left, right, _similar_key)
    report = warning
    # One side may have both a stray spelling and the right one, which is then not unmatched.
    for strays, end, other in ((left, a, b), (right, b, a)):
        normalized: dict[str, str] = {}
        if strays and not pairs:
            normalized = {_normalize(key): key for key in _keys(query, select, other)}
        matches = [
            (key, normalized[_normalize(key)]) for key in strays if _normalize(key) in normalized
        ]
        # Keys in a file that is joined to a database were often typed by hand.
        if end.origin and end.origin.table.origin and end.origin.table.source and not matches:
            matches = _pair_up(strays, list(normalized.values()), _typo_match)
        if matches:
            pairs = matches
            report = warning if _share(query, select, end, matches) >= _MIN_SHARE_TO_WARN else note
    if not pairs:
        return None
    listed = "; ".join(
        f"{sensitive(key)} and {sensitive(other)}" for key, other in pairs[:_PAIRS_SHOWN]
    )
    more = f", and {len(pairs) - _PAIRS_SHOWN} more" if len(pairs) > _PAIRS_SHOWN else ""
    return report(
        f"The join of {a.source.name}.{a.column} to {b.source.name}.{b.column} misses keys that "
        f"are spelt differently: {listed}{more}. Bring them to one spelling first."
    )


def _pair_up(
    keys: list[str], others: list[str], find_match: Callable[[str, list[str]], str | None]
) -> list[tuple[str, str]]:
    pairs = []
    for key in keys:
        if match := find_match(key, others):
            pairs.append((key, match))
    return pairs


def _share(query: Query, select: exp.Select, end: End, pairs: list[tuple[str, str]]) -> float:
    """Return the share of this side's rows that have one of the misspelt keys."""
    listed = ", ".join(query.literal(key) for key, _ in pairs)
    counts = f"count(CASE WHEN {end.sql} IN ({listed}) THEN 1 END), count(*)"
    [(hits, total)] = query.probe(f"SELECT {counts} FROM {query.sql(end.source.node)}", select)
    return float(hits / total)


def _keys(query: Query, select: exp.Select, end: End, unmatched_in: End | None = None) -> list[str]:
    """Return this side's distinct text keys, or only those that `unmatched_in` lacks."""
    sql = f"SELECT DISTINCT {end.sql} FROM {query.sql(end.source.node)}"
    if other := unmatched_in:
        present = f"FROM {query.sql(other.source.node)} WHERE {other.sql} IS NOT NULL"
        sql += f" WHERE {end.sql} NOT IN (SELECT {other.sql} {present})"
    rows = query.probe(f"{sql} LIMIT {_MOST_KEYS}", select, rows=_MOST_KEYS)
    return [key for (key,) in rows if isinstance(key, str) and any(map(str.isalpha, key))]


def _similar_key(key: str, others: list[str]) -> str | None:
    """Return the one other key that resembles this one. Keys with different digits never do."""
    candidates = [other for other in others if re.findall(r"\d+", other) == re.findall(r"\d+", key)]
    alike = process.extract(
        key,
        candidates,
        scorer=fuzz.token_set_ratio,
        processor=_normalize,
        score_cutoff=_MIN_SIMILARITY,
        limit=2,
    )
    is_clear = len(alike) == 1 or (alike and alike[0][1] > alike[1][1])
    if is_clear and (len(key) > 3 or alike[0][1] == 100):
        return alike[0][0]
    return _typo_match(key, candidates)


def _typo_match(key: str, others: list[str]) -> str | None:
    """Return the one other key that differs by a missing, added or swapped letter.

    A changed letter does not count, since that is all that tells Iran from Iraq.
    """
    word = _normalize(key)
    near = [
        other
        for other in others
        if OSA.distance(word, _normalize(other), score_cutoff=1) == 1
        and Indel.distance(word, _normalize(other)) + (sorted(word) != sorted(_normalize(other)))
        <= 2
        and max(len(key), len(other)) > 3
        and not re.search(r"\d", key + other)
        and not (key.isupper() and len(key) < 6)
    ]
    return near[0] if len(near) == 1 else None


def _normalize(key: str) -> str:
    return " ".join(word for word in text_words(key) if word not in ("and", "the"))
