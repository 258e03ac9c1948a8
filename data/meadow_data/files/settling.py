"""Offer answers to a note about how a file was read, and turn an answer into a record to save."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from meadow_data.common.disk_store import DiskStore
from meadow_data.errors import SourceError
from meadow_data.files.cache.loading import stamp
from meadow_data.files.cache.store import FORMAT_VERSION
from meadow_data.files.finding import DataFile
from meadow_data.files.layout.data_rows import tables_in
from meadow_data.files.layout.placed import names_at
from meadow_data.files.layout.ranges import CellRange
from meadow_data.files.layout.stated import choices_for
from meadow_data.files.options import Choice, ReadOptions, Settled, chosen
from meadow_data.files.raw_sheet import RawSheet
from meadow_data.files.readers.opening import explaining_errors, sheets_of
from meadow_data.files.settled import key_of, settled_for, with_choice, with_current_keys
from meadow_data.files.sheet import Sheet
from meadow_data.sql.schema import LineKind, Remark, Table

_FIRST_RECORDS = 1_000
_MOST_COLUMNS_OFFERED = 4
_BYTES_QUICK_TO_READ = 5 * 10**6
_IN_WORDS = {
    "date_order": {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
    "decimal": {"point": "a decimal point", "comma": "a decimal comma"},
}
_TYPES = {"text": "text", "number": "numbers", "date": "dates"}


class NoteAnswer(NamedTuple):
    """One answer to a note."""

    words: str
    choices: tuple[Choice, ...] = ()
    """The options that it sets. If there are none, it accepts the note as it is."""

    @property
    def needs_a_line(self) -> bool:
        """Return whether the user must still type the header's line number."""
        return any(not choice.value for choice in self.choices)

    def on_line(self, typed: str) -> "NoteAnswer":
        """Return this answer with the typed line as the header row.

        Raises `SourceError` if that is not a line number.
        """
        return self._replace(choices=(chosen("header_row", typed.strip()),))


def answers_to(remark: Remark, table: Table) -> Iterator[NoteAnswer]:
    """Yield the answers that the user can give to this note.

    If the note reports a guess, the first answer confirms it.
    """
    option, _, guessed = remark.guess.partition(" ")
    scopes = [name.lower() for name in remark.columns]
    if wordings := _IN_WORDS.get(option):
        for value in sorted(wordings, key=lambda value: value != guessed):
            lead = "That is right:" if value == guessed else "Read it with"
            words = f"{lead} {wordings[value]}"
            yield NoteAnswer(words, tuple(Choice(option, scope, value) for scope in scopes))
    elif option == "fill_down":
        yield NoteAnswer("That is right", tuple(Choice(option, name, "yes") for name in scopes))
        yield NoteAnswer("Leave them empty", tuple(Choice(option, name, "no") for name in scopes))
        return
    elif option == "line_kind" and remark.data:
        for kind, words in (("data", "That is right: data"), ("total", "Set aside as totals")):
            labels = (label.lower() for label in remark.data)
            yield NoteAnswer(words, tuple(Choice(option, label, kind) for label in labels))
    elif option == "header_row":
        confirming = (Choice(option, "", guessed),) if remark.is_doubt else ()
        yield NoteAnswer("That is right", confirming)
        yield NoteAnswer("The header is on another line", (Choice(option, "", ""),))
        if guessed != "0":
            yield NoteAnswer("It has no header", (Choice(option, "", "0"),))
    else:
        yield NoteAnswer("That is right")
    for column in filter(None, map(table.column, remark.columns[:_MOST_COLUMNS_OFFERED])):
        if column.type == "VARCHAR":
            current_kind = "text"
        elif column.type.startswith(("DATE", "TIME")):
            current_kind = "date"
        else:
            current_kind = "number"
        for kind in _TYPES:
            if kind != current_kind:
                choice = Choice("column_type", column.name.lower(), kind)
                yield NoteAnswer(f"Read {column.name} as {_TYPES[kind]}", (choice,))


def answer_on_a_line(line: int, kind: LineKind, lines: Mapping[int, Sequence[str]]) -> NoteAnswer:
    """Return the answer that says what one of a sheet's lines is."""
    if kind is LineKind.HEADER:
        return NoteAnswer("The header is here", (Choice("header_row", "", str(line)),))
    return NoteAnswer(f"It is {kind}", tuple(choices_for({line: kind.value}, lines)))


def table_beginning_at(line: int, raw: RawSheet) -> Settled:
    """Return the record which says that a table begins here, with this line as its header."""
    place = CellRange(line, line, range(raw.width))
    choice = Choice("table_at", "", str(place).lower())
    return Settled(raw.file, tuple(names_at(place, raw.lines)), (choice,))


def settle(
    file: DataFile,
    sheet_name: str,
    options: ReadOptions,
    remark: Remark | None,
    verdict: NoteAnswer,
    number: int,
) -> Settled:
    """Return the saved record for the sheet's table of this number, with the user's answer added.

    Raises `SourceError` if the answer names a line that has no header.
    """
    header_choices = tuple(choice for choice in verdict.choices if choice.option == "header_row")
    if header_choices:
        options = replace(
            options, choices=(*options.without("header_row").choices, *header_choices)
        )
    with explaining_errors(file):
        sheets = _sheets_with_headers(file, options, sheet_name, number > 1 and not header_choices)
        sheet = next(islice(sheets, 0 if header_choices else number - 1, None), None)
    if sheet is None or not sheet.header:
        raise SourceError(f"{file.name} has no header there. Choose another line.")
    record = settled_for(sheet) or Settled(file.name, tuple(sheet.header))
    record = with_current_keys(record._replace(model=""), [*sheet.remarks, *filter(None, [remark])])
    for choice in verdict.choices:
        record = with_choice(record, choice)
    if remark and not verdict.choices:
        record = record._replace(accepted=tuple(sorted({*record.accepted, key_of(remark)})))
    return record


def settled_on(file: DataFile, sheet_name: str, options: ReadOptions) -> list[Settled]:
    """Return the saved records that apply to this sheet, or to any sheet if the name is empty."""
    with explaining_errors(file):
        sheets = _sheets_with_headers(file, options, sheet_name, every_table=True)
        return list(filter(None, map(settled_for, sheets)))


def applying_to(files: Sequence[DataFile], options: ReadOptions) -> tuple[Settled, ...]:
    """Return the saved records that apply to any of these files.

    The rest are left out so that an answer about another file does not invalidate these files'
    cached copies.
    """
    parsed: list[DataFile] = []
    if options.settled:
        parsed = [file for file in files if file.kind not in ("parquet", "delta")]
    keys = {file: f"settled {file.path.resolve()} {stamp(file, options)}" for file in parsed}
    store = DiskStore(f"headings-v{FORMAT_VERSION}", megabytes=64)
    cached = store.get(keys.values())
    computed = {
        key: json.dumps(_record_indexes(file, options))
        for file, key in keys.items()
        if key not in cached
    }
    if computed:
        store.put(computed)
    indexes = {index for text in (cached | computed).values() for index in json.loads(text)}
    return tuple(options.settled[index] for index in sorted(indexes))


def _record_indexes(file: DataFile, options: ReadOptions) -> list[int]:
    """Return the indexes in `options.settled` of the records that apply to the file."""
    # A file that cannot be read is reported when it is loaded.
    with suppress(SourceError):
        return [options.settled.index(settled) for settled in settled_on(file, "", options)]
    return []


def _sheets_with_headers(
    file: DataFile, options: ReadOptions, only: str, every_table: bool
) -> Iterator[Sheet]:
    """Yield each sheet's first table, with its header read. `only` names one sheet.

    With `every_table`, the further tables of a file that is quick to read are yielded too.
    """
    for sheet in sheets_of(file, options):
        if only and sheet.name != only:
            continue
        if sheet.header is not None:
            list(islice(sheet.lines, _FIRST_RECORDS))  # The keys are found as records are read.
            yield sheet
            continue
        for reader in tables_in(sheet):
            yield reader.sheet
            if not every_table or file.path.stat().st_size > _BYTES_QUICK_TO_READ:
                break
            list(reader.batches(in_depth=False))
