import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

PARTS = ("joins", "context", "checks", "mending", "gold", "speed")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.figures")
    parser.add_argument("data", type=Path, help="holds spider-dev/, samples/ and meadow-50/")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--verbose", action="store_true", help="list each miss")
    arguments = parser.parse_args()
    if not (arguments.data / "spider-dev").is_dir():
        parser.error(f"{arguments.data} has no spider-dev folder: see docs/figures.md")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEADOW_HOME"] = scratch
        for part in arguments.only or PARTS:
            measure = import_module(f"bench.figures.{part}").measure
            for line in measure(arguments.data, Path(scratch), arguments.verbose):
                print(line, flush=True)


if __name__ == "__main__":
    main()
