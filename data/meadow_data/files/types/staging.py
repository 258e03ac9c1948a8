"""A sheet's cells as text in a scratch file, which DuckDB reads with no guess of its own."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from meadow_data.files.sheet import MOST_COLUMNS, Line, Sheet, Unreadable
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_missing, is_value
from meadow_data.limits import CELL_LENGTH
from meadow_data.sql.names import literal

_BETWEEN = "\x1f"
_ESCAPES = {"\x1e": "\x1eE", "\n": "\x1eN", "\r": "\x1eR", _BETWEEN: "\x1eB", "\0": "\x1eZ"}
_ESCAPING = str.maketrans(_ESCAPES)
_SAMPLE_ROWS = 300
_ROWS_SEARCHED_FOR_TOTALS = 20_000
_WIDE_DIGIT = re.compile("[０-９]")
_WIDE_NUMBER = re.compile("[-－]?[０-９][０-９.,．，]*")
# How spreadsheets are told to keep a code's leading zeros.
_AS_FORMULA = re.compile(r'="([^"]*)"')


class Staged:
    def __init__(self, path: Path, sheet: Sheet, untrimmed: Collection[int]) -> None:
        self.rows = 0
        self.width = len(sheet.header or ())
        self.was_trimmed = False
        self.overlong: list[int] = []
        """Lines with a value beyond the header's last cell."""
        self.labels: dict[int, set[str]] = defaultdict(set)
        """By column, the words that may mark a total."""
        self._path = path
        self._sheet = sheet
        self._untrimmed = untrimmed
        self._sample: list[list[str]] = []
        self._longest_line = 0
        self._has_escapes = False

    def write(self, batches: Iterable[list[Line]], on_progress: Callable[[int], None]) -> None:
        last: list[Line] = []
        with self._path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            for batch in filter(None, batches):
                self._measure(batch)
                file.write(self._as_text(batch))
                if self.rows < _ROWS_SEARCHED_FOR_TOTALS:
                    self._find_labels(batch)
                self._sample += [cells for _, cells in batch[: _SAMPLE_ROWS - len(self._sample)]]
                self.rows += len(batch)
                last = batch
                on_progress(self.rows)
        self._find_labels(last)
        self.width = max(self.width, len(self._sheet.header or ()))

    def _measure(self, batch: list[Line]) -> None:
        named, widest = len(self._sheet.header or ()), max(len(cells) for _, cells in batch)
        if named and widest > named:
            self.overlong += [n for n, cells in batch if any(map(str.strip, cells[named:]))]
        self.width = max(self.width, widest)
        if self.width > MOST_COLUMNS:
            raise Unreadable(f"has more than {MOST_COLUMNS:,} columns. Check --delimiter")

    def _as_text(self, batch: list[Line]) -> str:
        """Cells are looked at one by one only in a batch that needs it."""
        lines = [f"{number}{_BETWEEN}{_BETWEEN.join(cells)}\n" for number, cells in batch]
        text = "".join(lines)
        is_plain = (
            text.count("\n") == len(batch)
            and text.count(_BETWEEN) == sum(len(cells) for _, cells in batch)
            and not any(mark in text for mark in ("\r", "\x1e", "\0", "\t", "\xa0", '="'))
            and not any(mark in text for mark in (f" {_BETWEEN}", f"{_BETWEEN} ", " \n"))
            and (text.isascii() or not _WIDE_DIGIT.search(text))
        )
        if not is_plain:
            lines = [
                f"{number}{_BETWEEN}{_BETWEEN.join(map(self._cell, enumerate(cells)))}\n"
                for number, cells in batch
            ]
            text = "".join(lines)
            self._has_escapes |= "\x1e" in text
        self._longest_line = max(self._longest_line, *map(len, lines))
        if self._longest_line > CELL_LENGTH:
            raise Unreadable(f"has a row over the limit of {CELL_LENGTH // 10**6} MB. Split it")
        return text

    def _cell(self, numbered: tuple[int, str]) -> str:
        place, cell = numbered
        if (bare := cell.strip()) != cell and place not in self._untrimmed:
            cell, self.was_trimmed = bare, True
        if cell.startswith('="') and (formula := _AS_FORMULA.fullmatch(cell)):
            cell = formula[1]
        if not cell.isascii() and _WIDE_NUMBER.fullmatch(cell) and place not in self._untrimmed:
            cell = unicodedata.normalize("NFKC", cell)
        return cell if cell.isprintable() else cell.translate(_ESCAPING)

    def _find_labels(self, batch: list[Line]) -> None:
        distinct = {item for _, cells in batch for item in enumerate(cells[:8])}
        for place, cell in distinct:
            if (
                len(cell) < 80
                and not cell.isdecimal()
                and LOOSE_TOTAL_LABEL.fullmatch(cell.strip())
            ):
                self.labels[place].add(cell.strip())

    def is_plainly_text(self, place: int) -> bool:
        """Whether the column's first rows show it to be text, which spares looking at the rest."""
        cells = [row[place].strip() for row in self._sample if place < len(row)]
        present = [cell for cell in cells if cell and not is_missing(cell)]
        values = sum(is_value(cell.strip('="')) for cell in present)
        return len(present) >= 20 and values < len(present) / 2

    @property
    def sql(self) -> str:
        """A table of `line`, then `c0`, `c1` and so on, with NULL for an empty cell."""
        names = [f"c{place}" for place in range(self.width)]
        if not self.rows:
            blanks = "".join(f", NULL::VARCHAR AS {name}" for name in names)
            return f"(SELECT 0 AS line{blanks} WHERE false)"
        columns = ", ".join(["line: 'BIGINT'", *(f"{name}: 'VARCHAR'" for name in names)])
        most_bytes = max(2**21, 6 * self._longest_line)
        read = (
            f"read_csv({exact_path(self._path)}, columns = {{{columns}}}, delim = chr(31), "
            "quote = '', escape = '', header = false, auto_detect = false, null_padding = true, "
            f"new_line = '\\n', max_line_size = {most_bytes}, buffer_size = {4 * most_bytes}, "
            "hive_partitioning = false)"
        )
        if not self._has_escapes:
            return read
        return f"(SELECT line, {', '.join(f'{_unescaped(n)} AS {n}' for n in names)} FROM {read})"


def _unescaped(cell: str) -> str:
    for character, escape in reversed(_ESCAPES.items()):
        cell = f"replace({cell}, chr(30) || '{escape[1]}', chr({ord(character)}))"
    return cell


def exact_path(path: Path) -> str:
    """DuckDB reads any path as a glob."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path)))
