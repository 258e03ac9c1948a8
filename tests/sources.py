"""The same tables in every kind of source. The script is SQL that DuckDB and PostgreSQL share."""

import csv
import os
import secrets
from contextlib import closing
from functools import reduce
from urllib.parse import urlparse

import duckdb
import openpyxl
import pytest

from meadow_data import Workspace
from meadow_data.sql.names import literal, quote
from tests.databases import create

READER_PASSWORD = "re@der/s#cret-7"
FILE_KINDS = ["csv", "jsonl", "xlsx", "parquet", "csv beside sqlite", "csv beside duckdb"]


def needs(name, variable):
    reason = f"{name} is not running: `make test-servers` starts it"
    return [pytest.mark.server, pytest.mark.skipif(variable not in os.environ, reason=reason)]


def marked(marks):
    return lambda test: reduce(lambda marked, mark: mark(marked), marks, test)


NEEDS_POSTGRES, NEEDS_TRINO = needs("PostgreSQL", "TEST_POSTGRES"), needs("Trino", "TEST_TRINO")
NEEDS_MYSQL = needs("MariaDB", "TEST_MYSQL")
SERVERS = [
    pytest.param("postgres", marks=NEEDS_POSTGRES),
    pytest.param("mysql", marks=NEEDS_MYSQL),
    pytest.param("trino", marks=NEEDS_TRINO),
]
KINDS = ["sqlite", "duckdb", *FILE_KINDS, "plugin", *SERVERS]


def connector_of(source):
    """With no guard before it."""
    return Workspace.open(source).opened.readers[0].connector


def bound_copies(monkeypatch, workspace, rows):
    for connector in (reader.connector for reader in workspace.opened.readers):
        monkeypatch.setattr(connector, "allowance", connector.allowance._replace(copied_rows=rows))


def make(kind, script, folder):
    """What to give `Workspace.open`. With a database beside files, it holds the first table."""
    if kind in ("sqlite", "duckdb"):
        return [str(create(folder / "data.db", kind, script))]
    if kind == "plugin":
        return [f"toy://{create(folder / 'data.db', 'duckdb', script)}"]
    if kind == "postgres":
        return [Postgres(script).url]
    if kind == "mysql":
        return [Mysql(script).url]
    with closing(duckdb.connect()) as made:
        made.execute(script)
        listed = "SELECT table_name FROM duckdb_tables() ORDER BY table_oid"
        tables = [name for (name,) in made.execute(listed).fetchall()]
        if kind == "trino":
            return [_fill_trino(made, tables)]
        if "beside" in kind:
            drops = "".join(f"; DROP TABLE {quote(name)}" for name in reversed(tables[1:]))
            create(folder / "data.db", kind.split()[-1], script + drops)
            tables, kind = tables[1:], "csv"
        _write_files(made, tables, kind, folder)
    return [str(folder)]


def _write_files(made, tables, kind, folder):
    book = openpyxl.Workbook(write_only=True)
    for name in tables:
        rows = made.execute(f"FROM {quote(name)}").fetchall()
        grid, path = [[column[0] for column in made.description], *rows], folder / f"{name}.{kind}"
        if kind == "xlsx":
            sheet = book.create_sheet(name)
            for row in grid:
                sheet.append(row)
        elif kind == "csv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(grid)
        else:
            made.execute(f"COPY {quote(name)} TO '{path}' (FORMAT {kind.removesuffix('l')})")
    if kind == "xlsx":
        book.save(folder / "book.xlsx")


class Postgres:
    """A new database, and a user who may only SELECT from it."""

    def __init__(self, script):
        import psycopg

        server, self.name = os.environ["TEST_POSTGRES"], f"db_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {self.name}")
            admin.execute(f"CREATE USER {self.name} PASSWORD '{READER_PASSWORD}'")
        self.admin_url, self.place = f"{server}/{self.name}", server.split("@")[1]
        self.bare_url = f"postgresql://{self.name}@{self.place}/{self.name}"
        self.url = self.bare_url.replace("@", f":{READER_PASSWORD}@")
        self.run(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {self.name}")
        self.run(f"ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {self.name}")
        self.run(script)

    def run(self, sql):
        import psycopg

        with psycopg.connect(self.admin_url, autocommit=True) as admin:
            cursor = admin.execute(sql)
            return cursor.fetchall() if cursor.description else None


class Mysql:
    """A new database, and a user who may only SELECT from it. The script quotes names with "."""

    def __init__(self, script):
        server, self.name = os.environ["TEST_MYSQL"], f"db_{secrets.token_hex(4)}"
        self.admin_url, self.place = f"{server}/{self.name}", server.split("@")[1]
        self.bare_url = f"mysql://{self.name}@{self.place}/{self.name}"
        self.url = self.bare_url.replace("@", f":{READER_PASSWORD}@")
        self.run(
            f"CREATE DATABASE {self.name}; CREATE USER {self.name} IDENTIFIED BY "
            f"'{READER_PASSWORD}'; GRANT SELECT ON {self.name}.* TO {self.name}",
            inside=False,
        )
        self.run(script)

    def run(self, sql, inside=True):
        import pymysql

        place = urlparse(self.admin_url)
        with pymysql.connect(
            host=place.hostname,
            port=place.port,
            user=place.username,
            password=place.password,
            database=self.name if inside else None,
            sql_mode="ANSI_QUOTES",
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
            autocommit=True,
        ) as admin:
            cursor = admin.cursor()
            cursor.execute(sql.strip())
            rows = list(cursor.fetchall())
            while cursor.nextset():
                pass
            return rows


def on_trino(sql):
    import trino

    port = int(os.environ["TEST_TRINO"].rsplit(":", 1)[1])
    with trino.dbapi.connect("127.0.0.1", port, "tests") as connection:
        return connection.cursor().execute(sql).fetchall()


def new_trino_schema():
    name = f"s_{secrets.token_hex(4)}"
    on_trino(f"CREATE SCHEMA memory.{name}")
    return f"memory.{name}", f"{os.environ['TEST_TRINO']}/memory/{name}"


def _fill_trino(made, tables):
    schema, url = new_trino_schema()
    for name in tables:
        columns = [row[:2] for row in made.execute(f"DESCRIBE {quote(name)}").fetchall()]
        texts = made.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {quote(name)}").fetchall()
        rows = ", ".join(
            f"({', '.join('NULL' if cell is None else literal(cell) for cell in row)})"
            for row in texts
        )
        cells = ", ".join(f'CAST(c{n} AS {kind}) "{c}"' for n, (c, kind) in enumerate(columns))
        names = ", ".join(f"c{n}" for n in range(len(columns)))
        on_trino(
            f'CREATE TABLE {schema}."{name}" AS SELECT {cells} FROM (VALUES {rows}) v({names})'
        )
    return url
