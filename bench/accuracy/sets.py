"""The questions that are reported. Prompts and mends are tuned only on the others."""

import json
import random
from pathlib import Path
from typing import Any

import meadow_bench
from bench.figures.databases import PADDED_DATABASE, databases_in, spider_questions

Questions = list[dict[str, Any]]


def reported_databases(data: Path) -> list[str]:
    """Every second one of Spider's, by name."""
    names = databases_in(data / "spider-dev").keys() - {PADDED_DATABASE}
    return sorted(names, key=str.lower)[1::2]


def spider(data: Path) -> Questions:
    names = reported_databases(data)
    questions = [item for item in spider_questions(data) if item["db_id"] in names]
    return [questions[n] for n in sorted(random.Random(0).sample(range(len(questions)), 60))]


def untidy() -> Questions:
    """All but every fifth."""
    own = json.loads(Path(meadow_bench.__file__).with_name("questions.json").read_text())
    questions = [item for item in own if item["db_id"] == "sample:untidy"]
    return [item for place, item in enumerate(questions) if place % 5]


def problems(data: Path) -> Questions:
    lines = (data / "reasoning/gsm8k.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines[:15]]
