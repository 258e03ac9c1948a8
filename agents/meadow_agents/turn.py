"""What an agent or executor is given when it is called."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from meadow_agents.briefing import Briefing, task_of, views_in_force
from meadow_agents.llm.client import Client, Meter
from meadow_agents.llm.errors import NO_MODEL, ModelSetupError, PromptTooLong
from meadow_agents.llm.model import Model
from meadow_agents.messages import Message, Reply
from meadow_agents.parsing.text import without_reasoning
from meadow_agents.progress import Notice
from meadow_agents.state import Chat, State
from meadow_data import Finding, Workspace

Role = Literal["swift", "planner"]

_CONTEXT_CHARS = 12_000
_LEAST_CONTEXT_CHARS = 600


@dataclass(frozen=True)
class Resources:
    """What stays the same for a whole conversation."""

    workspace: Workspace
    client: Client
    models: Mapping[Role, Model]
    rules: tuple[str, ...]
    max_rows: int
    index_wait: float | None
    context_chars: dict[Model | None, int] = field(default_factory=dict)
    """For models that have found a prompt too long."""


class Turn:
    def __init__(self, state: State, resources: Resources, meter: Meter) -> None:
        self.workspace = resources.workspace
        self.max_rows = resources.max_rows
        self._state = state
        self._resources = resources
        self._meter = meter

    @property
    def question(self) -> str:
        """The user's own words."""
        return self._state.current.question

    @property
    def task(self) -> str:
        """This step's instruction, with each `{stepN}` spelt out."""
        return task_of(self._state)

    @property
    def messages(self) -> tuple[Message, ...]:
        """The current chat so far, starting with the task or the objection."""
        return self._state.open_chats[-1].messages

    @property
    def inputs(self) -> list[Reply]:
        """The output of the steps that this one names; if none, the latest output so far."""
        exchange = self._state.current
        chats = [chat for chat in exchange.open_chats if chat.kind != "branch"]
        outputs: list[Chat] = []
        if len(chats) > 1:
            planner = chats[-2]
            uses = planner.plan[len(planner.steps) - 1].uses
            outputs = [exchange.chats[planner.steps[number - 1]] for number in uses]
        if not outputs:
            outputs = [chat for past in self._state.exchanges for chat, _ in past.finished_steps()][
                -1:
            ]
        return [chat.output for chat in outputs if chat.output]

    @property
    def disputed(self) -> list[Reply]:
        """In a branch: the replies that were objected to, innermost last."""
        pairs = pairwise(self._state.open_chats)
        return [chat.reply for chat, inner in pairs if inner.kind == "branch" and chat.reply]

    @property
    def standing_findings(self) -> set[Finding]:
        """Those of the shared views, which the user has seen and approved."""
        return {finding for shared in self._state.views for finding in shared.origin.findings}

    @property
    def context_chars(self) -> int:
        """How much about the database a prompt has room for."""
        return self._resources.context_chars.get(self.model(), _CONTEXT_CHARS)

    def model(self, role: Role = "swift") -> Model | None:
        return self._resources.models.get(role)

    def ask_model(self, instructions: str, *, role: Role = "swift", schema: bool = True) -> str:
        """The model's reply, without its reasoning.

        Besides the instructions it is shown the schema, the views, the question, the user's
        rules and feedback, earlier steps' output, the task and this chat so far.
        """
        model = self.model(role)
        if model is None:
            raise ModelSetupError(NO_MODEL)
        limits = self._resources.context_chars
        while True:
            limit = limits.get(model, _CONTEXT_CHARS)
            context = self._context(limit) if schema else ""
            briefing = Briefing(
                self._state, self._resources.rules, self.workspace.private, limit / _CONTEXT_CHARS
            )
            prompt = briefing.prompt(
                f"{instructions}\n\n# Database\n\n{context}" if schema else instructions
            )
            try:
                return without_reasoning(self._resources.client.ask(model, prompt, self._meter))
            except PromptTooLong:
                if limit <= _LEAST_CONTEXT_CHARS:
                    del limits[model]  # It was not the schema that was too long.
                    raise
                limits[model] = max(_LEAST_CONTEXT_CHARS, min(limit, len(context) or limit) // 2)
                self._meter.report(
                    Notice(f"The prompt was too long for {model.name}. Sending less.")
                )

    def _context(self, max_chars: int) -> str:
        exchange = self._state.current
        chosen = [name for _, reply in exchange.finished_steps() for name in reply.tables]
        # A follow-up rarely names the tables that it needs.
        recent = [name for shared in views_in_force(self._state)[-2:] for name in shared.view.reads]
        said = [self.question, self.task, *(message.text for _, message in exchange.feedback)]
        words = "\n".join(dict.fromkeys(said))
        return self.workspace.context(words, max_chars, tables=chosen + recent).text
