"""Find a member that moved unlike the others, where rows are totals and have no spread to go by.

Each member's change is set against its peers' changes, and against the past changes of all.
"""

from collections.abc import Sequence

import numpy as np

from meadow_data.analysis.change.sums import Members, Totals
from meadow_data.analysis.change.surprise import Numbers, excesses, levels

MOST_MEMBERS = 200

_FALSE_ALARMS = 0.005
_LEAST_PART = 0.3
_LEAST_FREEDOM = 2
_FEWEST_PAST_CHANGES = 8


def is_paired(members: Members) -> bool:
    """Return whether nearly all members have the same number of rows on both sides."""
    is_few = 2 < len(members.values) <= MOST_MEMBERS
    return is_few and (members.rows[0] == members.rows[1]).mean() >= 0.7


def odd_member(members: Members, totals: Totals, past: Sequence[Numbers], tries: int) -> int | None:
    """Return the index of the member that stands out, if one does.

    Each of `past` has the members' figures before and after some earlier change. `tries` is the
    number of dimensions that are searched in this way.
    """
    from scipy.special import stdtr

    moves = _moves(levels(members.sums, totals.kind))
    before, after = levels(totals.sums, totals.kind)[:, 0]
    parts = excesses(members.sums, totals.sums, totals.kind) / (after - before)
    candidates = np.flatnonzero(parts >= _LEAST_PART)
    if not len(candidates):
        return None
    odd = int(candidates[np.abs(moves - np.median(moves))[candidates].argmax()])
    peers = np.delete(moves, odd)
    squares = ((peers - peers.mean()) ** 2).sum()
    freedom = len(peers) - 1
    own_past = []
    for earlier in map(_moves, past):
        known = earlier[~np.isnan(earlier)]
        squares += ((known - known.mean()) ** 2).sum() if len(known) > 1 else 0
        freedom += max(len(known) - 1, 0)
        own_past += [earlier[odd] - known.mean()] if not np.isnan(earlier[odd]) else []
    if freedom < _LEAST_FREEDOM:
        return None
    variance = squares / freedom * (1 + 1 / len(peers))
    # A member may swing more than the others do.
    if len(own_past) >= _FEWEST_PAST_CHANGES:
        variance = max(variance, float(np.mean(np.square(own_past))))
    score = abs(moves[odd] - peers.mean()) / max(np.sqrt(variance), 1e-3)
    return odd if 2 * stdtr(freedom, -score) * len(moves) * tries < _FALSE_ALARMS else None


def _moves(sides: Numbers) -> Numbers:
    """Return each change relative to the mean of its two sizes, which keeps it from -2 to 2."""
    return np.asarray(2 * (sides[1] - sides[0]) / np.maximum(np.abs(sides).sum(0), 1e-300))
