"""Giving the terminal back even after a kill or a crash in native code, which run no cleanup.

A small process waits on a pipe from the app. If that closes without a word, the app has died.
"""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Mouse, paste, focus, resize and key reports off; wrapping and the cursor on; the usual screen.
_RESET = (
    "\x1b[?1000l\x1b[?1003l\x1b[?1015l\x1b[?1006l\x1b[?1016l\x1b[?2004l\x1b[?1004l\x1b[?2048l"
    "\x1b[?2026l\x1b[<u\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h"
)
_TERMINAL = 1


@contextmanager
def terminal_kept() -> Iterator[None]:
    if sys.platform == "win32" or not os.isatty(_TERMINAL):
        yield
        return
    import subprocess
    import termios

    command = [sys.executable, "-I", "-S", __file__, repr(termios.tcgetattr(_TERMINAL))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as keeper:
        try:
            yield
        finally:
            keeper.communicate(b"done")


def _restore_if_orphaned(modes: str) -> None:
    import termios

    if sys.stdin.buffer.read():
        return
    with suppress(OSError, termios.error):
        os.write(_TERMINAL, _RESET.encode())
        # A shell may have set its own modes by now. Only the app turns Ctrl+C off.
        if not termios.tcgetattr(_TERMINAL)[3] & termios.ISIG:
            termios.tcsetattr(_TERMINAL, termios.TCSAFLUSH, ast.literal_eval(modes))


if __name__ == "__main__":
    _restore_if_orphaned(sys.argv[1])
