"""The user's word on how files are read, in place of a guess."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from meadow_data.errors import SourceError

# What each takes, as a pattern and in words.
_CHOICES = {
    "encoding": (r".+", "a name such as utf-8, cp1252 or shift_jis"),
    "delimiter": (r"[^\"\r\n]|tab|space|none|\\t", "one character, tab, space or none"),
    "header_row": (r"\d{1,6}(-\d{1,6})?", "a line's number, two as in 3-4, or 0 for none"),
    "quotes": (r"enclose|text", "enclose or text"),
    "footer_rows": (r"\d{1,3}", "the number of rows to leave out at the end"),
    "decimal": (r"point|comma|[.,]", "point or comma"),
    "date_order": (r"dmy|mdy|ymd", "dmy, mdy or ymd"),
    "column_type": (r"text|number|date", "COLUMN:text, COLUMN:number or COLUMN:date"),
    "total_row": (r".+", "the label of a total, or none"),
}


class Choice(NamedTuple):
    option: str
    scope: str
    """The file, sheet or column that it is for, in lower case. Empty for all."""
    value: str


class Settled(NamedTuple):
    """The user's word on a guess, for any file or sheet that has this header."""

    file: str
    """The name of the one on which it was given."""
    header: tuple[str, ...]
    choices: tuple[Choice, ...] = ()
    """Their scopes are columns."""
    accepted: tuple[str, ...] = ()
    """Digests of the notes that need not be shown again."""

    @property
    def header_row(self) -> str | None:
        return next((c.value for c in self.choices if c.option == "header_row"), None)


@dataclass(frozen=True)
class ReadOptions:
    choices: tuple[Choice, ...] = ()
    settled: tuple[Settled, ...] = ()
    names: tuple[str, ...] = ()
    """What the file or sheet at hand is called."""
    is_private: bool = False
    """A row that may be data is not taken for names, since names are sent to a model."""
    names_all_files: bool = True
    """No other files are open, so a choice that fits none of these is a slip."""

    @classmethod
    def of(cls, given: Mapping[str, str | Sequence[str]]) -> Self:
        """Each value is `VALUE` or `NAME:VALUE`."""
        return cls(
            tuple(
                chosen(option, str(text))
                for option, texts in sorted(given.items())
                for text in ([texts] if isinstance(texts, (str, int)) else texts)
            )
        )

    @property
    def as_given(self) -> dict[str, list[str]]:
        given: dict[str, list[str]] = {}
        for option, scope, value in self.choices:
            given.setdefault(option, []).append(f"{scope}:{value}" if scope else value)
        return given

    def within(self, names: Iterable[str]) -> Self:
        return replace(self, names=(*self.names, *map(str.lower, names)))

    def without(self, *options: str) -> Self:
        return replace(self, choices=tuple(c for c in self.choices if c.option not in options))

    def get(self, option: str, column: str | None = None) -> str | None:
        """The narrowest that applies."""
        scopes = ["", *self.names]
        if column is not None:
            scopes += [column.lower(), *(f"{name}.{column.lower()}" for name in self.names)]
        values = {choice.scope: choice.value for choice in self.choices if choice.option == option}
        return next((values[scope] for scope in reversed(scopes) if scope in values), None)


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def chosen(option: str, text: str) -> Choice:
    if option not in _CHOICES:
        raise SourceError(f"{option} is not a way to read files. They are {', '.join(_CHOICES)}.")
    scoped = re.fullmatch(r"(.+):(.+)", text, re.DOTALL)
    scope, value = (scoped[1].lower(), scoped[2]) if scoped else ("", text)
    value = value if option in ("total_row", "delimiter") else value.lower()
    pattern, wanted = _CHOICES[option]
    try:
        if option == "encoding":
            "".encode(codecs.lookup(value).name)
        is_valid = re.fullmatch(pattern, value) is not None
    except LookupError:
        is_valid = False
    if not is_valid:
        raise SourceError(f"{flag(option)} takes {wanted}, not {text}.")
    return Choice(option, scope, value)
