"""Reading the current question's answer off the state."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, State
from meadow_data import Finding, MeadowError, Result, Workspace
from meadow_data.checks.review import RULES
from meadow_data.examiner import LOCAL_ROWS

_AS_SAVED = Finding("saved", "note", "These are the first rows, as they were when saved.")
_NOT_RUN_AGAIN = Finding(
    "saved", "warning", "This is what Python gave when it ran, and may be out of date. Ask again."
)


def answer_so_far(state: State, workspace: Workspace) -> Answer:
    exchange, chat = state.current, state.active
    if exchange.answer:
        return exchange.answer
    assert chat is not None
    return with_usage(_unfinished(state, chat, workspace), state)


def with_usage(answer: Answer, state: State) -> Answer:
    exchange = state.current
    return replace(answer, usage=exchange.usage, usage_by_role=exchange.usage_by_role)


def _unfinished(state: State, chat: Chat, workspace: Workspace) -> Answer:
    if chat.phase == "stalled":
        failure = Answer("failed", error=chat.messages[-1].text, sql=chat.last_sql)
        with suppress(MeadowError):
            failure = replace(failure, sql=chat.last_sql and workspace.standalone(chat.last_sql))
        return replace(failure, needs_setup=chat.needs_setup)
    replies = [reply for _, reply in state.current.finished_steps()]
    if chat.reply and not chat.plan:
        replies.append(chat.reply)
    if state.need == "answer" or (chat.phase == "approved" and state.at_last_step):
        answer = _success(replies)
        return replace(answer, findings=(*answer.findings, *_skipped(state)))
    waiting = chat.reply.shown if chat.reply else ""
    return Answer("needs_input", waiting)


def _skipped(state: State) -> Iterator[Finding]:
    steps = list(state.current.steps_in_force())
    for step in steps:
        if step.phase == "skipped" and step is steps[-1]:
            yield Finding(
                "skipped", "warning", "The last step was skipped: this is an earlier result."
            )
        elif step.phase == "skipped":
            yield Finding("skipped", "note", f"Step {step.label} was skipped.")


def with_fresh_rows(answer: Answer, workspace: Workspace, max_rows: int) -> Answer:
    """For a saved answer, which holds only its first rows as they were. Raises `QueryError`."""
    if answer.status == "ok" and answer.queries:
        return replace(answer, findings=(_NOT_RUN_AGAIN, *answer.findings))
    if answer.status != "ok" or answer.sql is None:
        return answer
    result = workspace.run(answer.sql, max_rows=max_rows)
    review = workspace.review(answer.sql, result)
    others = (
        finding
        for finding in answer.findings
        if finding.rule not in (*RULES, "unchecked", _AS_SAVED.rule)
    )
    return replace(
        answer,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated,
        findings=tuple(dict.fromkeys([*review.findings, *others])),
        checks=review.checks,
    )


def _success(replies: list[Reply]) -> Answer:
    # A last step in words, such as an explanation, goes with the rows before it.
    last = replies[-1]
    source = next((reply for reply in reversed(replies) if reply.result or reply.code), last)
    result = source.result or Result([], [])
    shown = dict.fromkeys((*source.findings, *last.findings))
    # A step that the answer does not build on may still have lent it a figure.
    elsewhere = [
        replace(finding, message=f"In an earlier step: {finding.message}", fix="", effect="")
        for reply in replies
        for finding in reply.warnings
        if finding not in shown
    ]
    return Answer(
        "ok",
        last.output or last.shown,
        sql=source.standalone_sql,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated or result.omitted > 0,
        assumptions=tuple(dict.fromkeys(item for reply in replies for item in reply.assumptions)),
        findings=(*shown, *dict.fromkeys(elsewhere), *([_AS_SAVED] if result.saved else [])),
        checks=source.checks,
        code=source.code,
        queries=source.queries,
        explanation=last.summary if last.output else "",
        portable=all(finding.rule != LOCAL_ROWS.rule for finding in source.findings),
        chart=source.chart,
        tier=last.tier,
        grade=last.grade,
        readings=last.readings,
    )


def with_inherited_doubts(reply: Reply, state: State) -> Reply:
    """What was assumed or found about a view holds for all that is built on it."""
    read = {name for view in reply.views for name in view.reads} | set(reply.reads)
    origins = [shared.origin for shared in state.views if shared.view.name in read]
    assumed = [item for origin in (*origins, reply) for item in origin.assumptions]
    # Such a finding's correction is of the earlier query, and must not be run in place of this.
    own = {finding.message for finding in reply.findings}
    earlier = (finding for origin in origins for finding in origin.warnings)
    warned = [replace(f, fix="", effect="") for f in earlier if f.message not in own]
    return replace(
        reply,
        assumptions=tuple(dict.fromkeys(assumed)),
        findings=tuple(dict.fromkeys([*warned, *reply.findings])),
    )
