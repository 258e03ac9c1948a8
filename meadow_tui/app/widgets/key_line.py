"""The bottom line: the keys that matter now, as many as fit.

Textual's `Footer` does not drop what does not fit: at 80 columns it pushes Help and Quit off the
screen (tests/tui/app/test_key_line.py).
"""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widget import Widget

from meadow_tui.setup.keys import ACTIONS, Keys

_ALWAYS = ("palette", "help", "quit")
_BRIEFLY = {
    "sql": "SQL",
    "back": "Back",
    "sent": "Prompts",
    "copy": "Copy",
    "rename": "Rename",
    "drop": "Drop",
}


class KeyLine(Widget):
    def __init__(self, keys: Keys) -> None:
        super().__init__()
        self._keys = keys
        self._names: Sequence[str] = ()
        self._labels: Mapping[str, str] = {}

    def show(self, names: Sequence[str], labels: Mapping[str, str]) -> None:
        """The most useful come first. `labels` say what a key does just now."""
        if (names, labels) != (self._names, self._labels):
            self._names, self._labels = names, labels
            self.refresh()

    def render(self) -> Content:
        left, right = ([self._hint(name) for name in names] for names in (self._names, _ALWAYS))
        while left and sum(hint.cell_length + 2 for hint in left + right) > self.size.width + 2:
            (right if len(right) > 2 else left).pop(0 if len(right) > 2 else -1)
        start, end = (Content("  ").join(hints) for hints in (left, right))
        return start + " " * (self.size.width - start.cell_length - end.cell_length) + end

    def _hint(self, name: str) -> Content:
        key = self._keys[name].replace("Ctrl+", "^")
        title = self._labels.get(name) or _BRIEFLY.get(name, ACTIONS[name].title)
        if not self._keys.of(name):
            return Content.from_markup(f"[b $text-accent][@click=app.do('{name}')]{key}[/][/]")
        return Content.from_markup(
            f"[b $text-accent]$key[/] [@click=app.do('{name}')]$title[/]", key=key, title=title
        )
