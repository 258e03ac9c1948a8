"""Why a model gave no reply, in a line with the remedy."""

import re
from typing import Literal

from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.secrets import redact
from meadow_data import MeadowError
from meadow_data.display import shorten

Fault = Literal[
    "key", "name", "quota", "rate", "server", "connection", "timeout", "cut", "length", "request"
]

NO_MODEL = (
    "No model is connected, so only SQL can be run. To ask in plain words, type /setup in the "
    "app, or give --model: local, which needs no key, or a name such as anthropic/claude-haiku-4-5."
)

_EXPLANATIONS: dict[Fault, tuple[str, str]] = {
    "key": (
        "The API key for {model} is missing or was rejected",
        "Set the provider's key variable, or pass --api-key.",
    ),
    "name": (
        "The model {model} was not found",
        "Give --model as provider/name (openai/NAME for a compatible server); check --api-base.",
    ),
    "quota": ("The account for {model} has no credit left", "Add credit or choose another model."),
    "rate": ("{model} is rate limited", "Wait a little, then try again."),
    "server": ("The server for {model} failed", "Try again later, or choose another model."),
    "connection": (
        "The server for {model} could not be reached",
        "Check that it is running, the network, and --api-base.",
    ),
    "timeout": ("{model} timed out", "Try again, or raise --model-timeout."),
    "cut": ("The reply from {model} was cut off on its way", "Check the connection and try again."),
    "length": (
        "The prompt is too long for the context of {model}",
        "Choose a model with a larger context.",
    ),
    "request": ("{model} rejected the request", "Check the model's settings."),
}


class ModelError(MeadowError):
    """No usable reply could be had."""

    may_pass = False
    """The fault lies with the provider or the settings, and says nothing of the model."""


class ModelSetupError(ModelError):
    """Trying again cannot help until a setting changes."""

    may_pass = True


class ProviderDown(ModelError):
    """Trying again later may help."""

    may_pass = True


class CapReached(ModelError):
    """The question may make no more calls."""


class PromptTooLong(ModelError):
    """A shorter prompt may work."""


class ReplyTooLong(ModelError):
    """The reply reached the cap of its shape, as it does when a small model repeats itself."""


_KINDS: dict[Fault, type[ModelError]] = {
    "key": ModelSetupError,
    "name": ModelSetupError,
    "quota": ModelSetupError,
    "length": PromptTooLong,
    "request": ModelError,
}


class ProviderError(Exception):
    """One failed attempt. The client decides whether to make another."""

    def __init__(self, fault: Fault, detail: str, retry_after: float | None = None) -> None:
        super().__init__(fault)
        self.fault = fault
        self.detail = " ".join(redact(detail).split())
        self.retry_after = retry_after

    def cause(self, model: Model) -> str:
        return _EXPLANATIONS[self.fault][0].format(model=model.name)

    def final(self, role: Role, model: Model) -> ModelError:
        kind = _KINDS.get(self.fault, ProviderDown)
        remedy = _EXPLANATIONS[self.fault][1]
        if role != "swift":
            remedy = re.sub(r"--(model|api-key|api-base)(?!-)", rf"--{role}-\1", remedy)
        return kind(f"{self.cause(model)} ({shorten(self.detail, 200)}). {remedy}")
