"""A large file of JSON records, which DuckDB reads by itself with every value as text."""

import duckdb

from meadow_data.files.finding import DataFile
from meadow_data.files.runs import RowQueue
from meadow_data.files.sheet import MOST_COLUMNS, Sheet
from meadow_data.files.types.staging import Cells, exact_path, with_lines
from meadow_data.sql.names import literal, quote

LEAST_BYTES = 2**21
_FIRST_RECORDS = 1_000
# DuckDB reads a fraction as a double, which holds 15 digits.
_LONG_AMOUNT = r"-?\d+\.(\d{1,6}|\d+e\+?\d+)"
_TRIMMED = r"regexp_replace({0}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')"


def json_cells(file: DataFile, sheet: Sheet, connection: duckdb.DuckDBPyConnection) -> Cells | None:
    """DuckDB raises an error, now or later, for what only `read_json` can read or explain."""
    # Reading some records shows which keys hold nested values, fractions and quoted numbers.
    first = [cell for _, cells in RowQueue(sheet.lines).peek(_FIRST_RECORDS) for cell in cells]
    path, header = exact_path(file.path), sheet.header or []
    found = connection.execute(
        f"SELECT DISTINCT json_keys(json) FROM read_json_objects({path}, format = 'auto', "
        f"hive_partitioning = false) LIMIT {MOST_COLUMNS}"
    ).fetchall()
    keys = {key for (keys,) in found for key in keys}
    keeps_spaces = any(choice.option == "column_type" for choice in sheet.options.choices)
    if keeps_spaces or len(found) == MOST_COLUMNS or keys != set(header):
        return None
    if any(cell != cell.strip() for cell in first):
        sheet.note("Spaces around cells were removed.")
    cells = []
    for place, key in enumerate(header):
        cell = quote(key)
        is_odd = f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(10))"
        tidy = f"WHEN {is_odd} THEN nullif({_TRIMMED.format(cell)}, '')"
        is_nested = f"(prefix({cell}, '{{\"') OR prefix({cell}, '[')) AND json_valid({cell})"
        tidy += "" if place in sheet.nested else f" WHEN {is_nested} THEN error('nested')"
        is_rounded = f"strlen({cell}) > 16 AND regexp_full_match({cell}, '{_LONG_AMOUNT}')"
        cells.append(
            f"CASE {tidy} WHEN {is_rounded} THEN error('long') ELSE {cell} END AS c{place}"
        )
    types = ", ".join(f"{literal(key)}: 'VARCHAR'" for key in header)
    sql = (
        f"(SELECT {', '.join(cells)} FROM read_json({path}, columns = {{{types}}}, "
        "format = 'auto', records = true, hive_partitioning = false))"
    )
    return Cells(sql, with_lines(sql), len(header), lambda record: sheet.places([record]))
