"""Traces each figure and name in a model's prose to a result, and marks those with no source.

A model does no arithmetic. It writes a formula of cell values, such as `{120 - 80}`, which is
evaluated here. Checking its own results would not work: among all the differences and shares
that cells could give, almost any figure would find a match.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from meadow_data.common.months import MONTH_PATTERN, MONTHS
from meadow_data.common.words import text_words
from meadow_data.query.results import Result
from meadow_data.summaries.columns import ResultColumn, is_total_label
from meadow_data.summaries.model import UNSOURCED_MARK, Prose
from meadow_data.summaries.names import Names
from meadow_data.summaries.numbers import figure, percent
from meadow_data.summaries.result_digest import digest

_SPELT = {
    word: value
    for value, word in enumerate(
        ["three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"], 3
    )
}
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
FIGURE = re.compile(
    r"\{(?P<sum>[^{}]*)\}(?P<per> ?%)?"
    rf"|(?P<day>\b\d{{4}}-\d\d(?:-\d\d)?\b|\b\d\d?(?:st|nd|rd|th)? (?:{MONTH_PATTERN})\b"
    rf"|\b(?:{MONTH_PATTERN}) \d\d?(?:st|nd|rd|th)?\b(?![,.]\d|%))"
    rf"|(?P<sign>(?<![\w%])[-−])?[$€£]?(?<![\w.])(?P<digits>{_NUMBER})"
    r"(?P<unit> ?%| per ?cent\b| ?(?:k|K|M|m|bn|thousand|million|billion)\b)?"
    rf"|\b(?P<spelt>(?i:{'|'.join(_SPELT)}))\b"
    r"|\b(?P<vague>(?i:twice|halved|doubled|tripled|(?:an?|two|three)[ -](?:third|fifth)s?"
    r"|(?<!first )(?<!second )half(?= (?:of|the)\b)))\b"
)
_UNITS = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_ROUGHLY = re.compile(r"(?i)(\b(about|around|roughly|nearly|almost|approximately)|~) ?\W?$")
_GREW = re.compile(
    r"(?i)\b(rose|grew|gained|increased|up|(rise|gain|increase) of)( by)?( \w+)? \W?$"
)
_IS_IN_PERCENT = re.compile(r"(?i)pct|percent|%|rate|share|margin")
_SENTENCE_END = re.compile(r"((?:^|\s*\n)\s*\d\d?[.)] |\s*\n\s*|(?<=[.!?;])\s+(?=\D))")
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_PLAIN_NUMBERS = (1, 2, 100)


class _Cell(NamedTuple):
    """A number that a figure may cite, and where it is."""

    value: float
    view: str
    row: int
    column: int
    as_percent: tuple[float, ...] = ()
    """The percentages that it may be written as: 25 for the value 0.25."""
    label: str = ""
    """The name of its row, if it has one."""
    rivals: frozenset[str] = frozenset()
    """The names of all the rows of its result."""


class Sources:
    """The numbers, dates and names that a model's prose may quote.

    `results` are keyed by view name. `found` is Meadow's own prose about them, and `given` is any
    other known text, such as the question. Words in `vocabulary` are not taken for unknown names.
    `is_stored` tells whether a word is a value somewhere in the data. Without it, only figures
    are traced.
    """

    def __init__(
        self,
        results: Mapping[str, Result],
        found: Sequence[Prose] = (),
        given: str = "",
        vocabulary: str = "",
        is_stored: Callable[[str], bool] | None = None,
    ) -> None:
        self._cells = [cell for view, result in results.items() for cell in _cells(view, result)]
        self._cells += [cell for prose in found for cell in _computed_in(prose, self._cells)]
        columns = [c for result in results.values() for c in ResultColumn.all_of(result)]
        values = {text for c in columns if not c.is_measure for text in (*c.labels, *c.spoken)}
        known_text = " ".join(
            [given, *map(_without_cited_figures, found), *(column.name for column in columns)]
        )
        self._names = Names(values, f"{known_text} {vocabulary}", is_stored)
        self._abbreviations = {word for text in values for word in text.split() if word[-1] == "."}
        self._given_numbers = {
            _parse_number(digits) for digits in re.findall(rf"(?<![\w.]){_NUMBER}", known_text)
        }
        self._given_shares = {_parse_number(d) for d in re.findall(rf"({_NUMBER}) ?%", given)}
        times = " ".join([known_text, *(text for c in columns if c.is_time for text in c.labels)])
        self._given_numbers |= {float(year) for year in re.findall(r"\b\d{4}(?=-|\b)", times)}
        self._days = set(_days(times))

    def trace(self, text: str, view: str = "") -> Prose:
        """Return the text with its figures cited, formulas evaluated, and unsourced parts marked.

        If several cells fit a figure, one of `view` is preferred.
        """
        self._cells.sort(key=lambda cell: cell.view != view)
        pieces = self.sentences_in(text)
        return Prose.of(*(Prose.of(self._trace_sentence(one), gap) for one, gap in pieces))

    def is_given(self, figure: str) -> bool:
        """Return whether the question, the code or a heading has this number."""
        token = FIGURE.fullmatch(figure)
        if token is None or not token["digits"]:
            return False
        given = self._given_shares if "%" in figure else self._given_numbers
        return value_and_tolerance(token)[0] in given

    def sentences_in(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each sentence or line of the text, with what separates it from the next."""
        start = 0
        for separator in _SENTENCE_END.finditer(text):
            sentence = text[start : separator.start()]
            ends_in_abbreviation = sentence.rpartition(" ")[2] in self._abbreviations
            if "\n" in separator[0] or not ends_in_abbreviation:
                yield sentence, separator[0]
                start = separator.end()
        yield text[start:], ""

    def _trace_sentence(self, text: str) -> Prose:
        named, unknown = self._names.read(text)
        names = {" ".join(text_words(text[start:end])) for start, end in named}
        spans = [(start, end, _mark_unsourced(text[start:end])) for start, end in unknown]
        for token in FIGURE.finditer(text):
            # A figure within a name, as in "Route 66", is part of it.
            if not any(a <= token.start() and token.end() <= b for a, b in (*named, *unknown)):
                spans.append((*token.span(), self._trace_token(token, names)))
        parts: list[str | Prose] = []
        position = 0
        for start, end, prose in sorted(spans, key=lambda span: span[:2]):
            if start >= position:
                parts += [text[position:start], prose]
                position = end
        return Prose.of(*parts, text[position:])

    def _trace_token(self, token: re.Match[str], named: set[str]) -> Prose:
        """Trace one figure, date or formula. `named` has the result values in its sentence."""
        text = token[0]
        if token["sum"] is not None:
            return self._evaluate_formula(token["sum"], bool(token["per"]))
        if token["day"]:
            return Prose(text) if self._days.issuperset(_days(text)) else _mark_unsourced(text)
        if token["vague"]:
            return _mark_unsourced(text)
        is_share = "%" in text or "cent" in text
        value, tolerance = value_and_tolerance(token)
        fitting = [
            cell
            for cell in self._cells
            for number in (cell.as_percent if is_share else (cell.value,))
            if abs(abs(number) - value) <= tolerance and sign_fits(number, token)
            if cell.label in named or named.isdisjoint(cell.rivals)
        ]
        is_year = re.fullmatch(r"(19|20)\d\d", text) is not None and value in self._given_numbers
        if fitting and not is_year:
            cell = min(fitting, key=lambda cell: cell.label not in named)
            return Prose.cited(text, cell.view, cell.row, cell.column)
        is_given = value in (self._given_shares if is_share else self._given_numbers)
        counts_names = bool(token["spelt"]) and value <= len(named)
        return Prose(text) if is_given or counts_names else _mark_unsourced(text)

    def _evaluate_formula(self, formula: str, is_share: bool) -> Prose:
        """Compute a formula and cite its first cell. Mark it if an operand has no source."""
        used: list[_Cell] = []

        def value(node: ast.expr) -> float:
            match node:
                case ast.BinOp(left, sign, right):
                    return _OPERATORS[type(sign)](value(left), value(right))
                case ast.UnaryOp(ast.USub(), operand):
                    return -value(operand)
                case ast.Call(ast.Name("abs"), [operand]):
                    return abs(value(operand))
                case ast.Constant(int() | float() as number):
                    tolerance = _tolerance(str(ast.get_source_segment(source, node)))
                    near = [c for c in self._cells if abs(abs(c.value) - number) <= tolerance]
                    if number in _PLAIN_NUMBERS or (not near and number in self._given_numbers):
                        return number
                    used.append(min(near, key=lambda cell: abs(abs(cell.value) - number)))
                    return abs(used[-1].value)
            raise ValueError

        source = re.sub(r"(?<=\d),(?=\d{3})", "", formula).replace("−", "-").strip()
        with suppress(SyntaxError, ValueError, KeyError, ArithmeticError, RecursionError):
            result = value(ast.parse(source, mode="eval").body)
            is_fraction = is_share and "/" in source and not re.search(r"\b100\b", source)
            if is_share:
                scale = 1 if is_fraction else 100
                text = percent(result / scale)
            else:
                text = figure(result)
            if used:
                return Prose.cited(text, used[0].view, used[0].row, used[0].column)
        return _mark_unsourced(f"({formula}){'%' if is_share else ''}")


def _mark_unsourced(text: str) -> Prose:
    return Prose(text + UNSOURCED_MARK, unsourced=(text,))


def _cells(view: str, result: Result) -> Iterator[_Cell]:
    """Yield the numbers that a model was shown of a result: cells, totals and the row count."""
    columns = ResultColumn.all_of(result)
    shown = digest(result)
    label_column = next((c for c in columns if not (c.is_number or c.is_time)), None)
    labels = {
        row: " ".join(text_words(label_column.labels[row]))
        for row in shown.rows
        if label_column and not is_total_label(label_column.values[row])
    }
    all_labels = frozenset(labels.values())
    for column in columns:
        if not column.is_number:
            continue
        for row in shown.rows:
            value = column.numbers[row]
            if value is None:
                continue
            as_percent: tuple[float, ...] = (100 * value,)
            if column.unit.scale:
                as_percent = (column.unit.scale * value,)
            elif _IS_IN_PERCENT.search(column.name):
                as_percent += (value,)
            label = labels.get(row, "")
            rivals = all_labels if label else frozenset()
            yield _Cell(value, view, row, column.place, as_percent, label, rivals)
    for column_index, total in shown.totals.items():
        yield _Cell(total, view, 0, column_index)
    yield _Cell(result.count, view, 0, 0)


def _computed_in(prose: Prose, cells: Sequence[_Cell]) -> Iterator[_Cell]:
    """Yield the figures that Meadow computed for its own prose.

    A figure that is also in `cells` is skipped, so that it stays tied to its row.
    """
    for cited in prose.citations:
        token = FIGURE.fullmatch(prose.text[cited.start : cited.end])
        if not (token and token["digits"]):
            continue
        magnitude = _parse_number(token["digits"])
        location = (cited.view, cited.row, cited.column)
        value = -magnitude if token["sign"] else magnitude
        if token["unit"]:
            yield _Cell(value / 100, *location, (value, -value))
        elif all(abs(abs(cell.value) - magnitude) > _tolerance(token["digits"]) for cell in cells):
            yield _Cell(value, *location)


def _without_cited_figures(prose: Prose) -> str:
    text = prose.text
    for cited in reversed(prose.citations):
        text = text[: cited.start] + text[cited.end :]
    return text


def _parse_number(digits: str) -> float:
    return float(digits.replace(",", ""))


def _tolerance(digits: str) -> float:
    """Return how far the true value may be from one that was rounded to these digits."""
    return 0.5000001 * 10.0 ** -len(digits.partition(".")[2])


def value_and_tolerance(token: re.Match[str]) -> tuple[float, float]:
    """Return the unsigned value of a figure, and how far a cell may be from it and still match."""
    if token["spelt"]:
        return _SPELT[token["spelt"].lower()], 0
    digits = token["digits"].replace(",", "")
    unit = _UNITS.get((token["unit"] or "").strip().lower(), 1)
    is_rough = "." not in digits and _ROUGHLY.search(token.string[: token.start()])
    zeros = len(digits) - len(digits.rstrip("0") or "0") if is_rough else 0
    return float(digits) * unit, _tolerance(digits) * 10**zeros * unit


def sign_fits(value: float, token: re.Match[str]) -> bool:
    """Return whether the value's sign agrees with the figure and the words before it.

    Words such as "fell by" may stand for the minus sign, but "rose by" may not.
    """
    if token["sign"]:
        return value <= 0
    return value >= 0 or not _GREW.search(token.string[: token.start()])


def _days(text: str) -> Iterator[Any]:
    """Yield the month of each date as 1997-06, and its day as (6, 30)."""
    for year, month, day in re.findall(r"\b(\d{4})-(\d\d)(?:-(\d\d))?", text):
        yield f"{year}-{month}"
        if day:
            yield int(month), int(day)
    for number, name in enumerate(MONTHS, 1):
        month = rf"{name[:3]}(?:{name[3:]})?"
        for pair in re.findall(rf"\b(\d\d?)\w{{0,2}} {month}\b|\b{month} (\d\d?)(?!\d)", text):
            yield number, int("".join(pair))
