"""Write answers as a page of HTML, or as a workbook. The template escapes every text."""

import re
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from meadow_agents.state.answer import Answer
from meadow_data import MeadowError
from meadow_data.common import Period, plural, printable
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.report.sections import section_of
from meadow_tui.render.target import WORKBOOK, writing


def write_report(
    answers: Sequence[tuple[str, Answer]],
    title: str,
    source: str,
    path: Path,
    overwrite: bool,
    day: date | None = None,
) -> str:
    """Write the answers to an HTML file or a workbook, and return what to tell the user.

    Each answer is paired with the question that heads its section, which may be empty.
    """
    if not answers:
        raise MeadowError("A report needs at least one question that was answered.")
    if path.suffix.lower() == WORKBOOK:
        from meadow_tui.render.report.workbook import write_workbook

        return write_workbook(answers, title, source, path, overwrite)
    documents = [AnswerDocument.of(answer, question) for question, answer in answers]
    sections = [section_of(document, number) for number, document in enumerate(documents, 1)]
    if len(sections) == 1:
        title = title or sections[0].heading
        sections = [sections[0]._replace(heading="")]
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(
        title=title or f"Findings from {source}",
        source=source,
        day=Period.containing(day or date.today(), "day").name,
        sections=sections,
    )
    with writing(path, overwrite) as draft:
        draft.write_text(printable(re.sub(r"\r\n?", "\n", page)), encoding="utf-8")
    return f"Wrote a report of {plural(len(answers), 'question')} to {path}."
