"""The command line's options. Their names are the fields of `Settings`."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_SECONDS = click.FloatRange(min=0, min_open=True)


def _together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _option(name: str, help_text: str, **details: Any) -> Decorator:
    """An option that can also be set as MEADOW_ITS_NAME."""
    variable = f"MEADOW_{name.removeprefix('--').replace('-', '_').upper()}"
    return click.option(name, envvar=variable, show_default=True, help=help_text, **details)


format_option = _option(
    "--format",
    "How to print the result. csv and jsonl stream every row.",
    type=click.Choice(["table", "csv", "json", "jsonl", "markdown"]),
    default="table",
)

timeout_option = _option(
    "--query-timeout", "Time limit of a query.", type=_SECONDS, default=60, metavar="SECONDS"
)

output_options = _together(
    format_option,
    _option(
        "--max-rows",
        "Where table, json and markdown stop.",
        type=click.IntRange(min=1),
        default=1000,
        metavar="N",
    ),
    _option("--strict", "Exit with 1 if a warning stands.", is_flag=True),
    timeout_option,
    _option(
        "--check-timeout",
        "Time for the checks of a query that itself took less.",
        type=_SECONDS,
        default=0.2,
        metavar="SECONDS",
    ),
)

model_options = _together(
    _option("--model", "A litellm name, such as anthropic/claude-haiku-4-5.", metavar="NAME"),
    _option("--swift-model", "The model that tries first.  [default: --model]", metavar="NAME"),
    _option("--planner-model", "The model that writes plans.  [default: --model]", metavar="NAME"),
    _option("--api-provider", "The provider of a model named without one.", metavar="NAME"),
    _option("--api-base", "The endpoint, if not the provider's own.", metavar="URL"),
    _option("--api-key", "Used in place of the provider's usual variable.", metavar="KEY"),
    _option(
        "--model-timeout",
        "How long to wait for a reply to begin.",
        type=_SECONDS,
        default=120,
        metavar="SECONDS",
    ),
    _option(
        "--max-calls",
        "Cap on model calls for one question.",
        type=click.IntRange(min=1),
        default=30,
        metavar="N",
    ),
    _option(
        "--max-cost",
        "Cap on spending for one question.",
        type=click.FloatRange(min=0, min_open=True),
        default=1.0,
        metavar="DOLLARS",
    ),
    _option("--private", "Send no cell value to a model.", is_flag=True),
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
