"""Temporary files, which hold the user's rows. A killed Meadow's are removed by a later one."""

import os
import re
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"\.?meadow-([0-9]{1,9})-[0-9a-f]{8}(-.*)?", re.DOTALL)
# Where machines share a folder, another's process can look dead from here.
_UNTOUCHED_SECONDS = 3_600
_PROBE_BYTES = 2**16


def scratch_name(within: Path) -> str:
    _sweep(within)
    return f"meadow-{os.getpid()}-{secrets.token_hex(4)}"


def scratch_folder(within: Path | None = None) -> "tempfile.TemporaryDirectory[str]":
    within = within or Path(tempfile.gettempdir())
    return tempfile.TemporaryDirectory(
        prefix=f"{scratch_name(within)}-", dir=within, ignore_cleanup_errors=True
    )


def require_room(folder: Path) -> None:
    """Raises `OSError`. A full disk still takes an empty file."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(_PROBE_BYTES))


def _sweep(folder: Path) -> None:
    with suppress(OSError):
        for name in os.listdir(folder) if os.name == "posix" else ():  # noqa: PTH208 - quicker
            if (found := _NAME.fullmatch(name)) and not _is_running(int(found[1])):
                _remove_if_old(folder / name)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def _remove_if_old(path: Path) -> None:
    with suppress(OSError):
        facts = path.lstat()
        if facts.st_uid == os.getuid() and time.time() - facts.st_mtime > _UNTOUCHED_SECONDS:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
