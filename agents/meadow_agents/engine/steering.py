"""Check whether a command is possible now, and turn those that steer a step into events."""

from collections.abc import Iterator

from meadow_agents import events
from meadow_agents.engine.commands import (
    Ask,
    Back,
    Choose,
    Command,
    Draw,
    Drop,
    Edit,
    Order,
    Rename,
    Reword,
    Say,
    Steer,
    TryEdit,
)
from meadow_agents.engine.policy import Policy
from meadow_agents.events import Event
from meadow_agents.state.fold import fold
from meadow_agents.state.messages import Labels, Message, Reply
from meadow_agents.state.state import Chat, State
from meadow_data import MeadowError, limits

_STEERABLE = ("plan", "step", "answer", "failure")


def rejection_reason(command: Command, state: State) -> str | None:
    """Return a message that says why the command is not possible now, or None if it is."""
    chat = state.active
    is_waiting = state.need in _STEERABLE
    match command:
        case TryEdit(tried):
            return rejection_reason(tried, state)
        case Ask(text) | Say(text) | Steer(text) if not text.strip():
            return "The question is empty. Say what you would like to know."
        case Edit(text) | Reword(text) if not text.strip():
            return "The text is empty. To leave the step out, skip it."
        case Ask(text) | Say(text) | Edit(text) | Reword(text) | Steer(text) if (
            len(text) > limits.QUESTION_CHARS
        ):
            return (
                f"That is {len(text):,} characters, and the limit is {limits.QUESTION_CHARS:,}. "
                "Shorten it. Data can go in a file, to be opened as a source."
            )
        case Choose(number) if not 1 <= number <= len(state.readings):
            return f"There is no reading {number} to choose."
        case Back(label, then):
            step = _step_to_reopen(label, state)
            if step is None:
                target = f"step {label}" if label else "earlier step"
                return f"There is no {target} to go back to."
            done = (reply for chat, reply in state.current.finished_steps() if chat.id <= step.id)
            if any(reply.result and not reply.views for reply in done):
                return "A view of this question has been dropped. Ask it again."
            return rejection_reason(then, fold(state, events.WentBack(step.id))) if then else None
        case Order.ENOUGH | Steer() if chat is None or not state.current.is_investigation:
            return "No investigation is under way. An open question, such as why, starts one."
        case Order.ENOUGH if not (state.need in ("step", "answer") or _has_results(state)):
            return "Nothing has been found yet. End the question instead."
        case Order.TAKE_OVER | Order.SKIP | Edit() | Reword() if chat is None or not is_waiting:
            return "No step is waiting. Choose one in the Plan pane, or go back to it."
        case Order.SKIP | Edit() if chat and chat.kind != "step" and not state.current.is_problem:
            return (
                "That works on a step, and not on the whole plan. Choose a step in the Plan pane."
            )
        case Edit(is_python=False) if state.current.is_problem:
            return "A problem has no data for SQL to read."
        case Order.SKIP if not _has_results(state) and _is_last_step(state):
            return "Without this step there would be no answer. End the question instead."
        case Drop(name) | Rename(name) | Draw(name) if name.lower() not in {
            s.view.name for s in state.views
        }:
            return f"There is no view {name}."
        case Drop(name) if chat and _is_in_use(name.lower(), state):
            return f"The open question is using {name}. Approve or end it first."
    return None


def require_possible(command: Command, state: State) -> None:
    """Raise `MeadowError`, with the reason, if the command is not possible now."""
    if reason := rejection_reason(command, state):
        raise MeadowError(reason)


def steer(command: Command, state: State, user: str, policy: Policy) -> Iterator[Event]:
    """Yield the events of a command that steers a step, such as Back, Edit or Skip.

    The command must be possible. The caller applies each event before it takes the next.
    """
    match command:
        case Back(label) if step := _step_to_reopen(label, state):
            if step is not state.active:
                yield events.WentBack(step.id)
        case Choose(number):
            reply = state.readings[number - 1].reply.assessed(readings=state.readings)
            reply = policy.once_chosen(reply)
            yield events.Instructed(Message("order", user, f"Take this reading: {reply.shown}"))
            yield events.Replied(reply)
            yield events.Settled(reply)
        case Edit(text, is_python):
            order = Message("order", user, "Run this version.")
            yield events.Edited(order, _user_reply(text, is_python, state))
        case Reword(text):
            yield events.Reworded(Message("feedback", user, text))
        case Steer(text) if state.at_last_step:
            yield events.Instructed(Message("feedback", user, text))
        case Steer(text):
            yield from _redirect(Message("feedback", user, text), state)
        case Order.ENOUGH if state.need != "answer":
            yield from _redirect(Message("order", user, "Enough. Conclude now."), state)
        case Order.SKIP:
            yield events.Skipped()
        case Order.TAKE_OVER:
            yield events.SageCalled(Message("order", user, policy.takeover_order))


def _redirect(direction: Message, state: State) -> Iterator[Event]:
    """Record the user's direction to an investigation, and move past the waiting step."""
    yield events.Steered(direction)
    if state.need in ("plan", "step"):
        yield events.Approved(direction.sender, in_person=True)
    elif state.at_last_step:
        yield events.Retried(past_cache=False)
    else:
        yield events.Skipped()


def _has_results(state: State) -> bool:
    return any(state.current.finished_steps())


def _user_reply(text: str, is_python: bool, state: State) -> Reply:
    """Wrap the user's code as a reply that keeps the name of the step's view."""
    before = state.task_chat.reply
    name = before.views[0].name if before and before.views else ""
    if is_python:
        return Reply(f"```python\n{text}\n```\nView: {name}", code=text, tier="user")
    return Reply(
        f"```sql\n{text}\n```", sql=text.strip(), tier="user", labels=Labels(view_name=name)
    )


def _step_to_reopen(label: str | None, state: State) -> Chat | None:
    if not state.exchanges or (state.active and state.need is None):
        return None
    root = state.current.chats[0]
    steps = list(state.current.steps_in_force())
    if label is None:
        earlier = [step for step in steps if step is not state.active and not step.steps]
        has_plan = len(root.plan) > 1 and root is not state.active
        if earlier:
            return earlier[-1]
        return root if has_plan else None
    step = next((chat for chat in (root, *steps) if chat.label == label), None)
    while step and _has_hidden_plan(step):
        step = state.current.chats[step.steps[0]]
    return step


def _has_hidden_plan(chat: Chat) -> bool:
    """Return whether the chat began a plan of one step, which the user was never shown."""
    if len(chat.plan) != 1 or not chat.steps:
        return False
    return not (chat.reply and chat.reply.request.needs_approval)


def _is_last_step(state: State) -> bool:
    return not any(chat.has_steps_left for chat in state.open_chats[:-1])


def _is_in_use(name: str, state: State) -> bool:
    """Return whether the current question made this view, or one that is built on it."""
    affected = {name}
    for shared in state.views:
        if affected.intersection(shared.view.reads):
            affected.add(shared.view.name)
    current = len(state.exchanges) - 1
    return any(
        shared.exchange == current and shared.view.name in affected for shared in state.views
    )
