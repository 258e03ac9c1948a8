"""Build the queries that give an explanation's evidence. Each of its figures is a cell of one."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from meadow_data.analysis.change.comparison import Cell, Comparison, Dimension
from meadow_data.common.display import capital, preview
from meadow_data.sql.names import literal, needs_quotes, unused_name

REST = "Everything else"
TOTAL = "Total"
OVERLAP = "Overlap between the segments"
BEFORE, AFTER, CHANGE, FIRST_PART, SECOND_PART = range(1, 6)
"""The indexes of the columns in a table of parts or of members."""

_SIDES = ("before", "after")
_CHANGE = "amount_after - amount_before"


class Segment(NamedTuple):
    """The rows that have a given value in each of one or more dimensions."""

    members: tuple[tuple[Dimension, Any], ...]

    @property
    def words(self) -> str:
        """Return its description, such as "channel web in country Brazil"."""
        phrases: list[str] = []
        for key, value in self.members:
            if value is None:
                phrases.append(f"{key.words} (none)")
            else:
                phrases.append(f"{key.words} {preview(value, 60).strip() or '(blank)'}")
        return " in ".join(phrases)

    def condition(self, comparison: Comparison) -> str:
        """Return the SQL that chooses its rows, as a request's `where` would have it."""
        tests = (
            comparison.is_member(key.sql(comparison.dialect), value) for key, value in self.members
        )
        return " AND ".join(tests)


class Tables:
    """Builds the SQL of each evidence table. `labels` name the sides before and after."""

    def __init__(self, comparison: Comparison, labels: tuple[str, str]) -> None:
        self._comparison = comparison
        self._labels = labels
        measure = comparison.measure
        self._sums = ["amount"]
        if measure.denominator:
            self._sums.append("base")
        elif not (measure.is_count or comparison.has_unlike_rows):
            self._sums.append("units")
        self._scale = "" if measure.scale == 1 else f"{measure.scale:.15g} * "

    def parts(self, segments: Sequence[Segment]) -> str:
        """Return SQL with a row for each segment, one for the rest, and one for their total."""
        keys, tests = self._tests(segments)
        matches = _matches(tests)
        parts = [
            (capital(s.words), f" WHERE {t}", "") for s, t in zip(segments, tests, strict=True)
        ]
        if len(tests) > 1:
            parts.append((OVERLAP, " WHERE matches > 1 HAVING count(*) > 0", "(1 - matches) * "))
        if tests:
            parts.append((REST, " WHERE matches = 0", ""))
        selects = [
            f"SELECT {position} AS place, {literal(label, self._comparison.dialect)} AS part, "
            + ", ".join(
                f"coalesce(sum({weight}{name}), 0) AS {name}" for name in self._side_columns
            )
            + f"\nFROM grouped{test}"
            for position, (label, test, weight) in enumerate([*parts, (TOTAL, "", "")], 1)
        ]
        ctes = {"parts": "\nUNION ALL\n".join(selects)}
        # The total's split is not the sum of its parts' splits, so it is then left empty.
        split = {
            name: f"CASE WHEN place < {len(selects)} THEN {cell} END" if tests else cell
            for name, cell in self._split_cells.items()
            if tests or "base" not in self._sums
        }
        return self._query(keys, matches, ctes, ("Part", "part"), self._cells | split, "place")

    def members(self, dimension: Dimension, segments: Sequence[Segment], is_split: bool) -> str:
        """Return SQL with a row for each member of the dimension, the largest change first.

        `is_split` adds columns for the parts of the change that come from rate and from mix. If
        the segments are members of this dimension, each has the same effect as in `parts`.
        """
        keys, tests = self._tests(segments)
        matches = _matches(tests if [*keys.values()] == [dimension] else [])
        name = self._column_names([dimension])[0]
        change = self._effect if self._comparison.measure.denominator else _CHANGE
        order = f"abs({change}) DESC, 1"
        cells = self._cells | (self._split_cells if is_split else {})
        heading = capital(dimension.words)
        return self._query({name: dimension}, matches, {}, (heading, name), cells, order)

    def over_time(
        self, grain: str, where: exp.Expr | None, segments: Sequence[Segment] = ()
    ) -> str:
        """Return SQL for the measure in each period: overall, then in and outside each segment."""
        comparison = self._comparison
        keys, tests = self._tests(segments)
        rows = comparison.rows({"period": exp.column(grain), **keys}, where, whole=True)
        heading = comparison.quote(capital(comparison.name.removeprefix("the ")))
        cells = [f"{self._measured('')} AS {heading}"]
        for test in tests:
            cells += [
                self._measured(f"CASE WHEN {test} THEN {inside} ELSE {1 - inside} END * ")
                for inside in (1, 0)
            ]
        return (
            f"{_with_clause({'compared': rows})}\n"
            f"SELECT period AS {comparison.quote(capital(grain))}, {', '.join(cells)}\n"
            "FROM compared\nWHERE period IS NOT NULL\nGROUP BY 1\nORDER BY 1"
        )

    def weightiest_rows(self, dimensions: Sequence[Dimension], effect: str, count: int) -> str:
        """Return SQL for the rows with the largest `effect`, with their side and members."""
        comparison = self._comparison
        names = self._column_names(dimensions)
        rows = comparison.rows(dict(zip(names, dimensions, strict=True)), comparison.either)
        before, after = (literal(label, comparison.dialect) for label in self._labels)
        cells = [
            f"{self._scale}amount AS amount",
            f"CASE WHEN is_after = 1 THEN {after} ELSE {before} END AS side",
            *(["base"] if "base" in self._sums else []),
            *names,
        ]
        return (
            f"{_with_clause({'compared': rows})}\nSELECT {', '.join(cells)}\nFROM compared\n"
            f"WHERE amount IS NOT NULL\nORDER BY {effect} DESC\nLIMIT {count}"
        )

    def members_over_time(self, dimension: Dimension, grain: str, where: exp.Expr | None) -> str:
        """Return SQL for the measure in each period, for each member."""
        keys: dict[str, Cell] = {"period": exp.column(grain), "member_of": dimension}
        rows = self._comparison.rows(keys, where, whole=True)
        return (
            f"{_with_clause({'compared': rows})}\nSELECT period, member_of, {self._measured('')}\n"
            "FROM compared\nWHERE period IS NOT NULL\nGROUP BY 1, 2"
        )

    def repeated_rows(self, columns: Sequence[Dimension], only: Segment | None = None) -> str:
        """Return SQL for each side's row count, its duplicate rows, and the amount in those.

        Rows are duplicates if they agree in all `columns`. `only` limits it to one segment.
        """
        comparison = self._comparison
        keys, tests = self._tests([only] if only else [])
        alike: dict[str, Cell] = {f"c{number}": column for number, column in enumerate(columns, 1)}
        rows = comparison.rows(alike | keys, comparison.either)
        where = "".join(f"\nWHERE {test}" for test in tests)
        ctes = {
            "compared": rows,
            "alike": f"SELECT is_after, amount, count(*) AS copies\nFROM compared{where}\n"
            f"GROUP BY is_after, amount, {', '.join(alike)}",
        }
        before, after = (literal(label, comparison.dialect) for label in self._labels)
        cells = {
            "Side": f"CASE WHEN is_after = 1 THEN {after} ELSE {before} END",
            "Rows": "sum(copies)",
            "Repeated rows": "sum(copies - 1)",
            "Amount in them": f"{self._scale}coalesce(sum((copies - 1) * amount), 0)",
        }
        ending = "FROM alike\nGROUP BY is_after\nORDER BY is_after"
        return f"{_with_clause(ctes)}\n{self._select(cells)}\n{ending}"

    @property
    def _side_columns(self) -> list[str]:
        return [f"{name}_{side}" for name in self._sums for side in _SIDES]

    def _column_names(self, dimensions: Sequence[Dimension]) -> list[str]:
        names = ["is_after", "amount", "base", "units", "matches", "period", "side", "usual"]
        for dimension in dimensions:
            name = "_".join(re.findall(r"[a-z0-9]+", dimension.words.lower()))[:40]
            if not name or needs_quotes(name, self._comparison.dialect):
                name = f"by_{name}"
            names.append(unused_name(name, names))
        return names[len(names) - len(dimensions) :]

    def _tests(self, segments: Sequence[Segment]) -> tuple[dict[str, Cell], list[str]]:
        """Return the dimensions that the segments use, by alias, and each segment's condition."""
        used = list(dict.fromkeys(key for segment in segments for key, _ in segment.members))
        names = dict(zip(used, self._column_names(used), strict=True))
        tests = [
            " AND ".join(
                self._comparison.is_member(names[key], value) for key, value in segment.members
            )
            for segment in segments
        ]
        return {name: key for key, name in names.items()}, tests

    def _divide(self, top: str, bottom: str) -> str:
        return f"{self._comparison.as_double(top)} / nullif({bottom}, 0)"

    def _measured(self, weight: str) -> str:
        """Return SQL for the measure. `weight` is "", or a factor for each row followed by `*`."""
        top = f"sum({weight}amount)"
        ratio = self._divide(f"coalesce({top}, 0)", f"sum({weight}base)")
        return self._scale + (ratio if "base" in self._sums else top)

    @property
    def _effect(self) -> str:
        before, after = (f"(amount_{side} - usual * base_{side}) / all_{side}" for side in _SIDES)
        return f"{after} - {before}"

    def _query(
        self,
        keys: dict[str, Cell],
        matches: str,
        ctes: dict[str, str],
        label: tuple[str, str],
        cells: dict[str, str],
        order: str,
    ) -> str:
        """Return SQL that sums each side by `keys` and selects `cells` from the last CTE.

        `label` is the first column's heading and SQL.
        """
        comparison = self._comparison
        is_ratio = "base" in self._sums
        added = {name: name for name in self._sums}
        if "units" in added and not comparison.measure.units:
            added["units"] = "CASE WHEN amount IS NULL THEN 0 ELSE 1 END"
        sums = [
            f"coalesce(sum(CASE WHEN is_after = {number} THEN {value} END), 0) AS {name}_{side}"
            for name, value in added.items()
            for number, side in enumerate(_SIDES)
        ]
        grouped = ",\n  ".join([*keys, f"{matches} AS matches", *sums])
        grouping = f"\nGROUP BY {', '.join(keys)}" if keys else ""
        ctes = {
            "compared": comparison.rows(keys, comparison.either),
            "grouped": f"SELECT\n  {grouped}\nFROM compared{grouping}",
            **ctes,
        }
        source = [*ctes][-1]
        if is_ratio:
            rest = [
                self._divide(
                    *(f"sum(CASE WHEN matches = 0 THEN {name}_{side} END)" for name in self._sums)
                )
                for side in _SIDES
            ]
            ctes["whole"] = (
                "SELECT\n  sum(base_before) AS all_before,\n  sum(base_after) AS all_after,\n"
                f"  coalesce({_mean(*rest)}, 0) AS usual\nFROM grouped"
            )
        named = {
            name: f"{self._scale}({cell})" if self._scale else cell for name, cell in cells.items()
        }
        joined = " CROSS JOIN whole" if is_ratio else ""
        select = self._select({unused_name(label[0], named): label[1]} | named)
        return f"{_with_clause(ctes)}\n{select}\nFROM {source}{joined}\nORDER BY {order}"

    @property
    def _rates(self) -> list[str]:
        """Return SQL for each side's amount per unit, or for its ratio."""
        return [self._divide(f"amount_{side}", f"{self._sums[1]}_{side}") for side in _SIDES]

    @property
    def _cells(self) -> dict[str, str]:
        headings = map(capital, self._labels)
        if "base" in self._sums:
            return dict(zip(headings, self._rates, strict=True)) | {"Effect": self._effect}
        amounts = (f"amount_{side}" for side in _SIDES)
        return dict(zip(headings, amounts, strict=True)) | {"Change": _CHANGE}

    @property
    def _split_cells(self) -> dict[str, str]:
        """Return the two columns that split a row's change, by heading. A count has none."""
        if "base" in self._sums:
            before, after = (self._divide(f"base_{side}", f"all_{side}") for side in _SIDES)
            mix = f"({after} - {before}) * coalesce({_mean(*self._rates)} - usual, 0)"
            return {"Due to rate": f"{self._effect} - {mix}", "Due to mix": mix}
        if "units" not in self._sums:
            return {}
        volume = f"(units_after - units_before) * coalesce({_mean(*self._rates)}, 0)"
        if self._comparison.measure.units is None:
            return {
                "Due to number of rows": volume,
                "Due to their average size": f"{_CHANGE} - {volume}",
            }
        return {"Due to volume": volume, "Due to average price": f"{_CHANGE} - {volume}"}

    def _select(self, cells: dict[str, str]) -> str:
        quote = self._comparison.quote
        return "SELECT\n  " + ",\n  ".join(
            f"{cell} AS {quote(name)}" for name, cell in cells.items()
        )


def _matches(tests: Sequence[str]) -> str:
    """Return SQL for the number of these tests that a row passes."""
    return " + ".join(f"CASE WHEN {test} THEN 1 ELSE 0 END" for test in tests) or "0"


def _mean(before: str, after: str) -> str:
    """Return SQL for the mean of both sides, or for one side's value if the other is NULL."""
    return f"coalesce(({before} + {after}) / 2, {before}, {after})"


def _with_clause(ctes: dict[str, str]) -> str:
    return "WITH " + ",\n".join(
        f"{name} AS (\n{textwrap.indent(sql, '  ')}\n)" for name, sql in ctes.items()
    )
