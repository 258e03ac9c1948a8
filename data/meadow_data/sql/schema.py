"""The schema of a database: its tables, columns and keys, and lookups by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from sqlglot import exp

from meadow_data.sql.names import quote

SEVERAL_SPLITS = "several_splits"
"""The code of a remark that a table splits one total in several ways."""
SECTION_COMMENT = "the heading or total that the row stands under"
FORM_COMMENT = "the values of: "
"""The start of the comment on a form's values. Their labels follow, with commas between."""
UTC_OF = "the time in UTC of "
"""The start of the comment on a column that keeps the local times of one converted to UTC."""
_DOUBTS_ON_LAYOUT = ("possible_totals", "titles", "header", "footnotes", "filled_down", "odd_cells")

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str = ""
    collation: str = ""
    """What its comparisons ignore, in DuckDB's words: NOCASE, or NOCASE.NOACCENT."""
    is_padded: bool = False
    """Spaces at the end of a value count for nothing when it is compared."""
    labels: tuple[str, ...] = ()
    """For an enum: its values, in their order."""

    @property
    def has_custom_comparison(self) -> bool:
        """Return whether a collation, padding or an enum's order changes how its values compare."""
        return bool(self.collation or self.is_padded or self.labels)

    @property
    def has_zone(self) -> bool:
        """Return whether it is a timestamp with a time zone."""
        return self.type.upper().startswith("TIMESTAMP") and "WITH TIME ZONE" in self.type.upper()


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    to_table: str
    to_columns: tuple[str, ...]


class Remark(NamedTuple):
    """Something that was guessed, skipped or converted when a file was read."""

    code: str
    """Which kind of remark it is. Memory stores this, so it never changes."""
    text: str
    """Cell values in it are marked by `sensitive`."""
    columns: tuple[str, ...] = ()
    is_doubt: bool = False
    """It may make an answer wrong: any that uses its columns, or the table if it names none."""
    spoils_order: bool = False
    """It makes an answer wrong that sorts or compares its columns."""
    guess: str = ""
    """The option that would settle it, with the value that was taken, as in "date_order dmy"."""
    data: tuple[str, ...] = ()
    """The lines or values that a doubt is about."""


class LineKind(StrEnum):
    """What a line of a sheet is."""

    TITLE = "title"
    HEADER = "header"
    DATA = "data"
    HEADING = "heading"
    """It names the group of the lines below it."""
    TOTAL = "total"
    """It sums up other lines, as a total, a difference or an average does."""
    NOTE = "note"


class MarkedLine(NamedTuple):
    """A line of a file's table that is not data, or that may not be."""

    line: int
    kind: LineKind
    label: str = ""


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
    row_id: str = ""
    """A hidden column that tells its rows apart."""
    aliases: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    lines: tuple[MarkedLine, ...] = ()
    """For a table from a file: the lines in and around it that are not its rows."""
    base: str = ""
    """For `T_totals`, `T_long` and `T_cells`: the `origin` of `T`."""
    estimated_rows: int = field(default=0, compare=False)
    stamp: str = field(default="", compare=False)
    """Changes when its rows do, so that its profile outlasts a change to another table."""
    dialect: str = ""
    """Filled in by Meadow."""
    source: str = ""
    """Among several sources: what the one that holds it is called."""
    origin: str = ""
    """For a table from files: where they are, and which part of them it is. Its name may change."""

    @property
    def name(self) -> str:
        """Return `schema.table`, or just the table in the default schema, without quotes."""
        return qualified(self.schema, self.bare_name)

    @property
    def has_doubtful_layout(self) -> bool:
        """Return whether a remark suggests that some line of its file was misread."""
        doubts = {remark.code for remark in self.remarks if remark.is_doubt}
        is_split = any(remark.code == SEVERAL_SPLITS for remark in self.remarks)
        return is_split or not doubts.isdisjoint(_DOUBTS_ON_LAYOUT)

    @property
    def sql_name(self) -> str:
        """Return the full name as it is written in SQL, quoted where necessary."""
        parts = (self.catalog, self.schema, self.bare_name)
        return ".".join(self.quote(part) for part in parts if part)

    @property
    def total_labels(self) -> list[str]:
        """Return the labels of the lines that were set aside as totals, each once."""
        return [*dict.fromkeys(one.label for one in self.lines if one.kind is LineKind.TOTAL)]

    def quote(self, name: str) -> str:
        """Quote a name for this table's dialect, if it needs quotes."""
        return quote(name, self.dialect)

    def column(self, name: str) -> Column | None:
        """Look up a column by its exact name, or else ignoring case. Return None if not found."""
        return self._columns_by_name.get(name) or self._columns_by_name.get(name.lower())

    @cached_property
    def _columns_by_name(self) -> dict[str, Column]:
        folded = {column.name.lower(): column for column in self.columns}
        return folded | {column.name: column for column in self.columns}


@dataclass(frozen=True)
class Schema:
    """The tables and stored views that a query can read."""

    tables: tuple[Table, ...]
    default: str = "main"
    """The name of the schema that needs none."""
    search_path: tuple[str, ...] = ()
    """Where else a bare name is looked for."""
    catalog: str = ""
    """Set where a query can name others."""
    remarks: tuple[Remark, ...] = ()
    unlisted: tuple[Table, ...] = ()
    """Tables that a query can name, but that are not shown, such as those beside a file's table."""
    other_names: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Among several sources: longer ways to write a table's name, in lower case."""
    engines: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Among several sources: each one's engine, by what the source is called."""

    def __getitem__(self, name: str) -> Table:
        if table := self.table(name):
            return table
        raise KeyError(name)

    def on_the_sheet_of(self, table: Table) -> list[Table]:
        """Return the tables that were read from the same sheet as this one, itself included."""
        sheet = table.origin.rpartition("\n")[0]
        return [t for t in self.tables if t == table or t.origin.rpartition("\n")[0] == sheet != ""]

    def beside(self, table: Table, suffix: str) -> Table | None:
        """Return a file table's `_totals`, `_long` or `_cells`, if it has that."""
        return self._by_origin.get(f"{table.origin}{suffix}") if table.origin else None

    def base_of(self, table: Table) -> Table | None:
        """Return the table that this one stands beside."""
        return self._by_origin.get(table.base) if table.base else None

    @cached_property
    def _by_origin(self) -> dict[str, Table]:
        return {table.origin: table for table in (*self.unlisted, *self.tables)}

    def all_remarks(self) -> list[Remark]:
        """Return the schema's own remarks, then each table's, prefixed with the table's name."""
        remarks = list(self.remarks)
        for table in self.tables:
            for remark in table.remarks:
                remarks.append(remark._replace(text=f"{table.name}: {remark.text}"))
        return remarks

    def table(self, name: str) -> Table | None:
        """Look up `table` or `schema.table`, ignoring quotes, and case if none has it exactly."""
        if table := self._tables_by_name.get(name) or self._tables_by_name.get(name.lower()):
            return table
        plain = name.lower().replace('"', "")
        spellings = [plain.removeprefix(f"{self.default.lower()}.")]
        spellings += [f"{schema.lower()}.{plain}" for schema in self.search_path]
        return next(filter(None, map(self._tables_by_name.get, spellings)), None)

    def named_by(self, node: exp.Table) -> Table | None:
        """Return the table that a parsed table reference names, or None if it is not here."""
        name = qualified(node.db, node.name)
        if node.catalog and self.other_names:
            return self.table(f"{node.catalog}.{name}")
        is_elsewhere = self.catalog and node.catalog.lower() not in ("", self.catalog)
        return None if is_elsewhere else self.table(name)

    @cached_property
    def _tables_by_name(self) -> dict[str, Table]:
        tables = (*self.unlisted, *self.tables)
        names = {alias.lower(): table for table in tables for alias in table.aliases}
        names |= {table.sql_name.lower(): table for table in tables if table.catalog}
        names |= {table.name.lower(): table for table in tables}
        names |= {table.name: table for table in tables}
        return {other: names[name] for other, name in self.other_names.items()} | names


def qualified(schema: str, name: str) -> str:
    """Return `schema.name`, or just the name if the schema is empty."""
    return f"{schema}.{name}" if schema else name
