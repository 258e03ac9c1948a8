"""From the options to a model for each role. An endpoint and a key stay with their provider."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from meadow_data import MeadowError
from meadow_tui.setup.config import NamedModel

if TYPE_CHECKING:
    from meadow_agents import Model
    from meadow_agents.llm.model import PromptStyle

ROLES = ("swift", "planner", "feedback", "sage")

# SwiftSage's names for them, where litellm's differ.
_PROVIDERS = {"together": "together_ai", "vllm": "hosted_vllm"}


@dataclass(frozen=True)
class ModelOptions:
    """One role's, or the defaults of all."""

    model: str | None = None
    api_provider: str | None = None
    api_base: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    temperature: float | None = None
    top_p: float | None = None
    prompt_style: "PromptStyle | None" = None
    is_whole: bool = False
    """It is named in the config, and takes no endpoint or key from the other options."""

    @property
    def name(self) -> str:
        provider = (self.api_provider or "").lower()
        prefix = provider and f"{_PROVIDERS.get(provider, provider)}/"
        return prefix + (self.model or "").removeprefix(prefix)


def choose_models(
    common: ModelOptions,
    roles: Mapping[str, ModelOptions],
    in_config: Mapping[str, NamedModel],
    timeout: float,
) -> dict[str, "Model"]:
    from meadow_agents import Model
    from meadow_agents.llm.model import USUAL_TEMPERATURE

    common = _spelt_out(common, in_config)
    named = _with_names(common, {role: _spelt_out(own, in_config) for role, own in roles.items()})
    reached = _with_endpoints(common, named) if named else {}
    return {
        role: Model(
            own.name,
            own.api_base,
            own.api_key,
            _first(own.temperature, common.temperature, USUAL_TEMPERATURE),
            timeout,
            _first(own.top_p, common.top_p),
            own.prompt_style or _common_style(common, own),
        )
        for role, own in reached.items()
    }


def _common_style(common: ModelOptions, own: ModelOptions) -> "PromptStyle":
    """The style that suits --model says nothing about another role's model."""
    is_same = not common.model or own.name == common.name
    return (common.prompt_style if is_same else None) or "auto"


def _spelt_out(given: ModelOptions, in_config: Mapping[str, NamedModel]) -> ModelOptions:
    named = in_config.get(given.model or "")
    if named is None:
        return given
    from meadow_agents.llm.assignment import NO_KEY

    is_moved = given.api_base and given.api_base.rstrip("/") != (named.api_base or "").rstrip("/")
    key = given.api_key or (NO_KEY if is_moved else _key_of(named))
    return ModelOptions(
        named.name,
        None,
        given.api_base or named.api_base,
        key,
        _first(given.temperature, named.temperature),
        _first(given.top_p, named.top_p),
        given.prompt_style or named.prompt_style,
        is_whole=True,
    )


def _key_of(named: NamedModel) -> str | None:
    """A key that is missing must not be made up for by the provider's usual variable."""
    from meadow_agents.llm.assignment import NO_KEY
    from meadow_tui.setup.stored_keys import stored_key

    if named.key_variable:
        return os.environ.get(named.key_variable) or NO_KEY
    if named.stored_key:
        return stored_key(named.name, named.api_base) or NO_KEY
    return NO_KEY if named.api_base else None


def _with_names(common: ModelOptions, roles: Mapping[str, ModelOptions]) -> dict[str, ModelOptions]:
    """Without --model, a role that has none borrows the first there is, as it is reached."""
    given = {role: roles.get(role, ModelOptions()) for role in ROLES}
    lender = next((own for own in given.values() if own.model), None)
    if not common.model and lender is None:
        return {}
    named = {}
    for role, own in given.items():
        if not (own.model or common.model or own.api_provider or own.api_base) and lender:
            key = own.api_key or lender.api_key
            style = own.prompt_style or lender.prompt_style
            own = replace(
                lender,
                api_key=key,
                temperature=own.temperature,
                top_p=own.top_p,
                prompt_style=style,
            )
        model = own.model or common.model or (lender.model if lender else None)
        is_elsewhere = own.is_whole or ("/" in (own.model or "") and (own.api_key or own.api_base))
        provider = own.api_provider or (None if is_elsewhere else common.api_provider)
        named[role] = replace(own, model=model, api_provider=provider)
    return named


def _with_endpoints(
    common: ModelOptions, named: Mapping[str, ModelOptions]
) -> dict[str, ModelOptions]:
    from meadow_agents.llm.assignment import provider_of

    in_need = [own for own in named.values() if not own.api_base] or list(named.values())
    keyless = {provider_of(own.name) for own in in_need if not own.api_key}
    if common.api_key and not common.model and not common.api_base and len(keyless) > 1:
        raise MeadowError(
            f"--api-key could be for {' or '.join(sorted(keyless))}. "
            "Say whose it is, as in --sage-api-key."
        )
    owner = provider_of(common.name if common.model else in_need[0].name)
    if not common.model and not common.api_base and len(keyless) == 1:
        [owner] = keyless
    endpoints = {own.api_base or common.api_base for own in named.values()}
    reached = {}
    for role, own in named.items():
        is_owner = provider_of(own.name) == owner and not own.is_whole
        base = own.api_base or (common.api_base if is_owner else None)
        shares_key = is_owner and (
            base == common.api_base or (len(endpoints) == 1 and not common.api_base)
        )
        key = own.api_key or (common.api_key if shares_key else None)
        reached[role] = replace(own, api_base=base, api_key=key)
    return reached


def _first(*values: float | None) -> float | None:
    return next((value for value in values if value is not None), None)
