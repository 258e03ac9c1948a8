"""Giving findings their corrected query, and saying what it would change."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from meadow_data.checks.finding import Finding
from meadow_data.errors import QueryError
from meadow_data.mending.draft import Knowledge
from meadow_data.mending.mender import FOR_A_WARNING, Rule, rewrite
from meadow_data.mending.values import value_in_wrong_case
from meadow_data.query.results import Result, same_rows
from meadow_data.support.display import is_number, plural, quoted


@dataclass(frozen=True)
class Corrector:
    known: Knowledge
    sql: str
    result: Result
    run: Callable[[str], Result]

    def with_fix(self, finding: Finding) -> Finding:
        made = (self._rewrite(rule) for rule in FOR_A_WARNING.get(finding.rule, ()))
        fix = finding.fix or next(filter(None, made), "")
        return self._with_effect(replace(finding, fix=fix), self._try(fix))

    def _rewrite(self, rule: Rule) -> str:
        changed = rewrite(rule, self.sql, self.known, self.result)
        if changed is None:
            return ""
        return (rewrite(value_in_wrong_case, changed[0], self.known, None) or changed)[0]

    def _try(self, fix: str) -> Result | None:
        try:
            return self.run(fix) if fix else None
        except QueryError:
            return None

    def _with_effect(self, finding: Finding, fixed: Result | None) -> Finding:
        effect = self._effect(fixed) if fixed else ""
        return replace(finding, fix=finding.fix if effect else "", effect=effect)

    def _effect(self, fixed: Result) -> str:
        """Say how the two results differ, or nothing if they do not."""
        old, new = self.result, fixed
        if len(new.rows) != len(old.rows) and (
            len(new.rows) > 1 or len(new.columns) > 1 or not new.rows
        ):
            return f"{_size(new)} instead of {_size(old)}"
        if len(new.rows) != len(old.rows) or len(new.columns) != len(old.columns):
            return (
                f"{', '.join(map(_cell, new.rows[0][:3]))} instead of {_size(old)}"
                if new.rows
                else ""
            )
        for place, (before, after) in enumerate(zip(old.rows, new.rows, strict=True), 1):
            for was, now in zip(before, after, strict=True):
                if not same_rows([(was,)], [(now,)]):
                    where = f" in row {place}" if len(old.rows) > 1 else ""
                    return f"{_cell(now)} instead of {_cell(was)}{where}"
        return "other rows past those that were read" if new.truncated != old.truncated else ""


def _size(result: Result) -> str:
    return f"{'over ' if result.truncated else ''}{plural(len(result.rows), 'row')}"


def _cell(value: object) -> str:
    if isinstance(value, int) and is_number(value):
        return f"{value:,}" if value > 9_999 else str(value)
    if is_number(value):
        number = float(str(value))
        return f"{number:,.2f}" if abs(number) >= 1 else f"{number:.3g}"
    return quoted(value, 40)
