"""Read a saved conversation, and report how the database has changed since it was saved."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meadow_agents import events
from meadow_agents.events import Event
from meadow_agents.history.codec import decode
from meadow_agents.history.folder import FORMAT_VERSION
from meadow_agents.llm.model import Call
from meadow_agents.state.fold import fold
from meadow_agents.state.state import State
from meadow_data import MeadowError, Workspace
from meadow_data.common import shorten
from meadow_data.sql import Schema

Outline = dict[str, dict[str, str]]
"""Each table's columns, with their types."""

OWN_DIALECTS = "own_dialects"
"""A record of the sources has this key if the queries after it are in their sources' dialects."""

_DECODING_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    AssertionError,
)


@dataclass
class Saved:
    """A conversation as it was read from its log."""

    path: Path
    events: list[Event] = field(default_factory=list)
    state: State = field(default_factory=State)
    schema: Outline | None = None
    rules: tuple[str, ...] = ()
    """The rules that were given for the run, rather than kept in memory."""
    read_options: dict[str, list[str]] = field(default_factory=dict)
    """The options by which its files were read."""
    defined: dict[str, Any] = field(default_factory=dict)
    unused: list[Call] = field(default_factory=list)
    """Finished calls that the work will need again, since it was stopped part way."""
    lost_lines: int = 0
    """How many lines were lost to damage. An unfinished last line is not counted."""
    to_migrate: set[int] = field(default_factory=set)
    """The indexes of the events that date from when SQLite could take DuckDB's dialect."""


def read(path: Path) -> Saved:
    """Read a conversation's log as far as it is intact. Raise `MeadowError` if it is no log."""
    saved = Saved(path)
    try:
        with path.open(encoding="ascii", errors="replace") as file:
            version = json.loads(file.readline())["format"]
            if version != FORMAT_VERSION:
                raise MeadowError(f"{path} is of format {version}, and needs a newer Meadow.")
            _read_lines(saved, filter(str.strip, file))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MeadowError(f"{path} cannot be read as a conversation: {error}") from None
    return saved


def _read_lines(saved: Saved, lines: Iterator[str]) -> None:
    is_broken = False
    calls: list[Call] = []
    needs_migration = False
    awaits_sources = False
    for line in lines:
        try:
            record = json.loads(line)
            if "resumed_after" in record:
                is_broken = record["resumed_after"] != len(saved.events)
                saved.lost_lines = 0
            if is_broken:
                saved.lost_lines += 1
            elif "define" in record:
                saved.defined[record["define"]] = decode(record["as"], saved.defined)
            elif "source" in record:
                saved.rules = tuple(record["rules"])
                saved.read_options = record.get("reading", {})
                needs_migration = OWN_DIALECTS not in record and "DuckDB" in record["engine"]
                if awaits_sources:  # That event's views were written for these sources.
                    _note_migration(saved, needs_migration)
                awaits_sources = False
            elif "schema" in record:
                saved.schema = record["schema"]
            elif "call" in record:
                calls.append(decode(record["call"], saved.defined).call)
            elif "event" in record:
                event = decode(record["event"], saved.defined)
                saved.state = fold(saved.state, event)
                saved.events.append(event)
                _note_migration(saved, needs_migration)
                awaits_sources = isinstance(event, events.SourcesChanged)
                if _invalidates_calls(event):
                    calls = []
        except _DECODING_ERRORS:
            if is_broken or line.endswith("\n"):
                saved.lost_lines += 1
            is_broken = True
    saved.unused = calls


def _note_migration(saved: Saved, is_needed: bool) -> None:
    last_index = len(saved.events) - 1
    if is_needed:
        saved.to_migrate.add(last_index)
    else:
        saved.to_migrate.discard(last_index)


def _invalidates_calls(event: events.Event) -> bool:
    """Return whether the model calls made before this event can no longer be reused."""
    if isinstance(event, events.Stalled):
        return event.gave_up
    return isinstance(event, (events.Asked, events.Finished)) or event == events.Retried()


def outline(schema: Schema) -> Outline:
    """Return the type of each column, by table name and column name."""
    return {table.name: {c.name: c.type for c in table.columns} for table in schema.tables}


def remarks(saved: Saved, workspace: Workspace) -> list[str]:
    """Return warnings for a reopened conversation: damage, missing sources, schema changes.

    The conversation's views must be in the workspace already.
    """
    warnings = []
    if saved.lost_lines:
        warnings.append(
            f"The saved file is damaged, and was read as far as it could be: {saved.path}"
        )
    if missing := workspace.opened.missing:  # Their tables are not gone, only out of reach.
        absent = (source for source in workspace.catalog.sources if source.known_as in missing)
        warnings += [remark.text for source in absent for remark in source.schema.remarks]
        return warnings + broken_views(workspace)
    # A table that is not listed now, such as `T_long`, counts only if it was listed then.
    unlisted = outline(Schema(workspace.schema.unlisted))
    now = outline(workspace.schema)
    now |= {name: columns for name, columns in unlisted.items() if name in (saved.schema or {})}
    if saved.schema and (changes := list(_changes(saved.schema, now))):
        warnings.append(f"The schema has changed since: {shorten('; '.join(changes), 600)}.")
        warnings += broken_views(workspace)
    return warnings


def broken_views(workspace: Workspace) -> list[str]:
    """Return a list of one warning that names the views that no longer run, or an empty list."""
    broken = [view.name for view in workspace.views if not _runs(view.name, workspace)]
    return [f"These views no longer run: {', '.join(broken)}."] if broken else []


def _changes(before: Outline, now: Outline) -> Iterator[str]:
    for table, columns in before.items():
        if table not in now:
            yield f"{table} is gone"
            continue
        for name, kind in columns.items():
            if name not in now[table]:
                yield f"{table}.{name} is gone"
            elif now[table][name] != kind:
                yield f"{table}.{name} is now {now[table][name] or 'untyped'}"
        yield from (f"{table}.{name} is new" for name in now[table] if name not in columns)
    yield from (f"{table} is new" for table in now if table not in before)


def _runs(view: str, workspace: Workspace) -> bool:
    try:
        workspace.queries.dry_run(f"SELECT * FROM {workspace.queries.quote(view)}")
    except MeadowError:
        return False
    return True
