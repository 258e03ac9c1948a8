"""Reading the current question's answer off the state."""

from contextlib import suppress
from dataclasses import replace

from meadow_agents.answer import Answer
from meadow_agents.messages import Reply
from meadow_agents.state import State
from meadow_data import MeadowError, Result, Workspace


def answer_so_far(state: State, workspace: Workspace) -> Answer:
    exchange, chat = state.current, state.active
    if exchange.answer:
        return exchange.answer
    assert chat is not None
    if chat.phase == "stalled":
        error = chat.messages[-1].text
        failure = Answer("failed", error=error, sql=chat.last_sql, usage=exchange.usage)
        with suppress(MeadowError):
            failure = replace(failure, sql=chat.last_sql and workspace.standalone(chat.last_sql))
        return replace(failure, needs_setup=chat.needs_setup)
    replies = [reply for _, reply in exchange.finished_steps()]
    if chat.reply and not chat.plan:
        replies.append(chat.reply)
    if state.need == "answer" or (chat.phase == "approved" and state.at_last_step):
        return _success(state, replies)
    waiting = chat.reply.shown if chat.reply else ""
    return Answer("needs_input", waiting, usage=exchange.usage)


def _success(state: State, replies: list[Reply]) -> Answer:
    # A last step in words, such as an explanation, goes with the rows before it.
    source = next((reply for reply in reversed(replies) if reply.result), replies[-1])
    result = source.result or Result([], [])
    shown = dict.fromkeys((*source.findings, *replies[-1].findings))
    # A step that the answer does not build on may still have lent it a figure.
    elsewhere = [
        replace(finding, message=f"In an earlier step: {finding.message}")
        for reply in replies
        for finding in reply.findings
        if finding.severity == "warning" and finding not in shown
    ]
    return Answer(
        "ok",
        replies[-1].shown,
        sql=source.standalone_sql,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated,
        assumptions=tuple(dict.fromkeys(item for reply in replies for item in reply.assumptions)),
        findings=(*shown, *dict.fromkeys(elsewhere)),
        checks=source.checks,
        usage=state.current.usage,
    )


def with_inherited_doubts(reply: Reply, state: State) -> Reply:
    """What was assumed or found about a view holds for all that is built on it."""
    read = {name for view in reply.views for name in view.reads}
    origins = [shared.origin for shared in state.views if shared.view.name in read]
    assumed = [item for origin in (*origins, reply) for item in origin.assumptions]
    warned = [f for origin in origins for f in origin.findings if f.severity == "warning"]
    return replace(
        reply,
        assumptions=tuple(dict.fromkeys(assumed)),
        findings=tuple(dict.fromkeys([*warned, *reply.findings])),
    )
