"""The policy for a rejected reply: repair it, then escalate, then keep the best attempt.

Swift is the model that tries first, and Sage is the larger model that takes over from it.
"""

from collections.abc import Sequence
from dataclasses import replace

from meadow_agents import events
from meadow_agents.builtin import learning
from meadow_agents.builtin.agents.sql import TypedSql
from meadow_agents.builtin.attempts import best_attempt, best_standby, with_readings
from meadow_agents.builtin.escalation.tiers import can_escalate
from meadow_agents.builtin.escalation.vote import VOTE
from meadow_agents.builtin.executors.python import RunPython
from meadow_agents.builtin.tracing import with_traced_assumptions
from meadow_agents.builtin.wording import word_answer
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.policy import Policy
from meadow_agents.engine.turn import Turn
from meadow_agents.events import Event
from meadow_agents.llm.errors import CapReached, ModelError, ModelSetupError
from meadow_agents.llm.model import ROLES
from meadow_agents.llm.secrets import redact
from meadow_agents.prompting.parsing.lines import file_asked_for
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.fold import fold
from meadow_agents.state.messages import Message, Reply
from meadow_agents.state.outcome import conclusion_for_reply
from meadow_agents.state.state import Purpose, State
from meadow_data import Finding
from meadow_data.checks import FILE_WANTED, UNSURE

SAGE = "sage"


class Escalation(Policy):
    takeover_order = "Sage, take this over. Work it out for yourself from the start."

    def prepare(self, turn: Turn) -> list[Event]:
        tables = () if turn.is_problem else turn.workspace.schema.tables
        if not any(table.has_doubtful_layout for table in tables):
            return []
        from meadow_agents.builtin.sheets import read_doubtful_sheets

        return [*read_doubtful_sheets(turn)]

    def on_objection(self, turn: Turn, objector: Executor, verdict: Verdict) -> list[Event]:
        """Return the events that follow an objection, and record a newly graded attempt."""
        reply = turn.state.open_chats[-1].reply
        is_recorded = reply is not None and reply.assessment.grade is not None
        if not (objector.grades and verdict.reply) or is_recorded:
            return [_on_objection(turn, verdict, objector)]
        attempted = events.Attempted(verdict.reply)
        turn = replace(turn, state=fold(turn.state, attempted))
        return [attempted, _on_objection(turn, verdict, objector)]

    def on_model_error(self, turn: Turn, error: ModelError) -> Event:
        """Return the event that follows a failed call: escalate, fall back, or else stall."""
        failure = Message("failure", turn.state.open_chats[-1].handler, redact(str(error)))
        may_escalate = turn.state.task_chat.attempts and not isinstance(error, CapReached)
        takeover = _take_over(turn, replace(failure, kind="objection")) if may_escalate else None
        if event := takeover or _fall_back(turn, failure):
            return event
        takeover_reasons = [
            chat.messages[0].headline
            for chat in turn.state.open_chats
            if chat.purpose == "takeover"
        ]
        text = "\nThe larger model could not take over: ".join([*takeover_reasons, failure.text])
        return events.Stalled(
            text, isinstance(error, ModelSetupError), is_transient=error.is_transient
        )

    def executors_for_edit(self, reply: Reply) -> Sequence[Executor]:
        return (RunPython(),) if reply.code else TypedSql.executors

    def before_offer(self, reply: Reply, turn: Turn) -> Reply:
        """Add the alternative results, mark unsourced assumptions, and summarise the result."""
        reply = with_traced_assumptions(with_readings(reply, turn.state.task_chat), turn)
        file = file_asked_for(turn.question) if reply.result and turn.is_last_step else ""
        if file and not turn.workspace.schema.table(file.rpartition(".")[0]):
            note = Finding(FILE_WANTED, "note", "No file has been written yet.", data=(file,))
            reply = replace(reply, findings=(*reply.findings, note))
        if reply.conclusion or reply.plan:
            return reply
        dialect = turn.workspace.queries.dialect_of(reply.sql) if reply.sql else ""
        return replace(reply, conclusion=conclusion_for_reply(reply, dialect, turn.task))

    def after_answer(self, reply: Reply, turn: Turn) -> list[Event]:
        worded = word_answer(reply, turn) if turn.resources.words_answers else None
        return [worded] if worded else []

    def once_chosen(self, reply: Reply) -> Reply:
        """Remove the vote tally and the low confidence, which the user's choice settles."""
        findings = tuple(f for f in reply.findings if f.rule not in (VOTE, UNSURE))
        return replace(reply, findings=findings).assessed(confidence=None)

    def remember(self, state: State, resources: Resources) -> str | None:
        return learning.remember(state, resources)


def _on_objection(turn: Turn, verdict: Verdict, executor: Executor) -> Event:
    """Return the next event for an objection: a repair, a takeover, a fallback or a failure."""
    chat = turn.state.open_chats[-1]
    objection = verdict.as_message(executor.name)
    objection_only = replace(objection, text=verdict.full_reason)
    if verdict.kind == "fail":
        # If Swift had an answer earlier, its giving up is not final.
        takeover = _take_over(turn, objection) if turn.state.task_chat.attempts else None
        return takeover or _fail(turn, objection_only)
    if verdict.kind == "escalate":
        return _escalate_or_give_up(turn, objection)
    if executor.max_retries == 0:
        return _escalate_or_give_up(turn, objection_only)
    purpose: Purpose = "rethink" if executor.grades else "repair"
    continues_branch = chat.kind == "branch" and chat.purpose == purpose
    if executor.helper or not continues_branch or chat.handler != turn.state.open_chats[-2].handler:
        handler = executor.helper.name if executor.helper else chat.handler
        can_stand = verdict.reply and (verdict.reply.result or verdict.reply.conclusion)
        standby = verdict.reply if can_stand else None
        return events.BranchOpened(objection, handler, purpose, standby)
    if sum(m.sender == executor.name for m in chat.messages) < executor.max_retries:
        return events.Instructed(objection)
    attempts = 1 + sum(message.kind == "reply" for message in chat.messages)
    gave_up = f"Gave up after {attempts} attempts. {verdict.full_reason}"
    return _escalate_or_give_up(turn, replace(objection, text=gave_up))


def _escalate_or_give_up(turn: Turn, reason: Message) -> Event:
    """Let Sage take over. If it cannot, use the best earlier reply, or else fail the step."""
    return _take_over(turn, reason) or _fall_back(turn, reason) or _fail(turn, reason)


def _take_over(turn: Turn, reason: Message) -> Event | None:
    chats = turn.state.open_chats
    task_chats = chats[chats.index(turn.state.task_chat) :]
    by_model = any(chat.reply and chat.reply.tier in ROLES for chat in task_chats)
    may_escalate = by_model and can_escalate(turn)
    return events.BranchOpened(reason, SAGE, "takeover") if may_escalate else None


def _fall_back(turn: Turn, reason: Message) -> Event | None:
    """Return an event that falls back on the best earlier reply, or None if there is none."""
    task = turn.state.task_chat
    if task.attempts:
        return events.Settled(best_attempt(task.attempts, reason), reason)
    standby = best_standby(turn.state.current, task, reason)
    names = turn.task_executors
    if standby is None:
        return None
    reply, objector = standby
    if objector not in names:
        return None
    return events.FellBack(reply, names.index(objector) + 1, reason)


def _fail(turn: Turn, reason: Message) -> Event:
    # Otherwise asking again would replay the same failure from the cache.
    for call in turn.state.current.calls:
        turn.resources.client.forget(call)
    return events.Stalled(redact(reason.text), gave_up=True, suggestion=reason.suggestion)
