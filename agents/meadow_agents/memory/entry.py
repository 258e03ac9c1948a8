"""One approved answer, and when it may be given again without a model."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from meadow_data import QueryError, QueryTimeout, Workspace
from meadow_data.statement import without_terminator

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SPAN = r"(hour|day|night|week(end)?|fortnight|month|quarter|year|season|period|[a-z]{3,6}day)"
_RELATIVE_WORDS = re.compile(
    r"\b(today|tonight|yesterday|tomorrow|now|nowadays|ago|current(ly)?|recent(ly)?|lately|upcoming"
    r"|overdue|so far|to[- ]date|[ymqw]td|ttm|ltm|how old"
    r"|(last|this|next|past|previous|prior|coming|trailing|rolling)"
    rf"( [\w-]+){{0,2}}? ({_SPAN}s?|{_MONTH}|q[1-4]))\b",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"'now'|\b(current_(date|time|timestamp)|localtime(stamp)?)\b|\b(now|today|age)\s*\("
    r"|\b(date|datetime|julianday|unixepoch)\s*\(\s*\)|\b1[5-9]\d{8}(\d{3})?\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<![\d.])(?:19|20)\d\d(?=\d{4}\b|[01]\d\b|\D|$)")


@dataclass(frozen=True)
class Entry:
    question: str
    sql: str
    description: str = ""
    assumptions: tuple[str, ...] = ()
    corrections: tuple[str, ...] = ()
    """The feedback that the user gave before approving it."""
    approved: date | None = None
    under_rules: str = ""
    """A digest of the rules then in force. Left out, it holds under any."""
    replay: bool = True

    @property
    def id(self) -> str:
        return id_of(self.question)

    def misfit(self, workspace: Workspace) -> str | None:
        """Why the SQL no longer fits the schema, if it does not. No row is read."""
        try:
            if not workspace.runs_elsewhere(self.sql) or workspace.standalone(self.sql) != self.sql:
                return "It names something that is not in the database."
            body = without_terminator(self.sql, workspace.dialect)
            workspace.run(f"SELECT * FROM (\n{body}\n) AS remembered LIMIT 0", max_rows=0)
        except QueryTimeout:
            return None
        except QueryError as error:
            return str(error).splitlines()[0]
        return None

    def why_not_replayed(self, rules: Iterable[str]) -> str | None:
        if not self.replay:
            return "it rests on other steps or questions"
        if self._depends_on_today():
            return "it depends on today's date"
        if self.under_rules and self.under_rules != rules_digest(rules):
            return "the rules have changed since"
        return None

    def _depends_on_today(self) -> bool:
        """In any language, a year in the SQL that the user never named came from the calendar."""
        said = " ".join([self.question, *self.corrections])
        named = {int(year) + step for year in _YEAR.findall(said) for step in (-1, 0, 1)}
        then = (self.approved or date.today()).year
        unnamed = {int(year) for year in _YEAR.findall(self.sql)} - named
        is_dated = any(then - 120 <= year <= then + 10 for year in unnamed)
        return is_dated or bool(_RELATIVE_WORDS.search(said) or _CLOCK.search(self.sql))


def id_of(question: str) -> str:
    """Spacing, end marks and the case of words make no difference, unless they are quoted."""
    words = " ".join(unicodedata.normalize("NFKC", question).split()).rstrip("?.! 。")
    parts = re.split(r"""((?<!\w)'[^']*'|"[^"]*"|“[^”]*”)""", words)
    return _digest("".join(part if n % 2 else part.casefold() for n, part in enumerate(parts)))


def rules_digest(rules: Iterable[str]) -> str:
    return _digest("\n".join(sorted(rules)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
