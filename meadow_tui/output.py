"""Printing an answer: results to stdout, everything else to stderr."""

import io
import sys
import time
from collections.abc import Iterable
from dataclasses import replace

from meadow_agents.answer import Answer
from meadow_data import Result, Workspace
from meadow_data.display import printable
from meadow_tui import formats, wording
from meadow_tui.grid import plain_grid
from meadow_tui.settings import Settings

STREAMED_FORMATS = {"csv": formats.csv_lines, "jsonl": formats.jsonl_lines}

ANSWERED, NO_ANSWER, WRONG_USAGE, INTERRUPTED = 0, 1, 2, 130


def say(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")


def wait_for_indexing(workspace: Workspace) -> None:
    """Say how it is going, if it takes long enough to wonder."""
    workspace.start_indexing()
    next_word = time.monotonic() + 1
    while progress := workspace.indexing:
        if time.monotonic() > next_word:
            say(f"● {wording.indexing(progress).capitalize()}")
            next_word += 3
        time.sleep(0.005)


def print_json(answer: Answer) -> None:
    write([formats.answer_json(answer)])


def deliver(
    answer: Answer,
    workspace: Workspace,
    settings: Settings,
    with_grounds: bool = True,
    streamed: bool = False,
) -> int:
    """Print the answer, and return the exit status."""
    if settings.format not in STREAMED_FORMATS and len(answer.rows) > settings.max_rows:
        answer = replace(answer, rows=answer.rows[: settings.max_rows], truncated=True)
    if settings.format == "json":
        print_json(answer)
    if answer.status != "ok":
        say(f"meadow: {answer.error or f'More is needed from you: {answer.text}'}")
        if answer.sql and with_grounds:
            say(f"The last query was:\n{answer.sql}")
        return WRONG_USAGE if answer.needs_setup else NO_ANSWER

    remarks = [*(_grounds(answer) if with_grounds else []), *_findings(answer)]
    if settings.format in STREAMED_FORMATS:
        if not streamed:
            _stream_rows(answer, workspace, settings.format)
        for line in remarks:
            say(line)
    else:
        if settings.format != "json":
            _print_report(answer, remarks, settings.format, with_grounds)
        if answer.truncated:
            say(
                f"Only the first {len(answer.rows)} rows are shown. "
                "Raise --max-rows, or get them all with --format csv."
            )
    return _sign_off(answer, settings)


def deliver_solution(answer: Answer, workspace: Workspace, settings: Settings) -> int:
    """By default stdout is what the code printed and no more, for scripts to read."""
    if answer.status != "ok" or settings.format != "table":
        return deliver(answer, workspace, settings)
    for line in filter(None, [answer.explanation, answer.code, *_findings(answer)]):
        say(line)
    write([answer.text])
    return _sign_off(answer, settings)


def _sign_off(answer: Answer, settings: Settings) -> int:
    author = answer.tier != "user" and wording.author(answer.tier, answer.grade)
    if author or answer.usage_by_role:
        say(f"{f'Answered {author} · ' if author else ''}{wording.usage(answer.usage)}")
    if len(answer.usage_by_role) > 1:
        for line in wording.usage_by_role(answer.usage_by_role):
            say(f"  {line}")
    return NO_ANSWER if settings.strict and not answer.confirmed else ANSWERED


def _grounds(answer: Answer) -> list[str]:
    said = filter(None, [answer.text, answer.explanation])
    return [*said, *map(wording.assumption, answer.assumptions)]


def _findings(answer: Answer) -> list[str]:
    readings = [wording.reading(*numbered) for numbered in enumerate(answer.readings, 1)]
    return [
        *map(wording.finding, answer.findings),
        *(["The candidates' readings:", *readings] if readings else []),
        *wording.checks(answer.checks),
    ]


def _stream_rows(answer: Answer, workspace: Workspace, name: str) -> None:
    as_lines = STREAMED_FORMATS[name]
    if not answer.columns:
        write(as_lines(["answer"], [(answer.text,)]))
    elif not answer.truncated or answer.sql is None:
        write(as_lines(answer.columns, answer.rows))
    else:
        with workspace.stream(answer.sql) as rows:
            write(as_lines(rows.columns, rows))


def _print_report(answer: Answer, remarks: list[str], name: str, with_code: bool) -> None:
    listings = _listings(answer) if with_code else []
    rows = ""
    if name == "markdown":
        if answer.columns:
            rows = "\n".join(formats.markdown_lines(answer.columns, answer.rows))
        parts = [rows, *remarks, *(f"```{language}\n{code}\n```" for language, code in listings)]
    else:
        if answer.columns:
            result = Result(answer.columns, answer.rows, answer.truncated)
            rows = "\n".join([*plain_grid(result), wording.row_count(result)])
        parts = [rows, "\n".join(remarks), *(code for _, code in listings)]
    write([printable("\n\n".join(filter(None, parts)))])


def _listings(answer: Answer) -> list[tuple[str, str]]:
    """With Python go those of its queries that read a view, which the code only names."""
    if answer.code is None:
        return [("sql", answer.sql)] if answer.sql else []
    hidden = [sql for sql in answer.queries if sql.startswith("WITH") and sql not in answer.code]
    return [("python", answer.code), *(("sql", sql) for sql in hidden)]


def write(lines: Iterable[str]) -> None:
    """Piped values stay as they are, in UTF-8. A terminal is shielded from their escapes."""
    if sys.stdout.isatty():
        lines = map(printable, lines)
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding="utf-8", errors="backslashreplace", newline="", write_through=False
        )
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
