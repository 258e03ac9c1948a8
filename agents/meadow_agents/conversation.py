"""The way in: a conversation about one database."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import Literal

from meadow_agents.agents.python import Solver
from meadow_agents.answer import Answer
from meadow_agents.commands import Ask, Choose, Command, Say, Solve, parse_command
from meadow_agents.controller import Controller
from meadow_agents.events import Event
from meadow_agents.executors.plan import Constraint
from meadow_agents.llm.cache import ReplyCache
from meadow_agents.llm.client import Client
from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.roles import cast
from meadow_agents.memory.examples import read_examples
from meadow_agents.memory.store import open_memory
from meadow_agents.outcome import answer_so_far
from meadow_agents.progress import Progress
from meadow_agents.prompts import Prompts
from meadow_agents.resources import Effort, Resources, Thinking
from meadow_agents.roles import Agent, Executor, UserAgent
from meadow_agents.state import State
from meadow_agents.team import assemble
from meadow_data import MeadowError, Workspace


class Conversation:
    """Questions about a workspace, each able to build on those before. With none, problems.

    `model` serves every role that is given no model of its own. `agents` join the planner's team,
    and replace a built-in one of the same name. `executors` review every query that a model
    writes, once it has run. `constraints` judge every plan. `max_calls` and `max_cost` (US
    dollars) are caps for each question. `cache="refresh"` saves replies but repeats none, from
    the cache or from memory. `memory` is a file, or True for this database's usual one. A
    question waits `index_wait` seconds at most for the profile.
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
        effort: Effort = "auto",
        reward_threshold: int = 8,
        max_iterations: int = 5,
        candidates: int = 8,
        start_with_sage: bool = False,
        agents: Sequence[Agent] = (),
        executors: Sequence[Executor] = (),
        constraints: Sequence[Constraint] = (),
        rules: Sequence[str] = (),
        memory: bool | str | PathLike[str] = True,
        examples: str | PathLike[str] | None = None,
        prompts: str | PathLike[str] | None = None,
        user: UserAgent | None = None,
        cache: bool | Literal["refresh"] = True,
        max_calls: int | None = None,
        max_cost: float = 1.0,
        max_rows: int = 1_000,
        python_timeout: float = 30.0,
        index_wait: float | None = None,
    ) -> None:
        workspace = workspace or Workspace.empty()
        given: dict[Role, Model | str | None] = {
            "swift": swift_model,
            "planner": planner_model,
            "feedback": feedback_model,
            "sage": sage_model,
        }
        self.memory = open_memory(workspace, memory)
        self.workspace = workspace
        self.user = user or UserAgent()
        self.events: list[Event] = []
        """Everything that has happened. `replay` rebuilds a conversation from it."""
        self._resources = Resources(
            workspace,
            Client(ReplyCache(write_only=cache == "refresh") if cache else None),
            cast(model, given),
            Thinking(effort, reward_threshold, max_iterations, candidates, start_with_sage),
            Prompts(prompts),
            self.memory,
            cache != "refresh",
            read_examples(examples),
            tuple(rules),
            max_calls,
            max_cost,
            max_rows,
            python_timeout,
            index_wait,
        )
        planner = assemble(agents, executors, constraints, cache)
        self._controller = Controller(planner, Solver(), self._resources)
        self._cancel = threading.Event()

    @property
    def state(self) -> State:
        return self._controller.state

    @property
    def answer(self) -> Answer | None:
        """Where the latest question stands."""
        return answer_so_far(self.state, self.workspace) if self.state.exchanges else None

    @property
    def effort(self) -> Effort:
        return self._resources.thinking.effort

    @effort.setter
    def effort(self, effort: Effort) -> None:
        self._resources.thinking = replace(self._resources.thinking, effort=effort)

    def ask(self, question: str) -> Answer:
        """Answer a question, approving every step. After a question back, give the reply here."""
        return self._complete(Say(question) if self.state.need == "question" else Ask(question))

    def solve(self, problem: str) -> Answer:
        """Solve a problem that is not about the data, with the whole loop."""
        return self._complete(Solve(problem))

    def _complete(self, command: Command) -> Answer:
        user = UserAgent(auto_advance=True) if type(self.user) is UserAgent else self.user
        for _ in self._start(command, user, None):
            pass
        return answer_so_far(self.state, self.workspace)

    def send(
        self, text: str | Command, on_progress: Callable[[Progress], None] | None = None
    ) -> Iterator[Event]:
        """Give a question, feedback, `<next>`, `<end>`, `<retry>`, or `<2>` for a reading.

        The work is done as the events are iterated. They end when the user is needed.
        """
        command = parse_command(text) if isinstance(text, str) else text
        return self._start(command, self.user, on_progress)

    def cancel(self) -> None:
        """Stop the running model call or query. Safe from any thread."""
        self._cancel.set()

    def replay(self, events: Iterable[Event]) -> None:
        """Take on another conversation's events, without calling a model or running a query."""
        self.events += map(self._controller.apply, events)

    def _start(
        self, command: Command, user: UserAgent, report: Callable[[Progress], None] | None
    ) -> Iterator[Event]:
        if isinstance(command, (Ask, Say)) and not command.text.strip():
            raise MeadowError("The question is empty. Say what you would like to know.")
        if isinstance(command, Choose) and not 1 <= command.number <= len(self.state.readings):
            raise MeadowError(f"There is no reading {command.number} to choose.")
        if isinstance(command, (Ask, Say)):
            command = type(command)(command.text.encode(errors="replace").decode())
        self._cancel = threading.Event()
        events = self._controller.run(command, user, self._cancel, report or (lambda _: None))
        return map(self._record, events)

    def _record(self, event: Event) -> Event:
        self.events.append(event)
        return event
