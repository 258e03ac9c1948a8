"""Replacing a file so that a crash or a full disk leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Write to the path that this gives. `mode` is for a file that does not exist yet."""
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name[-100:]}")
    try:
        draft.touch(mode, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
