"""`meadow history export`: write a saved conversation to a file."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache

from meadow_agents.history.folder import find
from meadow_agents.history.saved import read
from meadow_data import MeadowError, Workspace
from meadow_data.sources import title
from meadow_tui.console import say
from meadow_tui.render.export.conversation import ENDINGS, export_conversation
from meadow_tui.render.target import REPORTS, command_target
from meadow_tui.session import reopen
from meadow_tui.setup.settings import Settings


def export_saved(settings: Settings, id_: str, questions: Sequence[int], heading: str) -> str:
    """Write a conversation as a report, Markdown or SQL, and return a message for the user.

    The file is `settings.output`. The sources are opened only if the log lacks some rows.
    """
    summary = find(id_)
    force = settings.force
    path = command_target(settings.output or "", (*REPORTS, *ENDINGS), summary.source, force)
    saved = read(summary.path)
    source = title(summary.sources)
    if path.suffix.lower() not in REPORTS:
        if questions or heading:
            raise MeadowError(
                "--question and --title are for a report. End FILE in .html or .xlsx."
            )
        return export_conversation(saved.state, source, summary.engine, path, force)
    from meadow_tui.render.report.conversation import answers_to_report
    from meadow_tui.render.report.page import write_report

    with ExitStack() as stack:

        @cache
        def workspace() -> Workspace | None:
            try:
                return stack.enter_context(reopen(summary, saved, settings)[1])
            except MeadowError as error:
                say(f"! The report has only the rows that were saved. {error}")
                return None

        answers = answers_to_report(saved.state, questions, workspace)
    return write_report(answers, heading, source, path, force, summary.changed.date())
