"""The parts that every kind of reply is made of: reasoning, fences and labelled lines."""

import re
from typing import NamedTuple

_REASONING_TAG = re.compile(r"[<\[](/?)(?:think|thinking|reasoning|thought)[>\]]", re.IGNORECASE)
_WITHIN_SQL = re.compile(r"(?i)\b(select|where|like|and|or)\b[^'\n]*('[^'\n]*'[^'\n]*)*'[^'\n]*$")
_FENCE_START = re.compile(r"(`{3,}|~{3,})[ \t]*(?:([\w+-]*)[^\s`]*[ \t]*\r?\n|(sql\b)?)", re.I)
_SQL_FIRST_WORDS = ("select", "with", "from")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")


class ReplyError(Exception):
    """The reply cannot be used. The message says why, to the model and to the user."""


class Fence(NamedTuple):
    label: str
    body: str


def without_reasoning(text: str) -> str:
    """What follows the last closing tag: some chat templates put the opening one in the prompt."""
    start, end = 0, len(text)
    for tag in _REASONING_TAG.finditer(text):
        before = text[max(start, tag.start() - 500) : tag.start()].rsplit("\n", 1)[-1]
        after = text[tag.end() : tag.end() + 2_000].split("\n", 1)[0]
        is_column = tag[0][0] == "[" and not tag[1] and not tag[0].isupper()
        if is_column or (after.count("'") % 2 and _WITHIN_SQL.search(before)):
            continue
        start, end = (tag.end(), len(text)) if tag[1] else (start, min(end, tag.start()))
    return text[start:end].strip()


def split_fences(text: str) -> tuple[list[Fence], str]:
    """The fenced blocks, and the prose around them."""
    fences, prose, place = [], [], 0
    while start := _FENCE_START.search(text, place):
        label, body_start = (start[2] or start[3] or "").lower(), start.end()
        if label in _SQL_FIRST_WORDS:
            label, body_start = "", start.end(1)
        # Marks that close a fence end their line, unless it is all on one.
        end = re.compile(rf"{start[1]}+[ \t]*\r?$", re.MULTILINE).search(text, body_start)
        if "\n" not in start[0] or end is None:
            end = re.compile(f"{start[1]}+").search(text, body_start)
        if end is None:
            if text[start.end(1) :].strip():
                raise ReplyError("The reply was cut off: its code fence is never closed.")
            text = text[: start.start()]
            break
        prose.append(text[place : start.start()])
        fences.append(Fence(label, text[body_start : end.start()].strip()))
        place = end.end()
    return fences, "\n".join([*prose, text[place:]])


def label_pattern(label: str) -> re.Pattern[str]:
    """Matches `Label: rest`, in whatever Markdown a model wraps it."""
    return re.compile(rf"[\s>#*_-]*(?:{label})[*_ ]*:(?:\*\*|__|[*_](?=\s))?\s*(.*)", re.IGNORECASE)


def labelled(text: str, label: str) -> list[str]:
    """What follows each `Label:`, on its line or as a list below it."""
    pattern, values, in_list = label_pattern(label), [], False
    for line in text.splitlines():
        if found := pattern.fullmatch(line):
            values.append(found[1].strip())
            in_list = not values[-1]
        elif in_list and (item := _BULLET.fullmatch(line)):
            values.append(item[1].strip())
        elif line.strip():
            if in_list and not values[-1] and ":" not in line:
                values.append(line.strip())
            in_list = False
    return [value for value in values if value]


def after_label(text: str, label: str) -> str | None:
    """All the text from the first line that starts with `Label:`, without the label."""
    pattern, lines = label_pattern(label), text.splitlines()
    for place, line in enumerate(lines):
        if found := pattern.fullmatch(line):
            return "\n".join([found[1], *lines[place + 1 :]]).strip()
    return None


def leading_label(text: str, label: str) -> str | None:
    """As `after_label`, if the label comes before any fence: what follows is then an aside."""
    return (
        after_label(text, label) if after_label(text.split("```")[0], label) is not None else None
    )
