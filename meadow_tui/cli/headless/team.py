"""Run `meadow metric`, `why`, `audit`, `forecast` and `run`. None of them uses a model."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from meadow_agents.analyses.running import run_analysis
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answer_of
from meadow_data import MeadowError, QueryError, Workspace
from meadow_data.common import preview, printable
from meadow_tui.cli.headless.files import Output
from meadow_tui.cli.headless.output import print_answer, print_source_notes
from meadow_tui.cli.headless.sql import run_and_print_query
from meadow_tui.console import write
from meadow_tui.setup.settings import Settings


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


def run_saved(settings: Settings, name: str, parameters: Mapping[str, str]) -> int:
    """Run a saved analysis with these parameters, print it, and return the exit status.

    A table, Markdown or a report shows every answer. Other formats and files get only the last.
    """
    with settings.open_workspace() as workspace, workspace.session():
        memory = settings.open_memory(workspace)
        if memory is None:
            raise MeadowError("Saved analyses are kept in memory. Leave out --no-memory.")
        analysis = memory.analysis(name)
        output = Output.asked_for(settings, workspace)
        print_source_notes(workspace, settings)
        try:
            answers = run_analysis(analysis, parameters, workspace, settings, threading.Event())
        except QueryError as error:
            return print_answer(Answer("failed", error=str(error)), workspace, settings)
        if len(answers) > 1 and settings.format in ("table", "markdown"):
            for number, (question, answer) in enumerate(answers, 1):
                # The question still has the parameter values that it was first asked with.
                heading = f"{number}. First asked as: {preview(question, 200)}"
                if settings.format == "markdown":
                    heading = f"## {heading}"
                write([printable(heading), ""])
                if number < len(answers):
                    print_answer(
                        answer, workspace, replace(settings, strict=False), bool(answer.code)
                    )
                    write([""])
        last = answers[-1][1]
        # The title is not the question, since that has the original parameter values.
        title = ", ".join([name, *(f"{key} {value}" for key, value in parameters.items())])
        if output:
            earlier = tuple(answer for _, answer in answers[:-1])
            output = replace(output, title=title, earlier=earlier)
        return print_answer(last, workspace, settings, bool(last.code), output=output)
