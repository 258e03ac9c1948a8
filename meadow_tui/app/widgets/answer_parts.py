"""The widgets of an answer: a sentence with linked figures, folded code, and a result table."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from textual.content import Content, Span
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Markdown, Static

from meadow_agents.state.messages import Reply
from meadow_data import Result
from meadow_data.common import preview
from meadow_data.summaries import UNSOURCED_MARK, Prose
from meadow_tui.app import look
from meadow_tui.render import wording
from meadow_tui.render.grid import grid_lines

_STAR_IN_A_WORD = re.compile(r"(`+).*?\1|(?<=[\w(])\*(?=[\w)])", re.DOTALL)


class Figure(NamedTuple):
    """A number in a sentence: its span in the text, and the result's cell that it comes from."""

    start: int
    end: int
    result: Result
    row: int
    column: int


class Statement(Static):
    """A sentence whose figures link to the cells that they come from."""

    @dataclass
    class Chosen(Message):
        """The user has highlighted a figure.

        With `is_entered`, the focus should move to its cell.
        """

        figure: Figure
        is_entered: bool

    def __init__(self, prose: Prose, evidence: Mapping[str, Reply], classes: str = "") -> None:
        self._sentence = prose.text
        self.figures: list[Figure] = []
        for cited in prose.citations:
            result = evidence[cited.view].result if cited.view in evidence else None
            if result:
                self.figures.append(Figure(cited.start, cited.end, result, cited.row, cited.column))
        super().__init__(self._styled_sentence(None), classes=classes)

    def mark(self, figure: Figure | None) -> None:
        """Highlight one figure, or none."""
        self.update(self._styled_sentence(figure), layout=False)

    def _styled_sentence(self, chosen: Figure | None) -> Content:
        pieces = []
        position = 0
        for number, figure in enumerate(self.figures):
            if figure.start >= position:
                words = look.text(
                    self._sentence[figure.start : figure.end], _style(figure is chosen)
                )
                pieces += [
                    look.text(self._sentence[position : figure.start]),
                    words.stylize(Style.from_meta({"figure": number})),
                ]
                position = figure.end
        sentence = Content("").join([*pieces, look.text(self._sentence[position:])])
        unsourced_marks = re.finditer(re.escape(UNSOURCED_MARK), sentence.plain)
        return sentence.add_spans([Span(*match.span(), look.WARN) for match in unsourced_marks])

    def on_click(self, event: Click) -> None:
        if (number := event.style.meta.get("figure")) is not None:
            self.post_message(self.Chosen(self.figures[number], is_entered=True))


def _style(is_chosen: bool) -> str:
    return f"bold {'reverse ' if is_chosen else ''}{look.FIGURE}"


class CodeFold(Static):
    """Code folded to one line. It is formatted and highlighted only when it is opened."""

    def __init__(self, language: str, about: str, code: Callable[[], Content]) -> None:
        super().__init__(classes="fold")
        self._language = language
        self._about = " ".join(about.split())
        self._code = code
        self.is_open = False
        self.unfold(False)

    def unfold(self, is_open: bool) -> None:
        """Open the fold, or close it if `is_open` is false."""
        self.is_open = is_open
        self.set_class(not is_open, "one-line")
        title = look.text(f"{'▾' if is_open else '▸'} {self._language}", look.ACCENT)
        description = f"  {preview(self._about, 400)}" if self._about else ""
        title += look.text(description, look.MUTED)
        self.update(look.lines(title, self._code() if is_open else None))

    def on_click(self, event: Click) -> None:
        if event.y == 0:
            self.unfold(not self.is_open)


class ResultGrid(Widget):
    """The first rows of a result, in as many columns as fit."""

    def __init__(self, result: Result, wanted: Sequence[int] = ()) -> None:
        """The `wanted` columns are shown even if others before them do not fit."""
        super().__init__()
        self.result = result
        self._wanted = wanted

    @property
    def _row_count(self) -> int:
        """How many rows to show: few enough that the headings stay visible on a small screen."""
        return min(len(self.result.rows), 10 if self.app.size.height >= 32 else 5)

    @property
    def _has_count(self) -> bool:
        """Whether a line with the row count is needed below the table."""
        result = self.result
        return (
            self._row_count != result.count or result.truncated or result.saved or not result.rows
        )

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._row_count + (3 if self._has_count else 2)

    def render(self) -> Content:
        head = replace(self.result, rows=self.result.rows[: self._row_count])
        max_cell = max(32, self.size.width - 20 * (len(head.columns) - 1))
        lines = grid_lines(head, max_cell, max_width=self.size.width, wanted=self._wanted)
        count = wording.row_count(self.result, self._row_count)
        if self.result.saved:
            count += ", as saved"
        return Content("\n").join(
            [*(Content.assemble(*line) for line in lines), look.text(count, look.MUTED)]
        )


def markdown(words: str) -> Markdown:
    """Return a Markdown widget with no HTML, links or images.

    The text may quote stored values, so tags stay as text, and so does the star in 2*3.
    """
    from markdown_it import MarkdownIt

    def parser() -> MarkdownIt:
        return (
            MarkdownIt("commonmark", {"html": False})
            .enable("table")
            .disable(["link", "image", "autolink", "entity"])
        )

    text = _STAR_IN_A_WORD.sub(
        lambda match: match[0] if match[1] else r"\*", look.text(words).plain
    )
    return Markdown(text, parser_factory=parser, open_links=False)
