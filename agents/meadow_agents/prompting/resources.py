"""What stays the same for a whole conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from meadow_agents.llm.client import Client
from meadow_agents.llm.model import Model, Role, Usage
from meadow_agents.llm.style import is_small
from meadow_agents.memory.examples import WorkedExample
from meadow_agents.memory.store import Memory
from meadow_agents.prompting.templates import Prompts
from meadow_data import MeadowError, Workspace

Effort = Literal["fast", "auto", "careful"]

CONTEXT_CHARS = 12_000

_REPLACED_BY_COMPACT = ("lead_planner", "sql", "query_guide", "python", "solver")


@dataclass(frozen=True)
class Thinking:
    """When the critic and Sage are called."""

    effort: Effort
    reward_threshold: int
    max_iterations: int
    candidates: int
    start_with_sage: bool

    def __post_init__(self) -> None:
        if self.effort not in get_args(Effort):
            raise MeadowError(f"The effort is fast, auto or careful, not {self.effort}.")
        if not 1 <= self.reward_threshold <= 10:
            raise MeadowError("The reward threshold is a score from 1 to 10.")
        if self.max_iterations < 1 or self.candidates < 2:
            raise MeadowError("There must be at least 1 iteration and 2 candidates.")


@dataclass
class Resources:
    workspace: Workspace
    client: Client
    models: Mapping[Role, Model]
    thinking: Thinking
    prompts: Prompts
    memory: Memory | None
    replays: bool
    """A remembered answer may be given again."""
    examples: Sequence[WorkedExample]
    given_rules: tuple[str, ...]
    max_calls: int | None
    max_cost: float
    max_rows: int
    python_timeout: float
    index_wait: float | None
    context_chars: dict[Model | None, int] = field(default_factory=dict)
    """For models that have found a prompt too long."""

    @property
    def rules(self) -> tuple[str, ...]:
        remembered = self.memory.rules if self.memory else ()
        return tuple(dict.fromkeys([*remembered, *self.given_rules]))

    def is_compact(self, model: Model | None) -> bool:
        """Left to choose, it never passes over a template that the user has written."""
        if model is None or not is_small(model):
            return False
        return model.prompt_style == "compact" or not self.prompts.has_own(*_REPLACED_BY_COMPACT)

    @property
    def cap(self) -> Usage:
        usual = 30 * (4 if self.thinking.effort == "careful" else 1)
        return Usage(usual if self.max_calls is None else self.max_calls, known_cost=self.max_cost)
