"""Print an answer: results to stdout, and everything else to stderr."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_data import MeadowError, Workspace
from meadow_data.checks import FILE_WANTED
from meadow_tui.cli.headless.files import Output, all_rows, chart_for
from meadow_tui.console import ANSWERED, NO_ANSWER, WRONG_USAGE, say, write
from meadow_tui.render import formats, wording
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.text import answer_text, remark_lines
from meadow_tui.setup.settings import Settings

_MOST_NOTES = 12
STREAMED_FORMATS = {"csv": formats.csv_lines, "jsonl": formats.jsonl_lines}


def wait_for_indexing(workspace: Workspace) -> None:
    """Start indexing the data and wait for it. After a second, print its progress."""
    workspace.knowledge.start_indexing()
    next_report_time = time.monotonic() + 1
    while progress := workspace.knowledge.indexing:
        if time.monotonic() > next_report_time:
            say(f"● {wording.indexing(progress).capitalize()}")
            next_report_time += 3
        time.sleep(0.005)


def _notes_to_print(workspace: Workspace, settings: Settings) -> list[str]:
    """Return the notes that a reader sees just above an answer. Markdown is read elsewhere."""
    is_seen = not settings.quiet and settings.format != "markdown"
    return workspace.notes[:_MOST_NOTES] if is_seen else []


def print_source_notes(workspace: Workspace, settings: Settings, limit: int = _MOST_NOTES) -> None:
    """Print notes on how the sources were read, and on definitions that do not fit them."""
    notes = [] if settings.quiet else workspace.notes
    for line in notes[:limit]:
        say(f"○ {line}")
    if len(notes) > limit:
        say(f"○ There are {len(notes) - limit} more such notes. `meadow profile` lists them all.")
    for misfit in workspace.semantic_layer.misfits():
        say(f"! {misfit}")


def print_json(answer: Answer, source_notes: Sequence[str] = ()) -> None:
    write([formats.answer_json(answer, source_notes)])


def print_answer(
    answer: Answer,
    workspace: Workspace,
    settings: Settings,
    with_grounds: bool = True,
    streamed: bool = False,
    output: Output | None = None,
) -> int:
    """Print the answer in the chosen format, and return the exit status.

    `with_grounds` adds the SQL and other support for the answer. `streamed` says that CSV or JSONL
    rows were already printed. With `output`, the answer is also written to that file.
    """
    if output and answer.status == "ok":
        answer = replace(
            answer, findings=tuple(f for f in answer.findings if f.rule != FILE_WANTED)
        )
        say(output.write(answer, workspace))
    if settings.format not in STREAMED_FORMATS and len(answer.rows) > settings.max_rows:
        answer = replace(answer, rows=answer.rows[: settings.max_rows], truncated=True)
    if settings.format == "json":
        print_json(answer, workspace.notes)
    if answer.status != "ok":
        problem = answer.error or f"More is needed from you: {answer.text}"
        say(f"meadow: {problem}")
        if answer.sql and with_grounds:
            say(f"The last query was:\n{answer.sql}")
        return WRONG_USAGE if answer.needs_setup else NO_ANSWER

    told = _notes_to_print(workspace, settings)
    document = AnswerDocument.of(answer).after_telling(told, "The notes above say why.")
    if settings.format in STREAMED_FORMATS:
        if not streamed:
            with all_rows(answer, workspace) as (columns, rows):
                write(STREAMED_FORMATS[settings.format](columns, rows))
        for line in remark_lines(document, with_grounds):
            say(line)
    else:
        if answer.chart and settings.format == "table" and not document.is_explanation:
            write([_chart(answer, workspace), ""])
        if settings.format != "json":
            write([answer_text(document, settings.format == "markdown", with_grounds)])
        is_cut = answer.truncated and not document.is_explanation
        if is_cut and output and output.has_all_rows:
            say(f"Only the first {len(answer.rows)} rows are shown here. The file has them all.")
        elif is_cut:
            say(
                f"Only the first {len(answer.rows)} rows are shown. "
                "Raise --max-rows, or get them all with --format csv."
            )
    return _print_usage(answer, settings)


def print_solution(
    answer: Answer, workspace: Workspace, settings: Settings, output: Output | None = None
) -> int:
    """Print the answer to a problem from `meadow solve`, and return the exit status.

    By default stdout gets only what the code printed, so that scripts can read it.
    """
    if answer.status != "ok" or settings.format != "table" or output:
        return print_answer(answer, workspace, settings, output=output)
    remarks = remark_lines(AnswerDocument.of(answer), False)
    for line in filter(None, [answer.explanation, answer.code, *remarks]):
        say(line)
    write([answer.text])
    return _print_usage(answer, settings)


def _print_usage(answer: Answer, settings: Settings) -> int:
    """Print who answered and what it cost, and return the exit status."""
    if settings.is_tour:
        return ANSWERED
    author = "" if answer.tier == "user" else wording.author(answer.tier, answer.grade)
    if author or answer.usage_by_role:
        prefix = f"Answered {author} · " if author else ""
        say(f"{prefix}{wording.usage(answer.usage)}")
    if len(answer.usage_by_role) > 1:
        for line in wording.usage_by_role(answer.usage_by_role):
            say(f"  {line}")
    return NO_ANSWER if settings.strict and not answer.confirmed else ANSWERED


def _chart(answer: Answer, workspace: Workspace) -> str:
    """Return the answer's chart drawn in text, or the reason why there is none."""
    from meadow_tui.render.charts.draw import draw

    try:
        drawn = draw(chart_for(answer, workspace), min(shutil.get_terminal_size().columns, 100), 22)
    except MeadowError as error:
        return str(error)
    return "\n".join(map(str.rstrip, drawn.plain.splitlines()))
