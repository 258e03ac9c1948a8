"""The Plan pane: each question with its steps, as a tree."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from textual import on
from textual.content import Content
from textual.events import Blur, Focus
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from meadow_agents.state.state import Chat, Exchange
from meadow_data.common import plural
from meadow_tui.app import look
from meadow_tui.app.panes.layout import SpaceRequest, request_space
from meadow_tui.app.scene import ChatPosition, Scene, is_only_step
from meadow_tui.render import wording

_MAX_LINES_PER_NODE = 2


class Node(NamedTuple):
    """One entry of the tree: a question or a step."""

    place: ChatPosition | None
    """None for a step that has not begun."""
    mark: tuple[str, str]
    """The status glyph and its colour."""
    text: str
    guide: str = ""
    """Tree lines to its left, ending in ├ or └."""


class PlanPane(OptionList):
    @dataclass
    class Chosen(Message):
        """The user has selected a question or a step."""

        place: ChatPosition

    def __init__(self) -> None:
        super().__init__(id="plan", classes="pane side")
        self._plan_nodes: list[Node] = []
        self._scene = Scene()

    def show(self, scene: Scene) -> None:
        """Update the tree, and highlight the latest step unless the user has selected one."""
        self._scene = scene
        # List every question only while the pane is in use. Drawing them all slows each answer.
        first = 0 if self.has_focus or scene.chosen else -1
        recent = list(enumerate(scene.state.exchanges))[first:]
        nodes = [node for index, exchange in recent for node in _question_nodes(index, exchange)]
        if nodes != self._plan_nodes or not self.option_count:
            self._plan_nodes = nodes
            self._draw()
        self._request_space()
        if scene.chosen is None:
            begun = [index for index, node in enumerate(nodes) if node.place]
            with self.prevent(OptionList.OptionHighlighted):
                self.highlighted = begun[-1] if begun else None

    def _request_space(self) -> None:
        state = self._scene.state
        steps = len(state.current.chats[0].plan) if state.exchanges else 0
        is_under_way = steps > 1 and state.active is not None and state.need != "answer"
        counts = [plural(len(state.exchanges), "question")] if state.exchanges else []
        if steps > 1 and len(state.exchanges) == 1:
            counts.append(f"{steps} steps")
        headline = "" if is_under_way else ", ".join(counts)
        lines = sum(str(option.prompt).count("\n") + 1 for option in self.options)
        is_urgent = is_under_way or self._scene.chosen is not None
        request_space(self, SpaceRequest(lines, 0, is_urgent, look.text(headline, look.MUTED)))

    @on(Focus)
    @on(Blur)
    def _show_again(self) -> None:
        self.call_later(lambda: self.show(self._scene))

    def on_resize(self) -> None:
        self._draw()
        self._request_space()
        self.scroll_to_highlight()

    def _draw(self) -> None:
        highlighted = self.highlighted
        options = [
            Option(self._label(node), disabled=node.place is None) for node in self._plan_nodes
        ]
        hint = Option(look.text("Ask a question, and its steps show here.", look.MUTED), None, True)
        with self.prevent(OptionList.OptionHighlighted):
            self.set_options(options or [hint])
            self.highlighted = highlighted if options else None

    def _label(self, node: Node) -> Content:
        indent = node.guide.replace("├", "│").replace("└", " ") + "  "
        width = max((self.content_size.width or self.app.size.width) - len(indent) - 2, 12)
        words = look.text(node.text).plain
        first, *rest = textwrap.wrap(
            words, width, max_lines=_MAX_LINES_PER_NODE, placeholder="…"
        ) or [""]
        style = "" if node.guide else "bold"
        head = Content.assemble((node.guide, look.MUTED), node.mark, " ", (first, style))
        tail = [Content.assemble((indent, look.MUTED), (line, style)) for line in rest]
        return look.lines(head, *tail)

    @on(OptionList.OptionHighlighted)
    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionMessage) -> None:
        index = event.option_index
        if index < len(self._plan_nodes) and (place := self._plan_nodes[index].place):
            self.post_message(self.Chosen(place))


def _question_nodes(index: int, exchange: Exchange) -> Iterator[Node]:
    root = exchange.chats[0]
    yield Node(ChatPosition(index, 0), look.mark(root), exchange.question[:400])
    yield from _step_nodes(index, exchange, root, "")


def _step_nodes(index: int, exchange: Exchange, planner: Chat, guide: str) -> Iterator[Node]:
    for number, step in enumerate(planner.plan, 1):
        is_last = number == len(planner.plan)
        branch = guide + ("└" if is_last else "├")
        label = f"{planner.label}.{number}".lstrip(".")
        text = f"{label}. {wording.instruction(step.instruction)[:400]}"
        if number > len(planner.steps):
            is_stale = any(
                other.phase == "stale" and other.label == label for other in exchange.chats
            )
            yield Node(None, look.PENDING, ("out of date: " if is_stale else "") + text, branch)
            continue
        chat = exchange.chats[planner.steps[number - 1]]
        if is_only_step(exchange, chat):
            views = chat.reply.views if chat.reply else ()
            text = ", ".join(view.name for view in views) or "in one step"
        text = ("skipped: " if chat.phase == "skipped" else "") + text
        yield Node(ChatPosition(index, chat.id), look.mark(chat), text, branch)
        yield from _step_nodes(index, exchange, chat, guide + (" " if is_last else "│"))
