"""Copies of the public databases, altered for measuring."""

import json
import random
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from meadow_data import Workspace
from meadow_data.sql.names import quote
from meadow_data.sql.schema import Table

PADDED_DATABASE = "flight_2"  # Its gold queries return nothing, so its verdicts say little.


def databases_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.rglob("*.sqlite"))}


def spider_questions(data: Path) -> list[dict[str, Any]]:
    return list(json.loads((data / "spider-dev/dev.json").read_text()))


def stored_tables(path: Path) -> list[Table]:
    return [t for t in Workspace.open(path).schema.tables if not t.is_view and t.columns]


def copy_tables(source: Path, target: Path, names: dict[str, str], foreign_keys: bool) -> None:
    """Copy the tables under their new names, keeping types and primary keys."""
    with closing(sqlite3.connect(target, uri=True)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("ATTACH ? AS source", [f"{source.resolve().as_uri()}?mode=ro"])
        for table in stored_tables(source):
            parts = [f"{quote(column.name)} {column.type}" for column in table.columns]
            if table.primary_key:
                parts.append(f"PRIMARY KEY ({_listed(table.primary_key)})")
            parts += [
                f"FOREIGN KEY ({_listed(key.columns)}) "
                f"REFERENCES {quote(names[key.to_table])} ({_listed(key.to_columns)})"
                for key in table.foreign_keys
                if foreign_keys
            ]
            name = f"main.{quote(names[table.name])}"
            connection.execute(f"CREATE TABLE {name} ({', '.join(parts)})")
            connection.execute(f"INSERT INTO {name} SELECT * FROM source.{table.sql_name}")
        connection.commit()


def merge(sources: dict[str, Path], target: Path) -> dict[tuple[str, str], str]:
    """One database of them all. Gives each table's new name by its database and old name."""
    renamed: dict[tuple[str, str], str] = {}
    for database, path in sources.items():
        taken = {name.lower() for name in renamed.values()}
        names = {
            table.name: f"{database}_{table.name}" if table.name.lower() in taken else table.name
            for table in stored_tables(path)
        }
        copy_tables(path, target, names, foreign_keys=True)
        renamed |= {(database, old.lower()): new for old, new in names.items()}
    return renamed


def pad(target: Path, size: int) -> None:
    """Add decoys made of the real tables' own name words, columns and values."""
    rng = random.Random(1)
    workspace = Workspace.open(target)
    tables = list(workspace.schema.tables)
    words = sorted({word.lower() for table in tables for word in table.name.split("_")})
    columns = [(table, column) for table in tables for column in table.columns]
    values = {
        (t.name, c.name): workspace.run(
            f"SELECT {quote(c.name)} FROM {t.sql_name}", max_rows=200
        ).rows
        for t, c in columns
    }
    taken = {table.name.lower() for table in tables}
    made: list[str] = []
    with closing(sqlite3.connect(target)) as connection:
        while len(taken) < size:
            name = "_".join(rng.sample(words, 2))
            if name in taken:
                continue
            taken.add(name)
            picked = {c.name.lower(): (t, c) for t, c in rng.sample(columns, rng.randint(3, 8))}
            parts = [f"{quote(c.name)} {c.type}" for _, c in picked.values()]
            # Decoys come in joined groups, as real tables do.
            parent = f"REFERENCES {quote(made[-1])}" if len(made) % 5 else ""
            parts += ["decoy_key INTEGER PRIMARY KEY", f"decoy_link INTEGER {parent}"]
            connection.execute(f"CREATE TABLE {quote(name)} ({', '.join(parts)})")
            pools = [values[t.name, c.name] or [(None,)] for t, c in picked.values()]
            connection.executemany(
                f"INSERT INTO {quote(name)} VALUES ({', '.join('?' * len(parts))})",
                [[*(rng.choice(pool)[0] for pool in pools), n, n // 2] for n in range(12)],
            )
            made.append(name)
        connection.commit()


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))
