"""Estimate how likely a model's query is to be right, and flag it if that is too low."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from meadow_agents.builtin.escalation.chooser import CHOSEN
from meadow_agents.builtin.style import style_of
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.model import ROLES
from meadow_agents.state.messages import Reply
from meadow_data import Finding
from meadow_data.checks import UNSURE

LEAST_CONFIDENCE = 0.63
"""Below this, an answer is unsure."""

# These are log-odds. docs/checks.md says how they were found.
_SMALL_MODEL = 1.49
_LARGE_MODEL = 3.0
_HESITATION = -0.92
_AFTER_AN_ANSWER = -0.83
_ONE_TABLE = -0.35
_DOUBT = -1.06
_CHOICE = -1.5
_WARNING = -2.66
_AGREEMENT = 0.2
_AGREEMENT_WITHOUT_LOGPROB = 0.65
_USUAL_LOGPROB = -0.75


class _Signal(NamedTuple):
    weight: float
    reason: str


class Confidence(Executor):
    """Sets a reply's confidence by adding up log-odds, and adds a note if it is low."""

    name = "confidence"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        signals = [*_reply_signals(reply)] if reply.sql and reply.tier in ROLES else []
        if not signals:
            return Verdict.accept()
        log_odds = _LARGE_MODEL
        if style_of(turn).is_often_wrong:
            log_odds = _SMALL_MODEL
            signals += _context_signals(turn)
        log_odds += sum(signal.weight for signal in signals)
        if reply.assessment.logprob is None:
            log_odds += _hesitation(_USUAL_LOGPROB)
        confidence = round(1 / (1 + math.exp(-log_odds)), 2)
        findings = [finding for finding in reply.findings if finding.rule != UNSURE]
        if confidence < LEAST_CONFIDENCE and not reply.warnings:
            findings.insert(0, _unsure(signals))
        return Verdict.accept(
            replace(reply, findings=tuple(findings)).assessed(confidence=confidence)
        )


def _reply_signals(reply: Reply) -> Iterator[_Signal]:
    if reply.assessment.logprob is not None:
        yield _Signal(
            _hesitation(reply.assessment.logprob), "the model was unsure of parts of the query"
        )
    if reply.assessment.agreement is not None:
        weight = _AGREEMENT_WITHOUT_LOGPROB if reply.assessment.logprob is None else _AGREEMENT
        yield _Signal(
            weight * (2 * reply.assessment.agreement - 1), "a second try gave another result"
        )
    if reply.doubts:
        yield _Signal(_DOUBT, "the query may not fit the question's wording")
    if any(finding.rule == CHOSEN for finding in reply.findings):
        yield _Signal(_CHOICE, "a small model chose between two readings")
    if reply.warnings:
        yield _Signal(_WARNING, "a check gave a warning")


def _context_signals(turn: Turn) -> Iterator[_Signal]:
    """Yield what makes a small model wrong more often than its own probabilities say."""
    if turn.state.earlier_answers:
        yield _Signal(_AFTER_AN_ANSWER, "a small model often misreads a follow-up")
    if len(turn.workspace.schema.tables) == 1:
        yield _Signal(_ONE_TABLE, "a small model often misreads a single untidy table")


def _hesitation(logprob: float) -> float:
    return _HESITATION * math.log1p(max(-logprob, 0))


def _unsure(signals: list[_Signal]) -> Finding:
    """Return a note that names the worst signal, and any that weighs at least half as much."""
    worst = min(signal.weight for signal in signals)
    reasons = "; ".join(signal.reason for signal in sorted(signals) if signal.weight <= worst / 2)
    message = f"This may be wrong: {reasons}. Read the SQL before you use it."
    return Finding(UNSURE, "note", message, message)
