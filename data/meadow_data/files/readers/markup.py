"""Tables in HTML or in Excel's old XML, which many web sites offer under the name .xls."""

from collections.abc import Iterator
from html.parser import HTMLParser
from typing import IO

from meadow_data.files.runs import Line
from meadow_data.files.sheet import MOST_COLUMNS


class _Tables(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[list[str]] = []
        """Those that are complete."""
        self._row: list[str] | None = None
        self._place: int | None = None
        self._spans: dict[int, int] = {}
        """By column, how many further rows a cell from above takes up."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        sizes = {name: min(int(n), MOST_COLUMNS) for name, n in attrs if n and n.isdecimal()}
        if tag in ("tr", "row"):
            self.handle_endtag(tag)
            self._row = []
            self._spans = {place: rows - 1 for place, rows in self._spans.items() if rows}
        elif tag in ("td", "th", "cell") and self._row is not None:
            while len(self._row) in self._spans or len(self._row) < sizes.get("ss:index", 0) - 1:
                self._row.append("")
            self._place = len(self._row)
            self._row += [""] * (sizes.get("colspan") or sizes.get("ss:mergeacross", 0) + 1)
            if sizes.get("rowspan", 0) > 1:
                taken = range(self._place, len(self._row))
                self._spans |= dict.fromkeys(taken, sizes["rowspan"] - 1)
        elif tag == "br":
            self.handle_data(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "cell", "tr", "row", "table"):
            self._place = None
        if tag in ("tr", "row", "table") and self._row is not None:
            self.rows.append([" ".join(cell.split()) for cell in self._row])
            self._row = None
        if tag == "table":
            self.rows.append([])

    def handle_data(self, data: str) -> None:
        if self._row is not None and self._place is not None:
            self._row[self._place] += data


def markup_lines(text: IO[str]) -> Iterator[Line]:
    tables, number = _Tables(), 1
    while chunk := text.read(2**16):
        tables.feed(chunk)
        yield from enumerate(tables.rows, number)
        number, tables.rows = number + len(tables.rows), []
