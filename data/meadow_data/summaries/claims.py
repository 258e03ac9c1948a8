"""Tests a sentence's claims of more, less, highest and rising against the cells.

A claim that cannot be tied to cells fails, as a false one does.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from meadow_data.summaries.columns import ResultColumn
from meadow_data.summaries.mentions import (
    Cell,
    Mention,
    Reading,
    Sentence,
    Span,
    Table,
    is_a_change,
    operands_of,
)
from meadow_data.summaries.outline import QueryOutline

_OF_A_PLAN = r"(?= (?:its |the |their |a )?(?:budget|target|plan|forecast|quota|goal|[$€£]?\d))"
_RISING = r"r(?:o|i)se[sn]?|rising|gr[eo]w(?:s|n|ing)?|increas\w+|climb\w*|jump\w*|gain(?:ed|s)?"
_FALLING = (
    r"f[ae]ll(?:s|en|ing)?(?! short)"
    r"|drop\w*|declin\w+|decreas\w+|shr[aiu]nk\w*|sli(?:d|pp)\w*"
)
# Not as in "adds up", "made up", "signed up" or "up to".
_UP = r"(?<!add )(?<!adds )(?<!ade )(?<!ake )(?<!kes )(?<!ned )(?<!-)up(?! to)"
_WORDS = re.compile(
    r"(?i)\b(?:(?P<highest>highest|(?<!at )most(?! recent)|top|peak\w*|le(?:d|ads?)|best|strongest"
    r"|longest|fastest)|(?P<largest>largest|biggest|greatest|widest|steepest|sharpest)"
    r"|(?P<lowest>lowest|(?<!at )least|fewest|smallest|worst|weakest|shortest|slowest|bottom)"
    rf"|(?P<rising>{_RISING}|{_UP})"
    rf"|(?P<falling>{_FALLING}|(?<!break )(?<!broken )down)"
    r"|(?P<more>more|higher|larger|greater|bigger|longer|better|above|ahead|beats?|exceed\w*"
    rf"|outs\w+|outperform\w*|over{_OF_A_PLAN})"
    r"|(?P<less>less|fewer|lower|smaller|shorter|worse|below|behind|miss(?:ed|es)|short|shortfall"
    rf"|trail\w*|under{_OF_A_PLAN}))\b"
)
_SIGNS = {
    "highest": 1,
    "largest": 1,
    "lowest": -1,
    "rising": 1,
    "falling": -1,
    "more": 1,
    "less": -1,
}
_CLAUSE_END = re.compile(r";|,? (?=(?:and|but|while|whereas|although|though|yet|with|then)\b)")
_TURN = re.compile(r";|\b(but|while|whereas|although|though)\b")
_REFERENCE = re.compile(r"(?i)\b(from|than|against|versus|vs\.?|compared (with|to))( \S+){0,4} $")
_NEGATION = re.compile(r"(?i)(\b(not|no|never|neither|none)\b|n['’]t)( \w+){0,3} $")
_EVERY = re.compile(
    r"(?i)\b(all|every|each|both|steadily|consistently|always|throughout|no|none)\b"
)
_EXCEPT = re.compile(r"(?i)\b(except|apart from|other|rest)\b")
_COUNTS = dict(
    zip(["one", "two", "three", "four", "five", "six", "seven", "eight"], range(1, 9), strict=True)
)
_SOME_OF = re.compile(rf"(?i)\b(\d+|{'|'.join(_COUNTS)}) (?:out )?of (?:the )?(?:\d+|[a-z]+)\b")
_PLACES = {"second": 2, "next": 2, "third": 3}


class Claim(NamedTuple):
    word: re.Match[str]
    span: Span
    """The part of the sentence that belongs to it."""

    @property
    def kind(self) -> str:
        return self.word.lastgroup or ""

    @property
    def sign(self) -> int:
        return _SIGNS[self.kind]

    @property
    def is_superlative(self) -> bool:
        return self.kind in ("highest", "largest", "lowest")

    @property
    def before(self) -> Span:
        return self.span[0], self.word.start()

    @property
    def after(self) -> Span:
        return self.word.end(), self.span[1]


def claims_in(sentence: Sentence) -> list[Claim]:
    """Return each word of comparison with its clause. "The largest drop" is one claim."""
    text = sentence.text
    words: list[re.Match[str]] = []
    for word in _WORDS.finditer(text):
        is_in_a_name = any(name.start <= word.start() < name.end for name in sentence.names)
        follows = words and re.fullmatch(r"( \w+)? ", text[words[-1].end() : word.start()])
        if not is_in_a_name and not (follows and Claim(words[-1], (0, 0)).is_superlative):
            words.append(word)
    cuts = []
    for first, second in pairwise(words):
        ends = [*_CLAUSE_END.finditer(text, first.end(), second.start())]
        comma = text.rfind(", ", first.end(), second.start())
        cuts.append(_best_cut(text, ends, max(comma, first.end())))
    spans = pairwise([0, *cuts, len(text)])
    return [_within_its_clause(Claim(*pair)) for pair in zip(words, spans, strict=False)]


def _within_its_clause(claim: Claim) -> Claim:
    text = claim.word.string
    starts = (turn.end() for turn in _TURN.finditer(text, *claim.before))
    ends = (turn.start() for turn in _TURN.finditer(text, *claim.after))
    return claim._replace(span=(max([claim.span[0], *starts]), min([claim.span[1], *ends])))


def _best_cut(text: str, ends: Sequence[re.Match[str]], otherwise: int) -> int:
    """Prefer a conjunction after a comma, and one that is not "and", which also joins names."""
    ranked = sorted(
        ends, key=lambda end: (end[0][0] == " ", text.startswith(("and", "with"), end.end()))
    )
    return ranked[0].end() if ranked else otherwise


class ClaimTester:
    def __init__(
        self, sentence: Sentence, mentions: Sequence[Mention], outlines: Mapping[str, QueryOutline]
    ) -> None:
        self._sentence = sentence
        self._text = sentence.text
        self._mentions = mentions
        self._outlines = outlines

    def failing(self) -> list[Claim]:
        """Return the claims of the sentence that the cells do not bear out."""
        claims = claims_in(self._sentence)
        failing = []
        for claim, following in zip_longest(claims, claims[1:]):
            # In "A is bigger, with 5, above B's 4", the next clause has the figures.
            is_shown_next = following and re.match(
                r"(,? (with|at)|:) ", self._text[claim.word.end() :]
            )
            if is_shown_next and not self._in(claim.before):
                claim = claim._replace(span=(claim.span[0], following.span[1]))
            if not self._holds(claim):
                failing.append(claim)
        return failing

    def _holds(self, claim: Claim) -> bool:
        if re.match(r"(?i)most of\b", self._text[claim.word.start() :]):
            return any(_is_a_majority(mention) for mention in self._in(claim.span))
        if claim.is_superlative:
            return self._is_extreme(claim)
        is_negated = _NEGATION.search(self._part(claim.before)) is not None
        is_about_many = _EVERY.search(self._part(claim.span)) or _SOME_OF.search(
            self._part(claim.before)
        )
        by_rows = [
            verdict
            for table in self._sentence.tables
            if (verdict := self._by_rows(claim, table, is_negated)) is not None
        ]
        signs = self._signs_of_figures(claim)
        if signs is None:
            return any(by_rows)
        is_about_many = is_about_many or re.search(r"(?i)\bonly\b", self._part(claim.before))
        return (claim.sign in signs) != is_negated and (
            any(by_rows) or not (by_rows and is_about_many)
        )

    def _part(self, span: Span) -> str:
        return self._text[span[0] : span[1]]

    def _in(self, span: Span) -> list[Mention]:
        return [one for one in self._mentions if span[0] <= one.start < span[1] and one.readings]

    # More and less, by the figures that the clause quotes

    def _signs_of_figures(self, claim: Claim) -> set[int] | None:
        """Return the directions that the clause's figures can show, or None if they show none."""
        mentions = self._in(claim.span)
        sizes = [m for m in mentions if not all(self._is_a_gap(one, m) for one in m.readings)]
        gaps = [mention for mention in mentions if mention not in sizes]
        signs: list[set[int]] = []
        if gaps:
            gap = min(gaps, key=lambda mention: abs(mention.start - claim.word.end()))
            signs.append({self._sign_of_gap(reading, claim) for reading in gap.readings})
        references = [m for m in sizes if _REFERENCE.search(self._text[claim.span[0] : m.start])]
        references += [m for m in sizes if m.start > claim.word.start() and m is not sizes[0]]
        subjects = [mention for mention in sizes if mention not in references[:1]]
        if references and subjects:
            subject = min(subjects, key=lambda mention: abs(mention.start - references[0].start))
            pairs = [
                (one.cell, other.cell)
                for one in subject.readings
                for other in references[0].readings
                if one.cell.row == other.cell.row or one.cell.column is other.cell.column
            ]
            is_forward = claim.kind in ("rising", "falling")
            in_time = (pair for pair in pairs if not (is_forward and _is_earlier(*pair)))
            if pairs:
                signs.append({_sign(new.value - old.value) for new, old in in_time})
        return set.intersection(*signs) if signs else None

    def _is_a_gap(self, reading: Reading, mention: Mention) -> bool:
        follows_by = self._text[: mention.start].endswith(" by ")
        return reading.other is not None or is_a_change(reading.cell.column) or follows_by

    def _sign_of_gap(self, reading: Reading, claim: Claim) -> int:
        """Return a gap's direction, with the thing that the clause speaks of first."""
        first, second = reading if reading.other else operands_of(reading.cell) or reading
        if second is None:
            return _sign(first.value)
        is_reversed = self._is_reference(first, second, claim)
        if is_reversed is None and reading.other:
            return 0  # Nothing says which of the two is the subject.
        return _sign(first.value - second.value) * (-1 if is_reversed else 1)

    def _is_reference(self, cell: Cell, other: Cell, claim: Claim) -> bool | None:
        """Return whether `cell` is the one that `other` is compared with, if the words tell."""
        table = cell.table
        if claim.kind in ("rising", "falling") and (
            _is_earlier(cell, other) or _is_earlier(other, cell)
        ):
            return _is_earlier(cell, other)
        for span, is_after in ((claim.after, True), (claim.before, False)):
            if cell.row == other.row:
                named = self._sentence.columns_in(span, table)
                found = (cell.column in named, other.column in named)
            else:
                rows = {row for name in self._sentence.names_in(span, table) for row in name.rows}
                found = (cell.row in rows, other.row in rows)
            if found[0] != found[1]:
                return found[0] == is_after
        for mention in self._in(claim.span):
            quoted = [reading.cell for reading in mention.readings if reading.other is None]
            if (cell in quoted) != (other in quoted):
                is_marked = _REFERENCE.search(self._text[claim.span[0] : mention.start]) is not None
                return (cell in quoted) == is_marked
        return None

    # More and less, by the rows and columns that the clause names

    def _by_rows(self, claim: Claim, table: Table, is_negated: bool) -> bool | None:
        """Return whether the claim holds for the rows that it is about, or None if unclear."""
        signs = self._signs_by_row(claim, table)
        if not signs:
            return None
        holding = {row for row, sign in signs.items() if (sign == claim.sign) != is_negated}
        parts = signs.keys() - {None, *table.totals}
        named = self._subject_rows(claim, table) & signs.keys()
        clause = self._part(claim.span)
        if some := _SOME_OF.search(self._part(claim.before)):
            return len(holding & parts) == (_COUNTS.get(some[1].lower()) or int(some[1]))
        if _EXCEPT.search(clause):
            left_out = {row for name in self._sentence.names for row in name.rows}
            return parts - left_out <= holding
        if named:
            is_only = re.search(r"(?i)\b(only|alone)\b", clause) is not None
            return named <= holding and (not is_only or holding & parts == named)
        if _EVERY.search(clause) or len(parts) == 1:
            return parts <= holding
        wholes = signs.keys() - parts
        return wholes <= holding if wholes else None

    def _subject_rows(self, claim: Claim, table: Table) -> set[int]:
        """Return the rows that all keys named in the clause, or else just before it, pick out."""
        names = self._sentence.names_in(claim.before, table)
        if not re.search(r"(?i)\b(than|from)\b", self._part(claim.after)):
            names = names or self._sentence.names_in(claim.after, table)
        if not names and not (
            _EVERY.search(self._part(claim.span)) or " total" in self._part(claim.span)
        ):
            names = self._sentence.names_in((0, claim.span[0]), table)[-1:]
        by_key = [{r for n in names if n.key is key for r in n.rows} for key in table.keys]
        return set.intersection(*filter(None, by_key)) if names else set()

    def _signs_by_row(self, claim: Claim, table: Table) -> dict[int | None, int]:
        """Return the direction of the comparison for each row. None stands for the whole."""
        sentence = self._sentence
        sizes = [column for column in table.measures if not is_a_change(column)]
        changes = [column for column in table.measures if is_a_change(column)]
        references = [c for c in sentence.columns_in(claim.after, table) if c in sizes]
        subjects = [c for c in sentence.columns_in(claim.before, table) if c in sizes] or sizes
        rivals = sentence.names_in(claim.after, table)
        is_over_time = claim.kind in ("rising", "falling") and table.time is not None
        rows = [*range(len(table.result.rows)), None]
        if rivals and not is_over_time and sentence.names_in(claim.before, table):
            columns = references or subjects
            others = [row for name in rivals for row in name.rows]
            return _against_rows(table, columns[0], others) if len(columns) == 1 else {}
        subjects = [column for column in subjects if column not in references]
        if len(references) == len(subjects) == 1:
            return _gaps(table, rows, subjects[0], references[0])
        if is_over_time and len(subjects or references) == 1:
            counts_them = _SOME_OF.search(self._part(claim.before)) is not None
            return _steps(table, (subjects or references)[0], not counts_them)
        named_changes = [c for c in sentence.columns_in(claim.span, table) if c in changes]
        by_change = [_gaps(table, rows, column, None) for column in named_changes or changes]
        agreed = (row for row in rows if len({one[row] for one in by_change if row in one}) == 1)
        return {row: next(one[row] for one in by_change if row in one) for row in agreed}

    # Highest and lowest

    def _is_extreme(self, claim: Claim) -> bool:
        mentions = self._in(claim.after) or self._in(claim.before)[::-1]
        readings = [reading for mention in mentions[:2] for reading in mention.readings]
        for table in self._sentence.tables:
            named = self._subject_rows(claim, table)
            columns = self._sentence.columns_in(claim.span, table)
            own = [one for one in readings if one.cell.table is table and one.cell.row is not None]
            if columns and any(one.cell.column in columns for one in own):
                own = [one for one in own if one.cell.column in columns]
            elif len(columns or table.measures) == 1 and not any(one.other for one in own):
                cells = (table.cell(row, (columns or table.measures)[0]) for row in named)
                own = [Reading(cell) for cell in cells if cell] or own
            subjects = len(self._sentence.names_in(claim.before, table))
            if any(self._ranks(one, claim, named if subjects > 1 else set()) for one in own):
                return True
        return False

    def _ranks(self, reading: Reading, claim: Claim, together: set[int]) -> bool:
        """Return whether the figure has the place among its peers that the claim gives it."""
        cell = reading.cell
        table = cell.table
        outline = self._outlines.get(table.view, QueryOutline())
        if outline.is_limited or table.result.truncated or table.result.omitted:
            is_sorted_so = outline.is_descending == (claim.sign > 0) or claim.kind == "largest"
            is_of_these = re.search(r"(?i)\b(these|among|of the)\b", self._text)
            if not (is_of_these or (outline.sorted_by == cell.column.place and is_sorted_so)):
                return False
        ordinal = re.search(r"(?i)(second|next|third)[ -]$", self._part(claim.before))
        place = _PLACES[ordinal[1].lower()] if ordinal else 1
        is_of_a_fall = re.match(
            rf"(?i)\W*(\w+ )?({_FALLING}|loss|short\w*|miss)", self._part(claim.after)
        )
        for value, peers in self._peers(reading):
            sign = claim.sign
            if is_of_a_fall and value < 0:
                sign = -sign
                peers = [peer for peer in peers if peer < 0]
            elif claim.kind == "largest":
                value = abs(value)
                peers = [*map(abs, peers)]
            better = sum(sign * (peer - value) > 1e-9 * abs(value) for peer in peers)
            if len(together) > 1 and reading.other is None:
                values = [cell.column.numbers[row] or 0 for row in together]
                last = min(values) if sign > 0 else max(values)
                if sum(sign * (peer - last) > 0 for peer in peers) < len(together):
                    return True
            elif better == place - 1:
                return True
        return False

    def _peers(self, reading: Reading) -> Iterator[tuple[float, list[float]]]:
        """Yield the figure with each set of figures that it may be ranked among."""
        cell, other = reading
        table = cell.table
        if other is not None:
            pairs = _like_pairs(cell, other)
            yield cell.value - other.value, [a - b for a, b in pairs]
            if other.value:
                yield cell.value / other.value - 1, [a / b - 1 for a, b in pairs if b]
            return
        groups = [table.rows]
        for name in self._sentence.names:
            if name.table is table and cell.row in name.rows and len(name.rows) > 1:
                groups.append(sorted(name.rows))
        for rows in groups:
            values = (cell.column.numbers[row] for row in rows)
            yield cell.value, [value for value in values if value is not None]
        if len(table.rows) == 1 and len(table.measures) > 2:
            yield cell.value, [one.value for one in table.line(cell.row)]


def _like_pairs(cell: Cell, other: Cell) -> list[tuple[float, float]]:
    """Return the same two columns in every row, or every two rows as far apart as these."""
    rows = cell.table.rows
    offset = 0 if cell.row is None or other.row is None else other.row - cell.row
    pairs = (
        (
            cell.column.numbers[row],
            other.value if other.row is None else other.column.numbers[row + offset],
        )
        for row in rows
        if row + offset in rows
    )
    return [(a, b) for a, b in pairs if a is not None and b is not None]


def _gaps(
    table: Table, rows: Sequence[int | None], column: ResultColumn, reference: ResultColumn | None
) -> dict[int | None, int]:
    """Return the sign of one column less another, or by itself, in each of these rows."""
    signs = {}
    for row in rows:
        values = {cell.column: cell.value for cell in table.line(row)}
        if column in values and (reference is None or reference in values):
            signs[row] = _sign(values[column] - (values[reference] if reference else 0))
    return signs


def _against_rows(
    table: Table, column: ResultColumn, others: Sequence[int]
) -> dict[int | None, int]:
    signs: dict[int | None, int] = {}
    for row in table.rows:
        found = {_sign((column.numbers[row] or 0) - (column.numbers[one] or 0)) for one in others}
        signs[row] = found.pop() if len(found) == 1 else 0
    return signs


def _steps(table: Table, column: ResultColumn, may_be_several: bool) -> dict[int | None, int]:
    """Return the direction of each period from the one before it in the same series.

    Where there is only one series, None has the direction of its last period from its first.
    """
    time = table.time
    if time is None:
        return {}
    has_series = len({time.labels[row] for row in table.rows}) < len(table.rows)
    others = [key for key in table.keys if key is not time and has_series and may_be_several]
    series: dict[tuple[str, ...], list[int]] = {}
    for row in sorted(table.rows, key=lambda row: time.numbers[row] or 0):
        if column.numbers[row] is not None:
            series.setdefault(tuple(key.labels[row] for key in others), []).append(row)
    signs: dict[int | None, int] = {}
    for rows in series.values():
        if len({time.labels[row] for row in rows}) < len(rows) or len(rows) < 2:
            return {}
        values = [column.numbers[row] or 0 for row in rows]
        if not has_series:
            signs[None] = _sign(values[-1] - values[0])
        for row, (old, new) in zip(rows[1:], pairwise(values), strict=True):
            signs[row] = _sign(new - old)
    return signs


def _is_earlier(cell: Cell, other: Cell) -> bool:
    time = cell.table.time
    if time is None or cell.table is not other.table or cell.row is None or other.row is None:
        return False
    return (time.numbers[cell.row] or 0) < (time.numbers[other.row] or 0)


def _is_a_majority(mention: Mention) -> bool:
    share = re.fullmatch(r"([\d.]+) ?%", mention.text)
    return share is not None and float(share[1]) > 50


def _sign(value: float) -> int:
    return 0 if math.isclose(value, 0, abs_tol=1e-12) else int(math.copysign(1, value))
