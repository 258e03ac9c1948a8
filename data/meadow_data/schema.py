"""What a database declares about itself."""

from dataclasses import dataclass
from functools import cached_property

from meadow_data.names import quote


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str = ""


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    to_table: str
    to_columns: tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """A table or a stored view. `schema` is empty for the default schema."""

    bare_name: str
    columns: tuple[Column, ...]
    schema: str = ""
    catalog: str = ""
    """Set only where `schema.table` would be ambiguous without it."""
    is_view: bool = False
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    comment: str = ""
    definition: str = ""
    """For a stored view: its CREATE statement."""

    @property
    def name(self) -> str:
        return qualified(self.schema, self.bare_name)

    @property
    def sql_name(self) -> str:
        return ".".join(quote(part) for part in (self.catalog, self.schema, self.bare_name) if part)

    def column(self, name: str) -> Column | None:
        return self._columns_by_name.get(name.lower())

    @cached_property
    def _columns_by_name(self) -> dict[str, Column]:
        return {column.name.lower(): column for column in self.columns}


@dataclass(frozen=True)
class Schema:
    tables: tuple[Table, ...]

    def __getitem__(self, name: str) -> Table:
        if table := self.table(name):
            return table
        raise KeyError(name)

    def table(self, name: str) -> Table | None:
        """Look up `table` or `schema.table`, ignoring case and quotes."""
        folded = name.lower()
        return self._tables_by_name.get(folded) or self._tables_by_name.get(
            folded.replace('"', "").removeprefix("main.")
        )

    @cached_property
    def _tables_by_name(self) -> dict[str, Table]:
        long = {table.sql_name.lower(): table for table in self.tables if table.catalog}
        return long | {table.name.lower(): table for table in self.tables}


def qualified(schema: str, name: str) -> str:
    return f"{schema}.{name}" if schema else name
