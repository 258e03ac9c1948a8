"""Read and change one memory file. Each change is applied to the file's latest contents."""

import os
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path

from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.entry import Entry, id_of
from meadow_agents.memory.file import EMPTY, Contents, Named, label_of, latest, parse, updated
from meadow_data import MeadowError
from meadow_data.common import editing, replacing
from meadow_data.connectors.base import file_version
from meadow_data.knowledge import Definitions
from meadow_data.limits import read_settings


class Memory:
    """The rules, approved answers, definitions and analyses in one file.

    A method that fails raises `MeadowError` and changes nothing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().resolve()
        self._last_read: tuple[str, Contents] | None = None

    @property
    def path(self) -> Path:
        return self._path

    @property
    def paths(self) -> list[Path]:
        """Return every file that this memory is read from."""
        return [self.path]

    @property
    def rules(self) -> tuple[str, ...]:
        return self.contents.rules

    @property
    def entries(self) -> tuple[Entry, ...]:
        return self.contents.entries

    def find(self, question: str) -> Entry | None:
        """Return the approved answer to this question, if there is one."""
        wanted = id_of(question)
        return next((entry for entry in self.entries if entry.id == wanted), None)

    def add_rule(self, rule: str) -> int:
        """Add a rule, and return how many approved answers it stops from being replayed."""
        if not rule.strip():
            raise MeadowError("The rule is empty. Say it in words: revenue excludes refunds.")
        replayed = [
            entry for entry in self.entries if entry.replay and entry.holds_under(self.rules)
        ]
        self._merge(Contents(rules=(rule.strip(),)))
        return sum(not entry.holds_under(self.rules) for entry in replayed)

    @property
    def definitions(self) -> Definitions:
        return self.contents.definitions

    def define(self, *named: Named) -> None:
        """Store definitions or analyses. Each replaces any that defines the same thing."""
        self._merge(Contents(defined=named))

    def undefine(self, named: Named) -> None:
        """Remove the definition or analysis that has the same kind and key."""

        def without(current: Contents) -> Contents:
            kept = (item for item in current.defined if label_of(item) != label_of(named))
            return replace(current, defined=tuple(kept))

        self.change(without)

    def save(self, analysis: Analysis, may_replace: bool) -> None:
        """Store an analysis. Unless `may_replace`, raise if its name is taken."""
        if not may_replace and any(saved.key == analysis.key for saved in self.contents.analyses):
            raise MeadowError(f"{analysis.name} is saved already. Replace it, or rename this one.")
        self.define(analysis)

    def analysis(self, name: str) -> Analysis:
        """Return the saved analysis of this name, in any case, or raise if there is none."""
        saved = {analysis.key: analysis for analysis in self.contents.analyses}
        if name.lower() not in saved:
            known = f"There are: {', '.join(saved)}." if saved else "In the app, /save makes one."
            raise MeadowError(f"No analysis is saved as {name} for these sources. {known}")
        return saved[name.lower()]

    def remember(self, entry: Entry) -> None:
        """Store an approved answer. It replaces any answer to the same question."""
        self._merge(Contents(entries=(replace(entry, sql=entry.sql.strip()),)))

    def retire(self, question: str) -> None:
        """Stop replaying the question's answer, if one is remembered."""
        if (entry := self.find(question)) and entry.replay:
            self.remember(replace(entry, replay=False))

    def forget(self, what: str) -> str:
        """Remove the definition, rule or answer with this text, name or id. Return its text."""
        ids = {what.strip(), id_of(what)}
        for item in self.contents.defined:
            if id_of(label_of(item)) in ids or item.key == what.strip().lower():
                self.undefine(item)
                return str(item)
        known = [*self.rules, *(entry.question for entry in self.entries)]
        forgotten = next((text for text in known if id_of(text) in ids), None)
        if forgotten is None:
            raise MeadowError(
                f"Nothing in memory is called {what}. `meadow memory list` gives the ids."
            )
        self.change(
            lambda current: replace(
                current,
                rules=tuple(rule for rule in current.rules if rule != forgotten),
                entries=tuple(entry for entry in current.entries if entry.question != forgotten),
            )
        )
        return forgotten

    def export(self) -> str:
        """Return the file's text, or that of an empty memory if there is no file yet."""
        return _read(self.path) if self.path.exists() else EMPTY

    def import_from(self, path: str | os.PathLike[str]) -> Contents:
        """Merge in another file, and return its contents. Where the two differ, it wins."""
        imported = parse(_read(Path(path).expanduser()), path)
        self._merge(imported)
        return imported

    def rewrite(self, before: str, after: str) -> None:
        """Save `after`, the user's edit of `export()`, unless that is no longer `before`."""
        parse(after, "The edited text")

        def edited(current: str) -> str:
            if current != before:
                raise MeadowError(f"{self.path} was changed during the edit. Edit it again.")
            return after

        self._write(edited)

    @property
    def contents(self) -> Contents:
        """Return the parsed file. It is read again only if it has changed."""
        version = file_version(self.path)
        if self._last_read is None or self._last_read[0] != version:
            self._last_read = (version, parse(self.export(), self.path))
        return self._last_read[1]

    def _merge(self, new: Contents) -> None:
        def merged(current: Contents) -> Contents:
            entries = {entry.id: entry for entry in (*current.entries, *new.entries)}
            rules = dict.fromkeys(current.rules + new.rules)
            files = dict.fromkeys(current.files + new.files)
            defined = latest([*current.defined, *new.defined])
            return replace(
                current,
                rules=tuple(rules),
                entries=tuple(entries.values()),
                files=tuple(files),
                defined=defined,
            )

        self.change(merged)

    def change(self, change: Callable[[Contents], Contents]) -> None:
        """Apply `change` to the file's contents under a lock, and write the result.

        The new text is parsed first, and is not written unless it holds exactly what was wanted.
        """

        def changed(text: str) -> str:
            wanted = change(parse(text, self.path))
            text = updated(text, wanted)
            written = parse(text, "The changed text")
            parts = (field.name for field in fields(Contents))
            if any({*getattr(written, part)} != {*getattr(wanted, part)} for part in parts):
                raise MeadowError(f"{self.path} could not be changed safely. Edit it by hand.")
            return text

        self._write(changed)

    def _write(self, edit: Callable[[str], str]) -> None:
        with editing(self.path):
            text = edit(self.export())
            with replacing(self.path) as draft:
                draft.write_text(text, encoding="utf-8", errors="replace", newline="")
        self._last_read = None


def _read(path: Path) -> str:
    try:
        return read_settings(path)
    except OSError as error:
        raise MeadowError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise MeadowError(f"{path} is not UTF-8 text, so it is not a memory file.") from None
