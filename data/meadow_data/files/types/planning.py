"""Choose the name and the type of every column, and add notes about what was chosen."""

from collections.abc import Mapping, Sequence

from meadow_data.common.display import plural, sensitive
from meadow_data.files.sheet import Sheet
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, is_boolean, is_missing, is_value
from meadow_data.files.types.columns import ColumnPlan, Companion, StagedTable, cells_in
from meadow_data.files.types.date_columns import plan_dates
from meadow_data.files.types.dates import read_month
from meadow_data.files.types.nested import nested_sql
from meadow_data.files.types.number_columns import plan_numbers
from meadow_data.files.types.shapes import Shape, has_shape
from meadow_data.files.types.spans import plan_date_digits, plan_durations, plan_serial_dates
from meadow_data.files.types.text_order import note_wrong_sort_order
from meadow_data.sql.names import distinct_names

_SAMPLE_ROWS = 300


class Sample:
    """The first rows, by column and without the cells that are missing."""

    def __init__(self, staged: StagedTable) -> None:
        sheet = staged.sheet
        width = staged.cells.width
        names = ", ".join(f"c{index}" for index in range(width))
        rows = staged.ask(f"SELECT {names} FROM {staged.cells.sql} LIMIT {_SAMPLE_ROWS}")
        self.all_rows = rows if len(rows) < _SAMPLE_ROWS else None
        """The table's rows, if the sample holds them all."""
        self.columns = [
            [row[index] for row in rows if row[index] and not is_missing(row[index])]
            for index in range(width)
        ]
        self.names = [*map(str.strip, sheet.names), *[""] * width][:width]
        self.examined = [
            index
            for index, name in enumerate(self.names)
            if index not in sheet.nested
            and (sheet.options.get("column_type", name) or not _are_words(self.columns[index]))
        ]
        """The indexes of the columns that are not plainly text, whose every cell is examined."""
        self.nested = {index: nested_sql(f"c{index}", staged) for index in sheet.nested}


def _are_words(cells: Sequence[str]) -> bool:
    sampled = cells[:: len(cells) // 60 + 1]
    values = sum(bool(is_value(cell) or read_month(cell)) for cell in sampled)
    return len(cells) >= 20 and values < len(sampled) / 3


def plan_columns(
    staged: StagedTable, sample: Sample, shapes: Mapping[int, list[Shape]]
) -> list[ColumnPlan]:
    """Return a plan for each column, given the columns' shapes, and add notes to the sheet.

    A column with no name and no values is left out.
    """
    sheet = staged.sheet
    header = sample.names
    examined = set(sample.examined)
    indexes = [
        index
        for index, name in enumerate(header)
        if name or index in shapes or index not in examined
    ]
    names = distinct_names(
        header[index] or f"column_{number}" for number, index in enumerate(indexes, 1)
    )
    plans = [
        ColumnPlan(index, name, shapes.get(index, []), _forced_type(sheet, index, name))
        for index, name in zip(indexes, names, strict=True)
    ]
    unused = sheet.names[len(sheet.header or ()) :].count("")
    if dropped := len(header) - len(plans) - unused:
        sheet.note(
            "empty_columns", f"Left out: {plural(dropped, 'column')} with no name and no values."
        )
    renamed = [
        plan.name
        for plan in plans
        if plan.name != header[plan.index] and plan.index not in sheet.added_columns
    ]
    if sheet.header and renamed:
        sheet.note(
            "renamed_columns",
            f"Columns with no name, or the name of another, are called {', '.join(renamed)}.",
        )
    for plan in plans:
        if plan.index in sheet.nested:
            plan.sql = "" if plan.forced else sample.nested[plan.index]
            plan.forced = "text"
        elif plan.family == "boolean":
            plan.odd = [shape for shape in plan.present if not is_boolean(shape.key)]
            plan.sql = "" if plan.odd else f"TRY_CAST({plan.cell} AS BOOLEAN)"
    plan_numbers([plan for plan in plans if plan.family == "number"], staged)
    for plan in plans:
        if plan.may_be_serial_dates:
            plan_serial_dates(plan, staged)
        if plan.may_be_date_digits:
            plan_date_digits(plan, staged)
    date_plans = []
    for plan in plans:
        if plan.family in ("date", "duration"):
            holds_durations = plan_durations(plan, staged)
            if not holds_durations:
                date_plans.append(plan)
    plan_dates(date_plans, staged)
    for plan in plans:
        _keep_odd_cells(plan, staged)
        if plan.forced not in (None, "text") and plan.present and not (plan.sql or plan.odd):
            example = sensitive(plan.present[0].example)
            message = f"{plan.name} stays text, since {example} cannot be read as a {plan.forced}."
            sheet.note(
                "mixed_values",
                message,
                [plan.name],
                spoils_order=True,
                data=[cell.example for cell in plan.odd],
            )
        if not (plan.sql or plan.forced):
            note_wrong_sort_order(plan, sample.columns[plan.index], sheet)
    _report_missing([plan for plan in plans if plan.sql and plan.missing], sheet)
    return plans


def _forced_type(sheet: Sheet, index: int, name: str) -> str | None:
    return "text" if index in sheet.added_columns else sheet.options.get("column_type", name)


def _keep_odd_cells(plan: ColumnPlan, staged: StagedTable) -> None:
    """Keep the cells that do not fit the column's type in a companion column, and note them."""
    kept_in = f"{plan.name}_as_written"
    note = staged.sheet.note
    is_kept = bool(plan.sql and plan.odd)
    if is_kept and not any(other.suffix == "as_written" for other in plan.companions):
        is_odd = f"({plan.sql}) IS NULL AND NOT {has_shape(plan.cell, plan.missing)}"
        about = f"the cells of {plan.name} that are not {plan.family}s; it is NULL there"
        cell = f"CASE WHEN {is_odd} THEN {plan.cell} END"
        plan.companions.insert(0, Companion("as_written", cell, about))
    odd = [shape for shape in plan.odd if not LOOSE_TOTAL_LABEL.fullmatch(shape.key)]
    count = cells_in(odd)
    if not count:
        if is_kept:
            note("labels_kept", f"The labels in {plan.name} are kept in {kept_in}.", [plan.name])
        return
    problem = (
        f"{plan.name} has {plural(count, 'cell')} that {'is' if count == 1 else 'are'} no "
        f"{plan.family}, such as {sensitive(odd[0].example)} on "
        f"{staged.cells.locate(odd[0].line)}."
    )
    if is_kept:
        remedy = f"It is NULL there, and the text is kept in {kept_in}"
        option = f" --column-type '{plan.name}:text' leaves the column as it is."
    else:
        remedy = "So it stays text"
        option = ""
        if plan.family in ("number", "date"):
            option = f" --column-type '{plan.name}:{plan.family}' converts the rest."
    loses_figures = not plan.forced or any("9" in shape.key for shape in odd)
    spoils_order = not (is_kept or plan.is_code) and plan.family != "boolean"
    note(
        "odd_cells",
        f"{problem} {remedy}.{option}",
        [plan.name],
        is_doubt=is_kept and loses_figures,
        spoils_order=spoils_order,
        data=[count, odd[0].example, odd[0].line, is_kept],
    )


def _report_missing(plans: list[ColumnPlan], sheet: Sheet) -> None:
    if plans:
        marks = dict.fromkeys(shape.example for plan in plans for shape in plan.missing)
        count = sum(cells_in(plan.missing) for plan in plans)
        sheet.note(
            "missing_marks",
            f"Read as NULL: {plural(count, 'cell')} of {sensitive(*[*marks][:5])} in "
            f"{', '.join(plan.name for plan in plans)}. --column-type COLUMN:text keeps them.",
            [plan.name for plan in plans],
        )
