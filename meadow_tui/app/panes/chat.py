"""The Chat pane: what supervisors and handlers have said, and the reply now streaming."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import assert_never

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.events import MouseScrollUp
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Collapsible, Static

from meadow_agents.llm.progress import Progress
from meadow_agents.state.messages import Reply
from meadow_data import Finding, MeadowError, Result
from meadow_data.checks.finding import Check
from meadow_data.support.display import plural
from meadow_tui.app import look
from meadow_tui.app.panes import transcript
from meadow_tui.app.panes.branches import branch_headline
from meadow_tui.app.scene import Scene
from meadow_tui.app.widgets.chart import ChartView
from meadow_tui.app.widgets.live_reply import LiveReply
from meadow_tui.render import wording
from meadow_tui.render.charts.choose import chart_of
from meadow_tui.render.grid import grid_lines

# Every widget in the chat is laid out again at each key press.
_QUESTIONS_AT_A_TIME = 3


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
        count = wording.row_count(self._result, self._row_count) + (
            ", as saved" if self._result.saved else ""
        )
        return Content("\n").join(
            [*(Content.assemble(*line) for line in lines), look.text(count, look.MUTED)]
        )


class ChatPane(VerticalScroll):
    def __init__(self) -> None:
        super().__init__(id="chat", classes="pane")
        self._shown: list[tuple[transcript.Entry, list[Widget]]] = []
        self._welcome = Static(look.text("Opening the database…", look.MUTED), id="welcome")
        self._earlier = Static(look.text("↑ Scroll up for earlier questions", look.MUTED))
        self._scene = Scene()
        self._questions = _QUESTIONS_AT_A_TIME
        self._live = LiveReply(id="live")

    def compose(self) -> ComposeResult:
        yield self._welcome
        yield self._earlier
        yield self._live

    def welcome(self, content: Content) -> None:
        self._welcome.update(content)

    def show_progress(self, progress: Progress) -> None:
        self._live.show_progress(progress)

    def clear_stream(self) -> None:
        self._live.clear()

    def show(self, scene: Scene) -> None:
        if len(scene.state.exchanges) != len(self._scene.state.exchanges):
            self._questions = _QUESTIONS_AT_A_TIME
        self._scene = scene
        self._welcome.display = not scene.state.exchanges
        self._earlier.display = self._has_earlier
        self._show_entries(transcript.transcript(scene, self._questions), scene.is_replay)
        self._live.show(scene.state.active if scene.busy and scene.chosen is None else None)

    @property
    def _has_earlier(self) -> bool:
        return self._scene.chosen is None and len(self._scene.state.exchanges) > self._questions

    def _on_mouse_scroll_up(self, event: MouseScrollUp) -> None:
        self._reach_back()

    def action_scroll_up(self) -> None:
        self._reach_back()
        super().action_scroll_up()

    def action_page_up(self) -> None:
        self._reach_back()
        self.scroll_page_up(animate=False)

    def _reach_back(self) -> None:
        """At the top, more questions are put in above, and what is in sight stays there."""
        if self.scroll_y > 0 or not self._has_earlier:
            return
        self._questions += _QUESTIONS_AT_A_TIME
        entries = transcript.transcript(self._scene, self._questions)
        earlier = entries[: len(entries) - len(self._shown)]
        fresh = [(entry, _widgets(entry, self._scene.is_replay)) for entry in earlier]
        first, self._shown = self._shown[0][1][0], fresh + self._shown
        self._earlier.display = self._has_earlier
        self.release_anchor()
        self.mount_all([widget for _, widgets in fresh for widget in widgets], before=first)
        self.call_after_refresh(
            lambda: self.scroll_to(y=first.virtual_region.y - self.size.height // 2, animate=False)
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
        case transcript.Checking(result):
            return [ResultGrid(result), Static(look.text("○ Not checked yet", look.MUTED))]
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
        look.text(
            wording.finding(found, _how_to_fix(found, reply)),
            look.WARN if found.severity == "warning" else look.MUTED,
        )
        for found in reply.findings
    ]
    if remarks:
        widgets.append(Static(look.lines(*remarks)))
    if reply.readings:
        widgets.append(Static(_readings(reply), classes="readings"))
    return [*widgets, _checks(reply.checks, reply.findings)] if reply.checks else widgets


def _how_to_fix(found: Finding, reply: Reply) -> str:
    return "/fix runs that." if found is reply.fixable else "Fix the first one to see it."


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


def _checks(checks: Sequence[Check], findings: Sequence[Finding]) -> Collapsible:
    marks = {"passed": ("✓", look.GOOD), "found": ("!", look.WARN)}
    lines = (
        look.text(*marks.get(status, look.PENDING)) + f" {rule.replace('_', ' ')}: {status}"
        for rule, status in checks
    )
    passed = sum(check.status == "passed" for check in checks)
    count = f"{passed} of {plural(len(checks), 'check')} found nothing"
    title = f"{wording.verdict(checks, findings)} · {count}"
    return Collapsible(Static(look.lines(*lines)), title=title)
