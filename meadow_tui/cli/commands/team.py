"""The commands `meadow metric`, `why`, `audit`, `forecast`, `run` and `mcp`.

They use what the team has defined and saved, and none needs a model.
"""

import os
import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import click

from meadow_data import MeadowError
from meadow_tui.cli.commands import completion
from meadow_tui.cli.commands.defaults import settings_from
from meadow_tui.cli.commands.options import (
    ON_FILES,
    Decorator,
    combine_options,
    data_options,
    one_model_options,
    output_options,
    python_timeout_option,
    source_options,
    timeout_option,
)

if TYPE_CHECKING:
    from meadow_agents import Reply
    from meadow_data import Workspace


def _sources_argument(name: str, metavar: str) -> Decorator:
    return click.argument(
        name, metavar=metavar, nargs=-1, required=True, shell_complete=completion.sources
    )


@click.command(epilog=ON_FILES)
@_sources_argument("words", "SOURCE... NAME...")
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help="A column, table.column, or day, week, month, quarter or year. May be repeated.",
)
@click.option(
    "--where", default="", metavar="SQL", help="A condition on the rows, such as year = 2024."
)
@output_options
@source_options
def metric(words: tuple[str, ...], by: tuple[str, ...], where: str, **options: Any) -> int:
    """Compute the team's metrics by their definitions."""
    from meadow_tui.cli.headless.team import run_metrics

    if not words[1:]:
        raise click.UsageError("Name a metric after the source. `meadow memory list` gives them.")
    # The first word is a source and the last is a metric. Those between may be either.
    configured_sources = click.get_current_context().obj.sources
    names = [
        word
        for word in words[1:-1]
        if re.fullmatch(r"[\w -]+", word)
        and not os.path.lexists(word)
        and word not in configured_sources
    ]
    sources = (words[0], *(word for word in words[1:-1] if word not in names))
    return run_metrics(settings_from(sources=sources, **options), [*names, words[-1]], by, where)


_measure_options = combine_options(
    click.option("--metric", default="", metavar="NAME", help="One of the team's metrics."),
    click.option("--table", default="", metavar="NAME", help="The table whose rows are measured."),
    click.option("--measure", default="", metavar="SQL", help="A sum, count, average or ratio."),
    click.option("--name", default="", metavar="TEXT", help="What to call the measure."),
    click.option("--where", default="", metavar="SQL", help="A condition on all the rows."),
    click.option("--time", default="", metavar="SQL", help="The table's dates, if not its first."),
)


def _measure_from(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that say what to measure, and return them."""
    given = {
        key: options.pop(key) for key in ("metric", "table", "measure", "name", "where", "time")
    }
    has_only_metric = given["metric"] and not given["table"] and not given["measure"]
    has_only_measure = given["table"] and given["measure"] and not given["metric"]
    if not (has_only_metric or has_only_measure):
        raise click.UsageError("Give either --metric, or both --table and --measure.")
    if given["metric"] and given["time"]:
        raise click.UsageError("A metric has its own time. --time goes with --table.")
    return given


@click.command(epilog=ON_FILES)
@_sources_argument("sources", "SOURCE...")
@_measure_options
@click.option(
    "--before",
    default="",
    metavar="SQL",
    help="The earlier period or first group, such as month = '2024-05'.",
)
@click.option(
    "--after",
    default="",
    metavar="SQL",
    help="The later period or second group, such as month = '2024-06'.",
)
@click.option(
    "--against",
    default="",
    metavar="SQL",
    help="A metric or a sum to compare with, such as a budget, in place of --before and --after.",
)
@click.option(
    "--against-table",
    default="",
    metavar="NAME",
    help="The table of --against, if it is not the measure's.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help="Look for causes only in this column. May be repeated.",
)
@output_options
@source_options
def why(sources: tuple[str, ...], **options: Any) -> int:
    """Find the segments that account for a change between two periods or groups."""
    from meadow_agents.analyses.explaining import explained
    from meadow_data.analysis import Request
    from meadow_tui.cli.headless.team import run_method

    sides = {key: options.pop(key) for key in ("before", "after", "against", "against_table", "by")}
    request = Request(**sides, **_measure_from(options))
    if not (request.against or (request.before and request.after)):
        raise click.UsageError("Give --before and --after, or else --against.")
    settings = settings_from(sources=sources, **options)
    return run_method(settings, lambda workspace: explained(workspace, request))


@click.command(epilog=ON_FILES)
@_sources_argument("sources", "SOURCE...")
@click.option("--table", multiple=True, metavar="NAME", help="Only this table. May be repeated.")
@click.option("--clean", is_flag=True, help="Give the table cleaned, with a log of the changes.")
@output_options
@source_options
def audit(sources: tuple[str, ...], table: tuple[str, ...], clean: bool, **options: Any) -> int:
    """Say what is wrong with the data, the gravest first."""
    from meadow_agents.analyses.auditing import audited, cleaned
    from meadow_tui.cli.headless.team import run_method

    def run_audit(workspace: "Workspace") -> "Reply":
        names = table or [one.name for one in workspace.schema.tables]
        if clean and len(names) != 1:
            raise MeadowError("--clean takes one table. Name it with --table.")
        return cleaned(workspace, names[0]) if clean else audited(workspace, table)

    return run_method(settings_from(sources=sources, **options), run_audit)


@click.command(epilog=ON_FILES)
@_sources_argument("sources", "SOURCE...")
@_measure_options
@click.option("--by", required=True, metavar="GRAIN", help="day, week, month, quarter or year.")
@click.option("--ahead", required=True, type=int, metavar="N", help="How many periods to forecast.")
@click.option(
    "--level",
    default=80.0,
    show_default=True,
    help="How often, in percent, the range should hold the outcome.",
)
@output_options
@source_options
def forecast(sources: tuple[str, ...], by: str, ahead: int, level: float, **options: Any) -> int:
    """Forecast a measure from its own past."""
    from meadow_agents.analyses import forecasting
    from meadow_data.analysis import ForecastRequest
    from meadow_tui.cli.headless.team import run_method

    request = ForecastRequest(by.lower(), ahead, level=level, **_measure_from(options))
    settings = settings_from(sources=sources, **options)
    return run_method(settings, lambda workspace: forecasting.forecast(workspace, request))


@click.command(epilog=ON_FILES)
@_sources_argument("sources", "SOURCE...")
@click.argument("name")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help='A parameter, as in country=Peru or period="last month". May be repeated.',
)
@click.option("--word", is_flag=True, help="Show the rows to a model, to put them into words.")
@output_options
@python_timeout_option
@source_options
@one_model_options
def run(
    sources: tuple[str, ...], name: str, settings: tuple[str, ...], word: bool, **options: Any
) -> int:
    """Run the saved analysis NAME on today's data, and check it again."""
    from meadow_tui.cli.headless.team import run_saved

    if not all("=" in setting for setting in settings):
        raise click.UsageError("--set takes KEY=VALUE, as in --set country=Peru.")
    parameters = dict(setting.split("=", 1) for setting in settings)
    return run_saved(settings_from(sources=sources, **options), name, parameters, word)


@click.command(epilog=ON_FILES)
@_sources_argument("sources", "SOURCE...")
@timeout_option
@data_options
def mcp(sources: tuple[str, ...], **options: Any) -> int:
    """Serve checked queries, metrics and saved analyses to another agent, on stdio."""
    if find_spec("mcp") is None:
        raise MeadowError("meadow mcp needs its extra: pip install 'meadow-tui[mcp]'.")
    from meadow_tui.mcp.server import server_for

    rules = tuple(click.get_current_context().obj.options.get("rules", ()))
    settings = settings_from(sources=sources, rules=rules, **options)
    with settings.open_workspace() as workspace:
        memory = settings.open_memory(workspace)
        workspace.knowledge.start_indexing()
        server_for(workspace, memory, settings).run("stdio")
    return 0
