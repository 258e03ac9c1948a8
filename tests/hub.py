"""A loopback stand-in for Hugging Face that serves one file."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "local/owner/tiny/model.gguf"


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, content):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content, self.methods = content, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.server.methods.append(self.command)
        is_there = "/resolve/" in self.path and "absent" not in self.path
        self.send_response(200 if is_there else 404)
        self.send_header("Content-Length", len(self.server.content) * is_there)
        self.send_header("ETag", f'"{hashlib.sha256(self.server.content).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return is_there

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(self.server.content)
