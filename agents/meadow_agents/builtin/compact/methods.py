"""Set up an audit or a forecast for a small model, which at most supplies the measure."""

import re

from meadow_agents.builtin.compact.change import measure_for
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.lines import write_lines
from meadow_data import QueryError
from meadow_data.analysis import Request

_CLEANS = re.compile(r"(?i)^\W*(please |now )?(clean|tidy)\b")
_AUDITS = re.compile(
    r"(?i)^\W*(please )?audit\b|\bdata quality\b|\b(wrong with"
    r"|(problems?|errors?|issues?) (in|with)"
    r"|trust|check) (this|the|these|my|our) (\w+ )?(data|dataset|files?|tables?)\W*$"
)
_FORECASTS = re.compile(r"(?i)^\W*(please |now )?(forecast|predict|project)\b")
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_HORIZON = re.compile(
    rf"(?i)\b((for|over|in) )?(the )?(next|coming) ((?P<count>\d+|{'|'.join(_COUNTS)}) )?"
    r"(?P<grain>day|week|month|quarter|year)s?\b"
)
_BY = re.compile(
    r"(?i)\b(?:(?:by|per) (day|week|month|quarter|year)|(week|month|quarter|year)ly)\b"
)
_MONTHS_IN = {"year": 12, "quarter": 3}


def method_for(task: str) -> str | None:
    """Return "audit" or "forecast" if the task plainly asks for one."""
    if _CLEANS.match(task) or _AUDITS.search(task):
        return "audit"
    return "forecast" if _FORECASTS.match(task) else None


def pick_tables_to_audit(turn: Turn) -> str:
    """Return the lines for the tables that the task names, or else for all. No model is called."""
    mentions = turn.outline().mentions
    named = [*dict.fromkeys(mention.table.name for mention in mentions if not mention.column)]
    if not _CLEANS.match(turn.task):
        return write_lines({"tables": ", ".join(named) or "all"})
    tables = named or [table.name for table in turn.workspace.schema.tables]
    return "Cannot answer: name the one table to clean." if tables[1:] else f"Clean: {tables[0]}"


def pick_forecast(turn: Turn) -> str:
    """Return the lines of a forecast. Code reads the horizon, and the model gives the measure."""
    feedback = [message.text for _, message in turn.state.current.feedback]
    grain, ahead = _horizon(" ".join([*feedback[::-1], turn.task]))
    subject = _BY.sub("", _HORIZON.sub("", _FORECASTS.sub("", turn.task))).strip("?.!, ")
    subject = re.sub(r"(?i)^(the|our)\b", "", subject).strip()
    metrics = turn.workspace.semantic_layer.definitions.metrics
    remarks = [text for text in feedback if not _HORIZON.search(text)]
    subject = subject or (metrics[0].name if metrics else " ".join(remarks))
    try:
        measured = measure_for(turn, subject, remarks) if subject else _main_measure(turn)
    except QueryError as error:
        return f"Cannot answer: {error}"
    labels = ("metric", "table", "measure", "name", "time", "where")
    lines = write_lines({label: getattr(measured, label) for label in labels})
    what = measured.metric or f"{measured.measure}, dated by {measured.time}"
    return f"{lines}\nBy: {grain}\nAhead: {ahead}\nAssumption: What is forecast is {what}."


def _main_measure(turn: Turn) -> Request:
    """Return the measure that the first starter question is about."""
    starter = turn.workspace.semantic_layer.suggester.starters()[:1]
    if not (starter and starter[0].assumptions):
        raise QueryError("name what to forecast, as in: forecast sales for the next six months.")
    metric = turn.workspace.queries.as_metric(starter[0].sql, "")
    name = starter[0].question.rpartition(" by ")[0]
    return Request("", "", "", metric.table, metric.measure, metric.where, name, time=metric.time)


def _horizon(text: str) -> tuple[str, int]:
    """Return the period and how many. One year or quarter is forecast by month."""
    horizon = _HORIZON.search(text)
    by = _BY.search(text)
    wanted = (by[1] or by[2]).lower() if by else ""
    if horizon is None:
        return wanted or "month", 6
    word = (horizon["count"] or "1").lower()
    count = int(word[:4]) if word.isdigit() else _COUNTS.index(word) + 1
    grain = horizon["grain"].lower()
    if grain in _MONTHS_IN and (wanted == "month" or (not wanted and count == 1)):
        return "month", count * _MONTHS_IN[grain]
    return grain, count
