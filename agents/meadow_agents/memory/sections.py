"""Read and write the sections of the memory file that hold definitions.

The readers raise `ValueError` for a section that is malformed.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from meadow_agents.memory.entry import FORMAT_VERSION
from meadow_data.knowledge import (
    Definitions,
    Masking,
    Metric,
    Note,
    StatedGrain,
    StatedJoin,
    StatedRole,
    role_named,
)

SECTIONS = ("tables", "joins", "metrics", "analyses", "masked")

Table = dict[str, Any]
"""A TOML table."""

_EARLIER_FORMAT = 2
_METRIC_PARTS = ("description", "table", "measure", "where", "time")


def require_known(table: Table, keys: Sequence[str], name: str) -> None:
    """Raise `ValueError` if the table has a key that is not in `keys`."""
    for key in table.keys() - set(keys):
        raise ValueError(f"{name} has the key {key}, which is not one of: {', '.join(keys)}.")


def array_of_tables(document: Table, key: str, noun: str) -> list[Table]:
    """Return the array of tables under `key`. An error calls each of them a `noun`."""
    tables = document.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise ValueError(f"each {noun} must begin with the line [[{key}]].")
    return tables


def format_of(table: Table, document: Table, name: str) -> int:
    """Return the format that an answer or analysis was stored in. Formats 1 and 2 are alike."""
    version: Any = table.get("format", document.get("version", _EARLIER_FORMAT))
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"format in {name} must be {_EARLIER_FORMAT}, or be left out.")
    return max(int(version), _EARLIER_FORMAT)


def named_tables(document: Table, key: str) -> Iterator[tuple[str, Table]]:
    tables = document.get(key, {})
    if not isinstance(tables, dict) or not all(
        isinstance(table, dict) for table in tables.values()
    ):
        raise ValueError(f"each of its {key} must begin with a line such as [{key}.NAME].")
    yield from tables.items()


def texts_in(table: object, name: str) -> dict[str, str]:
    if not isinstance(table, dict) or not all(isinstance(text, str) for text in table.values()):
        raise ValueError(f"each part of {name} must be a text in quotes.")
    return {key: text.strip() for key, text in table.items()}


def read_tables(document: Table) -> Iterator[Note | StatedRole | StatedGrain]:
    """Yield the descriptions, column roles and grains in the [tables] section."""
    for table, section in named_tables(document, "tables"):
        require_known(section, ["description", "columns", "roles", "grain"], f"the table {table}")
        texts = texts_in({"": section.get("description", "")}, f"the table {table}")
        texts |= texts_in(section.get("columns", {}), f"the columns of {table}")
        yield from (Note(table, column, text) for column, text in texts.items() if text)
        for column, role in texts_in(section.get("roles", {}), f"the roles of {table}").items():
            yield StatedRole(table, column, role_named(role))
        if grain := section.get("grain"):
            columns = grain if isinstance(grain, list) else [grain]
            yield StatedGrain(table, tuple(map(str, columns)))


def read_joins(document: Table) -> Iterator[StatedJoin]:
    for section in array_of_tables(document, "joins", "join"):
        require_known(section, ["from", "to", "wrong"], "a join")
        is_wrong = section.get("wrong", False)
        if not isinstance(is_wrong, bool):
            raise ValueError("wrong in a join must be true or false, with no quotes.")
        start = _column_names(section.get("from", ""))
        end = _column_names(section.get("to", ""))
        yield StatedJoin.between(start, end, is_wrong)


def _column_names(value: object) -> list[str]:
    return [str(name) for name in value] if isinstance(value, list) else [str(value)]


def read_metrics(document: Table) -> Iterator[Metric]:
    for name, section in named_tables(document, "metrics"):
        require_known(section, _METRIC_PARTS, f"the metric {name}")
        parts = texts_in(section, f"the metric {name}")
        if not parts.get("measure"):
            raise ValueError(f'the metric {name} needs a measure, such as "sum(amount)".')
        if not parts.get("table") and (parts.get("where") or parts.get("time")):
            raise ValueError(f"the metric {name} needs a table, since it has a where or a time.")
        yield Metric(name, **parts)


def read_masks(document: Table) -> Iterator[Masking]:
    """Yield the user's choice to mask a column or not, for each line under [masked]."""

    def read(value: object, path: tuple[str, ...]) -> Iterator[Masking]:
        table, _, column = ".".join(path).rpartition(".")
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from read(inner, (*path, name))
        elif isinstance(value, bool) and table:
            # The key is either nested, or one quoted "table.column".
            table_name = ".".join(path[:-1]) or table
            column_name = path[-1] if len(path) > 1 else column
            yield Masking(table_name, column_name, value)
        else:
            raise ValueError("each line under [masked] must be table.column = true, or false.")

    return read(document.get("masked", {}), ())


def tables_as_toml(definitions: Definitions) -> Table:
    """Return the [tables] section: each table's descriptions, grain and column roles."""
    tables: Table = {}
    for note in sorted(definitions.notes, key=lambda note: bool(note.column)):
        table = tables.setdefault(note.table, {})
        if note.column:
            table.setdefault("columns", {})[note.column] = note.text
        else:
            table["description"] = note.text
    for grain in definitions.grains:
        tables.setdefault(grain.table, {})["grain"] = list(grain.columns)
    for stated in definitions.roles:
        roles = tables.setdefault(stated.table, {}).setdefault("roles", {})
        roles[stated.column] = str(stated.role)
    return tables


def joins_as_toml(joins: Sequence[StatedJoin]) -> list[Table]:
    tables = []
    for join in joins:
        start, end = (names if len(names) > 1 else names[0] for names in join.ends)
        table: Table = {"from": start, "to": end}
        if join.wrong:
            table["wrong"] = True
        tables.append(table)
    return tables


def metrics_as_toml(metrics: Sequence[Metric]) -> Table:
    return {metric.name: nonempty_fields(metric, _METRIC_PARTS) for metric in metrics}


def masks_as_toml(masks: Sequence[Masking]) -> Table:
    lines: Table = {}
    for mask in masks:
        if "." in mask.column:
            lines.setdefault(mask.table, {})[mask.column] = mask.is_masked
        else:
            lines[f"{mask.table}.{mask.column}"] = mask.is_masked
    return lines


def nonempty_fields(record: object, names: Sequence[str]) -> Table:
    return {name: getattr(record, name) for name in names if getattr(record, name)}


def put(table: Any, key: str, wanted: Any) -> None:
    """Set a key in a tomlkit table, or remove it if `wanted` is an empty table or list.

    Only what differs is changed, so that the rest keeps its comments.
    """
    present = table.get(key)
    if wanted in ({}, []):
        table.pop(key, None)
    elif isinstance(present, dict) and isinstance(wanted, dict):
        for name in [*present.keys() - wanted.keys(), *wanted]:
            put(present, name, wanted.get(name, {}))
    elif key == "joins" and isinstance(present, list):
        for index in reversed(range(len(present))):
            if present[index] not in wanted:
                del present[index]
        for join in (join for join in wanted if join not in present):
            present.append(join)
    elif (present.strip() if isinstance(present, str) else present) != wanted:
        table[key] = _readable(wanted)


def _readable(value: Any) -> Any:
    """Return the value with its multi-line code as literal strings, which need no escapes."""
    import tomlkit

    if isinstance(value, dict):
        return {key: _readable(part) for key, part in value.items()}
    if isinstance(value, list):
        return [*map(_readable, value)]
    is_code = (
        isinstance(value, str) and re.search('[\n"]', value) and not re.search(r"'''|\[\[", value)
    )
    if is_code and re.sub("[\n\t]", "", value).isprintable():
        return tomlkit.value(f"'''\n{value}\n'''")
    return value
