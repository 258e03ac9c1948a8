"""Render an answer as plain text or Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from meadow_data import Result
from meadow_data.common import printable
from meadow_tui.render import formats, wording
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.grid import number_format, plain_grid

_ROWS_OF_EVIDENCE = 12


def answer_text(document: AnswerDocument, is_markdown: bool, with_grounds: bool) -> str:
    """Return the answer as text: its sentence, rows, remarks and code.

    Without `with_grounds`, leave out the sentence, the assumptions and the code.
    """
    remarks = remark_lines(document, with_grounds)
    listings = document.listings if with_grounds and not document.is_explanation else ()
    if document.is_explanation:
        parts = [*_explanation(document, is_markdown)]
    else:
        shows_sentence = with_grounds and document.sentence not in (
            document.printed,
            document.description,
        )
        parts = [_text(document.sentence, is_markdown) if shows_sentence else ""]
        parts.append(_table(document.result, is_markdown) if document.result else "")
    if is_markdown:
        parts += [
            *remarks,
            *(f"```{listing.language}\n{listing.code}\n```" for listing in listings),
        ]
    else:
        parts += ["\n".join(remarks), *(listing.code for listing in listings)]
    return printable("\n\n".join(filter(None, parts)))


def remark_lines(document: AnswerDocument, with_grounds: bool) -> list[str]:
    """List what goes beside the rows: description, assumptions, findings, readings and mark."""
    lines: list[str] = []
    if with_grounds and not document.is_explanation:
        lines += filter(None, [document.printed, document.description])
    if with_grounds:
        lines += map(wording.assumption, document.assumptions)
    lines += map(wording.finding, document.findings)
    if document.readings:
        lines.append("The candidates' readings:")
        lines += (wording.reading(*numbered) for numbered in enumerate(document.readings, 1))
    if document.mark:
        lines.append(str(document.mark))
    return lines


def _explanation(document: AnswerDocument, is_markdown: bool) -> Iterator[str]:
    """Yield an explanation's paragraphs. Each view's table follows the points that cite it."""
    yield _text(document.sentence, is_markdown)
    for exhibit in document.exhibits:
        yield _text(" ".join(point.text for point in exhibit.points), is_markdown)
        if exhibit.points and exhibit.result:
            cited = [row for row, _ in document.cited_cells(exhibit.view)]
            is_the_answer = (
                document.result is not None and exhibit.result.rows is document.result.rows
            )
            count = (
                len(exhibit.result.rows)
                if is_the_answer
                else max([_ROWS_OF_EVIDENCE - 1, *cited]) + 1
            )
            # Of a long history, the latest periods say most.
            is_history = exhibit.chart == "line" and not (cited or exhibit.result.omitted)
            rows = exhibit.result.rows[-count:] if is_history else exhibit.result.rows[:count]
            omitted = exhibit.result.count - len(rows)
            part = replace(exhibit.result, rows=rows, omitted=omitted)
            yield _table(part, is_markdown, "last" if is_history else "first")
    for title, items in document.reservations.items():
        yield "\n".join([f"{title}:", *(f"- {_text(point.text, is_markdown)}" for point in items)])


def _text(words: str, is_markdown: bool) -> str:
    return formats.markdown_text(words) if is_markdown else words


def _table(result: Result, is_markdown: bool, end: str = "first") -> str:
    count = wording.row_count(result, end=end)
    if not is_markdown:
        return "\n".join([*plain_grid(result, 160), count])
    footer = ["", f"{count.capitalize()}."] if result.omitted else []
    writers = [number_format(result, index) for index in range(len(result.columns))]
    return "\n".join([*formats.markdown_lines(result.columns, result.rows, writers), *footer])
