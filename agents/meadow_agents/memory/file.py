"""Parse and update the memory file, which is TOML that people read, edit and keep in git."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from typing import Any

from meadow_agents.memory import sections
from meadow_agents.memory.analysis import Analysis
from meadow_agents.memory.analysis_section import analyses_as_toml, read_analyses
from meadow_agents.memory.entry import FORMAT_VERSION, Entry
from meadow_agents.memory.sections import array_of_tables, require_known
from meadow_data import MeadowError, SourceError
from meadow_data.files import ReadOptions, Settled, chosen
from meadow_data.knowledge import (
    Definition,
    Definitions,
    Masking,
    Metric,
    Note,
    StatedGrain,
    StatedJoin,
    StatedRole,
)

EMPTY = f"version = {FORMAT_VERSION}\nrules = []\n"

# The comment lines just above an answer belong to it.
_ANSWER_START = re.compile(r"^((?:[ \t]*#.*\n)*)[ \t]*\[\[answers\]\]", re.MULTILINE)
_OTHER_START = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[(?!\[answers)", re.MULTILINE)
_SETTLED_OPTIONS = (
    "column_type",
    "date_order",
    "decimal",
    "fill_down",
    "header_row",
    "line_kind",
    "table_at",
)

_ENTRY_FIELD_TYPES: dict[str, type] = {
    "question": str,
    "sql": str,
    "description": str,
    "assumptions": list,
    "corrections": list,
    "approved": date,
    "under_rules": str,
    "replay": bool,
    "private": bool,
    "format": int,
}


Named = Definition | Analysis
"""Anything that is stored under a key: a note, join, metric or other definition, or an analysis."""


@dataclass(frozen=True)
class Contents:
    """Everything that a memory file holds."""

    rules: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()
    files: tuple[Settled, ...] = ()
    """The user's decisions on how to read data files."""
    defined: tuple[Named, ...] = ()
    headers: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The columns of each file's table that has metrics, by which its successors are known."""

    @property
    def analyses(self) -> list[Analysis]:
        return [item for item in self.defined if isinstance(item, Analysis)]

    @cached_property
    def definitions(self) -> Definitions:
        """Return the definitions by kind, including the joins that rules state in words."""
        joins_in_rules = filter(None, map(StatedJoin.from_rule, self.rules))
        items = latest([*joins_in_rules, *self.defined])
        return Definitions(
            tuple(item for item in items if isinstance(item, Note)),
            tuple(item for item in items if isinstance(item, StatedJoin)),
            tuple(item for item in items if isinstance(item, Metric)),
            tuple(item for item in items if isinstance(item, Masking)),
            tuple(item for item in items if isinstance(item, StatedRole)),
            tuple(item for item in items if isinstance(item, StatedGrain)),
        )


def label_of(named: Named) -> str:
    """Return the kind and key that identify the item, such as "Metric revenue"."""
    return f"{named.kind_name.capitalize()} {named.key}"


def latest(items: Iterable[Named]) -> tuple[Named, ...]:
    """Remove duplicates: of the items that define the same thing, keep the last."""
    return tuple({label_of(named): named for named in items}.values())


def parse(text: str, where: object) -> Contents:
    """Parse a memory file's text. Raises `MeadowError`, which names `where`, if it is invalid."""
    try:
        return _read(tomllib.loads(text))
    except (ValueError, RecursionError, SourceError) as error:
        raise MeadowError(
            f"{where} is not a memory file that Meadow can read: {str(error).rstrip('.')}."
        ) from None


def _read(document: dict[str, Any]) -> Contents:
    version = document.get("version", FORMAT_VERSION)
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"its version is {version}, not {FORMAT_VERSION}. Upgrade Meadow.")
    parts = ["version", "rules", "answers", "files", "headers", *sections.SECTIONS]
    require_known(document, parts, "it")
    answers = array_of_tables(document, "answers", "answer")
    files = [_settled(file) for file in array_of_tables(document, "files", "file")]
    entries = [
        _entry(answer, document, f"answer {number}") for number, answer in enumerate(answers, 1)
    ]
    # After a merge in git the same question may appear twice. The later one wins.
    by_id = {entry.id: entry for entry in entries}
    readers = (
        sections.read_tables,
        sections.read_joins,
        sections.read_metrics,
        read_analyses,
        sections.read_masks,
    )
    defined = latest(named for read in readers for named in read(document))
    rules = _texts(document.get("rules", []), "rules")
    return Contents(rules, tuple(by_id.values()), tuple(files), defined, _headers(document))


def _headers(document: dict[str, Any]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    headers = document.get("headers", {})
    if not isinstance(headers, dict):
        raise ValueError("headers must each be TABLE = a list of its columns.")
    return tuple((name, _texts(own, f"the header of {name}")) for name, own in headers.items())


def _settled(table: dict[str, Any]) -> Settled:
    """Read a [[files]] table. Its choices are written like the options of the same names."""
    require_known(
        table, ["file", "header", "accepted", "model", "shown", *_SETTLED_OPTIONS], "a file"
    )
    header = table.get("header")
    if not isinstance(header, list) or not all(isinstance(name, str) for name in header):
        raise ValueError("each file needs its header, as a list of texts in quotes.")
    choices = (
        chosen(option, text)
        for option in _SETTLED_OPTIONS
        for text in _texts(table.get(option, []), f"{option} in a file")
    )
    accepted = _texts(table.get("accepted", []), "accepted in a file")
    file, model, shown = (str(table.get(key, "")) for key in ("file", "model", "shown"))
    return Settled(file, tuple(header), tuple(sorted(choices)), accepted, model, shown)


def _as_table(settled: Settled) -> dict[str, Any]:
    accepted = {"accepted": list(settled.accepted)} if settled.accepted else {}
    choices = ReadOptions(settled.choices).as_given
    reader = {"model": settled.model, "shown": settled.shown} if settled.shown else {}
    return {"file": settled.file, "header": list(settled.header), **choices, **accepted, **reader}


def _entry(table: dict[str, Any], document: dict[str, Any], name: str) -> Entry:
    require_known(table, list(_ENTRY_FIELD_TYPES), name)
    for key, value in table.items():
        if not isinstance(value, _ENTRY_FIELD_TYPES[key]):
            raise ValueError(
                f"{key} in {name} must be of the type {_ENTRY_FIELD_TYPES[key].__name__}."
            )
    if not table.get("question", "").strip() or not table.get("sql", "").strip():
        raise ValueError(f"{name} needs both question and sql.")
    lists = {
        key: _texts(value, f"{key} in {name}")
        for key, value in table.items()
        if isinstance(value, list)
    }
    format_version = sections.format_of(table, document, name)
    return Entry(**{**table, **lists, "sql": table["sql"].strip(), "format": format_version})


def _texts(value: Any, name: str) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{name} must be a list of texts in quotes.")
    return tuple(dict.fromkeys(item.strip() for item in value if item.strip()))


def updated(text: str, wanted: Contents) -> str:
    """Return the file's text, edited to hold `wanted`.

    As little as possible is changed, so that comments stay and the diff is small.
    """
    starts = list(_ANSWER_START.finditer(text))
    ends = [*(start.start() for start in starts), len(text)]
    head = text[: ends[0]]
    parts = []
    missing = {entry.id: entry for entry in wanted.entries}
    for start, end in zip(starts, ends[1:], strict=True):
        comments = start[1]
        block, other_tables = _split_off(text[start.end(1) : end])
        if other_tables:
            head += f"\n{other_tables}"
        [present] = parse(f"version = {FORMAT_VERSION}\n{block}", "An answer").entries
        if entry := missing.pop(present.id, None):
            parts.append(comments + _with_changes(block, present, entry))
    parts += (as_toml(entry) for entry in missing.values())
    head = _with_head(head, wanted)
    return "\n".join(part.rstrip("\n") + "\n" for part in (head, *parts))


def _with_changes(block: str, present: Entry, wanted: Entry) -> str:
    if wanted == present:
        return block
    if wanted.format < present.format and replace(present, format=wanted.format) == wanted:
        return f"{block.rstrip()}\nformat = {wanted.format}\n"
    return as_toml(wanted)


def _split_off(block: str) -> tuple[str, str]:
    """Split a block into the answer's own lines and any other tables that follow them."""
    for table in _OTHER_START.finditer(block):
        with suppress(ValueError):  # The match is inside a multi-line string.
            tomllib.loads(block[: table.start()])
            return block[: table.start()], block[table.start() :]
    return block, ""


def _with_head(head: str, contents: Contents) -> str:
    """Return the part of the file above the answers, updated to match `contents`."""
    import tomlkit

    document = tomlkit.parse(head)
    sections.put(document, "version", FORMAT_VERSION)
    present = parse(tomlkit.dumps(document), "It")
    if set(present.defined) != set(contents.defined):
        definitions = replace(contents, rules=()).definitions
        sections.put(document, "masked", sections.masks_as_toml(definitions.masks))
        sections.put(document, "tables", sections.tables_as_toml(definitions))
        sections.put(document, "joins", sections.joins_as_toml(definitions.joins))
        sections.put(document, "metrics", sections.metrics_as_toml(definitions.metrics))
        sections.put(document, "analyses", analyses_as_toml(contents.analyses))
    sections.put(document, "headers", {name: [*own] for name, own in contents.headers})
    if present.files != contents.files:
        document.pop("files", None)
        if contents.files:
            document["files"] = [_as_table(settled) for settled in contents.files]
    rules = document.setdefault("rules", tomlkit.array())
    for index in reversed(range(len(rules))):
        if rules[index].strip() not in contents.rules:
            del rules[index]
    for rule in contents.rules:
        if rule not in [kept.strip() for kept in rules]:
            rules.append(rule)
            rules.multiline(True)
    return tomlkit.dumps(document)


def as_toml(entry: Entry) -> str:
    """Return the entry as an [[answers]] table, without the fields that have their default."""
    import tomlkit

    lines = ["[[answers]]"]
    for field in fields(entry):
        value = getattr(entry, field.name)
        if value == field.default:
            continue
        is_printable_sql = field.name == "sql" and re.sub("[\n\t]", "", value).isprintable()
        fits_literal_string = is_printable_sql and not re.search(r"'''|\[\[answers", value)
        written = tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string()
        # The version of TOML that Python reads has no \e.
        written = re.sub(
            r"\\(.)", lambda match: "\\u001b" if match[1] == "e" else match[0], written
        )
        if fits_literal_string:
            lines.append(f"sql = '''\n{value}\n'''")
        else:
            lines.append(f"{field.name} = {written}")
    return "\n".join(lines) + "\n"
