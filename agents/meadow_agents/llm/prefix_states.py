"""Keep the embedded model's state after a prompt prefix on disk, so that none is read twice."""

import json
import os
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from meadow_data.common import cache_folder, digest

MOST_BYTES = 4 * 10**9

_CHUNK = 2**24
# Less than this is read again faster than a state is loaded or saved.
_LEAST_GAIN_CHARS = 200


class PrefixStates:
    """The states of one model under one runtime. Any file of them may be deleted or damaged."""

    def __init__(self, model: Path, runtime: str) -> None:
        facts = model.stat()
        self._owner = digest(f"{model.resolve()} {facts.st_size} {facts.st_mtime_ns} {runtime}", 16)
        self.folder = cache_folder() / "prefixes-v1"
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def best_for(self, prefix: str, held: str) -> str | None:
        """Return the name of the sound state that shares most with the prefix.

        It must share more than `held` does, which the model has read already.
        """
        least = _shared(prefix, held) + _LEAST_GAIN_CHARS
        for shared, state, checksum in sorted(self._states(prefix), reverse=True):
            with suppress(OSError):
                if shared >= least and _checksum(state) == checksum:
                    state.touch()
                    return state.name
            if shared >= least:
                _remove(state)
        return None

    def keep(self, prefix: str, save: Callable[[str], object]) -> None:
        """Have `save` write the state under a given name, unless a like one is kept."""
        if max((one[0] for one in self._states(prefix)), default=0) + _LEAST_GAIN_CHARS > len(
            prefix
        ):
            return
        state = self.folder / f"{self._owner}-{secrets.token_hex(8)}.bin"
        with suppress(OSError):
            save(state.name)
            state.chmod(0o600)
            record = state.with_suffix(".json")
            record.touch(0o600)
            record.write_text(json.dumps({"prefix": prefix, "checksum": _checksum(state)}))
        with suppress(OSError):
            self._trim()

    def _states(self, prefix: str) -> Iterator[tuple[int, Path, int]]:
        for record in self.folder.glob(f"{self._owner}-*.json"):
            with suppress(OSError, ValueError, KeyError, TypeError):
                facts = json.loads(record.read_text())
                shared = _shared(prefix, str(facts["prefix"]))
                yield shared, record.with_suffix(".bin"), int(facts["checksum"])

    def _trim(self) -> None:
        """Remove the states that were used longest ago, of any model, until the rest fit."""
        room = MOST_BYTES
        for state in sorted(self.folder.glob("*.bin"), key=lambda one: -one.stat().st_mtime):
            room -= state.stat().st_size
            if room < 0:
                _remove(state)


def _shared(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 - These are no paths.


def _checksum(path: Path) -> int:
    """llama.cpp checks only a state's header, and a damaged one would change its replies."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def _remove(state: Path) -> None:
    for path in (state.with_suffix(".json"), state):
        with suppress(OSError):
            path.unlink()
