"""A table that is joined to a few local rows need only be copied where it has their keys."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sqlglot import exp

from meadow_data.query.local.rows import LocalRows
from meadow_data.sql.names import literal
from meadow_data.sql.scopes import Scopes, Source

_MOST_KEYS = 10_000
# Only where both sides have one type, since engines convert a column and a literal differently.
_DECLARED_AS = {int: re.compile(r"(?i)\w*INT(EGER)?\d*$"), str: re.compile(r"(?i)\w*(CHAR|TEXT)")}


def key_filters(node: exp.Table, scopes: Scopes, local: Mapping[str, LocalRows]) -> Iterator[str]:
    """`scopes` are of a copy of the node's tree."""
    sources = (source for select in scopes.selects for source in scopes.sources(select))
    place = node.this.meta.get("start")
    source = next((s for s in sources if s.table and s.node.this.meta.get("start") == place), None)
    if source is None or source.table is None or source.table.is_view:
        return
    for name, other, other_name in _must_equal(source, scopes):
        end, called = scopes.trail(other, other_name)[-1]
        held, column = local.get(end.node.name.lower()), source.table.column(name)
        places = [
            n for n, c in enumerate(held.columns if held else ()) if c.lower() == called.lower()
        ]
        if held is None or column is None or not places:
            continue
        keys = {row[places[0]] for row in held.rows} - {None}
        kinds = {type(key) for key in keys}
        pattern = _DECLARED_AS.get(kinds.pop()) if len(kinds) == 1 else None
        if pattern and pattern.match(column.type) and len(keys) <= _MOST_KEYS:
            listed = ", ".join(
                literal(k, source.dialect) if isinstance(k, str) else str(k) for k in sorted(keys)
            )
            if listed.isprintable():
                yield f"{source.table.quote(column.name)} IN ({listed})"


def _must_equal(source: Source, scopes: Scopes) -> Iterator[tuple[str, Source, str]]:
    """The source's columns whose rows count only where they equal another source's column."""
    select = source.select
    joins = list(select.args.get("joins") or ())
    if select.find(exp.TableSample) or any(j.method or j.side in ("RIGHT", "FULL") for j in joins):
        return
    binding = [
        j for j in joins if j is source.clause or not (j.side or j.kind in ("ANTI", "OUTER"))
    ]
    where = select.args.get("where")
    for condition in filter(None, [where and where.this, *(j.args.get("on") for j in binding)]):
        for test in condition.flatten() if isinstance(condition, exp.And) else [condition]:
            for mine, theirs in _sides(test):
                if isinstance(mine, exp.Column) and isinstance(theirs, exp.Column):
                    is_own = scopes.source_of(mine) is source
                    if is_own and (owner := scopes.source_of(theirs)):
                        yield mine.name, owner, theirs.name
    first_two = scopes.sources(select)[:2]
    if binding and binding[0] is joins[0] and source in first_two:
        [other] = [s for s in first_two if s is not source]
        yield from ((name.name, other, name.name) for name in joins[0].args.get("using") or ())


def _sides(test: exp.Expr) -> list[tuple[Any, Any]]:
    if isinstance(test, exp.EQ):
        return [(test.this, test.expression), (test.expression, test.this)]
    listed = test.args.get("query") if isinstance(test, exp.In) else None
    if listed and isinstance(select := listed.unnest(), exp.Select) and not test.args.get("negate"):
        return [(test.this, select.selects[0].unalias())]
    return []
