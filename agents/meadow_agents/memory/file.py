"""The memory file: TOML that people read, edit and keep in git."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from meadow_agents.memory.entry import Entry
from meadow_data import MeadowError, SourceError
from meadow_data.files.options import ReadOptions, Settled, chosen

FORMAT_VERSION = 2
# A file stays in format 1 until it holds something more, so that an earlier Meadow can share it.
EMPTY = "version = 1\nrules = []\n"

# The comment lines just above an answer are its own.
_ANSWER_START = re.compile(r"^((?:[ \t]*#.*\n)*)[ \t]*\[\[answers\]\]", re.MULTILINE)
_OTHER_START = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*\[(?!\[answers)", re.MULTILINE)
_SETTLED_OPTIONS = ("column_type", "date_order", "decimal", "header_row")

_KINDS: dict[str, type] = {
    "question": str,
    "sql": str,
    "description": str,
    "assumptions": list,
    "corrections": list,
    "approved": date,
    "under_rules": str,
    "replay": bool,
    "private": bool,
}


@dataclass(frozen=True)
class Contents:
    rules: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()
    files: tuple[Settled, ...] = ()


def parse(text: str, where: object) -> Contents:
    try:
        return _read(tomllib.loads(text))
    except (ValueError, RecursionError, SourceError) as error:
        raise MeadowError(
            f"{where} is not a memory file that Meadow can read: {str(error).rstrip('.')}."
        ) from None


def _read(document: dict[str, Any]) -> Contents:
    version = document.get("version", FORMAT_VERSION)
    if version not in (1, FORMAT_VERSION):
        raise ValueError(f"its version is {version}, not {FORMAT_VERSION}. Upgrade Meadow.")
    _require_known(document, ["version", "rules", "answers", "files"], "it")
    answers = _tables(document, "answers", "answer")
    files = [_settled(file) for file in _tables(document, "files", "file")]
    entries = [_entry(answer, f"answer {place}") for place, answer in enumerate(answers, 1)]
    # After a merge in git the same question may stand twice. The later one holds.
    latest = {entry.id: entry for entry in entries}
    return Contents(
        _texts(document.get("rules", []), "rules"), tuple(latest.values()), tuple(files)
    )


def _tables(document: dict[str, Any], key: str, noun: str) -> list[dict[str, Any]]:
    found = document.get(key, [])
    if not isinstance(found, list) or not all(isinstance(table, dict) for table in found):
        raise ValueError(f"each {noun} must begin with the line [[{key}]].")
    return found


def _settled(given: dict[str, Any]) -> Settled:
    """Its choices are written as the options of the same names are."""
    _require_known(given, ["file", "header", "accepted", *_SETTLED_OPTIONS], "a file")
    header = given.get("header")
    if not isinstance(header, list) or not all(isinstance(name, str) for name in header):
        raise ValueError("each file needs its header, as a list of texts in quotes.")
    choices = (
        chosen(option, text)
        for option in _SETTLED_OPTIONS
        for text in _texts(given.get(option, []), f"{option} in a file")
    )
    accepted = _texts(given.get("accepted", []), "accepted in a file")
    return Settled(str(given.get("file", "")), tuple(header), tuple(sorted(choices)), accepted)


def _as_table(settled: Settled) -> dict[str, Any]:
    accepted = {"accepted": list(settled.accepted)} if settled.accepted else {}
    choices = ReadOptions(settled.choices).as_given
    return {"file": settled.file, "header": list(settled.header), **choices, **accepted}


def _entry(given: dict[str, Any], name: str) -> Entry:
    _require_known(given, list(_KINDS), name)
    for key, value in given.items():
        if not isinstance(value, _KINDS[key]):
            raise ValueError(f"{key} in {name} must be of the type {_KINDS[key].__name__}.")
    if not given.get("question", "").strip() or not given.get("sql", "").strip():
        raise ValueError(f"{name} needs both question and sql.")
    lists = {k: _texts(v, f"{k} in {name}") for k, v in given.items() if isinstance(v, list)}
    return Entry(**{**given, **lists, "sql": given["sql"].strip()})


def _require_known(given: dict[str, Any], keys: Sequence[str], name: str) -> None:
    for key in given.keys() - set(keys):
        raise ValueError(f"{name} has the key {key}, which is not one of: {', '.join(keys)}.")


def _texts(given: Any, name: str) -> tuple[str, ...]:
    if not isinstance(given, list) or not all(isinstance(item, str) for item in given):
        raise ValueError(f"{name} must be a list of texts in quotes.")
    return tuple(dict.fromkeys(item.strip() for item in given if item.strip()))


def updated(text: str, wanted: Contents) -> str:
    """The text with the least changed, so that comments stay and a diff is small."""
    starts = list(_ANSWER_START.finditer(text))
    ends = [*(start.start() for start in starts), len(text)]
    head, parts, missing = text[: ends[0]], [], {entry.id: entry for entry in wanted.entries}
    for start, end in zip(starts, ends[1:], strict=True):
        comments, (block, others) = start[1], _split_off(text[start.end(1) : end])
        head += others and f"\n{others}"
        [present] = parse(block, "An answer").entries
        if entry := missing.pop(present.id, None):
            parts.append(comments + (block if entry == present else as_toml(entry)))
    parts += map(as_toml, missing.values())
    return "\n".join(part.rstrip("\n") + "\n" for part in (_with_head(head, wanted), *parts))


def _split_off(block: str) -> tuple[str, str]:
    """An answer's own lines, and any tables of other kinds that follow them."""
    for table in _OTHER_START.finditer(block):
        with suppress(ValueError):  # It stands inside a text of several lines.
            tomllib.loads(block[: table.start()])
            return block[: table.start()], block[table.start() :]
    return block, ""


def _with_head(head: str, contents: Contents) -> str:
    import tomlkit

    document, wanted = tomlkit.parse(head), contents.rules
    document.setdefault("version", 1)
    if parse(head, "It").files != contents.files:
        document["version"] = FORMAT_VERSION
        document.pop("files", None)
        if contents.files:
            document["files"] = [_as_table(settled) for settled in contents.files]
    rules = document.setdefault("rules", tomlkit.array())
    for place in reversed(range(len(rules))):
        if rules[place].strip() not in wanted:
            del rules[place]
    for rule in wanted:
        if rule not in [kept.strip() for kept in rules]:
            rules.append(rule)
            rules.multiline(True)
    return tomlkit.dumps(document)


def as_toml(entry: Entry) -> str:
    import tomlkit

    lines = ["[[answers]]"]
    for field in fields(entry):
        value = getattr(entry, field.name)
        if value == field.default:
            continue
        is_printable = field.name == "sql" and re.sub("[\n\t]", "", value).isprintable()
        is_plain = is_printable and not re.search(r"'''|\[\[answers", value)
        written = tomlkit.item(list(value) if isinstance(value, tuple) else value).as_string()
        # The version of TOML that Python reads has no \e.
        written = re.sub(
            r"\\(.)", lambda found: "\\u001b" if found[1] == "e" else found[0], written
        )
        lines.append(f"sql = '''\n{value}\n'''" if is_plain else f"{field.name} = {written}")
    return "\n".join(lines) + "\n"
