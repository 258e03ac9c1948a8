"""Forecast a measure, and wrap that as a reply."""

from dataclasses import replace

from meadow_agents.prompting.parsing.forecast import write_forecast
from meadow_agents.state.messages import Labels, Provenance, Reply
from meadow_data import Result, Workspace
from meadow_data.analysis import FORECAST_CHART, FORECAST_COLUMNS, ForecastRequest
from meadow_data.checks import PARTIAL_PERIOD


def forecast(workspace: Workspace, request: ForecastRequest) -> Reply:
    """Return a reply with the past and the forecast as its rows. Raises `QueryError`."""
    with workspace.session():
        made = workspace.methods.forecast(request)
        review = workspace.review(made.series.sql)
        held = workspace.queries.hold_rows(FORECAST_COLUMNS, made.rows, ())
        name = made.series.name.removeprefix("the ")
        description = f"A forecast of {name} by {request.by}."
        sql = held.select_all(workspace.dialect)
        view = workspace.define_view(f"{name} forecast", sql, description, columns=held.columns)
    # An unfinished period is left out already, and a fixed query would be no forecast.
    findings = (replace(f, fix="", effect="") for f in review.findings if f.code != PARTIAL_PERIOD)
    return Reply(
        description,
        description,
        result=Result([*FORECAST_COLUMNS], made.rows),
        views=(view,),
        findings=tuple(findings),
        checks=review.checks,
        conclusion=made.conclusion(view.name),
        labels=Labels(chart="line", chart_spec=FORECAST_CHART),
        provenance=Provenance(
            queries=(made.series.sql,),
            is_by_code=True,
            method="forecast",
            method_request=write_forecast(request),
        ),
    )
