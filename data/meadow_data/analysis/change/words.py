"""Put an explanation into words. They say what accounts for a change, never what caused it."""

from collections.abc import Iterator
from typing import Any

from meadow_data.analysis.change.comparison import Dimension
from meadow_data.analysis.change.days import is_usual
from meadow_data.analysis.change.explain import Explanation, Turnover
from meadow_data.analysis.change.significance import is_uneven
from meadow_data.analysis.change.surprise import DENOMINATOR
from meadow_data.analysis.change.tables import (
    AFTER,
    BEFORE,
    CHANGE,
    FIRST_PART,
    REST,
    SECOND_PART,
    Segment,
)
from meadow_data.common.display import capital, plural, preview
from meadow_data.common.periods import Period
from meadow_data.query.results import Unit
from meadow_data.summaries.model import Cause, Conclusion, Evidence, Prose
from meadow_data.summaries.numbers import figure, percent

_MOST_NAMED = 3
_LARGEST_SHARE = 2
_NEARLY_ALL = 0.9
_MORE_THAN_ALL = 1.05
_SIGNIFICANT = 0.05


def conclusion_of(explanation: Explanation) -> Conclusion:
    """Return the explanation as prose, in which each figure cites a cell of an exhibit."""
    return _Wording(explanation).conclusion()


class _Wording:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self._name = explanation.comparison.name
        self._rows = explanation.exhibits["parts"].result.rows
        self._total_row = len(self._rows) - 1
        self._change = float(self._rows[-1][CHANGE])
        self._is_ratio = bool(explanation.comparison.measure.denominator)
        preposition = "in" if explanation.calendar else "for"
        self._sides = [
            side if side in ("before", "after") else f"{preposition} {side}"
            for side in explanation.labels
        ]
        self._are_groups = self._sides[0].startswith("for ")
        self._change_noun = "difference" if self._are_groups else "change"

    def conclusion(self) -> Conclusion:
        explanation = self._explanation
        faults = list(self._data_faults())
        causes = (
            Cause({key.name: value for key, value in segment.members}, *row[BEFORE : CHANGE + 1])
            for segment, row in zip(explanation.segments, self._rows, strict=False)
        )
        aside = faults[:1] if explanation.shortfall and not self._is_from_the_shortfall else []
        leading = faults[len(aside) :]
        # A sum over too few days says nothing of what is usual, whichever direction it moved.
        has_fault = bool(leading if self._is_ratio else faults)
        verdict = [
            *(sentence for sentence, _ in leading),
            *self._significance(has_fault),
            *self._season(has_fault),
            *self._verdict(has_fault),
            *(sentence for sentence, _ in aside),
        ]
        evidence = [
            *(point for _, point in faults),
            *self._parts(),
            *self._history(),
            *self._members(),
        ]
        return Conclusion(
            Prose.of(self._headline(), *(part for sentence in verdict for part in (" ", sentence))),
            tuple(evidence),
            tuple(map(Prose, self._ruled_out())),
            tuple(map(Prose, self._cannot_tell())),
            tuple(sorted(causes, key=lambda cause: -abs(cause.effect))),
            *(explanation.significance or (None, None)),
        )

    @property
    def _is_from_the_shortfall(self) -> bool:
        """Return whether missing days could explain the change.

        Fewer days lower a sum. They do not raise it, and a rate does not depend on them.
        """
        shortfall = self._explanation.shortfall
        before = float(self._rows[-1][BEFORE])
        has_shrunk = self._change * before < 0
        return bool(shortfall and not self._is_ratio and has_shrunk == bool(shortfall.side))

    def _cell(self, key: str | Dimension, row: int, column: int, unsigned: bool = False) -> Prose:
        exhibit = self._explanation.exhibits[key]
        value = exhibit.result.rows[row][column]
        if value is None:
            return Prose.cited("nothing", exhibit.name, row, column)
        text = _figure(abs(value) if unsigned else value, exhibit.result.unit(column))
        return Prose.cited(text, exhibit.name, row, column)

    def _share(self, share: float, key: str | Dimension, row: int, column: int) -> Prose:
        return Prose.cited(percent(share), self._explanation.exhibits[key].name, row, column)

    def _headline(self) -> Prose:
        before, after, change = (
            self._cell("parts", self._total_row, n, n == CHANGE) for n in (BEFORE, AFTER, CHANGE)
        )
        base = float(self._rows[-1][BEFORE])
        then, now = self._sides
        if abs(self._change) <= 1e-12 * abs(base):
            return Prose.of(f"{capital(self._name)} is the same {then} and {now}: ", after, ".")
        if base > 0 and not self._explanation.unit:
            share = self._share(abs(self._change) / base, "parts", self._total_row, CHANGE)
            change = Prose.of(change, " (", share, ")")
        if self._explanation.comparison.request.against:
            baseline, measured = self._explanation.labels
            direction = "above" if self._change > 0 else "below"
            return Prose.of(
                f"{capital(measured)} is ",
                change,
                f" {direction} {baseline}: ",
                after,
                " against ",
                before,
                ".",
            )
        if self._are_groups:
            direction = "higher" if self._change > 0 else "lower"
            return Prose.of(
                f"{capital(self._name)} is ",
                change,
                f" {direction} {now} than {then}: ",
                after,
                " against ",
                before,
                ".",
            )
        direction = "rose" if self._change > 0 else "fell"
        return Prose.of(
            f"{capital(self._name)} {direction} by ",
            change,
            ", from ",
            before,
            f" {then} to ",
            after,
            f" {now}.",
        )

    def _data_faults(self) -> Iterator[tuple[Prose, Evidence]]:
        """Yield a sentence and its evidence for missing days, duplicated rows and an outlier."""
        explanation = self._explanation
        exhibits = explanation.exhibits
        if explanation.shortfall and explanation.calendar:
            sentence, detail = self._shortfall()
            yield (
                Prose.of(sentence, "" if self._is_ratio else Prose.of(" ", detail)),
                Evidence(
                    Prose(
                        f"These are the {explanation.calendar.step}s that have rows, on both sides."
                    ),
                    exhibits["days"].name,
                ),
            )
        if "repeats" in exhibits:
            rows = exhibits["repeats"].result.rows
            side = int(rows[1][2] / rows[1][1] > rows[0][2] / rows[0][1])
            verb = "repeats" if rows[side][2] == 1 else "repeat"
            count, other = (self._cell("repeats", n, 2) for n in (side, 1 - side))
            sentence = Prose.of(
                "Rows seem to be duplicated: ", count, f" {self._sides[side]} {verb} another"
            )
            amount = (
                ""
                if self._is_ratio
                else Prose.of(", and that comes to ", self._cell("repeats", side, 3))
            )
            detail = Prose.of(
                count,
                f" rows {self._sides[side]} are alike but for their ids, against ",
                other,
                f" {self._sides[1 - side]}.",
            )
            yield Prose.of(sentence, amount, "."), Evidence(detail, exhibits["repeats"].name)
        if "outlier" in exhibits and explanation.outliers:
            number, share, _ = explanation.outliers
            side = explanation.labels.index(exhibits["outlier"].result.rows[0][1])
            first = self._cell("outlier", 0, 0)
            lead = Prose.of(f"One row {self._sides[side]}, of ", first, ", accounts")
            if number > 1:
                lead = Prose.of(f"Just {number} rows, led by one of ", first, ", account")
            part = "all" if share > 1 else self._share(share, "outlier", 0, 0)
            without = ": without that, it goes the other way." if share > 1 else "."
            sentence = Prose.of(lead, " for ", part, f" of the {self._change_noun}", without)
            detail = Prose(f"These rows weigh most in the {self._change_noun}.")
            yield sentence, Evidence(detail, exhibits["outlier"].name)

    def _significance(self, has_fault: bool) -> Iterator[Prose]:
        """Say whether two groups really differ, and whether they are of one size."""
        explanation = self._explanation
        if not (explanation.significance and self._are_groups):
            return
        p_value, interval = explanation.significance
        exhibit = explanation.exhibits["parts"]
        low, high = (
            Prose.cited(
                _figure(end, exhibit.result.unit(CHANGE)), exhibit.name, self._total_row, CHANGE
            )
            for end in interval
        )
        chance = "under 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"
        verdict = "is unlikely to be chance" if p_value < _SIGNIFICANT else "could well be chance"
        lead = "As it stands, the" if has_fault else "The"
        yield Prose.of(
            f"{lead} difference {verdict}: its p-value is {chance}, ",
            "and its 95% interval runs from ",
            low,
            " to ",
            high,
            ".",
        )
        sizes = explanation.totals.rows
        if is_uneven(sizes) and len(explanation.comparison.reaches) == 1:
            yield Prose(
                f"The split is uneven, {sizes[1]:,} rows against {sizes[0]:,}, which matters if it "
                "was meant to be even."
            )

    def _season(self, has_fault: bool) -> Iterator[Prose]:
        explanation = self._explanation
        if explanation.season != "likely" or (has_fault and not explanation.shortfall):
            return
        years = explanation.earlier_years
        old, new = years[0]
        verb = "rose" if self._change > 0 else "fell"
        count = sum((new - old) * self._change > 0 for old, new in years)
        if years[1:]:
            those = "each" if count == len(years) else str(count)
            yield Prose(
                f"That looks seasonal: it also {verb} then in {those} of the {len(years)} "
                "earlier years."
            )
        else:
            yield Prose(
                f"It may be the season: a year earlier it also {verb}, "
                f"by {percent(abs(new / old - 1))}."
            )

    def _shortfall(self) -> tuple[Prose, Prose]:
        """Return a sentence on the missing days, and one on the measure per day covered."""
        explanation = self._explanation
        assert explanation.shortfall and explanation.calendar
        side, kind, days = explanation.shortfall
        covered = explanation.calendar.days_covered(explanation.shortfall)
        label = capital(explanation.labels[side])
        has_closed_days = kind == "calendar" and len(explanation.calendar.open_weekdays) < 7
        step = "working day" if has_closed_days else explanation.calendar.step
        day_names = [Period.containing(day, "day").name for day in days] or [""]
        first = day_names[0]
        if len(day_names) <= _MOST_NAMED:
            listed = Prose.listed(day_names).text
        else:
            listed = f"{len(day_names)} days between {first} and {day_names[-1]}"
        sentence = {
            "unfinished": f"{label} is unfinished: the data ends on {first}.",
            "begun late": f"{label} is incomplete: the data begins on {first}.",
            "missing": f"{label} has missing days: there are no rows for {listed}.",
            "shorter": f"The periods differ in length: {covered[0]:,} days against {covered[1]:,}.",
            "fewer": f"The periods differ in length: {covered[0]} {step}s against {covered[1]}.",
            "calendar": f"{label} has fewer {step}s: {min(covered)} against {max(covered)}.",
            "patchy": f"Days are missing: {covered[0]:,} have rows, against {covered[1]:,}.",
        }[kind]
        before, after = (
            Prose.cited(
                figure(float(self._rows[-1][n]) / count),
                explanation.exhibits["parts"].name,
                self._total_row,
                n,
            )
            for n, count in zip((BEFORE, AFTER), covered, strict=True)
        )
        each = step if kind == "calendar" else f"{step} that is covered"
        return Prose(sentence), Prose.of(
            f"For each {each}, it went from ", before, " to ", after, "."
        )

    def _verdict(self, has_fault: bool) -> Iterator[Prose]:
        explanation = self._explanation
        for row, segment in enumerate(explanation.segments):
            effect = float(self._rows[row][CHANGE])
            name = capital(segment.words)
            # Beside a small net change, a share of several times the whole would tell nothing.
            if self._change and 0 < effect / self._change <= _LARGEST_SHARE:
                share = self._share(effect / self._change, "parts", row, CHANGE)
                is_offset = effect / self._change > _MORE_THAN_ALL
                ending = ", since other rows moved the other way." if is_offset else "."
                yield Prose.of(
                    f"{name} accounts for ", share, f" of the {self._change_noun}{ending}"
                )
            else:
                direction = "up" if effect > 0 else "down"
                yield Prose.of(
                    f"{name} pulled it {direction} by ", self._cell("parts", row, CHANGE, True), "."
                )
        if not (explanation.segments or has_fault) and self._change:
            yield from self._without_a_cause()
        if key := explanation.mixed:
            part = round(self._total_of(key, SECOND_PART) / self._change, 3)
            yield Prose.of(
                f"{'Seen another way,' if explanation.segments else 'But'} the mix by {key.words} ",
                "accounts for ",
                self._share(part, key, 0, SECOND_PART),
                " of it.",
            )

    def _without_a_cause(self) -> Iterator[Prose]:
        explanation = self._explanation
        tail = ", and no segment stands out" if explanation.searched else ""
        is_tested = explanation.significance and self._are_groups
        if explanation.significance and is_tested and explanation.significance[0] >= _SIGNIFICANT:
            return  # There may be no difference to find the parts of.
        has_weighty_rows = bool(explanation.outliers and explanation.outliers.are_outlying)
        if is_tested or explanation.season == "likely":
            yield from [Prose("No segment stands out.")] if tail else []
        elif is_usual(explanation.usual) and not has_weighty_rows:
            yield Prose(f"That is within the usual variation{tail}.")
        elif explanation.is_chance and not self._is_rare:
            yield Prose(f"A change of that size could be chance{tail}.")
        elif explanation.searched and not self._lies_in_a_small_member:
            yield Prose(f"The {self._change_noun} is broad: no one segment stands out.")
        yield from self._where_most_lies()
        if self._is_undated and not self._is_ratio:
            yield Prose("Whether both periods are whole was not checked.")

    @property
    def _is_rare(self) -> bool:
        """Return whether the measure's own history has hardly a change as large."""
        as_large, compared = self._explanation.usual or (0, 0)
        return (as_large + 1) / (compared + 1) < _SIGNIFICANT

    @property
    def _lies_in_a_small_member(self) -> bool:
        """Return whether a member with under half of a sum holds nearly all of its change."""
        exhibits = self._explanation.exhibits
        key = next((key for key in exhibits if isinstance(key, Dimension)), None)
        if key is None or self._is_ratio:
            return False
        half = float(self._rows[-1][BEFORE]) / 2
        return any(
            float(row[BEFORE]) < half and float(row[CHANGE]) / self._change >= _NEARLY_ALL
            for row in exhibits[key].result.rows
        )

    def _where_most_lies(self) -> Iterator[Prose]:
        """Name the member with the largest part, though it is not surprising."""
        exhibits = self._explanation.exhibits
        key = next((key for key in exhibits if isinstance(key, Dimension)), None)
        rows = exhibits[key].result.rows if key else []
        shares = [float(row[CHANGE] or 0) / self._change for row in rows]
        if key and shares:
            row = shares.index(max(shares))
            name = Segment(((key, rows[row][0]),)).words
            offset = ", which other rows partly offset" if shares[row] > 1 else ""
            yield Prose.of(
                f"The largest part of the {self._change_noun} lies in {name}: ",
                self._cell(key, row, CHANGE),
                f"{offset}.",
            )

    @property
    def _is_undated(self) -> bool:
        return self._explanation.comparison.compares_periods and not self._explanation.calendar

    def _total_of(self, key: Dimension, column: int) -> float:
        return sum(float(row[column]) for row in self._explanation.exhibits[key].result.rows)

    def _parts(self) -> Iterator[Evidence]:
        view = self._explanation.exhibits["parts"].name
        segments = self._explanation.segments
        for row, (label, *_) in enumerate(self._rows):
            if row < len(segments) or label == REST:
                before, after = (self._cell("parts", row, n) for n in (BEFORE, AFTER))
                sentence = Prose.of(label, *self._before_and_after(before, after), ".")
                yield Evidence(
                    Prose.of(sentence, self._split(row, " That is ") if label != REST else ""), view
                )
        if self._explanation.significance and self._are_groups and not segments:
            yield Evidence(Prose("These are the two groups."), view)
        if segments or self._is_ratio:
            return
        if split := self._split(self._total_row, "The change is "):
            yield Evidence(Prose.of(split), view)

    def _before_and_after(self, before: Prose, after: Prose) -> tuple[Prose | str, ...]:
        then, now = self._sides
        if self._are_groups:
            return " has ", before, f" {then} and ", after, f" {now}"
        if before.text == after.text:
            return " stayed at ", after
        return " went from ", before, " to ", after

    def _split(self, row: int, lead: str) -> Prose | str:
        names = self._explanation.exhibits["parts"].result.columns[FIRST_PART:]
        if not names:
            return ""
        first, second = (self._cell("parts", row, n) for n in (FIRST_PART, SECOND_PART))
        if self._is_ratio:
            return Prose.of(
                " It moves the overall figure by ",
                first,
                " because its own rate changed, and by ",
                second,
                " because its share of the rows changed.",
            )
        return Prose.of(lead, first, f" {names[0].lower()} and ", second, f" {names[1].lower()}.")

    def _history(self) -> Iterator[Evidence]:
        explanation = self._explanation
        if (
            explanation.usual
            and explanation.calendar
            and "history" in explanation.exhibits
            and not explanation.shortfall
        ):
            as_large, count = explanation.usual
            grain = explanation.calendar.grain
            verb = "were" if as_large > 1 else "was"
            history = explanation.exhibits["history"].result.rows
            is_relative = all(row[-1] > 0 for row in history if row[-1] is not None)
            sentence = (
                f"Of {count} other changes from one {grain} to the next, {as_large or 'none'} "
                f"{verb} as large{' in percent' * is_relative}, up or down."
            )
            yield Evidence(Prose(sentence), explanation.exhibits["history"].name)

    def _members(self) -> Iterator[Evidence]:
        turnovers = {turnover.dimension: turnover for turnover in self._explanation.turnover}
        for key, exhibit in self._explanation.exhibits.items():
            if not isinstance(key, Dimension):
                continue
            if key == self._explanation.mixed:
                yield Evidence(self._mix(key), exhibit.name)
            if key in turnovers:
                yield Evidence(Prose.of(*self._turnover(turnovers[key])), exhibit.name)
            else:
                yield Evidence(self._largest_moves(key), exhibit.name)

    def _largest_moves(self, key: Dimension) -> Prose:
        """Name the members that changed most, and count those that moved as the total did."""
        result = self._explanation.exhibits[key].result
        rows = result.rows
        moves = [
            Prose.of(f"{_member_name(rows[n][0])} (", self._cell(key, n, CHANGE), ")")
            for n in range(min(2, len(rows)))
            if rows[n][CHANGE] or n == 0
        ]
        if self._is_ratio:
            noun = "effect"
        elif self._are_groups:
            noun = self._change_noun
        else:
            noun = "move"
        largest = f"{noun}s were" if len(moves) > 1 else f"{noun} was"
        sentence = Prose.of(f"By {key.words}, the largest {largest} in ", Prose.listed(moves), ".")
        pairs = [(row[BEFORE], row[AFTER]) for row in rows if None not in row[BEFORE:CHANGE]]
        if self._change >= 0:
            count = sum(after > before for before, after in pairs)
            direction = "is higher" if self._are_groups else "rose"
        else:
            count = sum(after < before for before, after in pairs)
            direction = "is lower" if self._are_groups else "fell"
        some = f"all {count}" if count == len(pairs) else f"{count} of the {len(pairs)}"
        spread = "" if result.truncated or len(pairs) < 3 else f" It {direction} in {some} groups."
        return Prose.of(sentence, spread)

    def _mix(self, key: Dimension) -> Prose:
        view = self._explanation.exhibits[key].name
        unit = self._explanation.exhibits[key].result.unit(FIRST_PART)
        rate, mix = (
            Prose.cited(_figure(self._total_of(key, column), unit), view, 0, column)
            for column in (FIRST_PART, SECOND_PART)
        )
        return Prose.of(
            f"How much each {key.words} weighs in the whole gives ",
            mix,
            f" of the {self._change_noun}, and their own rates give ",
            rate,
            ".",
        )

    def _turnover(self, turnover: Turnover) -> Iterator[Prose]:
        values = [row[0] for row in self._explanation.exhibits[turnover.dimension].result.rows]
        lead = f"By {turnover.dimension.words}, "
        only = [f"had rows only {side}" for side in self._sides]
        verbs = only if self._are_groups else ["vanished", "appeared"]
        for members, verb in zip((turnover.vanished, turnover.appeared), verbs, strict=True):
            if rows := [n for n, value in enumerate(values) if value in members]:
                named = [
                    Prose.of(
                        f"{_member_name(values[n])} (",
                        self._cell(turnover.dimension, n, CHANGE),
                        ")",
                    )
                    for n in rows[:_MOST_NAMED]
                ]
                more = [Prose(f"{len(rows) - _MOST_NAMED} more")] if rows[_MOST_NAMED:] else []
                yield Prose.of(lead, Prose.listed([*named, *more]), f" {verb}.")
                lead = " "

    def _ruled_out(self) -> Iterator[str]:
        explanation = self._explanation
        calendar = explanation.calendar
        is_daily = calendar and calendar.is_daily(0) and calendar.is_daily(1)
        is_whole = calendar and is_daily and not (explanation.shortfall or calendar.is_patchy)
        if calendar and is_whole and calendar.length(1) > 1:
            yield "An unfinished period, or a run of missing days."
        if explanation.has_no_repeats:
            yield "Duplicated rows."
        if explanation.outliers and not explanation.outliers.rows:
            yield "One outlying row, or a few."
        if explanation.season == "no":
            years = len(explanation.earlier_years)
            yield f"The season: it did not move like this in the {years} earlier years."
        if explanation.spread_over and not explanation.segments:
            names = " or ".join(dimension.words for dimension in explanation.spread_over)
            yield (
                f"A single {names}: had any one moved as the others did, most of the "
                f"{self._change_noun} would remain."
            )

    def _cannot_tell(self) -> Iterator[str]:
        explanation = self._explanation
        yield "Why it happened. The data shows only where the change is."
        if self._is_undated:
            yield "Whether both periods are whole, or such a change is usual: they have no dates."
        if explanation.calendar and not explanation.usual:
            yield (
                "Whether such a change is usual or seasonal: there are too few earlier periods to "
                "compare with."
            )
        elif (
            explanation.calendar
            and not explanation.earlier_years
            and explanation.calendar.grain != "year"
        ):
            yield "Whether it is seasonal: no earlier year has both of these periods."
        if (
            min(explanation.totals.rows) < 200
            and explanation.totals.sums[:, DENOMINATOR].min() < 200
        ):
            # The parts of a measure may each read the same rows.
            if len(explanation.comparison.reaches) > 1:
                few = "a few rows"
            else:
                few = plural(min(explanation.totals.rows), "row")
            yield f"Whether there are small shifts: one side has only {few}."
        if explanation.overlapping:
            listed = ", ".join(explanation.overlapping)
            yield f"The split by {listed}, since one thing can be counted under several."
        if explanation.unsearched:
            listed = ", ".join(explanation.unsearched)
            yield f"Whether it lies in columns that were not searched: {listed}."
        if not explanation.searched:
            yield "Where the change is: no column divides these rows into groups."


def _figure(value: Any, unit: Unit) -> str:
    if not unit.scale:
        return figure(value).removesuffix(".00")
    scaled = float(value) * unit.scale
    digits = f"{scaled:z,.1f}" if abs(scaled) >= 1 else f"{scaled:z.2g}"
    return f"{digits} points" if unit in (Unit.POINTS, Unit.FRACTION_POINTS) else f"{digits}%"


def _member_name(value: object) -> str:
    return "(none)" if value is None else preview(value, 60)
