"""One move in the innermost chat: either its agent replies, or an executor reviews the reply."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

from meadow_agents import events
from meadow_agents.engine.base import Agent, Executor
from meadow_agents.engine.policy import Policy
from meadow_agents.engine.turn import Turn
from meadow_agents.events import Event
from meadow_agents.llm.errors import ModelError
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.secrets import redact
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.fold import fold
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import with_inherited_doubts
from meadow_agents.state.state import Chat, State
from meadow_data import Cancelled, MeadowError, SourceError


@dataclass(frozen=True)
class Move:
    state: State
    root: Agent
    policy: Policy
    resources: Resources
    meter: Meter

    def make(self, index_by: float | None) -> list[Event]:
        """Make the next move and return its events. Errors are returned as events too.

        `index_by` is the `time.monotonic()` deadline for waiting on the data's profile.
        """
        try:
            if self.meter.cancel.is_set():
                raise Cancelled
            with self.resources.workspace.session(self.meter.cancel, index_by=index_by):
                return self._work()
        except ModelError as error:
            return [self.policy.on_model_error(self._turn(), error)]
        except MeadowError as error:
            is_source_error = isinstance(error, SourceError)
            return [
                events.Stalled(redact(str(error)), is_source_error, is_transient=is_source_error)
            ]
        except Exception as error:
            crash = f"{self._chat.handler} or its executor crashed. {type(error).__name__}: {error}"
            return [events.Stalled(redact(crash))]

    def finish(self, index_by: float | None) -> list[Event]:
        """Add what may follow an answer's rows. If that fails, the answer stands as it is."""
        reply = self._chat.reply
        with (
            suppress(Exception),
            self.resources.workspace.session(self.meter.cancel, index_by=index_by),
        ):
            return self.policy.after_answer(reply, self._turn()) if reply else []
        return []

    @property
    def _chat(self) -> Chat:
        return self.state.open_chats[-1]

    def _work(self) -> list[Event]:
        chat = self._chat
        _, executors = self._agent_and_executors(self.state.open_chats)
        if chat.reply is None:
            is_first_move = chat.parent is None and len(chat.messages) == 1
            prepared = self.policy.prepare(self._turn()) if is_first_move else []
            return prepared or [self._reply()]
        if chat.accepted < len(executors) and not chat.settled:
            return self._review(chat.reply, executors[chat.accepted])
        if chat.kind == "branch":
            return [events.ChatClosed()]
        if chat.reply.request.next_step:
            return [events.PlanGrew(chat.reply.request.next_step)]
        reply = self.policy.before_offer(chat.reply, self._turn())
        return [events.Offered(with_inherited_doubts(reply, self.state))]

    def _reply(self) -> events.Replied:
        agent, _ = self._agent_and_executors(self.state.open_chats)
        calls = self.meter.calls
        generated = agent.generate_reply(replace(self._turn(), rival=self._chat.reply))
        if not isinstance(generated, (str, Reply)):
            raise TypeError(f"generate_reply must return text or a Reply, not {generated!r}")
        reply = Reply(generated) if isinstance(generated, str) else generated
        last_role = calls[-1].role if calls else None
        return events.Replied(replace(reply, tier=reply.tier or last_role))

    def _review(self, reply: Reply, executor: Executor) -> list[Event]:
        turn = self._turn()
        verdict = executor.review(reply, turn)
        if verdict.kind == "accept":
            return [events.Accepted(executor.name, verdict.reply or reply)]
        if reply.tier == "user":
            # A model never repairs the user's own code without being asked.
            return [events.Stalled(redact(verdict.full_reason), suggestion=verdict.suggestion)]
        if verdict.kind == "replace" and verdict.reply:
            return [events.Replaced(verdict.as_message(executor.name), verdict.reply)]
        return self.policy.on_objection(turn, executor, verdict)

    def _candidate(self, meter: Meter) -> Reply | None:
        """Generate another reply, and run it through the executors that the first has passed.

        No events are recorded. Return None if an executor rejects it.
        """
        move = replace(self, policy=Policy(), meter=meter)
        move = replace(move, state=fold(self.state, move._reply()))
        while move._chat.reply and move._chat.accepted < self._chat.accepted:
            move = replace(move, state=reduce(fold, move._work(), move.state))
        return move._chat.reply

    def _turn(self) -> Turn:
        chats = self.state.open_chats
        task_index = chats.index(self.state.task_chat)
        _, executors = self._agent_and_executors(chats[: task_index + 1])
        names = [executor.name for executor in executors]
        return Turn(self.state, self.resources, self.meter, names, self._candidate)

    def _agent_and_executors(self, chats: Sequence[Chat]) -> tuple[Agent, Sequence[Executor]]:
        """Return the innermost chat's agent, and the executors that its replies must pass."""
        agent = self.root
        executors = self.root.executors
        for parent, chat in pairwise(chats):
            if chat.kind == "step":
                agent = {member.name: member for member in agent.agents}[chat.handler]
                executors = agent.executors
            elif chat.purpose == "takeover":
                continue  # The same agent and executors, with another model.
            elif helper := executors[parent.accepted].helper:
                agent = helper
                executors = helper.executors
            else:
                # A repair must satisfy the objector and all before it. The rest follow.
                executors = executors[: parent.accepted + 1]
        reply = chats[-1].reply
        if reply and reply.tier == "user":
            executors = self.policy.executors_for_edit(reply)
        return agent, executors
