"""Build the tests' dbt project over the sample, and keep its manifest as their fixture.

pip install 'dbt-core<1.11' dbt-duckdb    # best in an environment of its own
python scripts/dbt_manifest.py
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

ROOT = Path(__file__).parents[1]
PROJECT = ROOT / "tests" / "fixtures" / "dbt"
SAMPLE = ROOT / "data" / "meadow_data" / "samples" / "sales.sqlite"
# Most of a manifest is dbt's own macros.
_KEPT = ("nodes", "sources", "metrics", "semantic_models")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(PROJECT, Path(scratch, "project")))
        sample = sqlite3.connect(f"{SAMPLE.as_uri()}?mode=ro", uri=True)
        with duckdb.connect(project / "sales.duckdb") as target:
            target.execute("CREATE SCHEMA raw")
            for table in ("customers", "orders", "order_items"):
                columns = sample.execute(f"SELECT name, type FROM pragma_table_info('{table}')")
                cells = [" ".join(column) for column in columns]
                target.execute(f"CREATE TABLE raw.{table} ({', '.join(cells)})")
                rows = sample.execute(f"SELECT * FROM {table}").fetchall()
                marks = ", ".join("?" * len(cells))
                target.executemany(f"INSERT INTO raw.{table} VALUES ({marks})", rows)
        dbt = Path(sys.executable).with_name("dbt")
        subprocess.run([dbt, "build"], cwd=project, check=True)
        built = json.loads((project / "target" / "manifest.json").read_text())
    kept = {"metadata": {"dbt_version": built["metadata"]["dbt_version"]}}
    text = json.dumps(kept | {part: built[part] for part in _KEPT})
    (PROJECT / "manifest.json").write_text(text.replace(scratch, "") + "\n")


if __name__ == "__main__":
    main()
