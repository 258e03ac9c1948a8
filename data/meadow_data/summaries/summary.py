"""Summarises a result in a sentence or two. No model is used, so it claims only what rows show."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal

from meadow_data.common.display import capital, plural
from meadow_data.common.months import MONTHS
from meadow_data.common.words import name_words, text_words
from meadow_data.knowledge.roles.names import PERCENTS, RATIOS, has_word
from meadow_data.query.results import Result, Unit
from meadow_data.summaries.columns import ResultColumn, is_total_label, total_rows
from meadow_data.summaries.model import Prose
from meadow_data.summaries.numbers import NumberFormat, percent
from meadow_data.summaries.outline import QueryOutline

_MOST_NAMED = 4
_FIRST_YEAR = 1_000
_MOST_COLUMNS_RANKED = 6


def summarise(result: Result, sql: str, dialect: str, question: str = "", view: str = "") -> Prose:
    """Return a sentence or two on what the result shows, with each figure citing its cell.

    `sql` is self-contained, or empty if no query gave the rows. `view` is the name to cite.
    """
    if not result.rows:
        return Prose("No rows match.")
    return _summary_of(result, sql, dialect, question, view).sentences()


def is_plain(result: Result, sql: str, dialect: str) -> bool:
    """Return whether code's sentence says all: of one value, or one measure's ranking or series."""
    return not result.rows or _summary_of(result, sql, dialect, "", "").is_plain


def _summary_of(result: Result, sql: str, dialect: str, question: str, view: str) -> "_Summary":
    outline = QueryOutline.of(sql, dialect, result.columns)
    proper_nouns = {*MONTHS, *re.findall(r"(?<=[\w,] )\w+", question), *re.findall(r"'(\w+)", sql)}
    headings = []
    for index, name in enumerate(result.columns):
        if index in outline.counts and len(name) == 1:
            headings.append("count")
        else:
            headings.append(_in_a_sentence(name, proper_nouns))
    return _Summary(replace(result, columns=headings), outline, question, view)


def _in_a_sentence(heading: str, proper_nouns: Collection[str]) -> str:
    """Lower the capital of a heading such as "Number of orders", unless it begins with a name."""
    first, _, rest = heading.partition(" ")
    is_lower = re.sub(r"\b[A-Z]{2,}\b", "", rest).islower()
    is_plain = first.istitle() and is_lower and first not in proper_nouns
    return f"{first.lower()} {rest}" if is_plain else heading


class _Summary:
    """Words one result. Its measures are the columns of figures, and its keys are the others."""

    def __init__(self, result: Result, outline: QueryOutline, question: str, view: str) -> None:
        self._outline = outline
        self._view = view
        self._columns = ResultColumn.all_of(result)
        self._count = len(result.rows)
        self._is_truncated = result.truncated or result.omitted > 0
        self._measures = [c for c in self._columns if c.is_measure and c.place not in outline.keys]
        self._keys = [column for column in self._columns if column not in self._measures]
        question_words = set(text_words(question))
        self._measures.sort(
            key=lambda column: (
                column.place != outline.sorted_by,
                -_share_named(name_words(column.name), question_words),
                column.place not in outline.aggregated,
            )
        )
        self._totals = total_rows(result)
        if outline.has_subtotals or outline.is_union:
            self._totals |= {row for row in range(self._count) if self._is_called_a_total(row)}

    @property
    def is_plain(self) -> bool:
        if self._count == 1 and not self._is_truncated:
            return len(self._columns) == 1 or (len(self._measures) == 1 and len(self._keys) < 3)
        is_a_list = len(self._columns) == 1 and not self._measures
        return is_a_list or (len(self._measures) == 1 and self._shape() is not None)

    def sentences(self) -> Prose:
        """Word one row, a ranking or a series. Of any other result, say only what it holds."""
        if self._count == 1 and not self._is_truncated:
            return self._one_row()
        shape = self._shape()
        if shape is None:
            return self._listing()
        measure = self._measures[0]
        rows = self._rows_with(measure)
        if shape == "ranking":
            return self._ranking(measure, rows)
        return self._series(measure, sorted(rows, key=lambda row: self._keys[0].numbers[row] or 0))

    def _shape(self) -> Literal["ranking", "series"] | None:
        """Return the result's shape, if the query and the columns' roles leave no doubt of it."""
        if not self._measures or not self._keys or self._measures[0].unit is Unit.MIXED:
            return None
        outline = self._outline
        measure = self._measures[0]
        rows = self._rows_with(measure)
        is_alone = len(self._measures) == 1
        # The rows of a union may be unlike things, such as the stages of a funnel.
        if len(rows) < 2 or (outline.is_union and not self._totals):
            return None
        if measure.place == outline.sorted_by:
            # Beside other figures, one that changes sign is a gap between them, and no size.
            is_a_size = is_alone or all((measure.numbers[row] or 0) >= 0 for row in rows)
            return "ranking" if is_a_size else None
        labels = {tuple(key.labels[row] for key in self._keys) for row in rows}
        if not is_alone or len(labels) < len(rows):
            return None
        time = self._keys[0]
        if len(self._keys) == 1 and time.is_time:
            moments = [time.numbers[row] for row in rows]
            known = [moment for moment in moments if moment is not None]
            # The number of a month or an hour does not say which came first.
            is_cyclic = time.is_number and max(known, default=0) < _FIRST_YEAR
            is_out_of_order = is_cyclic and outline.is_ordered and outline.sorted_by != time.place
            return None if known != moments or is_out_of_order else "series"
        has_times = any(key.is_time for key in self._keys)
        is_a_grid = len(self._keys) > 1 and len({self._keys[0].labels[r] for r in rows}) < len(rows)
        is_grouped = measure.place in outline.aggregated
        return "ranking" if is_grouped and not (has_times or is_a_grid) else None

    def _rows_with(self, measure: ResultColumn) -> list[int]:
        rows = (row for row in range(self._count) if measure.numbers[row] is not None)
        return [row for row in rows if row not in self._totals]

    def _is_called_a_total(self, row: int) -> bool:
        cells = [key.values[row] for key in self._keys]
        is_rolled_up = self._outline.has_subtotals and None in cells
        return is_rolled_up or any(map(is_total_label, cells))

    def _figure(self, column: ResultColumn, row: int) -> Prose:
        value = column.values[row]
        is_figure = column.is_measure and value is not None and not column.is_text
        text = NumberFormat.of(column)(value) if is_figure else column.spoken[row]
        return Prose.cited(text, self._view, row, column.place)

    def _label(self, row: int) -> str:
        """Return a name for the row, from its text and time keys, or else its numeric ones."""
        text_keys = [key for key in self._keys if not key.is_number or key.is_time][:3]
        is_person = len(text_keys) > 1 and "first" in name_words(text_keys[0].name)
        key_count = 2 if is_person else 1
        keys = text_keys[:key_count] or self._keys[:2]
        grouping = [key for key in self._keys if key.place in self._outline.keys]
        # Add more keys for as long as some rows would have the same name.
        for candidate in dict.fromkeys([*text_keys, *grouping]):
            if candidate in keys:
                continue
            distinct_labels = set(zip(*(key.labels for key in keys), strict=True))
            if len(distinct_labels) < self._count:
                keys = [*keys, candidate]
        separator = " " if is_person else " · "
        return separator.join(_in_words(key, row) for key in keys)

    def _capitalise_label(self, label: str) -> str:
        """Capitalise a label that starts with a column's name. A stored value keeps its case."""
        is_named = any(label.startswith(f"{key.words} ") and key.is_number for key in self._keys)
        return capital(label) if is_named else label

    def _one_row(self) -> Prose:
        columns = self._columns
        if all(column.values[0] is None for column in columns):
            return Prose("The result is empty (NULL), as it is when no rows match.")
        is_named = self._keys and self._outline.aggregated.isdisjoint(k.place for k in self._keys)
        if is_named and self._measures and len(columns) <= _MOST_COLUMNS_RANKED:
            shown = sorted(self._measures[:3], key=lambda column: column.place)
            cells = [Prose.of(f"{c.words} ", self._figure(c, 0)) for c in shown]
            return Prose.of(f"{self._capitalise_label(self._label(0))}: ", Prose.listed(cells), ".")
        if len(columns) == 1:
            return Prose.of(f"{capital(columns[0].words)}: ", self._figure(columns[0], 0), ".")
        cells = [Prose.of(f"{c.words} ", self._figure(c, 0)) for c in columns[:_MOST_NAMED]]
        more = [Prose("more")] if columns[_MOST_NAMED:] else []
        return Prose.of("One row, with ", Prose.listed([*cells, *more]), ".")

    def _size(self) -> str:
        return f"{'More than ' if self._is_truncated else ''}{plural(self._count, 'row')}"

    def _listing(self) -> Prose:
        """Say how many rows there are, and either what they hold or how the first are named."""
        if self._measures and len(self._keys) < 3:
            figures = sorted(self._measures, key=lambda column: column.place)
            names = [column.words for column in figures]
            if names[_MOST_NAMED:]:
                names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more figures"]
            keys = Prose.listed([key.words for key in self._keys]).text
            by = f" by {keys}" if keys else ""
            return Prose.of(capital(Prose.listed(names).text), f"{by}: {self._size().lower()}.")
        if not self._keys or len(self._columns) > 3:
            return Prose(f"{self._size()}.")
        lists_all = self._count <= _MOST_NAMED + 1 and not self._is_truncated
        listed_count = self._count if lists_all else min(self._count, 3)
        names = [self._label(row) for row in range(listed_count)]
        lead = ": " if lists_all else ", beginning with "
        return Prose.of(self._size(), lead, Prose.listed(names), ".")

    def _scope_prefix(self, is_shown_first: bool) -> str:
        """Return a prefix such as "Among these 5 rows, " if a claim may not hold for all the data.

        `is_shown_first` says that the query sorts the claimed row first, so a limit does no harm.
        """
        outline = self._outline
        if self._is_truncated and not is_shown_first:
            return f"Among the first {self._count:,} rows, "
        is_partial = outline.omits_groups or (outline.is_limited and not is_shown_first)
        return f"Among these {self._count:,} rows, " if is_partial else ""

    def _series(self, measure: ResultColumn, rows: list[int]) -> Prose:
        """Describe how the measure moved over time. `rows` are in order of time."""
        values = [measure.numbers[row] or 0 for row in rows]
        scope = self._scope_prefix(False)
        subject = f"{scope}{measure.words}" if scope else capital(measure.words)
        preposition = _time_preposition(self._keys[0], rows)

        def at(row: int) -> Prose:
            return Prose.of(self._figure(measure, row), f" {preposition} {self._label(row)}")

        if _is_close(min(values), max(values)):
            return Prose.of(f"{subject} stayed at ", self._figure(measure, rows[0]), ".")
        verb = "went"
        if all(earlier < later for earlier, later in pairwise(values)):
            verb = "rose"
        elif all(earlier > later for earlier, later in pairwise(values)):
            verb = "fell"
        span = Prose.of(f"{subject} {verb} from ", at(rows[0]), " to ", at(rows[-1]))
        # A rate that may be in percent has no change that could not be misread.
        is_of_a_rate = not measure.unit and has_word(measure.name, PERCENTS | RATIOS)
        change = NumberFormat.of(measure).change(values[0], values[-1])
        if len(rows) == 2 and change and not is_of_a_rate:
            cited = Prose.cited(change, self._view, rows[1], measure.place)
            return Prose.of(span, ", by ", cited, ".")
        # Mention the high and the low if each occurs once, and not at either end.
        extremes: list[Prose] = []
        for name, extreme in (("high", max(values)), ("low", min(values))):
            indexes = [n for n, value in enumerate(values) if _is_close(value, extreme)]
            if len(indexes) == 1 and 0 < indexes[0] < len(rows) - 1:
                lead = " and its " if extremes else " Its "
                extremes.append(Prose.of(lead, f"{name} was ", at(rows[indexes[0]])))
        return Prose.of(span, ".", *extremes, "." if extremes else "")

    def _ranking(self, measure: ResultColumn, rows: list[int]) -> Prose:
        """Name the row with the highest or lowest measure, its share of the total, and the next."""
        outline = self._outline
        is_sorted = measure.place == outline.sorted_by
        is_ascending = is_sorted and not outline.is_descending
        ranked = sorted(rows, key=lambda row: measure.numbers[row] or 0, reverse=not is_ascending)
        values = [measure.numbers[row] or 0 for row in ranked]
        best = values[0]
        tied = [row for row, value in zip(ranked, values, strict=True) if _is_close(value, best)]
        top = self._figure(measure, tied[0])
        if len(tied) == len(rows):
            subject = f"{'The first' if self._is_truncated else 'All'} {len(rows):,} rows"
            return Prose.of(f"{subject} have the same {measure.words}, ", top, ".")

        scope = self._scope_prefix(is_sorted)
        extreme = "lowest" if is_ascending else "highest"
        if len(tied) > 1:
            names: Prose | str = f"{len(tied):,} rows"
            if len(tied) <= 3:
                names = Prose.listed([self._label(row) for row in tied])
            return Prose.of(
                scope, names, f" tie for the {extreme} {measure.words}, with ", top, " each."
            )

        label = self._label(tied[0])
        if not scope:
            label = self._capitalise_label(label)
        lead = Prose.of(scope, f"{label} has the {extreme} {measure.words}, ", top)
        is_cut_off = self._is_truncated or outline.is_limited
        has_every_group = not (is_cut_off or outline.omits_groups or outline.is_union)
        adds_up = measure.place in outline.additive and not outline.has_subtotals
        if has_every_group and adds_up and min(values) >= 0:
            share = percent(best / math.fsum(values))
            cited_share = Prose.cited(share, self._view, tied[0], measure.place)
            lead = Prose.of(lead, ", ", cited_share, " of the total")
        if len(values) > 2 and _is_close(values[1], values[2]):
            return Prose.of(lead, ".")
        if len(values) <= 2 and is_cut_off:
            return Prose.of(lead, ".")  # A row that was cut off may tie with the second.
        second = Prose.of(
            f" Next is {self._label(ranked[1])}, with ", self._figure(measure, ranked[1])
        )
        return Prose.of(lead, ".", second, ".")


def _in_words(key: ResultColumn, row: int) -> str:
    """Word a key's value. A bare number, a flag or a missing value gets its column's name."""
    value = key.values[row]
    spoken = key.spoken[row]
    is_year = key.is_time and len(spoken) == len("1997")
    if value is None:
        return f"(no {key.words})"
    needs_name = isinstance(value, bool) or (key.is_number and not is_year)
    return f"{key.words} {spoken}" if needs_name else spoken


def _share_named(words: Sequence[str], question_words: Collection[str]) -> float:
    return sum(word in question_words for word in words) / max(len(words), 1)


def _time_preposition(time: ResultColumn, rows: Sequence[int]) -> str:
    """Return the words that go before these times: "in", "on" or "in the week of"."""
    if time.is_number or not time.spoken[rows[0]].partition(" ")[0].isdigit():
        return "in"
    steps = {(time.numbers[b] or 0) - (time.numbers[a] or 0) for a, b in pairwise(rows)}
    is_weekly = min(steps) == 7 and not any(step % 7 for step in steps)
    is_year = " " not in time.spoken[rows[0]]
    if is_weekly and len(rows) > 2:
        return "in the week of"
    return "in" if is_year else "on"


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-13)
