"""Recognize and complete file paths that are typed, pasted or dropped into the terminal."""

import os
import re
import shlex
from contextlib import suppress

from meadow_data.sources import as_path, is_download, is_pattern, is_server, matching

_MOST_COMPLETIONS = 50


def sources_in(text: str) -> list[str]:
    """Return the paths and URLs that the text consists of, or none if it holds anything else.

    A terminal quotes or escapes a dropped path, and puts spaces or lines between several.
    """
    text = text.strip()
    splits = [[text], text.splitlines()]
    with suppress(ValueError):
        shell_words = shlex.split(text, posix=os.name == "posix")
        splits.append([word.strip('"') for word in shell_words])
    for sources in splits:
        if sources and all(map(_is_source, sources)):
            return sources
    return []


def dropped_sources(text: str) -> list[str]:
    """Return the sources in the text, but only if each clearly looks like a path or URL.

    A bare word is not taken as a path. It may be a question even if a folder has that name.
    """
    sources = sources_in(text) if len(text) < 10_000 else []
    return sources if all(re.search(r"[/\\]\w|\w\.\w+$", source) for source in sources) else []


def _is_source(source: str) -> bool:
    """Return whether this is a database URL, an existing path, or a glob with matches."""
    if is_server(source) or is_download(source):
        return not re.search(r"\s", source)
    path = as_path(source)
    return bool(source) and (os.path.lexists(path) or (is_pattern(path) and bool(matching(path))))


def path_completions(typed: str) -> list[str]:
    """Return the paths that start with the typed text, ignoring the case of the name.

    Folders end in a slash. Hidden names are included only once a dot is typed.
    """
    name_start = typed.rfind("/") + 1
    folder = typed[:name_start]
    prefix = typed[name_start:]
    with suppress(OSError, ValueError), os.scandir(as_path(folder or ".")) as entries:
        names = [
            entry.name + ("/" if entry.is_dir() else "")
            for entry in entries
            if entry.name.lower().startswith(prefix.lower()) and (prefix or entry.name[0] != ".")
        ]
        return [folder + name for name in sorted(names, key=str.lower)[:_MOST_COMPLETIONS]]
    return []
