"""Applying every rule to a query, under one time limit."""

import logging
from collections.abc import Callable
from importlib import import_module

from meadow_data.checks.coverage import unexamined
from meadow_data.checks.finding import (
    DOUBT,
    Check,
    Finding,
    Outcomes,
    Problem,
    Review,
    Status,
    note,
    warning,
)
from meadow_data.checks.query import Query
from meadow_data.common.display import plural
from meadow_data.errors import Cancelled, QueryError, QueryTimeout, SourceError

# Each is a module in rules/, whose `check` yields a Problem or None for each thing that it
# examines. They share one time limit, so those whose probes cost least come first.
RULES = (
    DOUBT,
    "constants_only",
    "empty_result",
    "pipes_as_or",
    "times_as_digits",
    "engine_warnings",
    "null_comparison",
    "outer_reference",
    "and_or_precedence",
    "always_true",
    "missing_comparison",
    "cancels_out",
    "unordered_limit",
    "untied_exists",
    "sum_of_keys",
    "file_doubts",
    "mixed_types",
    "count_of_zeros",
    "moved_day",
    "split_week",
    "time_zone",
    "total_rows",
    "unmatched_literal",
    "spelling_variants",
    "stated_joins",
    "join_keys",
    "keys_spelt_differently",
    "set_operands",
    "missing_join",
    "fan_out",
    "counted_parent",
    "not_additive",
    "merged_amounts",
    "text_order",
    "text_arithmetic",
    "placeholder_values",
    "zero_dates",
    "date_bound",
    "not_in_null",
    "integer_division",
    "zero_divisor",
    "negative_base",
    "groups_of_one",
    "negated_link",
    "scalar_subquery",
    "bare_column",
    "shared_name",
    "duplicate_rows",
    "outer_join_undone",
    "lost_rows",
    "lost_members",
    "nulls_first",
    "tie_at_limit",
    "tie_at_row_number",
    "gaps_under_lag",
    "nulls_dropped",
    "average_of_averages",
    "uneven_periods",
    "claimed_metric",
)


Mask = Callable[[str], str]

_DONE = ("passed", "found")


def review(query: Query, mask: Mask | None = None) -> Review:
    """Run every rule on the query, and return the findings, warnings first, and each rule's status.

    `mask` rewrites a finding's message for a model that may not see some columns.
    """
    findings: list[Finding] = []
    checks = []
    for rule in RULES:
        query.left_unexamined = False
        outcomes, status = _apply(_outcomes(rule, query))
        if status is None and query.left_unexamined:
            status = "skipped"
        problems = {problem.message: problem for problem in outcomes if problem}
        findings += [problem.as_finding(rule, mask) for problem in problems.values()]
        if status is not None:
            checks.append(Check(rule, status))
        elif outcomes:
            checks.append(Check(rule, "found" if problems else "passed"))
    sentences = []
    ends = [end for _, end in checks if end not in _DONE]
    if ends:
        sentences.append(f"{plural(len(ends), 'check')} could not finish on this query.")
    if "timed out" in ends:
        sentences.append("To give the checks longer, raise --check-timeout.")
    if parts := list(dict.fromkeys(unexamined(query))):
        checks.append(Check("whole_query", "skipped"))
        sentences.insert(
            0,
            f"The checks do not cover {' or '.join(parts)}, so read that part of the SQL yourself.",
        )
    if sentences:
        findings.append(note(" ".join(sentences)).as_finding("unchecked"))
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != "warning")
    return Review(tuple(ordered), tuple(checks))


def _outcomes(rule: str, query: Query) -> Outcomes:
    yield from import_module(f"{__package__}.rules.{rule}").check(query)


def _apply(rule: Outcomes) -> tuple[list[Problem | None], Status | None]:
    """Run a rule. Return what it found, and why it did not finish, if it did not."""
    outcomes: list[Problem | None] = []
    try:
        for outcome in rule:
            outcomes.append(outcome)
    except (Cancelled, SourceError):
        raise
    except QueryTimeout:
        return outcomes, "timed out"
    except Exception:
        # A rule may fail on unusual SQL, and the user must still get the answer.
        logging.getLogger(__name__).debug("A rule was skipped", exc_info=True)
        return outcomes, "skipped"
    return outcomes, None


def failed_review(error: QueryError) -> Review:
    """Return the review of a query that did not run: one warning with its error."""
    return Review((warning(f"The query fails: {error}").as_finding("query_fails"),), ())
