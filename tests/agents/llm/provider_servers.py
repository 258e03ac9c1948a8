"""A loopback server that answers with given bytes, and each provider's way of writing them."""

import json
import socket
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from meadow_agents import Model
from tests.scripted import KEY

OLLAMA_MODEL = "hf.co/owner/coder:7b"
SILENCE = object()
"""In a reply's pieces: nothing more is sent, and the connection stays open."""


@dataclass
class Reply:
    pieces: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


@dataclass
class Received:
    path: str
    body: dict
    headers: dict


class ProviderServer(ThreadingHTTPServer):
    """Paths in `pages` always get their page. Other POSTs get the next reply, then the last."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.replies, self.requests, self.pages_read = {}, [], [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def will_send(self, *replies):
        self.replies = list(replies)

    def model(self, name, path="", **settings):
        return Model(name, self.url + path, **{"api_key": KEY, **settings})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.pages_read.append(self.path)
        page = self.server.pages.get(self.path)
        self.send(as_json(404, {"error": "not found"}) if page is None else as_json(200, page))

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path in server.pages or self.path == "/api/show":
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        server.requests.append(Received(self.path, json.loads(body), headers))
        return self.send(server.replies.pop(0) if server.replies[1:] else server.replies[0])

    def send(self, reply):
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for piece in reply.pieces:
                if piece is SILENCE:
                    self.server.closing.wait()
                else:
                    self.wfile.write(piece.encode() if isinstance(piece, str) else piece)


@pytest.fixture
def remote(monkeypatch):
    """Any address but this server's, such as a provider's own, is refused before it is tried."""
    strays, connect, look_up = [], socket.socket.connect, socket.getaddrinfo

    def require_ours(host, port):
        if (host, int(port)) != server.server_address:
            strays.append((host, port))
            raise ConnectionRefusedError

    def guarded_connect(self, address):
        require_ours(*address[:2])
        return connect(self, address)

    def guarded_look_up(host, port, *more, **options):
        require_ours(host, port)
        return look_up(host, port, *more, **options)

    with ProviderServer() as server:
        monkeypatch.setattr(socket.socket, "connect", guarded_connect)
        monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
        yield server
    assert strays == []


@pytest.fixture
def aws(remote, monkeypatch, tmp_path):
    """Bedrock at the server, with credentials that only the environment holds."""
    for name in ("AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {
        "AWS_BEDROCK_RUNTIME_ENDPOINT": remote.url,
        "AWS_ACCESS_KEY_ID": "AKIASCRIPTED",
        "AWS_SECRET_ACCESS_KEY": "scripted-secret",
        "AWS_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }.items():
        monkeypatch.setenv(name, value)
    return remote


def as_json(status, body, headers=()):
    return Reply([json.dumps(body)], status, {"Content-Type": "application/json", **dict(headers)})


def event(data, kind=None):
    return (f"event: {kind}\n" if kind else "") + f"data: {json.dumps(data)}\n\n"


def openai_chunk(finish_reason=None, usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    return event({**head, "choices": [choice], **({"usage": usage} if usage else {})})


def openai_reply(text, finish_reason="stop", before=(), **usage):
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050, **usage}
    ending = [openai_chunk(finish_reason, usage), "data: [DONE]\n\n"]
    return Reply([*before, openai_chunk(role="assistant", content=text), *ending])


def anthropic_event(kind, **data):
    return event({"type": kind, **data}, kind)


def anthropic_reply(text, stop_reason="end_turn", **usage):
    message = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": []}
    usage = {"input_tokens": 1000, "output_tokens": 1, **usage}
    ending = {"delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}
    return Reply(
        [
            anthropic_event("message_start", message={**message, "usage": usage}),
            anthropic_event(
                "content_block_start", index=0, content_block={"type": "text", "text": ""}
            ),
            anthropic_event(
                "content_block_delta", index=0, delta={"type": "text_delta", "text": text}
            ),
            anthropic_event("content_block_stop", index=0),
            anthropic_event("message_delta", **ending),
            anthropic_event("message_stop"),
        ]
    )


def gemini_reply(text, finish_reason="STOP"):
    def candidate(words, **more):
        return [{"content": {"role": "model", "parts": [{"text": words}]}, "index": 0, **more}]

    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050}
    last = {"candidates": candidate("", finishReason=finish_reason), "usageMetadata": usage}
    return Reply([event({"candidates": candidate(text)}), event(last)])


def ollama_line(done=False, content="", thinking="", **more):
    message = {"role": "assistant", "content": content, "thinking": thinking}
    return json.dumps({"model": OLLAMA_MODEL, "message": message, "done": done, **more}) + "\n"


def ollama_reply(text, done_reason="stop", before=(), prompt_tokens=1000):
    last = ollama_line(
        True, done_reason=done_reason, prompt_eval_count=prompt_tokens, eval_count=50
    )
    headers = {"Content-Type": "application/x-ndjson"}
    return Reply([*before, ollama_line(content=text), last], headers=headers)


def bedrock_reply(text, stop_reason="end_turn"):
    usage = {"inputTokens": 1000, "outputTokens": 50, "totalTokens": 1050}
    events = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": text}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": stop_reason},
        "metadata": {"usage": usage, "metrics": {"latencyMs": 1}},
    }
    frames = [_aws_frame(kind, data) for kind, data in events.items()]
    return Reply(frames, headers={"Content-Type": "application/vnd.amazon.eventstream"})


def _aws_frame(kind, data):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(data).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))
