"""What the user chose, and the workspace and conversation that follow from it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from meadow_agents import Conversation, Model
    from meadow_data import Workspace


@dataclass(frozen=True)
class Settings:
    source: str = "sample:sales"
    auto_advance: bool = False
    model: str | None = None
    swift_model: str | None = None
    planner_model: str | None = None
    api_provider: str | None = None
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    model_timeout: float = 120
    max_calls: int = 30
    max_cost: float = 1.0
    no_cache: bool = False
    refresh: bool = False
    rules: tuple[str, ...] = ()
    format: str = "table"
    max_rows: int = 1000
    strict: bool = False
    query_timeout: float = 60
    check_timeout: float = 0.2
    private: bool = False

    def __post_init__(self) -> None:
        from meadow_agents.llm.secrets import keep_secret

        keep_secret(self.api_key)

    @property
    def model_name(self) -> str | None:
        return self._with_provider(self.swift_model or self.model or self.planner_model)

    def open_workspace(self) -> "Workspace":
        from meadow_data import Workspace

        return Workspace.open(
            self.source,
            query_timeout=self.query_timeout,
            check_timeout=self.check_timeout,
            private=self.private,
        )

    def start_conversation(
        self, workspace: "Workspace", index_wait: float | None = None
    ) -> "Conversation":
        from meadow_agents import Conversation, UserAgent

        return Conversation(
            workspace,
            self.model_named(self.model_name),
            planner_model=self.model_named(self._with_provider(self.planner_model or self.model)),
            rules=self.rules,
            user=UserAgent(self.auto_advance),
            cache="refresh" if self.refresh and not self.no_cache else not self.no_cache,
            max_calls=self.max_calls,
            max_cost=self.max_cost,
            max_rows=self.max_rows,
            index_wait=index_wait,
        )

    def _with_provider(self, name: str | None) -> str | None:
        provider = self.api_provider and f"{self.api_provider.lower()}/"
        return provider + name if name and provider and not name.startswith(provider) else name

    def model_named(self, name: str | None) -> "Model | None":
        from meadow_agents import Model

        if name is None:
            return None
        # The key belongs to one service, and must not be sent to another role's.
        owner = self._with_provider(self.model) or self.model_name or ""
        shares_key = self.api_base or _service(name) == _service(owner)
        key = self.api_key if shares_key else None
        return Model(name, self.api_base, key, timeout=self.model_timeout)


def _service(name: str) -> str:
    """The provider; for a bare name such as gpt-4o or claude-haiku-4-5, its family."""
    return name.split("/")[0] if "/" in name else name.split("-")[0]
