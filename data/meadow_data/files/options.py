"""The user's options for reading files, which override Meadow's guesses."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from meadow_data.errors import SourceError

# The values that each option accepts, as a pattern and in words.
_CHOICES = {
    "encoding": (r".+", "a name such as utf-8, cp1252 or shift_jis"),
    "delimiter": (r"[^\"\r\n]|tab|space|none|\\t", "one character, tab, space or none"),
    "header_row": (r"\d{1,6}(-\d{1,6})?", "a line's number, two as in 3-4, or 0 for none"),
    "quotes": (r"enclose|text", "enclose or text"),
    "footer_rows": (r"\d{1,3}", "the number of rows to leave out at the end"),
    "decimal": (r"point|comma|[.,]", "point or comma"),
    "date_order": (r"dmy|mdy|ymd", "dmy, mdy or ymd"),
    "column_type": (r"text|number|date", "COLUMN:text, COLUMN:number or COLUMN:date"),
    "table_at": (r"[a-z]{1,3}[1-9]\d{0,5}:[a-z]{1,3}[1-9]\d{0,5}", "a header's cells, as A4:H5"),
    "line_kind": (r"data|total|heading|note|unsure", "LABEL:data, :total, :heading or :note"),
    "fill_down": (r"yes|no", "COLUMN:yes or COLUMN:no"),
    "total_row": (r".+", "the label of a total, or none"),
}


class Choice(NamedTuple):
    """One value of one read option, such as `date_order` = `dmy`."""

    option: str
    scope: str
    """The file, sheet or column that it is for, in lower case. Empty for all."""
    value: str


class Settled(NamedTuple):
    """The user's saved answers to notes. They apply to any file or sheet with this header."""

    file: str
    """The name of the file for which they were given."""
    header: tuple[str, ...]
    choices: tuple[Choice, ...] = ()
    """The options that the user chose. Their scopes are column names."""
    accepted: tuple[str, ...] = ()
    """Keys of the notes that need not be shown again."""
    model: str = ""
    """The model that was shown the sheet, and whose choices these are."""
    shown: str = ""
    """A hash of the cells that it was shown, so that it is not shown them again."""

    def value_of(self, option: str) -> str | None:
        """Return the value chosen for an option, or None if there is none."""
        return next((choice.value for choice in self.choices if choice.option == option), None)


@dataclass(frozen=True)
class ReadOptions:
    """The options and saved answers with which files are read."""

    choices: tuple[Choice, ...] = ()
    settled: tuple[Settled, ...] = ()
    names: tuple[str, ...] = ()
    """The names of the folder, file and sheet being read, from the widest to the narrowest."""
    is_private: bool = False
    """If true, a row that may be data is never used as the header, since a model sees names."""
    names_all_files: bool = True
    """Whether these are the only open files, so that a choice that fits none is a mistake."""

    @classmethod
    def of(cls, given: Mapping[str, str | Sequence[str]]) -> Self:
        """Parse a mapping from options to values, each `VALUE` or `NAME:VALUE`.

        Raises `SourceError` for an unknown option or an invalid value.
        """
        choices = []
        for option, values in sorted(given.items()):
            texts = [values] if isinstance(values, (str, int)) else values
            for text in texts:
                choices.append(chosen(option, str(text)))
        return cls(tuple(choices))

    @property
    def as_given(self) -> dict[str, list[str]]:
        """Return the choices in the form that `of` accepts."""
        by_option: dict[str, list[str]] = {}
        for option, scope, value in self.choices:
            by_option.setdefault(option, []).append(f"{scope}:{value}" if scope else value)
        return by_option

    def within(self, names: Iterable[str]) -> Self:
        """Return a copy for reading the file or sheet with these names, so its choices apply."""
        return replace(self, names=(*self.names, *map(str.lower, names)))

    def without(self, *options: str) -> Self:
        """Return a copy with no choices for these options."""
        kept = tuple(choice for choice in self.choices if choice.option not in options)
        return replace(self, choices=kept)

    def get(self, option: str, column: str | None = None) -> str | None:
        """Return the option's value for the current file or sheet, or None if it is not set.

        The narrowest scope wins: a column before a sheet, a file, a folder and all files.
        """
        scopes = ["", *self.names]
        if column is not None:
            scopes += [column.lower(), *(f"{name}.{column.lower()}" for name in self.names)]
        values = {choice.scope: choice.value for choice in self.choices if choice.option == option}
        return next((values[scope] for scope in reversed(scopes) if scope in values), None)

    def all(self, option: str) -> list[str]:
        """Return every value of an option that may be given several times for one sheet."""
        scopes = ["", *self.names]
        return [value for name, scope, value in self.choices if name == option and scope in scopes]

    def decimal_mark(self, column: str | None = None) -> str | None:
        """Return "point" or "comma" if the user has chosen one, by its name or as the mark."""
        value = self.get("decimal", column)
        return {".": "point", ",": "comma"}.get(value or "", value)


def flag(option: str) -> str:
    """Return the option's command-line flag, such as `--date-order`."""
    return f"--{option.replace('_', '-')}"


def chosen(option: str, text: str) -> Choice:
    """Parse an option's `VALUE` or `NAME:VALUE`. Raises `SourceError` if it is not valid."""
    if option not in _CHOICES:
        raise SourceError(f"{option} is not a way to read files. They are {', '.join(_CHOICES)}.")
    value_pattern = "[^:]+:[^:]+" if option == "table_at" else ".+"
    scoped = re.fullmatch(f"(.+):({value_pattern})", text, re.DOTALL)
    scope = scoped[1].lower() if scoped else ""
    value = scoped[2] if scoped else text
    if option not in ("total_row", "delimiter"):
        value = value.lower()
    pattern, description = _CHOICES[option]
    try:
        if option == "encoding":
            "".encode(codecs.lookup(value).name)
        is_valid = re.fullmatch(pattern, value) is not None
    except LookupError:
        is_valid = False
    if not is_valid:
        raise SourceError(f"{flag(option)} takes {description}, not {text}.")
    return Choice(option, scope, value)
