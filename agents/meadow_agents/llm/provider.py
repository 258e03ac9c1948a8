"""The one module that knows litellm: a single streamed attempt, which can be cancelled."""

import asyncio
import gc
import logging
import os
import queue
import re
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from meadow_agents.llm.errors import Fault, ProviderError
from meadow_agents.llm.model import Completion, Model, Prompt, Usage
from meadow_agents.llm.request import Request
from meadow_agents.llm.roles import NO_KEY
from meadow_data import Cancelled, limits

_POLL_SECONDS = 0.02
_MAX_PAUSE_SECONDS = 30.0
_LIBRARY_PREFIX = re.compile(r"\b(litellm\.\w+:|\w+(Error|Exception)( -|:))\s*")

_starting = threading.Lock()


def preload() -> None:
    """Start importing litellm in the background: it takes seconds."""
    _loop().call_soon_threadsafe(_litellm)


def complete(
    model: Model,
    request: Request,
    on_text: Callable[[str], None],
    cancel: threading.Event,
) -> Completion:
    """Raises `ProviderError` or `Cancelled`. `on_text` is called on the caller's thread."""
    pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    attempt = asyncio.run_coroutine_threadsafe(_attempt(model, request, pieces.put), _loop())
    attempt.add_done_callback(lambda _: pieces.put(None))
    try:
        while not cancel.is_set():
            with suppress(queue.Empty):
                piece = pieces.get(timeout=_POLL_SECONDS)
                if piece is None:
                    return attempt.result()
                on_text(piece)
        raise Cancelled
    finally:
        attempt.cancel()


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    """A loop of our own: only a task can be cancelled mid-read, and the caller's may be busy."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # litellm's own logging tasks
    threading.Thread(target=loop.run_forever, name="meadow-models", daemon=True).start()
    return loop


@cache
def _litellm() -> Any:
    # Otherwise it downloads prices and tokenizers, and loads any stray .env file.
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # Collections during the import would stall the screen.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import litellm
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True
    warnings.filterwarnings("ignore", module=r"(litellm|pydantic)\b")
    return litellm


async def _attempt(model: Model, request: Request, on_text: Callable[[str], None]) -> Completion:
    litellm = _litellm()
    prompt, has_reasoned = request.prompt, False
    stream, text, finish_reason, usage = None, "", "", None
    try:
        async with asyncio.timeout(model.timeout) as silence:
            stream = await litellm.acompletion(
                model=model.name,
                messages=request.messages(model),
                api_base=model.api_base,
                api_key=_api_key(model),
                stream=True,
                max_retries=0,
                timeout=model.timeout + 1,
                **request.parameters(model),
            )
            async for chunk in stream:
                usage = getattr(chunk, "usage", None) or usage
                for choice in chunk.choices[:1]:
                    finish_reason = choice.finish_reason or finish_reason
                    has_reasoned |= bool(getattr(choice.delta, "reasoning_content", None))
                    if choice.delta.content:
                        text += choice.delta.content
                        on_text(choice.delta.content)
                if len(text) > limits.REPLY_CHARS:
                    return Completion(text, "length", _usage(model, prompt, text, None))
                pause = min(model.timeout, _MAX_PAUSE_SECONDS) if text else model.timeout
                silence.reschedule(asyncio.get_running_loop().time() + pause)
    except Exception as error:
        raise _classify(error) from None
    finally:
        if stream is not None:
            with suppress(Exception):
                await stream.aclose()
    # For some providers litellm makes up a "stop" when the connection just closes.
    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
        raise ProviderError("cut", "the stream ended early")
    has_reasoned |= "<think>" in text
    return Completion(text, finish_reason, _usage(model, prompt, text, usage), has_reasoned)


def _api_key(model: Model) -> str | None:
    """Local servers need no key, but the client insists on one.

    And for a compatible provider whose own variable is unset, litellm would send OpenAI's key.
    """
    if model.api_key:
        return model.api_key
    litellm = _litellm()
    _, provider, own_key, _ = litellm.get_llm_provider(model.name, api_base=model.api_base)
    if provider in litellm.openai_compatible_providers and provider != "openai":
        return own_key or NO_KEY
    keyless = model.api_base and provider == "openai" and not os.getenv("OPENAI_API_KEY")
    return NO_KEY if keyless else None


def _usage(model: Model, prompt: Prompt, text: str, reported: Any) -> Usage:
    asked = getattr(reported, "prompt_tokens", 0) or sum(len(p.content) for p in prompt) // 4
    said = getattr(reported, "completion_tokens", 0) or len(text) // 4
    litellm = _litellm()
    name, provider, *_ = litellm.get_llm_provider(model.name, api_base=model.api_base)
    cost = None
    # For a model that is not in its price list, litellm may ask a server or answer zero.
    if {name, f"{provider}/{name}"} & litellm.model_cost.keys():
        with suppress(Exception):
            cost = sum(
                litellm.cost_per_token(
                    model=model.name,
                    prompt_tokens=asked,
                    completion_tokens=said,
                    usage_object=reported,
                )
            )
    return Usage(1, 0, asked, said, cost or 0.0, unpriced_calls=int(cost is None))


def _classify(error: Exception) -> ProviderError:
    if isinstance(error, TimeoutError):
        return ProviderError("timeout", "it stopped sending")
    first_line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    detail = _LIBRARY_PREFIX.sub("", first_line)
    fault = _fault(error)
    status = getattr(error, "status_code", None)
    if fault in ("key", "quota", "rate", "server") and status:
        detail = f"{status}: {detail}"
    return ProviderError(fault, detail, _retry_after(error))


def _fault(error: Exception) -> Fault:
    litellm, said = _litellm(), str(error).lower()
    status = getattr(error, "status_code", None) or 0

    def says(pattern: str) -> bool:
        return re.search(pattern, said) is not None

    if isinstance(error, litellm.Timeout):
        return "timeout"
    if isinstance(error, litellm.exceptions.MidStreamFallbackError):
        return "cut"
    if isinstance(error, litellm.ContextWindowExceededError) or status == 413:
        return "length"
    if status in (401, 403) or says("missing credentials|api_key client option|missing .* api key"):
        return "key"
    if says("illegal header value|in headers|header injection|'ascii' codec"):
        return "key"
    if status == 404 or says("llm provider not provided"):
        return "name"
    if status == 402 or says("insufficient_quota|exceeded your current quota|credit balance"):
        return "quota"
    if status == 429:
        return "rate"
    if isinstance(error, litellm.APIConnectionError) or says("connection error|cannot connect"):
        return "connection"
    if status >= 500:
        return "server"
    return "length" if says("context (length|size|window)|prompt is too long") else "request"


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or getattr(
        getattr(error, "response", None), "headers", {}
    )
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
