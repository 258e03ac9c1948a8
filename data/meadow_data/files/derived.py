"""The tables beside a file's table `T`: `T_totals`, `T_long`, `T_form` and `T_cells`."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from meadow_data.files.cache.parquet import cells_path, parquet_table, totals_path
from meadow_data.files.cache.store import StoredTable
from meadow_data.files.layout.across import TOTAL_ACROSS, period_columns
from meadow_data.files.layout.forms import figure_in
from meadow_data.files.layout.model import TOTAL_LABEL_COLUMN
from meadow_data.sql.names import literal, quote, unused_name
from meadow_data.sql.schema import FORM_COMMENT, Column, Remark, Table

_CELL_COLUMNS = (
    Column("line", "BIGINT", "from 1"),
    Column("position", "BIGINT", "the cell's place in its line, from 1"),
    Column("text", "VARCHAR"),
)


def derived_tables(stored: StoredTable) -> Iterator[StoredTable]:
    """Yield those that this table has. It must have its final name."""
    table = stored.table
    if not table.lines:  # Parquet has no layout.
        return
    path = stored.paths[0]
    if table.total_labels:
        yield _totals(stored, totals_path(path))
    if long := _long(stored):
        yield long
    if stored.fields:
        yield _form(stored)
    if not stored.sql and cells_path(path).exists():
        cells = _beside(
            table, "_cells", _CELL_COLUMNS, f"every filled cell of {table.name}'s sheet"
        )
        yield StoredTable(cells, (cells_path(path),))


def _beside(table: Table, suffix: str, columns: tuple[Column, ...], comment: str) -> Table:
    return Table(
        table.bare_name + suffix,
        columns,
        comment=comment,
        aliases=tuple(alias + suffix for alias in table.aliases),
        stamp=table.stamp + suffix,
        origin=table.origin + suffix,
        base=table.origin,
    )


def _totals(stored: StoredTable, path: Path) -> StoredTable:
    table = stored.table
    columns = table.columns
    if stored.has_total_labels and not stored.sql:
        columns += (Column(TOTAL_LABEL_COLUMN, "VARCHAR"),)
    totals = _beside(table, "_totals", columns, f"the total lines of {table.name}")
    sql = f"(SELECT {', '.join(quote(c.name) for c in columns)} FROM {parquet_table([path])})"
    if stored.sql:  # It is one file's part of several.
        sql = stored.sql.replace(parquet_table(stored.paths), parquet_table([path]))
    return StoredTable(totals, (path,), sql)


def _form(stored: StoredTable) -> StoredTable:
    """Return the fields of the table's titles and notes, with `number` if any is a figure."""
    labels = ", ".join(label for label, _ in stored.fields)
    columns = [Column("label", "VARCHAR"), Column("value", "VARCHAR", FORM_COMMENT + labels)]
    numbers = [figure_in(value) for _, value in stored.fields]
    if any(number is not None for number in numbers):
        columns.append(Column("number", "DOUBLE"))
    rows = (
        f"({literal(label)}, {literal(value)}, {'NULL' if number is None else number}::DOUBLE)"
        for (label, value), number in zip(stored.fields, numbers, strict=True)
    )
    names = ", ".join(column.name for column in columns)
    sql = f"(SELECT {names} FROM (VALUES {', '.join(rows)}) fields(label, value, number))"
    comment = f"the labels and values around {stored.table.name}"
    return StoredTable(_beside(stored.table, "_form", tuple(columns), comment), stored.paths, sql)


def _long(stored: StoredTable) -> StoredTable | None:
    table = stored.table
    found = period_columns(table.columns)
    if found is None:
        return None
    first = next(at for at, column in enumerate(table.columns) if column.name in found.periods)
    labels = [
        column
        for at, column in enumerate(table.columns)
        if (at < first or column.type == "VARCHAR") and not _is_of_a_period(column, found.periods)
        if not column.comment.startswith(TOTAL_ACROSS)
    ]
    names = [column.name for column in labels]
    period = Column(unused_name("period", names), found.period_type)
    value = Column(unused_name("value", names), found.value_type)
    periods = f"unnest([{', '.join(found.periods.values())}])::{period.type}"
    values = ", ".join(f"{quote(name)}::{value.type}" for name in found.periods)
    cells = [
        *map(quote, names),
        f"{periods} AS {period.name}",
        f"unnest([{values}]) AS {value.name}",
    ]
    rows = f"SELECT {', '.join(cells)} FROM {stored.sql or parquet_table(stored.paths)}"
    long = _beside(table, "_long", (*labels, period, value), f"{table.name}, a row for each period")
    long = replace(
        long,
        remarks=tuple(_for_long(remark, found.periods, value.name) for remark in table.remarks),
    )
    return StoredTable(long, stored.paths, f"(FROM ({rows}) WHERE {value.name} IS NOT NULL)")


def _is_of_a_period(column: Column, periods: Collection[str]) -> bool:
    """Return whether it is a period's column, or one that keeps its flags or odd cells."""
    return column.name.removesuffix("_flag").removesuffix("_as_written") in periods


def _for_long(remark: Remark, periods: Collection[str], value: str) -> Remark:
    """A doubt about a period's column is one about the long table's values."""
    return remark._replace(
        columns=tuple(value if name in periods else name for name in remark.columns)
    )
