"""The explanation of a change, as a reply: its conclusion, its views and its checks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from meadow_agents.state.messages import Reply
from meadow_data import Workspace
from meadow_data.analysis.change.comparison import Comparison, Request
from meadow_data.checks.finding import Review

if TYPE_CHECKING:
    from meadow_data.analysis.change.explain import Exhibit


def explained(workspace: Workspace, request: Request) -> Reply:
    """Its own result is the change in parts that add up. Raises `QueryError`."""
    from meadow_data.analysis.change.explain import explain
    from meadow_data.analysis.change.words import conclusion_of

    with workspace.session():
        comparison = workspace.team.comparison(
            request, lambda sql, most: workspace.run(sql, max_rows=most)
        )
        found = explain(comparison)
        review = _review(workspace, comparison)
        shown = [*found.exhibits.values()]
        replies = dict(zip(found.exhibits, _replies(workspace, shown, review), strict=True))
    names = {found.exhibits[key].name: reply.views[0].name for key, reply in replies.items()}
    return replace(
        replies.pop("parts"),
        conclusion=conclusion_of(found).renamed(names),
        exhibits=tuple(replies.values()),
        checks=review.checks,
    )


def _review(workspace: Workspace, comparison: Comparison) -> Review:
    """Check the measure on both sides. A correction of that query would be no explanation."""
    review = workspace.review(comparison.plain_query)
    findings = tuple(replace(finding, fix="", effect="") for finding in review.findings)
    return replace(review, findings=findings)


def _replies(workspace: Workspace, exhibits: "list[Exhibit]", review: Review) -> Iterator[Reply]:
    taken: list[str] = []
    for name, about, sql, result, chart in exhibits:
        view = workspace.define_view(name, sql, about, columns=result.columns)
        if view.name in taken:  # Long names are cut, and may then be alike.
            view = workspace.define_view(
                f"v{len(taken)} {name}", sql, about, columns=result.columns
            )
        taken.append(view.name)
        yield Reply(
            about,
            about,
            sql=sql,
            standalone_sql=sql,
            result=result,
            chart=chart,
            views=(view,),
            findings=review.findings,
            is_by_code=True,
        )
