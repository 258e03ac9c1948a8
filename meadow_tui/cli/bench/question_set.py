"""Load the question set that the command line names, or write one from approved answers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from meadow_agents.memory.of_sources import memory_at
from meadow_bench.databases import Databases
from meadow_bench.export import as_question_set
from meadow_bench.questions import read_questions
from meadow_data import MeadowError, Workspace
from meadow_data.common import plural
from meadow_tui.cli.bench import BUILT_IN_SET
from meadow_tui.console import ANSWERED, say
from meadow_tui.render import wording
from meadow_tui.render.target import command_target, writing
from meadow_tui.setup.settings import Settings


class QuestionSet:
    """The questions in a gold file, with the databases that they are about.

    `first` keeps only that many questions. The settings' sources say where the databases are.
    """

    def __init__(self, gold: str, first: int | None, settings: Settings) -> None:
        self.name = "questions" if gold == BUILT_IN_SET else Path(gold).stem
        self.items = read_questions(None if gold == BUILT_IN_SET else gold)[:first]
        self.is_part = first is not None

        def open_workspace(sources: Sequence[str]) -> Workspace:
            return replace(settings, sources=tuple(sources)).open_workspace()

        self.databases = Databases(settings.sources, self.items, open_workspace)


def export_approved(settings: Settings, file: str) -> int:
    """Write the user's approved answers to a file as a question set. Return the exit status."""
    with settings.open_workspace() as workspace:
        path = command_target(file, [".json"], workspace.source, settings.force)
        entries = memory_at(workspace, settings.memory).entries
        items, left_out = as_question_set(entries, workspace)
    for line in left_out:
        say(f"○ Left out: {line}")
    if not items:
        raise MeadowError("None of the answers can be used." if entries else wording.EMPTY_MEMORY)
    with writing(path, settings.force) as draft:
        draft.write_text(json.dumps(items, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    say(
        f"Wrote {plural(len(items), 'question')}. "
        f"Run them: meadow bench {file} --db SOURCE --model NAME"
    )
    return ANSWERED
