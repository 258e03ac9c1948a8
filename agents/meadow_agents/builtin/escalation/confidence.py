"""How likely a model's query is to be right, and whether that is enough to confirm it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.model import ROLES
from meadow_agents.state.messages import Reply
from meadow_data import Finding
from meadow_data.checks.finding import UNSURE

LEAST_CONFIDENCE = 0.6
"""Below this, an answer is unsure."""

# These are log-odds. docs/confidence.md says how they were found.
_SMALL_MODEL = 2.0
_LARGE_MODEL = 4.0
_HESITATION = -1.0
_DISAGREEMENT = -1.5
_AGREEMENT = 0.5
_DOUBT = -0.8
_WARNING = -2.0
_USUAL_LOGPROB = -1.0


class _Sign(NamedTuple):
    weight: float
    said: str


class Confidence(Executor):
    name = "confidence"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        signs = sorted(_signs(reply)) if reply.sql and reply.tier in ROLES else []
        if not signs:
            return Verdict.accept()
        odds = _SMALL_MODEL if turn.is_compact() else _LARGE_MODEL
        odds += sum(sign.weight for sign in signs)
        odds += _hesitation(_USUAL_LOGPROB) if reply.logprob is None else 0
        confidence = round(1 / (1 + math.exp(-odds)), 2)
        findings = [finding for finding in reply.findings if finding.rule != UNSURE]
        if confidence < LEAST_CONFIDENCE and not reply.warnings:
            findings.insert(0, _unsure(signs))
        return Verdict.accept(replace(reply, confidence=confidence, findings=tuple(findings)))


def _signs(reply: Reply) -> Iterator[_Sign]:
    if reply.logprob is not None:
        yield _Sign(_hesitation(reply.logprob), "the model hesitated as it wrote the query")
    if reply.agreement is not None:
        weight = _DISAGREEMENT + reply.agreement * (_AGREEMENT - _DISAGREEMENT)
        yield _Sign(weight, "asked in another way, it gave another result")
    if reply.doubts:
        yield _Sign(_DOUBT, "the query may not fit the question's wording")
    if reply.warnings:
        yield _Sign(_WARNING, "the checks warn of it")


def _hesitation(logprob: float) -> float:
    return _HESITATION * math.log1p(max(-logprob, 0))


def _unsure(signs: list[_Sign]) -> Finding:
    """Name the weightiest sign, and each other that counts for at least half as much."""
    reasons = [sign.said for sign in signs if sign.weight <= signs[0].weight / 2]
    message = (
        f"Meadow is unsure of this answer: {'; '.join(reasons)}. Read the SQL before you use it."
    )
    return Finding(UNSURE, "note", message, message)
