"""Getting one whole reply: from the cache, or from a model with bounded retries."""

from collections import defaultdict
from dataclasses import replace
from itertools import count

from meadow_agents.llm import provider
from meadow_agents.llm.cache import ReplyCache, cache_key
from meadow_agents.llm.embedded import server_for
from meadow_agents.llm.errors import Fault, ModelError, ProviderError
from meadow_agents.llm.meter import Meter
from meadow_agents.llm.model import (
    FREE,
    Call,
    Completion,
    Model,
    Prompt,
    PromptPart,
    ReplyShape,
    Role,
    Usage,
)
from meadow_agents.llm.replay import Replay
from meadow_agents.llm.secrets import redact_key
from meadow_agents.llm.weights import is_embedded
from meadow_agents.progress import Called, Notice, Streamed
from meadow_data import Cancelled, limits

_ATTEMPTS: dict[Fault, int] = {"rate": 4, "server": 4, "cut": 3, "connection": 2, "timeout": 2}
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60.0
_ATTEMPTS_AT_A_WHOLE_REPLY = 3


class Client:
    def __init__(self, cache: ReplyCache | None) -> None:
        self._cache = cache
        self.finished: dict[str, str] = {}
        """By cache key, replies that work which is being resumed has had already."""
        self._rejected_parameters: defaultdict[Model, set[str]] = defaultdict(set)

    def ask(
        self, role: Role, model: Model, prompt: Prompt, meter: Meter, shape: ReplyShape = FREE
    ) -> str:
        """A reply that is neither empty nor cut off. Raises `ModelError` or `Cancelled`."""
        key = cache_key(model, prompt, meter.sample, shape)
        saved = self.finished.pop(key, None)
        if not saved and self._cache and not meter.skip_cache:
            saved = self._cache.get(key)
        if saved:
            meter.calls.append(Call(role, model.name, prompt, saved, Usage(cached=1), key))
            return saved
        sent = prompt
        for attempt in range(1, _ATTEMPTS_AT_A_WHOLE_REPLY + 1):
            with meter.one_call():
                completion = self._complete(role, model, sent, meter)
                text = redact_key(completion.text, model.api_key)
                meter.calls.append(
                    call := Call(role, model.name, sent, text, completion.usage, key)
                )
            if len(completion.text) > limits.REPLY_CHARS:
                raise ModelError(
                    f"The reply from {model.name} ran past the limit of {limits.REPLY_CHARS:,} "
                    "characters, and was stopped. Ask again, or choose another model."
                )
            flaw = _flaw(completion)
            if flaw is None:
                if self._cache:
                    self._cache.store.put({key: text})
                meter.report(Called(call))
                return text
            if attempt < _ATTEMPTS_AT_A_WHOLE_REPLY:
                meter.report(Notice(f"The reply was {flaw}. Asking again."))
            nudge = f"\n\nYour last reply was {flaw}. Reply again, briefly and in full."
            sent = (*prompt[:-1], PromptPart("user", prompt[-1].content + nudge))
        raise ModelError(
            f"The reply from {model.name} was {flaw}, {attempt} times in a row. "
            "Ask a smaller question, or choose another model."
        )

    def forget(self, call: Call) -> None:
        if self._cache:
            self._cache.store.forget(call.cache_key)

    def _complete(self, role: Role, model: Model, prompt: Prompt, meter: Meter) -> Completion:
        failures = count(1)
        while True:
            rejected = set(self._rejected_parameters[model])
            try:
                return _attempt(model, prompt, rejected, meter)
            except ProviderError as error:
                named = {name for name in provider.OPTIONAL_PARAMETERS if name in error.detail}
                if error.fault == "request" and named - rejected:
                    self._rejected_parameters[model] |= named
                    continue
                _wait_to_retry(error, next(failures), role, model, meter)


def _attempt(model: Model, prompt: Prompt, leave_out: set[str], meter: Meter) -> Completion:
    def on_text(text: str) -> None:
        meter.report(Streamed(text))

    if isinstance(model, Replay):
        return model.complete(prompt, on_text, meter.cancel)
    if not is_embedded(model.name):
        return provider.complete(model, prompt, leave_out, on_text, meter.cancel)
    provider.preload()
    server = server_for(model.name, meter.cancel)
    server.require_room(prompt)
    completion = provider.complete(server.as_model(model), prompt, leave_out, on_text, meter.cancel)
    return replace(completion, usage=replace(completion.usage, unpriced_calls=0))


def _wait_to_retry(
    error: ProviderError, failures: int, role: Role, model: Model, meter: Meter
) -> None:
    wait = error.retry_after or _FIRST_WAIT_SECONDS * 2 ** (failures - 1)
    if failures >= _ATTEMPTS.get(error.fault, 1) or wait > _LONGEST_WAIT_SECONDS:
        raise error.final(role, model) from None
    meter.report(Notice(f"{error.cause(model)}. Trying again in {wait:.2g} s."))
    if meter.cancel.wait(wait):
        raise Cancelled from None


def _flaw(completion: Completion) -> str | None:
    if completion.finish_reason == "length":
        return "cut off at the token limit"
    if completion.finish_reason == "content_filter":
        return "cut off by the provider's filter"
    return None if completion.text.strip() else "empty"
