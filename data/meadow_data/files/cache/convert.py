"""Convert one table's cells of text to a typed Parquet file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import duckdb

from meadow_data.files.cache.parquet import columns_of, parquet_table, totals_path, write_parquet
from meadow_data.files.layout.across import comments_on_totals_across
from meadow_data.files.layout.model import TOTAL_LABEL_COLUMN
from meadow_data.files.settled import unsettled
from meadow_data.files.types.columns import ColumnPlan, StagedTable
from meadow_data.files.types.planning import Sample, plan_columns
from meadow_data.files.types.shapes import Shape, matches_family, read_shapes, shapes_in
from meadow_data.sql.names import literal, quote, unused_name
from meadow_data.sql.schema import SECTION_COMMENT, Column, Table

FILE_COLUMN = Column("file", "VARCHAR", "the file that the row is from")

_FIRST_ROWS = 2_000
_MOST_USUAL_SHAPES = 100
_UNLIKE = "unlike the first rows"


def convert(staged: StagedTable, target: Path) -> Table | None:
    """Write the cells to Parquet at `target`, and return the table, or None if it is empty.

    If the rows come from several files, the last column is the file's name.
    """
    if not staged.cells.width:
        return None
    sample = Sample(staged)
    cells = staged.cells
    connection = staged.connection
    if sample.all_rows is not None:
        plans = plan_columns(staged, sample, shapes_in(sample.all_rows, sample.examined))
        return _write(plans, staged, target) if plans else None
    shapes = read_shapes(connection, cells.first(_FIRST_ROWS), sample.examined)
    has_more_rows = staged.ask(f"FROM {cells.sql} LIMIT 1 OFFSET {_FIRST_ROWS}")
    if has_more_rows:
        if table := _convert_from_first_rows(staged, sample, shapes, target):
            return table
        usual = [shape for column_shapes in shapes.values() for shape in column_shapes]
        shapes = read_shapes(connection, cells, sample.examined, usual)
    plans = plan_columns(staged, sample, shapes)
    return _write(plans, staged, target) if plans else None


def _convert_from_first_rows(
    staged: StagedTable, sample: Sample, shapes: Mapping[int, list[Shape]], target: Path
) -> Table | None:
    """Convert the table in one pass, with the types that its first rows suggest.

    Return None if those rows are not enough to decide, or if a later cell could change a type.
    """
    sheet = replace(staged.sheet, remarks=[*staged.sheet.remarks])
    first = StagedTable(sheet, staged.cells.first(_FIRST_ROWS), staged.connection)
    plans = plan_columns(first, sample, shapes)
    new_remarks = sheet.remarks[len(staged.sheet.remarks) :]
    has_doubts = any(remark.is_doubt for remark in new_remarks)
    if has_doubts or not plans or not all(map(_shapes_decide, plans)):
        return None
    plans_by_index = {plan.index: plan for plan in plans}
    tests = []
    for index in sample.examined:
        plan = plans_by_index.get(index)
        cell = f"c{index}"
        if plan and plan.sql:
            value = f"CASE WHEN {matches_family(cell, plan.shapes)} THEN {plan.sql} END"
            plan.sql = (
                f"CASE WHEN {cell} IS NOT NULL THEN coalesce({value}, error('{_UNLIKE}')) END"
            )
        elif not (plan and (plan.forced == "text" or plan.has_codes)):
            tests.append(f"({cell} IS NULL OR {matches_family(cell, shapes.get(index, []))})")
    guard = f"WHERE CASE WHEN {' AND '.join(tests)} THEN true ELSE error('{_UNLIKE}') END"
    try:
        return _write(plans, staged._replace(sheet=sheet), target, guard if tests else "")
    except duckdb.InvalidInputException as error:
        if _UNLIKE not in str(error):
            raise
        return None


def _shapes_decide(plan: ColumnPlan) -> bool:
    """Return whether the column's type and notes would be the same for any rows of these shapes."""
    depends_on_values = plan.may_be_serial_dates or plan.family == "duration" or plan.has_zones
    has_full_years = all(parsed.has("Y") for parsed in plan.dates.values())
    has_misfits = plan.odd or plan.missing or len(plan.shapes) > _MOST_USUAL_SHAPES
    return has_full_years and not (depends_on_values or has_misfits)


def _write(
    plans: Sequence[ColumnPlan], staged: StagedTable, target: Path, guard: str = ""
) -> Table:
    sheet, cells, connection = staged
    comments = {plan.name: plan.comment or sheet.comments.get(plan.index, "") for plan in plans}
    selected = {plan.name: plan.sql or plan.cell for plan in plans}
    for plan in plans:
        for suffix, sql, comment in plan.companions:
            name = unused_name(f"{plan.name}_{suffix}", comments)
            comments[name] = comment
            selected[name] = sql
    table = parquet_table([target])
    if cells.files:
        name = unused_name(FILE_COLUMN.name, comments)
        comments[name] = FILE_COLUMN.comment
        selected[name] = f"[{', '.join(map(literal, cells.files))}][part + 1]"
    rows = cells.sql
    if cells.totals:
        listed = ", ".join(map(str, cells.totals))
        rows = f"(FROM {cells.numbered} WHERE line NOT IN ({listed}))"
        totals = f"(FROM {cells.numbered} WHERE line IN ({listed}))"
        write_parquet(connection, f"{_select(selected)} FROM {totals} {guard}", totals_path(target))
    for plan in plans:
        if sheet.added_columns.get(plan.index) == TOTAL_LABEL_COLUMN:
            del selected[plan.name]
        elif plan.index in sheet.added_columns:
            comments[plan.name] = SECTION_COMMENT
    write_parquet(connection, f"{_select(selected)} FROM {rows} {guard}", target)
    described = columns_of(connection, table)
    comments |= comments_on_totals_across(connection, table, described)
    columns = tuple(Column(one.name, one.type, comments[one.name]) for one in described)
    lines = tuple(sorted(sheet.marked))
    return Table(sheet.name, columns, remarks=tuple(unsettled(sheet)), lines=lines)


def _select(selected: Mapping[str, str]) -> str:
    return "SELECT " + ", ".join(f"{sql} AS {quote(name)}" for name, sql in selected.items())
