"""The Chat pane: what supervisors and handlers have said, and the reply now streaming."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import assert_never

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Collapsible, Static

from meadow_agents.messages import Reply
from meadow_agents.progress import Counted, Notice, Progress, Streamed
from meadow_data import MeadowError, Result
from meadow_data.checks import Check
from meadow_tui import wording
from meadow_tui.app import look, transcript
from meadow_tui.app.branches_pane import branch_headline
from meadow_tui.app.chart import ChartView
from meadow_tui.app.scene import Scene
from meadow_tui.charts.choose import chart_of
from meadow_tui.grid import grid_lines

_STREAM_CHARS = 1_500


class ResultGrid(Widget):
    """The first rows of a result, in as many columns as fit."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self._result = result

    @property
    def _row_count(self) -> int:
        """Few enough that the headings stay in sight on a small screen."""
        return min(len(self._result.rows), 10 if self.app.size.height >= 32 else 5)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._row_count + 3

    def render(self) -> Content:
        head = replace(self._result, rows=self._result.rows[: self._row_count])
        lines = grid_lines(head, max_cell=32, max_width=self.size.width)
        count = wording.row_count(self._result, self._row_count) + ", as saved" * self._result.saved
        return Content("\n").join(
            [*(Content.assemble(*line) for line in lines), look.text(count, look.MUTED)]
        )


class ChatPane(VerticalScroll):
    def __init__(self) -> None:
        super().__init__(id="chat", classes="pane")
        self._shown: list[tuple[transcript.Entry, list[Widget]]] = []
        self._welcome = Static(look.text("Opening the database…", look.MUTED), id="welcome")
        self._live = Static(id="live")
        self._streamed = ""
        self._notice = ""

    def compose(self) -> ComposeResult:
        yield self._welcome
        yield self._live

    def welcome(self, content: Content) -> None:
        self._welcome.update(content)

    def hear(self, progress: Progress) -> None:
        if isinstance(progress, Notice):
            self._streamed, self._notice = "", progress.text
        elif isinstance(progress, Counted):
            self._streamed = wording.counted(progress)
        elif isinstance(progress, Streamed):
            self._streamed = (self._streamed + progress.text)[-_STREAM_CHARS:]

    def clear_stream(self) -> None:
        self._streamed = self._notice = ""

    def show(self, scene: Scene) -> None:
        self._welcome.display = not scene.state.exchanges
        self._show_entries(transcript.transcript(scene), scene.is_replay)
        chat = scene.state.active
        self._live.display = scene.busy and chat is not None and scene.chosen is None
        if chat and self._live.display:
            doing = "writing" if chat.phase == "replying" else "being checked"
            look.update(
                self._live,
                look.lines(
                    look.text(f"● {chat.handler} is {doing}…", look.ACCENT),
                    look.text(self._notice and f"! {self._notice}", look.WARN),
                    look.text(self._streamed.strip(), look.MUTED),
                ),
            )

    def _show_entries(self, entries: list[transcript.Entry], is_replay: bool) -> None:
        """Keep the widgets that still match: old ones leave at the top, new ones come below."""
        kept = 0
        stale = []
        shown, self._shown = self._shown, []
        for entry, widgets in shown:
            if kept < len(entries) and entries[kept] == entry:
                self._shown.append((entry, widgets))
                kept += 1
            else:
                stale += widgets
        fresh = [(entry, _widgets(entry, is_replay)) for entry in entries[kept:]]
        self._shown += fresh
        if stale:
            self.remove_children(stale)
        if fresh:
            self.mount_all([w for _, widgets in fresh for w in widgets], before=self._live)


def _widgets(entry: transcript.Entry, is_replay: bool) -> list[Widget]:
    match entry:
        case transcript.Said(text, to):
            lead = look.text(f"you → {to}  " if to else "› ", look.ACCENT)
            return [Static(lead + look.text(text, "" if to else "bold"), classes="said")]
        case transcript.StepBegan(label, agent, instruction):
            lead = look.text(f"Step {label} · {agent}  ", "bold")
            return [Static(lead + look.text(wording.instruction(instruction)), classes="step")]
        case transcript.Branched(branch):
            return [Static(branch_headline(branch), classes="one-line")]
        case transcript.Replied():
            return _reply_widgets(entry, is_replay)
        case transcript.Failed(error, sql):
            tried = [Static(look.sql(sql), classes="sql")] if sql else []
            return [*tried, Static(look.text(f"✗ {error}", look.BAD), classes="failed")]
        case transcript.Ended():
            return [Static(look.text("○ Ended. Approved steps keep their views.", look.MUTED))]
        case transcript.Remarked(text):
            return [Static(look.text(text, look.MUTED))]
        case _:
            assert_never(entry)


def _reply_widgets(entry: transcript.Replied, is_replay: bool) -> list[Widget]:
    reply = entry.reply
    views = ", ".join(view.name for view in reply.views) if reply.result else ""
    author = (
        ""
        if reply.plan or reply.tier in ("memory", "user")
        else wording.author(reply.tier, reply.grade)
    )
    author = "replayed" if is_replay and reply.tier != "user" else author
    heading = " · ".join(filter(None, [f"{entry.sender} → you", author, views and f"view {views}"]))
    words = wording.instruction(reply.shown) if reply.plan else reply.shown
    widgets: list[Widget] = [Static(look.text(heading, look.MUTED), classes="reply")]
    if reply.code:
        widgets.append(Static(look.python(reply.code), classes="sql"))
    elif sql := reply.standalone_sql if entry.is_answer else reply.sql:
        widgets.append(Static(look.sql(sql), classes="sql"))
    widgets.append(Static(look.text(words)))
    if reply.output:
        widgets.append(Static(look.text(reply.output, "bold"), classes="output"))
    if reply.result:
        widgets.append(_chart(reply.result, reply.chart) or ResultGrid(reply.result))
    remarks = [look.text(wording.assumption(item), look.MUTED) for item in reply.assumptions]
    remarks += [
        look.text(wording.finding(found), look.WARN if found.severity == "warning" else look.MUTED)
        for found in reply.findings
    ]
    if remarks:
        widgets.append(Static(look.lines(*remarks)))
    if reply.readings:
        widgets.append(Static(_readings(reply), classes="readings"))
    return [*widgets, _checks(reply.checks)] if reply.checks else widgets


def _chart(result: Result, kind: str) -> Widget | None:
    with suppress(MeadowError):
        return ChartView(chart_of(result, kind)) if kind else None
    return None


def _readings(reply: Reply) -> Content:
    lines = [look.text("The candidates disagree. Type a number to take that reading.", look.ACCENT)]
    for number, reading in enumerate(reply.readings, 1):
        mark = ("● ", look.ACCENT) if reading.reply.has_code_of(reply) else ("○ ", look.MUTED)
        lines.append(look.text(*mark) + look.text(wording.reading(number, reading)))
    return look.lines(*lines)


def _checks(checks: Sequence[Check]) -> Collapsible:
    marks = {"passed": ("✓", look.GOOD), "found": ("!", look.WARN)}
    lines = (
        look.text(*marks.get(status, look.PENDING)) + f" {rule.replace('_', ' ')}: {status}"
        for rule, status in checks
    )
    passed = sum(check.status == "passed" for check in checks)
    title = f"{passed} of {wording.plural(len(checks), 'check')} passed"
    return Collapsible(Static(look.lines(*lines)), title=title)
