"""Tables joined with no condition, so every row meets every other."""

import re

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, note, warning
from meadow_data.checks.query import Query
from meadow_data.sql.scopes import Source
from meadow_data.sql.shapes import aggregates, conditions, equalities, is_one_row


def check(query: Query) -> Outcomes:
    for select in query.selects:
        sources = [
            source
            for source in query.sources(select)
            if (source.table or source.inner) and not is_one_row(source.inner)
        ]
        if len(sources) < 2:
            continue
        islands = [island for island in _islands(query, select) if island & set(sources)]
        many = [s for island in islands if (s := _with_many_rows(query, select, island, sources))]
        yield _report(query, select, many[0], many[1]) if len(many) > 1 else None


def _islands(query: Query, select: exp.Select) -> list[set[Source]]:
    everything = query.sources(select)
    links = [{a.source, b.source} for a, b in equalities(query, select)]
    for test in conditions(select):
        links.append({s for c in test.find_all(exp.Column) if (s := query.source_of(c))})
    for place, source in enumerate(everything):
        if source.clause.text("method") or query.is_correlated(source.inner or exp.Null()):
            links.append(set(everything[: place + 1]))
    islands = [{source} for source in everything]
    for link in links:
        touched = [island for island in islands if island & link]
        islands = [island for island in islands if island not in touched] + [set().union(*touched)]
    return sorted(filter(None, islands), key=lambda island: min(map(everything.index, island)))


def _with_many_rows(
    query: Query, select: exp.Select, island: set[Source], sources: list[Source]
) -> Source | None:
    source = next(source for source in sources if source in island)
    if len(island) > 1:
        return source
    tests = [query.sql(t) for t in conditions(select) if query.sources_in(t) == [source]]
    where = " AND ".join(f"({test})" for test in tests) or "1 = 1"
    rows = query.probe(
        f"SELECT 1 FROM {query.sql(source.node)} WHERE {where} LIMIT 2", select, rows=2
    )
    return source if len(rows) > 1 else None


def _report(query: Query, select: exp.Select, first: Source, second: Source) -> Problem:
    message = f"No condition joins {first.name} to {second.name}, so every row meets every other."
    calls = aggregates(select)
    ignores_repeats = calls and all(isinstance(call.this, exp.Distinct) for call in calls)
    if ignores_repeats or re.search(r"cross\s+join", query.statement.text, re.IGNORECASE):
        return note(message)
    if first.table and second.table:
        route = query.graph.path([first.table.name], second.table.name) or []
        if on := " and ".join(join.condition(query.schema) for join in route):
            message += f" They join on {on}."
    return warning(message)
