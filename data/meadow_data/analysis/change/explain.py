"""Find what accounts for a change.

It looks first for faults in the data (missing days, an outlier, duplicated rows), and then for
segments that moved unlike the rest.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sqlglot import exp

from meadow_data.analysis.change.bands import with_best_threshold
from meadow_data.analysis.change.comparison import Comparison, Dimension
from meadow_data.analysis.change.days import Calendar, Shortfall, is_usual
from meadow_data.analysis.change.dimensions import MOST_DIMENSIONS, choose_dimensions
from meadow_data.analysis.change.outliers import MOST_ROWS, Outliers, effect_sql, judge
from meadow_data.analysis.change.paired import is_paired, odd_member
from meadow_data.analysis.change.search import search
from meadow_data.analysis.change.significance import Significance, significance_of
from meadow_data.analysis.change.sums import Members, Totals, cube_of, members_of, totals_of
from meadow_data.analysis.change.surprise import (
    NUMERATOR,
    Numbers,
    effects,
    excesses,
    from_mix,
    is_chance,
    levels,
)
from meadow_data.analysis.change.tables import CHANGE, SECOND_PART, Segment, Tables
from meadow_data.analysis.join_paths import MetricError, Place
from meadow_data.common.display import preview
from meadow_data.common.words import name_words, word_set
from meadow_data.errors import QueryTimeout
from meadow_data.query.results import Result, Unit
from meadow_data.summaries.columns import heading_words

_ROWS_SHOWN = 1_000
_TIMES_THE_WHOLE = 3
_ROWS_WITH_CONDITIONS = 100
_MOST_PAIRED = 4
_MOST_REPEATS_OF_A_SLIP = 5
_OTHER_RATIOS = word_set("price cost value per average avg revenue amount")
_MOST_ROWS_COMPARED = 500_000
_SIGNIFICANT_ROWS = 12
_LEAST_ROLL = 20
_LEAST_SHARED = 0.5
_LEAST_MIX = 1 / 3


class Exhibit(NamedTuple):
    """A query and its result, shown as evidence."""

    name: str
    description: str
    sql: str
    result: Result
    chart: str = ""


class Turnover(NamedTuple):
    """Members of one dimension that are on one side only."""

    dimension: Dimension
    vanished: list[Any]
    appeared: list[Any]


@dataclass
class Explanation:
    """All that was found about a change. `conclusion_of` puts it into words."""

    comparison: Comparison
    totals: Totals
    labels: tuple[str, str]
    calendar: Calendar | None
    shortfall: Shortfall | None
    searched: list[Dimension] = field(default_factory=list)
    unsearched: list[str] = field(default_factory=list)
    overlapping: list[str] = field(default_factory=list)
    """Dimensions under which a distinct count would count one thing twice."""
    segments: list[Segment] = field(default_factory=list)
    turnover: list[Turnover] = field(default_factory=list)
    mixed: Dimension | None = None
    """A dimension whose shifting mix explains much of a ratio's change, if the segments do not."""
    usual: tuple[int, int] | None = None
    """How many past changes were as large, and how many were compared."""
    is_chance: bool = False
    has_no_repeats: bool = False
    """Duplicated rows were looked for, and account for little of the change."""
    outliers: Outliers | None = None
    earlier_years: list[tuple[float, float]] = field(default_factory=list)
    """The measure on the same two sides in each earlier year, the latest first."""
    spread_over: list[Dimension] = field(default_factory=list)
    """The dimensions without any one member of which most of the change would remain."""
    significance: Significance | None = None
    unit: Unit = Unit.NONE
    exhibits: dict[str | Dimension, Exhibit] = field(default_factory=dict)
    """The keys are "parts", "history", "days", "outlier", "repeats", or a dimension."""

    @property
    def season(self) -> str:
        """Return "likely" if earlier years moved in the same way, "no" if none did, or else ""."""
        before, after = levels(self.totals.sums, self.totals.kind)[:, 0]
        if before <= 0 or before == after or any(old <= 0 for old, _ in self.earlier_years):
            return ""
        shares = [(new / old - 1) / (after / before - 1) for old, new in self.earlier_years]
        alike = sum(share >= 0.5 for share in shares)
        if shares and alike > 0.7 * len(shares):
            return "likely"
        return "no" if shares[1:] and max(shares) < 0.25 else ""

    def conditions(self, key: str | Dimension) -> list[str]:
        """Return the condition that chooses the rows behind each of an exhibit's first rows."""
        segments = self.segments if key == "parts" else []
        if isinstance(key, Dimension):
            rows = self.exhibits[key].result.rows[:_ROWS_WITH_CONDITIONS]
            segments = [Segment(((key, row[0]),)) for row in rows]
        return [segment.condition(self.comparison) for segment in segments]


def explain(comparison: Comparison) -> Explanation:
    """Return what accounts for the change. It runs one query a dimension, and up to 12 more."""
    with np.errstate(all="ignore"):
        return _Explainer(comparison).run()


class _Explainer:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._totals = totals_of(comparison)
        shared = comparison.shared_filter
        self._shared = exp.and_(*shared) if shared else None
        calendar = None
        if shared is not None:
            with suppress(MetricError, QueryTimeout):
                calendar = Calendar.of(comparison, self._shared)
        # Headings are shown to models, and the first and last day with rows are stored values.
        if calendar and (calendar.grain or not comparison.metrics.index.private):
            labels = calendar.labels
        elif comparison.request.against:
            labels = comparison.measure_names
        else:
            labels = _labels_of(comparison)
        self._tables = Tables(comparison, labels)
        shortfall = None
        if calendar:
            shortfall = calendar.shortfall() or self._calendar_shortfall(calendar)
        self._explanation = Explanation(comparison, self._totals, labels, calendar, shortfall)
        self._explanation.unit = _unit_of(comparison, self._totals)
        self._choice = choose_dimensions(comparison)

    def _calendar_shortfall(self, calendar: Calendar) -> Shortfall | None:
        measure = self._comparison.measure
        before, after = levels(self._totals.sums, self._totals.kind)[:, 0]
        counts_distinct = any(term.is_distinct for term in measure.terms)
        grows_by_the_day = not (measure.denominator or counts_distinct)
        if grows_by_the_day and before > 0:
            return calendar.shortfall_of_the_calendar(after / before)
        return None

    def run(self) -> Explanation:
        explanation = self._explanation
        totals = self._totals
        all_members = list(self._members(self._choice.dimensions))
        explanation.searched = [members.dimension for members in all_members]
        searched = {dimension.words for dimension in explanation.searched}
        explanation.unsearched = [one for one in self._choice.left_out if one not in searched]
        expected = 1.0
        if explanation.calendar and explanation.shortfall:
            before, after = explanation.calendar.days_covered(explanation.shortfall)
            expected = after / before
            step = explanation.calendar.step
            sql = self._tables.over_time(step, self._comparison.either)
            self._add_exhibit("days", f"by {step}", sql, "line")
        self._look_for_outlier()
        self._look_for_repeats(all_members)
        noise = self._search(all_members, expected)
        explanation.is_chance = is_chance(totals.sums, totals.kind, expected, noise)
        if not explanation.segments and not explanation.shortfall:
            self._search_totals(all_members)
        all_members += self._search_numbers(all_members, expected)
        with suppress(QueryTimeout):
            self._compare_with_history()
        explanation.spread_over = [one.dimension for one in all_members if self._is_spread(one)]
        if not self._comparison.request.against:
            explanation.significance = significance_of(totals, self._comparison.measure.scale)
        chart = "bar" if explanation.segments else ""
        if explanation.significance and not (chart or explanation.calendar):
            chart = f"grouped; x: Part; y: {', '.join(explanation.labels)}"
        self._add_exhibit("parts", "change", self._tables.parts(explanation.segments), chart)
        explanation.exhibits["parts"] = explanation.exhibits["parts"]._replace(
            description=f"The change in {self._comparison.name}, in parts that add up."
        )
        min_rows = _SIGNIFICANT_ROWS * max(noise[0], 1)
        turnovers = [self._turnover(members, min_rows) for members in all_members]
        explanation.turnover = [turnover for turnover in turnovers if turnover][:2]
        explanation.mixed = self._most_mixed(all_members)
        shown = [*self._dimensions_to_show(all_members), explanation.mixed]
        shown += [turnover.dimension for turnover in explanation.turnover]
        for dimension in dict.fromkeys(filter(None, shown)):
            sql = self._tables.members(
                dimension, explanation.segments, dimension == explanation.mixed
            )
            self._add_exhibit(dimension, f"by {dimension.words}", sql, "bar")
        return explanation

    def _search(self, all_members: list[Members], expected: float) -> tuple[float, float]:
        """Look for segments among these members, and return the noise in the other rows."""
        if not all_members:
            return (1.0, 1.0)
        chosen, noise = search(cube_of(self._comparison, all_members, self._totals), expected)
        self._explanation.segments = [_segment(all_members, pairs) for pairs in chosen]
        return noise

    def _search_totals(self, all_members: list[Members]) -> None:
        paired = [*filter(is_paired, all_members)][:_MOST_PAIRED]
        for members in paired:
            odd = odd_member(members, self._totals, self._past_of(members), len(paired))
            if odd is not None:
                self._explanation.segments = [Segment(((members.dimension, members.values[odd]),))]
                self._explanation.is_chance = False
                return

    def _past_of(self, members: Members) -> list[Numbers]:
        """Return the members' figures before and after each earlier change of the same length."""
        calendar = self._explanation.calendar
        if not (calendar and calendar.grain):
            return []
        sql = self._tables.members_over_time(members.dimension, calendar.grain, self._shared)
        rows = self._comparison.run(sql, 100_000).rows
        series = []
        for member in members.values:
            own = [(period, value) for period, name, value in rows if name == member]
            series.append(calendar.by_ordinal(*zip(*own, strict=True)) if own else {})
        pairs = calendar.like_pairs({ordinal for known in series for ordinal in known})
        return [
            np.array([[known.get(n, np.nan) for known in series] for n in pair]) for pair in pairs
        ]

    def _search_numbers(self, all_members: list[Members], expected: float) -> list[Members]:
        """Search bands of numbers too, if nothing else accounts for the change. Return those."""
        explanation = self._explanation
        numbers = self._choice.numbers
        if explanation.segments or {"outlier", "repeats"} & explanation.exhibits.keys():
            explanation.unsearched += [number.words for number in numbers]
            return []
        banded = (with_best_threshold(self._comparison, one, self._totals) for one in numbers)
        bands = [*self._members(filter(None, banded), may_part_the_sides=True)]
        explanation.searched += [members.dimension for members in bands]
        if bands:
            self._search([*bands, *all_members][:MOST_DIMENSIONS], expected)
        if not explanation.segments:
            explanation.segments = [*filter(None, map(self._band_of_one_side, bands))][:1]
        return bands

    def _band_of_one_side(self, band: Members) -> Segment | None:
        """Return a band that one group has far more of, if the other rows hardly differ.

        A group's own band has no counterpart in the other, so the search cannot weigh it.
        """
        totals = self._totals
        if len(band.values) != 2 or self._explanation.is_chance or totals.kind == "count":
            return None
        means = levels(band.sums, "ratio")
        overall = levels(totals.sums, "ratio")[:, 0]
        gap = overall[1] - overall[0]
        shares = band.rows / band.rows.sum(1, keepdims=True)
        rare = int(shares.min(0).argmin())
        is_lopsided = abs(shares[1, rare] - shares[0, rare]) > 0.15
        others_gap = means[1, 1 - rare] - means[0, 1 - rare]
        has_others = band.rows[:, 1 - rare].min() >= _SIGNIFICANT_ROWS
        before, after = levels(totals.sums, totals.kind)[:, 0]
        part = effects(band.sums, totals.sums, totals.kind)[rare] / (after - before)
        is_the_gap = (
            abs(others_gap) < 0.3 * abs(gap) if has_others else band.rows[:, 1 - rare].min() == 0
        )
        if is_lopsided and is_the_gap and abs(part) > 0.4:
            return Segment(((band.dimension, band.values[rare]),))
        return None

    def _is_spread(self, members: Members) -> bool:
        """Return whether half of the change would remain, had any one member moved as the rest did.

        A member that moved several times as far as the whole leaves the question open.
        """
        totals = self._totals
        before, after = levels(totals.sums, totals.kind)[:, 0]
        own_before, own_after = levels(members.sums, totals.kind)
        apart = np.abs(np.log(own_after / own_before / (after / before)))
        if (apart > np.log(_TIMES_THE_WHOLE)).any():
            return False
        parts = excesses(members.sums, totals.sums, totals.kind) / (after - before)
        return len(members.values) > 1 and not members.is_cut and bool(parts.max() < 0.5)

    def _add_exhibit(self, key: str | Dimension, words: str, sql: str, chart: str = "") -> Result:
        comparison = self._comparison
        result = comparison.run(sql, _ROWS_SHOWN)
        if units := self._units_of(key, len(result.columns)):
            result = replace(result, units=units)
        name = f"{comparison.name} {words}"
        description = f"{name[0].upper()}{name[1:]}."
        self._explanation.exhibits[key] = Exhibit(
            name.removeprefix("the "), description, comparison.marked(sql), result, chart
        )
        return result

    def _units_of(self, key: str | Dimension, count: int) -> tuple[Unit, ...]:
        unit = self._explanation.unit
        if not unit or key in ("outlier", "repeats"):
            return ()
        points = Unit.POINTS if unit is Unit.PERCENT else Unit.FRACTION_POINTS
        return (Unit.NONE, unit, unit, points, points, points)[:count]

    def _members(
        self, dimensions: Iterable[Dimension], may_part_the_sides: bool = False
    ) -> Iterator[Members]:
        """Yield the members of each dimension that is worth searching."""
        comparison = self._comparison
        explanation = self._explanation
        whole = self._totals.sums[:, :2, 0]
        counts_once = any(term.is_distinct for term in comparison.measure.terms)
        for dimension in dimensions:
            members = members_of(comparison, dimension)
            overlap = (members.rows / members.rows.sum(1, keepdims=True)).min(0).sum()
            if counts_once and (members.sums[:, :2].sum(2) > whole + 1e-9 * np.abs(whole)).any():
                explanation.overlapping.append(dimension.words)
            # A dimension that only tells the sides apart, such as a batch number, explains nothing.
            elif len(members.values) > 1 and (overlap > 0.05 or may_part_the_sides):
                yield members

    def _look_for_outlier(self) -> None:
        """Add the exhibit "outlier" if a few outlying rows account for half of the change."""
        totals = self._totals
        explanation = self._explanation
        comparison = self._comparison
        before, after = levels(totals.sums, totals.kind)[:, 0]
        is_one_row_each = len(comparison.reaches) == 1 or comparison.request.against
        if (
            totals.kind == "count"
            or min(totals.rows) < 10
            or before == after
            or not is_one_row_each
        ):
            return
        effect = effect_sql(totals, *map(comparison.as_double, ("amount", "base")))
        sql = self._tables.weightiest_rows(explanation.searched[:4], effect, MOST_ROWS)
        rows = [
            (
                explanation.labels.index(row[1]),
                float(row[0]) / comparison.measure.scale,
                1.0 if totals.kind == "sum" else float(row[2] or 0),
            )
            for row in self._add_exhibit("outlier", "weightiest rows", sql).rows
        ]
        explanation.outliers = judge(totals, rows)
        if not explanation.outliers.are_outlying:
            del explanation.exhibits["outlier"]

    def _look_for_repeats(self, all_members: list[Members]) -> None:
        """Add the exhibit "repeats" if duplicated rows account for much of the change.

        Rows that were loaded twice may have been given new ids, so keys are not compared.
        """
        comparison = self._comparison
        totals = self._totals
        table = comparison.reaches[0].base
        counts_distinct = any(term.is_distinct for term in comparison.measure.terms)
        if len(comparison.reaches) > 1 or counts_distinct:
            return
        profile = comparison.metrics.index.profile(table)
        columns: list[Dimension] = []
        for column in table.columns:
            facts = profile.column(column.name)
            if not facts or facts.kind == "other" or (column.name,) == table.primary_key:
                continue
            if not (facts.is_key and facts.kind in ("integer", "text")):
                columns.append(Dimension(column.name, column.name, (Place((), table, column),)))
        is_large = sum(totals.rows) > _MOST_ROWS_COMPARED
        sample = _most_grown(all_members) if is_large else None
        if not columns or (is_large and not sample):
            return
        with suppress(QueryTimeout):
            sql = self._tables.repeated_rows(columns, sample)
            sampled = comparison.run(sql, 2).rows if sample else []
            if sample and not _has_repeats(sampled):
                return  # A sample rules nothing out.
            sql = self._tables.repeated_rows(columns)
            rows = self._add_exhibit("repeats", "repeated rows", sql).rows
            before, after = totals.sums[:, NUMERATOR, 0] * comparison.measure.scale
            share = (float(rows[1][3]) - float(rows[0][3])) / (after - before)
            most = max(row[2] for row in rows)
            matters = most >= _SIGNIFICANT_ROWS if comparison.measure.denominator else share > 0.25
            is_a_slip = "outlier" in self._explanation.exhibits and most <= _MOST_REPEATS_OF_A_SLIP
            if not (matters and (_has_repeats(rows) or is_a_slip)):
                del self._explanation.exhibits["repeats"]
            has_few_weighty_rows = self._explanation.outliers and self._explanation.outliers.rows
            self._explanation.has_no_repeats = not (matters or (most and has_few_weighty_rows))

    def _compare_with_history(self) -> None:
        """Record how usual the change is, and drop segments that swing as far in other periods."""
        explanation = self._explanation
        calendar = explanation.calendar
        if not (calendar and calendar.has_history):
            return
        # A period that has only begun would be drawn as a collapse.
        since = calendar.unfinished_since
        whole = exp.and_(self._shared, f"day < '{since}'") if since else self._shared
        sql = self._tables.over_time(calendar.grain, whole)
        result = self._add_exhibit("history", f"by {calendar.grain}", sql, "line")
        if result.truncated:
            del explanation.exhibits["history"]
        sql = self._tables.over_time(calendar.grain, self._shared, explanation.segments)
        rows = result.rows
        if explanation.segments or result.truncated:
            rows = self._comparison.run(sql, 100_000).rows
        periods, values, *sides = zip(*rows, strict=True)
        explanation.usual = calendar.usual(periods, values)
        explanation.earlier_years = calendar.in_earlier_years(calendar.by_ordinal(periods, values))
        for segment, inside, outside in zip(
            [*explanation.segments], sides[::2], sides[1::2], strict=True
        ):
            shares = [
                float(a) / float(b) if a is not None and b else None
                for a, b in zip(inside, outside, strict=True)
            ]
            swings = calendar.usual(periods, shares)
            if is_usual(swings):
                explanation.segments.remove(segment)

    def _turnover(self, members: Members, min_rows: float) -> Turnover | None:
        """Return the members that are missing from one side, where that is hardly by chance."""
        rows = members.rows
        totals = self._totals
        expected_rows = rows.sum(0) * min(totals.rows) / max(totals.rows)
        one_sided = (rows == 0).any(0)
        # In a roll call, such as a row a month for each account, no absence is by chance.
        is_roll_call = (~one_sided).sum() >= _LEAST_ROLL and (rows[0] == rows[1])[~one_sided].all()
        is_large = (expected_rows >= min_rows) & (rows.sum(0) >= 0.002 * sum(totals.rows))
        is_significant = is_roll_call | is_large
        if members.is_cut or not (one_sided & is_significant).any() or one_sided.mean() > 0.5:
            return None
        vanished, appeared = (
            [members.values[index] for index in np.flatnonzero(is_significant & (rows[side] == 0))]
            for side in (1, 0)
        )
        return Turnover(members.dimension, vanished, appeared)

    def _most_mixed(self, all_members: list[Members]) -> Dimension | None:
        """Return the dimension whose shifting mix explains most of a ratio's change, if any.

        Members on one side only, or with few rows, would make any change look like mix. A
        dimension is skipped if such members hold most of its rows.
        """
        explanation = self._explanation
        whole = self._totals.sums
        if (
            explanation.is_chance
            or is_usual(explanation.usual)
            or not self._comparison.measure.denominator
        ):
            return None
        before, after = levels(whole, self._totals.kind)[:, 0]
        *parts, total = explanation.exhibits["parts"].result.rows
        mix_of_parts = sum(float(row[SECOND_PART]) for row in parts)
        if not total[CHANGE] or mix_of_parts / float(total[CHANGE]) >= _LEAST_MIX:
            return None
        shares: list[tuple[float, int]] = []
        for index, members in enumerate(all_members):
            if len(members.values) > _ROWS_SHOWN or members.is_cut:
                continue
            on_both_sides = (members.rows >= _SIGNIFICANT_ROWS).all(0)
            if members.rows[:, on_both_sides].sum() >= _LEAST_SHARED * members.rows.sum():
                # The index is negated so that the earliest dimension wins a tie.
                shares.append((from_mix(members.sums, whole) / (after - before), -index))
        share, negated_index = max(shares, default=(0, 0))
        return all_members[-negated_index].dimension if share >= _LEAST_MIX else None

    def _dimensions_to_show(self, all_members: list[Members]) -> list[Dimension]:
        """Return at most one dimension: the cause's, or else the one that shows the change best."""
        explanation = self._explanation
        totals = self._totals
        if explanation.segments:
            return [explanation.segments[0].members[0][0]]
        if explanation.mixed:
            return [explanation.mixed]
        if explanation.is_chance or is_usual(explanation.usual):
            scores: list[tuple[float, int]] = []
            for index, members in enumerate(all_members):
                if None not in members.values[:3]:
                    largest = np.abs(effects(members.sums, totals.sums, totals.kind)).max()
                    scores.append((largest * min(len(members.values), 20) ** 0.5, -index))
            return [all_members[-negated].dimension for _, negated in sorted(scores)[-1:]]
        nearest_to_seven = sorted(all_members, key=lambda members: abs(len(members.values) - 7))
        return [members.dimension for members in nearest_to_seven[:1]]


def _unit_of(comparison: Comparison, totals: Totals) -> Unit:
    """Return the unit of a ratio that is a proportion, such as a rate of returns or a margin."""
    measure = comparison.measure
    if not measure.denominator or measure.scale not in (1, 100):
        return Unit.NONE
    is_a_mean = all(term.is_count for term in measure.denominator) and totals.kind != "share"
    is_small = np.abs(levels(totals.sums, totals.kind)).max() <= 1
    named = _OTHER_RATIOS.isdisjoint(
        name_words(comparison.request.name or comparison.request.metric)
    )
    if is_a_mean or not (is_small and (named or totals.kind == "share")):
        return Unit.NONE
    return Unit.FRACTION if measure.scale == 1 else Unit.PERCENT


def _segment(all_members: list[Members], pairs: list[tuple[int, int]]) -> Segment:
    """Return the segment for pairs of a dimension's index and a member's code, counted from 1."""
    conditions: list[tuple[Dimension, Any]] = []
    for index, code in pairs:
        members = all_members[index]
        conditions.append((members.dimension, members.values[code - 1]))
    return Segment(tuple(conditions))


def _has_repeats(rows: list[tuple[Any, ...]]) -> bool:
    """Return whether one side has a far larger share of duplicated rows than the other.

    Rows can be alike by chance, but then they are so on both sides.
    """
    shares = sorted((float(row[2]) / float(row[1]), row[2]) for row in rows)
    if len(shares) != 2:
        return False
    (low_share, _), (high_share, repeats) = shares
    return bool(high_share > 4 * low_share + 0.01 and repeats >= 3)


def _most_grown(all_members: list[Members]) -> Segment | None:
    """Return the member whose row count changed most, as a sample to search for duplicates.

    Copies of a row share its members, so one member's rows are a fair sample.
    """
    sizes = (
        (abs(after - before) / (before + after) ** 0.5, dimension_index, member_index)
        for dimension_index, members in enumerate(all_members)
        for member_index, (before, after) in enumerate(members.rows.T)
        if before and after and before + after <= _MOST_ROWS_COMPARED
    )
    best = max(sizes, default=None)
    if best is None:
        return None
    _, dimension_index, member_index = best
    members = all_members[dimension_index]
    return Segment(((members.dimension, members.values[member_index]),))


def _labels_of(comparison: Comparison) -> tuple[str, str]:
    before, after = map(_label_of, (comparison.before, comparison.after))
    if not (before and after) and not comparison.compares_periods:
        before, after = map(_short_test, (comparison.before, comparison.after))
    # The labels become column headings, so they must differ from the other headings too.
    are_distinct = len({before.lower(), after.lower(), "change", "effect", "part"}) == 5
    if before.strip() and after.strip() and are_distinct:
        return before, after
    return "before", "after"


def _short_test(test: exp.Expr) -> str:
    """Return a test of one column, such as "discount > 0", as it reads, or else ""."""
    if not (isinstance(test, exp.Predicate) and isinstance(test.this, exp.Column)):
        return ""
    text = test.sql().replace(test.this.sql(), heading_words(test.this.name), 1)
    return text if len(text) <= 40 else ""


def _label_of(test: exp.Expr) -> str:
    """Return the value in `column = value`, with the column's name if it is a number, or ""."""
    if not (isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)):
        return ""
    value = preview(test.expression.name, 40) if isinstance(test.expression, exp.Literal) else ""
    if value and test.expression.is_number:
        return f"{heading_words(test.this.name)} {value}"
    return value
