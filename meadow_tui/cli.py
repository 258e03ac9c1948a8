"""The commands. Everything heavy is imported late, so that --help is instant."""

import gc
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click

from meadow_data import MeadowError, limits
from meadow_data.cache_notices import take_notices
from meadow_data.progress import reporting
from meadow_tui.bench.commands import bench
from meadow_tui.commands import completion
from meadow_tui.commands.default_command import DefaultCommand, GroupWithDefault
from meadow_tui.commands.defaults import apply_config, settings_from
from meadow_tui.commands.history import history
from meadow_tui.commands.memory import memory
from meadow_tui.commands.options import (
    ON_FILES,
    ON_ROLES,
    data_options,
    format_option,
    history_option,
    model_options,
    output_options,
    reading_options,
    strict_option,
    timeout_option,
)
from meadow_tui.setup.config import read_config
from meadow_tui.signals import interrupt, on_stop_signal

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _with_hyphens(option: str) -> str:
    """SwiftSage writes --swift_model_id."""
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


meadow.add_command(bench)
meadow.add_command(completion.completion)
meadow.add_command(history)
meadow.add_command(memory)


@meadow.command(cls=DefaultCommand, epilog=f"{ON_ROLES}\n\n{ON_FILES}")
@click.argument("sources", metavar="[SOURCE ...]", nargs=-1, shell_complete=completion.sources)
@click.option("--instruction", metavar="TEXT", help="The question. It may also come on stdin.")
@click.option("--auto-advance", is_flag=True, help="Approve every step. With a question: no TUI.")
@click.option(
    "--resume",
    is_flag=False,
    flag_value="last",
    metavar="[ID]",
    shell_complete=completion.conversations,
    help="Go on with a saved conversation, by default the latest.",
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

    SOURCE is a SQLite, DuckDB, CSV, JSON, Parquet or XLSX file; several, a folder or a glob; a
    postgresql:// or trino:// URL; a name from the config; or sample:sales (the default) or
    sample:untidy.

    \b
      meadow shop.db                       the full-screen app
      meadow shop.db --model NAME --auto-advance --instruction TEXT
      meadow demo                          a tour, with no model
      meadow sql shop.db QUERY             run and check SQL, with no model
      meadow profile shop.db               what is known about the data
      meadow solve --problem TEXT          reason about anything, with no database
      meadow bench --model NAME            measure a model on a question set
      meadow history                       your saved conversations
      meadow memory list shop.db           your rules and approved answers
      meadow doctor                        what is set up, and what is wrong
      meadow download                      fetch the embedded model
      meadow prompts FOLDER                copy the prompt templates, to edit
      meadow completion SHELL              Tab completion for bash, zsh or fish
    """
    resume = options["resume"]
    is_named = resume in click.get_current_context().obj.sources
    if resume and (is_named or not re.fullmatch("last|[0-9a-fA-F]{1,8}", resume)):
        sources, options["resume"] = (*sources, resume), "last"  # meadow --resume shop.db
    sources = tuple(dict.fromkeys([*sources, *filter(None, [db_path])]))
    if any(
        re.fullmatch(r"[^./\\*]+ [^./\\*]+\.?", s) and not os.path.lexists(s) for s in sources[1:]
    ):
        raise click.UsageError("A question goes after --instruction.")
    settings = settings_from(sources=sources or (() if resume else None), **options)
    has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if settings.auto_advance and instruction is None and not sys.stdin.isatty():
        instruction = _read_stdin() or (None if resume else "")
    if instruction is not None and not instruction.strip():
        raise click.UsageError("The question is empty. Give it after --instruction or on stdin.")
    if settings.auto_advance and (instruction or resume):
        from meadow_tui.headless.asking import answer_question

        return answer_question(settings, instruction)
    if not has_terminal or settings.output:
        settings.open_workspace()  # A bad source is the likelier mistake, so name it first.
        problem = "--output is for headless use" if has_terminal else "The app needs a terminal"
        raise click.UsageError(f"{problem}. Pass --auto-advance --instruction TEXT.")
    from meadow_tui.app import run_app

    return run_app(settings, instruction)


@meadow.command()
def demo() -> int:
    """Take a tour: written replies, replayed through the real engine. No model is called."""
    from meadow_tui.tour import tour_settings

    settings = tour_settings(settings_from())
    if sys.stdin.isatty() and sys.stdout.isatty():
        from meadow_tui.app import run_app

        return run_app(settings, None)
    from meadow_tui.headless.asking import play_tour

    return play_tour(settings)


@meadow.command(context_settings={"ignore_unknown_options": True}, epilog=ON_FILES)
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, shell_complete=completion.sources
)
@click.argument("query")
@output_options
@reading_options
def sql(sources: tuple[str, ...], query: str, **options: Any) -> int:
    """Run and check one read-only QUERY, with no model. Give - to read it from stdin."""
    from meadow_tui.headless.sql import run_query

    for word in (*sources, query):
        # Unknown options come through, since a query may begin with a comment.
        if re.fullmatch(r"--[\w-]+(=.*)?", word):
            raise click.NoSuchOption(word.split("=")[0])
    return run_query(
        settings_from(sources=sources, **options), _read_stdin() if query == "-" else query
    )


@meadow.command(epilog=ON_FILES)
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, shell_complete=completion.sources
)
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Only this table.")
@format_option
@timeout_option
@reading_options
def profile(sources: tuple[str, ...], tables: tuple[str, ...], **options: Any) -> int:
    """Describe each column's values, and how the tables join. No model is involved."""
    from meadow_tui.headless.profile import print_profile

    return print_profile(settings_from(sources=sources, **options), tables)


@meadow.command(epilog=ON_ROLES)
@click.option("--problem", "-p", metavar="TEXT", help="It may also come on stdin.")
@model_options
@history_option
@format_option
@strict_option
def solve(problem: str | None, **options: Any) -> int:
    """Solve a problem with no database: Swift writes Python, a critic grades, Sage steps in."""
    from meadow_tui.headless.asking import answer_question

    settings = settings_from(sources=(), auto_advance=True, **options)
    if problem is None and not sys.stdin.isatty():
        problem = _read_stdin()
    if not (problem and problem.strip()):
        raise click.UsageError("The problem is empty. Give it after --problem or on stdin.")
    settings.require_model()
    return answer_question(settings, problem)


@meadow.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def prompts(folder: Path) -> int:
    """Copy the prompt templates into FOLDER, to edit and pass as --prompts. None is replaced."""
    from meadow_agents.prompts import copy_built_in
    from meadow_tui.headless.output import say

    say(f"Wrote {copy_built_in(folder)} templates to {folder}. Keep only those that you change.")
    return 0


@meadow.command(epilog=ON_ROLES)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, shell_complete=completion.sources)
@click.option("--offline", is_flag=True, help="Do not try the models.")
@model_options
@history_option
@data_options
@click.pass_context
def doctor(
    context: click.Context, /, sources: tuple[str, ...], offline: bool, **options: Any
) -> int:
    """Say what is set up and what is wrong. Each model is sent one short line, to try it."""
    from meadow_tui.setup.doctor import examine

    settings = settings_from(sources=sources, **options)
    return examine(settings, context.meta.get("config fault"), offline)


@meadow.command()
@click.argument("name", default="local")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def download(name: str, yes: bool) -> int:
    """Fetch an embedded model: local, local/small, or local/OWNER/REPOSITORY/FILE.gguf."""
    from meadow_agents.llm.weights import Weights
    from meadow_tui.headless.output import say
    from meadow_tui.setup import download

    weights = Weights.named(name)
    say(f"It is here already: {weights.path}") if weights.path else download.download(weights, yes)
    return 0


def _tell(text: str, mark: str = "●") -> None:
    from meadow_tui.headless.output import say

    say(f"{mark} {text}")


def _read_stdin() -> str:
    most = limits.QUERY_CHARS * 4  # The longest of texts, in the widest of characters.
    content = sys.stdin.buffer.read(most + 1)
    if len(content) > most:
        raise MeadowError(
            f"Standard input is over the limit of {most // 10**6} MB. It is for the question or "
            "query: give data as a file."
        )
    return content.decode("utf-8-sig", errors="replace")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with reporting(_tell, every=3.0):
            status = meadow.main(arguments, prog_name="meadow", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        from meadow_tui.commands.failures import report_failure

        status = report_failure(error, arguments, as_json=_wants_json(arguments))
    for notice in take_notices():
        _tell(notice, "!")
    sys.exit(status)


def start() -> NoReturn:
    """As a process of its own, which it may tune."""
    # Imports and indexing make objects that last, which the collector would go over and over.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        with on_stop_signal(interrupt):
            main()
    finally:
        gc.freeze()  # Nor need it on the way out.


def _wants_json(arguments: list[str]) -> bool:
    """Read from the raw arguments, since it may be their parsing that failed."""
    words = [word for argument in arguments for word in argument.split("=", 1)]
    chosen = [words[place + 1] for place, word in enumerate(words[:-1]) if word == "--format"]
    usual = os.environ.get("MEADOW_FORMAT")
    with suppress(MeadowError):
        usual = usual or read_config().options.get("format")
    return (chosen[-1] if chosen else usual) == "json"
