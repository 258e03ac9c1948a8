"""Ask a database questions, and add agents and executors of your own."""

from typing import TYPE_CHECKING

from meadow_data.support.lazy import lazy_exports

if TYPE_CHECKING:
    from meadow_agents.builtin.agents.planner import Planner
    from meadow_agents.builtin.escalation.critic import Critic
    from meadow_agents.conversation import Conversation
    from meadow_agents.engine.base import Agent, Executor, UserAgent, Verdict
    from meadow_agents.engine.turn import Turn
    from meadow_agents.llm.model import Model
    from meadow_agents.state.answer import Answer
    from meadow_agents.state.messages import Reply, Step

__all__ = [
    "Agent",
    "Answer",
    "Conversation",
    "Critic",
    "Executor",
    "Model",
    "Planner",
    "Reply",
    "Step",
    "Turn",
    "UserAgent",
    "Verdict",
]

_MODULES = {
    "builtin.agents.planner": "Planner",
    "builtin.escalation.critic": "Critic",
    "conversation": "Conversation",
    "engine.base": "Agent Executor UserAgent Verdict",
    "engine.turn": "Turn",
    "llm.model": "Model",
    "state.answer": "Answer",
    "state.messages": "Reply Step",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _MODULES)
