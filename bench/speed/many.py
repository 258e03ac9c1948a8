"""One query among many small files, and one metric among many, beside the same among one."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.speed.process import MEADOW, run

_FILES = 300
_METRICS = 2_000


def measure(scratch: Path, _: Any) -> Iterator[str]:
    one, many = (_query_among_files(scratch, count) for count in (1, _FILES))
    yield f"{_FILES} files with different columns: {many:.1f} s of CPU; one file: {one:.1f} s"
    one, many = (_query_among_metrics(scratch, count) for count in (1, _METRICS))
    yield f"One metric of {_METRICS:,}: {many:.1f} s of CPU; of one: {one:.1f} s"


def _query_among_files(scratch: Path, count: int) -> float:
    folder = scratch / f"{count}-files"
    folder.mkdir()
    for number in range(count):
        header = f"id,name_{number},day_{number},amount_{number}"
        rows = (f"{n},Item {n},2024-01-{1 + n % 28:02},{n * 37 % 101}.50" for n in range(50))
        (folder / f"table_{number}.csv").write_text("\n".join([header, *rows]))
    shutil.rmtree(os.environ["MEADOW_HOME"], ignore_errors=True)
    return run(MEADOW, "sql", folder, "SELECT sum(amount_0) FROM table_0").cpu_seconds


def _query_among_metrics(scratch: Path, count: int) -> float:
    entries = (
        f'[metrics.units_{n}]\ntable = "order_items"\nmeasure = "sum(quantity) + {n}"'
        for n in range(count)
    )
    file = scratch / "metrics.toml"
    file.write_text("\n".join(["version = 3", *entries]))
    shutil.rmtree(os.environ["MEADOW_HOME"], ignore_errors=True)
    run(MEADOW, "memory", "import", "sample:sales", file)
    return run(MEADOW, "metric", "sample:sales", "units_0").cpu_seconds
