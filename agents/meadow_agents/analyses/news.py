"""Open a run with what moved since the last period, and with whether the data looks broken."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from meadow_agents.analyses.dating import MENTION
from meadow_agents.analyses.explaining import explained
from meadow_agents.memory.analysis import Analysis
from meadow_agents.state.answer import Answer
from meadow_data import Finding, QueryError, Workspace
from meadow_data.analysis import Request
from meadow_data.common import Period
from meadow_data.summaries import Conclusion, Prose

NEW_DATA = "new_data"
WHAT_IS_NEW = "What is new"

_LONG_AGO = date(1900, 1, 1)


def news(analysis: Analysis, period: Period, answers: list[Answer], workspace: Workspace) -> Answer:
    """Return an answer in words. What looks broken is among its warnings."""
    table, column = analysis.dated_by
    methods = workspace.methods
    now = methods.glance(table, column, period)
    before = methods.glance(table, column, period.shifted(-1))
    sentences = []
    if before.rows:
        labels = methods.glance(table, column, Period(_LONG_AGO, period.start)).labels
        old = before._replace(labels=labels).hashed()
        old_name = period.shifted(-1).name
        sentences += [*_what_moved(analysis, period, answers, workspace)][:1] if now.rows else []
    else:
        old = analysis.seen
        old_name = "the data that this was saved with"
    problems = [*now.differences(old, old_name)]
    findings = tuple(
        Finding(NEW_DATA, "warning", f"In {period.name}, {table} {said}", f"{table} {private}")
        for said, private in problems
    )
    if problems:
        sentences.append("The new data may be broken: see the warnings.")
    elif old:
        sentences.append(f"The data for {period.name} looks sound beside {old_name}.")
    else:
        sentences.append(f"There is no earlier data to compare {period.name} with.")
    said = " ".join(sentences)
    return Answer(
        "ok", said, findings=findings, conclusion=Conclusion(Prose(said)), title=WHAT_IS_NEW
    )


def _what_moved(
    analysis: Analysis, period: Period, answers: list[Answer], workspace: Workspace
) -> Iterator[str]:
    """Yield the analysis's own explanation, or else that of its first plain measure."""
    steps = [step for step in analysis.steps if step.is_shown]
    for step, answer in zip(steps, answers, strict=False):
        if "{period-1:" in step.why and answer.summary:
            yield answer.summary
            return
    before, after = (
        f"day >= '{one.start}' AND day < '{one.end}'" for one in (period.shifted(-1), period)
    )
    starters = workspace.semantic_layer.suggester.starters()[:1]
    for sql in [*(answer.sql or "" for answer in answers), *(one.sql for one in starters)]:
        with suppress(QueryError):
            metric = workspace.queries.as_metric(sql, "") if sql else None
            if metric is None or metric.table != analysis.dated_by[0]:
                continue
            if MENTION.search(f"{metric.measure} {metric.where}".replace(metric.table, "")):
                continue
            request = Request(before, after, "", metric.table, metric.measure, metric.where)
            found = explained(workspace, replace(request, time=metric.time)).conclusion
            if found:
                yield found.answer.text
                return
