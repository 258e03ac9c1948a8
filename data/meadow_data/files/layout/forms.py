"""Read lines such as `Invoice no:,1042,Date:,2024-03-01` as pairs of a label and a value."""

from collections.abc import Iterator, Sequence

from meadow_data.files.runs import Line
from meadow_data.files.types.cells import is_value
from meadow_data.files.types.numbers import read_figure

MOST_FORM_LINES = 200
_LONGEST_LABEL = 60


def fields_in(cells: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield a line's labels with their values. A cell such as `Date: 1 May` holds both."""
    label = ""
    for cell in filter(None, map(str.strip, cells)):
        name, _, value = cell.partition(": ")
        if label and not cell.endswith(":"):
            yield label, cell
            label = ""
        elif value and len(name) <= _LONGEST_LABEL:
            yield name.strip(), value.strip()
        elif not is_value(cell) and len(cell) <= _LONGEST_LABEL:
            label = cell.rstrip(" :")


def is_a_field(cells: Sequence[str]) -> bool:
    """Return whether the line has labels that end in a colon, and at most one value to each."""
    texts = [*filter(None, map(str.strip, cells))]
    labels = sum(text.endswith(":") for text in texts)
    return len(texts) > 1 and texts[0].endswith(":") and len(texts) <= 2 * labels


def as_a_form(lines: Sequence[Line]) -> list[Line] | None:
    """Return a row for each field, if the sheet is a form and holds no table."""
    wide = [cells for _, cells in lines if sum(bool(cell.strip()) for cell in cells) > 1]
    if len(lines) > MOST_FORM_LINES or len(wide) < 2 or not all(map(is_a_field, wide)):
        return None
    return [(line, [*field]) for line, cells in lines for field in fields_in(cells)]


def figure_in(value: str) -> float | None:
    """Return the number that a field holds, or None if it holds none or could be read two ways."""
    readings = {figure[0] for mark in ("point", "comma") if (figure := read_figure(value, mark))}
    return readings.pop() if len(readings) == 1 else None
