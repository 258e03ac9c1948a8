"""One sheet, from its rows of text to a typed Parquet file."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb

from meadow_data.files.layout.data_rows import Layout
from meadow_data.files.layout.totals import find_totals
from meadow_data.files.sheet import Sheet
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_boolean
from meadow_data.files.types.columns import Plan, cells_in
from meadow_data.files.types.date_columns import settle_dates, settle_day_numbers
from meadow_data.files.types.number_columns import settle_numbers
from meadow_data.files.types.shapes import has_shape, read_shapes
from meadow_data.files.types.staging import Staged, exact_path
from meadow_data.sql.names import distinct_names, literal, quote, unused_name
from meadow_data.sql.schema import LOCAL_TIME_OF, Column, Table, TotalRows
from meadow_data.support.display import marked, plural, stored

_MOST_STRUCTURE_CHARS = 2_000
_OFFSET = r"(:\d\d(?:[.,]\d+)?[ A-Za-z]*)[+-]\d\d(?::?\d\d)?"


def convert(
    sheet: Sheet,
    connection: duckdb.DuckDBPyConnection,
    target: Path,
    on_progress: Callable[[int], None],
) -> Table | None:
    """None for a sheet with nothing in it. The table has the sheet's name."""
    layout, scratch = Layout(sheet), target.with_suffix(".staged")
    untrimmed = [
        place
        for place, name in enumerate(sheet.header or ())
        if sheet.options.get("column_type", name) == "text"
    ]
    staged = Staged(scratch, sheet, untrimmed)
    staged.write(layout.batches(), on_progress)
    plans = _plan(sheet, staged, connection)
    if not plans:
        return None
    comments = {plan.name: plan.comment or sheet.comments.get(plan.place, "") for plan in plans}
    kept_in = {}
    cells = [f"{plan.sql or plan.cell} AS {quote(plan.name)}" for plan in plans]
    for plan in plans:
        if plan.sql and plan.odd:
            name = kept_in[plan.name] = unused_name(f"{plan.name}_as_written", comments)
            comments[name] = (
                f"the cells of {plan.name} that are not {plan.family}s; it is NULL there"
            )
            is_odd = f"({plan.sql}) IS NULL AND NOT {has_shape(plan.cell, plan.missing)}"
            cells.append(f"CASE WHEN {is_odd} THEN {plan.cell} END AS {quote(name)}")
        if plan.comment == "in UTC" and (local := _local_time(plan, staged, connection)):
            name = unused_name(f"{plan.name}_local", comments)
            comments[name] = f"{LOCAL_TIME_OF}{plan.name}"
            cells.append(f"{local} AS {quote(name)}")
            sheet.note(f"{name} holds {plan.name} as it is written.", [plan.name])
        _report_misfits(plan, kept_in.get(plan.name), sheet)
    _report_missing([plan for plan in plans if plan.sql and plan.missing], sheet)
    write_parquet(connection, f"SELECT {', '.join(cells)} FROM {staged.sql}", target)
    scratch.unlink()

    table = parquet_table([target])
    labels = {
        kept_in.get(plan.name, plan.name): staged.labels[plan.place]
        for plan in plans
        if not plan.sql or plan.name in kept_in
    }
    totals = find_totals(connection, table, labels, sheet.options.get("total_row"))
    _report_totals(totals, sheet)
    columns = tuple(Column(c.name, c.type, comments[c.name]) for c in columns_of(connection, table))
    return Table(sheet.name, columns, remarks=tuple(sheet.remarks), totals=tuple(totals))


def _local_time(plan: Plan, staged: Staged, connection: duckdb.DuckDBPyConnection) -> str:
    """Return SQL that reads the times as if each offset were zero, unless all of them are."""
    zeroed = rf"regexp_replace({plan.cell}, '{_OFFSET}', '\1+00:00')"
    read = re.sub(rf"\b{plan.cell}\b", lambda _: zeroed, plan.sql)
    local = f"CAST({read} AS TIMESTAMP)"
    moved = f"FROM {staged.sql} WHERE {local} <> CAST({plan.sql} AS TIMESTAMP) LIMIT 1"
    return local if connection.execute(moved).fetchall() else ""


def write_parquet(connection: duckdb.DuckDBPyConnection, query: str, target: Path) -> None:
    connection.execute(f"COPY ({query}) TO {literal(str(target))} (FORMAT parquet)")


def parquet_table(paths: Sequence[Path]) -> str:
    """Folders named like `year=2024` become columns only of a table in several parts."""
    several = "true, union_by_name = true" if len(paths) > 1 else "false"
    listed = ", ".join(map(exact_path, paths))
    return f"read_parquet([{listed}], hive_partitioning = {several})"


def columns_of(connection: duckdb.DuckDBPyConnection, table: str) -> tuple[Column, ...]:
    described = connection.execute(f"DESCRIBE SELECT * FROM {table}").fetchall()
    return tuple(Column(name, kind) for name, kind, *_ in described)


def _plan(sheet: Sheet, staged: Staged, connection: duckdb.DuckDBPyConnection) -> list[Plan]:
    given = [*(sheet.header or ()), *[""] * staged.width][: staged.width]
    examined = [place for place in range(staged.width) if not staged.is_plainly_text(place)]
    forced = {place for place, name in enumerate(given) if sheet.options.get("column_type", name)}
    shapes = read_shapes(connection, staged, sorted({*examined, *forced}))
    places = [p for p, name in enumerate(given) if name or p in shapes or p not in examined]
    names = distinct_names(given[p] or f"column_{n}" for n, p in enumerate(places, 1))
    plans = [
        Plan(place, name, shapes[place], sheet.options.get("column_type", name))
        for place, name in zip(places, names, strict=True)
    ]
    for text in _layout_remarks(plans, given, staged, sheet):
        sheet.note(text)
    if staged.overlong and not sheet.traits.is_typed:
        sheet.note(
            f"There are more cells than names on {sheet.places(staged.overlong)}, so values there "
            f"may be in the wrong columns. The last are kept in {names[-1]}.",
            is_doubt=len(staged.overlong) < staged.rows,
        )
    for plan in plans:
        if plan.place in sheet.nested:
            plan.forced = "text"
            plan.sql = (
                ""
                if sheet.options.get("column_type", plan.name)
                else _nested(plan, staged, connection)
            )
        elif plan.family == "boolean":
            plan.odd = [shape for shape in plan.present if not is_boolean(shape.key)]
            plan.sql = "" if plan.odd else f"TRY_CAST({plan.cell} AS BOOLEAN)"
    settle_numbers([plan for plan in plans if plan.family == "number"], sheet)
    settle_day_numbers([plan for plan in plans if plan.may_count_days], staged, connection, sheet)
    settle_dates([plan for plan in plans if plan.family == "date"], staged, connection, sheet)
    return plans


def _nested(plan: Plan, staged: Staged, connection: duckdb.DuckDBPyConnection) -> str:
    """As structs and lists, unless its keys are too many or its cells too unlike for that."""
    plan.shapes = []
    as_json = f"coalesce(TRY_CAST({plan.cell} AS JSON), to_json({plan.cell}))"
    try:
        query = f"SELECT json_group_structure({as_json}) FROM {staged.sql}"
        [(structure,)] = connection.execute(query).fetchall()
        structure = structure.replace('"UBIGINT"', '"BIGINT"').replace('"NULL"', '"VARCHAR"')
        typed = f"from_json_strict({as_json}, {literal(structure)})"
        if len(structure) <= _MOST_STRUCTURE_CHARS and "HUGEINT" not in structure:
            connection.execute(f"SELECT count({typed}) FROM {staged.sql}")
            return typed
    except duckdb.Error:
        pass
    return as_json


def _layout_remarks(
    plans: list[Plan], given: list[str], staged: Staged, sheet: Sheet
) -> Iterator[str]:
    if dropped := staged.width - len(plans):
        yield f"Left out: {plural(dropped, 'column')} with no name and no values."
    if sheet.header and (named := [p.name for p in plans if p.name != given[p.place]]):
        yield f"Columns with no name, or the name of another, are called {', '.join(named)}."
    if staged.was_trimmed:
        yield "Spaces around cells were removed. --column-type COLUMN:text keeps trailing ones."


def _report_misfits(plan: Plan, kept_in: str | None, sheet: Sheet) -> None:
    odd = [shape for shape in plan.odd if not LOOSE_TOTAL_LABEL.fullmatch(shape.key)]
    if not cells_in(odd):
        if kept_in:
            sheet.note(f"The labels in {plan.name} are kept in {kept_in}.", [plan.name])
        return
    count = cells_in(odd)
    problem = (
        f"{plan.name} has {plural(count, 'cell')} that {'is' if count == 1 else 'are'} no "
        f"{plan.family}, such as {stored(odd[0].example)} on {sheet.places([odd[0].line])}."
    )
    if kept_in:
        remedy = f"It is NULL there, and the text is kept in {kept_in}"
        option = f"--column-type '{plan.name}:text' leaves the column as it is"
    else:
        remedy, option = (
            "So it stays text",
            f"--column-type '{plan.name}:{plan.family}' converts the rest",
        )
    option = "" if plan.family == "boolean" else f" {option}."
    loses_figures = not plan.forced or any("9" in shape.key for shape in odd)
    sheet.note(f"{problem} {remedy}.{option}", [plan.name], bool(kept_in) and loses_figures)


def _report_missing(plans: list[Plan], sheet: Sheet) -> None:
    if plans:
        marks = dict.fromkeys(shape.example for plan in plans for shape in plan.missing)
        count = sum(cells_in(plan.missing) for plan in plans)
        sheet.note(
            f"Read as NULL: {plural(count, 'cell')} of {stored(*[*marks][:5])} in "
            f"{', '.join(plan.name for plan in plans)}. --column-type COLUMN:text keeps them.",
            [plan.name for plan in plans],
        )


def _report_totals(totals: Sequence[TotalRows], sheet: Sheet) -> None:
    if totals:
        which = " or ".join(total.condition for total in totals[:3]) + (
            " and so on" if len(totals) > 3 else ""
        )
        sheet.note(
            f"Rows where {marked(which)} are totals of the others. They are kept, and a query that "
            "takes them in gets a warning. --total-row none treats them as data."
        )
