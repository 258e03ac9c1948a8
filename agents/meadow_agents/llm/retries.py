"""How often a failed call is made again, and after how long."""

from typing import NamedTuple

from meadow_agents.llm.errors import Fault, ProviderError
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.progress import Notice
from meadow_data import Cancelled


class _Backoff(NamedTuple):
    attempts: int = 1
    first_seconds: float = 0.5


_BACKOFFS: dict[Fault, _Backoff] = {
    # Most limits are counted by the minute, and these waits add up to just over one.
    "rate": _Backoff(6, 2.0),
    "server": _Backoff(4),
    "cut": _Backoff(3),
    "connection": _Backoff(2),
    "timeout": _Backoff(2),
}
_LONGEST_WAIT_SECONDS = 60.0


def wait_to_retry(
    error: ProviderError, failures: int, role: Role, model: Model, meter: Meter
) -> None:
    """Raises `ModelError` if `failures` of this kind are enough, or `Cancelled`."""
    attempts, first_seconds = _BACKOFFS.get(error.fault, _Backoff())
    wait = error.retry_after or first_seconds * 2 ** (failures - 1)
    if failures >= attempts or wait > _LONGEST_WAIT_SECONDS:
        raise error.final(role, model) from None
    meter.report(Notice(f"{error.cause(model)}. Trying again in {wait:.2g} s."))
    if meter.cancel.wait(wait):
        raise Cancelled from None
