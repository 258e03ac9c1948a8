"""The commands. Everything heavy is imported late, so that --help is instant."""

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from meadow_tui.options import format_option, model_options, output_options, timeout_option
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


@click.group(cls=AskByDefault, context_settings={"help_option_names": ["-h", "--help"]})
def meadow() -> None:
    pass


@meadow.command(cls=MainCommand)
@click.argument("sources", nargs=-1, type=click.Path(readable=False))
@click.option("--instruction", metavar="TEXT", help="The question. It may also come on stdin.")
@click.option("--auto-advance", is_flag=True, help="Approve every step. With a question: no TUI.")
@model_options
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
    """
    sources = tuple(dict.fromkeys([*sources, *filter(None, [db_path])]))
    if len(sources) > 1:
        raise click.UsageError(
            f"Give one source, not {len(sources)}. A question goes after --instruction."
        )
    settings = Settings(sources[0] if sources else Settings.source, **options)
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
