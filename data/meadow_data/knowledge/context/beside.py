"""Tell a model of the tables that stand beside a file's table."""

from collections.abc import Iterator

from meadow_data.common.display import preview, quoted
from meadow_data.sql.schema import FORM_COMMENT, SEVERAL_SPLITS, Schema, Table

_MOST_LABELS = 12


def tables_beside(table: Table, schema: Schema, private: bool) -> Iterator[str]:
    """Yield a remark on `T_totals` and each other table beside it that a query may need."""
    if totals := schema.beside(table, "_totals"):
        labels = [] if private else [*filter(None, table.total_labels)][:_MOST_LABELS]
        listed = f" ({preview(', '.join(quoted(label, 50) for label in labels), 400)})"
        more = [column.name for column in totals.columns if not table.column(column.name)]
        yield (
            f"its total lines{listed if labels else ''} are not here but in {totals.sql_name}, "
            f"which has the same columns{''.join(f' and {name}' for name in more)}"
        )
    if any(remark.code == SEVERAL_SPLITS for remark in table.remarks):
        yield "its rows split one total in several ways, so never add them all up"
    if long := schema.beside(table, "_long"):
        columns = ", ".join(long.quote(column.name) for column in long.columns)
        yield f"the table {long.sql_name} ({preview(columns, 200)}) has a row for each period"
    form = schema.beside(table, "_form")
    if form and form.column("number"):
        listed = preview(form.columns[1].comment.removeprefix(FORM_COMMENT), 200)
        held = "the fields above and below it" + ("" if private else f" ({listed})")
        yield f"the table {form.sql_name} (label, value, number) has {held}"
