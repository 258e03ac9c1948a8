"""The parts that every kind of reply is made of: reasoning, fences and labelled lines."""

import re
from typing import NamedTuple

_TAG = "think|thinking|reasoning|thought"
_REASONING = re.compile(
    rf"^[ \t]*<({_TAG})>.*?(</\1>|\Z)", re.IGNORECASE | re.DOTALL | re.MULTILINE
)
# Some chat templates put the opening tag in the prompt. In a string, a quote follows.
_REASONING_END = re.compile(rf"\A.*</({_TAG})>(?![^\n`]*'[^\n]*$)", re.I | re.DOTALL | re.MULTILINE)
_FENCE_START = re.compile(r"(`{3,}|~{3,})[ \t]*(?:([\w+-]*)[^\s`]*[ \t]*\r?\n|(sql\b)?)", re.I)
_SQL_FIRST_WORDS = ("select", "with", "from")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")


class ReplyError(Exception):
    """The reply cannot be used. The message says why, to the model and to the user."""


class Fence(NamedTuple):
    label: str
    body: str


def without_reasoning(text: str) -> str:
    return _REASONING_END.sub("", _REASONING.sub("", text)).strip()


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
