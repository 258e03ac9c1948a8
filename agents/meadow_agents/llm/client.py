"""Getting one whole reply: from the cache, or from a model with bounded retries."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import count

from meadow_agents.llm import provider
from meadow_agents.llm.cache import ReplyCache, cache_key
from meadow_agents.llm.embedded import server_for
from meadow_agents.llm.errors import Fault, ModelError, ProviderError, ReplyTooLong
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
from meadow_agents.llm.request import OPTIONAL_PARAMETERS, Request
from meadow_agents.llm.secrets import redact_key
from meadow_agents.llm.shaping import whole_reply
from meadow_agents.llm.weights import is_embedded
from meadow_agents.progress import Called, Notice, Streamed
from meadow_data import Cancelled, limits

_ATTEMPTS: dict[Fault, int] = {"rate": 4, "server": 4, "cut": 3, "connection": 2, "timeout": 2}
_FIRST_WAIT_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 60.0
# Each differs from the last, since the same request would get the same reply.
_NUDGES = (
    "Your last reply was {flaw}. Reply again, briefly and in full.",
    "Two replies have failed, and the last was {flaw}. Give only the shortest complete reply, "
    "with no explanation.",
)
_TEMPLATE_REFUSAL = re.compile(r"(?i)prefill|assistant|template|alternate")


class Client:
    def __init__(self, cache: ReplyCache | None) -> None:
        self._cache = cache
        self.finished: dict[str, str] = {}
        """By cache key, replies that work which is being resumed has had already."""
        self._rejected_parameters: defaultdict[Model, set[str]] = defaultdict(set)
        self._unshaped: set[Model] = set()
        """Models that refuse a reply's shape, or whose reasoning it would cut."""

    def ask(
        self, role: Role, model: Model, prompt: Prompt, meter: Meter, shape: ReplyShape = FREE
    ) -> str:
        """Returns a reply that is neither empty nor cut off, the shape's start included.

        Raises `ModelError` or `Cancelled`.
        """
        key = cache_key(model, prompt, meter.sample, shape)
        saved = self.finished.pop(key, None)
        if not saved and self._cache and not meter.skip_cache:
            saved = self._cache.get(key)
        if saved:
            meter.calls.append(Call(role, model.name, prompt, saved, Usage(cached=1), key))
            return saved
        call = self._first_whole_reply(role, model, prompt, shape, meter, key)
        if self._cache:
            self._cache.store.put({key: call.reply})
        meter.report(Called(call))
        return call.reply

    def forget(self, call: Call) -> None:
        if self._cache:
            self._cache.store.forget(call.cache_key)

    def _first_whole_reply(
        self, role: Role, model: Model, prompt: Prompt, shape: ReplyShape, meter: Meter, key: str
    ) -> Call:
        if isinstance(model, Replay):
            shape = FREE  # Its replies were written whole.
        request, nudges = Request(prompt, shape), iter(_NUDGES)
        while True:
            with meter.one_call():
                sent, completion = self._complete(role, model, request, meter)
                text = redact_key(completion.text, model.api_key)
                if completion.finish_reason == "stop":
                    text = whole_reply(text, shape, start_was_sent=bool(sent.shape.start))
                call = Call(role, model.name, sent.prompt, text, completion.usage, key)
                meter.calls.append(call)
            if sent.shape != FREE and _has_reasoned(completion):
                self._unshaped.add(model)
                meter.report(Notice(f"{model.name} reasons first. Asking again, with room for it."))
                continue
            _require_within_limits(model, sent.shape, completion)
            flaw = _flaw(completion.finish_reason, text)
            if flaw is None:
                return call
            nudge = next(nudges, None)
            if nudge is None:
                raise ModelError(
                    f"The reply from {model.name} was {flaw}, {1 + len(_NUDGES)} times in a row. "
                    "Ask a smaller question, or choose another model."
                )
            meter.report(Notice(f"The reply was {flaw}. Asking again."))
            last = PromptPart("user", f"{prompt[-1].content}\n\n{nudge.format(flaw=flaw)}")
            # A server that takes the start for a finished turn would add nothing to it again.
            request = Request((*prompt[:-1], last), ReplyShape(max_tokens=shape.max_tokens))

    def _complete(
        self, role: Role, model: Model, request: Request, meter: Meter
    ) -> tuple[Request, Completion]:
        """Returns the request as the server took it, and the reply."""
        failures, shape_was_refused = count(1), False
        while True:
            rejected = frozenset(self._rejected_parameters[model])
            shape = FREE if shape_was_refused or model in self._unshaped else request.shape
            sent = Request(request.prompt, shape, rejected)
            try:
                completion = _attempt(model, sent, meter)
            except ProviderError as error:
                named = {name for name in OPTIONAL_PARAMETERS if name in error.detail}
                if error.fault == "request" and named - rejected:
                    self._rejected_parameters[model] |= named
                elif shape != FREE and _may_refuse_a_shape(error):
                    shape_was_refused = True
                else:
                    _wait_to_retry(error, next(failures), role, model, meter)
                continue
            # Only a reply without the shape shows that the shape was at fault.
            if shape_was_refused:
                self._unshaped.add(model)
            return sent, completion


def _attempt(model: Model, request: Request, meter: Meter) -> Completion:
    def on_text(text: str) -> None:
        meter.report(Streamed(text))

    if isinstance(model, Replay):
        return model.complete(request.prompt, on_text, meter.cancel)
    if not is_embedded(model.name):
        return provider.complete(model, request, on_text, meter.cancel)
    served = _embedded_model(model, request, meter)
    completion = provider.complete(served, request, on_text, meter.cancel)
    return replace(completion, usage=replace(completion.usage, unpriced_calls=0))


def _embedded_model(model: Model, request: Request, meter: Meter) -> Model:
    """Returns the model as the embedded server offers it, once the prompt is known to fit."""
    provider.preload()
    server = server_for(model.name, meter.cancel)
    server.require_room(request.prompt)
    return server.as_model(model)


def _may_refuse_a_shape(error: ProviderError) -> bool:
    """Servers word a refusal in many ways, and report a chat template's as their own failure."""
    return error.fault == "request" or (
        error.fault == "server" and bool(_TEMPLATE_REFUSAL.search(error.detail))
    )


def _has_reasoned(completion: Completion) -> bool:
    """A model that reaches the cap without a word has spent it on reasoning that is not shown."""
    is_spent_unseen = completion.finish_reason == "length" and not completion.text
    return completion.has_reasoned or is_spent_unseen


def _require_within_limits(model: Model, shape: ReplyShape, completion: Completion) -> None:
    if shape.max_tokens and completion.finish_reason == "length":
        raise ReplyTooLong(
            f"The reply from {model.name} ran past its limit of {shape.max_tokens:,} tokens. "
            "Ask a smaller question, or choose another model."
        )
    if len(completion.text) > limits.REPLY_CHARS:
        raise ModelError(
            f"The reply from {model.name} ran past the limit of {limits.REPLY_CHARS:,} "
            "characters, and was stopped. Ask again, or choose another model."
        )


def _wait_to_retry(
    error: ProviderError, failures: int, role: Role, model: Model, meter: Meter
) -> None:
    wait = error.retry_after or _FIRST_WAIT_SECONDS * 2 ** (failures - 1)
    if failures >= _ATTEMPTS.get(error.fault, 1) or wait > _LONGEST_WAIT_SECONDS:
        raise error.final(role, model) from None
    meter.report(Notice(f"{error.cause(model)}. Trying again in {wait:.2g} s."))
    if meter.cancel.wait(wait):
        raise Cancelled from None


def _flaw(finish_reason: str, text: str) -> str | None:
    if finish_reason == "length":
        return "cut off at the token limit"
    if finish_reason == "content_filter":
        return "cut off by the provider's filter"
    return None if text.strip() else "empty"
