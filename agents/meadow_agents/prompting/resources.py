"""What stays the same for a whole conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from meadow_agents.llm.client import Client
from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.style import is_small
from meadow_agents.memory.examples import WorkedExample
from meadow_agents.memory.store import Memory
from meadow_agents.options import Options
from meadow_agents.prompting.templates import Prompts
from meadow_data import Workspace

CONTEXT_CHARS = 12_000

_REPLACED_BY_COMPACT = ("lead_planner", "sql", "query_guide", "python", "solver")


@dataclass
class Resources:
    workspace: Workspace
    client: Client
    models: Mapping[Role, Model]
    options: Options
    prompts: Prompts
    memory: Memory | None
    replays: bool
    """A remembered answer may be given again."""
    examples: Sequence[WorkedExample]
    index_wait: float | None
    context_chars: dict[Model | None, int] = field(default_factory=dict)
    """For models that have found a prompt too long."""

    @property
    def rules(self) -> tuple[str, ...]:
        remembered = self.memory.rules if self.memory else ()
        return tuple(dict.fromkeys([*remembered, *self.options.rules]))

    def is_compact(self, model: Model | None) -> bool:
        """Left to choose, it never passes over a template that the user has written."""
        if model is None or not is_small(model):
            return False
        return model.prompt_style == "compact" or not self.prompts.has_own(*_REPLACED_BY_COMPACT)
