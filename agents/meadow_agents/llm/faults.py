"""Telling what went wrong from an exception of litellm's.

litellm wraps a provider's error up to three times and may change its status on the way, so the
innermost status and the provider's own words count for most.
"""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from meadow_agents.llm.errors import Fault, ProviderError

_DEEPEST_CAUSE = 8
_LIBRARY_PREFIX = re.compile(r"\b(litellm\.\w+:|\w+(Error|Exception)( -|:))\s*")
_QUOTED_MESSAGE = re.compile(r"""["'](?:message|error)["']: ?(["'])((?:\\.|(?!\1).)+)\1""")
_WAIT = re.compile(r"(?:retry in|try again in|retrydelay\W+) ?((?:\d+(?:\.\d+)?(?:ms|h|m|s))+)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|context (the )?overflow|(prompt|input) is too long"
    r"|request too large|input token count .* exceeds|too many input tokens"
)
_NO_CREDENTIALS = re.compile(
    r"missing credentials|api_key client option|missing .* api key|api key not valid"
    r"|illegal header value|in headers|header injection|'ascii' codec"
    r"|unable to locate credentials|default credentials|load vertex credentials|reauthentication"
    r"|sso (session|token)|config profile .* not be found|could not resolve project_id"
    r"|no module named 'google|import of google"
)
_NO_SUCH_MODEL = re.compile(r"llm provider not provided|model identifier is invalid|invalid_model")
_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota|credit balance")
# Google words each of its rate limits as OpenAI does a lack of credit.
_FROM_GOOGLE = re.compile(r"resource_exhausted|quota exceeded for metric|ai\.google\.dev")
_RATE_LIMIT = re.compile(r"rate[ _]limit|too many requests|throttl")
_CUT = re.compile(r"stream ended before|connection error|payload is not completed")


def classify(error: BaseException) -> ProviderError:
    causes = _causes(error)
    said = " ".join(f"{cause} {_body(cause) or ''}" for cause in causes).lower()
    status = next(filter(None, map(_status, reversed(causes))), 0)
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    fault = _refusal(said, status) or _failure(said, status, kinds)
    detail = "it stopped sending" if fault == "timeout" else _detail(causes)
    if fault in ("key", "quota", "rate", "server") and status:
        detail = f"{status}: {detail}"
    return ProviderError(fault, detail, _wait_in_headers(causes) or _wait_in_words(said))


def _refusal(said: str, status: int) -> Fault | None:
    """Returns the fault if the provider said why it would not answer."""
    if status == 413 or _TOO_LONG.search(said):
        return "length"
    if status in (401, 403) or _NO_CREDENTIALS.search(said):
        return "key"
    if status == 404 or _NO_SUCH_MODEL.search(said):
        return "name"
    if status == 429 and _FROM_GOOGLE.search(said):
        if re.search(r"limit: 0\b|credits are depleted", said):
            return "quota"
        return "daily" if "perday" in said else "rate"
    if status == 402 or _NO_CREDIT.search(said):
        return "quota"
    # Inside a stream, a rate limit may come with no status or as a 500.
    if status == 429 or (status in (0, 500) and _RATE_LIMIT.search(said)):
        return "rate"
    return None


def _failure(said: str, status: int, kinds: set[str]) -> Fault:
    if kinds & {"Timeout", "TimeoutError"}:
        return "timeout"
    # Ollama's errors inside a stream have no status, and litellm gives them 400.
    if status >= 500 or "unexpected response from ollama" in said:
        return "connection" if "cannot connect" in said else "server"
    if status:
        return "request"
    if "cannot connect" in said:
        return "connection"
    if "MidStreamFallbackError" in kinds:
        return "cut" if _CUT.search(said) or "TransportError" in kinds else "server"
    if "APIConnectionError" in kinds:
        return "connection"
    return "server" if "BaseLLMException" in kinds else "request"


def _causes(error: BaseException) -> list[BaseException]:
    """Returns the error and those that it wraps, outermost first."""
    causes = [error]
    while len(causes) < _DEEPEST_CAUSE:
        last = causes[-1]
        inner = getattr(last, "original_exception", None) or last.__cause__ or last.__context__
        if not isinstance(inner, Exception):
            break
        causes.append(inner)
    return causes


def _body(error: BaseException) -> object:
    return getattr(error, "body", None)


def _status(error: BaseException) -> int:
    """Returns 0 for an error whose status litellm has made up."""
    if type(error).__name__ in ("MidStreamFallbackError", "APIConnectionError"):
        return 0
    body = _body(error)
    in_body = body.get("code") if isinstance(body, dict) else None
    given = (str(getattr(error, "status_code", None)), str(in_body))
    return next((int(code) for code in given if re.fullmatch(r"[45]\d\d", code)), 0)


def _detail(causes: list[BaseException]) -> str:
    """Returns the provider's own words where they can be found, and otherwise litellm's."""
    for body in map(_body, causes):
        words = body.get("message") if isinstance(body, dict) else body
        if words and isinstance(words, str):
            return words
    error = getattr(causes[0], "original_exception", None) or causes[0]
    if quoted := _QUOTED_MESSAGE.search(str(error)):
        return re.sub(r"\\+n", " ", quoted[2]).replace("\\", "")
    first_line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return _LIBRARY_PREFIX.sub("", first_line).partition(" Handle with `")[0]


def _wait_in_headers(causes: list[BaseException]) -> float | None:
    for cause in causes:
        headers = getattr(cause, "litellm_response_headers", None) or getattr(
            getattr(cause, "response", None), "headers", {}
        )
        value = headers.get("retry-after", "")
        with suppress(ValueError):
            return max(0.0, float(value))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _wait_in_words(said: str) -> float | None:
    """An error inside a stream has no headers, and Google never sends Retry-After."""
    found = _WAIT.search(said)
    if found is None:
        return None
    parts = re.findall(r"([\d.]+)(ms|h|m|s)", found[1])
    return sum(float(number) * _SECONDS[unit] for number, unit in parts)
