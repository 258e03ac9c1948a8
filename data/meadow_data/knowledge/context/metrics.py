"""What a model is told of the team's metrics."""

from collections.abc import Sequence

from meadow_data.knowledge.definitions.model import Metric
from meadow_data.support.display import preview

_HOW = (
    "The team's metrics. Do not work one out yourself. Select it from the table {table}, and "
    "Meadow computes it by its definition, with all the joins and grouping:\n"
    "  SELECT month, {example} FROM {table} WHERE year = 2024 ORDER BY 2 DESC LIMIT 3\n"
    "Its other columns are day, week, month, quarter, year, and table.column for any table that "
    "the metric's rows refer to. For anything more, query it in a CTE."
)


def metrics_text(metrics: Sequence[Metric], table: str, question: str, room: int) -> str:
    """Those that the question names come first."""
    if not metrics:
        return ""
    text = "\n" + _HOW.format(table=table, example=metrics[0].name)
    for place, metric in enumerate(sorted(metrics, key=lambda m: not m.is_named_in(question))):
        about = f" -- {preview(metric.description, 200)}" if metric.description else ""
        time = f", by {metric.time}" if metric.time else ""
        line = f"\n  {preview(f'{metric}{time}', 500)}{about}"
        if place and len(text) + len(line) > room:
            return f"{text}\n  and {len(metrics) - place} more"
        text += line
    return text
