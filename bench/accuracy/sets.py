"""The questions that are reported, and the others, on which prompts and thresholds are tuned."""

import json
import random
from pathlib import Path
from typing import Any, TypeVar

import meadow_bench
from bench.figures.databases import PADDED_DATABASE, databases_in, spider_questions

Questions = list[dict[str, Any]]
T = TypeVar("T")


def _half(names: set[str], for_tuning: bool) -> list[str]:
    """Take every second one by name. The first is for tuning."""
    return sorted(names, key=str.lower)[0 if for_tuning else 1 :: 2]


def _sample(items: list[T], count: int) -> list[T]:
    chosen = random.Random(0).sample(range(len(items)), min(count, len(items)))
    return [items[index] for index in sorted(chosen)]


def _databases(data: Path, for_tuning: bool) -> list[str]:
    return _half(databases_in(data / "spider-dev").keys() - {PADDED_DATABASE}, for_tuning)


def spider(data: Path, for_tuning: bool = False) -> Questions:
    names = _databases(data, for_tuning)
    return _sample([item for item in spider_questions(data) if item["db_id"] in names], 60)


def tables(data: Path, for_tuning: bool = False) -> Questions:
    """Take questions on web tables. Those on one table stand together, to share its prompt."""
    folder = (data / "tables").resolve()
    items = json.loads((folder / "questions.json").read_text())
    names = _half({item["source"][0] for item in items}, for_tuning)
    chosen = _sample([item for item in items if item["source"][0] in names], 60)
    chosen.sort(key=lambda item: item["source"])
    return [item | {"source": [str(folder / item["source"][0])]} for item in chosen]


def workbooks(data: Path) -> Questions:
    """Take 30 questions on office workbooks. No prompt is tuned on them."""
    folder = (data / "workbooks").resolve()
    chosen = _sample(json.loads((folder / "questions.json").read_text()), 30)
    chosen.sort(key=lambda item: item["source"])
    return [item | {"source": [str(folder / item["source"][0])]} for item in chosen]


def dialogues(data: Path, for_tuning: bool = False) -> Questions:
    """Take every turn of 25 dialogues."""
    names = _databases(data, for_tuning)
    turns = json.loads((data / "dialogues/questions.json").read_text())
    turns = sorted((t for t in turns if t["db_id"] in names), key=lambda turn: turn["db_id"])
    chosen = _sample(list(dict.fromkeys(turn["dialogue"] for turn in turns)), 25)
    return [turn for turn in turns if turn["dialogue"] in chosen]


def untidy(for_tuning: bool = False) -> Questions:
    """Every fifth is for tuning."""
    own = json.loads(Path(meadow_bench.__file__).with_name("questions.json").read_text())
    questions = [item for item in own if item["db_id"] == "sample:untidy"]
    return [item for index, item in enumerate(questions) if (index % 5 == 0) == for_tuning]


def problems(data: Path) -> Questions:
    lines = (data / "reasoning/gsm8k.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines[:15]]
