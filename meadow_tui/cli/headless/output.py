"""Printing an answer: results to stdout, everything else to stderr."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from meadow_agents.state.answer import Answer
from meadow_data import MeadowError, Result, Workspace
from meadow_data.support.display import printable
from meadow_tui.console import ANSWERED, NO_ANSWER, WRONG_USAGE, say, write
from meadow_tui.render import formats, wording
from meadow_tui.render.export.rows import ENDINGS, Export
from meadow_tui.render.export.target import command_target
from meadow_tui.render.grid import plain_grid
from meadow_tui.setup.settings import Settings

STREAMED_FORMATS = {"csv": formats.csv_lines, "jsonl": formats.jsonl_lines}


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
    export: Export | None = None,
) -> int:
    """Print the answer, and return the exit status. With `export`, its rows go there too."""
    if export and answer.status == "ok":
        say(_exported(answer, workspace, export))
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
            with _all_rows(answer, workspace) as (columns, rows):
                write(STREAMED_FORMATS[settings.format](columns, rows))
        for line in remarks:
            say(line)
    else:
        if answer.chart and settings.format == "table":
            write([_chart(answer, workspace), ""])
        if settings.format != "json":
            _print_report(answer, remarks, settings.format, with_grounds)
        if answer.truncated and export:
            say(f"Only the first {len(answer.rows)} rows are shown here. The file has them all.")
        elif answer.truncated:
            say(
                f"Only the first {len(answer.rows)} rows are shown. "
                "Raise --max-rows, or get them all with --format csv."
            )
    return _sign_off(answer, settings)


def _exported(answer: Answer, workspace: Workspace, export: Export) -> str:
    # The rows at hand have lost their types, which Parquet keeps.
    wants_types = export.path.suffix.lower() == ".parquet" and not answer.code
    if answer.sql and answer.columns and (answer.truncated or wants_types):
        return export.write_query(workspace, answer.sql)
    with _all_rows(answer, workspace) as (columns, rows):
        return export.write(columns, rows)


def export_for(settings: Settings, workspace: Workspace) -> Export | None:
    """Checked before any work is done."""
    if settings.output is None:
        return None
    path = command_target(settings.output, ENDINGS, workspace.source, settings.force)
    return Export(path, settings.force, settings.for_spreadsheet)


def deliver_solution(
    answer: Answer, workspace: Workspace, settings: Settings, export: Export | None = None
) -> int:
    """By default stdout is what the code printed and no more, for scripts to read."""
    if answer.status != "ok" or settings.format != "table" or export:
        return deliver(answer, workspace, settings, export=export)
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
    said = filter(None, [answer.text, answer.explanation])
    return [*said, *map(wording.assumption, answer.assumptions)]


def _findings(answer: Answer) -> list[str]:
    readings = [wording.reading(*numbered) for numbered in enumerate(answer.readings, 1)]
    return [
        *map(wording.finding, answer.findings),
        *(["The candidates' readings:", *readings] if readings else []),
        *wording.checks(answer.checks, answer.findings),
    ]


@contextmanager
def _all_rows(answer: Answer, workspace: Workspace) -> Iterator[tuple[list[str], formats.Rows]]:
    if not answer.columns:
        yield ["answer"], [(answer.text,)]
    elif not answer.truncated or answer.sql is None:
        yield answer.columns, answer.rows
    else:
        with workspace.stream(answer.sql) as rows:
            yield rows.columns, rows


def _chart(answer: Answer, workspace: Workspace) -> str:
    from meadow_tui.render.charts.choose import ROWS_CHARTED, chart_of
    from meadow_tui.render.charts.draw import draw

    result = Result(answer.columns, answer.rows, answer.truncated)
    if answer.truncated and answer.sql:
        result = workspace.run(answer.sql, max_rows=ROWS_CHARTED)
    try:
        drawn = draw(
            chart_of(result, answer.chart), min(shutil.get_terminal_size().columns, 100), 22
        )
    except MeadowError as error:
        return str(error)
    return "\n".join(map(str.rstrip, drawn.plain.splitlines()))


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
