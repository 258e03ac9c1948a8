"""Putting questions to the engine, many at once. Each dialogue has a conversation of its own."""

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

_SETUP_FAILURES_BORNE = 5
_CHOOSE = "Take the likeliest reading, and state it as an assumption."
_AS_A_QUERY = "Give the answer to that question as one SQL query on the database's own tables."


@dataclass(frozen=True)
class Setup:
    options: Mapping[str, Any]
    """For each `Conversation`."""
    baseline: Model | None = None
    """If set, this model gets one plain prompt in place of the engine."""
    memory: bool | str = False


@dataclass
class _Dialogue:
    """What earlier turns have left: the engine's conversation, or the plain prompt's chat."""

    conversation: Conversation | None = None
    chat: list[PromptPart] = field(default_factory=list)


class Predictor:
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
        """Only an interruption ends it early, or settings with which nothing can be asked."""
        pool, has_answered = ThreadPoolExecutor(at_once, "meadow"), False
        refusals: list[Answer] = []
        try:
            jobs = [pool.submit(self._hold, turns, keep) for turns in conversations(questions)]
            for answer in (answer for job in as_completed(jobs) for answer in job.result()):
                has_answered |= answer.status == "ok"
                refusals = [*refusals, answer] if answer.needs_setup else []
                if len(refusals) >= _SETUP_FAILURES_BORNE or (
                    not has_answered and len(refusals) == len(questions)
                ):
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

    def _hold(self, turns: list[Question], keep: Callable[[Prediction], None]) -> list[Answer]:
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
            said = (
                str(error) if isinstance(error, MeadowError) else f"{type(error).__name__}: {error}"
            )
            answer, prediction = Answer("failed", error=said), replace(blank, is_final=False)
        is_sql, is_ok = question.kind == "sql", answer.status == "ok"
        sql = answer.sql if is_sql and is_ok and answer.portable else None
        has_answer = sql if is_sql else is_ok
        lacks = None if has_answer else f"No answer was given as {'SQL' if is_sql else 'asked'}."
        if is_ok or not self._cancel.is_set():
            keep(
                replace(
                    prediction,
                    sql=sql,
                    answer=answer.text if is_ok and not is_sql else None,
                    error=redact(answer.error) if answer.error else lacks,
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
        own = {
            "memory": memory,
            "examples": other_examples(self._examples, question),
            "user": UserAgent(auto_advance=True),
        }
        return Conversation(workspace.sibling(), **{**self._setup.options, **own})

    def _ask_engine(
        self, question: Question, workspace: Workspace, dialogue: _Dialogue, blank: Prediction
    ) -> tuple[Answer, Prediction]:
        conversation = dialogue.conversation or self._start_conversation(question, workspace)
        dialogue.conversation = conversation
        first_event = len(conversation.events)
        first_exchange = len(conversation.state.exchanges)
        self._conversations.add(conversation)
        try:
            answer = self._follow(
                conversation, (Ask if question.kind == "sql" else Solve)(question.text)
            )
            nudge = _nudge(answer, conversation) if question.kind == "sql" else None
            answer = self._follow(conversation, nudge) if nudge else answer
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

    def _follow(self, conversation: Conversation, command: Command) -> Answer:
        for _ in conversation.send(command):
            if self._cancel.is_set():
                conversation.cancel()
        assert conversation.answer
        return conversation.answer


def _nudge(answer: Answer, conversation: Conversation) -> Command | None:
    """No user is there to choose a reading, and only SQL can be judged."""
    if conversation.state.need == "question":
        return Say(_CHOOSE)
    return (
        Ask(_AS_A_QUERY) if answer.status == "ok" and not (answer.sql and answer.portable) else None
    )
