"""Word a result that was declared to be a funnel."""

from itertools import pairwise

from meadow_data.query.results import Result
from meadow_data.summaries.chart_spec import ChartSpec, columns_named
from meadow_data.summaries.columns import ResultColumn
from meadow_data.summaries.model import Prose
from meadow_data.summaries.numbers import NumberFormat, percent


def summarise_funnel(result: Result, spec: ChartSpec, view: str) -> Prose | None:
    """Say how many get through, and where most are lost. Return None unless the rows narrow."""
    try:
        [x], [y] = (columns_named(names, result.columns) for names in (spec.x, spec.y))
    except (KeyError, ValueError):
        return None
    columns = ResultColumn.all_of(result)
    stages, counts = columns[x], columns[y]
    sizes = [size or 0 for size in counts.numbers]
    is_whole = not (result.truncated or result.omitted)
    if len(sizes) < 2 or min(sizes) <= 0 or sizes != sorted(sizes, reverse=True) or not is_whole:
        return None

    def at(row: int) -> Prose:
        figure = Prose.cited(NumberFormat.of(counts)(counts.values[row]), view, row, y)
        return Prose.of(figure, f' at "{stages.spoken[row]}"')

    last = len(sizes) - 1
    through = percent(sizes[last] / sizes[0])
    whole = Prose.of("The funnel goes from ", at(0), " to ", at(last), f", which is {through}.")
    kept = [after / before for before, after in pairwise(sizes)]
    if last == 1 or kept.count(min(kept)) > 1:
        return whole
    stage = stages.spoken[kept.index(min(kept)) + 1]
    return Prose.of(
        whole, f' The narrowest step is to "{stage}", which keeps {percent(min(kept))}.'
    )
