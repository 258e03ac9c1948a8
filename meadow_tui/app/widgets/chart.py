"""Widgets that show a chart: inline in the chat, or on a full page."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from meadow_tui.app import look
from meadow_tui.app.themes import chart_colours
from meadow_tui.render.charts.build import Plotter
from meadow_tui.render.charts.choose import with_next
from meadow_tui.render.charts.draw import Palette, draw
from meadow_tui.render.charts.model import BARS, Chart

_MAX_BARS = 300
_PAGE_LINES = 36


class ChartView(Widget):
    """A chart drawn in text. With the CSS class "whole" it takes a full page."""

    def __init__(self, chart: Chart, classes: str = "") -> None:
        super().__init__(classes=classes)
        self.chart = chart
        self._drawn: tuple[object, Text] | None = None

    def _text(self, width: int, height: int) -> Text:
        key = (self.chart.spec, width, height, self.app.theme)
        if self._drawn is None or self._drawn[0] != key:
            background = "" if self.app.no_color else self.background_colors[1].rich_color.name
            if not background.startswith("#"):
                background = ""
            palette = Palette(*chart_colours(self.app.current_theme), background)
            self._drawn = (key, draw(self.chart, max(width, 20), height, palette))
        return self._drawn[1]

    @property
    def _max_lines(self) -> int:
        if not self.has_class("whole"):
            return 16 if self.app.size.height >= 32 else 9
        is_bars = self.chart.kind in (*BARS, "heatmap")
        return _MAX_BARS if is_bars else min(self.app.size.height, _PAGE_LINES) - 4

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._text(width, self._max_lines).plain.count("\n") + 1

    def render(self) -> Text:
        return self._text(self.size.width, self._max_lines)


class ChartScreen(ModalScreen[tuple[Chart, bool] | None]):
    """A page on which keys change a chart. Its result is a chart, and whether to save a picture."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,f6", "dismiss"),
        Binding("enter", "choose(False)"),
        Binding("ctrl+s", "choose(True)"),
        Binding("left", "turn(-1)", priority=True),
        Binding("right", "turn(1)", priority=True),
        Binding("k", "change('kind')"),
        Binding("x", "change('x')"),
        Binding("y", "change('y')"),
        Binding("s", "change('series')"),
        Binding("c", "change('compare')"),
    ]

    def __init__(self, name: str, charts: Sequence[Chart], plotter: Plotter) -> None:
        super().__init__()
        self._charts = charts
        self._plotter = plotter
        self._chart_index = 0
        self._view = ChartView(charts[0], "whole")
        self._caption = Static()
        self._page = VerticalScroll(self._view, self._caption, classes="page wide")
        self._page.border_title = Text(name)

    def compose(self) -> ComposeResult:
        yield self._page

    def on_mount(self) -> None:
        self.action_turn(0)

    def action_choose(self, saves: bool) -> None:
        self.dismiss((self._view.chart, saves))

    def action_turn(self, by: int) -> None:
        self._chart_index = (self._chart_index + by) % len(self._charts)
        self._show(self._charts[self._chart_index])

    def action_change(self, part: str) -> None:
        chart = with_next(self._view.chart.spec, part, self._plotter)
        self._show(chart or self._view.chart, "" if chart else f"No other {part} fits. ")

    def _show(self, chart: Chart, lead: str = "") -> None:
        self._view.chart = chart
        keys = "K changes the kind, and X, Y, S and C the columns."
        self._caption.update(look.text(f"{lead}{chart.spec}\n{keys}", look.MUTED))
        count = len(self._charts)
        page_hint = f"← chart {self._chart_index + 1} of {count} → · " if count > 1 else ""
        self._page.border_subtitle = f"{page_hint}Enter keeps it · Ctrl+S saves it · Esc closes"
        self._view.clear_cached_dimensions()
        self._view.refresh(layout=True)
