"""Find the period that an analysis is about, and every place where its code depends on it."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from sqlglot import exp

from meadow_agents.analyses.pieces import Piece, spaced, subject_of
from meadow_agents.analyses.templates import filled
from meadow_data.common import DAY, MONTH_PATTERN, Period, month_number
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
_YEAR_SO_FAR = re.compile(r"(?i)ytd|year.(to.date|so.far)")
_QUARTER_SO_FAR = re.compile(r"(?i)qtd|quarter")
_OF_TIME = {
    "Y": re.compile(r"(?i)year|\byr\b|%Y"),
    "m": re.compile(r"(?i:month|\b(mo|mon|mth)\b)|%m"),
    "q": re.compile(r"(?i)quarter|\b(qtr|q)\b"),
    "w": re.compile(r"(?i)week|\bwk\b"),
}
_NUMBERED = re.compile(r"(?i)\b(m|p|q|w|wk|week|month|period|y|fy) \d")
_LABELS = (exp.Alias, exp.Select, exp.DPipe, exp.Concat, exp.If, exp.Case)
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
    literals = _literals(piece.tree)
    free = {one.name for one in literals if one.name.endswith("-01") and not subject_of(one)}
    for literal in literals:
        subject = subject_of(literal)
        test = literal.find_ancestor(exp.Predicate)
        text = literal.name
        if subject or len(free) == 1:  # Of two first days, the later may be a start or an end.
            yield from _month_meant(literal, subject)
        if subject is None or test is None:
            continue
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


def _month_meant(literal: exp.Literal, subject: exp.Expr | None) -> Iterator[Period]:
    """Yield the month of a label such as 'Nov 2017', or of a first day that is no mere bound."""
    text = literal.name
    is_tested = isinstance(literal.find_ancestor(exp.Predicate), (exp.EQ, exp.In))
    is_by_month = subject is not None and is_tested and _OF_TIME["m"].search(subject.sql("duckdb"))
    if re.fullmatch(rf"{_YEAR}-\d\d-01", text) and (is_by_month or subject is None):
        yield from filter(None, [Period.parse(text[:7])])
    elif re.fullmatch(rf"{_YEAR}\d\d", text) and is_by_month:
        yield from filter(None, [Period.parse(f"{text[:4]}-{text[4:]}")])
    elif subject and (named := re.fullmatch(rf"(?i)({MONTH_PATTERN})[- ](?:20)?(\d\d)", text)):
        yield from filter(None, [Period.parse(f"20{named[2]}-{month_number(named[1])}")])


def names_a_time(pieces: Sequence[Piece]) -> str:
    """Return a date, or the number of a month or the like, that the code tests for, or ""."""
    for literal in (one for piece in pieces for one in _literals(piece.tree)):
        subject = subject_of(literal)
        text = literal.name
        is_a_part = subject and re.fullmatch(r"\d{1,4}", text) and _part_named(subject, text)
        is_a_date = MENTION.match(text) and (literal.is_string or len(text) > 4)
        if is_a_part or (is_a_date and (MENTION.fullmatch(text) or text[0].isdigit())):
            return text
    return ""


def _ranges(start: date, end: date) -> Iterator[Period]:
    """Yield the range and, if it is several months, the last of them."""
    if start < end:
        period = Period(start, end)
        yield period
        if not period.grain and start.day == end.day == 1:
            yield Period.containing(end - DAY, "month")


def _part_named(subject: exp.Expr, digits: str) -> str:
    """Return "Y", "m", "q" or "w" if the number is compared as a year, month, quarter or week."""
    codes = "Y" if re.fullmatch(_YEAR, digits) else "mqw" if int(digits) <= 53 else ""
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
        self._words = f"{piece.step.question} {piece.sql}"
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
        rest = node.name
        for match in MENTION.finditer(self._piece.sql[start : node.meta["end"] + 1]):
            text = match[0]
            is_whole = text == node.name
            is_in_a_name = text.isalpha() and not is_whole
            if is_in_a_name and isinstance(node, exp.Literal) and subject_of(node):
                continue  # Such as the customer 'June Smith'.
            template = self._start_of_several(text, node)
            template = _template(text, self._near) if template is None else template
            if template and is_whole and isinstance(node, exp.Identifier) and not node.quoted:
                template = quote("a b", self._piece.dialect).replace("a b", template)
            if template or not is_in_a_name:
                self._add(start + match.start(), text, template)
                rest = rest.replace(text, " ", 1)
        if isinstance(node, exp.Identifier) or isinstance(node.parent, _LABELS):
            self._traces(spaced(rest), node)

    def _traces(self, words: str, node: exp.Expr) -> None:
        """Note a name or a label that spells some of the period in another way, as fy17 does."""
        day = self._period.start
        numbers = {day.year, day.year % 100, day.month, day.isocalendar().week}
        is_numbered = isinstance(node, exp.Literal) or _NUMBERED.search(words)
        for word in re.findall(r"[^\W_]+", words):
            if word.isdecimal() and len(word) < 5:
                is_own = int(word) in numbers and (is_numbered or len(word) == 4)
            else:
                is_own = bool(MENTION.fullmatch(word)) and month_number(word) == day.month
            if is_own:
                self._add(0, node.name, "")

    def _start_of_several(self, text: str, node: exp.Expr) -> str | None:
        """Return the template for where several periods begin, or "" if that could mean two things.

        Return None if the text begins no such range.
        """
        first = Period.parse(text)
        end = _end_of_range(node)
        period = self._period
        if first is None or end is None or period.grain not in ("month", "quarter"):
            return None
        is_one = Period(first.start, end).grain == period.grain
        is_so_far = _YEAR_SO_FAR.search(self._words)
        if (first.start.month, first.start.day) == (1, 1):
            if is_one:
                return "" if is_so_far and period.start.month == 1 else None
            could_roll = text in self._near or text in self._windows
            year = self._near.get(text[:4], "")
            return year and year + text[4:] if is_so_far or not could_roll else ""
        if is_one:
            return None
        if first.start.month % 3 == 1 and (
            _QUARTER_SO_FAR.search(self._words) or text not in self._near
        ):
            return ""
        return self._near.get(text) or self._windows.get(text, "")

    def _number(self, literal: exp.Literal) -> None:
        digits = literal.name.partition(".")[0]
        start = literal.meta["start"] + literal.is_string
        subject = subject_of(literal)
        code = _part_named(subject, digits) if subject else ""
        operand: exp.Expr = literal
        while isinstance(operand.parent, (exp.Cast, exp.Paren)):
            operand = operand.parent
        is_a_divisor = isinstance(operand.parent, exp.Div) and operand.arg_key == "expression"
        is_a_figure = isinstance(operand.parent, (exp.Div, exp.Mul, exp.Alias))
        if code == "w":
            self._add(start, digits, "")
        elif code in ("m", "q"):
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
        elif is_a_figure and int(digits) in _LENGTHS.get(self._period.grain, ()):
            is_alone = not any("period-" in edit.text for edit in self._edits)
            is_own = int(digits) == len(self._period.days) and is_alone and is_a_divisor
            self._add(start, digits, f"{{{PERIOD}:days}}" if is_own else "")
        elif (
            is_a_figure
            and self._period.grain == "month"
            and int(digits) == self._period.start.month
        ):
            is_named = _OF_TIME["m"].search(operand.parent.alias if operand.parent else "")
            if is_named or (is_a_divisor and int(digits) > 1):
                self._add(start, digits, "")  # It may count the months so far.

    def _add(self, start: int, text: str, template: str) -> None:
        if template:
            self._edits.append(Edit(start, start + len(text), template))
        (self._dating.moving if template else self._dating.unexplained).append(text)


def _end_of_range(node: exp.Expr) -> date | None:
    """Return the day after the range whose low bound this is, if that is written out."""
    test = node.find_ancestor(exp.Predicate)
    if not (isinstance(node, exp.Literal) and isinstance(test, (exp.Between, exp.GTE))):
        return None
    highs: list[tuple[exp.Expr, bool]] = []
    if isinstance(test, exp.Between):
        if not any(one is node for one in test.args["low"].walk()):
            return None
        highs.append((test.args["high"], True))
    whole: exp.Expr = test
    while isinstance(whole.parent, (exp.And, exp.Paren)):
        whole = whole.parent
    others = (one for one in whole.find_all(exp.LT, exp.LTE) if one.this == test.this)
    highs += ((one.expression, isinstance(one, exp.LTE)) for one in others)
    for high, is_inclusive in highs:
        literal = high.find(exp.Literal)
        if high.find(exp.Interval) or not (literal and (last := Period.parse(literal.name[:10]))):
            return None
        return last.end if is_inclusive else last.start
    return None
