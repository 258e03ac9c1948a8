"""Ask a database questions, and add agents and executors of your own."""

from typing import TYPE_CHECKING

from meadow_data.support.lazy import lazy_exports

if TYPE_CHECKING:
    from meadow_agents.agents.planner import Planner
    from meadow_agents.answer import Answer
    from meadow_agents.conversation import Conversation
    from meadow_agents.executors.critic import Critic
    from meadow_agents.llm.model import Model
    from meadow_agents.messages import Reply, Step
    from meadow_agents.roles import Agent, Executor, UserAgent, Verdict
    from meadow_agents.turn import Turn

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
    "Agent": "roles",
    "Answer": "answer",
    "Conversation": "conversation",
    "Critic": "executors.critic",
    "Executor": "roles",
    "Model": "llm.model",
    "Planner": "agents.planner",
    "Reply": "messages",
    "Step": "messages",
    "Turn": "turn",
    "UserAgent": "roles",
    "Verdict": "roles",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _MODULES)
