"""The main loop: read the state, make the next move, and yield its events. It calls no model."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from meadow_agents import events
from meadow_agents.engine.base import Agent, UserAgent
from meadow_agents.engine.commands import (
    SOURCE_COMMANDS,
    Ask,
    Back,
    Choose,
    Close,
    Command,
    Draw,
    Drop,
    Edit,
    Open,
    Order,
    Prepared,
    Rename,
    Reword,
    Say,
    Settle,
    Solve,
    Steer,
    TryEdit,
    parse_command,
    says_enough,
)
from meadow_agents.engine.moves import Move
from meadow_agents.engine.policy import Policy
from meadow_agents.engine.sources import change_sources
from meadow_agents.engine.steering import rejection_reason, steer
from meadow_agents.events import Event
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import Usage
from meadow_agents.llm.progress import Progress
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.answer import Answer
from meadow_agents.state.fold import fold
from meadow_agents.state.messages import Message, Reply
from meadow_agents.state.outcome import answer_so_far, with_usage
from meadow_agents.state.state import Chat, State
from meadow_data import Cancelled, MeadowError

# Far above real use: it stops agents that hand work back and forth without calling a model.
_MAX_MOVES = 2_000
_CARRY_ON = (Order.CONTINUE, Order.RESUME)
_NO_ANSWER_GIVEN = "I cannot say. Take the most likely reading, and state it as an assumption."


class EditFailed(MeadowError):
    """The user's own code did not run, and nothing has changed."""

    def __init__(self, stall: events.Stalled) -> None:
        super().__init__(stall.error)
        self.suggestion = stall.suggestion


class Controller:
    """Holds a conversation's state, and turns commands into the events that change it."""

    def __init__(self, planner: Agent, solver: Agent, policy: Policy, resources: Resources) -> None:
        self.state = State()
        self._planner = planner
        self._solver = solver
        self._policy = policy
        self._resources = resources
        self._owner = object()
        self._index_by: float | None = None

    def apply(self, event: Event) -> Event:
        """Apply the event to the state, update the workspace's views, and return the event."""
        self._set_state(fold(self.state, event))
        if isinstance(event, events.Asked) and self._resources.index_wait is not None:
            self._index_by = time.monotonic() + self._resources.index_wait
        return event

    def _set_state(self, state: State) -> None:
        before = self.state
        self.state = state
        if state.views is not before.views:
            self._resources.workspace.views.publish(self._owner, (s.view for s in state.views))

    def run(
        self,
        command: Command,
        user: UserAgent,
        cancel: threading.Event,
        report: Callable[[Progress], None],
    ) -> Iterator[Event]:
        """Obey the command, then work until the question is finished or the user is needed."""
        if isinstance(command, SOURCE_COMMANDS):
            yield self.apply(self._change_sources(command, cancel))
            return
        if isinstance(command, TryEdit):
            yield from self._roll_back_on_failure(self.run(command.command, user, cancel, report))
            return
        yield from map(self.apply, self._obey(command, user, in_person=True))
        # Auto-advance would at once undo what the user has just stopped to look at.
        only_goes_back = isinstance(command, Back) and not command.then
        pauses = isinstance(command, (Rename, Drop, Draw)) or only_goes_back
        for _ in range(_MAX_MOVES):
            chat = self.state.active
            if chat is None:
                return
            need = self.state.need
            if need is None:
                for event in map(self.apply, self._move(chat, cancel, report)):
                    yield event
                    if self._is_a_dead_end(event) and user.auto_advance:
                        yield self.apply(events.Skipped())
                    elif isinstance(event, events.Offered) and self.state.need == "answer":
                        yield from map(self.apply, self._attempt(Move.finish, cancel, report))
                continue
            response: str | None = None
            if chat.reply and not (pauses or cancel.is_set()):
                response = user.respond(chat.reply)
            if response is None:
                yield self.apply(events.InputNeeded(need))
                return
            yield from map(self.apply, self._obey(parse_command(response), user, in_person=False))
        if self.state.active:
            yield self.apply(
                events.Stalled(
                    "The model kept repeating itself, and was stopped. Ask again in other words."
                )
            )
            yield self.apply(events.InputNeeded("failure"))

    def _roll_back_on_failure(self, work: Iterator[Event]) -> Iterator[Event]:
        """Buffer the events until there is a result. On failure, undo and raise `EditFailed`."""
        before = self.state
        held: list[Event] = []
        for event in work:
            if isinstance(event, events.Stalled):
                self._set_state(before)
                raise EditFailed(event)
            held.append(event)
            if isinstance(event, events.Offered) and not event.reply.plan:
                break
        yield from held
        yield from work

    def _is_a_dead_end(self, event: Event) -> bool:
        """Return whether an investigation gave up on a step that is not its last.

        Such a step can be skipped, so that what the other steps found is not lost.
        """
        gave_up = isinstance(event, events.Stalled) and event.gave_up
        return gave_up and self.state.current.is_investigation and not self.state.at_last_step

    def _obey(self, command: Command, user: UserAgent, in_person: bool) -> Iterator[Event]:
        """Yield the events that the command causes directly, or none if it is not possible."""
        if self.state.active and self.state.need is None and command not in _CARRY_ON:
            yield events.Stalled(str(Cancelled()))  # The last run was abandoned part way.
        if rejection_reason(command, self.state):
            return
        need = self.state.need
        match command:
            case Ask(text):
                yield from self._end_open_question(user)
                yield self._ask(text, user, isinstance(command, Solve))
                if isinstance(command, Prepared):
                    yield events.Replied(Reply(command.step.details, plan=(command.step,)))
            case Say(text) if says_enough(text) and not rejection_reason(Order.ENOUGH, self.state):
                yield from steer(Order.ENOUGH, self.state, user.name, self._policy)
            case Say(text) if need:
                yield events.Instructed(Message("feedback", user.name, text))
            case Say(text):
                yield self._ask(text, user, is_problem=False)
            case Reword(text) if self._is_the_whole_question():
                yield self._give_up()
                yield self._ask(text, user, self.state.current.is_problem)
            case Rename(old, new):
                changed = self._resources.workspace.queries.renamed_views(old, new)
                yield events.ViewsChanged(tuple(changed.items()))
            case Draw(name, chart_spec):
                yield events.Charted(name.lower(), chart_spec)
            case Drop(name):
                dropped = self._resources.workspace.views.dependents(name)
                yield events.ViewsChanged(tuple((view, None) for view in dropped))
            case Back(_, then):
                yield from steer(command, self.state, user.name, self._policy)
                if then:
                    yield from self._obey(then, user, in_person)
            case (
                Choose() | Edit() | Reword() | Steer() | Order.SKIP | Order.TAKE_OVER | Order.ENOUGH
            ):
                yield from steer(command, self.state, user.name, self._policy)
            case Order.RESUME if need == "failure":
                yield events.Retried(past_cache=False)
            case Order.NEXT if need == "question":
                yield events.Instructed(Message("feedback", user.name, _NO_ANSWER_GIVEN))
            case Order.NEXT if need in ("plan", "step", "answer"):
                yield events.Approved(user.name, in_person)
            case Order.END if need:
                yield self._give_up()
            case Order.RETRY if need:
                yield events.Retried()
            case Order.RETRY if self.state.exchanges:
                last = self.state.current
                yield replace(self._ask(last.question, user, last.is_problem), again=True)

    def _change_sources(self, command: Command, cancel: threading.Event) -> Event:
        """Change the sources and return the event. If `SourceError` is raised, nothing changed."""
        workspace = self._resources.workspace
        with workspace.session(cancel):
            match command:
                case Open(sources):
                    opened = workspace.opened.with_added(sources)
                case Close(source):
                    opened = workspace.opened.without(source)
                case Settle(settled):
                    opened = workspace.opened.with_settled(settled)
                case _:
                    opened = workspace.opened
            return change_sources(workspace, opened, self.state)

    def _ask(self, question: str, user: UserAgent, is_problem: bool) -> events.Asked:
        is_problem = is_problem or not self._resources.workspace.source
        handler = self._solver if is_problem else self._planner
        rules: tuple[str, ...] = ()
        with suppress(MeadowError):  # The first move reports a memory file that cannot be read.
            rules = self._resources.rules
        return events.Asked(question, user.name, handler.name, is_problem=is_problem, rules=rules)

    def _is_the_whole_question(self) -> bool:
        chat = self.state.task_chat
        return chat.parent is None or chat.messages[0].text == self.state.current.question

    def _end_open_question(self, user: UserAgent) -> Iterator[Event]:
        """End the open question: approve its answer if one is waiting, or else give it up."""
        if self.state.need == "answer":
            yield events.Approved(user.name)
            while chat := self.state.active:
                yield from self._proceed(chat)
        elif self.state.need:
            yield self._give_up()

    def _give_up(self) -> Event:
        if self.state.need == "failure":
            return self._finish()
        error = "The question was ended before it had an answer."
        return events.Finished(with_usage(Answer("failed", error=error), self.state))

    def _finish(self) -> Event:
        return events.Finished(answer_so_far(self.state, self._resources.workspace))

    def _move(
        self, chat: Chat, cancel: threading.Event, report: Callable[[Progress], None]
    ) -> list[Event]:
        if chat.phase == "approved":
            return self._proceed(chat)
        if chat.phase == "offered":
            # A plan of one step needs no approval: the step itself will be shown.
            return [events.Approved(chat.handler) if chat.plan else events.HandedBack()]
        return self._attempt(Move.make, cancel, report)

    def _attempt(
        self,
        work: Callable[[Move, float | None], list[Event]],
        cancel: threading.Event,
        report: Callable[[Progress], None],
    ) -> list[Event]:
        """Do some work under the question's caps. Return its model calls, then its own events."""
        exchange = self.state.current
        options = self._resources.options
        cap = Usage(options.call_cap, known_cost=options.max_cost) + exchange.allowance
        meter = Meter(exchange.usage, cap, cancel, report, exchange.skips_cache)
        root = self._solver if exchange.is_problem else self._planner
        outcome = work(Move(self.state, root, self._policy, self._resources, meter), self._index_by)
        return [*map(events.ModelCalled, meter.calls), *outcome]

    def _proceed(self, chat: Chat) -> list[Event]:
        """Return the events after an approval: open the next step, close the chat, or finish."""
        if chat.has_steps_left:
            step = chat.plan[len(chat.steps)]
            label = f"{chat.label}.{len(chat.steps) + 1}".lstrip(".")
            return [events.StepOpened(label, step.agent, step.instruction)]
        if chat.parent is not None:
            return [events.ChatClosed()]
        exchange = self.state.current
        should_remember = exchange.endorsed and not exchange.memory_note
        note = self._policy.remember(self.state, self._resources) if should_remember else None
        if note:
            return [events.Remembered(note), self._finish()]
        return [self._finish()]
