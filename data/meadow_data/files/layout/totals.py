"""Rows that add up the others: known by their label, or by their figures."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from meadow_data.files.layout.subtotals import subtotal_labels
from meadow_data.files.types.cells import LOOSE_TOTAL_LABEL, TOTAL_HINT, TOTAL_LABEL, is_value
from meadow_data.sql.names import literal, quote
from meadow_data.sql.schema import TotalRows

_MOST_ROWS_ADDED_UP = 20_000
_LAST_ROWS = 1_000
_ROW_NUMBER = "file_row_number"
_MOST_FIGURES = 30
_LEAST_SHARE = 0.2
_FIGURE = re.compile(r"BIGINT|DOUBLE|DECIMAL\(.*\)")
_ROUNDING = 0.02  # Published figures are rounded one by one, and so miss their total.

Figures = Sequence[float | None]


def find_totals(
    connection: duckdb.DuckDBPyConnection,
    parquet: str,
    where: str,
    labelled: Sequence[str],
    chosen: str | None,
) -> list[TotalRows]:
    """Search the rows that meet `where`. `labelled` are the columns that may name a total."""
    table = f"(FROM {parquet} WHERE {where})"
    described = connection.execute(f"DESCRIBE SELECT * FROM {table}").fetchall()
    texts = [name for name, kind, *_ in described if kind == "VARCHAR"]
    texts = texts if where == "true" else texts[:-1]  # The last is then the file's name.
    numbers = [n for n, kind, *_ in described if _FIGURE.fullmatch(kind)]
    numbers = numbers[:_MOST_FIGURES]
    if chosen is not None:
        asked = (_labelled(name, chosen) for name in texts if chosen.lower() != "none")
        return [
            t
            for t in asked
            if connection.execute(f"FROM {table} WHERE {t.condition} LIMIT 1").fetchall()
        ]
    [(count,)] = connection.execute(f"SELECT count(*) FROM {table}").fetchall()

    def last(rows: int) -> str:
        """DuckDB skips to a row's number, but reads all that come before an offset."""
        if count <= rows or where != "true" or _ROW_NUMBER in (n.lower() for n, *_ in described):
            return f"(FROM {table} OFFSET {max(0, count - rows)})"
        return f"(FROM {parquet} WHERE {_ROW_NUMBER} >= {count - rows})"

    is_cut = count > _MOST_ROWS_ADDED_UP
    ends = [f"(FROM {table} LIMIT {_MOST_ROWS_ADDED_UP})", *([last(_LAST_ROWS)] if is_cut else [])]
    candidates = [*_candidates(connection, ends, [name for name in labelled if name in texts])]
    if not (numbers or (candidates and len(texts) > 1)):
        return []
    added_up = last(_LAST_ROWS if is_cut and not candidates else _MOST_ROWS_ADDED_UP)
    cells = ", ".join([*(f"{quote(name)}::DOUBLE" for name in numbers), *map(quote, texts[:8])])
    rows = connection.execute(f"SELECT {cells} FROM {added_up}").fetchall()
    figures = [row[: len(numbers)] for row in rows]
    words = [dict(zip(texts, row[len(numbers) :], strict=False)) for row in rows]

    def places_of(total: TotalRows) -> list[int]:
        return [n for n, said in enumerate(words) if said.get(total.column) == total.label]

    marked = {place for total in candidates[:200] for place in places_of(total)}

    def is_total(total: TotalRows, is_lenient: bool = False) -> bool:
        places, is_plain = places_of(total), bool(TOTAL_LABEL.fullmatch(total.label))
        is_last = places == [len(rows) - 1]
        if not numbers:
            return is_plain and is_last and any(is_value(w or "") for w in words[-1].values())
        if is_plain and is_last:
            return True
        may_weigh = is_plain or (is_last and is_cut)
        return (may_weigh and _weighs_enough(connection, table, total, numbers)) or any(
            _closes_a_run(place, figures, marked, is_plain or is_lenient) for place in places[:3]
        )

    # A label that may be a name, such as "Total Recall", counts only among sure totals.
    has_sure_ones = sum(map(is_total, candidates[:200])) >= len(candidates[:200]) / 2
    found = [total for total in candidates[:200] if is_total(total, has_sure_ones)]
    blank = {place for place, said in enumerate(words) if said and not any(said.values())}
    if 1 < len(blank) < len(rows) / 2 and all(
        _closes_a_run(place, figures, blank | marked, is_labelled=False)
        for place in sorted(blank)[:5]
    ):
        nameless = " AND ".join(f"{quote(name)} IS NULL" for name in texts[:8])
        found.append(TotalRows(texts[0], "", f"({nameless})"))
    if not found and not is_cut:
        found += _unlabelled(figures, words, numbers)
    if texts and not is_cut:
        labels_of = [said.get(texts[0]) for said in words]
        known = {total.label for total in found}
        more = subtotal_labels(labels_of, figures)
        found += [_labelled(texts[0], label) for label in more if label not in known]
    return found


def _candidates(
    connection: duckdb.DuckDBPyConnection, ends: Sequence[str], names: Sequence[str]
) -> Iterator[TotalRows]:
    if not names:
        return
    cells = ", ".join(f"{quote(name)} AS c{place}" for place, name in enumerate(names))
    rows = " UNION ALL ".join(f"SELECT {cells} FROM {end}" for end in ends)
    for place, label in connection.execute(
        f"SELECT DISTINCT place, label FROM ({rows}) UNPIVOT (label FOR place IN (COLUMNS(*))) "
        f"WHERE length(label) < 80 AND regexp_matches(label, {literal(TOTAL_HINT)}) ORDER BY ALL"
    ).fetchall():
        if LOOSE_TOTAL_LABEL.fullmatch(label.strip()):
            yield _labelled(names[int(place[1:])], label)


def _labelled(column: str, label: str) -> TotalRows:
    return TotalRows(column, label, f"{quote(column)} = {literal(label)}")


def _weighs_enough(
    connection: duckdb.DuckDBPyConnection, table: str, total: TotalRows, numbers: Sequence[str]
) -> bool:
    """Total is also a company's name."""
    tests = " OR ".join(
        f"abs(sum({name}) FILTER ({total.condition})) >= {_LEAST_SHARE} * abs(sum({name}))"
        for name in map(quote, numbers)
    )
    return bool(connection.execute(f"SELECT {tests} FROM {table}").fetchall()[0][0])


def _closes_a_run(
    place: int, figures: Sequence[Figures], marked: set[int], is_labelled: bool
) -> bool:
    """It is the sum of the rows up to the next such row, above or below, or of all others."""
    above = max((other + 1 for other in marked if other < place), default=0)
    below = min((other for other in marked if other > place), default=len(figures))
    others = [row for number, row in enumerate(figures) if number not in marked]
    runs = (figures[above:place], figures[place + 1 : below], others)
    row = figures[place]
    if is_labelled:
        return any(
            run and _columns_added_up(row, run, _ROUNDING if len(run) > 1 else 0) for run in runs
        )
    return any(
        _columns_added_up(row, run, _ROUNDING / 10)
        or len(_columns_added_up(row, run, _ROUNDING)) > 1
        for run in runs
        if len(run) > 1
    )


def _columns_added_up(row: Figures, others: Sequence[Figures], slack: float = 0) -> list[int]:
    return [
        column
        for column, figure in enumerate(row)
        if figure
        and math.isclose(
            figure, math.fsum(other[column] or 0 for other in others), rel_tol=slack or 1e-6
        )
    ]


def _unlabelled(
    figures: Sequence[Figures], words: Sequence[dict[str, Any]], numbers: Sequence[str]
) -> Iterator[TotalRows]:
    """A first or last row such as "United States", or one with no name. 1, 2, 3, 6 is chance."""
    for place in {0, len(figures) - 1} if len(figures) > 3 else ():
        row, said = figures[place], words[place]
        others = [other for number, other in enumerate(figures) if number != place]
        summed = [
            column
            for column in _columns_added_up(row, others)
            if sum(bool(other[column]) for other in others) > 2
        ]
        if not summed:
            continue
        figure, name = row[summed[0]] or 0, quote(numbers[summed[0]])
        named = [(column, label) for column, label in said.items() if label is not None]
        is_blank = not named and (bool(said) or None in row)
        if not (is_blank or len(summed) > 1 or abs(figure) >= 1000 or figure % 1):
            continue
        unique = [(c, label) for c, label in named if sum(w[c] == label for w in words) == 1]
        yield (
            _labelled(*unique[0])
            if unique
            else TotalRows(numbers[summed[0]], "", f"{name} = {str(figure).removesuffix('.0')}")
        )
