"""Build a saved analysis from a conversation's last answer, or from all its answers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from meadow_agents.analyses.parameters import Parameters
from meadow_agents.memory.analysis import Analysis, SavedStep
from meadow_agents.state.messages import Reply
from meadow_agents.state.programs import with_queries_changed
from meadow_agents.state.state import SharedView, State
from meadow_agents.state.titles import title_of
from meadow_data import MeadowError, Workspace
from meadow_data.common import QUERY_FOR_ZONE
from meadow_data.sql import ACROSS_SOURCES, with_mark


def analysis_of(state: State, workspace: Workspace, name: str, is_whole: bool = False) -> Analysis:
    """Return the last answer and the views that it needs as an analysis with parameters.

    With `is_whole`, every answer that can be repeated is included. Raises `MeadowError`.
    """
    if not re.fullmatch(r"\w[\w-]*", name):
        raise MeadowError("Give it a name of letters, digits, - and _, such as monthly-sales.")
    answered: list[tuple[int, Reply]] = []
    for index in range(len(state.exchanges)):
        if final := _final_reply(state, index):
            answered.append((index, final))
    if not answered:
        raise MeadowError("There is no answer to save yet. Ask a question first.")
    views = {shared.view.name.lower(): shared for shared in state.views}
    steps: dict[object, SavedStep] = {}

    def add_views(names: Sequence[str]) -> None:
        """Add a step for each of these views, after the steps that it depends on."""
        for view_name in names:
            if view_name in views and view_name not in steps:
                shared = views[view_name]
                add_views([*shared.view.reads, *shared.view.made_from])
                steps.setdefault(shared.view.name.lower(), _step_of(shared))

    repeatable = [(index, reply) for index, reply in answered if not reply.provenance.is_by_code]
    chosen = repeatable if is_whole and repeatable else answered[-1:]
    for index, reply in chosen:
        defined = [key for key, shared in views.items() if shared.exchange == index and reply.views]
        if defined:
            add_views(defined[-1:])
        else:
            view_reads = [read for view in reply.views for read in view.reads]
            add_views([*reply.provenance.reads, *view_reads])
        key = defined[-1] if defined else index
        step = steps.get(key) or SavedStep(sql=reply.sql or "", python=reply.code or "")
        steps[key] = replace(
            step,
            question=title_of(state, index),
            chart=reply.labels.chart_spec or reply.labels.chart,
        )
    analysis = _with_parameters(name, [*steps.values()], workspace)
    return replace(analysis, time_zone=_time_zone([reply for _, reply in answered], workspace))


def _time_zone(replies: Sequence[Reply], workspace: Workspace) -> str:
    """Return the machine's zone, if the results may depend on it."""
    is_noted = any(f.rule == "time_zone" for reply in replies for f in reply.findings)
    tables = (table for table in workspace.schema.tables if table.dialect == ACROSS_SOURCES)
    if is_noted or any(column.has_zone for table in tables for column in table.columns):
        return str(workspace.run(with_mark(QUERY_FOR_ZONE, ACROSS_SOURCES)).rows[0][0])
    return ""


def _final_reply(state: State, index: int) -> Reply | None:
    """Return the exchange's last reply with SQL or code, if its answer still stands."""
    exchange = state.exchanges[index]
    replies = [reply for _, reply in exchange.finished_steps()]
    if exchange is state.current and state.need == "answer" and state.active and state.active.reply:
        replies.append(state.active.reply)
    elif exchange.answer is None or exchange.answer.status != "ok":
        return None
    if exchange.is_problem or index in state.superseded:
        return None
    return next((reply for reply in reversed(replies) if reply.sql or reply.code), None)


def _step_of(shared: SharedView) -> SavedStep:
    view = shared.view
    if shared.origin.provenance.is_by_code:
        raise MeadowError(
            f"{view.name} explains one change, and would fit no other. Repeat it with meadow why."
        )
    if shared.origin.code:
        return SavedStep(view.name, python=shared.origin.code)
    if view.local:
        raise MeadowError(f"{view.name} holds rows that a model made, so it needs one to be run.")
    return SavedStep(view.name, sql=view.sql)


def _with_parameters(name: str, steps: list[SavedStep], workspace: Workspace) -> Analysis:
    """Return the steps as an analysis, with their literals turned into parameters.

    If a value also remains somewhere in the code, it is kept fixed everywhere, so that the two
    cannot disagree.
    """
    questions = " ".join(step.question for step in steps)
    fixed: set[str] = set()
    while True:
        parameters = Parameters(questions, date.today(), fixed)

        def parameterize(sql: str, parameters: Parameters = parameters) -> str:
            return parameters.take_from(sql, workspace.queries.dialect_of(sql))

        rewritten = [
            replace(
                step,
                sql=parameterize(step.sql).strip(),
                python=with_queries_changed(step.python, parameterize).strip(),
            )
            for step in steps
        ]
        code = " ".join(step.sql + step.python for step in rewritten)
        distinctive = (
            value for value in parameters.taken_out if not re.fullmatch(r"\d{1,3}", value)
        )
        remaining = {
            value for value in distinctive if re.search(rf"(?<![\w:]){re.escape(value)}\b", code)
        }
        if remaining <= fixed:
            return Analysis(name, tuple(rewritten), tuple(parameters.defaults.items()))
        fixed |= remaining
