"""The Branches pane: executors and agents repairing replies."""

import re

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Collapsible, Static

from meadow_agents.state.state import Chat
from meadow_data.support.display import preview
from meadow_tui.app import look
from meadow_tui.app.scene import Scene

_FENCE_LINE = re.compile(r"^```\w*$\n?", re.MULTILINE)
_EMPTY = "Nothing needed repair. When an executor objects to a reply, the repair shows here."


def branch_headline(branch: Chat) -> Content:
    glyph, colour = look.mark(branch)
    problem = " ".join(branch.messages[0].headline.removeprefix("The query failed:").split())
    stood_by = (
        branch.reply is not None
        and branch.disputed_sql == branch.reply.sql
        and not branch.reply.code
    )
    outcome = {"done": "settled" if stood_by else "fixed", "failed": "not fixed"}
    if branch.purpose == "rethink":
        outcome = {"done": "improved", "failed": "still short"}
    elif branch.purpose == "takeover":
        outcome = {
            branch.phase: "Sage takes over",
            "done": "Sage took over",
            "failed": "Sage fell short",
        }
    words = f" {outcome.get(branch.phase, branch.supervisor)}: {preview(problem, 200)}"
    return look.text(glyph, colour) + look.text(words, look.MUTED)


class BranchesPane(VerticalScroll):
    def __init__(self) -> None:
        super().__init__(id="branches", classes="pane side")
        self._folds: list[Collapsible] = []
        self._branches: list[Chat] = []
        self._empty = Static(look.text(_EMPTY, look.MUTED))

    def compose(self) -> ComposeResult:
        yield self._empty

    def show(self, scene: Scene) -> None:
        chats = scene.in_focus[1] if scene.in_focus else []
        branches = [chat for chat in chats if chat.kind == "branch"]
        if branches == self._branches:
            return
        same = 0
        shared = min(len(branches), len(self._branches))
        while same < shared and branches[same] == self._branches[same]:
            same += 1
        self._branches = branches
        self._empty.display = not branches
        self.remove_children(self._folds[same:])
        self._folds[same:] = map(_fold, branches[same:])
        self.mount_all(self._folds[same:])


def _fold(branch: Chat) -> Collapsible:
    step = f"step {branch.label} · " if branch.label else ""
    parts = [look.text(f"{step}{branch.supervisor} ⇄ {branch.handler}", look.MUTED)]
    if branch.disputed_sql:
        parts.append(look.sql(branch.disputed_sql))
    for message in branch.messages:
        colour = look.ACCENT if message.kind == "reply" else look.WARN
        words = _FENCE_LINE.sub("", message.text).replace("\n\n", "\n").strip()
        parts.append(look.text(f"{message.sender}: ", colour) + look.text(words))
    if branch.phase == "done" and branch.reply and (grade := branch.reply.grade):
        parts.append(
            look.text("critic: ", look.GOOD) + look.text(f"{grade.score}/10. {grade.critique}")
        )
    fold = Collapsible(Static(look.lines(*parts)), collapsed=branch.phase == "done")
    fold.title = branch_headline(branch)  # type: ignore[assignment]  # A str would be markup.
    return fold
