"""An average of averages, in which a small group weighs as much as a large one."""

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, note
from meadow_data.checks.query import Query
from meadow_data.sql.shapes import aggregates, group_keys
from meadow_data.support.display import plural


def check(query: Query) -> Outcomes:
    for call in query.tree.find_all(exp.Avg):
        source = query.source_of(call.this) if isinstance(call.this, exp.Column) else None
        below, name = query.trail(source, call.this.name)[-1] if source else (None, "")
        inner = below.inner if below else None
        if not isinstance(inner, exp.Select) or not group_keys(inner):
            continue
        outputs = (node for node in inner.selects if node.alias_or_name.lower() == name.lower())
        if not any(isinstance(each, exp.Avg) for node in outputs for each in aggregates(node)):
            continue
        if query.can_probe(inner):
            sizes = inner.select(exp.Count(this=exp.Star()).as_("size"), append=False)
            sizes.set("order", None)
            [(least, most)] = query.probe(
                f"SELECT min(size), max(size) FROM ({query.sql(sizes)}) AS sized", inner
            )
            said = (
                f"{query.shown(call)} averages averages, so a group of {plural(least or 0, 'row')} "
                f"weighs as much as one of {most or 0:,}. It is not the average of the rows."
            )
            yield note(said) if least != most else None
