"""The implementation of the MCP tools. Each is read-only, and returns text for a model."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from meadow_agents.analyses.finding import saved_analysis
from meadow_agents.analyses.methods import METHODS
from meadow_agents.analyses.news import WHAT_IS_NEW
from meadow_agents.analyses.running import checked, run_analysis
from meadow_agents.memory.examples import similar_entries
from meadow_agents.memory.store import Memory
from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.prompting.formatting import PRINTED_IS_MASKED
from meadow_agents.prompting.parsing.lines import write_lines
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.prompting.resources import CONTEXT_CHARS
from meadow_agents.state.answer import Answer
from meadow_agents.state.outcome import answer_of
from meadow_data import Finding, MeadowError, QueryError, Result, Workspace
from meadow_data.common import as_text, shorten
from meadow_data.knowledge import PERSONAL, masked_kind, require_no_token
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.formats import strict_json
from meadow_tui.setup.settings import Settings

MOST_ROWS = 100
_ROW_CHARS = 20_000
_CELL_CHARS = 1_000
_EXAMPLES = 3
_MASKING_NOTE = (
    "Text like <email:0a1b2c3d> stands for a masked value, and may be quoted in a query. To let "
    "the user see the values, give them the SQL to run."
)


class Tools:
    def __init__(self, workspace: Workspace, memory: Memory | None, settings: Settings) -> None:
        self._workspace = workspace
        self._memory = memory
        self._settings = settings

    def context(self, question: str) -> str:
        """Return the schema, rules, examples and analyses that help to answer the question."""
        workspace = self._workspace
        memory = self._memory
        rules = dict.fromkeys([*self._settings.rules, *(memory.rules if memory else ())])
        parts = [
            workspace.context(question, CONTEXT_CHARS).text,
            *(f"Rule: {rule}" for rule in rules),
        ]
        if memory:
            for entry in [*similar_entries(question, memory, workspace)][:_EXAMPLES]:
                parts.append(f"An approved answer to: {entry.question}\n{entry.sql}")
            for saved in memory.contents.analyses:
                names = ", ".join(name for name, _ in saved.parameters)
                description = f"{saved.name} ({names})" if workspace.private else str(saved)
                parts.append(f"Saved analysis {description}")
        return self.scrub("\n".join([*parts, *workspace.semantic_layer.misfits()]))

    def query(self, sql: str, question: str = "") -> str:
        """Run and check a query, and return its first rows and findings as JSON.

        If it fails, raise `QueryError`, with a corrected query where one is found.
        """
        workspace = self._workspace
        masker = self._workspace.knowledge.masker
        sql = masker.restore_in_code(sql)
        try:
            result = workspace.run(sql, max_rows=self._settings.max_rows)
        except QueryError as error:
            mended = None if workspace.private else workspace.queries.mend(sql, error, max_rows=0)
            message = str(_disclosure(workspace).error(error, sql))
            raise QueryError(f"{message}\n{mended.suggestion()}" if mended else message) from None
        answer = checked(workspace, sql, result, question)
        return strict_json(self._answer_record(answer, sql, workspace))

    def metric(self, names: Sequence[str], by: Sequence[str], where: str) -> str:
        """Compute the named metrics, grouped by `by` and filtered by `where`. Return JSON."""
        return self.query(self._workspace.semantic_layer.request(names, by, where))

    def method(self, name: str, lines: Mapping[str, object]) -> str:
        """Run why, audit or forecast with these arguments, and return its answer as JSON."""
        workspace = self._workspace
        text = workspace.knowledge.masker.restore_in_code(write_lines(lines))
        try:
            answer = answer_of([METHODS[name](workspace, text)])
        except ReplyError:
            also = "before and after, or against" if name == "why" else "by and ahead"
            raise MeadowError(
                f"An argument of {name} is missing. Give metric, or table and measure. "
                f"Also give {also}."
            ) from None
        except QueryError as error:
            raise QueryError(str(_disclosure(workspace).error(error, text))) from None
        if name == "forecast":  # The forecast itself comes last, and must not be cut off.
            answer = replace(answer, rows=answer.rows[-MOST_ROWS:])
        return strict_json(self._answer_record(answer, answer.sql, workspace))

    def analysis(self, name: str, parameters: Mapping[str, str], cancel: threading.Event) -> str:
        """Run a saved analysis with these parameter values, and return its answers as JSON."""
        if self._memory is None:
            raise MeadowError("This server was started with --no-memory, so it has no analyses.")
        workspace = self._workspace.sibling()
        analysis = saved_analysis(name, self._memory, workspace)
        parameters = {
            key: workspace.knowledge.masker.restore(value) for key, value in parameters.items()
        }
        for value in parameters.values():
            require_no_token(value)
        ran = run_analysis(
            analysis, parameters, workspace, self._settings, cancel, for_a_model=True
        )
        records = []
        for answer in ran.answers:
            known_sql = answer.sql if workspace.private else ""
            records.append(self._answer_record(answer, known_sql, workspace))
        if ran.answers[0].title == WHAT_IS_NEW:
            return strict_json({"new": records[0], "answers": records[1:]})
        return strict_json({"answers": records})

    def scrub(self, text: str) -> str:
        """Mask the sensitive values in a text. In private mode, return the text unchanged."""
        return text if self._workspace.private else self._workspace.knowledge.masker.scrub(text)

    def _finding_record(self, finding: Finding) -> dict[str, Any]:
        record: dict[str, Any] = {
            "rule": finding.rule,
            "severity": finding.severity,
            "message": self.scrub(finding.message),
        }
        if finding.fix:
            record["fix"] = self.scrub(finding.fix)
            record["effect"] = self.scrub(finding.effect)
        return record

    def _answer_record(
        self, answer: Answer, known_sql: str | None, workspace: Workspace
    ) -> dict[str, Any]:
        """Return what a model may see of an answer, masked and limited in size.

        The SQL is left out if it equals `known_sql`.
        """
        is_private = workspace.private
        masker = workspace.knowledge.masker
        document = AnswerDocument.of(answer)
        result = Result(answer.columns, [] if is_private else answer.rows[:MOST_ROWS])
        labels = masker.labels(answer.sql, result)
        for index, name in enumerate(answer.columns):
            if name in answer.masked:
                labels[index] = PERSONAL
        rows = [[*map(_shorten_cell, masker.row(row, labels))] for row in result.rows]
        sizes = accumulate(len(strict_json(row)) for row in rows)
        rows = [row for row, size in zip(rows, sizes, strict=True) if size <= _ROW_CHARS]
        findings = [
            self._finding_record(finding)
            for finding in map(_disclosure(workspace).finding, document.findings)
        ]
        is_masked = not is_private and (answer.read_masked or masked_kind(labels))
        printed = (
            PRINTED_IS_MASKED if is_masked else shorten(self.scrub(document.printed), _ROW_CHARS)
        )
        optional = {
            "summary": not (is_private or is_masked) and self.scrub(document.sentence),
            "sql": answer.sql != known_sql and self.scrub(answer.sql or ""),
            "printed": document.printed and not is_private and printed,
            "private": is_private and "The rows are withheld. Give the user the SQL to run.",
            "masked": is_masked and _MASKING_NOTE,
        }
        record: dict[str, Any] = {
            "columns": [*map(self.scrub, answer.columns)],
            "rows": rows,
            "rows_read": len(answer.rows),
            "truncated": answer.truncated or len(rows) < len(answer.rows),
            "confirmed": answer.confirmed,
            "confidence": answer.confidence,
            "fully_checked": answer.fully_checked,
            "findings": findings,
            "checks_passed": document.checks_passed,
        }
        # An optional field is included only if it has a value.
        return record | {name: value for name, value in optional.items() if value}


def _disclosure(workspace: Workspace) -> Disclosure:
    return Disclosure(workspace, workspace.private, masks=not workspace.private)


def _shorten_cell(cell: Any) -> Any:
    text = as_text(cell)
    return shorten(text, _CELL_CHARS) if len(text) > _CELL_CHARS else cell
