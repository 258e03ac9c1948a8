"""The config as defaults for the command line: flags beat variables, which beat it."""

from typing import Any

import click
from click.core import ParameterSource

from meadow_tui.config import Config, faulty_config, read_config
from meadow_tui.model_choice import ROLES
from meadow_tui.settings import Settings

# What one run does, as opposed to how.
_NEVER_BY_DEFAULT = {"sources", "instruction", "resume", "output", "force", "db_path", "db_type"}


def apply_config(context: click.Context, main: click.Command) -> None:
    """`main` is the command that has every option."""
    config = read_config()
    known = {option.name: option for option in main.params if option.expose_value}
    defaults = {}
    for name, value in config.options.items():
        if name in _NEVER_BY_DEFAULT or name not in {*known, "source"}:
            raise faulty_config(f"{name} is not a setting. They are the options in meadow --help")
        try:
            is_list = name == "rules"
            if isinstance(value, (list, dict)) != is_list:
                raise click.BadParameter(f"it must be {'a list' if is_list else 'one value'}")
            if name in known:
                defaults[name] = known[name].type_cast_value(context, value)
        except (click.BadParameter, AttributeError, TypeError) as error:
            raise faulty_config(f"{name}: {error}") from None
    context.obj = config
    context.default_map = {
        **dict.fromkeys(["ask", "sql", "profile", "solve", "doctor"], defaults),
        "memory": dict.fromkeys(
            ["list", "rule", "add", "forget", "edit", "export", "import"], defaults
        ),
    }


def settings_from(**options: Any) -> Settings:
    """With no source given, the config's."""
    context = click.get_current_context()
    config = context.obj or Config()

    def is_from_config(name: str) -> bool:
        return context.get_parameter_source(name) is ParameterSource.DEFAULT_MAP

    # Whoever asks for --model local does not expect the config's hosted Sage.
    if options.get("model") and not is_from_config("model"):
        options |= {f"{role}_model": None for role in ROLES if is_from_config(f"{role}_model")}
    if "rules" in options:
        options["rules"] = tuple(
            dict.fromkeys([*config.options.get("rules", ()), *options["rules"]])
        )
    if options.get("source") is None:
        options["source"] = str(config.options.get("source", Settings.source))
    return Settings.from_options(config=config, **options)
