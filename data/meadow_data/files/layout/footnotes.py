"""Tell the footnotes under a table from its last rows of data."""

import re
from collections.abc import Sequence

from meadow_data.files.layout.forms import is_a_field
from meadow_data.files.layout.header import Cells, filled
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_value
from meadow_data.files.types.dates import read_datetime

_NOTE = re.compile(
    r"(?i)\W*(data sources?|sources?|(foot)?notes?|quellen?|anmerkung(en)?|hinweis|fuente|fonte"
    r"|notas?|bron|n\.?b\.?)( ?\d+)?\s*(:.*)?|(©|copyright ).*|\(\d+ rows?( affected)?\)",
    re.DOTALL,
)
_LIKE_A_NOTE = re.compile(
    r"(?i)[*†‡#¹²³]|\(?\[?(\d\d?|[a-z])[)\]/]\.? ?\w|\d\d?\. [^\W\d]|[-_=`]{3}"
    r"|(foot)?notes?$|sources?$"
    r"|(report )?(generated|exported|printed|created|downloaded|last updated|end of)\b"
)


def _first_text(cells: Cells) -> str:
    return next(filter(None, cells))


def looks_like_a_note(cells: Cells) -> bool:
    """Return whether the row's first text reads like a footnote. The row must not be empty."""
    text = _first_text(cells)
    return bool(_NOTE.fullmatch(text) or _LIKE_A_NOTE.match(text)) or text.endswith(":")


class Footnotes:
    """Finds the footnotes of a table, given its header and its columns of numbers and dates."""

    def __init__(self, names: Cells, typed: Sequence[int]) -> None:
        self._names = names
        self._typed = typed

    def among(self, rows: Sequence[Cells], indexes: list[int]) -> list[int]:
        """Return the indexes of the footnotes among a table's last rows.

        `indexes` lists the rows that are not empty. The footnotes run from the first row that is
        clearly a note to the end, and none of them looks like data.
        """
        width = max(filled(self._names), *map(filled, rows[:50]), 0)
        start = len(indexes)
        # Where the data's own labels are like "#1001" or "1. Rent", that marks no note.
        are_numbered = start > 0 and bool(_LIKE_A_NOTE.match(_first_text(rows[indexes[0]])))
        while start > 1:
            last = rows[indexes[start - 1]]
            if not self._could_be_note(last, width) or (are_numbered and self.has_amounts(last)):
                break
            start -= 1
        data = [rows[index] for index in indexes[:start]]
        is_spaced = bool(data) and indexes[start - 1] - indexes[0] > 1.3 * len(data)
        # Where the data's own rows are as sparse as notes, a gap marks none.
        is_spaced |= start == 1 and len(indexes) > 4 and filled(data[0]) == 1
        longest = max((len(cells[0]) for cells in data), default=0)
        for position, index in enumerate(indexes[start:], start):
            text = _first_text(rows[index])
            is_prose = _is_sentence(text) and len(text) > max(30, 2 * longest)
            is_set_apart = not any(rows[index - 1]) and not is_spaced and not is_value(text)
            is_out_of_place = 0 in self._typed and len(text.split()) > 1 and not is_value(text)
            if width == 1 and not self._typed:
                is_note = bool(_NOTE.fullmatch(text)) and is_set_apart
            else:
                has_note_marker = _LIKE_A_NOTE.match(text) and not is_value(text)
                is_marked = bool(_NOTE.fullmatch(text) or has_note_marker)
                is_note = is_marked or is_prose or is_set_apart or is_out_of_place
            if is_note:
                return indexes[position:]
        return []

    def _could_be_note(self, cells: Cells, width: int) -> bool:
        text = _first_text(cells)
        figures = [
            cells[index] for index in self._typed if index < len(cells) and is_value(cells[index])
        ]
        if _NOTE.fullmatch(text):
            return len(figures) < 2
        if figures and (LOOSE_TOTAL_LABEL.fullmatch(text) or width == 1):
            return False
        is_labelled = text.endswith(":") or bool(_LIKE_A_NOTE.match(text))
        is_note_number = text.isdecimal() and len(figures) == 1 and width > 3
        if figures and not (is_labelled or is_note_number):
            return False
        is_cut_short = len(cells) < width and not figures
        most_filled = max(1, min(3, width // 2))
        if is_labelled and (not figures or (0 in self._typed and is_a_field(cells))):
            most_filled += 1
        return is_cut_short or filled(cells) <= most_filled

    def has_amounts(self, cells: Cells) -> bool:
        """Return whether the row may be data: it has amounts, and no label like a note's."""
        label = _first_text(cells)
        figures = (
            cells[index]
            for index in self._typed
            if 0 < index < len(cells) and is_value(cells[index])
        )
        is_note = label.endswith(":") or _NOTE.fullmatch(label)
        return not is_note and not all(map(read_datetime, figures))


def _is_sentence(text: str) -> bool:
    """Return whether the text is a sentence, and not a long name whose words have capitals."""
    words = text.split()
    is_title_case = sum(map(str.istitle, words)) >= 0.7 * len(words)
    return len(words) > 3 and (text.endswith(".") or not is_title_case)
