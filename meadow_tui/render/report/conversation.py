"""Collect a conversation's answers for a report, and read their full results again."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answers_given, conclusion_for_reply
from meadow_agents.state.state import State
from meadow_data import MeadowError, Workspace
from meadow_data.common import preview

_CELL_CHARS = 200

Opener = Callable[[], Workspace | None]


def answers_to_report(
    state: State, chosen: Collection[int], workspace: Opener
) -> list[tuple[str, Answer]]:
    """Return the chosen questions, each with its answer.

    `chosen` are the questions' numbers, from 1. If it is empty, all that were answered are
    returned. `workspace` is called only if rows must be read again. Raises `MeadowError` if a
    chosen question has no answer.
    """
    answers = {index + 1: answer for index, answer in answers_given(state)}
    for number in set(chosen) - answers.keys():
        listed = ", ".join(map(str, answers)) or "none"
        raise MeadowError(f"Question {number} has no answer. Those that have one: {listed}.")
    return [
        (answers[number].title, _completed(answers[number], workspace))
        for number in dict.fromkeys(chosen or answers)
    ]


def _completed(answer: Answer, workspace: Opener) -> Answer:
    """Return the answer with all its rows, of which a log holds only the first.

    If the data has changed, the saved rows stay, since the words are about those.
    """
    exhibits = tuple(_with_all_rows(exhibit, workspace) for exhibit in answer.exhibits)
    conclusion = answer.conclusion
    is_unproved = any(
        old.result and not old.result.saved_hash and new is not old
        for old, new in zip(answer.exhibits, exhibits, strict=True)
    )
    if exhibits and (conclusion is None or (is_unproved and not conclusion.sections)):
        conclusion = conclusion_for_reply(exhibits[-1], "")
    return replace(answer, exhibits=exhibits, conclusion=conclusion)


def _with_all_rows(reply: Reply, workspace: Opener) -> Reply:
    saved = reply.result
    if not (saved and saved.saved and saved.omitted and reply.standalone_sql):
        return reply
    opened = workspace()
    if not opened:
        return reply
    with suppress(MeadowError):
        result = opened.run(reply.standalone_sql, max_rows=saved.count)
        has_same_start = _previews(saved.rows) == _previews(result.rows[: len(saved.rows)])
        has_same_size = saved.count == result.count and saved.truncated == result.truncated
        if has_same_start and has_same_size and saved.saved_hash in ("", result.hash()):
            return replace(reply, result=result)
    return reply


def _previews(rows: Sequence[Sequence[object]]) -> list[list[str]]:
    return [[preview(cell, _CELL_CHARS) for cell in row] for row in rows]
