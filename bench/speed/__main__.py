import argparse
import os
import tempfile
from pathlib import Path

from bench.speed import commands, engine, files, many, rows, tables
from tests.scripted import ScriptedServer

PARTS = {
    "tables": tables,
    "rows": rows,
    "commands": commands,
    "engine": engine,
    "files": files,
    "many": many,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.speed")
    parser.add_argument("--only", choices=PARTS, action="append")
    chosen = parser.parse_args().only or PARTS
    # An installed Meadow has its bytecode, so one that is run from a checkout may keep it too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("Every model reply is scripted and instant.")
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer() as server:
        os.environ["MEADOW_HOME"] = f"{scratch}/home"
        for name in chosen:
            for line in PARTS[name].measure(Path(scratch), server):
                print(line, flush=True)


if __name__ == "__main__":
    main()
