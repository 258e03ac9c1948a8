"""Run a query, or the steps of a saved analysis, and return answers without calling a model."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date

from meadow_agents.analyses.binding import bound, values_for
from meadow_agents.memory.analysis import Analysis, SavedStep, Value
from meadow_agents.memory.entry import FORMAT_VERSION
from meadow_agents.options import Options
from meadow_agents.sandbox.data_access import DataAccess
from meadow_agents.sandbox.errors import CodeError
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import conclusion_for_reply
from meadow_agents.state.titles import heading_for
from meadow_data import Finding, QueryError, Result, Workspace
from meadow_data.common import in_time_zone
from meadow_data.sql import describe
from meadow_data.summaries import ChartSpec


def checked(workspace: Workspace, sql: str, result: Result, question: str | None = None) -> Answer:
    """Run the checks on a query that has been run, and return it as an answer."""
    review = workspace.review(sql, result, question=question)
    result = workspace.queries.with_units(sql, result)
    description = describe(sql, workspace.queries.dialect_of(sql))
    reply = Reply("", standalone_sql=workspace.standalone(sql), result=result)
    return Answer(
        "ok",
        description,
        sql=reply.standalone_sql,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated,
        findings=review.findings,
        checks=review.checks,
        units=result.units,
        title=question or heading_for(result, description),
        conclusion=conclusion_for_reply(reply, workspace.queries.dialect_of(sql), question or ""),
    )


def run_analysis(
    analysis: Analysis,
    overrides: Mapping[str, str],
    workspace: Workspace,
    options: Options,
    cancel: threading.Event,
    for_a_model: bool = False,
) -> list[tuple[str, Answer]]:
    """Run every step, and return the question and answer of each step that has a question.

    The last step is always included, and has the warnings of all the steps. The views that the
    steps define stay in the workspace. `overrides` holds parameter values. With `for_a_model`,
    masked values are kept out of error messages.
    """
    values = values_for(analysis, overrides, date.today())
    answers: list[tuple[str, Answer]] = []
    used = ", ".join(f"{name} = {value}" for name, value in values.items())
    with_values = f", with {used}" if used else ""
    origin = f"From the saved analysis {analysis.name}{with_values}."
    earlier_warnings: list[Finding] = []
    is_old = analysis.format < FORMAT_VERSION
    were_several = not workspace.catalog.is_single

    def runnable(sql: str) -> str:
        sql = bound(sql, values, workspace.queries.dialect_of(sql))
        return workspace.rebinder.migrated(sql, were_several) if is_old else sql

    for number, step in enumerate(analysis.steps, 1):
        try:
            with in_time_zone(analysis.time_zone):
                if step.sql:
                    answer = _run_query_step(step, runnable(step.sql), workspace, options)
                else:
                    answer = _run_python_step(step, values, runnable, workspace, options, cancel)
        except (QueryError, CodeError) as error:
            reason = _failure_reason(error, step, workspace, for_a_model)
            raise QueryError(f"Step {number} of {analysis.name} failed: {reason}") from None
        messages = {finding.message for finding in answer.findings}
        inherited = (f.inherited() for f in earlier_warnings if f.message not in messages)
        note = Finding(
            "saved_analysis", "note", origin, f"From the saved analysis {analysis.name}."
        )
        findings = (*answer.findings, *dict.fromkeys(inherited), note)
        earlier_warnings += [
            finding for finding in answer.findings if finding.severity == "warning"
        ]
        if step.question or number == len(analysis.steps):
            answer = replace(answer, chart=ChartSpec.parse(step.chart).kind, chart_spec=step.chart)
            title = step.question or answer.title
            answers.append((step.question, replace(answer, findings=findings, title=title)))
    return answers


def _failure_reason(
    error: QueryError | CodeError, step: SavedStep, workspace: Workspace, for_a_model: bool
) -> str:
    if isinstance(error, QueryError):
        return str(workspace.knowledge.masker.error(error, step.sql) if for_a_model else error)
    is_withheld = workspace.private or (for_a_model and error.read_masked)
    return error.without_detail if is_withheld else str(error)


def _run_query_step(step: SavedStep, sql: str, workspace: Workspace, options: Options) -> Answer:
    result = workspace.run(sql, max_rows=options.max_rows)
    answer = checked(workspace, sql, result)
    _save_as_view(step, sql, result, workspace)
    return answer


def _run_python_step(
    step: SavedStep,
    values: Mapping[str, Value],
    runnable: Callable[[str], str],
    workspace: Workspace,
    options: Options,
    cancel: threading.Event,
) -> Answer:
    from meadow_agents.sandbox.run import run_python

    finished = threading.Event()
    access = DataAccess(workspace, step.python, finished)

    def query(sql: str) -> object:
        return access.query(runnable(str(sql)))

    names = {"query": query, "publish": access.publish, "parameters": dict(values)}
    try:
        outcome = run_python(step.python, options.python_timeout, cancel, names)
    except CodeError as error:
        error.read_masked = access.read_masked
        raise
    finally:
        finished.set()
    output = outcome.output.strip()
    if not output and outcome.value is not None:
        output = str(outcome.value)
    answer = Answer("ok", output, findings=tuple(access.findings()), code=step.python)
    answer = replace(answer, read_masked=access.read_masked)
    published = access.hold_published()
    if published is None:
        return replace(answer, conclusion=conclusion_for_reply(Reply("", output=output), ""))
    result = Result(list(published.columns), list(published.rows))
    _save_as_view(step, published.select_all(workspace.dialect), result, workspace)
    conclusion = conclusion_for_reply(Reply("", output=output, result=result), "")
    return replace(
        answer,
        columns=result.columns,
        rows=result.rows,
        conclusion=conclusion,
        masked=published.masked,
    )


def _save_as_view(step: SavedStep, sql: str, result: Result, workspace: Workspace) -> None:
    if step.name:
        view = workspace.define_view(step.name, sql, columns=result.columns)
        if view.name.lower() != step.name.lower():
            raise QueryError(f"Its name, {step.name}, is a table's or no plain name. Rename it.")
        workspace.views.put(view)
