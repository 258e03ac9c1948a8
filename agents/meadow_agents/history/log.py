"""Write a conversation's events to an append-only JSON Lines file as they happen."""

import json
import os
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from io import FileIO
from typing import TYPE_CHECKING, Any

from meadow_agents import events
from meadow_agents.history.codec import Encoder
from meadow_agents.history.folder import FORMAT_VERSION, history_folder, lock_for
from meadow_agents.history.saved import OWN_DIALECTS, Saved, outline
from meadow_agents.llm.progress import Called
from meadow_agents.llm.secrets import redact_keys
from meadow_data import MeadowError, SourceError, Workspace
from meadow_data.common import leave_notice

if TYPE_CHECKING:
    from filelock import BaseFileLock

_FSYNC_AFTER = (events.Approved, events.Finished, events.SourcesChanged)


class Log:
    """Appends to a conversation's file, which is created with the first event.

    With `saved`, it appends to that conversation's file. Bytes that cannot be written are buffered,
    and tried again with each event and on closing.
    """

    def __init__(
        self, workspace: Workspace, rules: Sequence[str], saved: Saved | None = None
    ) -> None:
        self.path = saved.path if saved else history_folder() / f"{secrets.token_hex(4)}.jsonl"
        self._workspace = workspace
        self._rules = rules
        self._first_source = workspace.source
        self._saved = saved
        self._schema = saved.schema if saved else None
        self._encoder = Encoder(set(saved.defined) if saved else set())
        self._file: FileIO | None = None
        self._unwritten: bytearray | None = None
        self._write_error: str | None = None
        self._is_closed = False
        self._write_lock = threading.Lock()
        self._file_lock: BaseFileLock | None = None
        if saved:
            with suppress(OSError):  # What cannot be written can still be read.
                self._file_lock = lock_for(self.path)

    @property
    def id(self) -> str:
        return self.path.stem

    @property
    def is_saved(self) -> bool:
        """Return whether the log is still open and its last write did not fail."""
        return not (self._is_closed or self._write_error)

    def append(self, item: events.Event | Called) -> str | None:
        """Write an event or a model call to the log.

        Return a message for the user when saving starts to fail or works again, and otherwise None.
        """
        with self._write_lock:
            if self._is_closed:
                return None
            if self._unwritten is None:
                self._unwritten = bytearray(self._header())
            self._unwritten += b"".join(map(_line, self._encoder.records(item)))
            if isinstance(item, events.SourcesChanged):
                self._unwritten += self._source_records(self._workspace.source)
            failed_before = bool(self._write_error)
            self._write(self._unwritten, sync=isinstance(item, _FSYNC_AFTER))
            if bool(self._write_error) == failed_before:
                return None
            if failed_before:
                return "This conversation is being saved again, and none of it was lost."
            return (
                f"This conversation cannot be saved for now: {self._write_error} "
                f"({self.path.parent}). Fix that before you quit, and nothing is lost."
            )

    def close(self) -> None:
        """Write what is still buffered, release the lock and close the file."""
        with self._write_lock, suppress(OSError):
            if self._unwritten and not self._is_closed:
                self._write(self._unwritten, sync=True)
                if self._unwritten:
                    leave_notice(
                        f"A conversation ended before it could be saved: {self._write_error}."
                    )
            self._is_closed = True
            if self._file_lock:
                self._file_lock.release()
            if self._file:
                self._file.close()

    def _write(self, unwritten: bytearray, sync: bool) -> None:
        """Write the buffer, removing what is written, so a retry resumes at the exact byte."""
        try:
            if self._file is None:
                self._file = self._open()
            file = self._file
            while unwritten:
                written = file.write(unwritten)
                del unwritten[:written]
            if sync:
                os.fsync(file.fileno())
            self._write_error = None
        except OSError as error:
            self._write_error = error.strerror or str(error)
        except MeadowError:
            self._write_error = "it has been opened in another Meadow"

    def _open(self) -> FileIO:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file_lock = self._file_lock or lock_for(self.path)
        return FileIO(os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a")

    def _header(self) -> bytes:
        if self._saved:
            # The new line ends one that a crash may have left unfinished.
            lines = [b"\n", _line({"resumed_after": len(self._saved.events)})]
        else:
            started = datetime.now().astimezone().isoformat(timespec="seconds")
            lines = [_line({"format": FORMAT_VERSION, "started": started})]
        return b"".join([*lines, self._source_records(self._first_source)])

    def _source_records(self, source: str) -> bytes:
        workspace = self._workspace
        about: dict[str, Any] = {
            "engine": workspace.engine,
            "private": workspace.private,
            "rules": self._rules,
        }
        about |= {"reading": workspace.opened.options.as_given, OWN_DIALECTS: True}
        lines = [_line({"source": source, **about})]
        with suppress(SourceError):
            tables = outline(self._workspace.schema)
            if tables != self._schema:
                self._schema = tables
                lines.append(_line({"schema": tables}))
        return b"".join(lines)


def _line(record: dict[str, Any]) -> bytes:
    return f"{redact_keys(json.dumps(record, separators=(',', ':')))}\n".encode()
