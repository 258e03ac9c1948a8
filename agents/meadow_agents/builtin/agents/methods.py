"""The agents for why, audit and forecast. A model names a few things, and code does the work."""

from dataclasses import replace

from meadow_agents.analyses.methods import METHODS
from meadow_agents.builtin.executors.sql import refusal_verdict
from meadow_agents.builtin.style import style_of
from meadow_agents.engine.base import Agent, Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.lines import read_lines
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.state.messages import Reply
from meadow_data import QueryError
from meadow_data.common import shorten


class RunMethod(Executor):
    """Parses the labelled lines of a reply, and replaces the reply with what the method finds."""

    def __init__(self, method: str, name: str) -> None:
        self._method = method
        self.name = name

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if refusal := refusal_verdict(reply):
            return refusal
        try:
            found = METHODS[self._method](turn.workspace, reply.text)
        except (ReplyError, QueryError) as error:
            if not style_of(turn).answers_objections:
                return Verdict.escalate(shorten(str(error), 1_500))
            return Verdict.retry(shorten(str(error), 1_500), "Reply again, in the same form.")
        assumptions = read_lines(reply.text).assumptions
        return Verdict.accept(replace(found, text=reply.text, assumptions=assumptions))


class ChangeExplainer(Agent):
    name = "why"
    description = (
        "finds by code which segments account for one measure's change between two periods or "
        "groups or against a budget, and tests whether a difference in a rate or an average is "
        "real. It reads tables, not views. To compare figures only, use sql"
    )
    executors = (RunMethod(name, "explainer"),)

    def generate_reply(self, turn: Turn) -> str:
        return style_of(turn).pick_comparison(turn)


class Auditor(Agent):
    name = "audit"
    description = "finds by code what is wrong with the data, or cleans a table into a view"
    executors = (RunMethod(name, "auditor"),)

    def generate_reply(self, turn: Turn) -> str:
        return style_of(turn).pick_tables_to_audit(turn)


class Forecaster(Agent):
    name = "forecast"
    description = "forecasts a measure by code, with a band and its record on the past"
    executors = (RunMethod(name, "forecaster"),)

    def generate_reply(self, turn: Turn) -> str:
        return style_of(turn).pick_forecast(turn)
