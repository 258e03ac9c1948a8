"""Agents for a question that Meadow suggested, which comes with its query or comparison."""

from dataclasses import replace

from meadow_agents.analyses.methods import METHODS
from meadow_agents.analyses.suggesting import (
    PREPARED_AUDIT,
    PREPARED_FORECAST,
    PREPARED_QUERY,
    PREPARED_WHY,
)
from meadow_agents.builtin.executors.check import CheckQuery
from meadow_agents.builtin.executors.sql import with_rows
from meadow_agents.engine.base import Agent
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.lines import read_lines
from meadow_agents.state.messages import REPLAN, Reply


class PreparedQuery(Agent):
    """Runs the query that came with the question. Feedback goes back to the planner."""

    name = PREPARED_QUERY
    executors = (CheckQuery(objects=False, reads_the_question=False),)

    def generate_reply(self, turn: Turn) -> Reply:
        if turn.messages[1:]:
            return Reply(f"About that, the analyst says: {turn.messages[-1].text}", request=REPLAN)
        text = turn.state.open_chats[-2].plan[0].details
        assumed = read_lines(text.rpartition("```")[2]).assumptions
        return replace(self._run(text, turn), text=text, assumptions=assumed)

    def _run(self, text: str, turn: Turn) -> Reply:
        sql = text.removeprefix("```sql").rpartition("```")[0].strip()
        reply = Reply(text, f"{turn.task}.")
        result = turn.workspace.run(sql, max_rows=turn.max_rows)
        return with_rows(reply, sql, result, turn)


class PreparedWhy(PreparedQuery):
    """Explains the change in the comparison that came with the question."""

    name = PREPARED_WHY
    executors = ()  # type: ignore[assignment]

    def _run(self, text: str, turn: Turn) -> Reply:
        return METHODS["why"](turn.workspace, text)


class PreparedAudit(PreparedWhy):
    """Audits the tables that came with the question."""

    name = PREPARED_AUDIT

    def _run(self, text: str, turn: Turn) -> Reply:
        return METHODS["audit"](turn.workspace, text)


class PreparedForecast(PreparedWhy):
    """Makes the forecast that came with the question."""

    name = PREPARED_FORECAST

    def _run(self, text: str, turn: Turn) -> Reply:
        return METHODS["forecast"](turn.workspace, text)
