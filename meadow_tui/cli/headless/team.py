"""Run `meadow metric`, `why`, `audit`, `forecast` and `run`. None of them uses a model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from meadow_agents.analyses.finding import analysis_named
from meadow_agents.analyses.running import run_analysis
from meadow_agents.llm.secrets import redact
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answer_of
from meadow_data import MeadowError, QueryError, Workspace
from meadow_data.common import preview, printable
from meadow_tui.cli.headless.files import Output
from meadow_tui.cli.headless.output import print_answer, print_source_notes
from meadow_tui.cli.headless.sql import run_and_print_query
from meadow_tui.console import ANSWERED, NO_ANSWER, say, write
from meadow_tui.setup.settings import Settings

_ROWS_IN_A_FILE = 100_000


def run_metrics(settings: Settings, names: Sequence[str], by: Sequence[str], where: str) -> int:
    """Compute and print the named metrics, and return the exit status."""
    with settings.open_workspace() as workspace, workspace.session():
        settings.open_memory(workspace)
        try:
            sql = workspace.semantic_layer.request(names, by, where)
        except QueryError as error:
            return print_answer(Answer("failed", error=str(error)), workspace, settings)
        return run_and_print_query(workspace, settings, sql, None)


def run_method(settings: Settings, method: Callable[[Workspace], Reply]) -> int:
    """Print what why, audit or forecast finds, and return the exit status."""
    with settings.open_workspace() as workspace, workspace.session():
        settings.open_memory(workspace)
        output = Output.asked_for(settings, workspace)
        print_source_notes(workspace, settings)
        try:
            answer = answer_of([method(workspace)])
        except QueryError as error:
            return print_answer(Answer("failed", error=str(error)), workspace, settings)
        return print_answer(answer, workspace, settings, output=output)


def run_saved(settings: Settings, name: str, parameters: Mapping[str, str], word: bool) -> int:
    """Run a saved analysis with these parameters, print it, and return the exit status.

    A table, Markdown, a page or a workbook shows every answer. Any other gets only the last.
    """
    with settings.open_workspace() as workspace, workspace.session():
        memory = settings.open_memory(workspace)
        if memory is None:
            raise MeadowError("Saved analyses are kept in memory. Leave out --no-memory.")
        analysis = analysis_named(name, memory, workspace)
        output = Output.asked_for(settings, workspace)
        print_source_notes(workspace, settings)
        options = replace(settings, max_rows=max(settings.max_rows, _ROWS_IN_A_FILE * bool(output)))
        try:
            ran = run_analysis(analysis, parameters, workspace, options, threading.Event())
        except QueryError as error:
            return print_answer(Answer("failed", error=str(error)), workspace, settings)
        if word:
            ran = ran._replace(answers=_worded(ran.answers, workspace, settings))
        if output:
            output = replace(output, title=ran.title, answers=tuple(ran.answers))
        last = ran.last
        if len(ran.answers) == 1 or settings.format not in ("table", "markdown"):
            return print_answer(last, workspace, settings, bool(last.code), output=output)
        marks = ("# ", "## ") if settings.format == "markdown" else ("", "")
        write([printable(marks[0] + ran.title), ""])
        for number, answer in enumerate(ran.answers, 1):
            write([printable(f"{marks[1]}{number}. {preview(answer.title, 200)}"), ""])
            if answer.preface:
                write([printable(answer.preface), ""])
            if answer.columns or answer.text:
                print_answer(answer, workspace, replace(settings, strict=False))
                write([""])
        if output:
            say(output.write(last, workspace))
        return NO_ANSWER if settings.strict and not last.confirmed else ANSWERED


def _worded(answers: list[Answer], workspace: Workspace, settings: Settings) -> list[Answer]:
    """The figures do not depend on the model, so the run goes on without it."""
    from meadow_agents import Conversation

    if not settings.has_model:
        raise MeadowError("--word needs a model. Give --model, or leave --word out.")
    talk = Conversation(workspace, memory=False, **settings.engine_options)
    try:
        return talk.worded(answers)
    except MeadowError as error:
        say(f"! The model failed, so Meadow wrote the sentences itself: {redact(str(error))}")
        return answers
