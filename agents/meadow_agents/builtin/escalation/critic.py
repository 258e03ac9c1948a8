"""The critic: a model grades a reply by its real output, and a low score causes another try.

Swift is the model that tries first, and Sage is the larger model that takes over from it.
"""

from collections.abc import Sequence

from meadow_agents.builtin.attempts import is_unrepaired
from meadow_agents.builtin.escalation.tiers import can_escalate, is_small_swift, is_swift
from meadow_agents.builtin.executors.sql import with_note
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.errors import ModelError
from meadow_agents.llm.model import ROLES
from meadow_agents.llm.secrets import redact
from meadow_agents.prompting.formatting import format_findings, format_output
from meadow_agents.prompting.parsing.grade import read_grade
from meadow_agents.state.messages import Grade, Reply
from meadow_data.common import preview, shorten

_ROWS_SHOWN = 10
_ROUNDS_WITHOUT_GAIN = 2
_REMINDER = "Your last reply had no readable score. End with a line such as `Score: 6`."


class Critic(Executor):
    """Grades doubtful replies from 1 to 10. Put it last among an agent's executors."""

    name = "critic"
    grades = True
    max_retries = 1_000  # It hands over by itself, after the rounds that the user allows.

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        """Accept a reply that needs no grade or scores enough. Otherwise retry or escalate."""
        if not _needs_grading(reply, turn):
            return Verdict.accept()
        if is_small_swift(turn, "feedback") or _is_only_unsure(reply, turn):
            return _without_a_critic(reply, turn)
        # It has a grade already if the work was stopped just after the attempt was recorded.
        earlier = turn.attempts[:-1] if reply.assessment.grade else turn.attempts
        grade = reply.assessment.grade or _grade(reply, turn)
        graded = reply.assessed(grade=grade)
        if grade.score is None:
            return Verdict("escalate", graded, grade.critique, _describe_outcome(reply, turn))
        if grade.score >= turn.options.reward_threshold:
            return Verdict.accept(graded)
        reason = f"Scored {grade.score}/10. {grade.critique}".strip()
        if stop_reason := _why_stop([*earlier, graded], turn):
            return Verdict(
                "escalate", graded, f"{stop_reason}. {reason}", _describe_outcome(reply, turn)
            )
        advice = (
            "That is a reviewer's score and critique. Reply again, in full and in the same form."
        )
        return Verdict("retry", graded, reason, f"{_describe_outcome(reply, turn)}\n\n{advice}")


def _without_a_critic(reply: Reply, turn: Turn) -> Verdict:
    """Escalate a doubtful reply to the larger model without grading it, or else accept it.

    A small model would pass too much of its own work.
    """
    if not (can_escalate(turn) and (reply.cautions or turn.is_contested)):
        note = "This answer was not reviewed, since the only model is a small one."
        return Verdict.accept(with_note(reply, "ungraded", note) if turn.is_problem else None)
    reason = (
        format_findings(reply.cautions[:1], turn.disclosure) or "The last result was turned down."
    )
    return Verdict(
        "escalate",
        reply.assessed(grade=Grade(None, reason)),
        reason,
        _describe_outcome(reply, turn),
    )


def _is_only_unsure(reply: Reply, turn: Turn) -> bool:
    """Return whether the reply has low confidence but no warning, and Sage can take it over.

    With no fault to grade, only another model can do better.
    """
    is_unsure = bool(reply.cautions) and not reply.warnings
    return is_unsure and can_escalate(turn) and not is_swift(turn, "sage")


def _needs_grading(reply: Reply, turn: Turn) -> bool:
    effort = turn.options.effort
    if effort == "fast" or reply.tier not in ROLES or reply.plan or reply.request.replan:
        return False
    if is_unrepaired(reply):
        return False
    # No model can settle how a file was meant.
    warnings = (finding for finding in reply.warnings if finding.rule != "file_doubts")
    doubted = turn.is_contested or not turn.standing_findings.issuperset(warnings)
    doubted |= _is_only_unsure(reply, turn)
    return doubted or turn.is_problem or effort == "careful"


def _why_stop(attempts: Sequence[Reply], turn: Turn) -> str | None:
    """Return the reason to stop asking for new attempts, or None to go on."""
    scores = [attempt.score for attempt in attempts]
    if turn.role == "sage":
        return "The larger model did no better"
    if len(scores) >= turn.options.max_iterations:
        return f"No pass in {len(scores)} round{'s' if len(scores) > 1 else ''}"
    rounds_since_best = len(scores) - 1 - scores.index(max(scores))
    if rounds_since_best >= _ROUNDS_WITHOUT_GAIN:
        return "No better score in two rounds"
    return None


def _grade(reply: Reply, turn: Turn) -> Grade:
    template = "problem_critic" if turn.is_problem else "critic"
    instructions = turn.prompt(template, threshold=turn.options.reward_threshold)
    about = _text_to_review(reply, turn)
    try:
        for shown in (about, f"{about}\n\n{_REMINDER}"):
            response = turn.ask_model(instructions, role="feedback", about=shown)
            if grade := read_grade(response):
                return grade
            # Otherwise the same question would never be graded.
            turn.resources.client.forget(turn.meter.calls[-1])
    except ModelError as error:
        return Grade(None, redact(str(error)))
    return Grade(
        None, f'The critic gave no score from 1 to 10. It said: "{preview(response, 300)}"'
    )


def _text_to_review(reply: Reply, turn: Turn) -> str:
    """Return what the critic is shown: the attempt, its output, rivals and the last grade."""
    parts = [f"# Attempt {len(turn.attempts) + 1}, to review", shorten(reply.text, 8_000)]
    parts.append(_describe_outcome(reply, turn))
    for reading in reply.assessment.readings:
        if not reading.reply.has_same_code_as(reply):
            output = format_output(reading.reply, turn.disclosure, 3, 600)
            parts.append(f"{reading.votes} other candidate(s): {reading.reply.summary}\n{output}")
    if turn.attempts and (before := turn.attempts[-1].assessment.grade) and before.score:
        same = (
            "the same code" if turn.attempts[-1].has_same_code_as(reply) else "the attempt before"
        )
        parts.append(f"You gave {same} {before.score}/10: {before.critique}")
    return "\n\n".join(parts)


def _describe_outcome(reply: Reply, turn: Turn) -> str:
    parts = [
        f"It gave:\n{format_output(reply, turn.disclosure, _ROWS_SHOWN, turn.context_chars // 5)}"
    ]
    for heading, findings in (("Warnings from the checks", reply.warnings), ("Notes", reply.notes)):
        if listed := format_findings(findings, turn.disclosure).strip():
            parts.append(f"{heading}:\n{listed}")
    return "\n\n".join(parts)
