"""The settings from the command line and the config, and opening a workspace with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from meadow_agents.options import Options
from meadow_data import MeadowError, limits
from meadow_tui.setup.config import Config
from meadow_tui.setup.model_choice import ROLES, ModelOptions, choose_models

if TYPE_CHECKING:
    from meadow_agents import Model
    from meadow_agents.memory.store import Memory
    from meadow_data import Workspace

USUAL_SOURCE = "sample:sales"

READ_OPTIONS = {
    "encoding": ("NAME", "a text file's encoding."),
    "delimiter": ("MARK", "what stands between cells: a character, tab, space or none."),
    "header_row": ("N", "the line with the column names, or lines as 3-4; 0 for none."),
    "table_at": ("RANGE", "the cells of a table's header, as A4:H5. Give it for each table."),
    "quotes": ("enclose|text", "whether quotes enclose cells, or are only text."),
    "footer_rows": ("N", "how many rows at the end are footnotes."),
    "decimal": ("point|comma", "the decimal mark."),
    "date_order": ("dmy|mdy|ymd", "how 01/02/03 is meant."),
    "column_type": ("COLUMN:TYPE", "a column's type, as text, number or date."),
    "line_kind": ("LABEL:KIND", "what the lines with a label are: data, total, heading or note."),
    "fill_down": ("COLUMN:yes|no", "whether a column's empty cells repeat the one above."),
    "total_row": ("LABEL|none", "what a row of totals is called."),
}
"""The options for reading files. Each has a placeholder for its value, and its help text."""

_MODEL_OPTION_NAMES = [option.name for option in fields(ModelOptions) if option.name != "is_whole"]


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    sources: tuple[str, ...] = field(default=(USUAL_SOURCE,), repr=False)
    """A URL among them may hold a password."""
    read_options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    auto_advance: bool = False
    every_role: ModelOptions = field(default_factory=ModelOptions)
    roles: Mapping[str, ModelOptions] = field(default_factory=dict)
    model_timeout: float = limits.SILENT_MODEL_SECONDS
    memory: str | None = None
    no_memory: bool = False
    no_cache: bool = False
    refresh: bool = False
    format: str = "table"
    strict: bool = False
    quiet: bool = False
    query_timeout: float = limits.QUERY_SECONDS
    check_timeout: float = limits.CHECK_SECONDS
    private: bool = False
    resume: str | None = None
    no_history: bool = False
    output: str | None = None
    force: bool = False
    for_spreadsheet: bool = False
    unaltered: bool = False
    config: Config = field(default_factory=Config)
    replay: "Model | None" = None
    """For the tour: the written replies that stand in for every model."""

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """Build settings from the command line's flat names, such as `model` and `sage_api_key`."""

        def pop_model_options(prefix: str) -> ModelOptions:
            return ModelOptions(*(options.pop(prefix + name, None) for name in _MODEL_OPTION_NAMES))

        every_role = pop_model_options("")
        roles = {role: pop_model_options(f"{role}_") for role in ROLES}
        if "sources" in options:
            named = (options.get("config") or Config()).sources
            # A file takes precedence over a source of the same name in the config.
            options["sources"] = tuple(
                named[source] if source in named and not Path(source).is_file() else source
                for source in options["sources"]
            )
        read_options: dict[str, list[str]] = {}
        for name in READ_OPTIONS:
            if values := options.pop(name, ()):
                read_options[name] = list(values)
        return cls(every_role=every_role, roles=roles, read_options=read_options, **options)

    @cached_property
    def models(self) -> dict[str, "Model"]:
        """The model for each role. It is empty if no model is set."""
        if self.replay:
            return dict.fromkeys(ROLES, self.replay)
        return choose_models(self.every_role, self.roles, self.config.models, self.model_timeout)

    @property
    def is_tour(self) -> bool:
        return self.replay is not None

    @property
    def has_model(self) -> bool:
        return self.is_tour or any(
            options.model for options in (self.every_role, *self.roles.values())
        )

    @property
    def memory_choice(self) -> bool | str:
        """The memory file to use, True for the source's default one, or False for none."""
        if self.no_memory:
            return False
        return self.memory or True

    def require_model(self) -> None:
        if not self.has_model:
            raise MeadowError(
                "No model is set. Give one, as in --model anthropic/claude-haiku-4-5."
            )

    def with_models_of(self, config: Config) -> "Settings":
        """Return a copy that uses this config, and the models that it sets as defaults."""
        roles = {role: ModelOptions(config.options.get(f"{role}_model")) for role in ROLES}
        every_role = ModelOptions(config.options.get("model"))
        return replace(self, every_role=every_role, roles=roles, config=config)

    def open_workspace(self) -> "Workspace":
        """Open the sources, and apply the user's stored decisions on how to read files."""
        from meadow_agents.memory.guesses import Guesses
        from meadow_data import Workspace
        from meadow_data.open_sources import OpenSources

        if not self.sources:
            return Workspace.empty()
        settled = Guesses(self.memory_choice).read()
        opened = OpenSources.of(self.sources, self.read_options, self.private, settled)
        return Workspace(opened, self.query_timeout, self.check_timeout, self.private)

    def open_memory(self, workspace: "Workspace") -> "Memory | None":
        """Open the chosen memory, if any. From then on, the workspace uses its definitions."""
        from meadow_agents.memory.of_sources import open_memory

        return open_memory(workspace, self.memory_choice)

    @property
    def shows_sentences(self) -> bool:
        """Whether an answer's sentence is printed, or written to a file."""
        is_a_report = str(self.output or "").lower().endswith((".html", ".xlsx"))
        return is_a_report or self.format not in ("csv", "jsonl")

    @property
    def engine_options(self) -> dict[str, Any]:
        """The keyword arguments for `Conversation` that are the same in every front end."""
        return {
            **{f"{role}_model": self.models.get(role) for role in ROLES},
            **{option.name: getattr(self, option.name) for option in fields(Options)},
            "cache": "refresh" if self.refresh and not self.no_cache else not self.no_cache,
        }
