"""Run why, audit or forecast from its labelled lines, whoever wrote them."""

from collections.abc import Callable

from meadow_agents.analyses.explaining import explained
from meadow_agents.prompting.parsing.comparison import read_comparison
from meadow_agents.prompting.parsing.lines import code_line
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.state.messages import Reply
from meadow_data import Workspace


def _why(workspace: Workspace, text: str) -> Reply:
    return explained(workspace, read_comparison(text))


def _audit(workspace: Workspace, text: str) -> Reply:
    from meadow_agents.analyses.auditing import audited, cleaned

    if table := code_line(text, "clean"):
        return cleaned(workspace, table)
    named = code_line(text, "tables?")
    if not named:
        raise ReplyError("The reply needs a line Tables: or a line Clean:.")
    if workspace.schema.table(named):
        return audited(workspace, [named])
    return audited(workspace, [] if named.lower() == "all" else named.split(","))


def _forecast(workspace: Workspace, text: str) -> Reply:
    from meadow_agents.analyses.forecasting import forecast
    from meadow_agents.prompting.parsing.forecast import read_forecast

    return forecast(workspace, read_forecast(text))


METHODS: dict[str, Callable[[Workspace, str], Reply]] = {
    "why": _why,
    "audit": _audit,
    "forecast": _forecast,
}
"""Each raises `ReplyError` if the lines cannot be read, and `QueryError` if they cannot be run."""
