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
    grounds = _with_doubts_of(replies[:-1], replies[-1])
    return Answer(
        "ok",
        replies[-1].shown,
        sql=source.standalone_sql,
        columns=result.columns,
        rows=result.rows,
        truncated=result.truncated,
        assumptions=grounds.assumptions,
        findings=grounds.findings,
        usage=state.current.usage,
    )


def with_inherited_doubts(reply: Reply, state: State) -> Reply:
    """What was assumed or found about a view holds for all that is built on it."""
    read = {name for view in reply.views for name in view.reads}
    return _with_doubts_of([s.origin for s in state.views if s.view.name in read], reply)


def _with_doubts_of(earlier: list[Reply], reply: Reply) -> Reply:
    replies = [*earlier, reply]
    return replace(
        reply,
        assumptions=tuple(dict.fromkeys(item for each in replies for item in each.assumptions)),
        findings=tuple(dict.fromkeys(item for each in replies for item in each.findings)),
    )
