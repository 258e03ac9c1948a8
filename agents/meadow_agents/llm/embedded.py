"""llama.cpp in this process, serving one GGUF file on loopback behind a random key."""

import atexit
import json
import os
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path
from typing import Any

from meadow_agents.llm.errors import ModelSetupError, ProviderError
from meadow_agents.llm.model import Model, Prompt
from meadow_agents.llm.progress import Counted, Progress, Read
from meadow_agents.llm.weights import Weights, is_installed, not_installed
from meadow_data.support.background import in_background, wait_for

_CONTEXT_TOKENS = 16_384
_REPLY_TOKENS = 1_024
_TEMPLATE_TOKENS = 16
_CPU_BATCH_TOKENS = 64
# So that a problem, or a column of judgements, does not cost the schema its place.
_KEPT_PROMPTS_MIB = 1_024
# Without a GPU, reading a long prompt takes minutes, and calls wait their turn.
_SECONDS_TO_BEGIN = 1_800.0

_starting = threading.Lock()
_servers: dict[Path, Future["Server"]] = {}


class Server:
    def __init__(self, file: Path) -> None:
        import xllamacpp

        self._key = secrets.token_urlsafe(32)
        settings = server_settings(file)
        settings.api_keys = [self._key]
        self.progress: Counted | None = None
        """How much of a prefix it has read, while it is reading one."""
        self._prefix, self._reading = "", in_background(lambda: None)
        self._lock = threading.Lock()
        try:
            self._server = xllamacpp.Server(settings)
        except RuntimeError:
            raise ModelSetupError(
                f"{file} could not be loaded: it is not a whole GGUF file, or is too large for "
                "this machine's memory. Download it again, or try --model local/small."
            ) from None
        self._address = self._server.listening_address
        atexit.register(self._stop)
        # A proxy must not be sent the prompts.
        for name in ("no_proxy", "NO_PROXY"):
            os.environ[name] = ",".join(filter(None, [os.getenv(name), "127.0.0.1"]))
        self._context_tokens = self._ask("/v1/models")["data"][0]["meta"]["n_ctx"]

    def _stop(self) -> None:
        """Left computing while the process ends, llama.cpp crashes. Freeing it stops it."""
        self._prefix = ""
        del self._server

    def as_model(self, model: Model) -> Model:
        base, timeout = (f"{self._address}/v1", max(model.timeout, _SECONDS_TO_BEGIN))
        return replace(
            model, name="openai/local", api_base=base, api_key=self._key, timeout=timeout
        )

    def require_room(self, prompt: Prompt) -> None:
        """The server itself would take a prompt that leaves no room for the reply."""
        text = "\n".join(part.content for part in prompt)
        tokens = len(self._ask("/tokenize", {"content": text})["tokens"])
        room = self._context_tokens - min(_REPLY_TOKENS, self._context_tokens // 4)
        if tokens + _TEMPLATE_TOKENS * len(prompt) > room:
            raise ProviderError("length", f"{tokens:,} tokens, with room for {room:,}")

    def read_ahead(self, prefix: str) -> Future[None]:
        """Have it read what the next prompts begin with, unless it has just done so."""
        with self._lock:
            if prefix != self._prefix:
                self._prefix, self._reading = prefix, in_background(lambda: self._read(prefix))
            return self._reading

    def await_prefix(
        self, prefix: str, report: Callable[[Progress], None], cancel: threading.Event
    ) -> None:
        """A failure is left for the call itself to meet and explain."""
        shown = None

        def show_progress() -> None:
            nonlocal shown
            if (progress := self.progress) and progress != shown:
                report(shown := progress)

        with suppress(OSError, ValueError, HTTPException):
            wait_for(self.read_ahead(prefix), cancel, show_progress)

    def _read(self, prefix: str) -> None:
        messages = [{"role": "system", "content": prefix}, {"role": "user", "content": "Q"}]
        body = {"messages": messages, "max_tokens": 1, "stream": True, "return_progress": True}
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

    def _ask(self, path: str, body: object = None) -> Any:
        with self._open(path, body) as reply:
            return json.load(reply)

    def _open(self, path: str, body: object) -> Any:
        from urllib import request

        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        sent = request.Request(self._address + path, data, headers)
        return request.build_opener(request.ProxyHandler({})).open(sent, timeout=_SECONDS_TO_BEGIN)


def server_settings(file: Path) -> Any:
    import xllamacpp

    settings = xllamacpp.CommonParams()
    settings.model.path = str(file)
    settings.hostnames, settings.port = ["127.0.0.1"], 0
    settings.n_ctx, settings.n_predict, settings.n_parallel = _CONTEXT_TOKENS, _REPLY_TOKENS, 1
    settings.ui = settings.warmup = settings.endpoint_slots = False
    settings.verbosity, settings.cache_ram_mib = -1, _KEPT_PROMPTS_MIB
    if not _has_gpu():
        # On a CPU, flash attention writes more slowly, and a small batch costs nothing:
        # it lets progress be shown, and a cancel be heard, every few seconds.
        settings.flash_attn_type = type(settings.flash_attn_type)(0)
        settings.n_batch = settings.n_ubatch = _CPU_BATCH_TOKENS
    return settings


def _has_gpu() -> bool:
    import xllamacpp

    return any("GPU" in device["type"].name for device in xllamacpp.get_device_info())


def reading_progress() -> Counted | None:
    """Return the progress of an embedded model that is reading a prefix now."""
    loaded = [s.result() for s in list(_servers.values()) if s.done() and not s.exception()]
    return next((server.progress for server in loaded if server.progress), None)


def server_for(name: str, cancel: threading.Event) -> Server:
    """Started at the first call. It never downloads."""
    if not is_installed():
        raise ModelSetupError(not_installed())
    file = Weights.named(name).path
    if file is None:
        raise ModelSetupError(f"The model is not downloaded yet. Run: meadow download {name}")
    with _starting:
        loading = _servers.get(file)
        if loading is None or (loading.done() and loading.exception()):
            loading = _servers[file] = in_background(lambda: Server(file))
    return wait_for(loading, cancel)
