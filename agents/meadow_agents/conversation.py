"""`Conversation`, the library's entry point: ask questions about a database and get answers."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache as memoize
from os import PathLike, fspath
from typing import Literal

from meadow_agents.builtin.agents.python import Solver
from meadow_agents.builtin.executors.plan import Constraint
from meadow_agents.builtin.policy import Escalation
from meadow_agents.builtin.team import assemble
from meadow_agents.builtin.wording import word_saved
from meadow_agents.engine.base import Agent, Executor, UserAgent
from meadow_agents.engine.commands import (
    SOURCE_COMMANDS,
    Ask,
    Close,
    Command,
    Edit,
    Open,
    Order,
    Rename,
    Reword,
    Say,
    Solve,
    Steer,
    parse_command,
)
from meadow_agents.engine.controller import Controller
from meadow_agents.engine.steering import require_possible
from meadow_agents.events import Event, SourcesChanged
from meadow_agents.history.log import Log
from meadow_agents.history.migration import migrated
from meadow_agents.history.saved import Saved
from meadow_agents.llm.assignment import assign_models
from meadow_agents.llm.cache import open_cache
from meadow_agents.llm.client import Client
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import ROLES, Model, Usage
from meadow_agents.llm.progress import Called, Notice, Progress
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.examples import WorkedExample, read_examples
from meadow_agents.memory.guesses import Guesses
from meadow_agents.memory.of_sources import open_memory, taught
from meadow_agents.memory.store import Memory
from meadow_agents.options import Effort, Options
from meadow_agents.prompting.prefix import read_ahead
from meadow_agents.prompting.resources import Resources
from meadow_agents.prompting.templates import Prompts
from meadow_agents.state.answer import Answer
from meadow_agents.state.outcome import answer_so_far
from meadow_agents.state.state import State
from meadow_data import Workspace
from meadow_data.common import in_background, take_notices
from meadow_data.sources import from_identity, identity


class Conversation:
    """A series of questions about a workspace, each able to build on the earlier ones.

    Without a workspace, it solves problems that need no data. `model` serves every role that is
    given no model of its own. `agents` join the planner's team, and replace a built-in one of the
    same name. `executors` review every query that a model writes, once it has run. `constraints`
    judge every plan. `cache="refresh"` saves replies but reuses none, from the cache or from
    memory. `memory` is a file, or True for this database's usual one. A question waits at most
    `index_wait` seconds for the data to be profiled. `without` names `PARTS` to switch off.
    With `wording=False`, no call is made to put an answer into words.
    `Options` describes most of the other arguments.
    """

    def __init__(
        self,
        workspace: Workspace | None,
        model: Model | str | None = None,
        *,
        swift_model: Model | str | None = None,
        planner_model: Model | str | None = None,
        feedback_model: Model | str | None = None,
        sage_model: Model | str | None = None,
        effort: Effort = Options.effort,
        reward_threshold: int = Options.reward_threshold,
        max_iterations: int = Options.max_iterations,
        candidates: int = Options.candidates,
        start_with_sage: bool = Options.start_with_sage,
        agents: Sequence[Agent] = (),
        executors: Sequence[Executor] = (),
        constraints: Sequence[Constraint] = (),
        rules: Sequence[str] = Options.rules,
        memory: bool | str | PathLike[str] | Memory = True,
        examples: str | PathLike[str] | list[WorkedExample] | None = Options.examples,
        prompts: str | PathLike[str] | None = Options.prompts,
        user: UserAgent | None = None,
        cache: bool | Literal["refresh"] = True,
        max_calls: int | None = Options.max_calls,
        max_cost: float = Options.max_cost,
        max_rows: int = Options.max_rows,
        python_timeout: float = Options.python_timeout,
        index_wait: float | None = None,
        without: Collection[str] = (),
        wording: bool = True,
    ) -> None:
        arguments = locals()
        options = Options(**{field.name: arguments[field.name] for field in fields(Options)})
        workspace = workspace or Workspace.empty()
        if "profile" in without:
            workspace = workspace.sibling(shows_profile=False)
        models_by_role = {role: arguments[f"{role}_model"] for role in ROLES}
        if isinstance(memory, Memory):
            self.memory: Memory | None = taught(workspace, memory)
        else:
            self.memory = open_memory(workspace, memory)
        self.workspace = workspace
        self.user = user or UserAgent()
        self.guesses = Guesses(False)
        """Where changes to how files are read are kept. By default, nowhere."""
        self.events: list[Event] = []
        """Everything that has happened. `replay` rebuilds a conversation from it."""
        self._resources = Resources(
            workspace,
            Client(open_cache(cache)),
            assign_models(model, models_by_role),
            options,
            Prompts(prompts),
            self.memory,
            cache != "refresh",
            examples if isinstance(examples, list) else read_examples(examples),
            index_wait,
            wording,
        )
        planner = assemble(agents, executors, constraints, cache, without)
        self._controller = Controller(planner, Solver(), Escalation(), self._resources)
        self._cancel = threading.Event()
        self._log: Log | None = None

    @property
    def state(self) -> State:
        return self._controller.state

    @property
    def answer(self) -> Answer | None:
        """Return the latest question's answer so far, or None if nothing has been asked."""
        return answer_so_far(self.state, self.workspace) if self.state.exchanges else None

    @property
    def effort(self) -> Effort:
        return self._resources.options.effort

    @effort.setter
    def effort(self, effort: Effort) -> None:
        self._resources.options = replace(self._resources.options, effort=effort)

    def ask(self, question: str) -> Answer:
        """Answer a question, approving every step.

        If Meadow has asked a clarifying question, the text is taken as the reply to it.
        """
        return self._run_to_answer(
            Say(question) if self.state.need == "question" else Ask(question)
        )

    def solve(self, problem: str) -> Answer:
        """Solve a problem that is not about the data, with Python, the critic and Sage."""
        return self._run_to_answer(Solve(problem))

    def _run_to_answer(self, command: Command) -> Answer:
        user = UserAgent(auto_advance=True) if type(self.user) is UserAgent else self.user
        for _ in self._start(command, user, None):
            pass
        return answer_so_far(self.state, self.workspace)

    def send(
        self, text: str | Command, on_progress: Callable[[Progress], None] | None = None
    ) -> Iterator[Event]:
        """Send a question, feedback, or an order such as `<next>`, `<end>` or `<retry>`.

        Return an iterator of events. The work is done as it is consumed, and it ends when the
        question is finished or the user has to decide something.
        """
        command = parse_command(text) if isinstance(text, str) else text
        return self._start(command, self.user, on_progress)

    def cancel(self) -> None:
        """Stop the running model call or query. Safe from any thread."""
        self._cancel.set()

    def replay(self, events: Iterable[Event]) -> None:
        """Apply another conversation's events, without calling a model or running a query.

        Sources that it opened or closed are opened or closed here too.
        """
        self.events += map(self._controller.apply, events)
        opened = self.workspace.opened
        wanted = self.state.sources
        if wanted and wanted != opened.known_as:
            by_identity = {identity([source]): source for source in opened.given}
            batches = tuple(
                tuple(by_identity.get(name) or from_identity(name)[0] for name in batch)
                for batch in wanted
            )
            self.workspace.change_sources(opened.reopened(batches, opened.options), keep_views=True)

    def add_source(self, source: str | PathLike[str], *more: str | PathLike[str]) -> None:
        """Open more sources in the workspace, and record an event so that a replay does too."""
        list(self.send(Open(tuple(fspath(path) for path in (source, *more)))))

    def remove_source(self, name: str | PathLike[str]) -> None:
        """Close a source, and record an event so that a replay does too."""
        list(self.send(Close(fspath(name))))

    def save_to(self, log: Log, saved: Saved | None = None) -> None:
        """Write all later events to `log`. With `saved`, first restore that conversation."""
        if saved:
            migrate = memoize(self.workspace.rebinder.migrated)
            for index, event in enumerate(saved.events):
                current = migrated(event, migrate) if index in saved.to_migrate else event
                self.events.append(self._controller.apply(current))
            self._resources.client.finished = {call.cache_key: call for call in saved.unused}
        self._log = log

    def read_ahead(self) -> None:
        """Let an embedded model read the schema in the background, while the user types."""
        in_background(lambda: read_ahead(self._resources))

    def worded(self, answers: Sequence[Answer]) -> list[Answer]:
        """Return a saved analysis's answers in a capable model's words. Raises `ModelError`."""
        meter = self._meter_for(len(answers), self._cancel)
        return [word_saved(answer, self._resources, meter) for answer in answers]

    def declared(self, analysis: Analysis, cancel: threading.Event) -> str:
        """Return an analysis's text, with what varies as a capable model declares it."""
        from meadow_agents.analyses.declaring import declared_by_model

        return declared_by_model(analysis, self._resources, self._meter_for(1, cancel))

    def _meter_for(self, questions: int, cancel: threading.Event) -> Meter:
        options = self._resources.options
        cap = Usage(questions * options.call_cap, known_cost=options.max_cost)
        return Meter(Usage(), cap, cancel, lambda _: None)

    def use_models(self, models: Mapping[str, Model]) -> None:
        """Replace the models for later calls. The keys are roles, such as "swift" or "sage"."""
        self._resources.models = assign_models(None, {role: models.get(role) for role in ROLES})

    def _start(
        self, command: Command, user: UserAgent, report: Callable[[Progress], None] | None
    ) -> Iterator[Event]:
        """Validate the command, and return an iterator that runs it and records its events."""
        require_possible(command, self.state)
        if isinstance(command, Rename):
            self.workspace.queries.renamed_views(command.view, command.to)
        if isinstance(command, (Ask, Say, Edit, Reword, Steer)):
            command = replace(command, text=command.text.encode(errors="replace").decode())
        if command not in (Order.RESUME, Order.CONTINUE) and not isinstance(
            command, SOURCE_COMMANDS
        ):
            self._resources.client.finished.clear()

        def on_progress(progress: Progress) -> None:
            if isinstance(progress, Called):
                self._append_to_log(progress, on_progress)
            elif report:
                report(progress)

        settled = self.workspace.opened.options.settled

        def record(event: Event) -> Event:
            if isinstance(event, SourcesChanged):
                self.guesses.change(settled, self.workspace.opened.options.settled)
            self.events.append(event)
            self._append_to_log(event, on_progress)
            if report:
                for notice in take_notices():
                    on_progress(Notice(notice, lasting=True))
            return event

        self._cancel = threading.Event()
        return map(record, self._controller.run(command, user, self._cancel, on_progress))

    def _append_to_log(self, item: Event | Called, on_progress: Callable[[Progress], None]) -> None:
        if self._log and (problem := self._log.append(item)):
            on_progress(Notice(problem, lasting=True))
