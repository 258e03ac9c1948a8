"""The two changes that reach into what is already done: going back, and changing a view."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Exchange, Phase, SharedView, State
from meadow_data import View


def go_back(state: State, id_: int) -> State:
    exchange, place = state.current, len(state.exchanges) - 1
    chats, path = list(exchange.chats), [id_]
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
    phase: Phase = "offered" if chat.reply else "stalled" if has_failed else "replying"
    chats[id_] = replace(chat, phase=phase, output=None, steps=())
    root = chats[0]
    if root.reply and exchange.is_investigation:
        # A step that was chosen for a result goes when that result is reopened.
        begun = len(root.steps)
        plan = tuple(step for n, step in enumerate(root.plan) if n < begun or not step.was_added)
        chats[0] = replace(root, reply=replace(root.reply, plan=plan))
    directions = tuple(said for said in exchange.directions if said[0] < id_)
    kept = [shared for shared in state.views if shared.exchange != place or shared.chat < id_]
    kept += SharedView.drafts_of(chat.reply, place, id_) if chat.reply else ()
    exchange = replace(exchange, chats=tuple(chats), stack=tuple(path), directions=directions)
    exchange = replace(exchange, answer=None, endorsed=False, memory_note="")
    return replace(state, exchanges=(*state.exchanges[:-1], exchange), views=tuple(kept))


def change_views(state: State, changes: Mapping[str, View | None]) -> State:
    """Replies name their views to models, so they change too."""

    names = {old: view.name for old, view in changes.items() if view}

    def in_reply(reply: Reply | None) -> Reply | None:
        if reply and reply.conclusion:
            exhibits = tuple(filter(None, map(in_reply, reply.exhibits)))
            reply = replace(reply, conclusion=reply.conclusion.renamed(names), exhibits=exhibits)
        if reply is None or not any(view.name in changes for view in reply.views):
            return reply
        views = tuple(filter(None, (changes.get(view.name, view) for view in reply.views)))
        if not (reply.sql and views) or reply.sql == views[0].sql:
            return replace(reply, views=views)
        # A correction was written for the query as it was.
        findings = tuple(replace(finding, fix="", effect="") for finding in reply.findings)
        return replace(reply, views=views, sql=views[0].sql, findings=findings)

    def in_chat(chat: Chat) -> Chat:
        *earlier, last = chat.messages
        messages = (*earlier, replace(last, reply=in_reply(last.reply)))
        reply = in_reply(chat.reply)
        last_sql = reply.sql if reply and reply.sql else chat.last_sql
        return replace(
            chat, messages=messages, reply=reply, output=in_reply(chat.output), last_sql=last_sql
        )

    def in_exchange(exchange: Exchange) -> Exchange:
        return replace(exchange, chats=tuple(map(in_chat, exchange.chats)))

    touched = {shared.exchange for shared in state.views if shared.view.name in changes}
    views = tuple(
        replace(shared, view=view, origin=in_reply(shared.origin) or shared.origin)
        for shared in state.views
        if (view := changes.get(shared.view.name, shared.view))
    )
    exchanges = (in_exchange(e) if n in touched else e for n, e in enumerate(state.exchanges))
    return replace(state, exchanges=tuple(exchanges), views=views)
