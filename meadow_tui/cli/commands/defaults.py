"""The config as defaults for the command line: flags beat variables, which beat it."""

from typing import Any

import click
from click.core import ParameterSource

from meadow_tui.setup.config import Config, faulty_config, read_config
from meadow_tui.setup.model_choice import ROLES
from meadow_tui.setup.settings import READ_OPTIONS, USUAL_SOURCE, Settings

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
            value = [str(value)] if name in READ_OPTIONS and not isinstance(value, list) else value
            _require_kind(value, known.get(name))
            if name in known:
                defaults[name] = known[name].type_cast_value(context, value)
        except (click.BadParameter, OverflowError) as error:
            raise faulty_config(f"{name}: {error}") from None
    context.obj = config
    # Memory would give a benchmark its answers, so there it must be asked for each time.
    unaided = {name: value for name, value in defaults.items() if "memory" not in name}
    context.default_map = {
        "bench": dict.fromkeys(["both", "predict", "evaluate"], unaided) | {"export": defaults},
        **dict.fromkeys(
            ["ask", "sql", "profile", "solve", "doctor", "metric", "why", "run", "mcp"], defaults
        ),
        "memory": dict.fromkeys(
            ["list", "rule", "add", "forget", "edit", "export", "import", "save"], defaults
        ),
    }


def _require_kind(value: object, option: click.Parameter | None) -> None:
    """Click's own types expect the text of a command line."""
    if option and option.multiple:
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise click.BadParameter("it must be a list of texts in quotes")
    elif getattr(option, "is_flag", False) != isinstance(value, bool):
        raise click.BadParameter(
            f"it must{' not' if isinstance(value, bool) else ''} be true or false"
        )
    elif not isinstance(value, (str, int, float)):
        raise click.BadParameter("it must be one value: text or a number")


def settings_from(**options: Any) -> Settings:
    """Make settings of the options. With no source given, take the config's."""
    context = click.get_current_context()
    config = context.obj or Config()

    def is_from_config(name: str) -> bool:
        return context.get_parameter_source(name) is ParameterSource.DEFAULT_MAP

    def is_from_variable(name: str) -> bool:
        return context.get_parameter_source(name) is ParameterSource.ENVIRONMENT

    # Whoever asks for --model local does not expect the config's hosted Sage.
    if options.get("model") and not is_from_config("model"):
        options |= {f"{role}_model": None for role in ROLES if is_from_config(f"{role}_model")}
    # Variables that were set for some other model do not redirect one that the config names.
    for role in ("", *(f"{role}_" for role in ROLES)):
        if options.get(f"{role}model") in config.models and not is_from_variable(f"{role}model"):
            options |= {
                n: None for n in (f"{role}api_base", f"{role}api_key") if is_from_variable(n)
            }
    if "rules" in options:
        options["rules"] = tuple(
            dict.fromkeys([*config.options.get("rules", ()), *options["rules"]])
        )
    if options.get("sources") is None:
        options["sources"] = (str(config.options.get("source", USUAL_SOURCE)),)
    return Settings.from_options(config=config, **options)
