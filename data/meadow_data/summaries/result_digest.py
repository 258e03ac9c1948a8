"""Picks the rows of a result to show a model: all of a small one, the extremes of a large one."""

import math
from typing import NamedTuple

from meadow_data.knowledge.roles.names import may_add_up
from meadow_data.query.results import Result
from meadow_data.summaries.columns import ResultColumn, total_rows

WHOLE_ROWS = 40

_MOST_MEASURES = 6


class Digest(NamedTuple):
    """The part of a result that a model is shown."""

    rows: list[int]
    """The indexes of the rows to show, in order."""
    totals: dict[int, float]
    """The sum of each additive column, by its index, over every row that was read."""


def digest(result: Result, most_rows: int = WHOLE_ROWS) -> Digest:
    """Choose up to `most_rows` rows to show, and sum the columns that add up.

    Of a larger result, these are the first and last rows, and those with the lowest and highest
    values of each measure. Rows that are totals themselves are left out of the sums.
    """
    count = len(result.rows)
    columns = ResultColumn.all_of(result)
    measures = [column for column in columns if column.is_measure][:_MOST_MEASURES]
    detail_rows = sorted({*range(count)} - total_rows(result))
    totals = {
        column.place: math.fsum(column.numbers[row] or 0 for row in detail_rows)
        for column in measures
        if may_add_up(column.name) and not column.unit
    }
    if count <= most_rows:
        needs_totals = count > 2 and len(detail_rows) == count
        return Digest(list(range(count)), totals if needs_totals else {})

    orders = [list(range(count)), *map(_rows_by_value, measures)]
    extremes: list[int] = []
    for step in range(most_rows):
        for order in orders:
            if step < len(order):
                extremes += [order[step], order[-1 - step]]
    chosen = list(dict.fromkeys(extremes))[:most_rows]
    return Digest(sorted(chosen), totals)


def _rows_by_value(column: ResultColumn) -> list[int]:
    """Return the indexes of the rows that have a number in this column, from lowest to highest."""
    rows = [row for row, number in enumerate(column.numbers) if number is not None]
    return sorted(rows, key=lambda row: column.numbers[row] or 0)
