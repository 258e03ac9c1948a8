"""Read a model's declaration of a sheet's layout."""

import re
from collections.abc import Callable, Iterator

from meadow_data.files import RANGE, CellRange, DeclaredTable, DeclaredTotal, column_index

_LINE = re.compile(r"(?im)^\W*(table|total|heading|note|fill down|number)s?\W*:(.*)$")
_TOTAL = re.compile(r"(?i)(\d{1,6})\s*=\s*(sum|average|difference)\b(.*)")
_LONGEST_SPAN = 1_000


def parse_layout(reply: str) -> list[DeclaredTable]:
    """Return the tables that the reply declares. Lines that cannot be read are passed over."""
    tables: list[DeclaredTable] = []
    for key, text in _LINE.findall(reply):
        key = key.lower()
        if key == "table" and (cells := re.search(RANGE, text)):
            tables.append(DeclaredTable(CellRange.parse(cells[0])))
        elif not tables:
            continue
        elif key == "total" and (total := _TOTAL.search(text)):
            parts = [*_lines(total[3])]
            tables[-1].totals.append(DeclaredTotal(int(total[1]), total[2].lower(), parts))
        elif key == "heading":
            tables[-1].headings.update(_lines(text))
        elif key == "note":
            tables[-1].notes.update(_lines(text))
        elif key == "fill down":
            tables[-1].filled_down.update(_columns(text))
        elif key == "number":
            tables[-1].numbers.update(_columns(text))
    return tables


def _lines(text: str) -> Iterator[int]:
    return _spans(text, r"\d{1,6}", int)


def _columns(text: str) -> Iterator[int]:
    return _spans(text, r"[A-Z]{1,3}", column_index)


def _spans(text: str, item: str, number_of: Callable[[str], int]) -> Iterator[int]:
    """Yield the numbers in a list such as `3-5, 9`."""
    for first, last in re.findall(rf"\b({item})(?:[-–:]({item}))?\b", text):
        yield from range(number_of(first), number_of(last or first) + 1)[:_LONGEST_SPAN]
