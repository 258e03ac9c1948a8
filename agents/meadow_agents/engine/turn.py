"""`Turn`: the context that an agent or executor is given, and its way to call a model."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from meadow_agents.engine.concurrently import concurrently
from meadow_agents.llm.errors import NO_MODEL, ModelError, ModelSetupError, PromptTooLong
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import FREE, Model, Prompt, PromptPart, ReplyShape, Role
from meadow_agents.llm.progress import Counted, Notice
from meadow_agents.memory.store import Memory
from meadow_agents.options import Options
from meadow_agents.prompting.briefing import Briefing, as_prompt, task_of, topic
from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.prompting.formatting import known_faults
from meadow_agents.prompting.parsing.text import without_reasoning
from meadow_agents.prompting.prefix import compact_prefix, full_prefix, outline_chars, stored_values
from meadow_agents.prompting.resources import CONTEXT_CHARS, Resources
from meadow_agents.state.messages import Message, Reply, Step
from meadow_agents.state.state import Chat, State
from meadow_data import Finding, Workspace
from meadow_data.knowledge import Outline

_LEAST_CONTEXT_CHARS = 600
_CANDIDATE_TEMPERATURE = 0.8


@dataclass(frozen=True)
class Turn:
    state: State
    resources: Resources
    meter: Meter
    task_executors: Sequence[str]
    """The names of the executors that a reply to the task must pass, in order."""
    make_candidate: Callable[[Meter], Reply | None]
    rival: Reply | None = None
    """The first reply, while an extra candidate is being written. `messages` then leaves it out."""

    @property
    def max_rows(self) -> int:
        return self.resources.options.max_rows

    @property
    def workspace(self) -> Workspace:
        return self.resources.workspace

    @property
    def question(self) -> str:
        """Return the current question in the user's own words."""
        return self.state.current.question

    @property
    def task(self) -> str:
        """Return this step's instruction, with each `{stepN}` reference expanded."""
        return task_of(self.state)

    @property
    def messages(self) -> tuple[Message, ...]:
        """Return the current chat's messages, starting with the task or the objection."""
        messages = self.state.open_chats[-1].messages
        return messages[:-1] if self.rival else messages

    @property
    def step(self) -> Step | None:
        """Return this step as its planner wrote it, or None outside a step."""
        planner = self._planner
        return planner.plan[len(planner.steps) - 1] if planner else None

    @property
    def inputs(self) -> list[Reply]:
        """Return the outputs of the steps that this one names, or else the latest output."""
        planner = self._planner
        step = self.step
        used = [planner.steps[number - 1] for number in step.uses] if planner and step else []
        finished = [chat for past in self.state.exchanges for chat, _ in past.finished_steps()]
        outputs = [self.state.current.chats[id_] for id_ in used] or finished[-1:]
        return [chat.output for chat in outputs if chat.output]

    @property
    def _planner(self) -> Chat | None:
        parent = self.state.task_chat.parent
        return None if parent is None else self.state.current.chats[parent]

    @property
    def disputed(self) -> list[Reply]:
        """Return the replies that the open repairs are fixing, innermost last."""
        chats = list(self.state.open_chats)
        replies: list[Reply | None] = []
        while chats.pop().is_repair:
            replies.append(chats[-1].reply)
        return [reply for reply in reversed(replies) if reply]

    @property
    def is_last_step(self) -> bool:
        return self.state.at_last_step

    @property
    def in_branch(self) -> bool:
        """Return whether the current chat was opened by an objection, such as for a repair."""
        return self.state.open_chats[-1].kind == "branch"

    @property
    def attempts(self) -> tuple[Reply, ...]:
        """Return the replies to this task that the critic has rejected."""
        return self.state.task_chat.attempts

    @property
    def is_contested(self) -> bool:
        """Return whether the user or critic rejected a reply to this task, or Sage has it."""
        rejected = self.state.task_chat.label in self.state.current.rejected
        return rejected or bool(self.attempts) or self.state.taken_over

    @property
    def is_problem(self) -> bool:
        """Return whether the question is a general problem, and not about the data."""
        return self.state.current.is_problem

    @property
    def standing_findings(self) -> set[Finding]:
        """Return the findings of the shared views, which the user has seen and approved."""
        return {finding for shared in self.state.views for finding in shared.origin.findings}

    @property
    def private(self) -> bool:
        """Return whether values from the data must be kept out of prompts."""
        return self.workspace.private and not self.is_problem

    @property
    def disclosure(self) -> Disclosure:
        """Return the filter that hides private and masked values from the model."""
        masks = self.resources.masks and not self.workspace.private and not self.is_problem
        return Disclosure(self.workspace, self.private, masks)

    @property
    def typed(self) -> str:
        """Return all that the user has written. It is sent to the model unmasked."""
        exchanges = self.state.exchanges
        feedback = (message.text for exchange in exchanges for _, message in exchange.feedback)
        directions = (message.text for _, message in self.state.current.directions)
        questions = (exchange.question for exchange in exchanges)
        return " ".join([*questions, *feedback, *directions, *self.resources.rules])

    @property
    def cancel(self) -> threading.Event:
        return self.meter.cancel

    @property
    def memory(self) -> Memory | None:
        return self.resources.memory

    @property
    def options(self) -> Options:
        """Return the options. For a problem, fast effort is raised to auto, so it is graded."""
        options = self.resources.options
        needs_more_effort = self.is_problem and options.effort == "fast"
        return replace(options, effort="auto") if needs_more_effort else options

    @property
    def role(self) -> Role:
        """Return the role whose model does the work now."""
        return self.resources.working_role(self.state.taken_over)

    @property
    def context_chars(self) -> int:
        """Return how many characters of a prompt may describe the database."""
        return self.resources.context_chars.get(self.model(), CONTEXT_CHARS)

    def model(self, role: Role | None = None) -> Model | None:
        """Return the model for a role, by default the current role, or None if it has none."""
        return self.resources.models.get(role or self.role)

    def is_compact(self, role: Role | None = None) -> bool:
        """Return whether the role's model gets the compact prompts meant for small models."""
        return self.resources.is_compact(self.model(role), self.cancel)

    def prompt(self, name: str, **values: object) -> str:
        """Return the named prompt template, filled in with the values."""
        return self.resources.prompts.fill(name, **values)

    def ask_model(
        self, instructions: str, *, role: Role | None = None, schema: bool = True, about: str = ""
    ) -> str:
        """Ask the model, and return its reply without its reasoning.

        Besides the instructions it is shown the schema, the views, the question, the user's
        rules and feedback, earlier steps' output, the task, and this chat so far or else `about`.
        """
        return self.ask_shaped(instructions, FREE, role, schema, about)

    def ask_shaped(
        self,
        instructions: str,
        shape: ReplyShape,
        role: Role | None = None,
        schema: bool = True,
        about: str = "",
    ) -> str:
        """Like `ask_model`, but `shape` sets how the reply starts, ends and how long it is."""
        if role is None or (role == "planner" and self.state.taken_over):
            role = self.role
        is_compact = self.is_compact(role)
        has_schema = schema and not self.is_problem

        def build(limit: int) -> Prompt:
            room = limit / CONTEXT_CHARS / (3 if is_compact else 1)
            briefing = Briefing(self.state, self.resources, self.disclosure, room)
            conversation = briefing.conversation(self.messages, about)
            if not has_schema:
                return as_prompt([instructions], conversation)
            if is_compact:
                outline = self.outline(limit)
                job = PromptPart("user", "\n\n".join([instructions, *stored_values(outline)]))
                return as_prompt([compact_prefix(self.resources, outline)], [job, *conversation])
            words, tables = topic(self.state)
            context = self.workspace.context(
                words, limit, tables=tables, masked=self.resources.masks
            )
            faults = known_faults(self.workspace, context.tables)
            task_prompt = f"{instructions}\n{context.rows}{context.values}{faults}".strip()
            return as_prompt([full_prefix(context), task_prompt], conversation)

        return self.send_fitting(build, role, shape)

    def outline(self, limit: int | None = None) -> Outline:
        """Return the short description of the database that a small model is shown."""
        words, tables = topic(self.state)
        return self.workspace.knowledge.outline(
            words,
            outline_chars(limit or self.context_chars),
            tables=tables,
            masked=self.resources.masks,
        )

    def send_fitting(
        self,
        build: Callable[[int], Prompt],
        role: Role,
        shape: ReplyShape,
        meter: Meter | None = None,
    ) -> str:
        """Send the prompt that `build` makes, and return the reply.

        `build` is given the number of characters allowed for the database. If the prompt is too
        long for the model, that limit is cut and the prompt is built and sent again.
        """
        model = self.require_model(role)
        limits = self.resources.context_chars
        while True:
            limit = limits.get(model, CONTEXT_CHARS)
            prompt = build(limit)
            try:
                return self.send(prompt, role, meter, shape)
            except PromptTooLong:
                if limit <= _LEAST_CONTEXT_CHARS:
                    limits.pop(model, None)  # It was not the schema that was too long.
                    raise
                limits[model] = max(_LEAST_CONTEXT_CHARS, min(limit, len(prompt[0].content)) // 2)
                self.meter.report(
                    Notice(f"The prompt was too long for {model.name}. Sending less.")
                )

    def send(
        self,
        prompt: Prompt,
        role: Role | None = None,
        meter: Meter | None = None,
        shape: ReplyShape = FREE,
    ) -> str:
        """Send the prompt with no context added, and return the reply without its reasoning.

        Masked values are replaced in the prompt and restored in the reply.
        """
        role = role or self.role
        meter = meter or self.meter
        model = self.require_model(role)
        if meter.sample and model.temperature is not None:
            model = replace(model, temperature=max(model.temperature, _CANDIDATE_TEMPERATURE))
        prompt = self.disclosure.prompt(prompt, self.typed)
        reply = self.resources.client.ask(role, model, prompt, meter, shape)
        return self.disclosure.reply(without_reasoning(reply))

    def logprob_of(self, text: str) -> float | None:
        """Return the log-probability of the latest reply that holds this text, if it is known."""
        calls = reversed([*self.state.current.calls, *self.meter.calls])
        return next((call.logprob for call in calls if text in call.reply), None)

    def candidates(self, count: int, first: int = 1) -> Sequence[Reply]:
        """Generate `count` more replies to this task concurrently, leaving out any that fail.

        `first` is the sample number of the first of them.
        """

        def make(sample: int) -> Reply | None:
            with suppress(ModelError):
                return self.make_candidate(self.meter.for_other_thread(sample))
            return None

        def report(done: int) -> None:
            self.meter.report(Counted("candidates", first + done, first + count))

        jobs = [partial(make, sample) for sample in range(first, first + count)]
        return [reply for reply in concurrently(jobs, count, self.cancel, report) if reply]

    def require_model(self, role: Role | None = None) -> Model:
        """Return the role's model, or raise `ModelSetupError` if it has none."""
        if model := self.model(role):
            return model
        raise ModelSetupError(NO_MODEL)
