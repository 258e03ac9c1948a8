"""A reply as an analyst reads it: the finding, the chart or table, the verdict, the SQL."""

import re
from collections.abc import Iterator, Mapping

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from meadow_agents.state.messages import Reply
from meadow_data import Finding
from meadow_data.prose.model import Conclusion, Prose
from meadow_data.sql.marks import marked_dialect
from meadow_tui.app import look
from meadow_tui.app.panes.transcript import Replied
from meadow_tui.app.widgets.answer_parts import CodeFold, ResultGrid, Statement, markdown
from meadow_tui.app.widgets.chart import ChartView
from meadow_tui.render import wording
from meadow_tui.render.charts.choose import telling_chart
from meadow_tui.render.sql_layout import formatted

_MOST_ROWS_CHARTED_UNASKED = 400
_AGENT_OF_A_STEP = re.compile(r"(?m)^(\d+\.) (?:\[\w+\]|\w+:) ")


def reply_widgets(entry: Replied, dialect: str, has_room_for_charts: bool) -> Iterator[Widget]:
    reply, found = entry.reply, entry.reply.conclusion
    if reply.plan:
        yield Static(
            look.text(_AGENT_OF_A_STEP.sub(r"\1 ", wording.instruction(reply.shown))),
            classes="part",
        )
    elif found and (reply.result or reply.code or found.views or found.sections):
        yield Statement(found.answer, entry.evidence, "part finding")
    elif not (reply.result or reply.code):
        yield markdown(found.answer.text if found else reply.shown)
    if reply.output.strip() not in ("", found and found.answer.text):
        yield Static(look.text(reply.output), classes="part")
    if found and found.sections:
        yield from _argument(found, entry.evidence, has_room_for_charts)
    elif reply.result and not _is_said_in_full(reply):
        yield _exhibit(reply, has_room_for_charts and entry.is_answer)
    if remarks := [*_remarks(reply)]:
        yield Static(look.lines(*remarks), classes="part verdict")
    if reply.readings:
        yield Static(_readings(reply), classes="part")
    if code := reply.code:
        yield CodeFold("Python", reply.summary, lambda: look.python(code))
    elif sql := reply.standalone_sql if entry.is_answer else reply.sql:
        own = marked_dialect(sql) or dialect
        yield CodeFold("SQL", reply.summary, lambda: look.sql(formatted(sql, own)))


def _is_said_in_full(reply: Reply) -> bool:
    rows, found = reply.result.rows if reply.result else [], reply.conclusion
    cited = {citation.column for citation in found.answer.citations} if found else set()
    return len(rows) == 1 and len(cited) == len(rows[0]) and not reply.chart


def _argument(
    found: Conclusion, evidence: Mapping[str, Reply], has_room_for_charts: bool
) -> Iterator[Widget]:
    for view, points in found.evidence_by_view.items():
        spaced = [part for point in points for part in (" ", point)][1:]
        yield Statement(Prose.of(*spaced), evidence, "part")
        if view in evidence and evidence[view].result:
            yield _exhibit(evidence[view], has_room_for_charts)
    for title, items in found.reservations.items():
        yield Static(look.text(title, "bold"), classes="part")
        yield from (Statement(Prose.of("• ", item), evidence) for item in items)


def _exhibit(reply: Reply, charts_unasked: bool) -> Widget:
    result = reply.result
    assert result is not None
    is_whole = not (result.truncated or result.omitted)
    is_small = is_whole and len(result.rows) <= _MOST_ROWS_CHARTED_UNASKED
    is_wanted = (reply.chart and not (result.saved and result.omitted)) or (
        charts_unasked and is_small
    )
    chart = telling_chart(result, reply.chart) if is_wanted else None
    return ChartView(chart) if chart else ResultGrid(result)


def _remarks(reply: Reply) -> Iterator[Content]:
    if reply.checks:
        glyph, _, words = wording.verdict(reply.checks, reply.findings).partition(" ")
        colour = {"✓": look.GOOD, "!": look.WARN, "?": look.WARN}.get(glyph, look.MUTED)
        against = " against the data" if glyph in "✓○" else ""
        recalled = " · an answer that you approved before" if reply.tier == "memory" else ""
        yield look.text(f"{glyph} {words}", colour) + look.text(against + recalled, look.MUTED)
    elif reply.is_explanation and not reply.cautions:
        yield look.text("✓ Each figure has a source", look.GOOD)
    for found in reply.cautions:
        said = wording.finding(found, _how_to_fix(found, reply))
        yield look.text(said.partition(": ")[2] if reply.checks else said, look.WARN)
    yield from (look.text(wording.assumption(item), look.MUTED) for item in reply.assumptions)
    for found in (note for note in reply.notes if not note.blocks_confirmation):
        yield look.text(wording.finding(found, _how_to_fix(found, reply)), look.MUTED)


def _how_to_fix(found: Finding, reply: Reply) -> str:
    return "/fix runs that." if found is reply.fixable else "Fix the first one to see it."


def _readings(reply: Reply) -> Content:
    lines = [
        look.text("That can be read in more than one way. Type a number to choose.", look.ACCENT)
    ]
    for number, reading in enumerate(reply.readings, 1):
        mark = ("● ", look.ACCENT) if reading.reply.has_code_of(reply) else ("○ ", look.MUTED)
        lines.append(look.text(*mark) + look.text(wording.reading(number, reading)))
    return look.lines(*lines)
