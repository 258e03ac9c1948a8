"""Bind the parameters of a saved analysis. Each value goes into the SQL as one escaped literal."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise, product
from typing import Self

from sqlglot import TokenType, tokenize
from sqlglot.errors import SqlglotError

from meadow_agents.analyses.parameters import left_behind
from meadow_agents.analyses.pieces import with_sql_changed
from meadow_agents.analyses.templates import TEMPLATE, filled, needs_its_grain
from meadow_agents.memory.analysis import Analysis, SavedStep, Value
from meadow_data import MeadowError, QueryError, Workspace
from meadow_data.common import RELATIVE_PERIOD, Period, read_period
from meadow_data.sql import Edit, apply_edits, literal

_FACETS = ("start", "end", "last", "month", "year", "yyyy")
_DECLARE = "In the analysis, write it in terms of the parameter, or list it under fixed."
_A_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Values:
    """The parameters of one run."""

    literals: dict[str, Value]
    """The value of each `:name`. A period gives those such as `NAME_start` and `NAME_end`."""
    periods: dict[str, Period]
    shown: dict[str, Value]
    """Each parameter's value, as a reader is told it."""

    @classmethod
    def of(cls, analysis: Analysis, overrides: Mapping[str, str], today: date) -> Self:
        """Take each value from `overrides`, or else from its default. Raises `MeadowError`."""
        defaults = dict(analysis.parameters)
        for name in overrides.keys() - defaults.keys():
            if reason := dict(analysis.withheld).get(name):
                raise MeadowError(f"{name} cannot be set in {analysis.name}: {reason}. {_DECLARE}")
            known = f"It has: {', '.join(defaults)}." if defaults else "It has none."
            raise MeadowError(f"{analysis.name} has no parameter {name}. {known}")
        code = " ".join(step.code for step in analysis.steps)
        used = set(re.findall(r":(\w+)", code))
        templated = {match["name"] for match in TEMPLATE.finditer(code)}
        values = cls({}, {}, {})
        for name, default in defaults.items():
            text = overrides.get(name, str(default))
            facets = [f for f in _FACETS if f"{name}_{f}" in used - defaults.keys()]
            if facets or name in templated:
                period = values.periods[name] = read_period(text, today)
                if needs_its_grain(code, name):
                    _require_grain(period, read_period(str(default), today).grain)
                values.literals.update({f"{name}_{f}": _facet(period, f) for f in facets})
                values.shown[name] = str(period)
                continue
            if not isinstance(default, str):
                value = _number(name, text)
            elif _A_DAY.fullmatch(default) or RELATIVE_PERIOD.fullmatch(default):
                value = _facet(read_period(text, today), "day")
            else:
                value = text
            values.literals[name] = values.shown[name] = value
        return values

    def in_words(self, text: str) -> str:
        """Fill in a heading or a text, where `{name}` is any parameter."""
        names = self.shown | {name: period.name for name, period in self.periods.items()}
        text = filled(text, self.periods)
        return re.sub(r"\{(\w+)\}", lambda match: str(names.get(match[1], match[0])), text)

    def in_sql(self, sql: str, workspace: Workspace) -> str:
        return bound(sql, self.literals, workspace.queries.dialect_of(sql))

    def in_step(self, step: SavedStep, workspace: Workspace) -> SavedStep:
        """Return the step as it is run. A value is put in last, so that it is never a template."""
        step = step.with_code(lambda code: filled(code, self.periods))
        return replace(
            with_sql_changed(step, lambda sql: self.in_sql(sql, workspace)),
            question=self.in_words(step.question),
            text=self.in_words(step.text),
            chart=filled(step.chart, self.periods),
            assumptions=tuple(map(self.in_words, step.assumptions)),
        )


def require_nothing_left(analysis: Analysis, name: str, workspace: Workspace) -> None:
    """Raise `MeadowError` if a new value of the parameter would leave some of the old behind."""
    saved = Values.of(analysis, {}, date.today())
    old = saved.periods.get(name) or saved.shown[name]
    if text := left_behind(analysis, name, old, workspace):
        raise MeadowError(
            f"{name} cannot change in {analysis.name}: {text} would stay as it was for {old}. "
            f"{_DECLARE}"
        )


def require_consistent(analysis: Analysis, values: Values, workspace: Workspace) -> None:
    """Raise `MeadowError` unless all that belongs to each changed parameter changes with it."""
    saved = Values.of(analysis, {}, date.today())
    defaults = dict(analysis.parameters)
    for name, value in values.shown.items():
        if value != saved.shown[name] or RELATIVE_PERIOD.fullmatch(str(defaults[name])):
            require_nothing_left(analysis, name, workspace)
    moved = [name for name, period in saved.periods.items() if values.periods[name] != period]
    for name, other in product(moved, saved.periods.keys() - moved):
        old = saved.periods[name]
        if saved.periods[other] in (old.shifted(-1), old.shifted(1), old.a_year_earlier()) or (
            saved.periods[other].a_year_earlier() == old
        ):
            raise MeadowError(f"{other} goes with {name}, and would stay behind. Set it too.")


def _number(name: str, text: str) -> Value:
    for kind in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := kind(text)):
                return number
    raise MeadowError(f"{name} must be a number, such as 1250.5, and not {text}.")


def bound(sql: str, values: Mapping[str, Value], dialect: str) -> str:
    """Return the SQL with each `:name` in `values` replaced by a literal.

    Strings and comments are left alone. Raises `QueryError` if one is not closed.
    """
    try:
        tokens = tokenize(sql, dialect)
    except SqlglotError:
        raise QueryError("The query cannot be read: a quote or a comment is not closed.") from None
    edits = [
        Edit(colon.start, name.end + 1, _as_literal(values[name.text], dialect))
        for colon, name in pairwise(tokens)
        if colon.token_type is TokenType.COLON
        and sql[colon.start : name.end + 1] == f":{name.text}"
        and name.text in values
    ]
    return apply_edits(sql, edits)


def _as_literal(value: Value, dialect: str) -> str:
    if isinstance(value, str):
        return literal(value, dialect)
    return f"({value})" if value < 0 else str(value)


def _facet(period: Period, name: str) -> Value:
    """Return the value that a parameter such as `period_start` or `period_year` takes."""
    days = {"start": period.start, "end": period.end, "last": period.last}
    if name in days:
        return str(days[name])
    _require_grain(period, "year" if name == "yyyy" else name)
    return period.start.year if name == "year" else str(period)


def _require_grain(period: Period, grain: str) -> None:
    if period.grain != grain:
        raise MeadowError(f"This analysis takes one whole {grain}, and {period} is not one.")
