"""Applying every rule to a query, under one time limit."""

import logging
from importlib import import_module

from meadow_data.checks.finding import Check, Finding, Problem, Review, Status, note, warning
from meadow_data.checks.query import Query
from meadow_data.errors import Cancelled, QueryError, QueryTimeout, SourceError
from meadow_data.knowledge.index import Index
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result
from meadow_data.sql.statement import Statement

# Each is a module in rules/, whose `check` yields a Problem or None for each thing that it
# examines. They share one time limit, so those whose probes cost least come first.
RULES = (
    "constants_only",
    "empty_result",
    "null_comparison",
    "outer_reference",
    "and_or_precedence",
    "always_true",
    "unordered_limit",
    "file_doubts",
    "total_rows",
    "unmatched_literal",
    "spelling_variants",
    "join_keys",
    "missing_join",
    "fan_out",
    "text_order",
    "text_arithmetic",
    "placeholder_values",
    "date_bound",
    "not_in_null",
    "integer_division",
    "groups_of_one",
    "negated_link",
    "scalar_subquery",
    "bare_column",
    "shared_name",
    "duplicate_rows",
    "outer_join_undone",
    "lost_rows",
    "nulls_first",
    "tie_at_limit",
)


def review(
    statement: Statement, result: Result, reader: Reader, index: Index, seconds: float
) -> Review:
    query = Query(statement, result, reader, index, seconds)
    findings: list[Finding] = []
    checks = []
    for rule in RULES:
        outcomes, unfinished = _apply(rule, query)
        problems = [problem for problem in outcomes if problem]
        findings += [problem.as_finding(rule) for problem in problems]
        if outcomes or unfinished:
            checks.append(Check(rule, unfinished or ("found" if problems else "passed")))
    if left := [
        f"{rule} ({status})" for rule, status in checks if status not in ("passed", "found")
    ]:
        advice = " A longer --check-timeout may let them." if "timed out" in "".join(left) else ""
        message = f"Some checks could not finish: {', '.join(left)}.{advice}"
        findings.append(note(message).as_finding("unchecked"))
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: finding.severity != "warning")
    return Review(tuple(ordered), tuple(checks))


def _apply(rule: str, query: Query) -> tuple[list[Problem | None], Status | None]:
    outcomes: list[Problem | None] = []
    query.passed_over = False
    try:
        for outcome in import_module(f"{__package__}.rules.{rule}").check(query):
            outcomes.append(outcome)
    except (Cancelled, SourceError):
        raise
    except QueryTimeout:
        return outcomes, "timed out"
    except Exception:
        # SQL is wide, and a rule that trips over some of it must not cost the user the answer.
        logging.getLogger(__name__).debug("%s skipped", rule, exc_info=True)
        return outcomes, "skipped"
    return outcomes, "skipped" if query.passed_over else None


def failed_review(error: QueryError) -> Review:
    return Review((warning(f"The query fails: {error}").as_finding("query_fails"),), ())
