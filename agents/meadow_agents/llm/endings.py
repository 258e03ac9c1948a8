"""Why a reply ended, in the provider's own word.

litellm turns every finish reason that it does not know into "stop", and some known failures too.
It keeps the original nowhere, so its table of reasons is watched as it looks them up.
"""

from contextvars import ContextVar
from typing import Any

from meadow_agents.llm.errors import ProviderError

_WHOLE = frozenset(
    {"stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "complete", "completed"}
)

_looked_up: ContextVar[list[str]] = ContextVar("finish_reasons")


class WatchedReasons(dict[str, str]):
    """Stands in for litellm's table, and gives the same answers."""

    def get(self, reason: str, default: Any = None, /) -> Any:
        _looked_up.get([]).append(reason)
        return super().get(reason, default)


def watch_reasons() -> list[str]:
    """Returns a list that gains each reason which the running task's stream is given."""
    reasons: list[str] = []
    _looked_up.set(reasons)
    return reasons


def require_whole(reasons: list[str]) -> None:
    """Raises `ProviderError` if a reply that litellm reports as stopped did not end by itself."""
    for reason in reasons:
        if reason and str(reason).lower() not in _WHOLE:
            raise ProviderError("cut", f"the server ended it with the reason {reason}")
