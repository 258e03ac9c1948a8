"""A loopback server that plays back scripted replies in the OpenAI or the Anthropic protocol."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from meadow_agents import Model

KEY = "sk-scripted-0123456789"
PROMPT_TOKENS, REPLY_TOKENS = 1000, 50


def fenced(sql, *lines):
    return "\n".join([f"```sql\n{sql}\n```", *lines])


def program(code, *lines):
    return "\n".join([f"```python\n{code}\n```", *lines])


def scored(score, critique="Checked."):
    return f"{critique}\nScore: {score}"


def plan(*steps):
    return "Plan:\n" + "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


@dataclass
class Partial:
    """A reply that goes wrong after its text: "length", "cut" or "stall"."""

    text: str
    ending: str


@dataclass
class Likely:
    """A reply whose tokens have this log-probability in all, for a client that asks for it."""

    text: str
    logprob: float
    ending: str = "stop"


@dataclass
class Trickle:
    """A reply that comes a word at a time."""

    text: str
    seconds_a_word: float


@dataclass
class Refusal:
    status: int
    message: str
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    body: dict
    headers: dict

    @property
    def text(self):
        parts = [self.body.get("system", ""), *(m["content"] for m in self.body["messages"])]
        return "\n".join(
            part if isinstance(part, str) else "".join(block["text"] for block in part)
            for part in parts
        )


class ScriptedServer(ThreadingHTTPServer):
    """The critic has a script and a log of its own, and passes all unless told otherwise."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.requests = [], []
        self.grades, self.critic_requests = [], []
        self.wordings, self.wording_requests = [], []
        self.fallback = Refusal(400, "the script has no more replies")
        self.lock = threading.Lock()
        self.stalled, self.closing = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def will_say(self, *replies):
        self.replies += replies

    def critic_will_say(self, *replies):
        self.grades += [scored(reply) if isinstance(reply, int) else reply for reply in replies]

    def will_word(self, *replies):
        self.wordings += replies

    def reply_to(self, request):
        if "You review an attempt" in request.text:
            self.critic_requests.append(request)
            return self.grades.pop(0) if self.grades else scored(9)
        if "You write the answer to an analyst's question" in request.text:
            self.wording_requests.append(request)
            return self.wordings.pop(0) if self.wordings else Refusal(400, "no words are scripted")
        with self.lock:
            self.requests.append(request)
            return self.replies.pop(0) if self.replies else self.fallback

    @property
    def all_sent(self):
        return "\n".join(
            request.text for request in self.requests + self.critic_requests + self.wording_requests
        )

    def always_says(self, reply):
        self.fallback = reply

    def url(self, name="openai/scripted"):
        root = f"http://127.0.0.1:{self.server_port}"
        return root if name.startswith("anthropic/") else f"{root}/v1"

    def model(self, name="openai/scripted", **settings):
        return Model(name, self.url(name), **{"api_key": KEY, **settings})

    def flags(self, name="openai/scripted"):
        return ["--model", name, "--api-base", self.url(name), "--api-key", KEY]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": [{"id": "scripted"}]}).encode())

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        reply = server.reply_to(request)
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Refusal):
            self.refuse(reply)
        elif isinstance(reply, Trickle):
            self.trickle(reply, body)
        else:
            self.stream(Partial(reply, "stop") if isinstance(reply, str) else reply, body)

    def refuse(self, refusal):
        error = {"type": "error", "error": {"type": "error", "message": refusal.message}}
        self.send_response(refusal.status)
        for name, value in {"Content-Type": "application/json", **refusal.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(error).encode())

    def trickle(self, reply, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        words = [f"{word} " for word in reply.text.split()]
        opening, closing = openai_events(body["model"], words, Partial(reply.text, "stop"))
        with suppress(ConnectionError):
            for event in opening + closing:
                self.wfile.write(event.encode())
                self.server.closing.wait(reply.seconds_a_word)

    def stream(self, reply, body):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        half = len(reply.text) // 2
        protocol = anthropic_events if self.path.endswith("/messages") else openai_events
        opening, closing = protocol(body["model"], [reply.text[:half], reply.text[half:]], reply)
        if isinstance(reply, Likely) and body.get("logprobs"):
            opening = [with_logprob(event, reply.logprob / 2) for event in opening]
        self.wfile.write("".join(opening).encode())
        if reply.ending == "stall":
            self.server.stalled.set()
            self.server.closing.wait(60)
        elif reply.ending != "cut":
            self.wfile.write("".join(closing).encode())


def with_logprob(event, logprob):
    chunk = json.loads(event.removeprefix("data: "))
    [choice] = chunk["choices"]
    token = {"token": choice["delta"]["content"], "logprob": logprob, "top_logprobs": []}
    choice["logprobs"] = {"content": [token]}
    return f"data: {json.dumps(chunk)}\n\n"


def openai_events(model, pieces, reply):
    def event(delta, finish_reason=None, **more):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": model}
        return f"data: {json.dumps({**head, 'choices': [choice], **more})}\n\n"

    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": REPLY_TOKENS}
    usage["total_tokens"] = PROMPT_TOKENS + REPLY_TOKENS
    opening = [event({"role": "assistant", "content": piece}) for piece in pieces]
    return opening, [event({}, reply.ending, usage=usage), "data: [DONE]\n\n"]


def anthropic_events(model, pieces, reply):
    def event(kind, **data):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"

    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": model, "content": []}
    reason = "max_tokens" if reply.ending == "length" else "end_turn"
    opening = [
        event("message_start", message={**message, "usage": usage}),
        event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        *(
            event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
            for piece in pieces
        ),
    ]
    return opening, [
        event("content_block_stop", index=0),
        event(
            "message_delta", delta={"stop_reason": reason}, usage={"output_tokens": REPLY_TOKENS}
        ),
        event("message_stop"),
    ]
