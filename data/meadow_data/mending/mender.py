"""Repairing ("mending") a query without a model, by applying rewrite rules until it runs."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from meadow_data.errors import Cancelled, DataError, QueryError, QueryTimeout, SourceError
from meadow_data.mending import names, syntax, values
from meadow_data.mending.draft import Draft, Knowledge, Mend
from meadow_data.query.results import Result

_MOST_MENDS = 12

_FOR_A_FAILURE = (
    syntax.view_around_query,
    syntax.unquoted_name,
    syntax.foreign_syntax,
    syntax.foreign_function,
    syntax.aggregate_in_where,
    syntax.nested_aggregate,
    syntax.truth_as_number,
    syntax.missing_groups,
    names.near_table,
    names.ambiguous_column,
    names.unknown_column,
)
Rewrite = Callable[[Draft], Mend | None]


class Suggestion(NamedTuple):
    """A mended query that is offered to its author, and a description of the changes."""

    changes: str
    sql: str

    def __str__(self) -> str:
        return f"Did you mean this? ({self.changes})\n{self.sql}"


@dataclass(frozen=True)
class Mended:
    """A query after the mends so far, with either its result or its error."""

    sql: str
    result: Result | None
    error: QueryError | None = None
    mends: tuple[Mend, ...] = ()

    @property
    def is_candidate(self) -> bool:
        """Whether a mend may have changed the meaning, so that the author must accept it."""
        return any(mend.changes_meaning for mend in self.mends)

    def suggestion(self, private: bool = False) -> Suggestion:
        """Return it as a suggestion. If `private`, the description quotes no stored value."""
        return Suggestion(" ".join(mend.said(private) for mend in self.mends), self.sql)


@dataclass(frozen=True)
class Mender:
    """Applies the rewrite rules to a query, and runs it again after each change."""

    known: Knowledge
    run: Callable[[str], Result]
    respells: bool
    """Whether a value may be put in the case and spacing in which it is stored."""

    def mend(self, sql: str, outcome: Result | QueryError) -> Mended | None:
        """Mend the query one step at a time, and return the last version that ran.

        `outcome` is what the original query gave. Return None if no mended version ran.
        """
        if isinstance(outcome, QueryError):
            current = Mended(sql, None, outcome)
        else:
            current = Mended(sql, outcome)
        best = None
        for _ in range(_MOST_MENDS):
            attempts = (self._apply(rule, current) for rule in self._rules(current))
            step = next(filter(None, attempts), None)
            if step is None or (step.error and current.result):
                break
            current = step
            if current.result:
                best = current
        return best

    def _rules(self, current: Mended) -> Iterator[Rewrite]:
        if current.result is None:
            if not isinstance(current.error, (QueryTimeout, DataError)):
                yield from (partial(rule, error=str(current.error)) for rule in _FOR_A_FAILURE)
            else:
                yield values.value_in_wrong_column
        elif self.respells:
            yield values.value_in_wrong_case

    def _apply(self, rule: Rewrite, current: Mended) -> Mended | None:
        changed = rewrite(rule, current.sql, self.known, current.result)
        if changed is None:
            return None
        sql, mend = changed
        mends = tuple(dict.fromkeys([*current.mends, mend]))
        try:
            return Mended(sql, self.run(sql), mends=mends)
        except QueryError as error:
            return Mended(sql, None, error, mends)


def rewrite(
    rule: Rewrite, sql: str, known: Knowledge, result: Result | None
) -> tuple[str, Mend] | None:
    """Apply one rule to the SQL. Return the new SQL and its mend, or None if nothing changed."""
    try:
        draft = Draft(sql, known, result)
        mend = rule(draft)
        return (draft.to_sql(), mend) if mend and draft.to_sql() != sql else None
    except (Cancelled, SourceError):
        raise
    except Exception:
        # A rule may fail on unusual SQL, and the user must still get the answer.
        logging.getLogger(__name__).debug("%s skipped", rule, exc_info=True)
        return None
