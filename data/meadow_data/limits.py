"""Sizes past which Meadow refuses at once. Each is far above real use; docs/safety.md lists all."""

import errno
from pathlib import Path

QUESTION_CHARS = 100_000
REPLY_CHARS = 200_000
PLAN_STEPS = 20
QUERY_CHARS = 500_000
QUERY_DEPTH = 100
CELL_LENGTH = 100_000_000
HELD_RESULT_LENGTH = 1_000_000_000
PARSED_FILE_BYTES = 50 * 10**9
UNPACKED_WORKBOOK_BYTES = 5 * 10**9
SETTINGS_FILE_BYTES = 100 * 10**6


def read_settings(path: Path) -> str:
    """A file that is read whole, such as the config. Raises `OSError` or `UnicodeError`."""
    with path.open("rb") as file:
        content = bytearray()
        while len(content) <= SETTINGS_FILE_BYTES and (chunk := file.read(2**20)):
            content += chunk
    if len(content) > SETTINGS_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is over the limit of {SETTINGS_FILE_BYTES // 10**6} MB")
    return content.decode("utf-8-sig").replace("\r\n", "\n")
