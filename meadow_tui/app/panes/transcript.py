"""Turn the conversation's state into the list of entries that the chat shows, in order."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from meadow_agents.builtin.investigation.concluder import CONCLUDING
from meadow_agents.builtin.policy import Escalation
from meadow_agents.state.messages import Message, Reply
from meadow_agents.state.state import Chat, Exchange
from meadow_data import Result
from meadow_tui.app.scene import Scene, children, is_only_step

_IN_PLAIN_WORDS = {
    Escalation.takeover_order: "Let the larger model try.",
    CONCLUDING.instruction: "Weigh up what was found.",
}


@dataclass(frozen=True)
class UserText:
    """The user's question or feedback."""

    text: str
    is_question: bool = True


@dataclass(frozen=True)
class StepBegan:
    label: str
    instruction: str


@dataclass(frozen=True)
class Replied:
    """An agent's reply. `is_answer` is true unless it belongs to an intermediate step."""

    reply: Reply
    is_answer: bool
    evidence: Mapping[str, Reply] = field(compare=False)
    """The replies whose results it may cite, by the names of their views."""
    told: frozenset[str] = field(default=frozenset(), compare=False)
    """The warnings that earlier replies have shown."""


@dataclass(frozen=True)
class Checking:
    """A query's rows, shown while its checks are still running."""

    result: Result


@dataclass(frozen=True)
class Failed:
    """An error, with the query that was tried last if there is one to show."""

    error: str
    sql: str | None


@dataclass(frozen=True)
class Ended:
    """The question was ended before it had an answer."""

    pass


@dataclass(frozen=True)
class Remarked:
    """A note from the app, such as that a step was skipped."""

    text: str


Entry = UserText | StepBegan | Replied | Checking | Failed | Ended | Remarked


def transcript(scene: Scene, questions: int) -> list[Entry]:
    """Return the entries of the selected step, or else of the last `questions` questions."""
    if scene.chosen:
        exchange = scene.state.exchanges[scene.chosen.exchange]
        chat = exchange.chats[scene.chosen.chat]
        return list(_entries(exchange, chat, _is_last(exchange, scene)))
    recent = scene.state.exchanges[-questions:]
    entries = (entry for one in recent for entry in _entries(one, one.chats[0], True))
    return [*_with_what_was_told(entries)]


def _with_what_was_told(entries: Iterable[Entry]) -> Iterator[Entry]:
    told: frozenset[str] = frozenset()
    for entry in entries:
        if isinstance(entry, Replied):
            entry = replace(entry, told=told)
            told |= {finding.message for finding in entry.reply.warnings}
        yield entry


def _is_last(exchange: Exchange, scene: Scene) -> bool:
    """Return whether the selected chat is the last step of its plan, at every level."""
    chat = exchange.chats[scene.chosen.chat if scene.chosen else 0]
    while chat.parent is not None:
        planner = exchange.chats[chat.parent]
        if not _ends_plan(planner, chat):
            return False
        chat = planner
    return True


def _ends_plan(planner: Chat, step: Chat) -> bool:
    return not planner.has_steps_left and planner.steps[-1:] == (step.id,)


def _entries(exchange: Exchange, chat: Chat, is_last: bool) -> Iterator[Entry]:
    """Yield the entries of a chat, with those of its steps where they were opened."""
    child_chats = children(exchange, chat)
    for number, message in enumerate(chat.messages, 1):
        following = [child for child in child_chats if child.after == number]
        if entry := _entry(exchange, chat, message, is_last):
            yield entry
        for step in following:
            # A step that was retried from the plan has nothing left to show.
            if step.phase == "stale":
                yield Remarked(
                    f"○ Step {step.label} is out of date, since you went back to an earlier one."
                )
            elif step.kind == "step" and (len(step.messages) > 1 or step.id in chat.steps):
                yield from _entries(exchange, step, is_last and _ends_plan(chat, step))
    is_being_checked = chat.phase == "checking" and chat.id == exchange.stack[-1]
    if is_being_checked and chat.reply and chat.reply.result:
        yield Checking(chat.reply.result)
    yield from (
        UserText(direction.text, False)
        for chat_id, direction in exchange.directions
        if chat_id == chat.id
    )
    if chat.parent is None and chat.phase == "dropped" and not _any_failed(exchange):
        yield Ended()
    if chat.phase == "skipped":
        yield Remarked(f"○ You skipped step {chat.label}.")
    if chat.parent is None and exchange.memory_note:
        yield Remarked(exchange.memory_note)


def _any_failed(exchange: Exchange) -> bool:
    return any(chat.phase == "failed" and chat.kind != "branch" for chat in exchange.chats)


def _is_shown(reply: Reply) -> bool:
    """Return False for a request to plan again, or a one-step plan that needs no approval."""
    if reply.request.replan:
        return False
    return len(reply.plan) != 1 or reply.request.needs_approval


def _entry(exchange: Exchange, chat: Chat, message: Message, is_last: bool) -> Entry | None:
    """Return the entry for one message, or None if the chat does not show it."""
    reply = message.reply
    match message.kind:
        case "task" if chat.parent is None:
            return UserText(message.text)
        case "task" if not is_only_step(exchange, chat):
            return StepBegan(chat.label, _IN_PLAIN_WORDS.get(message.text, message.text))
        case "feedback" | "order" if message.sender == chat.supervisor:
            return UserText(_IN_PLAIN_WORDS.get(message.text, message.text), is_question=False)
        case "reply" if reply and _is_shown(reply):
            steps = [*(output for _, output in exchange.finished_steps()), reply]
            citable = (cited for step in steps for cited in step.with_exhibits)
            evidence = {cited.views[0].name: cited for cited in citable if cited.views}
            return Replied(reply, is_last, evidence)
        case "failure":
            return Failed(message.text, chat.last_sql if message is chat.messages[-1] else None)
    return None
