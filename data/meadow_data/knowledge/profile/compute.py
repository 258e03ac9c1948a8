"""Computes a table's profile from the sample that its connector reads."""

import math
from collections import Counter
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

from meadow_data.common.display import as_text
from meadow_data.connectors.sampling import CELL_CHARS, Sample, Tally
from meadow_data.errors import QueryError, QueryTimeout
from meadow_data.knowledge.profile import formats
from meadow_data.knowledge.profile.epochs import epoch_of
from meadow_data.knowledge.profile.model import ColumnProfile, Kind, TableProfile, Value
from meadow_data.query.source_reader import SourceReader
from meadow_data.sql.dialects import traits
from meadow_data.sql.schema import Column, Row, Table

_COUNTS_KEPT = 30
_VALUES_JUDGED = 2_000
_EXACT_BELOW = 2**53
_TABLE_SECONDS = 20.0

TOO_SLOW = "it took too long to read"


def read_internal_query(source: SourceReader, seconds: float, sql: str, max_rows: int) -> list[Row]:
    """Run one of Meadow's internal queries, whose cells are short, and return its first rows."""
    with source.stream(sql, seconds) as rows:
        rows.expect_short_cells(max_rows + 1)
        return rows.head(max_rows).rows


def profile_table(
    table: Table, source: SourceReader, values_kept: int, most_seconds: float
) -> TableProfile:
    """Sample the table and return its profile, with up to `values_kept` values for each column.

    If the table cannot be read in time or at all, the profile has only a `problem`.
    """
    if not table.columns:
        return TableProfile(table.name, None, problem="it cannot be read")
    allowance = source.connector.allowance
    seconds = allowance.view_seconds if table.is_view else _TABLE_SECONDS + allowance.check_seconds
    try:
        sample = source.connector.sample(
            table, partial(read_internal_query, source, min(seconds, most_seconds))
        )
    except QueryError as error:
        problem = TOO_SLOW if isinstance(error, QueryTimeout) else str(error)
        return TableProfile(table.name, None, problem=problem)
    return from_sample(table, sample, values_kept)


def from_sample(table: Table, sample: Sample, values_kept: int) -> TableProfile:
    """Return the profile of a sample, with up to `values_kept` values for each column."""
    columns = tuple(
        _profile_column(table, column, tally, sample.rows_read, values_kept)
        for column, tally in zip(table.columns, sample.columns, strict=True)
    )
    return TableProfile(
        table.name, sample.total, sample.rows_read, columns, estimated=sample.is_estimate
    )


def _holds_text(table: Table, column: Column) -> bool:
    """Return whether the column is text in the database, and does not merely arrive as text."""
    has_text_type = "char" in column.type or "text" in column.type
    return has_text_type or not traits(table.dialect).gives_other_types_as_text


def _profile_column(
    table: Table, column: Column, tally: Tally, rows: int, values_kept: int
) -> ColumnProfile:
    types = set(map(type, tally.values)) - {type(None)}
    kind = _kind(types)
    present = [cell for cell in tally.values if cell is not None]
    if not types <= {str, int}:
        present = list(map(_to_profile_value, present))
    counts: Counter[Value]
    if tally.counts is None:
        counts = Counter(present)
        nulls = rows - len(present)
        distinct = len(counts)
    else:
        counts = Counter(dict(zip(present, tally.counts, strict=True)))
        nulls = tally.nulls
        distinct = tally.distinct
    long_text = any(isinstance(value, str) and len(value) >= CELL_CHARS for value in counts)
    long_text |= Decimal in types and any(map(_loses_digits_as_float, tally.values))
    profile = ColumnProfile(
        column.name,
        kind,
        nulls=nulls,
        distinct=distinct,
        is_key=0 < rows == distinct,
        long_text=long_text or kind == "other",
    )
    if kind in ("empty", "other"):
        return profile
    common = counts.most_common(values_kept)
    profile = replace(
        profile,
        values=tuple(value for value, _ in common),
        counts=tuple(count for _, count in common[:_COUNTS_KEPT]),
        placeholders=formats.placeholders(counts),
    )
    real_values = [value for value in counts if value not in profile.placeholders]
    texts = [value for value in real_values if isinstance(value, str)]
    numbers = [value for value in real_values if not isinstance(value, str)]
    if kind == "text" and _holds_text(table, column):
        profile = _with_text_traits(profile, texts, mixed_types=bool(numbers and str in types))
    epoch = epoch_of(column.name, table.quote(column.name), numbers, table.dialect)
    return _with_range(replace(profile, epoch=epoch), texts, numbers)


def _kind(types: set[type]) -> Kind:
    if not types:
        return "empty"
    if types <= {int, float, Decimal}:
        return "integer" if types == {int} else "number"
    if types == {bool}:
        return "boolean"
    if all(issubclass(kind, (date, time)) for kind in types):
        return "time"
    return "other" if types <= {bytes, list, tuple, dict} else "text"


def _loses_digits_as_float(cell: Any) -> bool:
    is_large = isinstance(cell, Decimal) and cell.is_finite() and abs(cell) > _EXACT_BELOW // 10**6
    return is_large and cell != int(cell) and Decimal(repr(float(cell))) != cell


def _to_profile_value(cell: Any) -> Value:
    """Convert a cell to an int, a float or a short string, which JSON can store."""
    if (
        isinstance(cell, Decimal)
        and cell.is_finite()
        and abs(cell) > _EXACT_BELOW
        and cell == int(cell)
    ):
        return int(cell)
    if isinstance(cell, (float, Decimal)):
        return float(cell) if math.isfinite(cell) else str(float(cell))
    return cell if type(cell) is int else as_text(cell)[:CELL_CHARS]


def _with_text_traits(profile: ColumnProfile, texts: list[str], mixed_types: bool) -> ColumnProfile:
    """Return the profile with how its text is written: as numbers or dates, padded, and so on."""
    trimmed = [text.strip() for text in texts]
    sample = trimmed[:_VALUES_JUDGED]
    date_format = formats.date_format(sample)
    number_style = "" if date_format else formats.number_style(sample)
    spellings = set(trimmed)
    return replace(
        profile,
        number_as_text=number_style,
        date_format=date_format,
        strays=formats.strays(trimmed, number_style, date_format),
        padded=trimmed != texts,
        mixed_case=len({text.casefold() for text in spellings}) < len(spellings),
        mixed_types=mixed_types,
    )


def _with_range(profile: ColumnProfile, texts: list[str], numbers: list[float]) -> ColumnProfile:
    """Return the profile with `low` and `high`. Text is ordered as the number or date it holds."""
    if numbers:
        return replace(profile, low=min(numbers), high=max(numbers))
    keyed: list[tuple[Any, Value]] = []
    if profile.number_as_text == "plain":
        keyed = [(float(t), t) for t in texts if formats.PLAIN_NUMBER.fullmatch(t.strip())]
    elif profile.sorts_wrongly:
        for text in texts:
            if sort_key := formats.date_order(text, profile.date_format):
                keyed.append((sort_key, text))
    else:
        keyed = [(text, text) for text in texts]
    if not keyed:
        return profile
    return replace(profile, low=min(keyed)[1], high=max(keyed)[1])
