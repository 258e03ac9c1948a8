"""Default time limits, and the largest sizes that Meadow accepts. docs/safety.md lists them."""

import errno
from pathlib import Path

QUERY_SECONDS = 60
CHECK_SECONDS = 60
SILENT_MODEL_SECONDS = 120
QUESTION_CHARS = 100_000
REPLY_CHARS = 200_000
PLAN_STEPS = 20
QUERY_CHARS = 500_000
QUERY_DEPTH = 100
CELL_LENGTH = 100_000_000
HELD_RESULT_LENGTH = 1_000_000_000
COPY_BYTES = 10**9
DOWNLOAD_BYTES = 5 * 10**9
PARSED_FILE_BYTES = 50 * 10**9
UNPACKED_WORKBOOK_BYTES = 5 * 10**9
SETTINGS_FILE_BYTES = 100 * 10**6


def read_settings(path: Path) -> str:
    """Return the whole text of a settings file, such as the config.

    Raises `OSError` if it is too large or unreadable, and `UnicodeError` if it is not UTF-8.
    """
    if path.stat().st_size > SETTINGS_FILE_BYTES:
        raise OSError(errno.EFBIG, f"it is over the limit of {SETTINGS_FILE_BYTES // 10**6} MB")
    with path.open(encoding="utf-8-sig") as file:
        return file.read(SETTINGS_FILE_BYTES)


RAW_CELLS = 100_000
"""The most cells that a sheet may have for its table `T_cells` to be kept."""
