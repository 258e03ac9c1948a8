"""Build the query that cleans a table, and the log of what it changes. The table is not touched."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from meadow_data.analysis.audit.auditor import Audit, audit, count_rows
from meadow_data.analysis.audit.model import Audited, Problem
from meadow_data.analysis.audit.whole_table import counted
from meadow_data.common.display import plural
from meadow_data.sql.names import quote


class Change(NamedTuple):
    column: str
    words: str
    cells: int


class Cleaned(NamedTuple):
    sql: str
    changes: list[Change]
    copies: int
    """The number of rows that are left out as copies of another."""
    remaining: list[Problem]


def clean(audited: Audited) -> tuple[Cleaned, Audit]:
    """Return the cleaning of a table. It makes no guess: what is uncertain remains."""
    name = audited.table.name
    found = audit([name], audited.metrics, audited.run)
    fixes = found.fixes.get(name, [])
    counts = count_rows(audited, audited.sql, [fix.condition for fix in fixes])
    fixes = [fix for fix, count in zip(fixes, counts, strict=True) if count]
    changed = Counter[tuple[str, str]]()
    for fix, count in zip(fixes, filter(None, counts), strict=True):
        changed[fix.column, fix.words] += count
    values = {}
    for column in audited.table.columns:
        cell = audited.cell(column.name)
        cases = " ".join(
            f"WHEN {f.condition} THEN {f.value}" for f in fixes if f.column == column.name
        )
        values[column.name] = f"CASE {cases} ELSE {cell} END" if cases else cell
    copies = sum(problem.rows for problem in found.problems if problem.kind == "duplicate")
    cells = ",\n  ".join(
        f"{sql} AS {quote(column, audited.dialect)}" for column, sql in values.items()
    )
    # Copies go first, so that rows which only cleaning makes alike are kept.
    rows = f"(SELECT DISTINCT * FROM {audited.table.sql_name}) AS t" if copies else audited.sql
    sql = audited.marked(f"SELECT\n  {cells}\nFROM {rows}")
    changes = [Change(*key, count) for key, count in changed.items()]
    return Cleaned(sql, changes, copies, _remaining(audited, found, values, rows)), found


def _remaining(audited: Audited, found: Audit, values: dict[str, str], rows: str) -> list[Problem]:
    """Return the problems that cleaning leaves. Empty cells and spellings are counted again."""
    remaining = []
    emptied: dict[str, Problem] = {}
    for problem in found.problems:
        [column, *_] = problem.columns
        if problem.kind in ("missing", "placeholder"):
            emptied.setdefault(column, problem)
        elif problem.kind == "spelling":
            merged = (fix for fix in found.fixes[problem.table] if fix.column == column)
            conditions = [fix.condition for fix in merged if fix.value != "NULL"]
            if left := problem.rows - sum(count_rows(audited, audited.sql, conditions)):
                message = counted(audited, left, f"have a {column} that may be a typing slip")
                remaining.append(replace(problem, rows=left, message=message))
        elif problem.kind != "duplicate":
            remaining.append(problem)
    counts = count_rows(audited, rows, [f"({values[column]}) IS NULL" for column in emptied])
    for (column, problem), count in zip(emptied.items(), counts, strict=True):
        if count:
            message = f"{column} is empty in {plural(count, 'row')}."
            remaining.append(replace(problem, rows=count, message=message))
    return remaining
