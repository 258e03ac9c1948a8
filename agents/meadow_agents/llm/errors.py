"""The errors of model calls, with one-line messages that give the cause and the remedy."""

import re
from typing import Literal

from meadow_agents.llm.assignment import provider_of
from meadow_agents.llm.model import Model, Role
from meadow_agents.llm.secrets import redact
from meadow_data import MeadowError
from meadow_data.common import shorten

Fault = Literal[
    "key",
    "name",
    "quota",
    "daily",
    "rate",
    "server",
    "connection",
    "timeout",
    "cut",
    "length",
    "request",
]

NO_MODEL = (
    "No model is connected, so only SQL can be run. To ask in plain words, type /setup in the "
    "app, or give --model: local, which needs no key, or a name such as anthropic/claude-haiku-4-5."
)

# Each explanation is a cause and a remedy.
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
    "daily": (
        "{model} has used up its allowance for the day",
        "Try again tomorrow, raise the limit with the provider, or choose another model.",
    ),
    "rate": ("{model} is rate limited", "Wait a little, then try again."),
    "server": ("The server for {model} failed", "Try again later, or choose another model."),
    "connection": (
        "The server for {model} could not be reached",
        "Check that it is running, and your network. Its address is set by --api-base.",
    ),
    "timeout": ("{model} timed out", "Try again, or raise --model-timeout."),
    "cut": ("The reply from {model} was cut off on its way", "Check the connection and try again."),
    "length": (
        "The prompt is too long for the context of {model}",
        "Choose a model with a larger context.",
    ),
    "request": ("{model} rejected the request", "Check the model's settings."),
}
_NO_CREDENTIALS = "The credentials for {model} are missing or were rejected"
_PROVIDER_EXPLANATIONS: dict[tuple[str, Fault], tuple[str, str]] = {
    ("bedrock", "key"): (
        _NO_CREDENTIALS,
        "Sign in with the AWS CLI, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK, and check that "
        "the account may use the model.",
    ),
    ("bedrock", "name"): (_EXPLANATIONS["name"][0], "Check its name, and AWS_REGION."),
    ("vertex_ai", "key"): (
        _NO_CREDENTIALS,
        "Install the package google-auth, run `gcloud auth application-default login`, and set "
        "VERTEXAI_PROJECT.",
    ),
    ("vertex_ai", "name"): (_EXPLANATIONS["name"][0], "Check its name, and VERTEXAI_LOCATION."),
}


class ModelError(MeadowError):
    """The model gave no usable reply."""

    is_transient = False
    """True if the provider or the settings are at fault, and not the model's ability."""


class ModelSetupError(ModelError):
    """The key, the model's name or another setting is wrong, so a retry cannot help."""

    is_transient = True


class ProviderDown(ModelError):
    """The provider is failing, unreachable or rate limiting. A later retry may help."""

    is_transient = True


class CapReached(ModelError):
    """The question has reached its limit on calls or on spending."""


class PromptTooLong(ModelError):
    """The prompt does not fit the model's context. A shorter one may work."""


class ReplyTooLong(ModelError):
    """The reply reached its token limit, as it does when a small model repeats itself."""


_ERROR_CLASSES: dict[Fault, type[ModelError]] = {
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
        """Return a short sentence, with no full stop, that says what went wrong."""
        return self._explanation(model)[0].format(model=model.name)

    def final(self, role: Role, model: Model) -> ModelError:
        """Return the error to raise when there will be no more retries.

        Its message gives the cause and the remedy, with the command-line options of this role.
        """
        error_class = _ERROR_CLASSES.get(self.fault, ProviderDown)
        remedy = self._explanation(model)[1]
        if role != "swift":
            remedy = re.sub(r"--(model|api-key|api-base)(?!-)", rf"--{role}-\1", remedy)
        return error_class(f"{self.cause(model)} ({shorten(self.detail, 200)}). {remedy}")

    def _explanation(self, model: Model) -> tuple[str, str]:
        for_provider = _PROVIDER_EXPLANATIONS.get((provider_of(model.name), self.fault))
        return for_provider or _EXPLANATIONS[self.fault]
