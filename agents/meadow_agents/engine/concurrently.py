"""Several jobs at once, on threads that share the caller's session and can be cancelled."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")


def concurrently(
    jobs: Sequence[Callable[[], T]],
    at_once: int,
    cancel: threading.Event,
    report: Callable[[int], None],
) -> list[T]:
    """Their results, in order. After a failure no job begins, and those under way finish."""
    pool = ThreadPoolExecutor(max(at_once, 1), "meadow")
    try:
        futures = [pool.submit(copy_context().run, job) for job in jobs]
        report(0)
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            report(done)
        return [future.result() for future in futures]
    except KeyboardInterrupt:
        cancel.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
