"""Run the embedded model: llama.cpp in a subprocess, on loopback, behind a random API key."""

import atexit
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from importlib.metadata import version
from pathlib import Path
from typing import Any

from meadow_agents.llm import llama_process
from meadow_agents.llm.errors import ModelSetupError, ProviderError
from meadow_agents.llm.model import Model, Prompt
from meadow_agents.llm.prefix_states import PrefixStates
from meadow_agents.llm.progress import Counted, Progress, Read
from meadow_agents.llm.weights import Weights, is_embedded, is_installed, not_installed
from meadow_data.common import in_background, wait_for

_TEMPLATE_TOKENS = 16
# Without a GPU, reading a long prompt takes minutes, and calls wait their turn.
_SECONDS_TO_BEGIN = 1_800.0

_starting = threading.Lock()
_servers: dict[Path, Future["Server"]] = {}


class Server:
    """A llama.cpp subprocess that serves one GGUF file. Creating it waits for the file to load."""

    def __init__(self, file: Path, program: str | None = None) -> None:
        """`program` is an installed llama-server. Without one, Meadow's own runtime is used."""
        self.program = program
        self._states = PrefixStates(file, _runtime_version(program))
        self._held = ""
        self._key = secrets.token_urlsafe(32)
        self.progress: Counted | None = None
        """How much of a prompt prefix the server has processed, while it is working on one."""
        self._prefix = ""
        self._reading = in_background(lambda: None)
        self._lock = threading.Lock()
        arguments = [str(file), str(self._states.folder), *([program] if program else [])]
        self._process = subprocess.Popen(
            [sys.executable, "-P", llama_process.__file__, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # Ctrl+C cancels a question, and must not unload the model.
        )
        assert self._process.stdin and self._process.stdout
        atexit.register(self.stop)
        with suppress(OSError):
            self._process.stdin.write(f"{self._key}\n")
            self._process.stdin.flush()
        addresses = (line.strip() for line in self._process.stdout if line.startswith("http://"))
        self._address = next(addresses, "")
        if not self._address:
            raise ModelSetupError(
                f"{file} could not be loaded: it is not a whole GGUF file, or is too large for "
                "this machine's memory. Download it again, or try --model local/small."
            )
        # A proxy must not be sent the prompts.
        for name in ("no_proxy", "NO_PROXY"):
            os.environ[name] = ",".join(filter(None, [os.getenv(name), "127.0.0.1"]))
        self._context_tokens = self._fetch_json("/v1/models")["data"][0]["meta"]["n_ctx"]

    def stop(self) -> None:
        """Close its input, on which it ends, and ends any llama-server that it runs."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def speed(self) -> tuple[float, float]:
        """Measure how many tokens it reads in a second, and how many it writes."""
        body = {"prompt": " word" * 128, "n_predict": 16, "ignore_eos": True, "cache_prompt": False}
        timings = self._fetch_json("/completion", body)["timings"]
        return timings["prompt_per_second"], timings["predicted_per_second"]

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def as_model(self, model: Model) -> Model:
        """Return a copy of the model that points at this server."""
        base = f"{self._address}/v1"
        timeout = max(model.timeout, _SECONDS_TO_BEGIN)
        return replace(
            model, name="openai/local", api_base=base, api_key=self._key, timeout=timeout
        )

    def require_room(self, prompt: Prompt) -> None:
        """Raise `ProviderError` if the prompt leaves no room in the context for the reply.

        The server itself would accept such a prompt.
        """
        text = "\n".join(part.content for part in prompt)
        tokens = len(self._fetch_json("/tokenize", {"content": text})["tokens"])
        room = self._context_tokens - min(llama_process.REPLY_TOKENS, self._context_tokens // 4)
        if tokens + _TEMPLATE_TOKENS * len(prompt) > room:
            raise ProviderError("length", f"{tokens:,} tokens, with room for {room:,}")

    def read_ahead(self, prefix: str) -> Future[None]:
        """Start loading a prompt prefix into the server's cache, unless it was the last one.

        Return a future that is done when the prefix has been processed.
        """
        with self._lock:
            if prefix != self._prefix:
                self._prefix = prefix
                self._reading = in_background(lambda: self._read(prefix))
            return self._reading

    def await_prefix(
        self, prefix: str, report: Callable[[Progress], None], cancel: threading.Event
    ) -> None:
        """Wait until the server has processed the prefix, and report its progress.

        A failure is ignored here, since the call that follows will meet it and explain it.
        """
        shown = None

        def show_progress() -> None:
            nonlocal shown
            if (progress := self.progress) and progress != shown:
                shown = progress
                report(progress)

        with suppress(OSError, ValueError, HTTPException):
            wait_for(self.read_ahead(prefix), cancel, show_progress)

    def _read(self, prefix: str) -> None:
        messages = [{"role": "system", "content": prefix}, {"role": "user", "content": "Q"}]
        body = {"messages": messages, "max_tokens": 1, "stream": True, "return_progress": True}
        if state := self._states.best_for(prefix, self._held):
            with suppress(OSError):
                self._fetch_json("/slots/0?action=restore", {"filename": state})
        try:
            with self._open("/v1/chat/completions", body) as lines:
                for line in lines:
                    if prefix != self._prefix:
                        return  # Hanging up frees the server for the newer one.
                    if b'"prompt_progress"' in line:
                        counts = json.loads(line.removeprefix(b"data:"))["prompt_progress"]
                        self.progress = Read("tokens read", counts["processed"], counts["total"])
        finally:
            self.progress = None
        self._held = prefix
        self._states.keep(
            prefix, lambda name: self._fetch_json("/slots/0?action=save", {"filename": name})
        )

    def _fetch_json(self, path: str, body: object = None) -> Any:
        with self._open(path, body) as reply:
            return json.load(reply)

    def _open(self, path: str, body: object) -> Any:
        from urllib import request

        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        http_request = request.Request(self._address + path, data, headers)
        return request.build_opener(request.ProxyHandler({})).open(
            http_request, timeout=_SECONDS_TO_BEGIN
        )


def reading_progress() -> Counted | None:
    """Return the progress of an embedded model that is reading a prefix now."""
    loaded = [
        loading.result()
        for loading in list(_servers.values())
        if loading.done() and not loading.exception()
    ]
    return next((server.progress for server in loaded if server.progress), None)


def server_for(name: str, cancel: threading.Event) -> Server:
    """Return the named model's server, and start it first if it is not running.

    Raises `ModelSetupError` if the model is not installed. It never downloads one.
    """
    if not is_installed():
        raise ModelSetupError(not_installed())
    file = Weights.named(name).path
    if file is None:
        raise ModelSetupError(f"The model is not downloaded yet. Run: meadow download {name}")
    with _starting:
        loading = _servers.get(file)
        if loading is None or _has_failed_or_ended(loading):
            loading = _servers[file] = in_background(lambda: _started(file))
    return wait_for(loading, cancel)


def start_early(name: str) -> None:
    """If this is an embedded model, begin to load it. Its first call explains any failure."""
    if is_embedded(name):
        in_background(lambda: server_for(name, threading.Event()))


def _started(file: Path) -> Server:
    """An installed llama-server is used only on request, since some builds are far slower."""
    wanted = os.getenv("MEADOW_LLAMA_SERVER")
    if not wanted:
        return Server(file)
    if program := shutil.which(wanted):
        with suppress(ModelSetupError, OSError, KeyError):
            return Server(file, program)
    raise ModelSetupError(
        f"MEADOW_LLAMA_SERVER names {wanted}, which is not there or could not serve {file.name}. "
        "Update llama.cpp, or unset the variable."
    )


def _runtime_version(program: str | None) -> str:
    if program is None:
        return version("xllamacpp")
    real = Path(program).resolve()
    return f"{real} {real.stat().st_mtime_ns}"


def _has_failed_or_ended(loading: Future[Server]) -> bool:
    return loading.done() and bool(loading.exception() or loading.result().has_ended)
