"""Find the period that an analysis is about, and every place where its code depends on it."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from sqlglot import exp

from meadow_agents.analyses.pieces import Piece, subject_of
from meadow_agents.analyses.templates import filled
from meadow_data.common import DAY, MONTH_PATTERN, Period
from meadow_data.sql import Edit, quote

PERIOD = "period"

_YEAR = r"(?:19|20)\d\d"
MENTION = re.compile(
    rf"(?<![^\W_])(?:{_YEAR}[-/_.]\d\d(?:[-/_.]\d\d)?|(?:\d\d?[-/.]){{1,2}}{_YEAR}"
    rf"|{_YEAR}[01]\d(?:[0-3]\d)?|{_YEAR}[- _]?Q[1-4]|Q[1-4](?:[- _]?{_YEAR})?"
    rf"|(?:{MONTH_PATTERN})(?:[- _]?(?:{_YEAR}|\d\d))?|{_YEAR})(?:(?![^\W_])|(?=T\d))",
    re.IGNORECASE,
)
_FORMATS = (
    *(f"%Y{mark}%m{mark}%d" for mark in ("-", "/", "_", ".", "")),
    *(f"%Y{mark}%m" for mark in ("-", "/", "_", ".", "")),
    *(f"%m{mark}%Y" for mark in "-/"),
    *(f"{name}{mark}%Y" for name in ("%B", "%b") for mark in (" ", "-", "_", "")),
    *(f"{name}{mark}%y" for name in ("%b", "%B") for mark in (" ", "-", "_", "")),
    *("%B", "%b"),
)
_QUARTER_FORMATS = (
    *(f"%Y{mark}Q%q" for mark in ("-", " ", "_", "")),
    *(f"Q%q{mark}%Y" for mark in ("-", " ", "_", "")),
    "Q%q",
)
_NEAR = ("", ".end", ".last", "-1", "-1.last", "-1y", "-1y.end", "-1y.last")
_WINDOWS = ("-2", "-5", "-11")
_TO_DATE = re.compile(r"(?i)ytd|year.to.date")
_OF_TIME = {
    "Y": re.compile(r"(?i)year|\byr\b|%Y"),
    "m": re.compile(r"(?i)month|%m"),
    "q": re.compile(r"(?i)quarter"),
}
_LENGTHS = {"month": range(28, 32), "quarter": range(90, 93), "year": range(365, 367)}


class Dating(NamedTuple):
    """How some code depends on one period."""

    period: Period
    edits: dict[str, list[Edit]]
    """For each piece of SQL, the templates that go in place of what belongs to the period."""
    moving: list[str]
    """The text that those templates replace."""
    unexplained: list[str]
    """Dates and the like that may or may not move with the period."""


def dating_of(pieces: Sequence[Piece], tables: Collection[str]) -> Dating | None:
    """Return the period that explains the most of the code's dates, or None if it tests for none.

    `tables` are the tables whose names may hold the period.
    """
    candidates = {period for piece in pieces for period in _periods_tested(piece)}
    datings = [dating_for(period, pieces, tables) for period in candidates]

    def rank(dating: Dating) -> tuple[int, bool, date, date]:
        period = dating.period
        return -len(dating.unexplained), bool(period.grain), period.end, period.start

    return max(datings, key=rank, default=None)


def dating_for(period: Period, pieces: Sequence[Piece], tables: Collection[str]) -> Dating:
    dating = Dating(period, {}, [], [])
    for piece in pieces:
        if piece.tree is None:
            dating.unexplained.extend(MENTION.findall(piece.sql))
            continue
        finder = _Finder(dating, piece, piece.tree)
        dating.edits[piece.sql] = finder.edits(tables)
    return dating


def templated_words(words: str, period: Period) -> str:
    """Return a heading with templates for the periods that it names."""
    spellings = _spellings(period, _NEAR)

    def template(match: re.Match[str]) -> str:
        return match[0] if match[0] == "may" else _template(match[0], spellings) or match[0]

    return MENTION.sub(template, words)


def time_columns(pieces: Sequence[Piece]) -> Iterator[exp.Column]:
    """Yield the columns that the code compares with a date, a month or a year."""
    for literal in (one for piece in pieces for one in _literals(piece.tree)):
        if re.match(_YEAR, literal.name) and (subject := subject_of(literal)):
            yield from subject.find_all(exp.Column)


def _literals(tree: exp.Expr | None) -> list[exp.Literal]:
    found = tree.find_all(exp.Literal) if tree else ()
    return sorted((one for one in found if "start" in one.meta), key=lambda one: one.meta["start"])


def _periods_tested(piece: Piece) -> Iterator[Period]:
    """Yield each range between two bounds, and each month, quarter or year that is tested for."""
    lows: dict[exp.Expr, date] = {}
    parts: dict[str, int] = {}
    for literal in _literals(piece.tree):
        subject = subject_of(literal)
        test = literal.find_ancestor(exp.Predicate)
        if subject is None or test is None:
            continue
        text = literal.name
        if re.fullmatch(r"\d{1,4}", text) and (code := _part_named(subject, text)):
            parts.setdefault(code, int(text))
        elif "-" in text and (period := Period.parse(text[:10].rstrip("-%"))):
            is_high = subject in lows and not isinstance(test, (exp.GTE, exp.GT, exp.EQ, exp.In))
            if period.grain != "day":
                yield period
            elif is_high and (end := period.start if isinstance(test, exp.LT) else period.end):
                yield from _ranges(lows.pop(subject), end)
            elif isinstance(test, (exp.GTE, exp.Between)):
                lows[subject] = period.start
    if "Y" in parts:
        part = f"-{parts['m']}" if "m" in parts else f"-Q{parts['q']}" if "q" in parts else ""
        yield from filter(None, [Period.parse(f"{parts['Y']}{part}")])


def _ranges(start: date, end: date) -> Iterator[Period]:
    """Yield the range and, if it is several months, the last of them."""
    if start < end:
        period = Period(start, end)
        yield period
        if not period.grain and start.day == end.day == 1:
            yield Period.containing(end - DAY, "month")


def _part_named(subject: exp.Expr, digits: str) -> str:
    """Return "Y", "m" or "q" if the number is compared as a year, a month or a quarter."""
    codes = "Y" if re.fullmatch(_YEAR, digits) else "mq" if int(digits) <= 12 else ""
    return next((code for code in codes if _OF_TIME[code].search(subject.sql("duckdb"))), "")


def _spellings(period: Period, anchors: Sequence[str]) -> dict[str, str]:
    """Return the template for each way of writing these days. The first to fit is the likeliest."""
    formats = {"quarter": (*_FORMATS, *_QUARTER_FORMATS), "month": _FORMATS}.get(period.grain)
    templates = [
        f"{{{PERIOD}{anchor}:{written}}}"
        for anchor, written in product(anchors, formats or _FORMATS[:10])
        if "%d" in written or not (anchor.endswith("last") and period.grain == "month")
    ]
    templates += [f"{{{PERIOD}{anchor}:%Y}}" for anchor in ("", "-1y", "-2y") if period.grain]
    templates += [f"{{{PERIOD}.end:%Y}}"] if period.grain == "year" else []
    return {filled(one, {PERIOD: period}).lower(): one for one in reversed(templates)}


def _template(mention: str, spellings: dict[str, str]) -> str:
    template = spellings.get(mention.lower(), "")
    flag = "#" if mention.islower() else "^" if mention.isupper() else ""
    template = re.sub(r"%(?=[bB])", f"%{flag}", template)
    return template.replace("Q%", "q%") if mention.islower() else template


class _Finder:
    """Finds what belongs to the period in one piece of SQL."""

    def __init__(self, dating: Dating, piece: Piece, tree: exp.Expr) -> None:
        self._dating = dating
        self._period = dating.period
        self._piece = piece
        self._tree = tree
        self._is_to_date = bool(_TO_DATE.search(f"{piece.step.question} {piece.sql}"))
        self._near = _spellings(self._period, _NEAR)
        self._windows = _spellings(self._period, _WINDOWS if self._period.grain == "month" else ())
        self._edits: list[Edit] = []

    def edits(self, tables: Collection[str]) -> list[Edit]:
        for name in self._tree.find_all(exp.Identifier):
            is_a_table = isinstance(name.parent, (exp.Table, exp.TableAlias))
            if "start" in name.meta and (
                name.name.lower() in tables if is_a_table or name.arg_key == "table" else True
            ):
                self._mentions(name)
        numbers = []
        for literal in _literals(self._tree):
            if re.fullmatch(r"\d+(\.0*)?", literal.name):
                numbers.append(literal)
            elif literal.is_string:
                self._mentions(literal)
        for literal in sorted(numbers, key=lambda one: subject_of(one) is None):
            self._number(literal)
        return self._edits

    def _mentions(self, node: exp.Expr) -> None:
        start = node.meta["start"]
        for match in MENTION.finditer(self._piece.sql[start : node.meta["end"] + 1]):
            text = match[0]
            is_whole = text == node.name
            is_in_a_name = text.isalpha() and not is_whole
            if is_in_a_name and isinstance(node, exp.Literal) and subject_of(node):
                continue  # Such as the customer 'June Smith'.
            template = self._year_start(text, node) or _template(text, self._near)
            template = template or self._window(text, node)
            if template and is_whole and isinstance(node, exp.Identifier) and not node.quoted:
                template = quote("a b", self._piece.dialect).replace("a b", template)
            if template or not is_in_a_name:
                self._add(start + match.start(), text, template)

    def _year_start(self, text: str, node: exp.Expr) -> str:
        """Return the template for 1 January, where it begins the year so far."""
        is_plain = text.lower() not in self._near and text.lower() not in self._windows
        if (match := re.fullmatch(rf"({_YEAR})(-01(-01)?)", text)) and _is_a_low_bound(node):
            year = self._near.get(match[1])
            if year and (is_plain or self._is_to_date):
                return year + match[2]
        return ""

    def _window(self, text: str, node: exp.Expr) -> str:
        """Return the template for the start of the last 3, 6 or 12 months."""
        may_begin_the_year = re.fullmatch(rf"{_YEAR}-01(-01)?", text)
        is_sure = _is_a_low_bound(node) and not may_begin_the_year
        return _template(text, self._windows) if is_sure else ""

    def _number(self, literal: exp.Literal) -> None:
        digits = literal.name.partition(".")[0]
        start = literal.meta["start"] + literal.is_string
        subject = subject_of(literal)
        code = _part_named(subject, digits) if subject else ""
        is_arithmetic = isinstance(literal.parent, (exp.Div, exp.Mul))
        if code in ("m", "q"):
            flag = "" if literal.is_string and len(digits) == 2 else "-"
            template = f"{{{PERIOD}:%{flag}{code}}}"
            fits = self._period.grain == {"m": "month", "q": "quarter"}[code]
            is_own = fits and filled(template, {PERIOD: self._period}) == digits
            if is_own or self._period.grain != "year":
                self._add(start, digits, template if is_own else "")
        elif MENTION.fullmatch(digits) and (code or len(digits) > 4 or not subject):
            template = self._near.get(digits, "")
            if code or template or literal.is_string:
                is_sure = subject or literal.is_string or isinstance(literal.parent, exp.Alias)
                self._add(start, digits, template if is_sure else "")
        elif is_arithmetic and int(digits) in _LENGTHS.get(self._period.grain, ()):
            is_alone = not any("period-" in edit.text for edit in self._edits)
            is_own = int(digits) == len(self._period.days) and is_alone
            self._add(start, digits, f"{{{PERIOD}:days}}" if is_own else "")

    def _add(self, start: int, text: str, template: str) -> None:
        if template:
            self._edits.append(Edit(start, start + len(text), template))
        (self._dating.moving if template else self._dating.unexplained).append(text)


def _is_a_low_bound(node: exp.Expr) -> bool:
    test = node.find_ancestor(exp.Predicate)
    is_low = isinstance(test, exp.Between) and node in test.args["low"].walk()
    return isinstance(node, exp.Literal) and (is_low or isinstance(test, exp.GTE))
