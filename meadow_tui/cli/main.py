"""The `meadow` command group. Heavy modules are imported late, so that --help is instant."""

import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from meadow_data import MeadowError
from meadow_data.common import reporting, take_notices
from meadow_tui.cli.bench.commands import bench
from meadow_tui.cli.commands.asking import ask, demo, profile, solve, sql
from meadow_tui.cli.commands.completion import completion
from meadow_tui.cli.commands.default_command import GroupWithDefault
from meadow_tui.cli.commands.defaults import apply_config
from meadow_tui.cli.commands.history import history
from meadow_tui.cli.commands.memory import memory
from meadow_tui.cli.commands.setting_up import doctor, download, prompts
from meadow_tui.cli.commands.team import audit, forecast, mcp, metric, run, why
from meadow_tui.console import say


def _with_hyphens(option: str) -> str:
    """Accept underscores in an option's name, as in SwiftSage's --swift_model_id."""
    return option.replace("_", "-")


@click.group(
    cls=GroupWithDefault,
    default="ask",
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": _with_hyphens},
)
@click.pass_context
def meadow(context: click.Context) -> None:
    try:
        apply_config(context, ask)
    except MeadowError as error:
        if context.invoked_subcommand not in ("doctor", "completion"):
            raise
        context.meta["config fault"] = error


for command in (ask, demo, sql, profile, solve, bench, history, memory):
    meadow.add_command(command)
for command in (metric, why, audit, forecast, run, mcp, doctor, download, prompts, completion):
    meadow.add_command(command)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, report any error in one line, and exit with the command's status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with reporting(lambda progress: say(f"● {progress}"), every=3.0):
            status = meadow.main(arguments, prog_name="meadow", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        from meadow_tui.cli.commands.failures import report_failure

        status = report_failure(error, arguments)
    for notice in take_notices():
        say(f"! {notice}")
    sys.exit(status)
