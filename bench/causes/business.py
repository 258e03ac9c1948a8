"""Two months of generated sales, in which one or two segments may have been made to change."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MEASURES = {
    "sum": "sum(amount)",
    "count": "sum(orders)",
    "average": "sum(amount) / sum(orders)",
    "share": "sum(returned) / sum(orders)",
}
_OF_ROWS = {"count": "count(*)", "average": "avg(amount)", "share": "sum(returned) / count(*)"}
_MEMBERS = {"region": 5, "channel": 3, "device": 4, "category": 12, "plan": 2, "store": 30}
_SHARE_PLANTED = (0.04, 0.3)

Column = NDArray[Any]


class Case(NamedTuple):
    columns: dict[str, Column]
    measure: str
    planted: list[dict[str, str]]
    about: str


def generate(seed: int, has_causes: bool) -> Case:
    """A row is a sale, one line of an order, or a day's total. Members drift in some cases."""
    random = np.random.default_rng([seed, has_causes])
    kind = str(random.choice([*MEASURES]))
    layout = str(random.choice(["sales", "lines", "days"]))
    backdrop = str(random.choice(["steady", "broad", "drifting"]))
    count = int(random.choice([10_000, 30_000, 80_000]))
    names = [str(n) for n in random.choice([*_MEMBERS], random.integers(3, 7), replace=False)]
    chances = {name: random.dirichlet(np.full(_MEMBERS[name], 3.0)) for name in names}
    codes = {name: random.choice(len(chance), count, p=chance) for name, chance in chances.items()}
    day = random.integers(0, 62, count)
    is_after = day >= 31

    def by_members(spread: float) -> Column:
        factors = [random.lognormal(0, spread, _MEMBERS[name])[codes[name]] for name in names]
        return np.asarray(np.prod(factors, axis=0))

    price, returns, volume = 40 * by_members(0.25), 0.15 * by_members(0.15), np.ones(count)
    moved = {"count": volume, "average": price, "share": returns}.get(kind)
    moved = (volume, price)[random.integers(2)] if moved is None else moved
    if backdrop == "broad":
        moved[is_after] *= (
            random.uniform(0.7, 1.3) if not has_causes else random.uniform(0.96, 1.04)
        )
    elif backdrop == "drifting":
        moved[is_after] *= by_members(0.02)[is_after]
    planted: list[dict[str, int]] = []
    taken, rises = np.zeros(count, bool), random.random() < 0.4
    for _ in range(200 * has_causes):
        chosen = random.choice(names, random.choice([1, 1, 2, 2, 3]), replace=False)
        segment = {str(name): int(random.integers(_MEMBERS[name])) for name in chosen}
        inside = np.all([codes[name] == code for name, code in segment.items()], axis=0)
        is_narrowed = all(chances[name][code] < 0.7 for name, code in segment.items())
        fits = _SHARE_PLANTED[0] < inside.mean() < _SHARE_PLANTED[1] and is_narrowed
        if fits and (inside & taken).sum() < 0.2 * inside.sum():
            moved[inside & is_after] *= (
                random.uniform(1.7, 2.5) if rises else random.uniform(0.2, 0.55)
            )
            planted.append(segment)
            taken |= inside
            if planted[1:] or random.random() < 0.7:
                break
    orders = np.repeat(np.arange(count), random.poisson(volume))
    rows = np.repeat(orders, random.integers(1, 5, len(orders))) if layout == "lines" else orders
    columns = {
        "day": np.datetime64("2025-07-01") + day[rows],
        **{name: codes[name][rows] for name in names},
        "amount": np.round(price[rows] * random.lognormal(0, 0.8, len(rows)), 2),
        "returned": (random.random(len(rows)) < returns[rows]).astype(np.int64),
    }
    columns = _by_day(columns, ["day", *names]) if layout == "days" else columns
    columns |= {name: np.char.add(f"{name} ", columns[name].astype(str)) for name in names}
    measure = MEASURES[kind] if layout == "days" else _OF_ROWS.get(kind, MEASURES[kind])
    worded = [{name: f"{name} {code}" for name, code in one.items()} for one in planted]
    return Case(columns, measure, worded, f"{kind}, {layout}, {backdrop}, {count}")


def _by_day(columns: dict[str, Column], keys: list[str]) -> dict[str, Column]:
    stacked = np.stack([columns[key].astype(np.int64) for key in keys], axis=1)
    _, first, group = np.unique(stacked, axis=0, return_index=True, return_inverse=True)
    return {key: columns[key][first] for key in keys} | {
        "amount": np.round(np.bincount(group, columns["amount"]), 2),
        "returned": np.bincount(group, columns["returned"]).astype(np.int64),
        "orders": np.bincount(group),
    }
