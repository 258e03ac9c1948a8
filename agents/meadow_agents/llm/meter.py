"""Counting a piece of work's calls against the question's caps."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

from meadow_agents.llm.errors import CapReached
from meadow_agents.llm.model import Call, Usage
from meadow_agents.llm.progress import Progress, Reasoned, Streamed


@dataclass
class Meter:
    """One piece of work's calls, and its line to the user."""

    spent: Usage
    """On this question, before this work began."""
    cap: Usage
    cancel: threading.Event
    report: Callable[[Progress], None]
    skip_cache: bool = False
    sample: int = 0
    """Which of several replies to one prompt this is. All but the first are sampled freely."""
    calls: list[Call] = field(default_factory=list)
    _under_way: list[None] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def left(self) -> Usage:
        spent = sum((call.usage for call in self.calls), self.spent)
        calls = self.cap.calls - spent.calls - len(self._under_way)
        return Usage(calls, known_cost=self.cap.known_cost - spent.known_cost)

    def alongside(self, sample: int = 0) -> Self:
        """For work on another thread. It shares the account, and its text is not streamed."""

        def report(progress: Progress) -> None:
            if not isinstance(progress, Streamed | Reasoned):
                self.report(progress)

        return replace(self, report=report, sample=sample)

    @contextmanager
    def one_call(self) -> Iterator[None]:
        with self._lock:
            self._require_allowance()
            self._under_way.append(None)
        try:
            yield
        finally:
            self._under_way.pop()

    def _require_allowance(self) -> None:
        if self.left.calls <= 0:
            raise CapReached(
                f"This question has reached its cap of {self.cap.calls} model calls. "
                "Ask it in smaller parts, or raise --max-calls."
            )
        if self.left.known_cost <= 0:
            raise CapReached(
                f"This question has reached its spending cap of ${self.cap.known_cost:g}. "
                "Ask it in smaller parts, or raise --max-cost."
            )
