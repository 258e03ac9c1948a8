"""Check a query for signs of a wrong answer, and fix small mistakes in it."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import starmap

from meadow_data.checks.corrections import Corrector
from meadow_data.checks.finding import LOCAL_ROWS, Check, Finding, Review, note
from meadow_data.checks.query import Query
from meadow_data.checks.question import Question
from meadow_data.checks.review import review
from meadow_data.common.display import unmarked_but
from meadow_data.errors import QueryError
from meadow_data.knowledge.index import Index
from meadow_data.knowledge.jobs import NotReady, waiting_until
from meadow_data.knowledge.personal.masks import masked_kind
from meadow_data.mending.draft import Knowledge
from meadow_data.mending.mender import Mended, Mender
from meadow_data.query.composing import Composer
from meadow_data.query.reader import Reader
from meadow_data.query.results import Result
from meadow_data.query.views import Views
from meadow_data.sql.marks import SourceQuery, handed_over, marked_dialect, with_mark, without_mark
from meadow_data.sql.schema import Column, Table
from meadow_data.sql.statement import Statement

_ROWS_PROBED = 1_000
_SECONDS_FOR_COPIES = 2.0
_MAX_CHARS_TO_MEND = 10_000


class Examiner:
    """Runs the checks and the automatic fixes, with what is known about the sources."""

    def __init__(
        self,
        reader: Reader,
        views: Views,
        composer: Composer,
        index: Index,
        check_timeout: float,
        private: bool,
    ) -> None:
        self._reader = reader
        self._views = views
        self._index = index
        self._check_timeout = check_timeout
        self._private = private
        self._composer = composer

    def review(self, statement: Statement, result: Result, question: Question) -> Review:
        """Check a query and its result. Return the findings and the status of each check."""
        if statement.explain:
            return Review((), ())
        seconds = self._time_limit(statement, result)
        dialect = statement.dialect
        max_rows = len(result.rows) if result.truncated else max(len(result.rows), _ROWS_PROBED)
        run = partial(self._reader.read, dialect=dialect, max_rows=max_rows, seconds=seconds)
        with waiting_until(time.monotonic() + seconds):
            knowledge = self._knowledge(dialect, seconds)
            query = Query(statement, result, self._reader, knowledge, seconds, question)
            main_review = review(query, self._mask_for(statement, seconds))
            corrector = Corrector(result, run)
            findings = [
                self._with_marked_fix(corrector.with_effect(finding), dialect)
                for finding in main_review.findings
            ]
        if self._reader.local.named_in(statement):
            findings.append(LOCAL_ROWS)
        checks = dict(main_review.checks)
        for inner_review in map(self._review_source_query, handed_over(statement)):
            for finding in inner_review.findings:
                if _affects_outer_query(finding):
                    # Its fix would be the inner query alone, so it is dropped.
                    findings.append(replace(finding, fix="", effect=""))
            for rule, status in inner_review.checks:
                if checks.get(rule, "passed") == "passed":
                    checks[rule] = status
        findings.sort(key=lambda finding: finding.severity != "warning")
        return Review(tuple(dict.fromkeys(findings)), tuple(starmap(Check, checks.items())))

    def _mask_for(self, statement: Statement, seconds: float) -> Callable[[str], str]:
        """Return a function that masks a message, or gives "" if no masked column is read.

        Telling that takes the tables' profiles, so it is put off until there is a message.
        """

        @cache
        def reads_masked_columns() -> bool:
            with waiting_until(time.monotonic() + seconds):
                lineage = self._index.masks.lineage(statement.tree, statement.dialect)
            return bool(masked_kind(lineage.reachable))

        return lambda message: self._mask_message(message) if reads_masked_columns() else ""

    def _mask_message(self, message: str) -> str:
        """Mask each cell value in the message, unless an unmasked column is known to hold it."""

        def is_unmasked(text: str) -> bool:
            try:
                matches = self._index.values().holding(text)
            except NotReady:
                return False
            schema, masked_in = self._index.schema, self._index.masked_in
            return any(match.column not in masked_in(schema[match.table]) for match in matches)

        return unmarked_but(message, is_unmasked)

    def _review_source_query(self, source_query: SourceQuery) -> Review:
        """Check the SQL inside a `source_query`, in the dialect of the source that runs it."""
        source = self._index.catalog.called(source_query.source)
        try:
            statement = self._reader.admit(source_query.sql, source.dialect if source else "")
            with self._reader.stream(statement, self._time_limit(statement, None)) as rows:
                result = rows.head(_ROWS_PROBED)
        except QueryError:
            unchecked = note(
                "The checks do not cover the SQL inside source_query, so read it yourself."
            ).as_finding("unchecked")
            return Review((unchecked,), (Check("whole_query", "skipped"),))
        return self.review(statement, result, Question(""))

    def _with_marked_fix(self, finding: Finding, dialect: str) -> Finding:
        """Return the finding with a dialect marker on its fix, if the fix needs one."""
        fix = finding.fix
        if fix:
            fix = self._composer.marked(fix, dialect)
        return replace(finding, fix=fix)

    def mend(
        self,
        sql: str,
        outcome: Result | QueryError,
        run: Callable[[str], Result],
        respells: bool,
    ) -> Mended | None:
        """Return the query with its small mistakes fixed, or None if there is no fix.

        `outcome` is the query's result or error, and `run` runs each attempt at a fix. `respells`
        allows correcting the case of a value in a query that ran.
        """
        if len(sql) > _MAX_CHARS_TO_MEND:
            return None
        add_dialect_mark = partial(with_mark, dialect=marked_dialect(sql))
        seconds = self._time_limit(None, outcome if isinstance(outcome, Result) else None)
        knowledge = self._knowledge(self._composer.dialect_of(sql), seconds)
        mender = Mender(knowledge, lambda sql: run(add_dialect_mark(sql)), respells)
        mended = mender.mend(without_mark(sql), outcome)
        if mended is None:
            return None
        return replace(mended, sql=add_dialect_mark(mended.sql))

    def _time_limit(self, statement: Statement | None, result: Result | None) -> float:
        """Return how many seconds the checks may take: at least as long as the query took."""
        seconds = max(self._check_timeout, result.seconds if result else 0)
        if statement and not self._reader.runs_at_a_source(statement):
            seconds += _SECONDS_FOR_COPIES
        return seconds + self._reader.allowance(statement).check_seconds

    def _knowledge(self, dialect: str, seconds: float) -> Knowledge:
        view_tables = [
            Table(view.name, tuple(Column(name, "") for name in view.columns), dialect=dialect)
            for view in self._views
        ]
        schema = self._index.catalog.schema_in(dialect)
        schema = replace(schema, tables=(*schema.tables, *view_tables))
        probe = partial(self._reader.read, dialect=dialect, max_rows=_ROWS_PROBED, seconds=seconds)
        return Knowledge(schema, dialect, self._index, self._private, probe)


def _affects_outer_query(finding: Finding) -> bool:
    """Return whether a finding about an inner query also matters to the query around it."""
    is_about_inner_rows = finding.rule in ("empty_result", "duplicate_rows", "constants_only")
    is_important = finding.severity == "warning" or finding.rule in ("unchecked", LOCAL_ROWS.rule)
    return is_important and not is_about_inner_rows
