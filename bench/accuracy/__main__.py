import argparse
import os
from pathlib import Path

from bench.accuracy import sets
from bench.accuracy.runs import Trial
from bench.figures import mending

PARTS = ("spider", "untidy", "other", "problems", "mending")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy")
    parser.add_argument("data", type=Path, help="holds spider-dev/, bird/ and reasoning/")
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--other-model", type=Path, help="a second one, for 20 of the questions")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--output-dir", type=Path, default=Path("meadow-bench/accuracy"))
    arguments = parser.parse_args()
    data, model, out = arguments.data, arguments.model, arguments.output_dir
    if not (data / "spider-dev").is_dir():
        parser.error(f"{data} has no spider-dev folder: see docs/figures.md")
    databases = ["--db", str(data / "spider-dev/database")]
    trials = {
        "spider": Trial(out / "spider", sets.spider(data), model, databases),
        "untidy": Trial(out / "untidy", sets.untidy(), model),
        "other": Trial(out / "other", sets.spider(data)[::3], arguments.other_model, databases),
        "problems": Trial(out / "problems", sets.problems(data), model),
    }
    for part in arguments.only or PARTS:
        if part == "mending":
            os.environ["MEADOW_HOME"] = str(out / "mending-home")
            lines = mending.measure(data, out, verbose=False)
        elif trials[part].model:
            lines = trials[part].lines(with_stages=part in ("spider", "untidy"))
        else:
            continue
        for line in lines:
            print(line, flush=True)


if __name__ == "__main__":
    main()
