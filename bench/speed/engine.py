"""What the engine adds to a question, once it is loaded."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from bench.speed.commands import QUERY, QUESTION
from meadow_agents import Conversation
from meadow_agents.history.log import Log
from meadow_agents.llm.replay import Replay
from meadow_data import Workspace
from meadow_data.samples import SAMPLES
from tests.scripted import fenced

_QUESTIONS = 30


def measure(scratch: Path, server: Any) -> Iterator[str]:
    """No two queries are alike, so that nothing is served from a cache. Checks and saving count."""
    queries = [f"{QUERY} LIMIT {100 + number}" for number in range(_QUESTIONS)]
    replies = map(fenced, queries)
    model = Replay("scripted", reply_to=lambda _: next(replies))
    whole, alone = [], []
    with (
        Workspace.open("sample:sales") as workspace,
        closing(sqlite3.connect(f"{SAMPLES['sample:sales'].as_uri()}?mode=ro", uri=True)) as bare,
    ):
        conversation = Conversation(workspace, model)
        conversation.save_to(Log(workspace, ()))
        for number, sql in enumerate(queries):
            started = time.perf_counter()
            answer = conversation.ask(f"{QUESTION} ({number})")
            asked = time.perf_counter()
            if answer.rows != bare.execute(sql).fetchall():
                raise SystemExit(f"A wrong answer: {answer}")
            whole.append(asked - started)
            alone.append(time.perf_counter() - asked)
    ours, query = 1000 * median(whole[1:]), 1000 * median(alone[1:])
    yield f"Engine time: {ours - query:.0f} ms a question, beside {query:.0f} ms for its query"
