"""Apply events to the state. It is pure, so replaying the same events gives the same state."""

from dataclasses import replace
from typing import Any, assert_never

from meadow_agents import events
from meadow_agents.llm.model import Usage
from meadow_agents.state.messages import STEP_REFERENCE, Message, Reply, Step
from meadow_agents.state.revision import change_views, go_back, with_chart, with_words
from meadow_agents.state.state import Chat, Exchange, Phase, Purpose, SharedView, State


def fold(state: State, event: events.Event) -> State:
    """Return the new state that results from applying one event."""
    if isinstance(event, events.Asked):
        return _ask(state, event)
    if isinstance(event, events.WentBack):
        return go_back(state, event.chat)
    if isinstance(event, events.ViewsChanged):
        return change_views(state, dict(event.changes))
    if isinstance(event, events.SourcesChanged):
        return replace(change_views(state, dict(event.changes)), sources=event.sources)
    if isinstance(event, events.Charted):
        return with_chart(state, event.view, event.chart_spec)
    chat = state.open_chats[-1]
    match event:
        case events.StepOpened(label, handler, instruction):
            return _open_step(state, chat, label, handler, instruction)
        case events.PlanGrew(step):
            return _insert_step(state, chat, step)
        case events.Steered(message):
            return _with_exchange(state, directions=(*state.current.directions, (chat.id, message)))
        case events.BranchOpened(objection, handler, purpose, standby):
            return _with_chat(_open_branch(state, objection, handler, purpose), standby=standby)
        case events.Replaced(objection, reply):
            state = _open_branch(state, objection, objection.sender, "repair")
            state = _reply(state, _with_original_tier(reply, chat))
            return _finish_chat(state, state.open_chats[-1])
        case events.FellBack(reply, accepted, closing):
            return _with_chat(_settle(state, reply, closing), accepted=accepted, settled=False)
        case events.Instructed(message):
            return _instruct(_note_rejection(state), message)
        case events.ModelCalled(call):
            state = replace(state, usage=state.usage + call.usage)
            calls = (*state.current.calls, call)
            callers = (*state.current.callers, chat.id)
            return _with_exchange(state, calls=calls, callers=callers)
        case events.Replied(reply):
            return _reply(state, reply)
        case events.Accepted(_, reply):
            return _accept(state, _with_original_tier(reply, chat))
        case events.Attempted(reply):
            owner = state.task_chat
            state = _with_chat(state, reply=reply)
            return _with_chat(state, owner.id, attempts=(*owner.attempts, reply))
        case events.Settled(reply, closing):
            return _settle(state, reply, closing)
        case events.Offered(reply):
            return _offer(state, chat, reply)
        case events.Worded(conclusion, chart_spec):
            return with_words(state, conclusion, chart_spec)
        case events.Approved(_, in_person):
            return _approve(state, chat, in_person)
        case events.Remembered(note):
            return _with_exchange(state, memory_note=note)
        case events.ChatClosed():
            return _finish_chat(state, chat)
        case events.HandedBack():
            feedback = Message("feedback", chat.handler, chat.messages[-1].text)
            return _instruct(_close(state, "done"), feedback)
        case events.Stalled():
            return _stall(state, event)
        case events.Retried(past_cache):
            state = _with_exchange(state, skips_cache=past_cache or state.current.skips_cache)
            return _retry(_note_rejection(state), chat)
        case events.Edited(message, reply):
            return _reply(_instruct(state, message), reply)
        case events.Reworded(message):
            return _reword(state, chat, message)
        case events.Skipped():
            return _close(_drop_drafts(state), "skipped")
        case events.SageCalled(message):
            # A sole step may hand back to its planner, whose call is then taken over too.
            labels = {c.label for c in state.open_chats[-2:] if c is chat or len(c.plan) == 1}
            state = _with_exchange(state, handed_over=state.current.handed_over | labels)
            return _instruct(_note_rejection(state), message)
        case events.InputNeeded():
            return state
        case events.Finished(answer):
            return _with_exchange(_close_all(state), answer=answer)
        case _:
            assert_never(event)


def _ask(state: State, event: events.Asked) -> State:
    task = Message("task", event.supervisor, event.question)
    chat = Chat(0, None, "question", event.supervisor, event.handler, (task,))
    exchange = Exchange(event.question, (chat,), (0,), again=event.again, skips_cache=event.again)
    exchange = replace(exchange, is_problem=event.is_problem, rules=event.rules)
    if event.again:
        before = state.current
        rejected = frozenset(step.label for step, _ in list(before.finished_steps())[-1:])
        exchange = replace(exchange, earlier_feedback=tuple(before.feedback), rejected=rejected)
    return replace(state, exchanges=(*state.exchanges, exchange))


def _open_step(state: State, planner: Chat, label: str, handler: str, instruction: str) -> State:
    id_ = len(state.current.chats)
    task = Message("task", planner.handler, instruction)
    state = _with_chat(state, steps=(*planner.steps, id_))
    step = Chat(id_, planner.id, "step", planner.supervisor, handler, (task,), label)
    state = _open(state, replace(step, round_start=id_))
    attempt = planner.plan[len(planner.steps)].attempt
    return state if attempt is None else _reply(state, _with_original_tier(Reply(attempt), planner))


def _insert_step(state: State, chat: Chat, step: Step) -> State:
    """Insert a step before the plan's last one, and reuse the open chat to run it."""
    planner = state.open_chats[-2]
    assert planner.reply is not None
    plan = (*planner.plan[:-1], step, planner.plan[-1])
    state = _with_chat(state, planner.id, reply=replace(planner.reply, plan=plan))
    feedback = (message for message in chat.messages if message.kind == "feedback")
    task = Message("task", planner.handler, step.instruction)
    state = _with_chat(_start_over(state, (task, *feedback)), handler=step.agent)
    return (
        state
        if step.attempt is None
        else _reply(state, _with_original_tier(Reply(step.attempt), chat))
    )


def _open_branch(state: State, objection: Message, handler: str, purpose: Purpose) -> State:
    last_sql = state.open_chats[-1].last_sql
    if purpose == "takeover":
        state = _close_branches(state)
    chat = state.open_chats[-1]
    id_ = len(state.current.chats)
    branch = Chat(id_, chat.id, "branch", objection.sender, handler, (objection,), chat.label)
    disputed = chat.reply.sql if chat.reply and purpose != "takeover" else None
    return _open(state, replace(branch, last_sql=last_sql, disputed_sql=disputed, purpose=purpose))


def _with_original_tier(reply: Reply, chat: Chat) -> Reply:
    """Return the reply with the chat's tier, since an executor cannot change who wrote it."""
    return replace(reply, tier=chat.reply.tier) if chat.reply and chat.reply.tier else reply


def _note_rejection(state: State) -> State:
    if state.need not in ("step", "answer"):
        return state
    return _with_exchange(state, rejected=state.current.rejected | {state.task_chat.label})


def _instruct(state: State, message: Message) -> State:
    return _start_over(state, (*state.open_chats[-1].messages, message))


def _reword(state: State, chat: Chat, message: Message) -> State:
    planner = state.open_chats[-2]
    assert planner.reply is not None
    index = len(planner.steps) - 1
    plan = list(planner.plan)
    uses = (int(number) for number in STEP_REFERENCE.findall(message.text))
    known = tuple(number for number in uses if 1 <= number <= index)
    plan[index] = replace(
        plan[index], instruction=message.text, uses=known, attempt=None, details=""
    )
    state = _with_chat(state, planner.id, reply=replace(planner.reply, plan=tuple(plan)))
    return _start_over(state, (replace(chat.messages[0], text=message.text), message))


def _start_over(state: State, messages: tuple[Message, ...]) -> State:
    return _with_chat(
        _drop_drafts(state),
        messages=messages,
        phase="replying",
        reply=None,
        steps=(),
        attempts=(),
        round_start=len(state.current.chats),
        readings=(),
        settled=False,
    )


def _reply(state: State, reply: Reply) -> State:
    chat = state.open_chats[-1]
    # A reply to a chat that is still checking one takes its place.
    earlier = chat.messages[:-1] if chat.phase == "checking" else chat.messages
    messages = (*earlier, Message("reply", chat.handler, reply.text))
    sql = reply.sql or chat.last_sql
    state = _with_exchange(state, replies=(*state.current.replies, (chat.label, reply)))
    return _with_chat(
        state, messages=messages, phase="checking", reply=reply, accepted=0, last_sql=sql
    )


def _accept(state: State, reply: Reply) -> State:
    chat = state.open_chats[-1]
    return _with_chat(
        state,
        reply=reply,
        accepted=chat.accepted + 1,
        last_sql=reply.sql or chat.last_sql,
        readings=reply.assessment.readings or chat.readings,
    )


def _settle(state: State, reply: Reply, closing: Message | None) -> State:
    if closing and state.open_chats[-1].kind == "branch":
        state = _with_chat(state, messages=(*state.open_chats[-1].messages, closing))
    state = _close_branches(state)
    return _with_chat(state, reply=reply, last_sql=reply.sql, phase="checking", settled=True)


def _approve(state: State, chat: Chat, in_person: bool) -> State:
    requested = chat.reply.request.allowance if chat.reply else None
    allowance = state.current.allowance + (requested or Usage())
    endorsed = in_person and state.need == "answer"
    state = _with_exchange(state, allowance=allowance, endorsed=endorsed)
    views = tuple(
        replace(shared, view=replace(shared.view, draft=False)) if shared.view.draft else shared
        for shared in state.views
    )
    return _with_chat(replace(state, views=views), phase="approved")


def _offer(state: State, chat: Chat, reply: Reply) -> State:
    # Repairs stay in their branches: the chat goes on from the repaired reply.
    messages = (*chat.messages[:-1], Message("reply", chat.handler, reply.text, reply))
    drafts = SharedView.drafts_of(reply, len(state.exchanges) - 1, chat.id)
    state = replace(state, views=state.views + drafts)
    return _with_chat(state, messages=messages, phase="offered", reply=reply)


def _finish_chat(state: State, chat: Chat) -> State:
    """Close the chat as done. If it is a branch, its parent accepts the repaired reply."""
    state = _close(_with_chat(state, output=_output(state, chat)), "done")
    if chat.kind != "branch" or chat.reply is None:
        return state
    # After a takeover, the reply has been through every executor already.
    return _with_chat(_accept(state, chat.reply), settled=chat.purpose == "takeover")


def _output(state: State, chat: Chat) -> Reply | None:
    """Return the output of the chat's last step that has one, or its reply if it has no steps."""
    outputs = (state.current.chats[id_].output for id_ in reversed(chat.steps))
    return next(filter(None, outputs), None) if chat.steps else chat.reply


def _stall(state: State, event: events.Stalled) -> State:
    latest = state.open_chats[-1]
    state = _close_branches(state)
    chat = state.open_chats[-1]
    messages = chat.messages
    if latest is not chat and latest.reply:
        messages = (*messages[:-1], Message("reply", chat.handler, latest.reply.text))
    return _with_chat(
        _drop_drafts(state),
        messages=(
            *messages,
            Message("failure", latest.supervisor, event.error, suggestion=event.suggestion),
        ),
        phase="stalled",
        reply=None,
        last_sql=latest.last_sql,
        needs_setup=event.needs_setup,
    )


def _retry(state: State, chat: Chat) -> State:
    messages = list(chat.messages)
    while messages[-1].kind in ("reply", "failure"):
        messages.pop()
    planner = state.open_chats[-2] if chat.kind == "step" else None
    if planner:
        step = planner.plan[len(planner.steps) - 1]
        if len(messages) == 1 and step.attempt is not None and not step.was_added:
            # The attempt was the planner's, so that is the call to make again.
            state = _close(_with_chat(state, messages=tuple(messages)), "dropped")
            return _retry(state, planner)
    return _start_over(state, tuple(messages))


def _close_branches(state: State) -> State:
    while state.open_chats[-1].kind == "branch":
        state = _close(state, "failed")
    return state


def _close_all(state: State) -> State:
    while chat := state.active:
        if chat.phase == "approved" and len(state.open_chats) == 1 and _completed(state, chat):
            state = _close(_with_chat(state, output=_output(state, chat)), "done")
        else:
            state = _close(state, "failed" if chat.phase == "stalled" else "dropped")
    return _drop_drafts(state)


def _completed(state: State, chat: Chat) -> bool:
    ended = all(state.current.chats[id_].phase in ("done", "skipped") for id_ in chat.steps)
    return ended and not chat.has_steps_left and _output(state, chat) is not None


def _drop_drafts(state: State) -> State:
    return replace(state, views=tuple(shared for shared in state.views if not shared.view.draft))


def _open(state: State, chat: Chat) -> State:
    exchange = state.current
    chat = replace(chat, after=len(state.open_chats[-1].messages))
    return _with_exchange(state, chats=(*exchange.chats, chat), stack=(*exchange.stack, chat.id))


def _close(state: State, phase: Phase) -> State:
    return _with_exchange(_with_chat(state, phase=phase), stack=state.current.stack[:-1])


def _with_chat(state: State, id_: int | None = None, /, **changes: Any) -> State:
    """Return the state with fields of one chat changed, by default the innermost open one."""
    chats = list(state.current.chats)
    if id_ is None:
        id_ = state.current.stack[-1]
    chats[id_] = replace(chats[id_], **changes)
    return _with_exchange(state, chats=tuple(chats))


def _with_exchange(state: State, **changes: Any) -> State:
    return replace(state, exchanges=(*state.exchanges[:-1], replace(state.current, **changes)))
