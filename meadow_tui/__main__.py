"""The command as a process of its own, which it may tune."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def start() -> None:
    # Imports and indexing make objects that last, which the collector would go over and over.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        from meadow_tui.cli.main import main
        from meadow_tui.signals import interrupt, on_stop_signal

        with on_stop_signal(interrupt):
            main()
    except KeyboardInterrupt:  # While it was loading, or for the second time.
        sys.exit(130)
    finally:
        gc.freeze()  # Nor need it on the way out.


if __name__ == "__main__":
    start()
