"""The parts of a conclusion, as a model wrote them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from meadow_agents.prompting.parsing.text import ReplyError, label_pattern

_HEADINGS = {
    "answer": "answer|conclusion",
    "evidence": "evidence",
    "ruled_out": "ruled out",
    "cannot_tell": "(?:what the data )?can(?:not|'t) tell",
}
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_VIEW_FIRST = re.compile(r"[\[`(]*(\w+)[\]`)]*\s*[:–—]\s*(.+)", re.DOTALL)
_NOTHING = re.compile(r"(?i)\W*(none|nothing|n/a)?\W*")


class Written(NamedTuple):
    answer: str
    evidence: list[tuple[str, str]]
    """Each point's view, and its words."""
    ruled_out: list[str]
    cannot_tell: list[str]


def read_conclusion(text: str, views: Collection[str]) -> Written:
    parts = _parts(text.replace("**", ""))
    if not (parts["answer"] and parts["evidence"]):
        raise ReplyError("The reply has neither a line Next:, nor Answer: followed by Evidence:.")
    evidence = []
    for point in parts["evidence"]:
        found = _VIEW_FIRST.fullmatch(point)
        if found is None or found[1].lower() not in views:
            raise ReplyError(
                f"Each point of the evidence begins with its view and a colon. The views are: "
                f"{', '.join(views)}."
            )
        evidence.append((found[1].lower(), found[2]))
    return Written(" ".join(parts["answer"]), evidence, parts["ruled_out"], parts["cannot_tell"])


def _parts(text: str) -> dict[str, list[str]]:
    parts: dict[str, list[str]] = {name: [] for name in _HEADINGS}
    points: list[str] = []
    for line in text.splitlines():
        for name, label in _HEADINGS.items():
            heading = f"{line.rstrip(':')}:" if line.startswith("#") else line
            if (found := label_pattern(label).fullmatch(heading)) and not parts[name]:
                points, line = parts[name], f"- {found[1]}"
        if bullet := _BULLET.match(line):
            points.append(line[bullet.end() :])
        elif points:
            points[-1] += f" {line}"
    return {
        name: [" ".join(point.split()) for point in said if not _NOTHING.fullmatch(point)]
        for name, said in parts.items()
    }
