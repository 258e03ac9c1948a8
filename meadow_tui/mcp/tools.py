"""What the tools do. Each gives text for a model, and none writes anything."""

import threading
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from meadow_agents.analyses.running import checked, run_analysis
from meadow_agents.memory.examples import alike_entries
from meadow_agents.memory.store import Memory
from meadow_agents.prompting.resources import CONTEXT_CHARS
from meadow_agents.state.answer import Answer
from meadow_data import MeadowError, QueryError, Workspace
from meadow_data.mending.mender import offer
from meadow_data.support.display import as_text, shorten
from meadow_tui.render.formats import strict_json
from meadow_tui.setup.settings import Settings

MOST_ROWS = 100
_ROW_CHARS = 20_000
_CELL_CHARS = 1_000
_EXAMPLES = 3


class Tools:
    def __init__(self, workspace: Workspace, memory: Memory | None, settings: Settings) -> None:
        self._workspace, self._memory, self._settings = workspace, memory, settings

    def context(self, question: str) -> str:
        workspace, memory = self._workspace, self._memory
        rules = dict.fromkeys([*self._settings.rules, *(memory.rules if memory else ())])
        parts = [workspace.context(question, CONTEXT_CHARS).text, *(f"Rule: {r}" for r in rules)]
        if memory:
            for entry in [*alike_entries(question, memory, workspace)][:_EXAMPLES]:
                parts.append(f"An approved answer to: {entry.question}\n{entry.sql}")
            for saved in memory.contents.analyses:
                names = ", ".join(name for name, _ in saved.parameters)
                parts.append(
                    f"Saved analysis {f'{saved.name} ({names})' if workspace.private else saved}"
                )
        return "\n".join([*parts, *workspace.team.misfits()])

    def query(self, sql: str, question: str = "") -> str:
        workspace = self._workspace
        try:
            result = workspace.run(sql, max_rows=self._settings.max_rows)
        except QueryError as error:
            mended = None if workspace.private else workspace.mend(sql, error, max_rows=0)
            raise QueryError(f"{error}\n{offer(mended)}" if mended else str(error)) from None
        return strict_json(self._told(checked(workspace, sql, result, question), sql))

    def metric(self, names: Sequence[str], by: Sequence[str], where: str) -> str:
        return self.query(self._workspace.team.request(names, by, where))

    def analysis(self, name: str, given: Mapping[str, str], cancel: threading.Event) -> str:
        if self._memory is None:
            raise MeadowError("This server was started with --no-memory, so it has no analyses.")
        analysis, own = self._memory.analysis(name), self._workspace.sibling()
        answers = run_analysis(analysis, given, own, self._settings, cancel)
        told = [self._told(answer, answer.sql if own.private else "") for _, answer in answers]
        return strict_json({"answers": told})

    def _told(self, answer: Answer, known_sql: str | None) -> dict[str, Any]:
        is_private = self._workspace.private
        rows = [] if is_private else [[*map(_bounded, row)] for row in answer.rows[:MOST_ROWS]]
        sizes = accumulate(len(strict_json(row)) for row in rows)
        rows = [row for row, size in zip(rows, sizes, strict=True) if size <= _ROW_CHARS]
        findings = [
            {"rule": f.rule, "severity": f.severity}
            | {"message": f.private_message if is_private else f.message}
            | ({"fix": f.fix, "effect": f.effect} if f.fix and not is_private else {})
            for f in answer.findings
        ]
        optional = {
            "summary": not is_private and answer.summary,
            "sql": answer.sql != known_sql and answer.sql,
            "printed": answer.code and not is_private and shorten(answer.text, _ROW_CHARS),
            "private": is_private and "The rows are withheld. Give the user the SQL to run.",
        }
        return {
            "columns": answer.columns,
            "rows": rows,
            "rows_read": len(answer.rows),
            "truncated": answer.truncated or len(rows) < len(answer.rows),
            "confirmed": answer.confirmed,
            "confidence": answer.confidence,
            "fully_checked": answer.fully_checked,
            "findings": findings,
            "checks_passed": [check.rule for check in answer.checks if check.status == "passed"],
        } | {name: part for name, part in optional.items() if part}


def _bounded(cell: Any) -> Any:
    return shorten(text, _CELL_CHARS) if len(text := as_text(cell)) > _CELL_CHARS else cell
