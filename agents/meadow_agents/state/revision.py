"""State changes that rewrite finished work: going back to a step, and changing views."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import pairwise

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Phase, SharedView, State
from meadow_data import View
from meadow_data.summaries import ChartSpec, Conclusion


def go_back(state: State, id_: int) -> State:
    """Return the state with chat `id_` of the current question reopened.

    Later steps become stale and their views are removed. The chat's own views become drafts.
    """
    exchange = state.current
    exchange_index = len(state.exchanges) - 1
    chats = list(exchange.chats)
    path = [id_]
    while (parent := chats[path[0]].parent) is not None:
        path.insert(0, parent)
    for step in exchange.steps_in_force():
        if step.id > id_:
            chats[step.id] = replace(step, phase="stale")
    for outer, inner in pairwise(path):
        steps = chats[outer].steps[: chats[outer].steps.index(inner) + 1]
        chats[outer] = replace(chats[outer], phase="approved", output=None, steps=steps)
    chat = chats[id_]
    has_failed = chat.messages[-1].kind == "failure"
    phase: Phase
    if chat.reply:
        phase = "offered"
    elif has_failed:
        phase = "stalled"
    else:
        phase = "replying"
    chats[id_] = replace(chat, phase=phase, output=None, steps=())
    root = chats[0]
    if root.reply and exchange.is_investigation:
        # A step that was added because of a result is removed when that result is reopened.
        begun = len(root.steps)
        plan = tuple(
            step for index, step in enumerate(root.plan) if index < begun or not step.was_added
        )
        chats[0] = replace(root, reply=replace(root.reply, plan=plan))
    directions = tuple(
        (chat_id, message) for chat_id, message in exchange.directions if chat_id < id_
    )
    kept = [
        shared for shared in state.views if shared.exchange != exchange_index or shared.chat < id_
    ]
    if chat.reply:
        kept += SharedView.drafts_of(chat.reply, exchange_index, id_)
    exchange = replace(exchange, chats=tuple(chats), stack=tuple(path), directions=directions)
    exchange = replace(exchange, answer=None, endorsed=False, memory_note="")
    return replace(state, exchanges=(*state.exchanges[:-1], exchange), views=tuple(kept))


def change_views(state: State, changes: Mapping[str, View | None]) -> State:
    """Return the state with views replaced, or dropped where `changes` maps a name to None.

    The replies that made those views are updated too, because models see view names in them.
    """

    new_names = {old: view.name for old, view in changes.items() if view}

    def update_reply(reply: Reply | None) -> Reply | None:
        if reply and reply.conclusion:
            exhibits = tuple(filter(None, map(update_reply, reply.exhibits)))
            reply = replace(
                reply, conclusion=reply.conclusion.renamed(new_names), exhibits=exhibits
            )
        if reply is None or not any(view.name in changes for view in reply.views):
            return reply
        views = tuple(filter(None, (changes.get(view.name, view) for view in reply.views)))
        if not (reply.sql and views) or reply.sql == views[0].sql:
            return replace(reply, views=views)
        # A correction was written for the query as it was.
        findings = tuple(replace(finding, fix="", effect="") for finding in reply.findings)
        return replace(reply, views=views, sql=views[0].sql, findings=findings)

    touched = {shared.exchange for shared in state.views if shared.view.name in changes}
    state = _with_replies(state, update_reply, touched)
    changed = ((shared, changes.get(shared.view.name, shared.view)) for shared in state.views)
    return replace(state, views=tuple(replace(old, view=view) for old, view in changed if view))


def with_words(state: State, conclusion: Conclusion, chart_spec: str) -> State:
    """Return the state in which the reply on offer has this conclusion and chart."""
    offered = state.open_chats[-1].reply
    assert offered is not None
    labels = replace(offered.labels, chart_spec=chart_spec or offered.labels.chart_spec)
    worded = replace(offered, conclusion=conclusion, labels=labels)
    current = {len(state.exchanges) - 1}
    return _with_replies(state, lambda reply: worded if reply is offered else reply, current)


def with_chart(state: State, view: str, chart_spec: str) -> State:
    """Return the state in which the reply that made the view is drawn in this way."""

    def update(reply: Reply | None) -> Reply | None:
        if reply is None:
            return None
        if reply.exhibits:
            reply = replace(reply, exhibits=tuple(filter(None, map(update, reply.exhibits))))
        if any(own.name == view for own in reply.views):
            kind = ChartSpec.parse(chart_spec).kind
            return replace(reply, labels=replace(reply.labels, chart=kind, chart_spec=chart_spec))
        return reply

    return _with_replies(state, update, {s.exchange for s in state.views if s.view.name == view})


def _with_replies(
    state: State, update: Callable[[Reply | None], Reply | None], touched: Collection[int]
) -> State:
    """Apply `update` to the replies of the exchanges with these indexes, and of every view."""

    def update_chat(chat: Chat) -> Chat:
        *earlier, last = chat.messages
        messages = (*earlier, replace(last, reply=update(last.reply)))
        reply = update(chat.reply)
        last_sql = reply.sql if reply and reply.sql else chat.last_sql
        output = update(chat.output)
        return replace(chat, messages=messages, reply=reply, output=output, last_sql=last_sql)

    exchanges = tuple(
        replace(one, chats=tuple(map(update_chat, one.chats))) if index in touched else one
        for index, one in enumerate(state.exchanges)
    )
    views = tuple(replace(one, origin=update(one.origin) or one.origin) for one in state.views)
    return replace(state, exchanges=exchanges, views=views)
