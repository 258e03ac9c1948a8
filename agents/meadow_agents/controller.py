"""The one loop: read the state, make the next move, yield what happened. It calls no model."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from meadow_agents import events
from meadow_agents.answer import Answer
from meadow_agents.commands import Ask, Command, Order, Say, parse_command
from meadow_agents.events import Event
from meadow_agents.fold import fold
from meadow_agents.llm.client import Meter
from meadow_agents.llm.errors import ModelSetupError
from meadow_agents.llm.secrets import redact
from meadow_agents.messages import Message, Reply
from meadow_agents.outcome import answer_so_far, with_inherited_doubts
from meadow_agents.progress import Progress
from meadow_agents.roles import Agent, Executor, UserAgent, Verdict
from meadow_agents.state import Chat, State
from meadow_agents.turn import Resources, Turn
from meadow_data import Cancelled, MeadowError, SourceError

# Far above real use: it stops agents that hand work back and forth without calling a model.
_MAX_MOVES = 2_000
_NO_ANSWER_GIVEN = "I cannot say. Take the most likely reading, and state it as an assumption."


class Controller:
    def __init__(self, planner: Agent, resources: Resources) -> None:
        self.state = State()
        self._planner = planner
        self._resources = resources
        self._index_by: float | None = None

    def apply(self, event: Event) -> Event:
        """Fold the event into the state, and bring the workspace's views into line."""
        before, self.state = self.state, fold(self.state, event)
        if isinstance(event, events.Asked) and self._resources.index_wait is not None:
            self._index_by = time.monotonic() + self._resources.index_wait
        if self.state.views != before.views:
            views = self._resources.workspace.views
            remaining = {shared.view.name for shared in self.state.views}
            for name in {shared.view.name for shared in before.views} - remaining:
                views.drop(name)
            for shared in self.state.views:
                views.put(shared.view)
        return event

    def run(
        self,
        command: Command,
        user: UserAgent,
        cancel: threading.Event,
        report: Callable[[Progress], None],
    ) -> Iterator[Event]:
        """Obey the command, then work until the question is finished or the user is needed."""
        yield from map(self.apply, self._obey(command, user))
        for _ in range(_MAX_MOVES):
            chat = self.state.active
            if chat is None:
                return
            need = self.state.need
            if need is None:
                meter = Meter(self.state.current.usage, cancel, report)
                yield from map(self.apply, self._move(chat, meter))
                continue
            said = user.respond(chat.reply) if chat.reply and not cancel.is_set() else None
            if said is None:
                yield self.apply(events.InputNeeded(need))
                return
            yield from map(self.apply, self._obey(parse_command(said), user))
        if self.state.active:
            yield self.apply(events.Stalled("The agents went round in circles and were stopped."))
            yield self.apply(events.InputNeeded("failure"))

    def _obey(self, command: Command, user: UserAgent) -> Iterator[Event]:
        if self.state.active and self.state.need is None and command is not Order.CONTINUE:
            yield events.Stalled(str(Cancelled()))  # The last run was abandoned part way.
        need = self.state.need
        match command:
            case Ask(text):
                yield from self._wrap_up(user)
                yield events.Asked(text, user.name, self._planner.name)
            case Say(text) if need:
                yield events.Instructed(Message("feedback", user.name, text))
            case Say(text):
                yield events.Asked(text, user.name, self._planner.name)
            case Order.NEXT if need == "question":
                yield events.Instructed(Message("feedback", user.name, _NO_ANSWER_GIVEN))
            case Order.NEXT if need in ("plan", "step", "answer"):
                yield events.Approved(user.name)
            case Order.END if need:
                yield self._give_up()
            case Order.RETRY if need:
                yield events.Retried()
            case Order.RETRY if self.state.exchanges:
                question = self.state.current.question
                yield events.Asked(question, user.name, self._planner.name, again=True)

    def _wrap_up(self, user: UserAgent) -> Iterator[Event]:
        if self.state.need == "answer":
            yield events.Approved(user.name)
            while chat := self.state.active:
                yield self._proceed(chat)
        elif self.state.need:
            yield self._give_up()

    def _give_up(self) -> Event:
        if self.state.need == "failure":
            return self._finish()
        error = "The question was ended before it had an answer."
        return events.Finished(Answer("failed", error=error, usage=self.state.current.usage))

    def _finish(self) -> Event:
        return events.Finished(answer_so_far(self.state, self._resources.workspace))

    def _move(self, chat: Chat, meter: Meter) -> list[Event]:
        if chat.phase == "approved":
            return [self._proceed(chat)]
        if chat.phase == "offered":
            # A plan of one step needs no approval: the step itself will be shown.
            return [events.Approved(chat.handler) if chat.plan else events.HandedBack()]
        meter.skip_cache = self.state.current.skips_cache
        try:
            if meter.cancel.is_set():
                raise Cancelled
            with self._resources.workspace.session(meter.cancel, index_by=self._index_by):
                event = self._work(chat, Turn(self.state, self._resources, meter))
        except MeadowError as error:
            needs_setup = isinstance(error, (ModelSetupError, SourceError))
            event = events.Stalled(redact(str(error)), needs_setup)
        except Exception as error:
            crash = f"{type(error).__name__}: {error}"
            event = events.Stalled(redact(f"{chat.handler} or its executor crashed. {crash}"))
        return [*map(events.ModelCalled, meter.calls), event]

    def _proceed(self, chat: Chat) -> Event:
        if not chat.has_steps_left:
            return self._finish() if chat.parent is None else events.ChatClosed()
        step = chat.plan[len(chat.steps)]
        label = f"{chat.label}.{len(chat.steps) + 1}".lstrip(".")
        return events.StepOpened(label, step.agent, step.instruction)

    def _work(self, chat: Chat, turn: Turn) -> Event:
        agent, executors = self._handler()
        if chat.reply is None:
            reply = agent.generate_reply(turn)
            if not isinstance(reply, (str, Reply)):
                raise TypeError(f"generate_reply must return text or a Reply, not {reply!r}")
            return events.Replied(Reply(reply) if isinstance(reply, str) else reply)
        if chat.accepted < len(executors):
            executor = executors[chat.accepted]
            return self._enact(executor.review(chat.reply, turn), executor, chat, chat.reply)
        if chat.kind == "branch":
            return events.ChatClosed()
        return events.Offered(with_inherited_doubts(chat.reply, self.state))

    def _enact(self, verdict: Verdict, executor: Executor, chat: Chat, reply: Reply) -> Event:
        if verdict.kind == "accept":
            return events.Accepted(executor.name, verdict.reply or reply)
        if verdict.kind == "fail" or executor.max_retries == 0:
            return self._fail(verdict.reason)
        text = f"{verdict.reason}\n\n{verdict.advice}".strip()
        objection = Message("objection", executor.name, text)
        is_repair = chat.kind == "branch" and chat.handler == self.state.open_chats[-2].handler
        if executor.helper or not is_repair:
            handler = executor.helper.name if executor.helper else chat.handler
            return events.BranchOpened(objection, handler)
        if sum(m.sender == executor.name for m in chat.messages) < executor.max_retries:
            return events.Instructed(objection)
        attempts = 1 + sum(message.kind == "reply" for message in chat.messages)
        return self._fail(f"Gave up after {attempts} attempts. {verdict.reason}")

    def _fail(self, reason: str) -> Event:
        # Otherwise asking again would replay the same failure from the cache.
        for call in self.state.current.calls:
            self._resources.client.forget(call)
        return events.Stalled(redact(reason))

    def _handler(self) -> tuple[Agent, Sequence[Executor]]:
        """The active chat's agent, and the executors that its replies must pass."""
        agent, executors = self._planner, self._planner.executors
        chats = self.state.open_chats
        for parent, chat in pairwise(chats):
            if chat.kind == "step":
                agent = {member.name: member for member in agent.agents}[chat.handler]
                executors = agent.executors
            elif helper := executors[parent.accepted].helper:
                agent, executors = helper, helper.executors
            else:
                # A repair must satisfy the objector and all before it. The rest follow.
                executors = executors[: parent.accepted + 1]
        return agent, executors
