"""The command line's options. Their names are those that `Settings.from_options` takes."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from meadow_tui.cli.commands import completion
from meadow_tui.setup.settings import READ_OPTIONS, Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

SECONDS = click.FloatRange(0, 1_000_000, min_open=True)
_TEMPERATURE = click.FloatRange(0, 2)
_TOP_P = click.FloatRange(0, 1, min_open=True)
_STYLE = click.Choice(["auto", "compact", "full"])

ON_ROLES = (
    "Each role (swift, planner, feedback, sage) takes --model's settings unless given its own: "
    "--ROLE-api-provider, --ROLE-api-base, --ROLE-api-key, --ROLE-temperature, --ROLE-top-p, "
    "--ROLE-prompt-style."
)


def combine_options(*options: Decorator) -> Decorator:
    """Combine option decorators into one. The options appear in --help in this order."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _option(name: str, help_text: str, *aliases: str, **details: Any) -> Decorator:
    """Return an option that can also be set by a variable: MEADOW_MAX_ROWS for --max-rows."""
    field = name.removeprefix("--").replace("-", "_")
    variables = [f"MEADOW_{field.upper()}", *details.pop("variables", ())]
    details.setdefault("show_default", True)
    if default := getattr(Settings, field, None):
        details.setdefault("default", default)
    if details.get("metavar") in ("FILE", "FOLDER"):
        details["shell_complete"] = completion.files
    elif name.endswith("-model"):
        details["shell_complete"] = completion.models
    return click.option(name, *aliases, field, envvar=variables, help=help_text, **details)


_seconds_option = partial(_option, type=SECONDS, metavar="SECONDS")
_count_option = partial(_option, type=click.IntRange(min=1), metavar="N")


def _role_options(role: str, help_text: str, *old_names: str) -> Decorator:
    """Return the options for one role's model. `old_names` are SwiftSage's names for the role."""
    aliases = [f"--{name}-model-id" for name in old_names]
    variables = [f"{name.upper()}_MODEL_ID" for name in old_names]
    return combine_options(
        _option(f"--{role}-model", help_text, *aliases, variables=variables, metavar="NAME"),
        *(_option(f"--{role}-api-{part}", "", hidden=True) for part in ("provider", "base", "key")),
        _option(f"--{role}-temperature", "", type=_TEMPERATURE, hidden=True),
        _option(f"--{role}-top-p", "", type=_TOP_P, hidden=True),
        _option(f"--{role}-prompt-style", "", type=_STYLE, hidden=True),
    )


def _swiftsage_engine() -> str | None:
    """Return $ENGINE, but only if SwiftSage's variables are in use, since the name is so common."""
    return os.environ.get("ENGINE") if "SWIFT_MODEL_ID" in os.environ else None


format_option = _option(
    "--format",
    "How to print the result. csv and jsonl stream every row.",
    type=click.Choice(["table", "csv", "json", "jsonl", "markdown"]),
)

timeout_option = _seconds_option("--query-timeout", "Time limit of a query.")

python_timeout_option = _seconds_option("--python-timeout", "Time limit of a program.")

strict_option = _option("--strict", "Exit with 1 if the answer is unconfirmed.", is_flag=True)

output_options = combine_options(
    format_option,
    _count_option("--max-rows", "Where table, json and markdown stop."),
    click.option(
        "--output",
        "-o",
        metavar="FILE",
        shell_complete=completion.files,
        help="Also write every row (csv, json, jsonl, parquet, xlsx), a report (html) or a chart "
        "(svg, png).",
    ),
    click.option("--force", is_flag=True, help="Let --output replace a file."),
    _option(
        "--for-spreadsheet",
        "Begin --output's CSV with a BOM, by which Excel knows UTF-8.",
        is_flag=True,
    ),
    _option(
        "--unaltered",
        "In --output's CSV, put no apostrophe before text that looks like a formula.",
        is_flag=True,
    ),
    strict_option,
    timeout_option,
    _seconds_option(
        "--check-timeout",
        "Time limit of a query's checks. A slower query's get as long as it took.",
    ),
)

one_model_options = combine_options(
    _option(
        "--model",
        "local, a name from the config, or a litellm name such as anthropic/claude-haiku-4-5.",
        metavar="NAME",
    ),
    _option("--api-base", "The endpoint, if not the provider's own.", metavar="URL"),
    _option("--api-key", "Used in place of the provider's usual variable.", metavar="KEY"),
)

model_options = combine_options(
    one_model_options,
    _role_options("swift", "The small model that tries first.", "swift"),
    _role_options("planner", "The model that writes plans."),
    _role_options("feedback", "The critic.", "feedback", "reward"),
    _role_options("sage", "The large model that takes over.", "sage"),
    _option(
        "--api-provider",
        "The provider of a model named without one.",
        metavar="NAME",
        default=_swiftsage_engine,
        show_default=False,
    ),
    _option(
        "--temperature",
        "For sampling.  [default: 0, for most models]",
        type=_TEMPERATURE,
        metavar="X",
    ),
    _option("--top-p", "For sampling.  [default: the model's]", type=_TOP_P, metavar="X"),
    _option(
        "--prompt-style",
        "compact suits a small model, full a strong one.  [default: auto, by its size]",
        type=_STYLE,
    ),
    _option(
        "--effort",
        "fast: one attempt. auto: a doubtful answer is reviewed, or goes to the larger model. "
        "careful: also compare several attempts.",
        type=click.Choice(["fast", "auto", "careful"]),
    ),
    _count_option(
        "--reward-threshold",
        "The review's score, from 1 to 10, at which an answer is accepted.",
        type=click.IntRange(1, 10),
    ),
    _count_option(
        "--max-iterations",
        "How many reviewed attempts the first model gets before the larger one takes over.",
    ),
    _count_option(
        "--candidates",
        "How many attempts are compared, with careful effort.",
        type=click.IntRange(2, 32),
    ),
    _option("--start-with-sage", "Go straight to the larger model.", is_flag=True),
    _option("--prompts", "Your own prompt templates.", "--prompt-template-dir", metavar="FOLDER"),
    _option("--examples", "Worked examples for problems, as JSON Lines.", metavar="FILE"),
    # SwiftSage's switch for what is always on here.
    click.option("--use-retrieval", is_flag=True, hidden=True, expose_value=False),
    python_timeout_option,
    _seconds_option("--model-timeout", "How long a model may stay silent."),
    _count_option(
        "--max-calls", "Cap on model calls for one question.  [default: 30; careful: 120]"
    ),
    _option(
        "--max-cost",
        "Cap on spending for one question.",
        type=click.FloatRange(min=0, min_open=True),
        metavar="DOLLARS",
    ),
    _option("--no-cache", "Neither read nor save model replies.", is_flag=True),
    click.option("--refresh", is_flag=True, help="Ask the model afresh, replacing cached replies."),
    click.option(
        "--rule",
        "rules",
        multiple=True,
        metavar="TEXT",
        help='A rule for every agent, such as "revenue excludes refunds". May be repeated.',
    ),
)

history_option = _option("--no-history", "Do not save the conversation.", is_flag=True)

private_option = _option("--private", "Send no cell value to a model.", is_flag=True)

memory_option = _option(
    "--memory",
    "Where rules, definitions and approved answers are kept, if not in the usual place.",
    metavar="FILE",
)

ON_FILES = "The options on files take NAME:VALUE to apply to one file, sheet or column."

file_options = combine_options(
    *(
        _option(f"--{name.replace('_', '-')}", f"Files: {text}", metavar=metavar, multiple=True)
        for name, (metavar, text) in READ_OPTIONS.items()
    )
)

source_options = combine_options(
    file_options,
    _option("--quiet", "Print no notes on how the sources were read.", is_flag=True),
    memory_option,
    _option("--no-memory", "Neither use nor add to memory.", is_flag=True),
)

data_options = combine_options(source_options, private_option)
