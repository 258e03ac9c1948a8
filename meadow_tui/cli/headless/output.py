"""Printing an answer: results to stdout, everything else to stderr."""

import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_data import MeadowError, Result, Workspace
from meadow_data.prose.model import Conclusion
from meadow_data.support.display import printable
from meadow_tui.cli.headless.files import Output, all_rows, chart_for
from meadow_tui.console import ANSWERED, NO_ANSWER, WRONG_USAGE, say, write
from meadow_tui.render import formats, wording
from meadow_tui.render.grid import plain_grid, readable
from meadow_tui.setup.settings import Settings

STREAMED_FORMATS = {"csv": formats.csv_lines, "jsonl": formats.jsonl_lines}
_ROWS_OF_EVIDENCE = 12


def wait_for_indexing(workspace: Workspace) -> None:
    """Say how it is going, if it takes long enough to wonder."""
    workspace.start_indexing()
    next_word = time.monotonic() + 1
    while progress := workspace.indexing:
        if time.monotonic() > next_word:
            say(f"● {wording.indexing(progress).capitalize()}")
            next_word += 3
        time.sleep(0.005)


def tell_notes(workspace: Workspace, settings: Settings, most: int = 12) -> None:
    notes = [] if settings.quiet else workspace.notes
    for line in notes[:most]:
        say(f"○ {line}")
    if len(notes) > most:
        say(f"○ There are {len(notes) - most} more such notes. `meadow profile` lists them all.")
    for misfit in workspace.team.misfits():
        say(f"! {misfit}")


def print_json(answer: Answer, source_notes: Sequence[str] = ()) -> None:
    write([formats.answer_json(answer, source_notes)])


def deliver(
    answer: Answer,
    workspace: Workspace,
    settings: Settings,
    with_grounds: bool = True,
    streamed: bool = False,
    output: Output | None = None,
) -> int:
    """Print the answer, and return the exit status. With `output`, it goes there too."""
    if output and answer.status == "ok":
        say(output.write(answer, workspace))
    if settings.format not in STREAMED_FORMATS and len(answer.rows) > settings.max_rows:
        answer = replace(answer, rows=answer.rows[: settings.max_rows], truncated=True)
    if settings.format == "json":
        print_json(answer, workspace.notes)
    if answer.status != "ok":
        say(f"meadow: {answer.error or f'More is needed from you: {answer.text}'}")
        if answer.sql and with_grounds:
            say(f"The last query was:\n{answer.sql}")
        return WRONG_USAGE if answer.needs_setup else NO_ANSWER

    remarks = [*(_grounds(answer) if with_grounds else []), *_findings(answer)]
    if settings.format in STREAMED_FORMATS:
        if not streamed:
            with all_rows(answer, workspace) as (columns, rows):
                write(STREAMED_FORMATS[settings.format](columns, rows))
        for line in remarks:
            say(line)
    else:
        is_argued = answer.conclusion is not None and bool(answer.conclusion.sections)
        if answer.chart and settings.format == "table" and not is_argued:
            write([_chart(answer, workspace), ""])
        if settings.format != "json":
            _print_report(answer, remarks, settings.format, with_grounds)
        if answer.truncated and output and output.has_all_rows:
            say(f"Only the first {len(answer.rows)} rows are shown here. The file has them all.")
        elif answer.truncated:
            say(
                f"Only the first {len(answer.rows)} rows are shown. "
                "Raise --max-rows, or get them all with --format csv."
            )
    return _sign_off(answer, settings)


def deliver_solution(
    answer: Answer, workspace: Workspace, settings: Settings, output: Output | None = None
) -> int:
    """By default stdout is what the code printed and no more, for scripts to read."""
    if answer.status != "ok" or settings.format != "table" or output:
        return deliver(answer, workspace, settings, output=output)
    for line in filter(None, [answer.explanation, answer.code, *_findings(answer)]):
        say(line)
    write([answer.text])
    return _sign_off(answer, settings)


def _sign_off(answer: Answer, settings: Settings) -> int:
    if settings.is_tour:
        return ANSWERED
    author = answer.tier != "user" and wording.author(answer.tier, answer.grade)
    if author or answer.usage_by_role:
        say(f"{f'Answered {author} · ' if author else ''}{wording.usage(answer.usage)}")
    if len(answer.usage_by_role) > 1:
        for line in wording.usage_by_role(answer.usage_by_role):
            say(f"  {line}")
    return NO_ANSWER if settings.strict and not answer.confirmed else ANSWERED


def _grounds(answer: Answer) -> list[str]:
    is_argued = answer.conclusion and answer.conclusion.sections
    said = filter(None, [] if is_argued else [answer.text, answer.explanation])
    return [*said, *map(wording.assumption, answer.assumptions)]


def _findings(answer: Answer) -> list[str]:
    readings = [wording.reading(*numbered) for numbered in enumerate(answer.readings, 1)]
    return [
        *map(wording.finding, answer.findings),
        *(["The candidates' readings:", *readings] if readings else []),
        *wording.checks(answer.checks, answer.findings),
    ]


def _chart(answer: Answer, workspace: Workspace) -> str:
    from meadow_tui.render.charts.draw import draw

    try:
        drawn = draw(chart_for(answer, workspace), min(shutil.get_terminal_size().columns, 100), 22)
    except MeadowError as error:
        return str(error)
    return "\n".join(map(str.rstrip, drawn.plain.splitlines()))


def _print_report(answer: Answer, remarks: list[str], name: str, with_code: bool) -> None:
    is_markdown, found = name == "markdown", answer.conclusion
    listings = _listings(answer) if with_code else []
    if found and found.sections:
        parts, listings = [*_argument(answer, found, is_markdown)], []
    else:
        result = Result(answer.columns, answer.rows, answer.truncated)
        is_said = with_code and found and found.answer.text != answer.text
        parts = [_text(found.answer.text, is_markdown) if found and is_said else ""]
        parts.append(_table(result, is_markdown) if answer.columns else "")
    if is_markdown:
        parts += [*remarks, *(f"```{language}\n{code}\n```" for language, code in listings)]
    else:
        parts += ["\n".join(remarks), *(code for _, code in listings)]
    write([printable("\n\n".join(filter(None, parts)))])


def _argument(answer: Answer, found: Conclusion, is_markdown: bool) -> Iterator[str]:
    """Each view follows the last of the points that rest on it."""
    results = {shown.views[0].name: shown.result for shown in answer.exhibits if shown.views}
    yield _text(found.answer.text, is_markdown)
    for view, points in found.evidence_by_view.items():
        yield _text(" ".join(point.text for point in points), is_markdown)
        if result := results.get(view):
            cited = (c.row + 1 for point in points for c in point.citations if c.view == view)
            yield _table(readable(result, max(_ROWS_OF_EVIDENCE, *cited, 0)), is_markdown)
    for title, items in found.reservations.items():
        yield "\n".join([f"{title}:", *(f"- {_text(point.text, is_markdown)}" for point in items)])


def _text(words: str, is_markdown: bool) -> str:
    return formats.markdown_text(words) if is_markdown else words


def _table(result: Result, is_markdown: bool) -> str:
    if not is_markdown:
        return "\n".join([*plain_grid(result), wording.row_count(result)])
    cut = ["", f"{wording.row_count(result).capitalize()}."] if result.omitted else []
    return "\n".join([*formats.markdown_lines(result.columns, result.rows), *cut])


def _listings(answer: Answer) -> list[tuple[str, str]]:
    """With Python go those of its queries that read a view, which the code only names."""
    if answer.code is None:
        return [("sql", answer.sql)] if answer.sql else []
    hidden = [sql for sql in answer.queries if sql.startswith("WITH") and sql not in answer.code]
    return [("python", answer.code), *(("sql", sql) for sql in hidden)]
