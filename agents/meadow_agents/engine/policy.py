"""The hooks by which the controller handles objections, model errors and finished replies."""

from collections.abc import Sequence

from meadow_agents import events
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.events import Event
from meadow_agents.llm.errors import ModelError
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.messages import Reply
from meadow_agents.state.state import State


class Policy:
    """The base policy, which attempts no repairs.

    It is used as it is for the extra candidates in a vote. A conversation uses a subclass.
    """

    takeover_order = "Take this over."
    """What the agent is told when the user asks for a takeover."""

    def prepare(self, turn: Turn) -> list[Event]:
        """Do what must come before a question's first reply. Return no events once that is done."""
        return []

    def on_objection(self, turn: Turn, objector: Executor, verdict: Verdict) -> list[Event]:
        """Return the events that follow an objection: accept the fallback reply, or stall."""
        agent_reply = turn.state.open_chats[-1].reply
        # An executor's guess at another query is not the agent's, and so is no candidate.
        if verdict.reply and agent_reply and verdict.reply.sql == agent_reply.sql:
            return [events.Accepted(objector.name, verdict.reply)]
        return [events.Stalled(verdict.full_reason)]

    def on_model_error(self, turn: Turn, error: ModelError) -> Event:
        """Return the event that follows a failed model call. The base policy raises the error."""
        raise error

    def executors_for_edit(self, reply: Reply) -> Sequence[Executor]:
        """Return the executors that review code which the user wrote."""
        return ()

    def before_offer(self, reply: Reply, turn: Turn) -> Reply:
        """Return the reply as the supervisor should see it, once all executors have passed it."""
        return reply

    def after_answer(self, reply: Reply, turn: Turn) -> list[Event]:
        """Return the events that improve an answer while the user reads its rows."""
        return []

    def once_chosen(self, reply: Reply) -> Reply:
        """Return a candidate reply, updated for the fact that the user has chosen it."""
        return reply

    def remember(self, state: State, resources: Resources) -> str | None:
        """Save an answer that a person approved, and return a note for them, if any."""
        return None
