"""Which model to call, and what a call gave and cost."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from meadow_agents.llm.logprobs import Token
from meadow_agents.llm.secrets import keep_secret
from meadow_data import MeadowError, limits

Role = Literal["swift", "planner", "feedback", "sage"]
ROLES: tuple[Role, ...] = get_args(Role)
PromptStyle = Literal["auto", "compact", "full"]
COUNTS = ("calls", "cached", "prompt_tokens", "completion_tokens")

_GEMINI_3_OR_LATER = re.compile(r"(?i)\bgemini-([3-9]|\d\d|(pro|flash|flash-lite)-latest)\b")


class _Unset(float):
    """A number that can be told from the same one given by the user."""


USUAL_TEMPERATURE: float = _Unset(0.0)


@dataclass(frozen=True)
class Model:
    """A litellm model name such as `anthropic/claude-haiku-4-5`, and how to reach it."""

    name: str
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    """Left out, the provider's usual environment variable is used."""
    temperature: float | None = USUAL_TEMPERATURE
    """None leaves it to the model. Left out, it is 0, or None for Gemini 3, which loops at 0."""
    timeout: float = limits.SILENT_MODEL_SECONDS
    """Seconds for which the server may send nothing at all."""
    top_p: float | None = None
    prompt_style: PromptStyle = "auto"
    """A small model does best with "compact". With "auto", the model's size decides."""

    def __post_init__(self) -> None:
        # A key copied from a file often brings its line ending along.
        object.__setattr__(self, "api_key", self.api_key and self.api_key.strip())
        keep_secret(self.api_key)
        if isinstance(self.temperature, _Unset):
            object.__setattr__(self, "temperature", None if is_gemini_3(self.name) else 0.0)
        if self.prompt_style not in get_args(PromptStyle):
            raise MeadowError(
                f"The prompt style is auto, compact or full, not {self.prompt_style}."
            )


def is_gemini_3(name: str) -> bool:
    """Whether it is Gemini 3 or a later one, by whichever provider."""
    return _GEMINI_3_OR_LATER.search(name) is not None


class PromptPart(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


Prompt = tuple[PromptPart, ...]
"""It may open with several system parts. The first is then the one that all roles share."""


@dataclass(frozen=True)
class ReplyShape:
    """What keeps a small model to one form. A server may ignore or refuse any part of it."""

    start: str = ""
    """The reply's first words, for the model to go on from."""
    stop: str = ""
    max_tokens: int | None = None


FREE = ReplyShape()


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    """Calls that a model answered. Replies from the cache are not among them."""
    cached: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    known_cost: float = 0.0
    unpriced_calls: int = 0

    @property
    def cost(self) -> float | None:
        """US dollars, or None if a model's price is not known."""
        return None if self.unpriced_calls else self.known_cost

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*COUNTS, "cost")}

    def __add__(self, other: "Usage") -> "Usage":
        theirs = vars(other)
        return Usage(**{name: value + theirs[name] for name, value in vars(self).items()})


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    usage: Usage
    has_reasoned: bool = False
    tokens: tuple[Token, ...] = ()
    """Each with its log-probability, if the server gives them."""


@dataclass(frozen=True)
class Call:
    role: Role
    model: str
    prompt: Prompt
    reply: str
    usage: Usage
    cache_key: str
    logprob: float | None = None
    """That of the reply's code, if the server gives it."""


def usage_by_role(calls: Sequence[Call]) -> dict[Role, Usage]:
    spent = {role: [call.usage for call in calls if call.role == role] for role in ROLES}
    return {role: sum(each, Usage()) for role, each in spent.items() if each}


def usage_json(total: Usage, by_role: Mapping[Role, Usage]) -> dict[str, Any]:
    return {**total.as_json(), "by_role": {role: own.as_json() for role, own in by_role.items()}}
