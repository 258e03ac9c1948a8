"""What a system answered: Meadow's own records, or another's file of queries."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from meadow_bench.questions import Question, lines_of, read_text
from meadow_data import MeadowError

FORMAT_VERSION = 1
FILE_NAME = "predictions.jsonl"

_BIRD_SEPARATOR = "\t----- bird -----\t"


@dataclass(frozen=True)
class Prediction:
    index: int
    id: str = ""
    """The question's."""
    db_id: str = ""
    question: str = ""
    sql: str | None = None
    answer: str | None = None
    """To a problem."""
    error: str | None = None
    is_final: bool = True
    """False after a fault that was not the model's, so that a resumed run tries again."""
    confirmed: bool | None = None
    confidence: float | None = None
    warnings: list[str] = field(default_factory=list)
    tier: str | None = None
    nudged: bool = False
    seconds: float | None = None
    usage: dict[str, Any] | None = None
    """As in an answer's JSON."""

    def as_line(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)}) + "\n"


def records_in(lines: Iterable[str], path: Path) -> dict[int, Prediction]:
    """A later record replaces an earlier one. A line that a crash cut short is passed over."""
    found, known = {}, {each.name for each in fields(Prediction)}
    for line in lines:
        with suppress(ValueError, TypeError, KeyError):
            record = json.loads(line)
            if record["format"] != FORMAT_VERSION:
                raise MeadowError(
                    f"{path} is of format {record['format']}, and needs a newer Meadow."
                )
            found[int(record["index"])] = Prediction(
                **{name: record[name] for name in known & record.keys()}
            )
    return found


def read_predictions(
    path: Path, questions: Sequence[Question], is_part: bool
) -> dict[int, Prediction]:
    """By the question's index. If `is_part`, the file may go on beyond these questions."""
    path = path / FILE_NAME if path.is_dir() else path
    text = read_text(path)
    if records := records_in(lines_of(text), path):
        for question in questions:
            record = records.get(question.index)
            if question.text and record and record.id != question.id:
                raise MeadowError(
                    f"{path} was made for other questions: item {question.index} differs. "
                    "Give the question set that it was made for."
                )
        return records
    given = _answers_in(text, len(questions))
    if len(given) < len(questions) or (len(given) > len(questions) and not is_part):
        raise MeadowError(
            f"{path} has {len(given):,} predictions for {len(questions):,} questions, so they may "
            "be out of step. Give one a line, or judge only the first with --num-run."
        )
    return {q.index: _plain(q, said) for q, said in zip(questions, given, strict=False)}


def _answers_in(text: str, wanted: int) -> list[str]:
    with suppress(ValueError):
        listed = json.loads(text)
        if isinstance(listed, dict):  # BIRD's, by number.
            said = (listed.get(str(n)) for n in range(1 + max(map(int, listed), default=-1)))
            listed = [item if isinstance(item, str) else None for item in said]
        if isinstance(listed, list) and all(isinstance(item, str | None) for item in listed):
            return [item or "" for item in listed]
    lines = lines_of(text.removesuffix("\n").removesuffix("\r")) if text else []
    while len(lines) > wanted and not lines[-1].strip():
        lines.pop()
    return lines


def _plain(question: Question, said: str) -> Prediction:
    said = said.split(_BIRD_SEPARATOR)[0].strip().removesuffix(f"\t{question.db_id}")
    if not said:
        return Prediction(question.index, error="There is no prediction.")
    if question.kind == "sql":
        return Prediction(question.index, sql=said)
    return Prediction(question.index, answer=said)
