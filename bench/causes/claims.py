"""Three years of generated sales with one known event, to test what `why` rules out."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np

from meadow_agents.analyses.explaining import explained
from meadow_data import Workspace
from meadow_data.analysis.change.comparison import Request

_NAMES = (
    ("day", "region", "line", "amount"),
    ("Order Date", "Sales Region", "Sub-Category", "Net (EUR)"),
    ("date", "group", "Größe/Art", "select"),
)
_DENIED_BY = {
    "collapse": "A single",
    "outlier": "outlying row",
    "duplicates": "Duplicated rows",
    "missing days": "missing days",
    "season": "The season",
}
_USUAL = ("usual variation", "could be chance")
_FIRST = np.datetime64("2023-01-01")


class Story(NamedTuple):
    event: str
    names: tuple[str, ...]
    rows: list[tuple[object, ...]]
    month: np.datetime64
    is_unusual: bool
    """The change is at least twice any between two earlier months, and no season made it."""


def generate(seed: int) -> Story:
    random = np.random.default_rng(seed)
    is_monthly = random.random() < 0.35
    events = ["collapse", "season"] if is_monthly else [*_DENIED_BY]
    event = str(random.choice(events))
    month = np.datetime64("2025-02") + int(random.integers(10))
    length = int(((month + 1).astype("M8[D]") - _FIRST).astype(int))
    count = int(random.choice([4_000, 20_000]))
    day = _FIRST + random.integers(0, length, count)
    region = random.integers(0, 4, count)
    line = random.integers(0, 6, count)
    amount = 50 * random.lognormal(0, random.choice([0.4, 1.0, 1.6]), count)
    months = day.astype("M8[M]")
    amount *= 1 + random.choice([0, 0.2]) * np.sin(months.astype(int) * np.pi / 6)
    is_last = months == month
    kept = np.arange(count)
    if event == "season":
        amount[months.astype(int) % 12 == month.astype(int) % 12] *= 0.3
    elif event == "collapse":
        amount[is_last & (region == 0)] *= 0.02
    elif event == "outlier":
        amount[np.flatnonzero(is_last)[0]] = amount[is_last].sum() * random.uniform(1, 20)
    elif event == "duplicates":
        kept = np.concatenate([kept, kept[is_last & (random.random(count) < 0.5)]])
    else:
        kept = kept[~is_last | (day < month.astype("M8[D]") + int(random.integers(10, 22)))]
    totals = np.bincount((months[kept] - months.min()).astype(int), amount[kept])
    moves = np.abs(np.diff(totals) / totals[:-1])
    keys = [*zip((months.astype("M8[D]") if is_monthly else day), region, line, strict=True)]
    cells = [(keys[n], float(amount[n])) for n in kept]
    if is_monthly:
        sums: dict[tuple[object, ...], float] = {}
        for key, value in cells:
            sums[key] = sums.get(key, 0) + value
        cells = [*sums.items()]
    rows: list[tuple[object, ...]] = [(d, f"R{r}", f"L{n}", round(v, 2)) for (d, r, n), v in cells]
    is_unusual = event != "season" and moves[-1] > 2 * moves[:-1].max()
    return Story(event, _NAMES[seed % len(_NAMES)], rows, month, bool(is_unusual))


def false_claims(story: Story, path: Path) -> list[str]:
    """Return what the explanation denies although it was planted."""
    text = path.with_suffix(".csv")
    text.write_text("\n".join(",".join(map(str, row)) for row in [story.names, *story.rows]))
    with duckdb.connect(path) as database:
        database.read_csv(str(text)).create("sales")
    day, region, _, amount = story.names
    before, after = (
        f""""{day}" >= '{month}-01' AND "{day}" < '{month + 1}-01'"""
        for month in (story.month - 1, story.month)
    )
    with Workspace.open(path) as workspace:
        request = Request(before, after, "", "sales", f'sum("{amount}")')
        found = explained(workspace, request).conclusion
    path.unlink()
    assert found is not None
    denials = [one.text for one in found.ruled_out if _DENIED_BY[story.event] in one.text]
    if story.event == "collapse":
        denials = [one for one in denials if region.lower() in one.lower()]
    is_called_usual = story.is_unusual and any(words in found.answer.text for words in _USUAL)
    return denials + [found.answer.text] * is_called_usual


def claims(scratch: Path, seeds: range) -> Iterator[str]:
    wrong = Counter[str]()
    for seed in seeds:
        story = generate(seed)
        wrong[story.event] += bool(false_claims(story, scratch / f"story-{seed}.duckdb"))
    yield f'A false "ruled out" or "usual": {wrong.total()} of {len(seeds)} runs. {dict(wrong)}'
