"""Real database files for the tests, and a plain client to compare against."""

import sqlite3
from contextlib import closing

import duckdb

ENGINES = ["sqlite", "duckdb"]

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers (id), total INTEGER, day TEXT
);
INSERT INTO customers VALUES (1, 'Acme', 'USA'), (2, 'Bolt', 'France'), (3, 'Cog', 'USA');
INSERT INTO orders VALUES
  (1, 1, 10, '2023-01-05'), (2, 1, 20, '2024-02-10'), (3, 2, 45, '2024-01-20'),
  (4, 3, 5, '2024-03-01');
"""

ENDLESS = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"


def connect(path, engine):
    if engine == "sqlite":
        return closing(sqlite3.connect(path, isolation_level=None))
    return closing(duckdb.connect(path))


def create(path, engine, script):
    with connect(path, engine) as connection:
        if engine == "sqlite":
            connection.executescript(f"PRAGMA synchronous = OFF; {script}")
        else:
            connection.execute(script)
    return path


def run_elsewhere(path, engine, sql):
    with connect(path, engine) as connection:
        return connection.execute(sql).fetchall()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
