"""The commands. Everything heavy is imported late, so that --help is instant."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import click

from meadow_tui.memory_commands import memory
from meadow_tui.options import (
    ON_ROLES,
    data_options,
    format_option,
    model_options,
    output_options,
    strict_option,
    timeout_option,
)
from meadow_tui.settings import Settings


class AskByDefault(click.Group):
    """`meadow shop.db` means `meadow ask shop.db`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in self.commands:
            args = ["ask", *args]
        return super().parse_args(ctx, args)


class MainCommand(click.Command):
    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage("meadow", "[SOURCE] [OPTIONS]")


def _with_hyphens(option: str) -> str:
    """SwiftSage writes --swift_model_id."""
    return option.replace("_", "-")


@click.group(
    cls=AskByDefault,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": _with_hyphens},
)
def meadow() -> None:
    pass


meadow.add_command(memory)


@meadow.command(cls=MainCommand, epilog=ON_ROLES)
@click.argument("sources", nargs=-1, type=click.Path(readable=False))
@click.option("--instruction", metavar="TEXT", help="The question. It may also come on stdin.")
@click.option("--auto-advance", is_flag=True, help="Approve every step. With a question: no TUI.")
@model_options
@data_options
@output_options
@click.option("--db-path", metavar="FILE", help="Another way to give SOURCE.")
@click.option(
    "--db-type",
    type=click.Choice(["sqlite", "duckdb"], case_sensitive=False),
    help="Never needed: the file's content decides.",
)
@click.version_option(package_name="meadow-tui", prog_name="meadow")
def ask(
    sources: tuple[str, ...],
    instruction: str | None,
    db_path: str | None,
    db_type: str | None,
    **options: Any,
) -> int:
    """Ask a SQLite or DuckDB file questions in plain words. It is only ever read.

    SOURCE is a file, or a bundled sample: sample:sales (the default) or sample:untidy.

    \b
      meadow shop.db --model NAME          the full-screen app
      meadow shop.db --model NAME --auto-advance --instruction TEXT
      meadow sql shop.db QUERY             run and check SQL, with no model
      meadow profile shop.db               what is known about the data
      meadow solve --problem TEXT          reason about anything, with no database
      meadow memory list shop.db           your rules and approved answers
      meadow prompts FOLDER                copy the prompt templates, to edit
    """
    sources = tuple(dict.fromkeys([*sources, *filter(None, [db_path])]))
    if len(sources) > 1:
        raise click.UsageError(
            f"Give one source, not {len(sources)}. A question goes after --instruction."
        )
    settings = Settings.from_options(source=sources[0] if sources else Settings.source, **options)
    if settings.auto_advance and instruction is None and not sys.stdin.isatty():
        instruction = _read_stdin()
    if instruction is not None and not instruction.strip():
        raise click.UsageError("The question is empty. Give it after --instruction or on stdin.")
    if settings.auto_advance and instruction:
        from meadow_tui.headless import answer_question

        return answer_question(settings, instruction)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        settings.open_workspace()  # A bad source is the likelier mistake, so name it first.
        raise click.UsageError(
            "The app needs a terminal. Without one, pass --auto-advance --instruction TEXT."
        )
    from meadow_tui.app import run_app

    return run_app(settings, instruction)


@meadow.command(context_settings={"ignore_unknown_options": True})
@click.argument("source", type=click.Path(readable=False))
@click.argument("query")
@output_options
def sql(source: str, query: str, **options: Any) -> int:
    """Run and check one read-only QUERY, with no model. Give - to read it from stdin."""
    from meadow_tui.headless_sql import run_query

    return run_query(Settings(source, **options), _read_stdin() if query == "-" else query)


@meadow.command()
@click.argument("source", type=click.Path(readable=False))
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Only this table.")
@format_option
@timeout_option
def profile(source: str, tables: tuple[str, ...], **options: Any) -> int:
    """Describe each column's values, and how the tables join. No model is involved."""
    from meadow_tui.headless_profile import print_profile

    return print_profile(Settings(source, **options), tables)


@meadow.command(epilog=ON_ROLES)
@click.option("--problem", "-p", metavar="TEXT", help="It may also come on stdin.")
@model_options
@format_option
@strict_option
def solve(problem: str | None, **options: Any) -> int:
    """Solve a problem with no database: Swift writes Python, a critic grades, Sage steps in."""
    from meadow_tui.headless import solve_problem

    settings = Settings.from_options(auto_advance=True, **options)
    if problem is None and not sys.stdin.isatty():
        problem = _read_stdin()
    if not (problem and problem.strip()):
        raise click.UsageError("The problem is empty. Give it after --problem or on stdin.")
    if settings.model_name is None:
        raise click.UsageError(
            "No model is set. Give one, as in --model anthropic/claude-haiku-4-5."
        )
    return solve_problem(settings, problem)


@meadow.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def prompts(folder: Path) -> int:
    """Copy the prompt templates into FOLDER, to edit and pass as --prompts. None is replaced."""
    from meadow_agents.prompts import copy_built_in
    from meadow_tui.output import say

    say(f"Wrote {copy_built_in(folder)} templates to {folder}. Keep only those that you change.")
    return 0


def _read_stdin() -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = meadow.main(arguments, prog_name="meadow", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        from meadow_tui.failures import report_failure

        status = report_failure(error, as_json=_wants_json(arguments))
    sys.exit(status)


def _wants_json(arguments: list[str]) -> bool:
    """Read from the raw arguments, since it may be their parsing that failed."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    chosen = [words[place + 1] for place, word in enumerate(words[:-1]) if word == "--format"]
    return (chosen or [os.environ.get("MEADOW_FORMAT", "")])[-1] == "json"
