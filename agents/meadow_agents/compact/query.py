"""Asking a small model for a query. Each further try is worded differently from the last."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from meadow_agents.attempts import told
from meadow_agents.briefing import as_prompt, views_in_force
from meadow_agents.follow_ups import leans_on_context
from meadow_agents.llm.errors import ReplyTooLong
from meadow_agents.llm.model import Prompt, PromptPart, ReplyShape
from meadow_agents.memory.examples import alike_entries
from meadow_agents.messages import Message
from meadow_agents.prefix import compact_prefix, stored_values
from meadow_agents.state import Exchange
from meadow_agents.turn import Turn
from meadow_data.context.outline import Outline
from meadow_data.display import shorten

FENCE_END = "\n```\n"
RAN_ON = "```\n(The reply ran on without end, and was stopped.)\n```"

_QUERY_TOKENS = 320
_EXAMPLES = 2
_EXAMPLE_CHARS = 700
_EARLIER_QUESTIONS = 2
_VIEWS = 6
# Shown its failed query, a small model copies it. So it is told the fault, and starts afresh.
_APPROACHES = (
    ("", "SELECT"),
    ("First name the tables and columns that it needs, in one line.", "-- Needs:"),
    ("Use no aliases: write table.column in full. Keep it simple.", "SELECT"),
)


def ask_for_query(turn: Turn) -> str:
    faults = _faults(turn)
    number = turn.meter.sample + len(faults)
    advice, start = _APPROACHES[number % len(_APPROACHES)]
    if turn.rival and turn.rival.warnings:
        faults.append(told(turn.rival.warnings[:1], turn.private))
    remarks = [f"Another try went wrong: {shorten(fault, 400)}" for fault in faults[-1:]]

    def build(limit: int) -> Prompt:
        outline = turn.outline(limit)
        parts = [*_examples(turn), *_earlier(turn, outline), *_request(turn, outline)]
        parts += [PromptPart("user", text) for text in (*remarks, advice) if text]
        return as_prompt([compact_prefix(turn.resources, outline)], parts)

    # Once the wordings are used up, only sampling gives another reply.
    meter = replace(turn.meter, sample=number if number >= len(_APPROACHES) else 0)
    shape = ReplyShape(f"```sql\n{start}", FENCE_END, _QUERY_TOKENS)
    try:
        return turn.send_fitting(build, turn.role, shape, meter)
    except ReplyTooLong:
        return RAN_ON


def _faults(turn: Turn) -> list[str]:
    """What executors have objected to since the analyst last spoke."""
    branches = [chat for chat in turn.state.open_chats if chat.kind == "branch"]
    objections = [m for chat in branches for m in chat.messages if m.kind == "objection"]
    return [message.headline.removeprefix("The query failed: ") for message in objections]


def _examples(turn: Turn) -> Iterator[PromptPart]:
    entries = alike_entries(turn.question, turn.memory, turn.workspace) if turn.memory else ()
    for entry in islice((e for e in entries if len(e.sql) <= _EXAMPLE_CHARS), _EXAMPLES):
        yield from (PromptPart("user", f"Q: {entry.question}"), _query(entry.sql))


def _earlier(turn: Turn, outline: Outline) -> Iterator[PromptPart]:
    """Only for a follow-up, since a small model carries filters over into any question."""
    state, shown = turn.state, list[Exchange]()
    leans = leans_on_context(turn.question) or not outline.knows_subject
    for place in reversed(range(len(state.exchanges) - 1)):
        exchange = state.exchanges[place]
        if not leans or len(shown) == _EARLIER_QUESTIONS:
            break
        if place not in state.superseded and not exchange.is_problem and exchange.chats[0].output:
            shown.insert(0, exchange)
            leans = leans_on_context(exchange.question)
    for exchange in shown:
        if (output := exchange.chats[0].output) and output.views:
            said = [exchange.question, *(message.text for _, message in exchange.feedback)]
            yield PromptPart("user", f"Q: {shorten(' '.join(said), 1_000)}")
            whole = f"SELECT * FROM {output.views[0].name}"
            yield _query(output.sql if output.sql and len(output.sql) <= 2_000 else whole)


def _request(turn: Turn, outline: Outline) -> Iterator[PromptPart]:
    state, chat = turn.state, turn.state.task_chat
    lines = [*_views(turn), f"Q: {turn.task}", *stored_values(outline)]
    lines += [f"The analyst adds: {m.text}" for c, m in state.current.feedback if c is not chat]
    yield PromptPart("user", "\n".join(lines))
    for message in chat.messages[1:]:
        yield from _said(message)


def _said(message: Message) -> Iterator[PromptPart]:
    if message.reply and message.reply.sql:
        yield _query(message.reply.sql)
    elif message.kind in ("feedback", "order"):
        yield PromptPart("user", f"{message.text}\nWrite the whole query again.")


def _views(turn: Turn) -> list[str]:
    """Those of this question's steps, and those that the task names."""
    current, words = len(turn.state.exchanges) - 1, turn.task.lower()
    views = [
        shared.view
        for shared in views_in_force(turn.state)
        if shared.exchange == current or shared.view.name in words
    ]
    columns = {v.name: ", ".join(map(turn.workspace.quote, v.columns)) for v in views[-_VIEWS:]}
    return [f"CREATE VIEW {name} ({shorten(listed, 400)});" for name, listed in columns.items()]


def _query(sql: str) -> PromptPart:
    return PromptPart("assistant", f"```sql\n{sql}\n```")
