"""Where Meadow keeps its own files."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    home = os.environ.get("MEADOW_HOME")
    return Path(home, "cache").expanduser() if home else platformdirs.user_cache_path("meadow")
