import argparse
from pathlib import Path

from bench.accuracy import sets
from bench.accuracy.runs import Trial

PARTS = ("spider", "tables", "workbooks", "dialogues", "untidy", "problems")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy")
    parser.add_argument("data", type=Path, help="holds spider-dev/, tables/, dialogues/ and more")
    parser.add_argument("model", help="a GGUF file, or a name for --api-base")
    parser.add_argument("--api-base", help="a server that runs the model")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--every", type=int, default=1, help="take every Nth single question")
    parser.add_argument("--tuning", action="store_true", help="take the questions for tuning")
    parser.add_argument("--output-dir", type=Path, default=Path("meadow-bench/accuracy"))
    arguments = parser.parse_args()
    data, every, for_tuning = arguments.data, arguments.every, arguments.tuning
    if not (data / "spider-dev").is_dir():
        parser.error(f"{data} has no spider-dev folder: see docs/figures.md")
    model = ["--model", arguments.model]
    model += ["--api-base", arguments.api_base] if arguments.api_base else []
    questions = {
        "spider": lambda: sets.spider(data, for_tuning)[::every],
        "tables": lambda: sets.tables(data, for_tuning)[::every],
        "workbooks": lambda: sets.workbooks(data)[::every],
        "dialogues": lambda: sets.dialogues(data, for_tuning),
        "untidy": lambda: sets.untidy(for_tuning)[::every],
        "problems": lambda: sets.problems(data)[::every],
    }
    spider = ["--db", str(data / "spider-dev/database")]
    for part in arguments.only or PARTS:
        databases = spider if part in ("spider", "dialogues") else []
        for line in Trial(arguments.output_dir / part, questions[part](), model, databases).lines():
            print(line, flush=True)


if __name__ == "__main__":
    main()
