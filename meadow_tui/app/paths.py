"""Paths as people type, paste or drop them into a terminal."""

import os
import re
import shlex
from contextlib import suppress

from meadow_data.sources import as_path, is_pattern, is_server, matching

_MOST_COMPLETIONS = 50


def sources_in(text: str) -> list[str]:
    """Return the paths and URLs that the text consists of, or none if it holds anything else.

    A terminal quotes or escapes a dropped path, and puts spaces or lines between several.
    """
    text = text.strip()
    readings = [[text], text.splitlines()]
    with suppress(ValueError):
        readings.append([word.strip('"') for word in shlex.split(text, posix=os.name == "posix")])
    return next((words for words in readings if words and all(map(_is_there, words))), [])


def dropped_sources(text: str) -> list[str]:
    """The same, but not for a bare word, which may be a question though a folder has its name."""
    found = sources_in(text) if len(text) < 10_000 else []
    return found if all(re.search(r"[/\\]\w|\w\.\w+$", source) for source in found) else []


def _is_there(source: str) -> bool:
    if is_server(source):
        return not re.search(r"\s|^https?:", source)
    path = as_path(source)
    return bool(source) and (os.path.lexists(path) or (is_pattern(path) and bool(matching(path))))


def path_completions(typed: str) -> list[str]:
    """Folders end in a slash, and hidden names come only once a dot is typed."""
    folder, start = typed[: typed.rfind("/") + 1], typed[typed.rfind("/") + 1 :]
    with suppress(OSError, ValueError), os.scandir(as_path(folder or ".")) as entries:
        names = [
            entry.name + ("/" if entry.is_dir() else "")
            for entry in entries
            if entry.name.lower().startswith(start.lower()) and (start or entry.name[0] != ".")
        ]
        return [folder + name for name in sorted(names, key=str.lower)[:_MOST_COMPLETIONS]]
    return []
