"""A grid's rows of data, without the titles above, the footnotes below, and empty rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from meadow_data.files.layout.header import (
    MOST_HEADER_ROWS,
    Head,
    Header,
    filled,
    names_and_comments,
)
from meadow_data.files.sheet import Line, Sheet, Unreadable
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_value
from meadow_data.files.types.dates import read_moment
from meadow_data.support.display import plural, shorten, stored

_HEAD_ROWS = 200
_TAIL_ROWS = 1_000
_BATCH_CELLS = 50_000
_NOTE = re.compile(
    r"(?i)\W*(data sources?|sources?|(foot)?notes?|quellen?|anmerkung(en)?|hinweis|fuente|fonte"
    r"|notas?|bron|n\.?b\.?)( ?\d+)?\s*:.*|(©|copyright ).*|\(\d+ rows?( affected)?\)",
    re.DOTALL,
)
_LIKE_A_NOTE = re.compile(
    r"(?i)[*†‡#¹²³]|\(?\[?(\d\d?|[a-z])[)\]/]\.? ?\w|\d\d?\. [^\W\d]|[-_=`]{3}"
    r"|(foot)?notes?$|sources?$"
    r"|(report )?(generated|exported|printed|created|downloaded|last updated|end of)\b"
)


class Layout:
    """Sets the sheet's header, and gives its rows in batches."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._empty = 0
        self._repeats: list[int] = []
        self._short: list[int] = []
        self._header_cells: list[str] = []
        self._typed: list[int] = []
        self._lines = sheet.lines if sheet.header is not None else self._below_header()

    def _below_header(self) -> Iterator[Line]:
        sheet = self._sheet
        chosen = sheet.options.get("header_row")
        first, _, last = (chosen or "0").partition("-")
        head = list(islice(sheet.lines, _HEAD_ROWS + int(last or first)))
        rows = [_trimmed(cells) for _, cells in head]
        if not any(map(any, rows)):
            sheet.header = []
            return iter(())
        looked_at = Head(rows)
        header = (
            looked_at.header()
            if chosen is None
            else _header_at(int(first), int(last or first), head)
        )
        start, end, self._typed = header.start, header.end, looked_at.typed
        sheet.header, sheet.comments = names_and_comments(header, rows)
        self._header_cells = head[(header.naming or [end - 1])[-1]][1] if end > start else []
        option = "--header-row names the header's line or lines, as 3 or 3-4, or 0 for none."
        titles = [place for place in range(start) if any(rows[place])]
        if titles:
            words = stored(shorten(" ".join(filter(None, rows[titles[0]])), 50))
            sheet.note(
                f"Left out as titles: {sheet.places([head[p][0] for p in titles])}, beginning "
                f"{words}. {option}",
                is_doubt=chosen is None
                and sum(looked_at.is_like_data(rows[p]) for p in titles) > 1,
            )
        if chosen is None and end - start != 1:
            numbers = [number for number, _ in head[start:end]]
            told = (
                f"Its header is {sheet.places(numbers)}"
                if numbers
                else "It seems to have no header"
            )
            last_row = rows[end - 1] if len(header.naming) > 1 else []
            # Such as `Adams,pending,pending`.
            may_be_data = any(last_row[:1]) and len(set(last_row[1:])) == 1 and bool(rows[start][0])
            sheet.note(f"{told}. {option}", is_doubt=may_be_data)
        return chain(head[end:], sheet.lines)

    def batches(self) -> Iterator[list[Line]]:
        header = self._sheet.header or []
        size = max(100, _BATCH_CELLS // max(len(header), 10))
        held: list[Line] = []
        while batch := list(islice(self._lines, size)):
            held += batch
            # Spreadsheets save thousands of empty rows after the footnotes.
            while len(held) > 1 and not any(held[-1][1]) and not any(held[-2][1]):
                self._empty += len(held.pop()[1]) > 1
            if len(held) > _TAIL_ROWS:
                yield self._kept(held[:-_TAIL_ROWS])
                held = held[-_TAIL_ROWS:]
        yield self._kept(self._without_footnotes(held))
        self._report()

    def _kept(self, lines: list[Line]) -> list[Line]:
        if self._sheet.traits.place == "record":
            return lines
        header, width = self._header_cells, len(self._header_cells)
        kept = []
        for line in lines:
            cells = line[1]
            if not (cells and cells[0].strip("\x1a\0 \t")) and not any(_trimmed(cells)):
                self._empty += 1
            elif cells == header and (width > 1 or self._typed):
                self._repeats.append(line[0])
            else:
                kept.append(line)
                if len(cells) < width and any(header[len(cells) :]):
                    self._short.append(line[0])
        return kept

    def _without_footnotes(self, tail: list[Line]) -> list[Line]:
        if self._sheet.traits.place == "record":
            return tail
        rows = [_trimmed(cells) for _, cells in tail]
        places = [place for place, cells in enumerate(rows) if any(cells)]
        chosen = self._sheet.options.get("footer_rows")
        if chosen is None:
            notes = self._footnotes(rows, places)
        else:
            notes = places[max(0, len(places) - int(chosen)) :]
        if notes:
            words = stored(shorten(" ".join(filter(None, rows[notes[0]])), 50))
            self._sheet.note(
                f"Left out as footnotes: {self._sheet.places([tail[p][0] for p in notes])}, "
                f"beginning {words}. --footer-rows 0 keeps them, and {len(notes)} confirms it.",
                is_doubt=chosen is None and any(self._has_amounts(rows[p]) for p in notes),
            )
        end = max((p + 1 for p in places if not notes or p < notes[0]), default=0)
        if not notes:  # A bare line break at the end is not worth a word.
            self._empty += sum(len(cells) > 1 for cells in rows[end:])
        return tail[:end]

    def _footnotes(self, rows: list[list[str]], places: list[int]) -> list[int]:
        """The last rows, from the first that shows itself to be a note, if none is like data."""
        width = max(filled(self._header_cells), *map(filled, rows[:50]), 0, 0)
        start = len(places)
        # Where the data's own labels are like "#1001" or "1. Rent", that marks no note.
        are_numbered = start > 0 and bool(_LIKE_A_NOTE.match(next(filter(None, rows[places[0]]))))
        while start > 1 and self._could_be_note(last := rows[places[start - 1]], width):
            if are_numbered and self._has_amounts(last):
                break
            start -= 1
        data = [rows[place] for place in places[:start]]
        is_spaced = bool(data) and places[start - 1] - places[0] > 1.3 * len(data)
        longest = max((len(cells[0]) for cells in data), default=0)
        for index, place in enumerate(places[start:], start):
            cells = rows[place]
            text = next(filter(None, cells))
            is_prose = _is_sentence(text) and len(text) > max(30, 2 * longest)
            is_set_apart = not any(rows[place - 1]) and not is_spaced and not is_value(text)
            is_out_of_place = 0 in self._typed and len(text.split()) > 1 and not is_value(text)
            if width == 1 and not self._typed:
                is_note = bool(_NOTE.fullmatch(text)) and is_set_apart
            else:
                is_marked = _NOTE.fullmatch(text) or (
                    _LIKE_A_NOTE.match(text) and not is_value(text)
                )
                is_note = bool(is_marked) or is_prose or is_set_apart or is_out_of_place
            if is_note:
                return places[index:]
        return []

    def _could_be_note(self, cells: list[str], width: int) -> bool:
        text = next(filter(None, cells))
        figures = [cells[p] for p in self._typed if p < len(cells) and is_value(cells[p])]
        if _NOTE.fullmatch(text):
            return len(figures) < 2
        if figures and (LOOSE_TOTAL_LABEL.fullmatch(text) or width == 1):
            return False
        is_labelled = text.endswith(":") or bool(_LIKE_A_NOTE.match(text))
        if figures and not (is_labelled or (text.isdecimal() and len(figures) == 1 and width > 3)):
            return False
        is_cut_short = len(cells) < width and not figures
        return is_cut_short or filled(cells) <= max(1, min(3, width // 2)) + (
            is_labelled and not figures
        )

    def _has_amounts(self, cells: list[str]) -> bool:
        label = next(filter(None, cells))
        figures = (cells[p] for p in self._typed if 0 < p < len(cells) and is_value(cells[p]))
        is_note = label.endswith(":") or _NOTE.fullmatch(label)
        return not is_note and not all(map(read_moment, figures))

    def _report(self) -> None:
        sheet = self._sheet
        if self._empty:
            sheet.note(f"Left out: {plural(self._empty, 'empty row')}.")
        if self._repeats:
            sheet.note(f"Left out: the header again on {sheet.places(self._repeats)}.")
        if self._short and not sheet.traits.is_typed:
            sheet.note(
                f"Cells are lacking on {sheet.places(self._short)}. Those at the end are NULL."
            )


def _is_sentence(text: str) -> bool:
    """Whether the text is a sentence, not a long name whose words have capitals."""
    words = text.split()
    return len(words) > 3 and (
        text.endswith(".") or sum(map(str.istitle, words)) < 0.7 * len(words)
    )


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\x1a\0") for cell in cells]


def _header_at(first: int, last: int, head: list[Line]) -> Header:
    if first == 0:
        return Header(0, 0)
    places = [place for place, (begins, _) in enumerate(head) if first <= begins <= last]
    if not places or head[places[0]][0] != first:
        raise Unreadable(
            f"has no row that begins on line {first}. Correct --header-row; NAME:{first} applies "
            "it to one file or sheet"
        )
    about = places[1:] if len(places) > MOST_HEADER_ROWS else []
    return Header(places[0], places[-1] + 1, tuple(about))
