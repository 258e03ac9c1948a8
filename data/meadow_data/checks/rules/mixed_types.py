"""Dates met with numbers, or with dates that are written another way."""

import re

from sqlglot import exp

from meadow_data.checks.finding import Outcomes, Problem, warning
from meadow_data.checks.query import Query
from meadow_data.support.display import stored

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d.*)?)?")
_OTHER_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}")
_EPOCH_FROM = 10**8


def check(query: Query) -> Outcomes:
    if not query.traits.has_loose_types:
        return  # Other engines convert the value, or raise an error.
    for test in query.tree.find_all(*_COMPARISONS):
        parts = list(test.iter_expressions())
        subject = next((part for part in parts if not isinstance(part, exp.Literal)), None)
        for value in (part for part in parts if isinstance(part, exp.Literal)) if subject else ():
            yield from _compared(query, test, subject.unnest(), value) if subject else ()
    for column in query.tree.find_all(exp.Column):
        use = column.parent
        if isinstance(use, (exp.Sub, exp.Add, exp.Sum, exp.Avg, exp.Date, exp.TsOrDsToTimestamp)):
            yield _used(query, use, column)


def _compared(query: Query, test: exp.Expr, subject: exp.Expr, value: exp.Literal) -> Outcomes:
    if isinstance(subject, exp.TimeToStr) and value.is_number:
        text = exp.Literal.string(value.name.zfill(2))
        yield warning(
            f"{query.shown(subject)} is text and {value.name} is a number, so "
            f"{query.shown(test)} is the same for every row. Write {query.sql(text)}.",
            query.rewritten(
                *(
                    (n, exp.Literal.string(n.name.zfill(2)))
                    for n in test.iter_expressions()
                    if n.is_number
                )
            ),
        )
    origin = query.origin(subject)
    if origin is None or not (value.is_number or re.match(r"\d+[-/.]", value.name)):
        return
    profile = query.profile(origin)
    example = f"{origin} holds values such as {stored(*profile.values[:1])}"
    written = profile.date_format if profile.date_format.startswith("YYYY-") else ""
    is_number = value.is_number or (
        value.name.isdigit() and "CHAR" not in origin.column.type.upper()
    )
    if written and is_number and "TEXT" not in origin.column.type.upper():
        yield warning(
            f"{example}, so {query.shown(test)} compares a date with a number. "
            "Give a whole date in quotes."
        )
    elif profile.kind in ("integer", "number") and _ISO.fullmatch(value.name):
        epoch = " Convert it with datetime(..., 'unixepoch')." if _is_epoch(profile.low) else ""
        yield warning(f"{example}, so {query.shown(test)} compares a number with a date.{epoch}")
    elif written and _OTHER_DATE.fullmatch(value.name) and not _ISO.fullmatch(value.name):
        yield warning(
            f"{example}, and {query.sql(value)} is written another way. "
            "As text, they do not compare as dates."
        )
    elif written[10:] and value.name[10:] and written[10] != value.name[10]:
        alike = exp.Literal.string(value.name[:10] + written[10] + value.name[11:])
        fixed = query.rewritten((value, alike))
        said = (
            f"{example}, and {query.sql(value)} has another mark before the time, "
            "so that day's rows compare wrongly."
        )
        yield warning(said, fixed) if query.differs(fixed) else None
    else:
        yield None


def _used(query: Query, use: exp.Expr, column: exp.Column) -> Problem | None:
    origin = query.origin(column)
    profile = query.profile(origin) if origin else None
    if profile is None:
        return None
    example = f"{origin} holds values such as {stored(*profile.values[:1])}"
    if isinstance(use, (exp.Date, exp.TsOrDsToTimestamp)):
        is_converted = (
            "unixepoch" in query.statement.text.lower() or "'auto'" in query.statement.text
        )
        if profile.kind == "integer" and _is_epoch(profile.low) and not is_converted:
            return warning(f"{example}, which SQLite's date functions read only with 'unixepoch'.")
        return None
    if not profile.date_format:
        return None
    return warning(
        f"{example}, and {query.shown(use)} reads only the number that each starts with. "
        "Use julianday() for days, or strftime() for a part."
    )


def _is_epoch(lowest: object) -> bool:
    return isinstance(lowest, (int, float)) and lowest > _EPOCH_FROM
