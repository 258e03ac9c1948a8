"""Choose which reply to fall back on when no attempt at a task has passed review."""

from collections.abc import Sequence
from dataclasses import replace

from meadow_agents.state.messages import (
    Message,
    Reading,
    Reply,
)
from meadow_agents.state.state import Chat, Exchange
from meadow_data import Finding

UNREPAIRED = "unrepaired"


def best_attempt(attempts: Sequence[Reply], ending: Message) -> Reply:
    """Return the attempt with the highest score, with a warning that it is unconfirmed.

    A tie goes to Sage's attempt, then to the one with fewer warnings, then to the later one.
    `ending` says why the attempts stopped.
    """

    def rank(reply: Reply) -> tuple[int, bool, int]:
        return reply.score, reply.tier == "sage", -len(reply.warnings)

    best = max(reversed(attempts), key=rank)
    among = f" It is the best of {len(attempts)} attempts." if len(attempts) > 1 else ""
    critic_stopped = ending.sender == "critic" and attempts[-1].score > 0
    grade = best.assessment.grade
    repeats_critique = grade is not None and ending.headline == grade.critique
    is_explained = critic_stopped or repeats_critique
    stopped = "" if is_explained else f" The search for a better one stopped: {ending.headline}"
    return _unconfirmed(best, among + stopped)


def best_standby(exchange: Exchange, chat: Chat, ending: Message) -> tuple[Reply, str] | None:
    """Return the best reply that ran before a repair, and the executor that objected to it.

    Return None if there is none, or if the chat has fallen back on one already.
    """
    if chat.reply and is_unrepaired(chat.reply):
        return None
    branches = [
        branch for branch in exchange.chats[chat.round_start :] if branch.label == chat.label
    ]
    standbys = [(branch.standby, branch.supervisor) for branch in branches if branch.standby]
    if not standbys:
        return None
    reply, objector = min(standbys, key=lambda pair: quality_key(pair[0]))
    if reply.result is None:
        return reply, objector  # It is prose, whose unsourced claims are marked already.
    if reply.doubts and not reply.warnings:
        return reply, objector  # A doubt that got no answer is still only a note.
    message = (
        f"Unconfirmed: a review doubted this query, and no better one was found. {ending.headline}"
    )
    finding = Finding(UNREPAIRED, "warning", message, message)
    return replace(reply, findings=(*reply.warnings, finding, *reply.notes)), objector


def is_unrepaired(reply: Reply) -> bool:
    """Return whether the reply is a fallback that was kept after its repairs failed."""
    return any(finding.rule == UNREPAIRED for finding in reply.findings)


def quality_key(reply: Reply) -> tuple[bool, int]:
    """Return a sort key that puts better replies first: not empty, then fewest warnings."""
    is_empty = reply.result is not None and not reply.result.rows
    return is_empty, len(reply.warnings)


def _unconfirmed(attempt: Reply, more: str = "") -> Reply:
    verdict = "it could not be graded."
    if attempt.score:
        verdict = f"a second look gave this {attempt.score}/10."
    grade = attempt.assessment.grade
    message = f"Unconfirmed: {verdict} {grade.critique if grade else ''}{more}"
    finding = Finding("critic", "warning", message, message)
    return replace(attempt, findings=(*attempt.warnings, finding, *attempt.notes))


def with_readings(reply: Reply, chat: Chat) -> Reply:
    """Return the reply with the chat's alternative results and earlier vote tallies attached.

    An alternative that the critic rejected is marked unconfirmed. This way, neither sending the
    same code again nor choosing it undoes a vote or the critic's verdict.
    """
    same = (attempt for attempt in chat.attempts if attempt.has_same_code_as(reply))
    tally = [finding for attempt in same for finding in attempt.findings if finding.rule == "vote"]
    reply = replace(reply, findings=tuple(dict.fromkeys([*reply.findings, *tally])))
    if chat.settled and reply.assessment.readings and not chat.readings:
        return reply  # The user has chosen among readings that were judged already.
    judged = [reply, *map(_unconfirmed, reversed(chat.attempts))]

    def as_judged(reading: Reading) -> Reading:
        known = next(
            (other for other in judged if other.has_same_code_as(reading.reply)), reading.reply
        )
        return replace(reading, reply=known.assessed(readings=()))

    return reply.assessed(readings=tuple(map(as_judged, chat.readings)))
