"""Run a query, or the steps of a saved analysis, and return answers without calling a model."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from meadow_agents.analyses.binding import Values, require_consistent
from meadow_agents.analyses.dating import PERIOD
from meadow_agents.analyses.following import latest_period, successors, with_tables
from meadow_agents.analyses.methods import METHODS
from meadow_agents.analyses.news import news
from meadow_agents.analyses.templates import filled
from meadow_agents.memory.analysis import Analysis, SavedStep
from meadow_agents.memory.entry import FORMAT_VERSION
from meadow_agents.options import Options
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.sandbox.data_access import DataAccess
from meadow_agents.sandbox.errors import CodeError
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answer_of, conclusion_for_reply
from meadow_agents.state.titles import heading_for
from meadow_data import Finding, MeadowError, QueryError, Result, Workspace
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


class Run(NamedTuple):
    title: str
    answers: list[Answer]
    """What is new, where that can be told, and then each step that is shown."""

    @property
    def last(self) -> Answer:
        """Return the last answer that has a result, with the warnings of all the others."""
        last = next(
            (one for one in self.answers[::-1] if one.columns or one.code), self.answers[-1]
        )
        messages = {finding.message for finding in last.findings}
        warnings = (f for one in self.answers for f in one.findings if f.severity == "warning")
        others = dict.fromkeys(f.inherited() for f in warnings if f.message not in messages)
        return replace(last, findings=(*last.findings, *others))


def run_analysis(
    analysis: Analysis,
    overrides: Mapping[str, str],
    workspace: Workspace,
    options: Options,
    cancel: threading.Event,
    for_a_model: bool = False,
) -> Run:
    """Run the analysis on the workspace's data, in which its steps' views then stay.

    `overrides` holds parameter values. With `for_a_model`, masked values are kept out of errors.
    """
    renamed = successors(analysis, workspace)
    reason = dict(analysis.withheld).get(PERIOD, "")
    named = (name for name, value in analysis.parameters if reason.startswith(f"{value} "))
    if renamed and reason and not any(name in overrides for name in named):
        raise MeadowError(
            f"{analysis.name} was saved on other files, and its period cannot move: {reason}. "
            "Save it again in the app, and press e to say what varies."
        )
    analysis = replace(
        analysis,
        steps=tuple(with_tables(step, renamed, workspace) for step in analysis.steps),
        dated_by=tuple(renamed.get(name, name) for name in analysis.dated_by),
    )
    values = Values.of(analysis, overrides, date.today())
    if analysis.is_latest and PERIOD in values.periods and PERIOD not in overrides:
        latest = latest_period(analysis, values.periods[PERIOD], workspace)
        overrides = {**overrides, PERIOD: str(latest or values.periods[PERIOD])}
        values = Values.of(analysis, overrides, date.today())
    require_consistent(analysis, values, workspace)
    with in_time_zone(analysis.time_zone):
        answers = run_steps(analysis, values, workspace, options, cancel, for_a_model)
        if analysis.dated_by and PERIOD in values.periods:
            answers.insert(0, news(analysis, values.periods[PERIOD], answers, workspace))
    parts = [period.name for period in values.periods.values()]
    parts += (f"{key} {value}" for key, value in overrides.items() if key not in values.periods)
    return Run(values.in_words(analysis.title) or ", ".join([analysis.name, *parts]), answers)


def run_steps(
    analysis: Analysis,
    values: Values,
    workspace: Workspace,
    options: Options,
    cancel: threading.Event,
    for_a_model: bool = False,
) -> list[Answer]:
    """Return the answer of each step that is shown, and of the last. Raises `QueryError`."""
    answers = []
    used = ", ".join(f"{name} = {value}" for name, value in values.shown.items())
    origin = f"From the saved analysis {analysis.name}"
    note = Finding(
        "saved_analysis", "note", f"{origin}, with {used}." if used else f"{origin}.", f"{origin}."
    )
    warnings: dict[str, list[Finding]] = {}
    is_old = analysis.format < FORMAT_VERSION
    were_several = not workspace.catalog.is_single

    def migrated(sql: str) -> str:
        return workspace.rebinder.migrated(sql, were_several) if is_old else sql

    for number, saved in enumerate(analysis.steps, 1):
        step = saved
        try:
            step = values.in_step(saved, workspace)
            if step.python:
                python = replace(step, python=filled(saved.python, values.periods))
                answer = _run_python_step(python, values, migrated, workspace, options, cancel)
            elif step.sql:
                answer = _run_query_step(step, migrated(step.sql), workspace, options)
            else:
                answer = _run_method_step(step, workspace) if step.method else Answer("ok")
        except (QueryError, CodeError, ReplyError) as error:
            reason = _failure_reason(error, step, workspace, for_a_model)
            raise QueryError(f"Step {number} of {analysis.name} failed: {reason}") from None
        messages = {finding.message for finding in answer.findings}
        earlier = (f for name, own in warnings.items() if name in step.code.lower() for f in own)
        inherited = dict.fromkeys(f.inherited() for f in earlier if f.message not in messages)
        findings = (*answer.findings, *inherited)
        if step.name or not step.is_shown:
            key = step.name.lower() if step.is_shown else ""
            warnings.setdefault(key, []).extend(f for f in findings if f.severity == "warning")
        if step.is_shown or number == len(analysis.steps):
            title = step.question or answer.title
            if is_old and step.question and values.shown:
                title = f"First asked as: {title}"  # It may name the old values.
            chart = step.chart or answer.chart_spec
            answers.append(
                replace(
                    answer,
                    title=title,
                    preface=step.text,
                    assumptions=step.assumptions,
                    findings=(*findings, note) if step.code else (),
                    chart=ChartSpec.parse(chart).kind,
                    chart_spec=chart,
                )
            )
    return answers


def _run_method_step(step: SavedStep, workspace: Workspace) -> Answer:
    reply = METHODS[step.method](workspace, step.code)
    if reply.result and reply.views:
        _save_as_view(step, reply.views[0].sql, reply.result, workspace)
    return answer_of([reply])


def _failure_reason(
    error: Exception, step: SavedStep, workspace: Workspace, for_a_model: bool
) -> str:
    if isinstance(error, QueryError):
        return str(workspace.knowledge.masker.error(error, step.code) if for_a_model else error)
    if not isinstance(error, CodeError):
        return str(error)
    is_withheld = workspace.private or (for_a_model and error.read_masked)
    return error.without_detail if is_withheld else str(error)


def _run_query_step(step: SavedStep, sql: str, workspace: Workspace, options: Options) -> Answer:
    result = workspace.run(sql, max_rows=options.max_rows)
    answer = checked(workspace, sql, result)
    _save_as_view(step, sql, result, workspace)
    return answer


def _run_python_step(
    step: SavedStep,
    values: Values,
    migrated: Callable[[str], str],
    workspace: Workspace,
    options: Options,
    cancel: threading.Event,
) -> Answer:
    from meadow_agents.sandbox.run import run_python

    finished = threading.Event()
    access = DataAccess(workspace, step.python, finished)

    def query(sql: str) -> object:
        return access.query(migrated(values.in_sql(str(sql), workspace)))

    names = {
        "query": query,
        "publish": access.publish,
        "parameters": values.shown | values.literals,
    }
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
            raise QueryError(
                f"{step.name} is a table's name, or is not of letters, digits and _. Rename the "
                "step."
            )
        workspace.views.put(view)
