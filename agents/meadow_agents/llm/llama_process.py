"""The process that serves one GGUF file. Loading it inside the app would freeze the screen.

It is run as a script, with the file's path, the folder of its states, and any llama-server to use.
It reads its key, prints its address, and ends when its input is closed, as happens however Meadow
ends.
"""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

_CONTEXT_TOKENS = 16_384
REPLY_TOKENS = 1_024
_CPU_BATCH_TOKENS = 64
# Large enough that other prompts, such as those that judge a column, do not evict the schema's.
_PROMPT_CACHE_MIB = 1_024


def _server_settings(file: Path) -> Any:
    """Return the llama.cpp settings for serving the file on a free loopback port."""
    import xllamacpp

    settings = xllamacpp.CommonParams()
    settings.model.path = str(file)
    settings.hostnames = ["127.0.0.1"]
    settings.port = 0
    settings.n_ctx = _CONTEXT_TOKENS
    settings.n_predict = REPLY_TOKENS
    settings.n_parallel = 1
    settings.ui = settings.warmup = settings.endpoint_slots = False
    settings.verbosity = -1
    settings.cache_ram_mib = _PROMPT_CACHE_MIB
    if not _has_gpu():
        # On a CPU, flash attention writes more slowly, and a small batch costs nothing:
        # it lets progress be shown, and a cancellation be noticed, every few seconds.
        settings.flash_attn_type = type(settings.flash_attn_type)(0)
        settings.n_batch = settings.n_ubatch = _CPU_BATCH_TOKENS
    return settings


def _has_gpu() -> bool:
    import xllamacpp

    return any("GPU" in device["type"].name for device in xllamacpp.get_device_info())


def _serve(file: Path, states: str) -> None:
    import xllamacpp

    settings = _server_settings(file)
    if Path(states).is_dir():
        settings.slot_save_path = states + os.sep
    settings.api_keys = [sys.stdin.readline().strip()]
    server = xllamacpp.Server(settings)
    os.write(sys.stdout.fileno(), f"{server.listening_address}\n".encode())
    sys.stdin.read()
    os._exit(0)  # An orderly end would wait for a reply that nobody wants any more.


def _supervise(file: Path, states: str, program: str) -> None:
    """Run an installed llama-server, and end it when this process's input is closed."""
    command = [program, "--model", str(file), "--host", "127.0.0.1", "--port", "0", "--no-webui"]
    command += ["--ctx-size", str(_CONTEXT_TOKENS), "--n-predict", str(REPLY_TOKENS)]
    command += ["--parallel", "1", "--no-warmup", "--cache-ram", str(_PROMPT_CACHE_MIB)]
    command += ["--batch-size", "256", *["--slot-save-path", states] * Path(states).is_dir()]
    # A variable of the user's could turn on a log of the prompts, or another address.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("LLAMA_")}
    variables["LLAMA_API_KEY"] = sys.stdin.readline().strip()
    server = subprocess.Popen(
        command,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )

    def announce() -> None:
        for line in server.stdout or ():
            if address := re.search(r"listening on (http://127\.0\.0\.1:\d+)", line):
                os.write(sys.stdout.fileno(), f"{address[1]}\n".encode())
        os._exit(1)

    threading.Thread(target=announce, daemon=True).start()
    sys.stdin.read()
    server.kill()
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[3:]:
        _supervise(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
    _serve(Path(sys.argv[1]), sys.argv[2])
