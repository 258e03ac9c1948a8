"""Text kept in Meadow's cache folder. It only saves time, so trouble never stops the work."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import diskcache

from meadow_data.folders import cache_folder

T = TypeVar("T")


class _TextOnlyDisk(diskcache.Disk):  # type: ignore[misc]
    """Unpickling a tampered entry would run its code."""

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode == diskcache.core.MODE_PICKLE:
            return None
        return super().fetch(mode, filename, value, read)


class DiskStore:
    def __init__(self, name: str, megabytes: int) -> None:
        self._folder = cache_folder() / name
        self._size_limit = megabytes * 2**20
        self.problem: str | None = None
        """Why the store is out of use, once it is."""

    def get(self, keys: Iterable[str]) -> dict[str, str]:
        found = self._use(lambda cache: {key: cache.get(key) for key in keys}) or {}
        return {key: text for key, text in found.items() if isinstance(text, str)}

    def put(self, texts: Mapping[str, str]) -> None:
        def put_all(cache: Any) -> None:
            with cache.transact():
                for key, text in texts.items():
                    cache.set(key, text)

        self._use(put_all)

    def forget(self, key: str) -> None:
        self._use(lambda cache: cache.delete(key))

    def _use(self, action: Callable[[Any], T]) -> T | None:
        if self.problem:
            return None
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with diskcache.Cache(
                self._folder, timeout=2, disk=_TextOnlyDisk, size_limit=self._size_limit
            ) as cache:
                return action(cache)
        except (OSError, ValueError, sqlite3.Error, diskcache.Timeout) as error:
            self.problem = (
                f"The cache cannot be used ({error}), so nothing is being saved in it. "
                f"Deleting {self._folder} is safe."
            )
            return None
