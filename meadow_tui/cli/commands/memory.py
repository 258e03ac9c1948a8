"""`meadow memory`: list and edit the rules, definitions and answers saved for a database."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from meadow_data import MeadowError
from meadow_data.common import plural, printable
from meadow_tui.cli.commands import completion
from meadow_tui.cli.commands.defaults import settings_from
from meadow_tui.cli.commands.options import memory_option
from meadow_tui.console import say, write

if TYPE_CHECKING:
    from meadow_agents.memory.store import Memory
    from meadow_data import Workspace


@click.group()
def memory() -> None:
    """The rules, definitions, answers and analyses kept for a database, as a TOML file."""


def _command(name: str) -> Callable[[Callable[..., str | None]], click.Command]:
    """Return a decorator that registers a function as the subcommand `name`.

    The function is passed the open workspace and its memory, and returns a message for the user.
    """

    def declare(action: Callable[..., str | None]) -> click.Command:
        def run(source: str, beside: tuple[str, ...], memory: str | None, **arguments: Any) -> int:
            from meadow_agents.memory.of_sources import memory_at

            with settings_from(sources=(source, *beside)).open_workspace() as workspace:
                message = action(workspace, memory_at(workspace, memory), **arguments)
                if message:
                    say(message)
            return 0

        beside = click.Option(
            ["--beside"], metavar="SOURCE", multiple=True, help="A further source."
        )
        source_argument = click.Argument(["source"], shell_complete=completion.sources)
        command = click.command(name, params=[source_argument, beside])(action)
        command.callback = run
        memory.add_command(memory_option(command))  # type: ignore[arg-type]
        return command

    return declare


@_command("list")
def list_all(workspace: "Workspace", store: "Memory") -> str:
    """List all that is kept, each with its id."""
    from meadow_agents.memory.entry import id_of
    from meadow_agents.memory.file import label_of
    from meadow_tui.render import wording

    lines = [f"{id_of(rule)}  Rule: {rule}" for rule in store.rules]
    user_defined = store.contents.defined
    for named in dict.fromkeys([*user_defined, *store.definitions.metrics]):
        remark = wording.misfit(named, workspace)
        if not remark and named not in user_defined:
            remark = "The sample's own"
        line = f"{id_of(label_of(named))}  {named.kind_name.capitalize()}: {named}"
        lines.append(line + (f"  [{remark}]" if remark else ""))
    for entry in store.entries:
        remark = wording.standing(entry, workspace, store.rules)
        lines.append(f"{entry.id}  {entry.question}" + (f"  [{remark}]" if remark else ""))
    write(printable(line, keep="") for line in lines)
    files = "\n".join(f"The file is {path}" for path in store.paths)
    return files if lines else wording.EMPTY_MEMORY


@_command("rule")
@click.argument("text")
def add_rule(_: "Workspace", store: "Memory", text: str) -> str:
    """State a rule that applies to every question, such as "revenue excludes refunds"."""
    from meadow_tui.render import wording

    return wording.rule_kept(store.add_rule(text))


@_command("add")
@click.argument("question")
@click.argument("query")
def add_answer(workspace: "Workspace", store: "Memory", question: str, query: str) -> str:
    """Approve QUERY as the answer to QUESTION."""
    from meadow_agents.memory.entry import Entry, rules_digest
    from meadow_tui.render import wording

    if not question.strip():
        raise click.UsageError("The question is empty.")
    rules = rules_digest(store.rules)
    entry = Entry(question.strip(), query, approved=date.today(), under_rules=rules, private=True)
    if misfit := entry.misfit(workspace):
        raise MeadowError(f"The query does not run, so it is not kept: {misfit}")
    store.remember(entry)
    return f"Remembered. {wording.standing(entry, workspace, store.rules)}".strip()


@_command("forget")
@click.argument("what")
def forget(_: "Workspace", store: "Memory", what: str) -> str:
    """Forget one thing. WHAT is its id, its name or its words."""
    return f"Forgotten: {store.forget(what)}"


@_command("edit")
def edit(_: "Workspace", store: "Memory") -> str:
    """Open the file in $VISUAL or $EDITOR. It is saved only if it can still be read."""
    import tempfile

    before = store.export()
    after = click.edit(before, extension=".toml", require_save=False)
    if after is None or after == before:
        return "Nothing was changed."
    try:
        store.rewrite(before, after)
    except MeadowError as error:
        with tempfile.NamedTemporaryFile("wb", suffix=".toml", delete=False) as draft:
            draft.write(after.encode())
        raise MeadowError(f"{error} Memory is unchanged. Your edit is in {draft.name}") from None
    return "Saved."


@_command("export")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
def export(workspace: "Workspace", store: "Memory", file: Path | None, force: bool) -> str | None:
    """Write everything to FILE, or to stdout."""
    from meadow_agents.memory.store import Memory

    text = store.export()
    if file is None:
        write([text.removesuffix("\n")])
        return None
    if file.exists() and not force:
        raise click.UsageError(f"{file} exists. Pass --force to replace it.")
    # Even with --force, only a memory file is replaced: a slip could name the database.
    target = Memory(file)
    _ = target.rules  # This raises if the file is not a memory file.
    target.rewrite(target.export(), text)
    return f"Wrote {file}"


@_command("import")
@click.argument("file", shell_complete=completion.files)
def import_file(workspace: "Workspace", store: "Memory", file: str) -> str:
    """Add what FILE holds: a memory file, a dbt manifest.json, or a data dictionary as a CSV file
    or a folder of them. What it says replaces what is said here of the same thing."""
    from meadow_agents.memory.importing.dbt.manifest import read_manifest
    from meadow_agents.memory.importing.dictionary import read_dictionary
    from meadow_tui.render import wording

    path = Path(file).expanduser()
    readers = {".json": read_manifest, ".csv": read_dictionary, ".tsv": read_dictionary}
    read = read_dictionary if path.is_dir() else readers.get(path.suffix.lower())
    if read:
        parsed = read(path, workspace.schema)
        store.define(*parsed.definitions)
        skipped = (f"Not taken. {line}." for line in dict.fromkeys(parsed.left))
        message = f"Imported {wording.count_by_kind(parsed.definitions) or 'nothing'}."
        return "\n".join([message, *skipped, *workspace.semantic_layer.misfits()])
    imported = store.import_from(file)
    counts = f"{plural(len(imported.rules), 'rule')} and {plural(len(imported.entries), 'answer')}"
    if definitions := wording.count_by_kind(imported.defined):
        counts += f", with {definitions}"
    message = f"Imported {counts}."
    misfits = sum(entry.misfit(workspace) is not None for entry in imported.entries)
    if misfits:
        message += f" Set aside, as not fitting the schema: {misfits}."
    return "\n".join([message, *workspace.semantic_layer.misfits()])


@_command("save")
@click.argument("name")
@click.option("--conversation", metavar="ID", help="By default, the latest on these sources.")
@click.option("--whole", is_flag=True, help="Every answer, and not only the last.")
@click.option("--force", is_flag=True, help="Replace an analysis of that name.")
def save(
    workspace: "Workspace",
    store: "Memory",
    name: str,
    conversation: str | None,
    whole: bool,
    force: bool,
) -> str:
    """Save a conversation's last answer as the analysis NAME, for `meadow run`."""
    from meadow_agents.analyses.finding import plain_name, stored
    from meadow_agents.analyses.saving import analysis_of
    from meadow_agents.history.folder import find
    from meadow_agents.history.saved import read

    chosen = find(conversation or "last", workspace.source)
    if chosen.source != workspace.source:
        raise MeadowError(f"That conversation had other sources: {chosen.source}. Give those.")
    state = read(chosen.path).state
    analysis, left_out = analysis_of(state, workspace, plain_name(name), whole)
    stored(analysis, name, store, force)
    return "\n".join([f"Saved {name}: {analysis.about}", *analysis.remarks, *left_out])
