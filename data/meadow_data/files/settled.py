"""Apply the user's saved answers to each file whose header is the one that they were given for."""

import re
from collections.abc import Sequence
from dataclasses import replace

from meadow_data.common.display import unmarked
from meadow_data.common.hashing import digest
from meadow_data.files.options import Choice, Settled
from meadow_data.files.sheet import Sheet
from meadow_data.sql.schema import Remark


def fits(settled: Settled, header: Sequence[str], sheet: Sheet) -> bool:
    """Return whether the saved answers apply to a sheet with this header.

    A file with no column names must also have the same file name, ignoring digits.
    """
    if [name.lower() for name in header] != [name.lower() for name in settled.header]:
        return False
    has_names = any(header) and settled.value_of("header_row") != "0"
    return has_names or _without_digits(settled.file) in map(_without_digits, sheet.options.names)


def _without_digits(name: str) -> str:
    return re.sub(r"\d+", "", name.lower())


def settled_for(sheet: Sheet) -> Settled | None:
    """Return the latest saved answers that apply to the sheet, if any do."""
    latest_first = reversed(sheet.options.settled)
    return next((saved for saved in latest_first if fits(saved, sheet.header or (), sheet)), None)


def with_settled_types(sheet: Sheet) -> Sheet:
    """Return the sheet with its saved choices added to its options.

    An option that was given for this run overrides a saved choice.
    """
    settled = settled_for(sheet)
    options = sheet.options
    saved = settled.choices if settled else ()
    choices = [
        choice
        for choice in saved
        if choice.option != "table_at" and not options.get(choice.option, choice.scope)
    ]
    return replace(sheet, options=replace(options, choices=(*options.choices, *choices)))


def unsettled(sheet: Sheet) -> list[Remark]:
    """Return the sheet's remarks that the user has not answered."""
    settled = settled_for(sheet)
    return [remark for remark in sheet.remarks if not (settled and _is_answered(remark, settled))]


def _is_answered(remark: Remark, settled: Settled) -> bool:
    if key_of(remark) in settled.accepted or _format_2_key(remark) in settled.accepted:
        return True
    if remark.is_doubt or remark.spoils_order:
        return False
    option = remark.guess.partition(" ")[0]
    answered = {
        choice.scope for choice in settled.choices if choice.option in (option, "column_type")
    }
    needed = {name.lower() for name in remark.columns} or {""}
    return answered >= needed


def key_of(remark: Remark) -> str:
    """Return the key under which memory stores that the user has accepted this note.

    A doubt is accepted only for the lines and values that it was raised about.
    """
    parts = [remark.code, *remark.columns]
    if remark.is_doubt or remark.spoils_order:
        parts.append(digest(repr(remark.data), 10))
    return " ".join(parts)


def with_current_keys(settled: Settled, remarks: Sequence[Remark]) -> Settled:
    """Replace each key of memory format 2 that belongs to one of these remarks."""
    current = {_format_2_key(remark): key_of(remark) for remark in remarks}
    return settled._replace(accepted=tuple(current.get(key, key) for key in settled.accepted))


def _format_2_key(remark: Remark) -> str:
    """Return the key of memory format 2, which was a hash of the note's sentence.

    A test fixture fails if one of those sentences is reworded.
    """
    if remark.is_doubt or remark.spoils_order:
        return digest(remark.text, 10)
    return digest(re.sub(r"[\d,]+", "", unmarked(remark.text, private=True)), 10)


def with_choice(settled: Settled, choice: Choice) -> Settled:
    """Return the record with this choice, in place of any for the same option and scope."""
    target = (choice.option, choice.scope)
    others = (other for other in settled.choices if (other.option, other.scope) != target)
    return settled._replace(choices=tuple(sorted([*others, choice])))
