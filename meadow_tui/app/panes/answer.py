"""Build the widgets that show a reply: its conclusion, chart or table, checks and code."""

import re
from collections.abc import Iterator, Mapping

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from meadow_agents.state.messages import Reply
from meadow_data import Finding
from meadow_data.checks import FILE_WANTED
from meadow_data.sql import marked_dialect
from meadow_data.summaries import Prose
from meadow_tui.app import look
from meadow_tui.app.advice import for_the_app
from meadow_tui.app.panes.transcript import Replied
from meadow_tui.app.widgets.answer_parts import CodeFold, ResultGrid, Statement, markdown
from meadow_tui.app.widgets.chart import ChartView
from meadow_tui.render import wording
from meadow_tui.render.document import AnswerDocument, CheckMark, Exhibit, Listing
from meadow_tui.render.sql_layout import formatted

_MAX_ROWS_FOR_AUTO_CHART = 400
_STEP_AGENT_TAG = re.compile(r"(?m)^(\d+\.) (?:\[\w+\]|\w+:) ")
_COLOURS = {
    CheckMark.CHECKED: look.GOOD,
    CheckMark.PARTLY_CHECKED: look.MUTED,
    CheckMark.UNSURE: look.WARN,
    CheckMark.WARNING: look.WARN,
}


def reply_widgets(entry: Replied, dialect: str, has_room_for_charts: bool) -> Iterator[Widget]:
    """Yield the widgets that show one reply in the chat, from top to bottom."""
    document = AnswerDocument.of_step(entry.reply, entry.evidence, is_standalone=entry.is_answer)
    document = document.after_telling(entry.told, "Type /notes to confirm or correct it.")
    yield from _opening_widgets(document, entry)
    if document.further_printed:
        yield Static(look.text(document.printed), classes="part")
    if document.is_explanation:
        yield from _evidence_widgets(document, entry.evidence, has_room_for_charts)
    elif not _sentence_covers_result(document):
        yield from _chart_or_grid(document.exhibits[0], has_room_for_charts and entry.is_answer)
    if remarks := [*_check_lines(document)]:
        yield Static(look.lines(*remarks), classes="part verdict")
    if document.readings:
        yield Static(_readings(entry.reply), classes="part")
    if document.listings:
        yield _code_fold(document.listings[0], dialect)


def _opening_widgets(document: AnswerDocument, entry: Replied) -> Iterator[Widget]:
    """Yield the plan, or the sentence, or the reply's words where it has no figures."""
    conclusion = document.conclusion
    has_figures = bool(document.result or entry.reply.code)
    if entry.reply.plan:
        steps = _STEP_AGENT_TAG.sub(r"\1 ", wording.instruction(document.description))
        yield Static(look.text(steps), classes="part")
    elif conclusion and (has_figures or conclusion.views or document.is_explanation):
        yield Statement(conclusion.answer, entry.evidence, "part finding")
    elif not has_figures:
        yield markdown(document.sentence if conclusion else document.description)


def _sentence_covers_result(document: AnswerDocument) -> bool:
    """Return whether the result is one row whose every cell the sentence quotes."""
    rows = document.result.rows if document.result else []
    citations = document.conclusion.answer.citations if document.conclusion else ()
    cited = {citation.column for citation in citations}
    return len(rows) == 1 and len(cited) == len(rows[0]) and not document.exhibits[0].chart


def _evidence_widgets(
    document: AnswerDocument, evidence: Mapping[str, Reply], has_room_for_charts: bool
) -> Iterator[Widget]:
    """Yield an explanation's points with their charts or tables, and then its caveats."""
    for exhibit in document.exhibits:
        if exhibit.points:
            # Put a space between each point and the next.
            spaced = [part for point in exhibit.points for part in (" ", point)][1:]
            yield Statement(Prose.of(*spaced), evidence, "part")
            yield from _chart_or_grid(exhibit, has_room_for_charts)
    for title, items in document.reservations.items():
        yield Static(look.text(title, "bold"), classes="part")
        yield from (Statement(Prose.of("• ", item), evidence) for item in items)


def _chart_or_grid(exhibit: Exhibit, may_auto_chart: bool) -> Iterator[Widget]:
    result = exhibit.result
    if result is None:
        return
    is_complete = not (result.truncated or result.omitted)
    is_small = is_complete and len(result.rows) <= _MAX_ROWS_FOR_AUTO_CHART
    is_wanted = exhibit.chart or (may_auto_chart and is_small)
    chart = exhibit.informative_chart() if is_wanted else None
    yield ChartView(chart) if chart else ResultGrid(result, exhibit.spoken_of)


def _code_fold(listing: Listing, dialect: str) -> CodeFold:
    if listing.language == "python":
        return CodeFold("Python", listing.description, lambda: look.python(listing.code))
    dialect = marked_dialect(listing.code) or dialect
    return CodeFold("SQL", listing.description, lambda: look.sql(formatted(listing.code, dialect)))


def _check_lines(document: AnswerDocument) -> Iterator[Content]:
    """Yield the verdict of the checks, and then the warnings, assumptions and notes."""
    mark = document.mark
    if mark:
        against = "" if document.cautions else " against the data"
        recalled = " · an answer that you approved before" if document.tier == "memory" else ""
        yield look.text(str(mark), _COLOURS[mark]) + look.text(against + recalled, look.MUTED)
    elif document.is_explanation and not document.cautions:
        yield look.text("✓ Each figure has a source", look.GOOD)
    # A verdict line already says that there is a warning, so the label is then left off.
    format_caution = wording.unlabelled_finding if mark else wording.finding
    for finding in document.cautions:
        yield look.text(
            for_the_app(format_caution(finding, _how_to_fix(finding, document))), look.WARN
        )
    for assumption in document.assumptions:
        yield look.text(wording.assumption(assumption), look.MUTED)
    for finding in document.notes:
        yield look.text(
            for_the_app(wording.finding(finding, _how_to_fix(finding, document))), look.MUTED
        )


def _how_to_fix(finding: Finding, document: AnswerDocument) -> str:
    if finding.rule == FILE_WANTED:
        return f"/export {finding.data[0]} writes it."
    first_fixable = next((other for other in document.findings if other.fix), None)
    return (
        "/fix runs that."
        if finding is first_fixable
        else "Correct the first warning, and this one's correction is offered next."
    )


def _readings(reply: Reply) -> Content:
    """Return a numbered list of the question's interpretations, with the current one marked."""
    lines = [
        look.text("That can be read in more than one way. Type a number to choose.", look.ACCENT)
    ]
    for number, reading in enumerate(reply.assessment.readings, 1):
        mark = ("● ", look.ACCENT) if reading.reply.has_same_code_as(reply) else ("○ ", look.MUTED)
        lines.append(look.text(*mark) + look.text(wording.reading(number, reading)))
    return look.lines(*lines)
