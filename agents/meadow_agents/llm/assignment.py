"""Giving each role a model, so that no key reaches another role's server."""

from collections.abc import Mapping
from dataclasses import replace

from meadow_agents.llm.model import ROLES, Model, Role

NO_KEY = "none"

_ON_OPENAIS_KEY = ("custom_openai", "text-completion-openai", "aiohttp_openai")


def provider_of(name: str) -> str:
    """Return the model's provider. A bare name such as gpt-4o has that of its family."""
    if "/" in name:
        provider = name.split("/")[0].lower()
        return "openai" if provider in _ON_OPENAIS_KEY else provider
    family = name.lower().removeprefix("ft:").split("-")[0]
    if family in ("gpt", "chatgpt") or (family[:1] == "o" and family[1:].isdigit()):
        return "openai"
    return "anthropic" if family == "claude" else family


def assign_models(
    default: Model | str | None, given: Mapping[Role, Model | str | None]
) -> dict[Role, Model]:
    """With no default, a role that has no model takes the first that any role has."""
    default = default or next(filter(None, map(given.get, ROLES)), None)
    if default is None:
        return {}
    named = {role: given.get(role) or default for role in ROLES}
    models = {role: Model(m) if isinstance(m, str) else m for role, m in named.items()}
    return {
        role: _without_borrowed_key(model, list(models.values())) for role, model in models.items()
    }


def _without_borrowed_key(model: Model, models: list[Model]) -> Model:
    """Left alone, litellm sends the key in a provider's variable to any endpoint at all."""
    shares_variable = any(
        provider_of(other.name) == provider_of(model.name) and other.api_base != model.api_base
        for other in models
    )
    borrows = model.api_base and not model.api_key and shares_variable
    return replace(model, api_key=NO_KEY) if borrows else model
