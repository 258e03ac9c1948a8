"""Telling the notes under a table from its last rows of data."""

import re
from collections.abc import Sequence

from meadow_data.files.layout.header import Cells, filled
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_value
from meadow_data.files.types.dates import read_moment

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


def looks_like_a_note(cells: Cells) -> bool:
    text = next(filter(None, cells))
    return bool(_NOTE.fullmatch(text) or _LIKE_A_NOTE.match(text)) or text.endswith(":")


class Footnotes:
    def __init__(self, names: Cells, typed: Sequence[int]) -> None:
        self._names = names
        self._typed = typed

    def among(self, rows: Sequence[Cells], places: list[int]) -> list[int]:
        """The last rows, from the first that shows itself to be a note, if none is like data."""
        width = max(filled(self._names), *map(filled, rows[:50]), 0)
        start = len(places)
        # Where the data's own labels are like "#1001" or "1. Rent", that marks no note.
        are_numbered = start > 0 and bool(_LIKE_A_NOTE.match(next(filter(None, rows[places[0]]))))
        while start > 1 and self._could_be_note(last := rows[places[start - 1]], width):
            if are_numbered and self.has_amounts(last):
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

    def _could_be_note(self, cells: Cells, width: int) -> bool:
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

    def has_amounts(self, cells: Cells) -> bool:
        label = next(filter(None, cells))
        figures = (cells[p] for p in self._typed if 0 < p < len(cells) and is_value(cells[p]))
        is_note = label.endswith(":") or _NOTE.fullmatch(label)
        return not is_note and not all(map(read_moment, figures))


def _is_sentence(text: str) -> bool:
    """Whether the text is a sentence, not a long name whose words have capitals."""
    words = text.split()
    return len(words) > 3 and (
        text.endswith(".") or sum(map(str.istitle, words)) < 0.7 * len(words)
    )
