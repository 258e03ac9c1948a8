"""Paths, titles and identities of data sources. Nothing here opens a source."""

import os
import re
from collections.abc import Sequence
from glob import glob
from pathlib import Path
from urllib.parse import unquote, urlparse

from meadow_data.common.address import Address, is_url
from meadow_data.common.folders import cache_folder
from meadow_data.common.hashing import digest
from meadow_data.samples import SAMPLES

WITHHELD = "#withheld-"
"""In a URL's identity, this and a digest stand for the part after ?, which may be a credential."""

_NAMES_SHOWN = 3
_DOWNLOAD = re.compile(r"(?i)(https?|s3)://")
_HARMLESS_QUERY = re.compile(r"((gid|output|format|single|usp)=\w*&?)*")


def as_path(source: str) -> Path:
    """Return the local path for a path, a file:// URL or the name of a sample.

    For a URL that is downloaded, it is the place in the cache.
    """
    if is_download(source):
        known_as = _identity_of(source)
        name = unquote(known_as.partition("#")[0].partition("?")[0].rpartition("/")[2])
        name = re.sub(r"[^\w .*-]", "_", name).strip(". ")[-100:] or "data"
        if "docs.google.com/spreadsheets/" in known_as:
            name = (
                "sheet.csv"
                if re.search("gid=|=csv", known_as) and "=xlsx" not in known_as
                else "sheet.xlsx"
            )
        return cache_folder() / "downloads" / digest(known_as, 16) / "files" / name
    if source.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlparse(source).path))
    # Path's own expanduser raises on "~typo".
    return SAMPLES.get(source) or Path(os.path.expanduser(source))  # noqa: PTH111


def is_download(source: str) -> bool:
    """Return whether the source is the URL of a file, or of several."""
    return _DOWNLOAD.match(source) is not None


def is_server(source: str) -> bool:
    """Return whether the source is the URL of a database server."""
    return is_url(source) and not (source.startswith("file://") or is_download(source))


def identity(sources: Sequence[str]) -> str:
    """Return a string that identifies this set of sources, whatever the working folder.

    It is their absolute URIs, sorted and joined by spaces, with no secrets. Other code calls it
    `known_as`.
    """
    return " ".join(sorted(set(map(_identity_of, sources))))


def _identity_of(source: str) -> str:
    if is_download(source):
        scheme, _, rest = source.strip().replace(" ", "%20").partition("://")
        place, query, fragment = re.split(r"([^?#]*)\??([^#]*)#?(.*)", rest, maxsplit=1)[1:4]
        place = re.sub(r"^[^/]*@|^[^/]*:[^/]*[^/\d][^@]*@", "", place)
        if _HARMLESS_QUERY.fullmatch(query):
            kept = f"?{query}" * bool(query) + f"#{fragment}" * fragment.startswith(
                ("gid=", WITHHELD[1:])
            )
        else:
            kept = WITHHELD + digest(query, 8)
        return f"{scheme.lower()}://{place}{kept}"
    if is_server(source):
        return str(Address.parse(source))
    if source in SAMPLES:
        return source
    return Path(os.path.realpath(as_path(source))).as_uri()


def from_identity(known_as: str) -> tuple[str, ...]:
    """Split an `identity` into paths and URLs, as the command line takes them."""
    return tuple(
        str(as_path(source)) if source.startswith("file://") else source
        for source in known_as.split()
    )


def title(sources: Sequence[str]) -> str:
    """Return a short name for these sources, such as "a.csv, b.csv, c.csv and 2 more"."""
    names = [_title_of(source) for source in sources]
    listed = ", ".join(names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        listed += f" and {len(names) - _NAMES_SHOWN} more"
    return listed or "no database"


def _title_of(source: str) -> str:
    if is_server(source):
        return Address.parse(source).name
    return as_path(source).name or as_path(source).resolve().name or source


def is_pattern(path: Path) -> bool:
    """Return whether the path is a glob pattern, and not the name of an existing file."""
    return any(mark in str(path) for mark in "*?[") and not os.path.lexists(path)


def matching(pattern: Path) -> list[Path]:
    """Return the paths that match a glob pattern, sorted."""
    return sorted(map(Path, glob(str(pattern), recursive=True)))  # noqa: PTH207 - it is absolute


def includes(known_as: str, file: Path) -> bool:
    """Return whether the file exists and is read as part of the sources with this identity."""
    sources = [as_path(source) for source in known_as.split() if not is_server(source)]
    paths: list[Path] = []
    for path in sources:
        paths += matching(path) if is_pattern(path) else [path]
    if not file.exists():
        return False
    file_and_parents = [file, *file.resolve().parents]
    for path in paths:
        for depth, candidate in enumerate(file_and_parents):
            # Of the files in a source's subfolders, only Parquet files are read.
            is_in_reach = depth < 2 or file.suffix == ".parquet"
            if path.exists() and path.samefile(candidate) and is_in_reach:
                return True
    return False
