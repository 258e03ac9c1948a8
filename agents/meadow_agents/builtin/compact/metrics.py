"""For a question about the team's metrics, a small model is shown them as one flat table."""

from contextlib import suppress
from datetime import date

from meadow_agents.engine.turn import Turn
from meadow_data import MeadowError
from meadow_data.knowledge.definitions.model import Metric
from meadow_data.question.follow_ups import leans_on_context
from meadow_data.support.display import preview

_MOST_KEYS = 60


def metrics_asked_for(turn: Turn) -> list[Metric]:
    """Those that the task names, and those of the answer that it follows."""
    team, exchanges = turn.workspace.team, turn.state.exchanges
    named = team.definitions.named_in(turn.task)
    before = exchanges[-2].chats[0].output if exchanges[1:] else None
    if before and before.sql and leans_on_context(turn.question):
        followed = team.metrics_in(before.sql)
        return [*dict.fromkeys([*followed, *named])] if followed else []
    return named


def metrics_prefix(turn: Turn, metrics: list[Metric]) -> str:
    """Empty if they cannot be computed."""
    workspace, resources = turn.workspace, turn.resources
    with suppress(MeadowError):
        table, keys = workspace.team.table_names[0], workspace.team.keys_of(metrics)
        listed = ", ".join(map(workspace.quote, [*keys][:_MOST_KEYS]))
        engine = workspace.engine.split()[0]
        return "\n".join(
            [
                resources.prompts.fill("compact_metrics", engine=engine, table=table),
                f"Keys: {listed}",
                *(
                    f"Metric: {m.name} -- {preview(m.description, 160)}".rstrip(" -")
                    for m in metrics
                ),
                *(f"Rule: {rule}" for rule in resources.rules),
                f"-- Today is {date.today()}.",
            ]
        )
    return ""
