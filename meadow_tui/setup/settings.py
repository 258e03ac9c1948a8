"""What the user chose, and the workspace and conversation that follow from it."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from meadow_data import MeadowError
from meadow_tui.setup.config import Config
from meadow_tui.setup.model_choice import ROLES, ModelOptions, choose_models

if TYPE_CHECKING:
    from meadow_agents import Conversation, Model
    from meadow_data import Workspace

USUAL_SOURCE = "sample:sales"

READING = {
    "encoding": ("NAME", "a text file's encoding."),
    "delimiter": ("MARK", "what stands between cells: a character, tab, space or none."),
    "header_row": ("N", "the line with the column names, or lines as 3-4; 0 for none."),
    "quotes": ("enclose|text", "whether quotes enclose cells, or are only text."),
    "footer_rows": ("N", "how many rows at the end are footnotes."),
    "decimal": ("point|comma", "the decimal mark."),
    "date_order": ("dmy|mdy|ymd", "how 01/02/03 is meant."),
    "column_type": ("COLUMN:TYPE", "a column's type, as text, number or date."),
    "total_row": ("LABEL|none", "what a row of totals is called."),
}
"""The options on files: what each takes, and what it says."""

_FOR_A_MODEL = (
    "model",
    "api_provider",
    "api_base",
    "api_key",
    "temperature",
    "top_p",
    "prompt_style",
)
_FOR_THE_ENGINE = (
    "effort",
    "reward_threshold",
    "max_iterations",
    "candidates",
    "start_with_sage",
    "rules",
    "examples",
    "prompts",
    "max_calls",
    "max_cost",
    "max_rows",
    "python_timeout",
)


@dataclass(frozen=True)
class Settings:
    sources: tuple[str, ...] = field(default=(USUAL_SOURCE,), repr=False)
    """A URL among them may hold a password."""
    reading: Mapping[str, Sequence[str]] = field(default_factory=dict)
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
    resume: str | None = None
    no_history: bool = False
    output: str | None = None
    force: bool = False
    for_spreadsheet: bool = False
    config: Config = field(default_factory=Config)
    is_tour: bool = False

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Takes the command line's flat names, such as `model` and `sage_api_key`."""

        def gathered(prefix: str) -> ModelOptions:
            return ModelOptions(*(options.pop(prefix + name, None) for name in _FOR_A_MODEL))

        every_role, roles = gathered(""), {role: gathered(f"{role}_") for role in ROLES}
        if "sources" in options:
            named = (options.get("config") or Config()).sources
            given = options["sources"]
            options["sources"] = tuple(
                s if s not in named or Path(s).is_file() else named[s] for s in given
            )
        reading = {name: list(chosen) for name in READING if (chosen := options.pop(name, ()))}
        return cls(every_role=every_role, roles=roles, reading=reading, **options)

    @cached_property
    def models(self) -> dict[str, "Model"]:
        if self.is_tour:
            from meadow_tui.tour import written_replies

            return dict.fromkeys(ROLES, written_replies(paced=sys.stdout.isatty()))
        return choose_models(self.every_role, self.roles, self.config.models, self.model_timeout)

    @property
    def has_model(self) -> bool:
        return self.is_tour or any(own.model for own in (self.every_role, *self.roles.values()))

    @property
    def memory_choice(self) -> bool | str:
        """A file, True for the source's usual one, or False for none."""
        return not self.no_memory and (self.memory or True)

    def require_model(self) -> None:
        if not self.has_model:
            raise MeadowError(
                "No model is set. Give one, as in --model anthropic/claude-haiku-4-5."
            )

    def with_models_of(self, config: Config) -> "Settings":
        roles = {role: ModelOptions(config.options.get(f"{role}_model")) for role in ROLES}
        every_role = ModelOptions(config.options.get("model"))
        return replace(self, every_role=every_role, roles=roles, config=config)

    def open_workspace(self) -> "Workspace":
        from meadow_data import Workspace

        if not self.sources:
            return Workspace.empty()
        return Workspace.open(
            *self.sources,
            reading=self.reading,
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
            memory=self.memory_choice,
            user=UserAgent(self.auto_advance),
            index_wait=index_wait,
            **self.engine_options,
        )

    @property
    def engine_options(self) -> dict[str, Any]:
        """`Conversation`'s, as far as they do not depend on who is asking."""
        return {
            **{f"{role}_model": self.models.get(role) for role in ROLES},
            **{name: getattr(self, name) for name in _FOR_THE_ENGINE},
            "cache": "refresh" if self.refresh and not self.no_cache else not self.no_cache,
        }
