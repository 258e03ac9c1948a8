"""Suggest follow-up questions to a reply, and turn a suggestion into a command."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from meadow_agents.engine.commands import Ask, Prepared
from meadow_agents.prompting.parsing.comparison import read_comparison, write_comparison
from meadow_agents.prompting.parsing.forecast import write_forecast
from meadow_agents.state.messages import Reply, Step
from meadow_data import MeadowError, Workspace
from meadow_data.analysis import Asked, Suggestion
from meadow_data.samples import EXAMPLES
from meadow_data.sql import LineKind, try_parse, without_mark
from meadow_data.summaries import ResultColumn

PREPARED_QUERY = "prepared query"
PREPARED_WHY = "prepared why"
PREPARED_AUDIT = "prepared audit"
PREPARED_FORECAST = "prepared forecast"

AUDIT = Suggestion("What is wrong with this data?", is_audit=True)

_BREAK_DOWN = Suggestion("Break that down by its most telling category", "break it down")
_OVER_TIME = Suggestion("Show that over time", "over time")
_WHY = Suggestion("Why did that change?", "why it changed")


def command_for(suggestion: Suggestion) -> Ask:
    """Return the command that asks the suggestion, with its step prepared if no model is needed."""
    assumed = "".join(f"\nAssumption: {' '.join(line.split())}" for line in suggestion.assumptions)
    if suggestion.change:
        agent = PREPARED_WHY
        text = write_comparison(suggestion.change)
    elif suggestion.forecast:
        agent = PREPARED_FORECAST
        text = write_forecast(suggestion.forecast)
    elif suggestion.is_audit:
        agent = PREPARED_AUDIT
        text = "Tables: all"
    elif suggestion.sql:
        agent = PREPARED_QUERY
        text = f"```sql\n{suggestion.sql}\n```"
    else:
        return Ask(suggestion.question)
    return Prepared(suggestion.question, Step(agent, suggestion.question, details=text + assumed))


def first_suggestions(workspace: Workspace, has_problems: bool) -> list[Suggestion]:
    """Return what to offer before the first question. None of it needs a model."""
    suggestions = workspace.semantic_layer.suggester.starters()
    if has_problems:
        suggestions = [*suggestions[:3], AUDIT]
    for table in workspace.schema.tables:
        if any(marked.kind is LineKind.TOTAL for marked in table.lines):
            suggestions.append(Suggestion(f"See how {table.name} was read", sheet=table.name))
            break
    if len(workspace.sources) == 1:
        examples = EXAMPLES.get(workspace.sources[0], {})
        suggestions += [Suggestion(question, sql=sql) for question, sql in examples.items()]
    return suggestions


def follow_up_suggestions(reply: Reply, workspace: Workspace, has_model: bool) -> list[Suggestion]:
    """Return the follow-up questions to offer after a reply.

    Those that code can answer are preferred. If there are none, general ones for a model are used.
    """
    if not (reply.sql and reply.result and reply.result.rows) or reply.is_explanation:
        return []
    if reply.fixable and reply.fixable.severity == "warning":
        return []  # Every follow-up would inherit the fault.
    suggestions: list[Suggestion] = []
    columns = ResultColumn.all_of(reply.result)
    with suppress(MeadowError), workspace.session():
        suggestions = workspace.semantic_layer.suggester.following(_asked(reply, workspace))
    is_summed_up = any(column.is_measure for column in columns) and len(columns) <= 3
    if has_model and is_summed_up and not suggestions:
        is_dated = any(column.is_time for column in columns)
        suggestions = [_WHY if is_dated else _OVER_TIME, _BREAK_DOWN]
    with suppress(MeadowError):
        suggestions.append(rows_behind(reply, reply.result.rows[0], workspace))
    return suggestions


def rows_behind(reply: Reply, row: Sequence[Any], workspace: Workspace) -> Suggestion:
    """Return a question that lists the rows behind a row of the result. Raises `MeadowError`."""
    provenance = reply.provenance
    with workspace.session():
        if provenance.row_queries:
            sql = _of_row(provenance.row_queries, reply, row, workspace)
            return Suggestion(f"The rows of {row[0]} with the problem", sql=sql)
        if provenance.method == "why":
            condition = _of_row(provenance.row_conditions, reply, row, workspace)
            comparison = workspace.semantic_layer.comparison(
                read_comparison(provenance.method_request),
                lambda sql, max_rows: workspace.run(sql, max_rows=max_rows),
            )
            return Suggestion(f"The rows where {condition}", sql=comparison.rows_of(condition))
        return workspace.semantic_layer.suggester.rows_behind(_asked(reply, workspace), row)


def drill_into(reply: Reply, row: Sequence[Any], workspace: Workspace) -> Suggestion:
    """Return the question of why one segment of an explanation changed. Raises `MeadowError`."""
    if reply.provenance.method != "why":
        raise MeadowError("Only a segment of an explanation can be drilled into. Ask why first.")
    condition = _of_row(reply.provenance.row_conditions, reply, row, workspace)
    request = read_comparison(reply.provenance.method_request)
    where = f"({request.where}) AND {condition}" if request.where else condition
    return Suggestion(
        f"Why did it change where {condition}?", change=replace(request, where=where, by=())
    )


def _of_row(texts: Sequence[str], reply: Reply, row: Sequence[Any], workspace: Workspace) -> str:
    """Return the text that goes with this row of the result, however the view is sorted."""
    if workspace.private:
        raise MeadowError("With --private, a stored value is never written into a question.")
    for text, own in zip(texts, reply.result.rows if reply.result else (), strict=False):
        if [*map(str, own)] == [*map(str, row)]:
            return text
    raise MeadowError("That line is not one segment. Choose a line that names one.")


def _asked(reply: Reply, workspace: Workspace) -> Asked:
    if reply.sql and reply.result:
        dialect = workspace.queries.dialect_of(reply.sql)
        texts = (reply.sql, workspace.standalone(reply.sql))
        written, standalone = (try_parse(without_mark(text), dialect) for text in texts)
        if written and standalone:
            metrics = workspace.semantic_layer.metrics_in(reply.sql)
            return Asked(written, standalone, metrics, reply.result)
    raise MeadowError(
        "Meadow cannot list the rows behind this result. Ask for them in words or in SQL."
    )
