"""What the user chose, and the workspace and conversation that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from meadow_tui.model_choice import ROLES, ModelOptions, choose_models

if TYPE_CHECKING:
    from meadow_agents import Conversation, Model
    from meadow_data import Workspace


@dataclass(frozen=True)
class Settings:
    source: str = "sample:sales"
    auto_advance: bool = False
    every_role: ModelOptions = field(default_factory=ModelOptions)
    roles: Mapping[str, ModelOptions] = field(default_factory=dict)
    model_timeout: float = 120
    effort: Literal["fast", "auto", "careful"] = "auto"
    reward_threshold: int = 8
    max_iterations: int = 5
    candidates: int = 8
    start_with_sage: bool = False
    prompts: str | None = None
    examples: str | None = None
    memory: str | None = None
    no_memory: bool = False
    max_calls: int | None = None
    max_cost: float = 1.0
    no_cache: bool = False
    refresh: bool = False
    rules: tuple[str, ...] = ()
    format: str = "table"
    max_rows: int = 1000
    strict: bool = False
    query_timeout: float = 60
    check_timeout: float = 0.2
    python_timeout: float = 30
    private: bool = False

    def __post_init__(self) -> None:
        from meadow_agents.llm.secrets import keep_secret

        for options in (self.every_role, *self.roles.values()):
            keep_secret(options.api_key)

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Takes the command line's flat names, such as `model` and `sage_api_key`."""

        def gathered(prefix: str) -> ModelOptions:
            return ModelOptions(*(options.pop(prefix + f.name, None) for f in fields(ModelOptions)))

        every_role, roles = gathered(""), {role: gathered(f"{role}_") for role in ROLES}
        return cls(every_role=every_role, roles=roles, **options)

    @cached_property
    def models(self) -> dict[str, "Model"]:
        return choose_models(self.every_role, self.roles, self.model_timeout)

    @property
    def model_name(self) -> str | None:
        """That of the model which tries first."""
        first = self.models.get("sage" if self.start_with_sage else "swift")
        return first.name if first else None

    def open_workspace(self) -> "Workspace":
        from meadow_data import Workspace

        return Workspace.open(
            self.source,
            query_timeout=self.query_timeout,
            check_timeout=self.check_timeout,
            private=self.private,
        )

    def start_conversation(
        self, workspace: "Workspace | None", index_wait: float | None = None
    ) -> "Conversation":
        from meadow_agents import Conversation, UserAgent

        return Conversation(
            workspace,
            swift_model=self.models.get("swift"),
            planner_model=self.models.get("planner"),
            feedback_model=self.models.get("feedback"),
            sage_model=self.models.get("sage"),
            effort=self.effort,
            reward_threshold=self.reward_threshold,
            max_iterations=self.max_iterations,
            candidates=self.candidates,
            start_with_sage=self.start_with_sage,
            rules=self.rules,
            memory=not self.no_memory and (self.memory or True),
            examples=self.examples,
            prompts=self.prompts,
            user=UserAgent(self.auto_advance),
            cache="refresh" if self.refresh and not self.no_cache else not self.no_cache,
            max_calls=self.max_calls,
            max_cost=self.max_cost,
            max_rows=self.max_rows,
            python_timeout=self.python_timeout,
            index_wait=index_wait,
        )
