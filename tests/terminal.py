"""A program in a real pseudo-terminal, and what that shows."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import pyte

MEADOW = str(Path(sys.executable).with_name("meadow"))


class Terminal:
    def __init__(self, *command, size=(140, 40), cwd=None):
        self._near, self._far = pty.openpty()
        fcntl.ioctl(self._far, termios.TIOCSWINSZ, struct.pack("4H", *size[::-1], 0, 0))
        self._modes = termios.tcgetattr(self._far)
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self.output = bytearray()
        self._parsed = 0
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), self._far)
        env = {**os.environ, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen(list(map(str, command)), **ends, env=env, cwd=cwd)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._near)
        os.close(self._far)

    @property
    def text(self):
        self._stream.feed(bytes(self.output[self._parsed :]))
        self._parsed = len(self.output)
        return "\n".join(self._screen.display)

    @property
    def is_restored(self):
        left_alternate = self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
        return left_alternate and termios.tcgetattr(self._far) == self._modes

    def send(self, keys):
        os.write(self._near, keys.encode())

    def read(self, seconds):
        if select.select([self._near], [], [], seconds)[0]:
            self.output += os.read(self._near, 1 << 20)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.text
            self.read(0.02)

    def see(self, words):
        self.until(lambda: words in self.text)

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        self.read(0.1)
        return self.process.returncode
