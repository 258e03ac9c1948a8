"""One set put to Meadow and to the plain prompt, through the installed command."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.accuracy.sets import Questions
from meadow_bench.scores import share


@dataclass(frozen=True)
class Trial:
    folder: Path
    questions: Questions
    model: Sequence[str]
    """The flags that name it."""
    databases: Sequence[str] = ()

    def lines(self) -> Iterator[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "questions.json").write_text(json.dumps(self.questions))
        ours, plain = self._run("meadow", []), self._run("baseline", ["--baseline"])
        yield self.folder.name
        yield f"  The plain prompt: {self._score(plain)}; {self._cost('baseline')}"
        yield f"  Meadow: {self._score(ours)}; {self._cost('meadow')}"
        pairs = list(zip(map(_is_right, ours), map(_is_right, plain), strict=True))
        yield f"  Only Meadow: {pairs.count((True, False))}; only it: {pairs.count((False, True))}"
        confirmed = [item for item in ours if item["confirmed"]]
        wrong = sum(not _is_right(item) for item in confirmed)
        yield f"  Confirmed: {len(confirmed)}; wrong among them: {_share(wrong, len(confirmed))}"

    def _run(self, name: str, flags: list[str]) -> list[dict[str, Any]]:
        gold, out = str(self.folder / "questions.json"), str(self.folder / name)
        environment = os.environ | {"MEADOW_HOME": f"{out}-home"}
        bench = [sys.executable, "-m", "meadow_tui", "bench"]
        model = [*self.model, "--concurrency=1", "--output-dir", out]
        for command in (
            [*bench, "predict", gold, *model, *flags],
            [*bench, "evaluate", "--gold", gold, "--pred", out, "--format=json"],
        ):
            done = subprocess.run(
                [*command, *self.databases], env=environment, stdout=subprocess.PIPE, check=False
            )
            if done.returncode:
                sys.exit(f"The run in {out} stopped. The same command goes on from there.")
        return list(json.loads(done.stdout)["items"])

    def _records(self, name: str) -> list[dict[str, Any]]:
        lines = (self.folder / name / "predictions.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def _cost(self, name: str) -> str:
        usages = [record["usage"] for record in self._records(name)]
        calls = sum(usage["calls"] + usage["cached"] for usage in usages) / len(usages)
        tokens = sum(usage["completion_tokens"] for usage in usages) / len(usages)
        return f"{calls:.2f} calls and {tokens:.0f} output tokens a question"

    def _score(self, items: list[dict[str, Any]]) -> str:
        return _share(sum(map(_is_right, items)), len(items))


def _share(count: int, total: int) -> str:
    if not total:
        return "none"
    low, high = share(count, total)["interval"]
    return f"{count} of {total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


def _is_right(item: dict[str, Any]) -> bool:
    return bool(item["lenient_match"] or item["execution_match"])
