"""Build a saved analysis from the answers of a conversation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from meadow_agents.analyses.binding import Values
from meadow_agents.analyses.following import with_its_data
from meadow_agents.analyses.parameters import with_parameters
from meadow_agents.analyses.proving import require_same_rows
from meadow_agents.memory.analysis import Analysis, SavedStep
from meadow_agents.state.messages import Reply
from meadow_agents.state.state import SharedView, State
from meadow_agents.state.titles import heading_for, title_of
from meadow_data import MeadowError, Workspace
from meadow_data.common import QUERY_FOR_ZONE, preview
from meadow_data.sql import ACROSS_SOURCES, with_mark

_IN_WORDS = "it is an answer in words, with no query."
_DIRECTION = re.compile(
    r"(?i)\b(?:fall|drop|decline|decrease|dip|shrink|collapse|rise|grow|increase|jump"
    r"|go (?:up|down)"
    r"|(?P<past>fell|fallen|dropped|declined|decreased|rose|risen|grew|grown|increased|jumped))\b"
)


class Part(NamedTuple):
    """One result of a conversation, as a step of an analysis."""

    exchange: int
    step: SavedStep
    needs: tuple[SavedStep, ...] = ()
    """The steps that it builds on, in order."""
    obstacle: str = ""
    """Why it cannot be repeated, if it cannot."""
    has_zone: bool = False


def analysis_of(
    state: State, workspace: Workspace, name: str, is_whole: bool = False
) -> tuple[Analysis, list[str]]:
    """Return the last answer, or all of them, as an analysis, and what had to be left out."""
    parts = parts_of(state)
    if not is_whole:
        last = max(part.exchange for part in parts if part.obstacle != _IN_WORDS)
        parts = [part for part in parts if part.exchange == last]
    left_out = [
        f'Left out "{preview(part.step.question, 60)}": {part.obstacle}'
        for part in parts
        if part.obstacle
    ]
    kept = [part for part in parts if not part.obstacle]
    if not kept:
        raise MeadowError(" ".join(left_out))
    return assembled(kept, workspace, name), left_out


def assembled(parts: Sequence[Part], workspace: Workspace, name: str, title: str = "") -> Analysis:
    """Return the parts, in this order, as an analysis with parameters. Raises `MeadowError`."""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise MeadowError("Give it a name of letters, digits, - and _, such as monthly-sales.")
    steps: list[SavedStep] = []
    for part in parts:
        steps += [step for step in part.needs if step.name not in {one.name for one in steps}]
        is_defined = part.step.name in {step.name for step in steps}
        steps.append(replace(part.step, name="") if is_defined else part.step)
    if not any(step.code for step in steps):
        raise MeadowError("Choose at least one answer.")
    zone = _time_zone(parts, workspace)
    plain = Analysis(name, tuple(steps), time_zone=zone, title=title)
    analysis = with_its_data(with_parameters(plain, workspace), plain, workspace)
    require_same_rows(analysis, plain, workspace)
    return analysis


def as_declared(edited: Analysis, original: Analysis, workspace: Workspace) -> Analysis:
    """Return the user's edit of an analysis, once it is proved. Raises `MeadowError`."""
    require_same_rows(edited, original, workspace)
    declared = dict(edited.parameters)
    withheld = tuple(one for one in edited.withheld if one[0] not in declared)
    values = Values.of(edited, {}, date.today())
    plain = replace(edited, steps=tuple(values.in_step(step, workspace) for step in edited.steps))
    return with_its_data(replace(edited, withheld=withheld), plain, workspace)


def parts_of(state: State) -> list[Part]:
    """Return each result that is shown. Raises `MeadowError` if there is none."""
    parts = [part for index in range(len(state.exchanges)) for part in _parts_in(state, index)]
    if all(part.obstacle == _IN_WORDS for part in parts):
        raise MeadowError("There is no answer to save yet. Ask a question first.")
    return parts


def _parts_in(state: State, index: int) -> Iterator[Part]:
    replies = _replies(state, index)
    if replies is None:
        return
    worked = [reply for reply in replies if reply.sql or reply.code or reply.provenance.method]
    if not worked:
        yield Part(index, SavedStep(question=title_of(state, index)), obstacle=_IN_WORDS)
    views = {shared.view.name.lower(): shared for shared in state.views}
    read = {name for reply in worked for name in _reads(reply)}
    for reply in worked:
        own = (shared for shared in views.values() if shared.exchange == index and reply.views)
        shared = next((one for one in own if _is_of(one, reply)), None)
        if reply is worked[-1]:
            heading = title_of(state, index)
        elif reply.result and not (shared and shared.view.name.lower() in read):
            heading = heading_for(reply.result, reply.summary)
        else:
            continue
        if reply.provenance.method == "why":
            heading = _without_a_direction(heading)
        shown = SavedStep(question=heading, chart=reply.labels.chart_spec or reply.labels.chart)
        has_zone = any(finding.rule == "time_zone" for finding in reply.findings)
        try:
            step = _step_of(shared) if shared else _code_of(reply)
            names = [*shared.view.reads, *shared.view.made_from] if shared else _reads(reply)
            needs = _steps_behind(names, views, {step.name.lower()})
        except MeadowError as error:
            yield Part(index, shown, obstacle=str(error))
            continue
        chart = "" if reply.provenance.method else shown.chart
        step = replace(step, question=heading, chart=chart, assumptions=reply.assumptions)
        yield Part(index, step, tuple(needs), has_zone=has_zone)


def _without_a_direction(heading: str) -> str:
    """What fell this month may rise in the next, so the heading of a why must not say which."""
    return _DIRECTION.sub(lambda word: "changed" if word["past"] else "change", heading)


def _replies(state: State, index: int) -> list[Reply] | None:
    """Return the replies of an exchange's steps, or None if its answer does not stand."""
    exchange = state.exchanges[index]
    replies = [reply for _, reply in exchange.finished_steps()]
    if exchange is state.current and state.need == "answer" and state.active and state.active.reply:
        replies.append(state.active.reply)
    elif exchange.answer is None or exchange.answer.status != "ok":
        return None
    return None if exchange.is_problem or index in state.superseded else replies


def _reads(reply: Reply) -> list[str]:
    return [*reply.provenance.reads, *(read for view in reply.views for read in view.reads)]


def _is_of(shared: SharedView, reply: Reply) -> bool:
    view = reply.views[0]
    return shared.view.name == view.name or shared.origin.views[:1] == reply.views[:1]


def _steps_behind(
    names: Sequence[str], views: dict[str, SharedView], seen: set[str]
) -> Iterator[SavedStep]:
    """Yield a step for each of these views, after the steps that it depends on."""
    for name in names:
        if name in views and name not in seen:
            seen.add(name)
            view = views[name].view
            yield from _steps_behind([*view.reads, *view.made_from], views, seen)
            yield _step_of(views[name])


def _code_of(reply: Reply) -> SavedStep:
    if method := reply.provenance.method:
        return SavedStep(**{method: reply.provenance.method_request})  # type: ignore[arg-type]
    if reply.provenance.is_by_code:
        raise MeadowError(
            "it is about the segments of one explanation, which will differ next time."
        )
    return SavedStep(python=reply.code.strip()) if reply.code else SavedStep(sql=reply.sql or "")


def _step_of(shared: SharedView) -> SavedStep:
    view = shared.view
    step = replace(_code_of(shared.origin), name=view.name)
    if step.method or step.python:
        return step
    if view.local:
        raise MeadowError(f"{view.name} holds rows that a model made, so it needs one to be run.")
    return replace(step, sql=view.sql.strip())


def _time_zone(parts: Sequence[Part], workspace: Workspace) -> str:
    """Return the machine's zone, if the results may depend on it."""
    tables = (table for table in workspace.schema.tables if table.dialect == ACROSS_SOURCES)
    columns = (column for table in tables for column in table.columns)
    if any(part.has_zone for part in parts) or any(column.has_zone for column in columns):
        return str(workspace.run(with_mark(QUERY_FOR_ZONE, ACROSS_SOURCES)).rows[0][0])
    return ""
