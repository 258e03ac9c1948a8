"""The way in: a conversation about one database."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from meadow_agents.answer import Answer
from meadow_agents.commands import Ask, Command, Say, parse_command
from meadow_agents.controller import Controller
from meadow_agents.events import Event
from meadow_agents.executors.plan import Constraint
from meadow_agents.llm.cache import ReplyCache
from meadow_agents.llm.client import Client
from meadow_agents.llm.model import Model
from meadow_agents.outcome import answer_so_far
from meadow_agents.progress import Progress
from meadow_agents.roles import Agent, Executor, UserAgent
from meadow_agents.state import State
from meadow_agents.team import assemble
from meadow_agents.turn import Resources, Role
from meadow_data import MeadowError, Workspace


class Conversation:
    """Questions about a workspace, each able to build on those before.

    `agents` join the planner's team, and replace a built-in one of the same name. `executors`
    review every query that a model writes, once it has run. `constraints` judge every plan.
    `max_calls` and `max_cost` (US dollars) are caps for each question. `cache="refresh"` saves
    replies but reads none. A question waits `index_wait` seconds at most for the profile.
    """

    def __init__(
        self,
        workspace: Workspace,
        model: Model | str | None = None,
        *,
        planner_model: Model | str | None = None,
        agents: Sequence[Agent] = (),
        executors: Sequence[Executor] = (),
        constraints: Sequence[Constraint] = (),
        rules: Sequence[str] = (),
        user: UserAgent | None = None,
        cache: bool | Literal["refresh"] = True,
        max_calls: int = 30,
        max_cost: float = 1.0,
        max_rows: int = 1_000,
        index_wait: float | None = None,
    ) -> None:
        given: dict[Role, Model | str | None] = {
            "swift": model or planner_model,
            "planner": planner_model or model,
        }
        models = {role: Model(m) if isinstance(m, str) else m for role, m in given.items() if m}
        replies = ReplyCache(write_only=cache == "refresh") if cache else None
        client = Client(replies, max_calls, max_cost)
        self.workspace = workspace
        self.user = user or UserAgent()
        self.events: list[Event] = []
        """Everything that has happened. `replay` rebuilds a conversation from it."""
        self._controller = Controller(
            assemble(agents, executors, constraints),
            Resources(workspace, client, models, tuple(rules), max_rows, index_wait),
        )
        self._cancel = threading.Event()

    @property
    def state(self) -> State:
        return self._controller.state

    @property
    def answer(self) -> Answer | None:
        """Where the latest question stands."""
        return answer_so_far(self.state, self.workspace) if self.state.exchanges else None

    def ask(self, question: str) -> Answer:
        """Answer a question, approving every step. After `needs_input`, give the reply here."""
        command = Say(question) if self.state.need == "question" else Ask(question)
        user = UserAgent(auto_advance=True) if type(self.user) is UserAgent else self.user
        for _ in self._start(command, user, None):
            pass
        return answer_so_far(self.state, self.workspace)

    def send(
        self, text: str | Command, on_progress: Callable[[Progress], None] | None = None
    ) -> Iterator[Event]:
        """Give a question, feedback, `<next>`, `<end>` or `<retry>`.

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
        if isinstance(command, (Ask, Say)):
            command = type(command)(command.text.encode(errors="replace").decode())
        self._cancel = threading.Event()
        events = self._controller.run(command, user, self._cancel, report or (lambda _: None))
        return map(self._record, events)

    def _record(self, event: Event) -> Event:
        self.events.append(event)
        return event
