"""A connector as another package would add one, with only what is required."""

import duckdb

from meadow_data import QueryError
from meadow_data.connectors import Column, Connector, Cursor, Schema, Table


class Toy(Connector):
    engine, dialect = "Toy 1", "duckdb"

    def __init__(self, address):
        self.path = "/" + "/".join(address.path)

    def connect(self):
        return duckdb.connect(self.path, read_only=True)

    def cursor(self, seconds):
        return ToyCursor(self.connect())

    def read_schema(self):
        with self.connect() as connection:
            found = connection.execute("SELECT name, column_names, column_types FROM (SHOW)")
            rows = found.fetchall()
        return Schema(tuple(Table(name, tuple(map(Column, *both))) for name, *both in rows))


class ToyCursor(Cursor):
    def __init__(self, connection):
        self.connection = connection

    def execute(self, sql):
        try:
            return tuple(column[0] for column in self.connection.execute(sql).description)
        except duckdb.Error as error:
            raise QueryError(str(error)) from None

    def fetch(self, count):
        return self.connection.fetchmany(count)

    def interrupt(self):
        self.connection.interrupt()

    def close(self):
        self.connection.close()
