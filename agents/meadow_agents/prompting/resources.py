"""The workspace, models, memory and options that a whole conversation shares."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from meadow_agents.llm.client import Client
from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.weights import is_embedded
from meadow_agents.memory.examples import WorkedExample
from meadow_agents.memory.store import Memory
from meadow_agents.options import Options
from meadow_agents.prompting.templates import Prompts
from meadow_agents.state.messages import Reply
from meadow_data import QueryError, Result, Workspace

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
    """True if a remembered answer may be given again without a model."""
    examples: Sequence[WorkedExample]
    index_wait: float | None
    words_answers: bool
    """True if a capable model may be asked to put an answer into words."""
    context_chars: dict[Model | None, int] = field(default_factory=dict)
    """The reduced context size, in characters, of each model that found a prompt too long."""
    _read_again: dict[str, Result] = field(default_factory=dict)

    def with_all_rows(self, reply: Reply) -> Reply:
        """Return the reply with the rows that its saved result left out, if they can be read.

        A resumed conversation holds only a result's first rows, so its query is run again.
        """
        sql = reply.standalone_sql
        result = reply.result
        if sql and result and result.saved and result.omitted and sql not in self._read_again:
            with suppress(QueryError):
                self._read_again[sql] = self.workspace.run(sql, max_rows=self.options.max_rows)
        if result is None or not result.saved:
            return reply
        return replace(reply, result=self._read_again.get(sql or "", result))

    @property
    def rules(self) -> tuple[str, ...]:
        """Return the user's rules from the memory and from the options, without duplicates."""
        remembered = self.memory.rules if self.memory else ()
        return tuple(dict.fromkeys([*remembered, *self.options.rules]))

    @property
    def masks(self) -> bool:
        """Return whether sensitive values must be masked: true unless every model is embedded.

        What one model is told is passed on to the others.
        """
        return not all(is_embedded(model.name) for model in self.models.values())

    def working_role(self, is_taken_over: bool = False) -> Role:
        """Return the role whose model writes the replies."""
        return "sage" if is_taken_over or self.options.start_with_sage else "swift"

    def is_compact(self, model: Model | None, cancel: threading.Event) -> bool:
        """Return whether the model is given the compact prompts for small models.

        With the style "auto" it is not, if they would replace a template that the user wrote.
        """
        if model is None or not self.client.is_small(model, cancel):
            return False
        return model.prompt_style == "compact" or not self.prompts.has_own(*_REPLACED_BY_COMPACT)
