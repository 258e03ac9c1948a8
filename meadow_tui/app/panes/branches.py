"""The Branches pane: who wrote each query, what was checked, and any repairs.

A branch is a side chat that repairs or improves a reply. The pane opens when there is one.
"""

import re
from collections.abc import Iterator, Sequence

from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.events import Resize
from textual.widgets import Collapsible, Static

from meadow_agents.llm.model import Usage
from meadow_agents.state.messages import QUERY_FAILED, Reply
from meadow_agents.state.state import Chat, Exchange
from meadow_data.checks import Check
from meadow_data.common import plural, preview, spaced_out
from meadow_tui.app import look
from meadow_tui.app.panes.layout import SpaceRequest, request_space
from meadow_tui.app.scene import Scene
from meadow_tui.render import wording

_FENCE_LINE = re.compile(r"^```\w*$\n?", re.MULTILINE)
_EMPTY = "The workings show here: who wrote each query, what was checked, and any repair."


class _Workings(VerticalGroup):
    """The pane's content. It requests space again whenever its size changes."""

    def on_resize(self, event: Resize) -> None:
        if isinstance(self.parent, BranchesPane):
            self.parent.request_space()


class BranchesPane(VerticalScroll):
    def __init__(self) -> None:
        super().__init__(id="branches", classes="pane side")
        self._folds: list[Collapsible] = []
        self._branches: list[Chat] = []
        self._account = Static(id="account")
        self._workings = _Workings(self._account)
        self._headline = ""
        self._is_urgent = False

    def compose(self) -> ComposeResult:
        yield self._workings

    def show(self, scene: Scene) -> None:
        """Update the pane with the branches and checks of the selected or latest question."""
        exchange, chats = scene.in_focus or (None, [])
        branches = [chat for chat in chats if chat.kind == "branch"]
        account = look.lines(*_account(exchange, chats, scene.is_replay)) if exchange else None
        look.update(self._account, account or look.text(_EMPTY, look.MUTED))
        reply = scene.step[1].reply if scene.step else None
        author = _author(reply, scene.is_replay) if reply else ""
        checks = plural(len(reply.checks), "check") if reply and reply.checks else ""
        self._headline = " · ".join(filter(None, [author, checks]))
        self._is_urgent = bool(branches) and (scene.busy or scene.state.need == "failure")
        if branches != self._branches:
            unchanged = 0
            comparable = min(len(branches), len(self._branches))
            while unchanged < comparable and branches[unchanged] == self._branches[unchanged]:
                unchanged += 1
            self._branches = branches
            self._workings.remove_children(self._folds[unchanged:])
            self._folds[unchanged:] = map(_fold, branches[unchanged:])
            self._workings.mount_all(self._folds[unchanged:], before=self._account)
        self.request_space()

    def request_space(self) -> None:
        """Tell the layout how much space the pane needs."""
        lines = max(self._workings.outer_size.height, len(self._folds), 1)
        headline = look.text(self._headline, look.MUTED)
        request_space(self, SpaceRequest(lines, 0, self._is_urgent, headline, bool(self._branches)))


def _author(reply: Reply, is_replay: bool) -> str:
    is_replayed = is_replay and reply.tier != "user"
    return "replayed" if is_replayed else wording.author(reply.tier, reply.assessment.grade)


def _account(exchange: Exchange, chats: list[Chat], is_replay: bool) -> Iterator[Content]:
    """Yield each step's author and checks, and then the model usage by role."""
    for chat in chats:
        if chat.kind != "branch" and (reply := chat.reply) and len(reply.plan) != 1:
            labels = [
                f"Step {chat.label}" if chat.label else "",
                chat.handler,
                _author(reply, is_replay),
            ]
            yield look.text(" · ".join(filter(None, labels)))
            yield from _checks(reply.checks)
    if exchange.usage != Usage():
        yield look.text("\n".join(wording.usage_by_role(exchange.usage_by_role)), look.MUTED)


def _checks(checks: Sequence[Check]) -> Iterator[Content]:
    """Yield a line that counts the checks which passed, and one that names any others."""
    if passed := sum(check.status == "passed" for check in checks):
        yield look.text("✓", look.GOOD) + look.text(
            f" {plural(passed, 'check')} passed", look.MUTED
        )
    for status in dict.fromkeys(check.status for check in checks if check.status != "passed"):
        rules = ", ".join(spaced_out(check.rule) for check in checks if check.status == status)
        mark = ("!", look.WARN) if status == "found" else look.PENDING
        yield look.text(*mark) + look.text(f" {status}: {rules}", look.MUTED)


def _fold(branch: Chat) -> Collapsible:
    """Return a collapsible section with the branch's messages.

    It is closed if the branch is done.
    """
    parts = [look.text(f"Step {branch.label}", look.MUTED)] if branch.label else []
    if branch.disputed_sql:
        parts.append(look.sql(branch.disputed_sql))
    for message in branch.messages:
        colour = look.ACCENT if message.kind == "reply" else look.WARN
        words = _FENCE_LINE.sub("", message.text).replace("\n\n", "\n").strip()
        parts.append(look.text(f"{message.sender}: ", colour) + look.text(words))
    if branch.phase == "done" and branch.reply and (grade := branch.reply.assessment.grade):
        parts.append(
            look.text("review: ", look.GOOD) + look.text(f"{grade.score}/10. {grade.critique}")
        )
    fold = Collapsible(Static(look.lines(*parts)), collapsed=branch.phase == "done")
    fold.title = _headline(branch)  # type: ignore[assignment]  # A str would be markup.
    return fold


def _headline(branch: Chat) -> Content:
    """Return one line that gives the branch's outcome and the problem that opened it."""
    glyph, colour = look.mark(branch)
    objection = branch.messages[0]
    is_an_error = objection.code == QUERY_FAILED and branch.purpose != "takeover"
    words = objection.detail if is_an_error else objection.headline
    problem = " ".join(words.split())
    kept_same_sql = (
        branch.reply is not None
        and branch.reply.sql is not None
        and branch.disputed_sql == branch.reply.sql
        and not branch.reply.code
    )
    outcome_by_phase = {"done": "settled" if kept_same_sql else "fixed", "failed": "not fixed"}
    if branch.purpose == "rethink":
        outcome_by_phase = {"done": "improved", "failed": "not improved"}
    elif branch.purpose == "takeover":
        outcome_by_phase = {
            branch.phase: "the larger model takes over",
            "done": "the larger model took over",
            "failed": "the larger model did no better",
        }
    words = f" {outcome_by_phase.get(branch.phase, branch.supervisor)}: {preview(problem, 200)}"
    return look.text(glyph, colour) + look.text(words, look.MUTED)
