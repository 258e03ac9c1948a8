"""Build the query that turns one column's values into columns."""

from collections.abc import Sequence

from meadow_data.common.display import as_text
from meadow_data.errors import MeadowError
from meadow_data.knowledge.roles.column import ColumnRole
from meadow_data.query.browsing import Browsing, comparison
from meadow_data.query.results import Result
from meadow_data.sql.names import distinct_names, literal, quote
from meadow_data.summaries.chart_spec import columns_named
from meadow_data.summaries.columns import ResultColumn

_MOST_COLUMNS = 60


def pivot_sql(shown: Browsing, result: Result, rows: str, across: str, values: str) -> str:
    """Return the query for a pivot of the view, whose rows are `result`. Raises `MeadowError`.

    The other arguments are column names, and `rows` may have several.
    """
    if result.truncated:
        raise MeadowError(f"A pivot takes up to {len(result.rows):,} rows. Filter the view first.")
    columns = ResultColumn.all_of(result)
    down, headings, figures = (_named(text, columns) for text in (rows, across, values))
    if not down or len(headings) != 1 or len(figures) != 1:
        raise MeadowError("Name a column or more for the rows, and one each for the others.")
    [heading] = headings
    [figure] = figures
    cells = [row[heading.place] for row in result.rows]
    members = sorted({*cells} - {None}) + [None] * (None in cells)
    if len(members) > _MOST_COLUMNS:
        raise MeadowError(f"{heading.name} has over {_MOST_COLUMNS} values, too many for columns.")
    places = {tuple(key.labels[row] for key in (*down, heading)) for row in range(len(cells))}
    function = "max" if len(places) == len(cells) else "sum"
    if function == "sum" and figure.role not in (ColumnRole.AMOUNT, ColumnRole.COUNT):
        raise MeadowError(f"Several rows would share a cell, and {figure.name} does not add up.")

    def name(column: ResultColumn) -> str:
        return quote(shown.view.columns[column.place], shown.dialect)

    labels = ["(none)" if member is None else as_text(member) or "(blank)" for member in members]
    labels = [*distinct_names([*(key.name for key in down), *labels])[len(down) :]]
    keys = ", ".join(map(name, down))
    items = [keys]
    for member, label in zip(members, labels, strict=True):
        test = f"{name(heading)} IS NULL"
        if isinstance(member, str):
            test = f"{name(heading)} = {literal(member, shown.dialect)}"
        elif member is not None:
            test = comparison(name(heading), "=", as_text(member), cells, shown.dialect)
        case = f"CASE WHEN {test} THEN {name(figure)} END"
        items.append(f"{function}({case}) AS {quote(label, shown.dialect)}")
    source = f"({shown.sql}) AS shown" if shown.filter else quote(shown.view.name, shown.dialect)
    return f"SELECT {', '.join(items)} FROM {source} GROUP BY {keys} ORDER BY {keys}"


def _named(text: str, columns: Sequence[ResultColumn]) -> list[ResultColumn]:
    names = [column.name for column in columns]
    try:
        return [columns[index] for index in columns_named(text, names)]
    except KeyError as error:
        raise MeadowError(
            f"There is no column {error.args[0]}. There are {', '.join(names)}."
        ) from None
