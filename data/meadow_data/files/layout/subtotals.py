"""Subtotals that no label gives away, known only because they add up the rows around them."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

_LEAST_TOTAL = 20  # Small whole numbers add up to each other by chance.
_LONGEST_RUN = 200
_MOST_COLUMNS = 3
_MOST_SUBTOTALS = 200


def subtotal_labels(
    labels: Sequence[str | None], figures: Sequence[Sequence[float | None]]
) -> list[str]:
    """Return them only if there are several, and each can be picked out by its label."""
    counts = Counter(labels)
    for column in list(zip(*figures, strict=True))[:_MOST_COLUMNS]:
        amounts = [amount or 0.0 for amount in column]
        backwards = [len(amounts) - 1 - place for place in _closing(amounts[::-1])]
        for places in (_named_by_parts(labels, amounts), _closing(amounts), sorted(backwards)):
            found = [label for place in places if (label := labels[place]) and counts[label] == 1]
            if 1 < len(found) == len(places) <= _MOST_SUBTOTALS:
                return found
    return []


def _closing(amounts: Sequence[float]) -> list[int]:
    """Return the places of rows that add up those just before, if every row is in some total."""
    open_rows: list[int] = []
    totals: list[int] = []
    for place, amount in enumerate(amounts):
        added = 0.0
        for count, other in enumerate(open_rows[: -_LONGEST_RUN - 1 : -1], 1):
            added += amounts[other]
            if count > 1 and added != amounts[other] and amounts[other] and _is_sum(amount, added):
                del open_rows[-count:]
                totals.append(place)
                break
        open_rows.append(place)
        if len(open_rows) > 2 * _LONGEST_RUN:
            return []
    return totals if set(open_rows) <= set(totals) else []


def _named_by_parts(labels: Sequence[str | None], amounts: Sequence[float]) -> list[int]:
    """Return the places of rows such as "2023" that add up those such as "2023 Q1"."""
    rows = sorted((label, place) for place, label in enumerate(labels) if label)
    totals = []
    for start, (label, place) in enumerate(rows):
        end = min(bisect_left(rows, (f"{label}\U0010ffff",)), start + _LONGEST_RUN)
        parts = [
            n
            for other, n in rows[start + 1 : end]
            if not other[len(label) :][:1].isalnum() and other != label
        ]
        if len(parts) > 1 and _is_sum(amounts[place], math.fsum(amounts[n] for n in parts)):
            totals.append(place)
    return sorted(totals)


def _is_sum(amount: float, added: float) -> bool:
    return abs(amount) >= _LEAST_TOTAL and math.isclose(amount, added, rel_tol=1e-6)
