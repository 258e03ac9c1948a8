"""Put questions to the engine, many at once. Each dialogue has a conversation of its own."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from meadow_agents import Answer, Conversation, Model, UserAgent, events
from meadow_agents.engine.commands import Ask, Command, Say, Solve
from meadow_agents.llm.cache import open_cache
from meadow_agents.llm.client import Client
from meadow_agents.llm.model import PromptPart, Usage, usage_by_role, usage_json
from meadow_agents.llm.secrets import redact
from meadow_agents.memory.examples import read_examples
from meadow_agents.memory.of_sources import usual_file
from meadow_bench.baseline import ask_plainly, describe_database
from meadow_bench.databases import Databases
from meadow_bench.held_out import HeldOutMemory, other_examples
from meadow_bench.predictions import Prediction
from meadow_bench.questions import Question, conversations
from meadow_data import Cancelled, MeadowError, SourceError, Workspace

_MAX_SETUP_FAILURES = 5
_CHOOSE = "Take the likeliest reading, and state it as an assumption."
_AS_A_QUERY = "Give the answer to that question as one SQL query on the database's own tables."


@dataclass(frozen=True)
class Setup:
    """The settings of a benchmark run."""

    options: Mapping[str, Any]
    """The keyword arguments for each `Conversation`."""
    baseline: Model | None = None
    """If set, this model gets one plain prompt in place of the engine."""
    memory: bool | str = False
    """True for each database's usual memory file, or the path of one."""


@dataclass
class _Dialogue:
    """The state that earlier turns left: the engine's conversation, or the baseline's chat."""

    conversation: Conversation | None = None
    chat: list[PromptPart] = field(default_factory=list)


class Predictor:
    """Answers questions with the engine, or with the baseline prompt."""

    def __init__(self, setup: Setup, databases: Databases) -> None:
        self._setup = setup
        self._databases = databases
        self._examples = read_examples(setup.options.get("examples"))
        self._client = Client(open_cache(setup.options["cache"]))
        self._describe = cache(describe_database)
        self._workspaces: dict[str, Workspace] = {}
        self._opening = threading.Lock()
        self._conversations: set[Conversation] = set()
        self._cancel = threading.Event()
        Conversation(None, **setup.options)  # Wrong settings should fail once, here.

    def run(
        self, questions: Sequence[Question], at_once: int, keep: Callable[[Prediction], None]
    ) -> None:
        """Answer the questions in `at_once` threads, and pass each prediction to `keep`.

        It ends early only if it is interrupted, or if the model keeps failing for lack of setup.
        The latter raises `MeadowError`.
        """
        pool = ThreadPoolExecutor(at_once, "meadow")
        has_answered = False
        refusals: list[Answer] = []
        try:
            jobs = [
                pool.submit(self._run_dialogue, turns, keep) for turns in conversations(questions)
            ]
            for answer in (answer for job in as_completed(jobs) for answer in job.result()):
                has_answered |= answer.status == "ok"
                refusals = [*refusals, answer] if answer.needs_setup else []
                all_refused = not has_answered and len(refusals) == len(questions)
                if len(refusals) >= _MAX_SETUP_FAILURES or all_refused:
                    raise MeadowError(f"{answer.error} The same command goes on from here.")
        finally:
            self._stop(pool)

    def _stop(self, pool: ThreadPoolExecutor) -> None:
        self._cancel.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for conversation in list(self._conversations):
            conversation.cancel()
        pool.shutdown()
        for workspace in self._workspaces.values():
            workspace.close()

    def _run_dialogue(
        self, turns: list[Question], keep: Callable[[Prediction], None]
    ) -> list[Answer]:
        dialogue = _Dialogue()
        return [self._predict(question, dialogue, keep) for question in turns]

    def _predict(
        self, question: Question, dialogue: _Dialogue, keep: Callable[[Prediction], None]
    ) -> Answer:
        started = time.monotonic()
        blank = Prediction(question.index, question.id, question.db_id, question.text)
        try:
            workspace = self._workspace(question)
            ask = self._ask_plainly if self._setup.baseline else self._ask_engine
            answer, prediction = ask(question, workspace, dialogue, blank)
        except Cancelled:
            raise
        except Exception as error:
            if isinstance(error, MeadowError):
                message = str(error)
            else:
                message = f"{type(error).__name__}: {error}"
            answer = Answer("failed", error=message)
            prediction = replace(blank, is_final=False)
        is_sql = question.kind == "sql"
        is_ok = answer.status == "ok"
        sql = answer.sql if is_sql and is_ok and answer.portable else None
        has_answer = sql if is_sql else is_ok
        no_answer_error = None
        if not has_answer:
            no_answer_error = f"No answer was given as {'SQL' if is_sql else 'asked'}."
        if is_ok or not self._cancel.is_set():
            keep(
                replace(
                    prediction,
                    sql=sql,
                    answer=answer.text if is_ok and not is_sql else None,
                    error=redact(answer.error) if answer.error else no_answer_error,
                    seconds=round(time.monotonic() - started, 3),
                    usage=usage_json(answer.usage, answer.usage_by_role),
                )
            )
        return answer

    def _workspace(self, question: Question) -> Workspace:
        if not question.text:
            raise MeadowError("The question is empty.")
        if question.kind != "sql":
            return Workspace.empty()
        with self._opening:
            if question.db_id not in self._workspaces:
                suite = self._databases.suite(question.db_id)
                if not suite:
                    raise SourceError(f"The database {question.db_id} is missing.")
                self._workspaces[question.db_id] = self._databases.open(suite[0])
        return self._workspaces[question.db_id]

    def _ask_plainly(
        self, question: Question, workspace: Workspace, dialogue: _Dialogue, blank: Prediction
    ) -> tuple[Answer, Prediction]:
        assert self._setup.baseline
        values = {"engine": workspace.engine, "database": self._describe(workspace)}
        answer, is_final = ask_plainly(
            question, values, self._setup.baseline, self._client, self._cancel, dialogue.chat
        )
        return answer, replace(blank, is_final=is_final, tier="baseline")

    def _start_conversation(self, question: Question, workspace: Workspace) -> Conversation:
        memory: bool | HeldOutMemory = False
        if (chosen := self._setup.memory) and question.kind == "sql":
            path = usual_file(workspace) if chosen is True else Path(chosen)
            memory = HeldOutMemory(path, question, workspace.dialect)
        overrides = {
            "memory": memory,
            "examples": other_examples(self._examples, question),
            "user": UserAgent(auto_advance=True),
        }
        options = {**self._setup.options, **overrides}
        return Conversation(workspace.sibling(), wording=False, **options)

    def _ask_engine(
        self, question: Question, workspace: Workspace, dialogue: _Dialogue, blank: Prediction
    ) -> tuple[Answer, Prediction]:
        conversation = dialogue.conversation or self._start_conversation(question, workspace)
        dialogue.conversation = conversation
        first_event = len(conversation.events)
        first_exchange = len(conversation.state.exchanges)
        self._conversations.add(conversation)
        try:
            command = Ask(question.text) if question.kind == "sql" else Solve(question.text)
            answer = self._send_and_wait(conversation, command)
            nudge = _nudge(answer, conversation) if question.kind == "sql" else None
            if nudge:
                answer = self._send_and_wait(conversation, nudge)
        finally:
            self._conversations.discard(conversation)
        stalls = [e for e in conversation.events[first_event:] if isinstance(e, events.Stalled)]
        # A model that used up its calls or failed at the task has had its turn.
        is_final = answer.status != "failed" or not stalls or not stalls[-1].is_transient
        calls = [c for past in conversation.state.exchanges[first_exchange:] for c in past.calls]
        warnings = [finding.rule for finding in answer.findings if finding.severity == "warning"]
        outcome = replace(
            blank,
            is_final=is_final,
            confirmed=answer.confirmed,
            confidence=answer.confidence,
            warnings=warnings,
            tier=answer.tier,
            nudged=bool(nudge),
        )
        usage = sum((call.usage for call in calls), Usage())
        return replace(answer, usage=usage, usage_by_role=usage_by_role(calls)), outcome

    def _send_and_wait(self, conversation: Conversation, command: Command) -> Answer:
        for _ in conversation.send(command):
            if self._cancel.is_set():
                conversation.cancel()
        assert conversation.answer
        return conversation.answer


def _nudge(answer: Answer, conversation: Conversation) -> Command | None:
    """Return a follow-up command if the engine asked a question back, or answered without SQL.

    No user is there to choose a reading, and only SQL can be judged.
    """
    if conversation.state.need == "question":
        return Say(_CHOOSE)
    if answer.status == "ok" and not (answer.sql and answer.portable):
        return Ask(_AS_A_QUERY)
    return None
