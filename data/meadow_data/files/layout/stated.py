"""What the user or a model has said that a line is, and the name under which that is kept."""

from collections.abc import Iterator, Mapping, Sequence

from meadow_data.common.hashing import digest
from meadow_data.files.layout.labels import label_of
from meadow_data.files.options import Choice, ReadOptions
from meadow_data.files.types.cells import is_value

UNSURE = "unsure"
"""The kind of a line that was called a total without proof. It stays as data, with a doubt."""


class StatedKinds:
    """The `line_kind` choices of a sheet."""

    def __init__(self, options: ReadOptions) -> None:
        choices = (choice for choice in options.choices if choice.option == "line_kind")
        self._kinds = {choice.scope: choice.value for choice in choices}

    def of(self, line: int, cells: Sequence[str]) -> str | None:
        """Return the kind that was given for the line, by its number, its cells or a text in it."""
        if not self._kinds:
            return None
        texts = [cell for cell in map(str.strip, cells) if cell]
        labels = (text for index, text in enumerate(texts) if index == 0 or not is_value(text))
        names = (f"line {line}", _exact_name(cells), label_of(cells), *labels)
        return next(filter(None, (self._kinds.get(name.lower()) for name in names)), None)


def choices_for(kinds: Mapping[int, str], lines: Mapping[int, Sequence[str]]) -> Iterator[Choice]:
    """Yield the choices that give these lines these kinds, and change no other of `lines`.

    A label also holds for next month's file. A line that has none of its own is known by its
    cells, and never by its number, at which another line may stand next month.
    """
    texts = {line: {cell.strip().lower() for cell in cells} for line, cells in lines.items()}
    for line, kind in kinds.items():
        label = label_of(lines[line]).lower()
        alike = (other for other in lines if label in texts[other])
        is_its_own = label and all(kinds.get(other) == kind for other in alike)
        yield Choice("line_kind", label if is_its_own else _exact_name(lines[line]), kind)


def _exact_name(cells: Sequence[str]) -> str:
    texts = [cell for cell in map(str.strip, cells) if cell]
    return f"{label_of(cells).lower()} #{digest(ascii(texts), 8)}".strip()
