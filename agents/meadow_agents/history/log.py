"""Writing a conversation as it happens. Lines are only ever added."""

import json
import os
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from meadow_agents import events
from meadow_agents.history.codec import Encoder
from meadow_agents.history.folder import FORMAT_VERSION, history_folder, lock_for
from meadow_agents.history.saved import Saved, outline
from meadow_agents.llm.secrets import redact_keys
from meadow_agents.progress import Called
from meadow_data import SourceError, Workspace

_WORTH_A_SYNC = (events.Approved, events.Finished)


class Log:
    """The file is made with the first event. With `saved`, that conversation's file is added to."""

    def __init__(
        self, workspace: Workspace, rules: Sequence[str], saved: Saved | None = None
    ) -> None:
        self.path = saved.path if saved else history_folder() / f"{secrets.token_hex(4)}.jsonl"
        self._workspace = workspace
        self._rules = rules
        self._saved = saved
        self._encoder = Encoder(set(saved.defined) if saved else set())
        self._file: IO[str] | None = None
        self._is_over = False
        self._turn = threading.Lock()
        self._claim = lock_for(self.path) if saved else None

    @property
    def id(self) -> str:
        return self.path.stem

    def append(self, item: events.Event | Called) -> str | None:
        """Returns what went wrong, the first time that something does."""
        with self._turn:
            if self._is_over:
                return None
            try:
                file = self._file = self._file or self._begin()
                file.write("".join(map(_line, self._encoder.records(item))))
                file.flush()
                if isinstance(item, _WORTH_A_SYNC):
                    os.fsync(file.fileno())
            except OSError as error:
                self._is_over = True
                return (
                    f"This conversation is no longer being saved: {error.strerror} ({self.path})."
                )
        return None

    def close(self) -> None:
        with self._turn, suppress(OSError):
            self._is_over = True
            if self._claim:
                self._claim.release()
            if self._file:
                self._file.close()

    def _begin(self) -> IO[str]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claim = self._claim or lock_for(self.path)
        file = _open_private(self.path)
        if self._saved:
            # The new line ends one that a crash may have left unfinished.
            file.write("\n" + _line({"resumed_after": len(self._saved.events)}))
        else:
            started = datetime.now().astimezone().isoformat(timespec="seconds")
            file.write(_line({"format": FORMAT_VERSION, "started": started}))
        workspace = self._workspace
        about = {"engine": workspace.engine, "private": workspace.private, "rules": self._rules}
        file.write(_line({"source": workspace.source, **about, "reading": workspace.reading}))
        with suppress(SourceError):
            tables = outline(self._workspace.schema)
            if self._saved is None or tables != self._saved.schema:
                file.write(_line({"schema": tables}))
        return file


def _open_private(path: Path) -> IO[str]:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    return os.fdopen(descriptor, "a", encoding="ascii", newline="")


def _line(record: dict[str, Any]) -> str:
    return redact_keys(json.dumps(record, separators=(",", ":"))) + "\n"
