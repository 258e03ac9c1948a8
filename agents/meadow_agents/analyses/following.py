"""Tie an analysis to its data, and find that data again in next month's files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date

from sqlglot import exp

from meadow_agents.analyses.dating import PERIOD, time_columns
from meadow_agents.analyses.pieces import pieces_of, with_sql_changed
from meadow_agents.memory.analysis import Analysis, SavedStep
from meadow_agents.memory.successors import header_of, in_sql, tables_with_header
from meadow_data import MeadowError, QueryError, Workspace
from meadow_data.common import DAY, RELATIVE_PERIOD, Period, read_period
from meadow_data.sql import Table

_TABLE_LINE = re.compile(r"(?im)^((?:against table|tables?|clean): *)(.+)$")
_DAYS_SHORT = 4


def with_its_data(analysis: Analysis, plain: Analysis, workspace: Workspace) -> Analysis:
    """Record the headers of the files that it reads, and how its period's rows look."""
    tables = _tables_read(plain, workspace)
    headers = tuple((table.name, header_of(table)) for table in tables if table.origin)
    analysis = replace(analysis, headers=headers)
    default = str(dict(analysis.parameters).get(PERIOD, ""))
    names = [column.name for column in time_columns([*pieces_of(plain.steps, workspace)])]
    dated = workspace.methods.date_column([table.name for table in tables], names)
    if not (default and dated):
        return analysis
    analysis = replace(analysis, dated_by=dated)
    period = read_period(default, date.today())
    with suppress(QueryError):
        if dated[0] in dict(headers) and not RELATIVE_PERIOD.fullmatch(default):
            is_latest = latest_period(analysis, period, workspace) == period
            analysis = replace(analysis, is_latest=is_latest)
            if not workspace.private:
                analysis = replace(
                    analysis, seen=workspace.methods.glance(dated[0], dated[1], period).hashed()
                )
    return analysis


def latest_period(analysis: Analysis, like: Period, workspace: Workspace) -> Period | None:
    """Return the data's last period of this grain. One that has barely begun is passed over."""
    first, last = workspace.methods.span(*analysis.dated_by)
    if not (like.grain and first and last):
        return None
    period = Period.containing(last, like.grain)
    has_barely_begun = last < period.start + min(_DAYS_SHORT * DAY, period.last - period.start)
    is_a_label = last == period.start and first.day == 1
    if has_barely_begun and first < period.start and not is_a_label:
        return period.shifted(-1)
    return period


def _tables_read(analysis: Analysis, workspace: Workspace) -> list[Table]:
    pieces = [*pieces_of(analysis.steps, workspace)]
    trees = [piece.tree for piece in pieces if piece.tree]
    names = [table.name for tree in trees for table in tree.find_all(exp.Table)]
    names += (column.table for tree in trees for column in tree.find_all(exp.Column))
    code = "\n".join(step.code for step in analysis.steps)
    names += (name for _, listed in _TABLE_LINE.findall(code) for name in listed.split(", "))
    names += _tables_of_metrics(code, workspace)
    tables = filter(None, map(workspace.schema.table, filter(None, names)))
    return [*{table.name: table for table in tables}.values()]


def _tables_of_metrics(code: str, workspace: Workspace) -> Iterator[str]:
    """Yield the tables of the metrics that the code names, and of those that they build on."""
    unseen = {one.name.lower(): one for one in workspace.semantic_layer.definitions.metrics}
    words = re.findall(r"\w+", code.lower())
    while words:
        if metric := unseen.pop(words.pop(), None):
            yield metric.table
            words += re.findall(r"\w+", metric.measure.lower())


def successors(analysis: Analysis, workspace: Workspace) -> dict[str, str]:
    """Return the new name of each file's table. Raises `MeadowError` if one is gone."""
    saved = dict(analysis.headers)
    renamed = {}
    for name, header in saved.items():
        if workspace.schema.table(name):
            continue
        free = [one for one in workspace.schema.tables if one.origin and one.name not in saved]
        fitting = tables_with_header(header, free)
        if len(fitting) != 1:
            raise MeadowError(_misfit(analysis.name, name, header, free, fitting))
        renamed[name] = fitting[0]
    return renamed


def _misfit(
    analysis: str, name: str, header: tuple[str, ...], free: list[Table], fitting: list[str]
) -> str:
    lead = f"{analysis} was saved with {name}"
    if fitting:
        return (
            f"{lead}, and {' and '.join(fitting)} both have its header. Open only one of them. "
            "To read them together, put them in a folder and save the analysis on that."
        )
    nearest = max(free, key=lambda table: len({*header} & {*header_of(table)}), default=None)
    if nearest is None or 2 * len({*header} & {*header_of(nearest)}) < len(header):
        return f"{lead}, and no open file has its columns: {', '.join(header)}. Give that file too."
    lacking = ", ".join(column for column in header if column not in header_of(nearest))
    added = ", ".join(column for column in header_of(nearest) if column not in header)
    instead = f", and has {added} instead" if added else ""
    return f"{lead}. {nearest.name} is like it, but lacks {lacking}{instead}."


def with_tables(step: SavedStep, renamed: Mapping[str, str], workspace: Workspace) -> SavedStep:
    """Return the step with each table under its new name."""
    names = {old.lower(): new for old, new in renamed.items()}

    def line(match: re.Match[str]) -> str:
        return match[1] + ", ".join(names.get(one.lower(), one) for one in match[2].split(", "))

    step = with_sql_changed(step, lambda sql: in_sql(sql, renamed, workspace))
    if step.method:
        return step.with_code(lambda code: _TABLE_LINE.sub(line, code))
    return step
