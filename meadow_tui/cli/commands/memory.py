"""`meadow memory`: the rules and approved answers of one database."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meadow_data import MeadowError
from meadow_data.support.display import plural, printable
from meadow_tui.cli.commands import completion
from meadow_tui.cli.commands.defaults import settings_from
from meadow_tui.cli.commands.options import memory_option
from meadow_tui.console import say, write

if TYPE_CHECKING:
    from meadow_agents.memory.store import Memory
    from meadow_data import Workspace


@click.group()
def memory() -> None:
    """The rules and approved answers that are kept for a database, as a TOML file."""


def _command(name: str) -> Callable[[Callable[..., str | None]], click.Command]:
    """The function is given the open source and its memory, and returns what to tell the user."""

    def declare(action: Callable[..., str | None]) -> click.Command:
        def run(source: str, beside: tuple[str, ...], memory: str | None, **arguments: Any) -> int:
            from meadow_agents.memory.of_sources import memory_at

            with settings_from(sources=(source, *beside)).open_workspace() as workspace:
                if said := action(workspace, memory_at(workspace, memory), **arguments):
                    say(said)
            return 0

        beside = click.Option(
            ["--beside"], metavar="SOURCE", multiple=True, help="A further source."
        )
        first = click.Argument(["source"], shell_complete=completion.sources)
        command = click.command(name, params=[first, beside])(action)
        command.callback = run
        memory.add_command(memory_option(command))  # type: ignore[arg-type]
        return command

    return declare


@_command("list")
def list_all(workspace: "Workspace", kept: "Memory") -> str:
    """List the rules and answers, each with its id."""
    from meadow_agents.memory.entry import id_of
    from meadow_tui.render import wording

    lines = [f"{id_of(rule)}  Rule: {rule}" for rule in kept.rules]
    for entry in kept.entries:
        remark = wording.standing(entry, workspace, kept.rules)
        lines.append(f"{entry.id}  {entry.question}" + (f"  [{remark}]" if remark else ""))
    write(printable(line, keep="") for line in lines)
    files = "\n".join(f"The file is {path}" for path in kept.paths)
    return files if lines else wording.EMPTY_MEMORY


@_command("rule")
@click.argument("text")
def add_rule(_: "Workspace", kept: "Memory", text: str) -> str:
    """State a rule that every agent obeys, such as "revenue excludes refunds"."""
    from meadow_tui.render import wording

    return wording.rule_kept(kept.add_rule(text))


@_command("add")
@click.argument("question")
@click.argument("query")
def add_answer(workspace: "Workspace", kept: "Memory", question: str, query: str) -> str:
    """Approve QUERY as the answer to QUESTION."""
    from meadow_agents.memory.entry import Entry, rules_digest
    from meadow_tui.render import wording

    if not question.strip():
        raise click.UsageError("The question is empty.")
    rules = rules_digest(kept.rules)
    entry = Entry(question.strip(), query, approved=date.today(), under_rules=rules, private=True)
    if misfit := entry.misfit(workspace):
        raise MeadowError(f"The query does not run, so it is not kept: {misfit}")
    kept.remember(entry)
    return f"Remembered. {wording.standing(entry, workspace, kept.rules)}".strip()


@_command("forget")
@click.argument("what")
def forget(_: "Workspace", kept: "Memory", what: str) -> str:
    """Forget a rule or answer. WHAT is its id or its words."""
    return f"Forgotten: {kept.forget(what)}"


@_command("edit")
def edit(_: "Workspace", kept: "Memory") -> str:
    """Open the file in $VISUAL or $EDITOR. It is saved only if it can still be read."""
    import tempfile

    before = kept.export()
    after = click.edit(before, extension=".toml", require_save=False)
    if after is None or after == before:
        return "Nothing was changed."
    try:
        kept.rewrite(before, after)
    except MeadowError as error:
        with tempfile.NamedTemporaryFile("wb", suffix=".toml", delete=False) as draft:
            draft.write(after.encode())
        raise MeadowError(f"{error} Memory is unchanged. Your edit is in {draft.name}") from None
    return "Saved."


@_command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(workspace: "Workspace", kept: "Memory", file: Path | None, force: bool) -> str | None:
    """Write everything to FILE, or to stdout."""
    from meadow_agents.memory.store import Memory

    text = kept.export()
    if file is None:
        write([text.removesuffix("\n")])
        return None
    if file.exists() and not force:
        raise click.UsageError(f"{file} exists. Pass --force to replace it.")
    # Even with --force, only a memory file is replaced: a slip could name the database.
    target = Memory(file)
    _ = target.rules
    target.rewrite(target.export(), text)
    return f"Wrote {file}"


@_command("import")
@click.argument("file", shell_complete=completion.files)
def import_file(workspace: "Workspace", kept: "Memory", file: str) -> str:
    """Add the rules and answers in FILE. Its answer to a question replaces the one here."""
    theirs = kept.import_from(file)
    said = (
        f"Imported {plural(len(theirs.rules), 'rule')} and {plural(len(theirs.entries), 'answer')}."
    )
    misfits = sum(entry.misfit(workspace) is not None for entry in theirs.entries)
    return said + (f" Set aside, as not fitting the schema: {misfits}." if misfits else "")
