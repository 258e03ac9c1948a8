"""Explain a change in a measure, and wrap the explanation as a reply with views and checks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from meadow_agents.prompting.parsing.comparison import write_comparison
from meadow_agents.state.messages import Labels, Provenance, Reply
from meadow_data import Finding, Workspace
from meadow_data.analysis import Comparison, Dimension, Request
from meadow_data.checks import Review
from meadow_data.sql import with_mark

if TYPE_CHECKING:
    from meadow_data.analysis import Exhibit


def explained(workspace: Workspace, request: Request) -> Reply:
    """Return a reply that explains the change. Raises `QueryError`.

    Its result is the change split into parts that add up. The other evidence is in its `exhibits`.
    """
    from meadow_data.analysis import conclusion_of, explain

    with workspace.session():
        comparison = workspace.semantic_layer.comparison(
            request, lambda sql, max_rows: workspace.run(sql, max_rows=max_rows)
        )
        explanation = explain(comparison)
        dimensions = [key for segment in explanation.segments for key, _ in segment.members]
        dimensions += (key for key in explanation.exhibits if isinstance(key, Dimension))
        review = _review(workspace, comparison, dimensions)
        exhibits = [*explanation.exhibits.values()]
        made = exhibit_replies(workspace, exhibits, review.findings)
    text = write_comparison(request)
    replies = {}
    for key, reply in zip(explanation.exhibits, made, strict=True):
        conditions = tuple(explanation.conditions(key))
        provenance = Provenance(
            is_by_code=True, method="why", method_request=text, row_conditions=conditions
        )
        replies[key] = replace(reply, provenance=provenance)
    names = {explanation.exhibits[key].name: reply.views[0].name for key, reply in replies.items()}
    return replace(
        replies.pop("parts"),
        conclusion=conclusion_of(explanation).renamed(names),
        exhibits=tuple(replies.values()),
        checks=review.checks,
    )


def _review(workspace: Workspace, comparison: Comparison, dimensions: list[Dimension]) -> Review:
    """Run the checks on the comparison. Fixes are dropped: a fixed query is no explanation."""
    review = workspace.review(comparison.plain_query)
    variants = (
        finding
        for key in dict.fromkeys(dimensions)
        for finding in _spelling_variants(workspace, key)
    )
    findings = tuple(replace(f, fix="", effect="") for f in (*review.findings, *variants))
    return replace(review, findings=findings)


def _spelling_variants(workspace: Workspace, key: Dimension) -> Iterator[Finding]:
    """Yield a finding if the dimension has a value that is spelt in several ways.

    Each spelling is searched separately, so the value's share is understated.
    """
    table = key.places[0].table
    name = key.places[0].column.name
    profile = workspace.knowledge.table_profile(table.name).column(name)
    if profile and (profile.padded or profile.mixed_case):
        sql = f"SELECT {table.quote(name)}, count(*) FROM {table.sql_name} GROUP BY 1"
        if not workspace.catalog.is_single:
            sql = with_mark(sql, table.dialect)
        yield from (
            finding for finding in workspace.check(sql) if finding.rule == "spelling_variants"
        )


def exhibit_replies(
    workspace: Workspace, exhibits: "Sequence[Exhibit]", findings: tuple[Finding, ...] = ()
) -> list[Reply]:
    """Return a reply for each piece of evidence, with a view of its own."""
    return [*_replies(workspace, exhibits, findings)]


def _replies(
    workspace: Workspace, exhibits: "Sequence[Exhibit]", findings: tuple[Finding, ...]
) -> Iterator[Reply]:
    taken: list[str] = []
    for name, description, sql, result, chart in exhibits:
        view = workspace.define_view(name, sql, description, columns=result.columns)
        if view.name in taken:  # Long names are cut, and may then be alike.
            view = workspace.define_view(
                f"v{len(taken)} {name}", sql, description, columns=result.columns
            )
        taken.append(view.name)
        yield Reply(
            description,
            description,
            sql=sql,
            standalone_sql=sql,
            result=result,
            views=(view,),
            findings=findings,
            labels=Labels(
                chart="" if chart == "none" else chart.partition(";")[0], chart_spec=chart
            ),
            provenance=Provenance(is_by_code=True),
        )
