import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.scripted import ScriptedServer, fenced

_ROWS = 10_000_000
_WRITE = f"""COPY (
    SELECT range AS id, 'Customer ' || hash(range) % 200000 AS customer,
        ['North', 'South', 'East', 'West'][range % 4 + 1] AS region,
        strftime(DATE '2020-01-01' + (range % 1800)::INT, '%d.%m.%Y') AS day,
        replace(format('{{:.2f}}', hash(range, 1) % 900000 / 100), '.', ',') AS amount,
        range % 17 AS quantity, lpad((range % 90000)::VARCHAR, 5, '0') AS zip,
        md5(range::VARCHAR) || ' ' || left(md5((-range)::VARCHAR), 12) AS remark
    FROM range({_ROWS})
) TO 'sales.csv' (DELIMITER ';')"""
_QUERY = "SELECT region, year(day), count(*), sum(amount) FROM sales GROUP BY ALL ORDER BY ALL"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        # In another process, since a child's peak starts from that of its parent.
        writer = f"import duckdb; duckdb.execute({_WRITE!r})"
        subprocess.run([sys.executable, "-c", writer], cwd=folder, check=True)
        print(f"{Path(folder, 'sales.csv').stat().st_size / 1e9:.2f} GB, {_ROWS:,} rows")
        server.always_says(fenced(_QUERY))
        command = [str(Path(sys.executable).with_name("meadow")), "sales.csv", *server.flags()]
        command += ["--auto-advance", "--instruction", "Sales by region and year?", "--no-cache"]
        for name in ("First question", "Later question"):
            started = time.monotonic()
            with subprocess.Popen(
                [*command, "--format", "json"],
                cwd=folder,
                env=os.environ | {"MEADOW_HOME": f"{folder}/home"},
                stdout=subprocess.PIPE,
            ) as process:
                answer = json.loads(process.stdout.read() if process.stdout else "")
                megabytes = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
            counted = sum(row[2] for row in answer["rows"])
            print(
                f"{name}: {time.monotonic() - started:.0f} s, {megabytes:.0f} MB, {counted:,} rows"
            )


main()
