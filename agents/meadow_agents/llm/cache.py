"""Replies on disk. The cache only saves money, so trouble with it never stops a question."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diskcache

from meadow_agents.llm.model import Model, Prompt

FORMAT_VERSION = 1
_SIZE_LIMIT_BYTES = 256 * 2**20
_ENDPOINT_VARIABLE = re.compile(r"_(API_BASE|BASE_URL|API_VERSION|ENDPOINT)$")


def cache_key(model: Model, prompt: Prompt) -> str:
    """A digest of all that shapes a reply. The API key does not."""
    endpoints = sorted(item for item in os.environ.items() if _ENDPOINT_VARIABLE.search(item[0]))
    parts = [model.name, model.api_base or endpoints, model.temperature, prompt]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class _TextOnlyDisk(diskcache.Disk):  # type: ignore[misc]
    """Unpickling a tampered entry would run its code."""

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            return None
        return super().fetch(mode, filename, value, read)


class ReplyCache:
    def __init__(self, folder: Path, write_only: bool) -> None:
        self._write_only = write_only
        self._folder = folder / f"replies-v{FORMAT_VERSION}"
        self.problem: str | None = None
        """Why the cache is out of use, once it is."""

    def get(self, key: str) -> str | None:
        reply = None if self._write_only else self._use(lambda cache: cache.get(key))
        return reply if isinstance(reply, str) else None

    def put(self, key: str, reply: str) -> None:
        self._use(lambda cache: cache.set(key, reply))

    def forget(self, key: str) -> None:
        self._use(lambda cache: cache.delete(key))

    def _use(self, action: Callable[[Any], object]) -> object:
        if self.problem:
            return None
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with diskcache.Cache(
                self._folder, timeout=2, disk=_TextOnlyDisk, size_limit=_SIZE_LIMIT_BYTES
            ) as cache:
                return action(cache)
        except (OSError, ValueError, sqlite3.Error, diskcache.Timeout) as error:
            self.problem = (
                f"The reply cache cannot be used ({error}), so replies are not being saved. "
                f"Deleting {self._folder} is safe."
            )
            return None
