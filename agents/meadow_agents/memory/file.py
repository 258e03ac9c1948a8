"""The memory file: TOML that people read, edit and keep in git."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from meadow_agents.memory.entry import Entry
from meadow_data import MeadowError

FORMAT_VERSION = 1
EMPTY = f"version = {FORMAT_VERSION}\nrules = []\n"

# The comment lines just above an answer are its own.
_ANSWER_START = re.compile(r"^((?:[ \t]*#.*\n)*)[ \t]*\[\[answers\]\]", re.MULTILINE)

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


def parse(text: str, where: object) -> Contents:
    try:
        return _read(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise MeadowError(
            f"{where} is not a memory file that Meadow can read: {str(error).rstrip('.')}."
        ) from None


def _read(document: dict[str, Any]) -> Contents:
    version = document.get("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise ValueError(f"its version is {version}, not {FORMAT_VERSION}. Upgrade Meadow.")
    _require_known(document, ["version", "rules", "answers"], "it")
    answers = document.get("answers", [])
    if not isinstance(answers, list) or not all(isinstance(answer, dict) for answer in answers):
        raise ValueError("each answer must begin with the line [[answers]].")
    entries = [_entry(answer, f"answer {place}") for place, answer in enumerate(answers, 1)]
    # After a merge in git the same question may stand twice. The later one holds.
    latest = {entry.id: entry for entry in entries}
    return Contents(_texts(document.get("rules", []), "rules"), tuple(latest.values()))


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
    head = text[: ends[0]]
    parts, missing = [_with_rules(head, wanted.rules)], {e.id: e for e in wanted.entries}
    for start, end in zip(starts, ends[1:], strict=True):
        comments, block = start[1], text[start.end(1) : end]
        [present] = parse(block, "An answer").entries
        if entry := missing.pop(present.id, None):
            parts.append(comments + (block if entry == present else as_toml(entry)))
    parts += map(as_toml, missing.values())
    return "\n".join(part.rstrip("\n") + "\n" for part in parts)


def _with_rules(head: str, wanted: Sequence[str]) -> str:
    import tomlkit

    document = tomlkit.parse(head)
    document.setdefault("version", FORMAT_VERSION)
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
