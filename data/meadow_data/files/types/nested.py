"""Columns of JSON objects and lists."""

import json
from functools import reduce
from typing import Any

import duckdb

from meadow_data.files.types.columns import Reading
from meadow_data.sql.names import literal

_MOST_STRUCTURES = 10_000
_MOST_STRUCTURE_CHARS = 2_000
_NUMBERS = ("UBIGINT", "BIGINT", "DOUBLE")


def nested_sql(cell: str, reading: Reading) -> str:
    """As structs and lists, unless its keys are too many or its cells too unlike for that."""
    as_json = f"coalesce(TRY_CAST({cell} AS JSON), to_json({cell}))"
    # A whole number that no type holds would turn into NULL, or lose digits.
    is_too_long = rf"regexp_matches({cell}, '[ :\[,]-?\d{{19}}')"
    try:
        found = reading.ask(
            f"SELECT json_structure({as_json}), bool_or({is_too_long}) "
            f"FROM {reading.cells.numbered} WHERE {cell} IS NOT NULL "
            f"GROUP BY 1 ORDER BY min(line) LIMIT {_MOST_STRUCTURES}"
        )
        merged = reduce(_merged, (json.loads(structure) for structure, _ in found), "NULL")
        structure = json.dumps(merged).replace('"UBIGINT"', '"BIGINT"')
        structure = structure.replace('"NULL"', '"VARCHAR"').replace("{}", '"JSON"')
        typed = f"from_json({as_json}, {literal(structure)})"
        is_small = len(found) < _MOST_STRUCTURES and len(structure) <= _MOST_STRUCTURE_CHARS
        if is_small and not any(is_long for _, is_long in found):
            reading.ask(f"SELECT {typed} FROM {reading.cells.sql} LIMIT 0")
            return typed
    except (duckdb.InvalidInputException, duckdb.BinderException, RecursionError):
        pass
    return as_json


def _merged(one: Any, other: Any) -> Any:
    if one == other or "NULL" in (one, other):
        return other if one == "NULL" else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _merged(one.get(key, "NULL"), other.get(key, "NULL")) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_merged(one[0], other[0])]
    return max(one, other, key=_NUMBERS.index) if one in _NUMBERS and other in _NUMBERS else "JSON"
