"""Detects a value that is also stored in another case or with padding."""

from collections import Counter
from collections.abc import Sequence

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, note, warning
from meadow_data.checks.query import Query
from meadow_data.common.display import sensitive
from meadow_data.mending import candidates
from meadow_data.sql.scopes import Origin, own
from meadow_data.sql.shapes import against_literal, group_keys


def check(query: Query) -> Outcomes:
    """Yield a problem for each filter that misses such a spelling, or grouping that splits one."""
    filters = []
    for test in query.tree.find_all(exp.EQ, exp.NEQ, exp.In):
        pair = None if isinstance(test, exp.In) else against_literal(test)
        subject = pair[0] if pair else test.this
        values = [pair[1]] if pair else test.expressions
        texts = [value.name for value in values if value.is_string]
        if texts and (origin := query.origin(subject)):
            filters.append((test, origin, texts))
    for test, origin, texts in filters:
        # A condition that names each spelling, as in `a = 'x' OR a = 'X'`, misses none.
        named = [
            text
            for other, its_origin, its_texts in filters
            if its_origin.key == origin.key and _condition_of(other) is _condition_of(test)
            for text in its_texts
        ]
        yield _missed_by_filter(query, origin, texts, named)
    for select in query.selects:
        counts = own(select, exp.Count)
        counted = [count.this for count in counts if isinstance(count.this, exp.Distinct)]
        keys = group_keys(select)
        origins = list(filter(None, map(query.origin, keys)))
        if len(origins) > 1 and any(query.profile(origin).is_key for origin in origins):
            keys = []  # The groups are apart whatever the spelling.
        for key in [*keys, *(node for distinct in counted for node in distinct.expressions)]:
            if (origin := query.origin(key)) and "INT" not in origin.column.type.upper():
                yield _split_in_groups(query, origin)


def _condition_of(test: exp.Expr) -> exp.Expr:
    """Return the whole condition of which the test is a part."""
    while isinstance(test.parent, (exp.Connector, exp.Not, exp.Paren)):
        test = test.parent
    return test


def _missed_by_filter(
    query: Query, origin: Origin, texts: list[str], named: list[str]
) -> Problem | None:
    profile = query.profile(origin)
    wanted = {_normalize(text) for text in texts if text in profile.values}
    if not (profile.padded or profile.mixed_case):
        return None
    others = [v for v in profile.values if _normalize(str(v)) in wanted and v not in named]
    # Ask the database, since the column's collation may already treat the spellings as equal.
    listed = ", ".join(map(query.literal, texts))
    if not others or not query.first_row(
        f"SELECT 1 FROM {origin.table.sql_name} WHERE {origin.sql_name} NOT IN ({listed}) "
        f"AND {origin.sql_name} IN ({', '.join(query.literal(str(v)) for v in others)})"
    ):
        return None
    return warning(
        f"{origin} also spells {listed} as {sensitive(*others[:5])}, and those rows are treated as "
        f"different. Compare lower(trim({origin.sql_name})).",
        query.candidate_fix(origin, candidates.other_spellings),
    )


def _split_in_groups(query: Query, origin: Origin) -> Problem | None:
    profile = query.profile(origin)
    if not (profile.padded or profile.mixed_case):
        return None
    spellings = Counter(_normalize(str(value)) for value in profile.values)
    [(commonest, count)] = spellings.most_common(1)
    if count == 1:
        return None
    examples = [value for value in profile.values if _normalize(str(value)) == commonest]
    if origin.column.collation and _count_distinct(query, origin, examples) == 1:
        if not profile.is_key:
            return None
        return warning(
            f"{origin} ignores case, so {sensitive(*examples[:2])} count as one, though each row "
            "has another value. If they are different, compare them as binary."
        )
    # Among thousands of titles, a few different ones may differ only in case.
    report = warning if len(spellings) < 0.95 * len(profile.values) else note
    return report(
        f"{origin} spells one value in several ways, such as {sensitive(*examples[:4])}, and each "
        f"counts apart. Use lower(trim({origin.sql_name})).",
        query.candidate_fix(origin, candidates.split_groups),
    )


def _count_distinct(query: Query, origin: Origin, values: Sequence[object]) -> int:
    """Return how many of the values the database treats as different, under its collation."""
    name = origin.sql_name
    listed = ", ".join(query.literal(str(value)) for value in values)
    sql = f"SELECT count(DISTINCT {name}) FROM {origin.table.sql_name} WHERE {name} IN ({listed})"
    return int(query.probe(sql)[0][0])


def _normalize(text: str) -> str:
    return text.strip().casefold()
