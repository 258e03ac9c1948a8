"""One move in the innermost chat: its handler replies, or an executor reviews the reply."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from meadow_agents import events
from meadow_agents.builtin.agents.sql import TypedSql
from meadow_agents.builtin.escalation.attempts import best_attempt, best_standby, with_readings
from meadow_agents.builtin.executors.python import RunPython
from meadow_agents.engine.base import Agent, Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.events import Event
from meadow_agents.llm.errors import CapReached, ModelError, ModelSetupError
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import ROLES
from meadow_agents.llm.secrets import redact
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.fold import fold
from meadow_agents.state.messages import Message, Reply
from meadow_agents.state.outcome import with_inherited_doubts
from meadow_agents.state.state import Chat, Purpose, State
from meadow_data import Cancelled, MeadowError, SourceError

SAGE = "sage"
_FOR_OWN_PYTHON = (RunPython(),)


class Move:
    def __init__(self, state: State, root: Agent, resources: Resources, meter: Meter) -> None:
        self._state = state
        self._chat = state.open_chats[-1]
        self._resources = resources
        self._meter = meter
        self._turn = Turn(state, resources, meter, self._candidate)
        self._root = root
        self._agent, self._executors = _handler(state.open_chats, root)

    def make(self, index_by: float | None) -> list[Event]:
        try:
            if self._meter.cancel.is_set():
                raise Cancelled
            with self._resources.workspace.session(self._meter.cancel, index_by=index_by):
                return self._work()
        except ModelError as error:
            return [self._without_model(error)]
        except MeadowError as error:
            is_of_source = isinstance(error, SourceError)
            return [events.Stalled(redact(str(error)), is_of_source, may_pass=is_of_source)]
        except Exception as error:
            crash = f"{type(error).__name__}: {error}"
            return [
                events.Stalled(redact(f"{self._chat.handler} or its executor crashed. {crash}"))
            ]

    def _work(self) -> list[Event]:
        chat = self._chat
        if chat.reply is None:
            return [events.Replied(_reply_of(self._agent, self._turn, self._meter))]
        if chat.accepted < len(self._executors) and not chat.settled:
            executor = self._executors[chat.accepted]
            verdict = executor.review(chat.reply, self._turn)
            if verdict.kind != "accept" and chat.reply.tier == "user":
                return [events.Stalled(redact(verdict.reason))]  # No model repairs it unasked.
            if verdict.kind == "accept":
                return [events.Accepted(executor.name, verdict.reply or chat.reply)]
            if verdict.kind == "replace" and verdict.reply:
                objection = Message("objection", executor.name, verdict.reason)
                return [events.Replaced(objection, verdict.reply)]
            if not (executor.grades and verdict.reply) or chat.reply.grade:
                return [self._object(verdict, executor)]
            attempted = events.Attempted(verdict.reply)
            self._state = fold(self._state, attempted)
            return [attempted, self._object(verdict, executor)]
        if chat.kind == "branch":
            return [events.ChatClosed()]
        reply = with_readings(chat.reply, chat)
        return [events.Offered(with_inherited_doubts(reply, self._state))]

    def _object(self, verdict: Verdict, executor: Executor) -> Event:
        chat = self._chat
        objection = Message(
            "objection", executor.name, f"{verdict.reason}\n\n{verdict.advice}".strip()
        )
        if verdict.kind == "fail":
            # Swift's giving up does not settle it, once it has had an answer.
            tried = self._state.task_chat.attempts
            return (self._take_over(objection) if tried else None) or self._fail(verdict.reason)
        if verdict.kind == "escalate":
            return self._give_way(objection)
        objection_only = replace(objection, text=verdict.reason)
        if executor.max_retries == 0:
            return self._give_way(objection_only)
        purpose: Purpose = "rethink" if executor.grades else "repair"
        goes_on = chat.kind == "branch" and chat.purpose == purpose
        if executor.helper or not goes_on or chat.handler != self._state.open_chats[-2].handler:
            handler = executor.helper.name if executor.helper else chat.handler
            standby = verdict.reply if verdict.reply and verdict.reply.result else None
            return events.BranchOpened(objection, handler, purpose, standby)
        if sum(m.sender == executor.name for m in chat.messages) < executor.max_retries:
            return events.Instructed(objection)
        attempts = 1 + sum(message.kind == "reply" for message in chat.messages)
        gave_up = f"Gave up after {attempts} attempts. {verdict.reason}"
        return self._give_way(replace(objection, text=gave_up))

    def _give_way(self, why: Message) -> Event:
        """Sage takes over. After Sage, the best attempt stands; with none, the step has failed."""
        return self._take_over(why) or self._settle(why) or self._fail(why.text)

    def _take_over(self, why: Message) -> Event | None:
        chats = self._state.open_chats
        by_model = any(
            c.reply and c.reply.tier in ROLES for c in chats[chats.index(self._state.task_chat) :]
        )
        may_escalate = by_model and self._turn.can_escalate
        return events.BranchOpened(why, SAGE, "takeover") if may_escalate else None

    def _settle(self, why: Message) -> Event | None:
        task, chats = self._state.task_chat, self._state.open_chats
        if task.attempts:
            return events.Settled(best_attempt(task.attempts, why), why)
        standby = best_standby(self._state.current, task, why)
        names = [each.name for each in _handler(chats[: chats.index(task) + 1], self._root)[1]]
        if standby is None or standby[1] not in names:
            return None
        return events.FellBack(standby[0], names.index(standby[1]) + 1, why)

    def _without_model(self, error: ModelError) -> Event:
        why = Message("failure", self._chat.handler, redact(str(error)))
        may_go_on = self._state.task_chat.attempts and not isinstance(error, CapReached)
        handed = self._take_over(replace(why, kind="objection")) if may_go_on else None
        if event := handed or self._settle(why):
            return event
        before = [c.messages[0].headline for c in self._state.open_chats if c.purpose == "takeover"]
        said = "\nSage could not take over: ".join([*before, why.text])
        return events.Stalled(said, isinstance(error, ModelSetupError), may_pass=error.may_pass)

    def _fail(self, reason: str) -> Event:
        # Otherwise asking again would replay the same failure from the cache.
        for call in self._state.current.calls:
            self._resources.client.forget(call)
        return events.Stalled(redact(reason), gave_up=True)

    def _candidate(self, meter: Meter) -> Reply | None:
        """Another first reply, taken as far as this chat's has come, with no repairs."""
        chats = list(self._state.current.chats)
        chats[self._chat.id] = replace(self._chat, messages=self._chat.messages[:-1], reply=None)
        exchange = replace(self._state.current, chats=tuple(chats))
        state = replace(self._state, exchanges=(*self._state.exchanges[:-1], exchange))
        turn = Turn(state, self._resources, meter, self._candidate, rival=self._chat.reply)
        first = reply = _reply_of(self._agent, turn, meter)
        for executor in self._executors[: self._chat.accepted]:
            verdict = executor.review(reply, turn)
            if verdict.kind != "accept" and verdict.reply is None:
                return None
            reply = verdict.reply or reply
        return replace(reply, tier=first.tier)


def _reply_of(agent: Agent, turn: Turn, meter: Meter) -> Reply:
    given = agent.generate_reply(turn)
    if not isinstance(given, (str, Reply)):
        raise TypeError(f"generate_reply must return text or a Reply, not {given!r}")
    reply = Reply(given) if isinstance(given, str) else given
    return replace(reply, tier=reply.tier or (meter.calls[-1].role if meter.calls else None))


def _handler(chats: Sequence[Chat], root: Agent) -> tuple[Agent, Sequence[Executor]]:
    """The innermost chat's agent, and the executors that its replies must pass."""
    agent, executors = root, root.executors
    for parent, chat in pairwise(chats):
        if chat.kind == "step":
            agent = {member.name: member for member in agent.agents}[chat.handler]
            executors = agent.executors
        elif chat.purpose == "takeover":
            continue  # The same agent and executors, with Sage as their model.
        elif helper := executors[parent.accepted].helper:
            agent, executors = helper, helper.executors
        else:
            # A repair must satisfy the objector and all before it. The rest follow.
            executors = executors[: parent.accepted + 1]
    reply = chats[-1].reply
    if reply and reply.tier == "user":
        executors = _FOR_OWN_PYTHON if reply.code else TypedSql.executors
    return agent, executors
