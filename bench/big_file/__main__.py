import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

from bench.speed.process import asking, python, run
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
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ScriptedServer() as server:
        os.environ["MEADOW_HOME"] = f"{folder}/home"
        run(*python(f"import duckdb; duckdb.execute({_WRITE!r})"))
        print(f"{Path('sales.csv').stat().st_size / 1e9:.2f} GB, {_ROWS:,} rows")
        server.always_says(fenced(_QUERY))
        for name in ("First question", "Later question"):
            cost = run(
                *asking("sales.csv", "Sales by year?", server, "--no-cache", "--format=json")
            )
            print(f"{name}: {cost}, {sum(row[2] for row in json.loads(cost.out)['rows']):,} rows")


if __name__ == "__main__":
    main()
