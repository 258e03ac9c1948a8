"""CSV and its kin: finding the delimiter, and reading rows despite stray quotes."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from meadow_data import limits
from meadow_data.files.options import ReadOptions
from meadow_data.files.readers.text import open_text
from meadow_data.files.sheet import FormatTraits, Line, Sheet, Unreadable
from meadow_data.files.types.numbers import read_number

_SAMPLE_LINES = 400
_NO_DELIMITER = "\x1f"
# Where two fit equally, the comma is likelier to be a decimal mark or part of a sentence.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SPELT = {"tab": "\t", "\\t": "\t", "space": " ", "none": _NO_DELIMITER}
_QUOTE_AT_A_MARK = re.compile(r'^[^"]*[,;\t|]"|^[^"]*"$')
_ANNOUNCED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_LENGTH))
    sheet = Sheet("", options, FormatTraits())
    with open_text(path, sheet) as text:
        lines = iter(text)
        sample = list(islice(lines, _SAMPLE_LINES))
        if re.match(r"(?i)\s*<(!doctype|html|\?xml)", "".join(sample[:5])):
            raise Unreadable("is a web page or XML, not a table. Download it again")
        announced = _ANNOUNCED.fullmatch(sample[0]) if sample else None
        sample = sample[bool(announced) :]
        chosen = options.get("delimiter") or (announced and announced[1])
        delimiter = _SPELT.get(chosen, chosen) if chosen else _guess_delimiter(sample, path, sheet)
        sheet.traits = FormatTraits(delimiter=delimiter)
        sheet.lines = _noting_quotes(chain(sample, lines), delimiter, 1 + bool(announced), sheet)
        yield sheet


def _guess_delimiter(sample: list[str], path: Path, sheet: Sheet) -> str:
    def merit(delimiter: str) -> float:
        faults: list[int] = []
        rows = [cells for _, cells in _rows(sample, delimiter, 1, faults, [])]
        split = Counter(len(cells) for cells in rows if len(cells) > 1).values()
        # Another mark beside a quote shows that it is the one between the cells.
        strays = sum(any(_QUOTE_AT_A_MARK.search(cell) for cell in cells) for cells in rows)
        return (max(split, default=0) + sum(split)) / 2 - (len(faults) + strays) / 2

    usual = "\t" if ".tsv" in path.name.lower() or ".tab" in path.name.lower() else ","
    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=lambda delimiter: merits[delimiter])
    filled = [line.strip() for line in sample if line.strip()]
    if filled and best not in filled[0] and _is_one_column(filled, best):
        if any(best in line and '"' not in line for line in filled):
            sheet.note("It was read as one column. --delimiter splits it.")
            return _NO_DELIMITER
        return usual
    if merits[best] <= 0 and best not in "".join(filled[:1]):
        return usual
    if best != usual:
        sheet.note(f"Its cells are split at {_DELIMITERS[best]}. --delimiter names another mark.")
    return best


def _is_one_column(lines: list[str], delimiter: str) -> bool:
    """Whether the file is one column, whose commas are in its text or are decimal marks."""
    split = [line for line in lines if delimiter in line]
    if all(read_number(line, "comma") or read_number(line, "point") for line in split):
        return True
    # Under a long title the rows come together, as text with a comma in it seldom does.
    places = [place for place, line in enumerate(lines) if delimiter in line]
    is_block = len(places) > 1 and places[-1] - places[0] < len(places)
    return len(split) < len(lines) / 2 and not is_block


def _noting_quotes(
    lines: Iterable[str], delimiter: str, start: int, sheet: Sheet
) -> Iterator[Line]:
    chosen = sheet.options.get("quotes")
    if chosen == "text":
        yield from enumerate(csv.reader(lines, delimiter=delimiter, quoting=csv.QUOTE_NONE), start)
        return
    faults: list[int] = []
    merged: list[int] = []
    yield from _rows(lines, delimiter, start, faults, merged)
    if merged and not chosen:
        sheet.note(
            f"A quoted cell on {sheet.places(merged)} runs over lines that look like rows. Pass "
            "--quotes text if they are, or --quotes enclose to confirm it.",
            is_doubt=True,
        )
    if faults:
        sheet.note(
            f"A quote is out of place on {sheet.places(faults)}, and was kept as text. Check that "
            "the cells there are where they belong."
        )


def _rows(
    lines: Iterable[str], delimiter: str, number: int, faults: list[int], merged: list[int]
) -> Iterator[Line]:
    """A quote that is never closed would otherwise swallow the rest of the file."""
    source, taken = iter(lines), list[str]()
    given_back: deque[str] = deque()

    def feed() -> Iterator[str]:
        while given_back:
            taken.append(given_back.popleft())
            yield taken[-1]
        for line in source:
            taken.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=True
            ):
                if len(taken) > 1 and all(0 < t.count(delimiter) == len(cells) - 1 for t in taken):
                    merged.append(number)
                yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            cells, is_plain = _split_loosely(taken[0].rstrip("\r\n"), delimiter)
            faults += [] if is_plain else [number]
            yield number, cells
            number += 1
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _split_loosely(line: str, delimiter: str) -> tuple[list[str], bool]:
    """Return the cells, and whether the line is merely padded or escaped with backslashes."""
    mark = re.escape(delimiter)
    cell = re.compile(rf' *(?:"((?:\\"|""|[^"])*)" *|"(.*?)" *|([^{mark}]*))(?:{mark}|$)')
    cells, place, is_plain = [], 0, True
    while found := cell.match(line, place):
        tidy, untidy, bare = found.groups()
        is_plain &= untidy is None and not (bare or "").startswith('"')
        cells.append(re.sub(r'\\"|""', '"', tidy) if tidy else untidy or bare or "")
        place = found.end()
        if not found[0].endswith(delimiter):
            break
    return cells, is_plain
