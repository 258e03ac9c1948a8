import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from bench.causes.business import Case, generate
from bench.causes.claims import claims
from bench.speed.process import MEADOW, run
from meadow_agents.analyses.explaining import explained
from meadow_data import Workspace
from meadow_data.analysis.change.comparison import Request

_JULY, _AUGUST = "day < '2025-08-01'", "day >= '2025-08-01'"
_SIZES = {"region": 6, "channel": 4, "device": 5, "category": 25}
_SIZES |= {"plan": 3, "store": 200, "country": 40, "campaign": 12}
_KEYS = ", ".join(f"'m' || hash(n || '{name}') % {size} AS {name}" for name, size in _SIZES.items())
_LARGE = f"""
CREATE TABLE sales AS
SELECT *, round(
  (10 + hash(n || 'amount') % 9000 / 100)
  * CASE WHEN {_AUGUST} AND region = 'm2' AND channel = 'm1' THEN 0.6 ELSE 1 END, 2
) AS amount
FROM (
  SELECT n, DATE '2025-07-01' + (hash(n) % 62)::INTEGER AS day, {_KEYS}
  FROM range(10000000) AS numbers(n)
)"""

Segment = frozenset[tuple[str, str]]


def _segments(workspace: Workspace, request: Request) -> set[Segment]:
    found = explained(workspace, request).conclusion
    return {frozenset(cause.segment.items()) for cause in (found.causes if found else ())}


def incidents(folder: Path) -> Iterator[str]:
    """The search was tuned on every other incident, from the first."""
    labels = json.loads((folder / "causes.json").read_text())
    counts = []
    with Workspace.open(folder / "incidents.sqlite") as workspace:
        for table, label in labels.items():
            request = Request("minute < 0", "minute = 0", "", table, "sum(affected) / sum(total)")
            found = _segments(workspace, request)
            right = {frozenset(cause.items()) for cause in label["causes"]}
            counts.append((len(found & right), len(found), len(right)))
    for name, part in (("tuned on", counts[::2]), ("held out", counts[1::2]), ("all", counts)):
        hits, named, true = map(sum, zip(*part, strict=True))
        yield (
            f"Incidents, {name} ({len(part)}): F1 {2 * hits / (named + true):.2f}. "
            f"{hits} of {named} segments named are right, of {true}."
        )


def _store(case: Case, path: Path) -> None:
    rows = zip(*(column.astype(str) for column in case.columns.values()), strict=True)
    text = path.with_suffix(".csv")
    text.write_text("\n".join(map(",".join, [tuple(case.columns), *rows])))
    with duckdb.connect(path) as database:
        database.read_csv(str(text)).create("sales")
    text.unlink()


def business(scratch: Path, seeds: range) -> Iterator[str]:
    hits = planted = named = alarms = 0
    for seed, has_causes in ((seed, has) for seed in seeds for has in (True, False)):
        case, path = generate(seed, has_causes), scratch / f"{seed}-{has_causes}.duckdb"
        _store(case, path)
        with Workspace.open(path) as workspace:
            found = _segments(workspace, Request(_JULY, _AUGUST, "", "sales", case.measure))
        path.unlink()
        right = {frozenset(segment.items()) for segment in case.planted}
        hits, planted = hits + len(found & right), planted + len(right)
        named += len(found) if right else 0
        alarms += bool(found) and not has_causes
    yield f"Planted causes: {hits} of {planted} found exactly, among {named} named."
    yield f"With none planted: a cause is named in {alarms} of {len(seeds)} runs."


def speed(scratch: Path) -> Iterator[str]:
    with duckdb.connect(scratch / "large.duckdb") as database:
        database.execute(_LARGE)
    command = [MEADOW, "why", scratch / "large.duckdb", "--before", _JULY, "--after", _AUGUST]
    for turn in ("first", "second"):
        cost = run(*command, "--table", "sales", "--measure", "sum(amount)", "--format", "json")
        found = [cause["segment"] for cause in json.loads(cost.out)["causes"]]
        yield f"10 million rows, 8 dimensions, {turn} run: {cost}. Found {found}."
    yield f"Their audit: {run(MEADOW, 'audit', scratch / 'large.duckdb')}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.causes")
    parser.add_argument("--incidents", type=Path, help="has incidents.sqlite and causes.json")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-speed", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEADOW_HOME"] = f"{scratch}/home"
        seeds = range(options.first_seed, options.first_seed + options.runs)
        parts = [
            incidents(options.incidents) if options.incidents else (),
            business(Path(scratch), seeds) if seeds else (),
            claims(Path(scratch), seeds),
            () if options.no_speed else speed(Path(scratch)),
        ]
        for line in (line for part in parts for line in part):
            print(line, flush=True)


if __name__ == "__main__":
    main()
