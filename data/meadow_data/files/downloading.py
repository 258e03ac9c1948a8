"""Download the files at an http, https or s3 URL into the cache, unless they are there already."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from filelock import FileLock

from meadow_data import limits
from meadow_data.common.atomic import replacing
from meadow_data.errors import MeadowError, SourceError
from meadow_data.sources import WITHHELD, as_path, identity

_MOST_FILES = 5_000
_CHUNK = 2**20
_SECONDS = 30
_VERSIONS = "versions-v1.json"
_GOOGLE_SHEET = re.compile(r"(https://docs\.google\.com/spreadsheets/d/(e/)?[\w-]+)")


def download(url: str) -> None:
    """Bring the URL's place in the cache up to date. Raises `SourceError`."""
    shown = identity([url]).partition(WITHHELD)[0]
    if WITHHELD in url:
        raise SourceError(f"The part of {shown} after ? was not stored. Give the URL again.")
    target = as_path(url)
    is_a_pattern = "*" in target.name
    folder = target.parent
    with _as_source_error(shown):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files, path = _file_system(as_a_file(url))
        found = sorted(files.glob(path)) if is_a_pattern else [path]
        names = {unquote(one.rpartition("/")[2]): one for one in found}
        names = names if is_a_pattern else {target.name: path}
        if not 0 < len(found) == len(names) <= _MOST_FILES or any("/" in one for one in names):
            raise SourceError(
                f"{shown} must match 1 to {_MOST_FILES:,} files of different names. "
                f"It matches {len(found):,}."
            )
        with FileLock(f"{folder}.lock"):
            _update(files, names, folder)


def as_a_file(url: str) -> str:
    """Return the address of the file itself. A Google Sheet's link is that of a page."""
    sheet = _GOOGLE_SHEET.match(url)
    parts = urlsplit(url)
    asked = parse_qs(f"{parts.query}&{parts.fragment}")
    if sheet is None or {"output", "format"} & asked.keys():
        return url
    tab = f"&gid={asked['gid'][0]}" if "gid" in asked else ""
    kind = "csv" if tab else "xlsx"
    return (
        f"{sheet[1]}/pub?output={kind}{tab}"
        if sheet[2]
        else f"{sheet[1]}/export?format={kind}{tab}"
    )


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    options: dict[str, Any]
    if url.lower().startswith("s3://"):
        options = {"use_listings_cache": False}
    else:
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(sock_connect=_SECONDS, sock_read=_SECONDS)
        options = {"client_kwargs": {"timeout": timeout, "trust_env": True}, "encoded": "%" in url}
    try:
        files, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
    except ImportError:
        from meadow_data.common.extras import install_command

        raise SourceError(
            f"s3:// needs the s3 extra. Install it: {install_command('s3')}"
        ) from None
    return files, path


def _update(files: Any, names: dict[str, str], folder: Path) -> None:
    record = folder.with_name(f"{folder.name}-{_VERSIONS}")
    versions: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError):
        versions = dict(json.loads(record.read_text("utf-8")))
    for stale in {path.name for path in folder.iterdir()} - names.keys():
        (folder / stale).unlink()
    room = limits.DOWNLOAD_BYTES
    for name, remote in names.items():
        facts = files.info(remote)
        version = str(facts.get("ETag") or facts.get("Last-Modified") or "")
        _require_room(room - (facts.get("size") or 0))
        if not (version and versions.get(name) == version and (folder / name).exists()):
            _copy(files, remote, folder / name, room)
        versions[name] = version
        room -= (folder / name).stat().st_size
    record.write_text(json.dumps(versions), "utf-8")


def _copy(files: Any, remote: str, path: Path, room: int) -> None:
    # A block size of 0 streams the body, which works where a server has no ranges.
    streamed = {"block_size": 0} if remote.lower().startswith("http") else {}
    with (
        replacing(path, 0o600) as draft,
        draft.open("wb") as local,
        files.open(remote, "rb", **streamed) as stream,
    ):
        while chunk := stream.read(_CHUNK):
            if not local.tell() and re.match(rb"(?i)\s*<(!doctype html|html)", chunk):
                raise SourceError("That URL gives a web page. Give a link to the file itself.")
            room -= local.write(chunk)
            _require_room(room)


def _require_room(room: int) -> None:
    if room < 0:
        raise SourceError(
            f"That is over the limit of {limits.DOWNLOAD_BYTES // 10**9} GB for a URL. "
            "Download it, and give its path."
        )


@contextmanager
def _as_source_error(shown: str) -> Iterator[None]:
    """The libraries' own messages quote the URL, which may hold a credential."""
    try:
        yield
    except MeadowError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        status = getattr(cause, "status", None)
        reason = f"the server answered {status}" if status else type(cause).__name__
        if type(error) is FileNotFoundError and not status and "Connect" not in reason:
            reason = "there is no such file"
        raise SourceError(
            f"{shown} could not be downloaded: {reason}. Check the address and your access."
        ) from None
