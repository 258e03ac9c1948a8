"""DuckDB files."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb

from meadow_data.connectors.base import ArrowCursor, ArrowRows, Connector, Cursor, Row, file_version
from meadow_data.connectors.sampling import CELL_CHARS
from meadow_data.errors import DataError, QueryError, QueryRefused, SourceError
from meadow_data.sql.names import literal, quote
from meadow_data.sql.schema import Column, ForeignKey, Schema, Table, qualified
from meadow_data.support.scratch import scratch_path

# A PIVOT counts as several statements.
_READING_STATEMENTS = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)

# Python's types would alter these: 14 months to 420 days, 1.1 to 1.100000023841858.
_ALTERED_TYPE = re.compile(r"\b(INTERVAL|TIMESTAMP_NS|TIME_NS|FLOAT)(?=[\[,)]|$)")

_BUFFER = "max_streaming_buffer_size"
_IN_THIS_FILE = "database_name = current_database()"
NOTHING_AUTOMATIC = dict.fromkeys(
    ["autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"],
    False,
)


class DuckdbConnector(Connector):
    engine = f"DuckDB {duckdb.__version__}"
    dialect = "duckdb"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._instance: duckdb.DuckDBPyConnection | None = None
        self._search_path = ""

    def cursor(self, seconds: float) -> Cursor:
        return DuckdbCursor(self._connection(), self._path)

    def read_schema(self) -> Schema:
        with closing(self._connection()) as connection, _explaining_errors(self._path):
            return Schema(_read_tables(connection))

    def syntax_error(self, sql: str) -> str | None:
        with closing(self._connection()) as connection:
            try:
                connection.extract_statements(sql)
            except duckdb.Error as error:
                return str(error)
        return None

    def short_cell(self, table: Table, column: Column) -> str:
        name = quote(column.name)
        if column.type in ("VARCHAR", "JSON"):
            return f"left({name}, {CELL_CHARS})"
        is_bulky = column.type.startswith(("BLOB", "STRUCT", "MAP", "UNION")) or "[" in column.type
        return f"encode(left({name}::VARCHAR, {CELL_CHARS}))" if is_bulky else name

    def sample_clause(self, table: Table, rows: int, wanted: int) -> str:
        if table.row_id:
            return f"WHERE hash(rowid) % {rows} < {wanted}"
        return f"QUALIFY hash(row_number() OVER ()) % {rows} < {wanted}"

    def row_key(self, cells: Sequence[str]) -> str:
        return f"md5([{', '.join(f'hex(encode({cell}::VARCHAR))' for cell in cells)}]::VARCHAR)"

    def version(self) -> str:
        return file_version(self._path, Path(f"{self._path}.wal"))

    def release(self) -> None:
        with self._lock:
            instance, self._instance = self._instance, None
            # A query that would not stop keeps its instance, until it ends.
            with suppress(duckdb.Error):
                if instance is not None:
                    instance.close()

    def _connection(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            if self._instance is None:
                self._instance = self._attach()
            connection = self._instance.cursor()
        # No row is handed over until the buffer is full, and the usual one holds 10 MB.
        connection.execute(f"SET search_path = {self._search_path}; SET {_BUFFER} = '256KB'")
        return connection

    def _attach(self) -> duckdb.DuckDBPyConnection:
        """A private instance, so that locking it down spares the host program's own."""
        spill = ""  # With nowhere to spill to, what fits in memory still runs.
        with suppress(OSError):
            spill = str(scratch_path())
        instance = duckdb.connect(config={**NOTHING_AUTOMATIC, "temp_directory": spill})
        try:
            self._search_path = literal(",".join(self._prepare(instance)))
            instance.execute(
                f"SET search_path = {self._search_path}; DETACH memory; "
                f"SET allowed_configs = ['{_BUFFER}']; "
                "SET enable_external_access = false; SET lock_configuration = true"
            )
        except duckdb.Error as error:
            instance.close()
            raise _source_error(self._path, error) from None
        return instance

    def _prepare(self, instance: duckdb.DuckDBPyConnection) -> list[str]:
        """Attach what is to be read, and return the schemas in which a bare name is looked for."""
        # Other clients name the catalogue after the file, and stored views may rely on that.
        alias = "AS memory_db" if self._path.name.lower().split(".")[0] == "memory" else ""
        instance.execute(f"ATTACH {literal(str(self._path))} {alias} (READ_ONLY, TYPE duckdb)")
        [(name,)] = instance.execute(
            "SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL"
        ).fetchall()
        return [f"{quote(name)}.main"]


class DuckdbCursor(ArrowCursor):
    def __init__(self, connection: duckdb.DuckDBPyConnection, path: Path) -> None:
        self._connection = connection
        self._path = path

    def execute(self, sql: str) -> tuple[str, ...]:
        with _explaining_errors(self._path):
            described = self._admitted(sql)
            casts = [_faithful_cast(str(kind)) for kind in described.types]
            if any(casts):
                columns = ", ".join(f"#{place}{cast}" for place, cast in enumerate(casts, 1))
                sql = f"SELECT {columns} FROM (\n{sql}\n)"
        with _explaining_errors(self._path, DataError):
            self._connection.execute(sql)
            return tuple(described.columns)

    def as_arrow(self, sql: str) -> ArrowRows:
        with _explaining_errors(self._path):
            rows = self._admitted(sql)

        def start() -> object:
            with _explaining_errors(self._path, DataError):
                self._connection.execute(f"RESET {_BUFFER}")
                return rows.__arrow_c_stream__()

        return ArrowRows(rows.columns, [str(kind) for kind in rows.types], start)

    def _admitted(self, sql: str) -> duckdb.DuckDBPyRelation:
        kinds = [statement.type for statement in self._connection.extract_statements(sql)]
        if len(kinds) != 1 or kinds[0] not in _READING_STATEMENTS:
            raise QueryRefused("Refused by the database: it is open for reading only.")
        return self._connection.sql(sql)

    def fetch(self, count: int) -> Sequence[Row]:
        with _explaining_errors(self._path, DataError):
            return self._connection.fetchmany(count)

    def interrupt(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _faithful_cast(kind: str) -> str:
    as_text = _ALTERED_TYPE.sub("VARCHAR", kind)
    final = _ALTERED_TYPE.sub(lambda found: "DOUBLE" if found[1] == "FLOAT" else "VARCHAR", kind)
    return "" if as_text == kind else f"::{as_text}::{final}"


@contextmanager
def _explaining_errors(path: Path, kind: type[QueryError] = QueryError) -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise QueryRefused("Refused by the database: other files cannot be read.") from None
    except (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException) as error:
        raise _source_error(path, error) from None
    except duckdb.Error as error:
        raise kind(str(error).strip()) from None


def _source_error(path: Path, error: duckdb.Error) -> SourceError:
    detail = str(error).splitlines()[0]
    if any(sign in detail for sign in ("set lock", "already attached", "already open")):
        return SourceError(
            f"{path} is locked by a program that has it open for writing. "
            "Close that connection and try again."
        )
    return SourceError(f"{path} is corrupt or cannot be read by this DuckDB ({detail}).")


def _read_tables(connection: duckdb.DuckDBPyConnection) -> tuple[Table, ...]:
    [(catalog,)] = connection.execute("SELECT current_database()").fetchall()
    columns = defaultdict(list)
    for schema, table, name, kind, comment in connection.execute(
        "SELECT schema_name, table_name, column_name, data_type, comment FROM duckdb_columns() "
        f"WHERE {_IN_THIS_FILE} ORDER BY column_index"
    ).fetchall():
        columns[schema, table].append(Column(name, kind, comment or ""))

    primary_keys, foreign_keys = {}, defaultdict(list)
    for schema, table, kind, names, to_table, to_names in connection.execute(
        "SELECT schema_name, table_name, constraint_type, constraint_column_names, "
        "referenced_table, referenced_column_names FROM duckdb_constraints() "
        f"WHERE {_IN_THIS_FILE}"
    ).fetchall():
        if kind == "PRIMARY KEY":
            primary_keys[schema, table] = tuple(names)
        elif kind == "FOREIGN KEY":
            target = qualified(_unless_default(schema), to_table)
            foreign_keys[schema, table].append(ForeignKey(tuple(names), target, tuple(to_names)))

    return tuple(
        Table(
            name,
            tuple(columns[schema, name]),
            schema=_unless_default(schema),
            catalog=catalog if schema.lower() == catalog.lower() else "",
            is_view=bool(definition),
            definition=definition,
            row_id="" if definition else "rowid",
            primary_key=primary_keys.get((schema, name), ()),
            foreign_keys=tuple(foreign_keys[schema, name]),
            comment=comment or "",
        )
        for schema, name, definition, comment in connection.execute(
            "SELECT schema_name, table_name, '', comment FROM duckdb_tables() "
            f"WHERE {_IN_THIS_FILE} UNION ALL "
            "SELECT schema_name, view_name, sql, comment FROM duckdb_views() "
            f"WHERE {_IN_THIS_FILE} AND NOT internal ORDER BY 1, 2"
        ).fetchall()
    )


def _unless_default(schema: str) -> str:
    return "" if schema == "main" else schema
