"""Rules on one column at a time: placeholders, missing values, spellings, impossible values."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from meadow_data.analysis.audit.model import AS_WRITTEN, PLANNED, Audited, Fix, Suspicion
from meadow_data.common.display import sensitive
from meadow_data.common.words import fold, name_words, word_set
from meadow_data.knowledge.profile.model import ColumnProfile, Value
from meadow_data.knowledge.profile.spellings import holds_categories, spellings
from meadow_data.knowledge.roles.names import COUNTS, PERCENTS

_ERROR_TEXT = re.compile(r"ERROR|ERR|#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!)|NaN|nan|undefined")
_NEVER_NEGATIVE = COUNTS | word_set("price age duration weight height length distance hour seat")
_MAY_BE_NEGATIVE = word_set("change diff difference delta net adjustment variance")
_MAY_PASS_100 = _MAY_BE_NEGATIVE | word_set("growth target budget plan increase attainment")
_OLDEST_AGE = 125
_MOST_MISSING = 0.2
_MOST_IMPOSSIBLE = 0.1
_MOST_SPELLINGS = 200


def suspicions(audited: Audited) -> Iterator[Suspicion]:
    main_date = next(audited.events(), None)
    for column in audited.columns:
        is_needed = column in audited.numbers or column is main_date
        yield from _without_a_value(audited, column, is_needed)
        yield from _spellings(audited, column)
    for column in audited.numbers:
        yield from _impossible_numbers(audited, column)
    for column in audited.dates:
        yield from _impossible_dates(audited, column)


def _placeholders(column: ColumnProfile) -> list[Value]:
    """Among values in capitals, ERROR is one more, as it is in a log's levels."""
    texts = [value for value in column.values if isinstance(value, str)]
    errors = [text for text in texts if _ERROR_TEXT.fullmatch(text)]
    others = [text for text in texts if text not in (*errors, *column.placeholders)]
    are_unlike = not all(text.isupper() for text in others) or not others
    return [*dict.fromkeys([*column.placeholders, *(errors if are_unlike else ())])]


def _without_a_value(
    audited: Audited, column: ColumnProfile, is_needed: bool
) -> Iterator[Suspicion]:
    name = column.name
    cell = audited.cell(name)
    weight = 1 if is_needed else 0.5
    if placeholders := _placeholders(column):
        among = audited.among(name, placeholders)
        fix = Fix(name, among, "NULL", "Emptied a placeholder")
        message = f"have a placeholder for {name}{audited.such_as(name, placeholders)}"
        yield Suspicion("placeholder", (name,), among, message, weight, fixes=(fix,))
    if strays := [value for value in column.strays if value not in placeholders]:
        noun = "date" if column.date_format else "number"
        message = f"have a {name} that is not a {noun}{audited.such_as(name, [*strays])}"
        yield Suspicion("stray", (name,), audited.among(name, [*strays]), message)
    odd = audited.profile.column(name + AS_WRITTEN)
    if column.nulls and column.distinct and (is_needed or placeholders or odd):
        held = audited.such_as(name, [*odd.values]) if odd else ""
        message = f"have no {name}" + (f": it is empty, or is text{held}" if held else "")
        most = 1 if placeholders or odd else _MOST_MISSING
        yield Suspicion("missing", (name,), f"{cell} IS NULL", message, weight, most_share=most)


def _spellings(audited: Audited, column: ColumnProfile) -> Iterator[Suspicion]:
    """Cleaning merges spellings that differ in case or spacing. A likely typo is only reported."""
    name = column.name
    stored = audited.table.column(name)
    if column.kind != "text" or not holds_categories(column) or stored is None:
        return
    if stored.has_custom_comparison:
        return  # The database itself takes such spellings for one.
    placeholders = _placeholders(column)
    groups = [g for g in spellings(column).values() if g[1:] and g[0] not in placeholders]
    variants = [text for group in groups for text in group[1:]][:_MOST_SPELLINGS]
    fixes = []
    for usual, *others in groups[:_MOST_SPELLINGS]:
        if alike := [text for text in others if fold(text) == fold(usual)]:
            among = audited.among(name, [*alike])
            fixes.append(Fix(name, among, audited.literal(usual), "Took the usual spelling"))
    if variants:
        example = audited.such_as(name, [groups[0][1]])
        meant = f" for {sensitive(groups[0][0])}" if example else ""
        message = f"spell {name} unlike the others{example}{meant}"
        # Naming the usual spellings tells the checks that they are left out on purpose.
        usual_ones = audited.among(name, [group[0] for group in groups[:_MOST_SPELLINGS]])
        condition = f"{audited.among(name, [*variants])} AND NOT {usual_ones}"
        yield Suspicion("spelling", (name,), condition, message, 0.7, fixes=tuple(fixes))


def _impossible_numbers(audited: Audited, column: ColumnProfile) -> Iterator[Suspicion]:
    name = column.name
    cell = audited.cell(name)
    words = {*name_words(name)}
    real = f" AND NOT {audited.among(name, [*column.placeholders])}" if column.placeholders else ""
    bounds = []
    if words & _NEVER_NEGATIVE and not words & _MAY_BE_NEGATIVE:
        bounds.append(("< 0", f"have a negative {name}"))
    if "age" in words and len(words) < 3 and not words & {"day", "month"}:
        bounds.append((f"> {_OLDEST_AGE}", f"have over {_OLDEST_AGE} for {name}"))
    if words & PERCENTS and not words & _MAY_PASS_100:
        bounds.append(("> 100", f"have over 100 for {name}"))
    for test, message in bounds:
        condition = f"{cell} {test}{real}"
        yield Suspicion("impossible", (name,), condition, message, 2, most_share=_MOST_IMPOSSIBLE)


def _impossible_dates(audited: Audited, column: ColumnProfile) -> Iterator[Suspicion]:
    name = column.name
    day = audited.day(column)
    words = {*name_words(name)}
    tests = []
    if not words & (PLANNED | {"end", "to", "until", "next", "renewal"}):
        tests.append(
            (f"{day} > {audited.day_literal(date.today() + timedelta(1))}", "in the future")
        )
    # These are what a spreadsheet and a computer make of a zero.
    zeros = ", ".join(map(audited.day_literal, ("1899-12-30", "1900-01-01", "1970-01-01")))
    if str(column.low)[:10] in zeros and not words & {"birth", "dob", "born"}:
        tests.append(
            (f"{day} = {audited.day_literal(str(column.low)[:10])}", "that is a placeholder")
        )
    for condition, where in tests:
        message = f"have a date {where} for {name}"
        yield Suspicion("impossible", (name,), condition, message, most_share=_MOST_IMPOSSIBLE)
