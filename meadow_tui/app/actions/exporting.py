"""Actions that write files: a view's rows, its chart, or a report of the conversation."""

from contextlib import suppress
from pathlib import Path

from textual.app import App

from meadow_agents.engine.commands import Draw
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answers_given
from meadow_data import MeadowError
from meadow_data.common import preview
from meadow_data.query import Browsing
from meadow_tui.app import look
from meadow_tui.app.actions.views import require_shown_view
from meadow_tui.app.dialogs.basic import ask
from meadow_tui.app.dialogs.form import Field, Form, Job
from meadow_tui.app.engine import Engine
from meadow_tui.app.panes.views import ViewsPane
from meadow_tui.app.widgets.chart import ChartScreen
from meadow_tui.render.charts.build import Plotter
from meadow_tui.render.charts.choose import ROWS_CHARTED, chart_of, fitting_charts
from meadow_tui.render.charts.model import Chart
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.export import conversation, rows
from meadow_tui.render.target import PAGE, PICTURES, REPORTS, checked_target

_REPLACE_FIELD = Field("Replace the file if it exists", False)
_REPORT_HELP = (
    "One page to send, with the answers, charts and tables of the questions that are ticked. "
    "End the name in .xlsx for a workbook, or in .md or .sql for the whole conversation."
)


async def do_chart(app: App[None], engine: Engine, views: ViewsPane) -> None:
    """Show the charts that fit the view, and let the user save one as a picture."""
    shown = require_shown_view(views)
    workspace = engine.conversation.workspace

    def read(job: Job) -> tuple[list[Chart], Plotter]:
        return _charts(engine, views, job)

    charts = await ask(app, Form("Chart", f"Reading {shown.view.name}.", [], read))
    chosen = await ask(app, ChartScreen(_view_title(shown), *charts)) if charts else None
    if chosen is None:
        return
    chart, saves = chosen
    if not saves:
        engine.send(Draw(shown.view.name, str(chart.spec)))
        return

    def write(job: Job) -> str:
        path = checked_target(job.texts[0], PICTURES, workspace.source, job.ticks[0])
        return _save_picture(chart, path, job.ticks[0])

    fields = [Field("File", f"{shown.view.name}.png"), _REPLACE_FIELD]
    about = f"End the name in {' or '.join(PICTURES)}."
    if message := await ask(app, Form("Save the chart", about, fields, write, "saves")):
        look.note(app, message)


def _charts(engine: Engine, views: ViewsPane, job: Job) -> tuple[list[Chart], Plotter]:
    """Return the charts of the view, its declared one first, and what builds others."""
    workspace = engine.conversation.workspace
    with workspace.session(job.cancel):
        result = views.whole_result or workspace.run(
            require_shown_view(views).sql, max_rows=ROWS_CHARTED
        )
    exhibit = AnswerDocument.of_step(views.origin or Reply("")).exhibits[0]
    first = chart_of(result, exhibit.chart_spec or exhibit.chart, exhibit.spoken_of)
    others: list[Chart] = []
    with suppress(MeadowError):
        others = [chart for chart in fitting_charts(result) if chart.spec != first.spec]
    return [first, *others], Plotter(result)


def _save_picture(chart: Chart, path: Path, overwrite: bool) -> str:
    from meadow_tui.render.charts.picture import save_chart

    return save_chart(chart, path, overwrite)


def _view_title(shown: Browsing) -> str:
    return shown.view.name + (f" {shown.described_filter}" if shown.filter else "")


async def do_export(app: App[None], engine: Engine, views: ViewsPane, words: str) -> None:
    """Open a form that writes all of the view's rows, or its chart, to a file."""
    shown = require_shown_view(views)
    workspace = engine.conversation.workspace

    def write(job: Job) -> str:
        for_spreadsheet, overwrite = job.ticks
        path = checked_target(job.texts[0], (*rows.ENDINGS, *PICTURES), workspace.source, overwrite)
        if path.suffix.lower() in PICTURES:
            return _save_picture(_charts(engine, views, job)[0][0], path, overwrite)
        with workspace.session(job.cancel):
            export = rows.Export(
                path, overwrite, for_spreadsheet, not for_spreadsheet, workspace.source
            )
            return export.write_query(
                workspace, shown.sql, lambda count: job.report(f"{count:,} rows")
            )

    about = (
        f"Every row of {_view_title(shown)}, read afresh. The ending sets the format: "
        f"{', '.join(rows.ENDINGS)}. {' or '.join(PICTURES)} saves its chart."
    )
    fields = [
        Field("File", words or f"{shown.view.name}.csv"),
        Field("CSV is for a spreadsheet: text such as =1+1 stays text", True),
        _REPLACE_FIELD,
    ]
    if message := await ask(app, Form("Export", about, fields, write, "exports")):
        look.note(app, message)


async def do_report(app: App[None], engine: Engine, words: str) -> None:
    """Open a form that writes the conversation as an HTML report, Markdown or a SQL script."""
    state = engine.scene.state
    workspace = engine.conversation.workspace
    if not state.exchanges:
        raise MeadowError("There is nothing to report yet. Ask a question first.")
    answered = [index for index, _ in answers_given(state)]

    def write(job: Job) -> str:
        from meadow_tui.render.report.conversation import answers_to_report
        from meadow_tui.render.report.page import write_report

        name, title = job.texts
        overwrite, *ticks = job.ticks
        path = checked_target(name, (*REPORTS, *conversation.ENDINGS), workspace.source, overwrite)
        if path.suffix.lower() not in REPORTS:
            if title or not all(ticks):
                raise MeadowError(
                    "A title and a choice of questions need a name that ends in .html or .xlsx."
                )
            return conversation.export_conversation(
                state, workspace.name, workspace.engine, path, overwrite
            )
        chosen = [index + 1 for index, is_ticked in zip(answered, ticks, strict=True) if is_ticked]
        with workspace.session(job.cancel):
            answers = answers_to_report(state, chosen, lambda: workspace) if chosen else []
        return write_report(answers, title, workspace.name, path, overwrite)

    questions = (" ".join(state.exchanges[index].question.split()) for index in answered)
    fields = [Field("File", words or f"report{PAGE}"), Field("Title"), _REPLACE_FIELD]
    fields += (Field(preview(question, 64), True) for question in questions)
    if message := await ask(app, Form("Report", _REPORT_HELP, fields, write, "writes it")):
        look.note(app, message)
