"""The commands `meadow ask` (the default), `demo`, `sql`, `profile` and `solve`."""

import os
import re
import sys
from typing import Any

import click

from meadow_data import MeadowError, limits
from meadow_data.common import closest
from meadow_tui.cli.commands import completion
from meadow_tui.cli.commands.default_command import DefaultCommand
from meadow_tui.cli.commands.defaults import settings_from
from meadow_tui.cli.commands.options import (
    ON_FILES,
    ON_ROLES,
    data_options,
    format_option,
    history_option,
    model_options,
    output_options,
    source_options,
    strict_option,
    timeout_option,
)


@click.command(cls=DefaultCommand, epilog=f"{ON_ROLES}\n\n{ON_FILES}")
@click.argument("sources", metavar="[SOURCE ...]", nargs=-1, shell_complete=completion.sources)
@click.option("--instruction", metavar="TEXT", help="The question. It may also come on stdin.")
@click.option(
    "--auto-advance",
    is_flag=True,
    help="Approve every step. With a question, print the answer and open no screen.",
)
@click.option(
    "--resume",
    is_flag=False,
    flag_value="last",
    metavar="[ID]",
    shell_complete=completion.conversations,
    help="Go on with a saved conversation, by default the latest. A further SOURCE is added.",
)
@model_options
@history_option
@data_options
@output_options
@click.option(
    "--db-path", metavar="FILE", shell_complete=completion.files, help="Another way to give SOURCE."
)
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
    """Ask your data questions in plain words. It is only ever read.

    SOURCE is a SQLite, DuckDB, CSV, JSON, Parquet, workbook or zip file; a folder or a glob; a
    postgresql://, mysql:// or trino:// URL; a name from the config; or sample:sales (the default),
    sample:tea or sample:untidy. Give any number.

    \b
      meadow shop.db                       the full-screen app
      meadow shop.db --model NAME --auto-advance --instruction TEXT
      meadow demo                          a tour, with no model
      meadow sql shop.db QUERY             run and check SQL, with no model
      meadow metric shop.db NAME --by KEY  compute one of the team's metrics
      meadow why shop.db --help            find what accounts for a change
      meadow run shop.db NAME              repeat a saved analysis
      meadow mcp shop.db                   serve checked queries to another agent
      meadow profile shop.db               what is known about the data
      meadow solve --problem TEXT          reason about anything, with no database
      meadow bench --model NAME            measure a model on a question set
      meadow history                       your saved conversations
      meadow memory list shop.db           your rules, definitions and answers
      meadow doctor                        what is set up, and what is wrong
      meadow download                      fetch the embedded model
      meadow prompts FOLDER                copy the prompt templates, to edit
      meadow completion SHELL              Tab completion for bash, zsh or fish
    """
    resume = options["resume"]
    is_source_name = resume in click.get_current_context().obj.sources
    if resume and (is_source_name or not re.fullmatch("last|[0-9a-fA-F]{1,8}", resume)):
        # In `meadow --resume shop.db`, the option's value is a source and not an id.
        sources = (*sources, resume)
        options["resume"] = "last"
    sources = tuple(dict.fromkeys([*sources, *filter(None, [db_path])]))
    if any(_looks_like_a_question(source) for source in sources[1:]):
        raise click.UsageError("A question goes after --instruction.")
    # None selects the default source. A resumed conversation has sources of its own.
    uses_default_source = not sources and not resume
    settings = settings_from(sources=None if uses_default_source else sources, **options)
    if sources and sources[0].isalpha() and not os.path.lexists(settings.sources[0]):
        commands = getattr(click.get_current_context().find_root().command, "commands", ())
        for meant in closest(settings.sources[0], commands):
            raise MeadowError(f"{sources[0]} is no file or command. Did you mean meadow {meant}?")
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if settings.auto_advance and instruction is None and not sys.stdin.isatty():
        instruction = _read_stdin()
        if resume and not instruction:
            instruction = None
    if instruction is not None and not instruction.strip():
        raise click.UsageError("The question is empty. Give it after --instruction or on stdin.")
    if settings.auto_advance and (instruction or resume):
        from meadow_tui.cli.headless.asking import answer_question

        return answer_question(settings, instruction)
    if not has_terminal or settings.output:
        settings.open_workspace()  # A bad source is the likelier mistake, so name it first.
        problem = "--output is for headless use" if has_terminal else "The app needs a terminal"
        raise click.UsageError(f"{problem}. Pass --auto-advance --instruction TEXT.")
    from meadow_tui.app.run import run_app

    return run_app(settings, instruction)


@click.command()
def demo() -> int:
    """Take a tour: written replies, replayed through the real engine. No model is called."""
    from meadow_tui.tour import tour_settings

    settings = tour_settings(settings_from())
    if sys.stdin.isatty() and sys.stdout.isatty():
        from meadow_tui.app.run import run_app

        return run_app(settings, None)
    from meadow_tui.cli.headless.asking import play_tour

    return play_tour(settings)


@click.command(context_settings={"ignore_unknown_options": True}, epilog=ON_FILES)
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, shell_complete=completion.sources
)
@click.argument("query")
@click.option("--question", metavar="TEXT", help="Also check that the query fits this question.")
@output_options
@source_options
def sql(sources: tuple[str, ...], query: str, question: str | None, **options: Any) -> int:
    """Run and check one read-only QUERY, with no model. Give - to read it from stdin."""
    from meadow_tui.cli.headless.sql import run_query

    for word in (*sources, query):
        # Unknown options come through, since a query may begin with a comment.
        if re.fullmatch(r"--[\w-]+(=.*)?", word):
            raise click.NoSuchOption(word.split("=")[0])
    return run_query(
        settings_from(sources=sources, **options),
        _read_stdin() if query == "-" else query,
        question,
    )


@click.command(epilog=ON_FILES)
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, shell_complete=completion.sources
)
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Only this table.")
@format_option
@timeout_option
@source_options
def profile(sources: tuple[str, ...], tables: tuple[str, ...], **options: Any) -> int:
    """Describe each column's values, and how the tables join. No model is involved."""
    from meadow_tui.cli.headless.profile import print_profile

    return print_profile(settings_from(sources=sources, **options), tables)


@click.command(epilog=ON_ROLES)
@click.option("--problem", "-p", metavar="TEXT", help="It may also come on stdin.")
@model_options
@history_option
@format_option
@strict_option
def solve(problem: str | None, **options: Any) -> int:
    """Solve a problem with no database: Swift writes Python, a critic grades, Sage steps in."""
    from meadow_tui.cli.headless.asking import answer_question

    settings = settings_from(sources=(), auto_advance=True, **options)
    if problem is None and not sys.stdin.isatty():
        problem = _read_stdin()
    if not (problem and problem.strip()):
        raise click.UsageError("The problem is empty. Give it after --problem or on stdin.")
    settings.require_model()
    return answer_question(settings, problem)


def _looks_like_a_question(argument: str) -> bool:
    """Return whether the argument is several words that do not name a file."""
    is_sentence = re.fullmatch(r"[^./\\*]+ [^./\\*]+\.?", argument) is not None
    return is_sentence and not os.path.lexists(argument)


def _read_stdin() -> str:
    max_bytes = limits.QUERY_CHARS * 4  # A character takes up to four bytes in UTF-8.
    content = sys.stdin.buffer.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise MeadowError(
            f"Standard input is over the limit of {max_bytes // 10**6} MB. It is for the "
            "question or query: give data as a file."
        )
    return content.decode("utf-8-sig", errors="replace")
