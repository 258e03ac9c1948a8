"""Mending a query with no model, where exactly one mend fits."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from meadow_data.errors import Cancelled, DataError, QueryError, QueryTimeout, SourceError
from meadow_data.mending import guesses, names, syntax, values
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
    syntax.missing_groups,
    syntax.half_a_query,
    names.near_table,
    names.ambiguous_column,
    names.unknown_column,
)
_FOR_A_RESULT = (values.value_in_wrong_case, values.value_in_wrong_column)
_GUESSES = (guesses.other_spellings, guesses.split_groups)
Rule = Callable[[Draft], Mend | None]
FOR_A_WARNING: dict[str, tuple[Rule, ...]] = {
    "unmatched_literal": _FOR_A_RESULT,
    "spelling_variants": _GUESSES,
    "join_keys": (guesses.wrong_keys, guesses.wrong_key_in_list),
    "shared_name": (guesses.namesakes,),
    "text_order": (guesses.numbers_as_text,),
    "text_arithmetic": (guesses.numbers_as_text,),
    "placeholder_values": (guesses.placeholders,),
}
"""The mends that answer a check, by the check's name."""

Reach = Literal[
    "failures",  # only what keeps the query from running
    "values",  # also a value that matches no row
    "guesses",  # also the likely way to allow for untidy data
]


@dataclass(frozen=True)
class Mended:
    """A query as far as it could be mended, with its rows or else its error."""

    sql: str
    result: Result | None
    error: QueryError | None = None
    mends: tuple[Mend, ...] = ()


@dataclass(frozen=True)
class Mender:
    known: Knowledge
    run: Callable[[str], Result]
    warnings: Callable[[str, Result], Mapping[str, Rule | None]]
    """It gives the checks that warn of a query, each with its own correction if it has one."""
    reach: Reach
    by_question: Sequence[Rule] = ()
    """Guesses that make the query fit its question."""

    def mend(self, sql: str, outcome: Result | QueryError) -> Mended | None:
        """The last form of the query that ran, if any mend led to one."""
        now = (
            Mended(sql, None, outcome) if isinstance(outcome, QueryError) else Mended(sql, outcome)
        )
        best = None
        for _ in range(_MOST_MENDS):
            step = next(filter(None, (self._apply(rule, now) for rule in self._rules(now))), None)
            if step is None or (step.error and now.result):
                break
            now = step
            best = now if now.result else best
        return best

    def _rules(self, now: Mended) -> Iterator[Rule]:
        if now.result is None:
            if not isinstance(now.error, (QueryTimeout, DataError)):
                yield from (partial(rule, error=str(now.error)) for rule in _FOR_A_FAILURE)
                yield from self.by_question if self.reach == "guesses" else ()
            else:
                yield values.value_in_wrong_column
            return
        if self.reach != "failures":
            yield from _FOR_A_RESULT
        if self.reach == "guesses":
            yield from _GUESSES
            warned = self.warnings(now.sql, now.result)
            yield from (r for name in FOR_A_WARNING if name in warned for r in FOR_A_WARNING[name])
            yield from self.by_question
            yield from filter(None, warned.values())

    def _apply(self, rule: Rule, now: Mended) -> Mended | None:
        changed = rewrite(rule, now.sql, self.known, now.result)
        if changed is None:
            return None
        sql, mend = changed
        mends = tuple(dict.fromkeys([*now.mends, mend]))
        try:
            return Mended(sql, self.run(sql), mends=mends)
        except QueryError as error:
            return Mended(sql, None, error, mends)


def rewrite(
    rule: Rule, sql: str, known: Knowledge, result: Result | None
) -> tuple[str, Mend] | None:
    try:
        draft = Draft(sql, known, result)
        mend = rule(draft)
        return (draft.written(), mend) if mend and draft.written() != sql else None
    except (Cancelled, SourceError):
        raise
    except Exception:
        # SQL is wide, and a rule that trips over some of it must not cost the user the answer.
        logging.getLogger(__name__).debug("%s skipped", rule, exc_info=True)
        return None


def replacing_with(sql: str, reason: str) -> Rule:
    def mend(draft: Draft) -> Mend:
        draft.text = sql
        return Mend(f"Corrected the query, for this reason: {reason}", changes_meaning=True)

    return mend


def offered_in(error: str) -> str:
    """Return the query that `offer` put at the end of an error, if it did."""
    return error.partition("Did you mean this? (")[2].partition(")\n")[2].strip()


def offer(mended: Mended, private: bool = False) -> str:
    """Word the mend as a suggestion, for the author of a query that must not be changed unasked."""
    changes = " ".join(mend.said(private) for mend in mended.mends)
    return f"Did you mean this? ({changes})\n{mended.sql}"
