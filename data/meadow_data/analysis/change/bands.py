"""Part a column of numbers into two bands, at the value where the rows differ most."""

import numpy as np

from meadow_data.analysis.change.comparison import Comparison, Dimension
from meadow_data.analysis.change.sums import Totals, sums_by_band
from meadow_data.analysis.change.surprise import surprises

_MOST_EDGES = 12


def with_best_threshold(
    comparison: Comparison, number: Dimension, totals: Totals
) -> Dimension | None:
    """Return the dimension with its threshold, or None if its values cannot be parted."""
    place = number.places[0]
    facts = comparison.metrics.index.profile(place.table).column(place.column.name)
    values = (
        sorted({value for value in facts.values if not isinstance(value, str)}) if facts else []
    )
    edges = values[1:]
    if len(edges) > _MOST_EDGES:
        spread = np.quantile(values, np.linspace(0, 1, _MOST_EDGES + 1)[1:-1])
        edges = sorted({float(f"{edge:.2g}") for edge in spread})
    if not edges:
        return None
    below = sums_by_band(comparison, number, edges).cumsum(2)[:, :, :-1]
    scores = surprises(below, totals.sums, totals.kind).sum(0)
    return number._replace(threshold=edges[int(np.nan_to_num(scores).argmax())])
