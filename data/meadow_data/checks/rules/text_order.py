"""Numbers or dates that are stored as text, and compared or sorted as text."""

import re
from collections.abc import Sequence
from itertools import pairwise, product

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, note, warning
from meadow_data.checks.query import Query
from meadow_data.errors import QueryError
from meadow_data.knowledge.profile.formats import PLAIN_NUMBER
from meadow_data.knowledge.profile.model import ColumnProfile
from meadow_data.sql.shapes import RANGE_TESTS, against_literal, row_limit
from meadow_data.support.display import stored

_DATE_FUNCTIONS = (exp.TimeToStr, exp.Date, exp.Datetime, exp.TsOrDsToTimestamp)
_NOT_TEXT = re.compile("INT|REAL|FLOA|DOUB|DECIMAL|BOOL")


def check(query: Query) -> Outcomes:
    for node in query.tree.find_all(exp.Ordered, exp.Min, exp.Max, *RANGE_TESTS, *_DATE_FUNCTIONS):
        pair = against_literal(node) if isinstance(node, RANGE_TESTS[:4]) else None
        column = pair[0] if pair else node.this
        origin = query.origin(column) if column else None
        if origin is None or _NOT_TEXT.search(origin.column.type.upper()):
            continue
        profile = query.profile(origin)
        # A full list in the wrong order still holds the right rows, and shows its fault.
        owner = node.parent.parent if node.parent else None
        only_sorts = isinstance(node, exp.Ordered) and owner is query.tree and not row_limit(owner)
        report = note if only_sorts else warning
        if not profile.sorts_wrongly:
            yield None
        elif profile.date_format:
            yield report(
                f"{origin} holds dates as text ({profile.date_format}, such as "
                f"{stored(profile.values[0])}), so {query.shown(node)} does not follow the "
                "calendar. Rebuild them as YYYY-MM-DD first."
            )
        elif isinstance(node, _DATE_FUNCTIONS) or _is_harmless(query, column, profile):
            yield None
        elif swapped := _swapped(node, profile):
            yield report(
                f"{origin} holds numbers as text, so {query.shown(node)} takes "
                f"{stored(swapped[0])} for less than {stored(swapped[1])}. Cast it to a number."
            )
        else:
            yield None


def _is_harmless(query: Query, column: exp.Expr, profile: ColumnProfile) -> bool:
    """Whether the answer comes out the same with the cast in place."""
    if profile.number_as_text != "plain" or query.result.truncated:
        return False
    sql = query.rewritten((column, exp.cast(column, "double")))
    try:
        rows = query.probe(sql, rows=len(query.result.rows) + 1)
    except QueryError:
        return False
    return _as_numbers(rows) == _as_numbers(query.result.rows)


def _as_numbers(rows: Sequence[Sequence[object]]) -> list[list[object]]:
    return [[float(str(v)) if PLAIN_NUMBER.fullmatch(str(v)) else v for v in row] for row in rows]


def _swapped(node: exp.Expr, profile: ColumnProfile) -> list[str] | None:
    """Two values that text puts in the wrong order."""
    bounds = [part.name for part in node.iter_expressions() if isinstance(part, exp.Literal)]
    digits = {
        str(value): re.sub(r"[^\d.+-]", "", str(value)) for value in (*profile.values, *bounds)
    }
    numbers = {text: float(d) for text, d in digits.items() if PLAIN_NUMBER.fullmatch(d)}
    pairs = product(numbers, numbers.keys() & bounds) if bounds else pairwise(sorted(numbers))
    return next((pair for pair in map(sorted, pairs) if numbers[pair[0]] > numbers[pair[1]]), None)
