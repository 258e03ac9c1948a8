import argparse
import os
import tempfile
from pathlib import Path

from bench.speed.process import MEADOW, run
from meadow_agents.llm.embedded import Server

_QUESTIONS = (
    "How many tracks are there?",
    "How many customers live in Brazil?",
    "What is the total of all invoices?",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.embedded")
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("chinook", type=Path, help="the Chinook database")
    parser.add_argument("--llama-server", help="a build to compare with Meadow's own")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["MEADOW_HOME"] = home
        asking = [MEADOW, arguments.chinook, "--model", arguments.model, "--auto-advance"]
        seconds = [run(*asking, "--instruction", question).seconds for question in _QUESTIONS]
        for question, taken in zip(_QUESTIONS, seconds, strict=True):
            print(f"{question} {taken:.1f} s, {taken / seconds[0]:.2f} of the first")
        for program in dict.fromkeys([None, arguments.llama_server]):
            server = Server(arguments.model, program)
            read, written = server.speed()
            server.stop()
            name = program or "Meadow's own build"
            print(f"{name} reads {read:.1f} tokens a second, and writes {written:.1f}")


if __name__ == "__main__":
    main()
