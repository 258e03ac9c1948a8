"""Agents that give a query: one written by a model, or the one that the user typed."""

from collections.abc import Sequence

from meadow_agents.executors.empty import DebugEmptyResult
from meadow_agents.executors.sql import CheckQuery, ReadQuery, RunQuery
from meadow_agents.messages import Reply
from meadow_agents.parsing.sql import starts_like_sql
from meadow_agents.prompts import prompt, query_guide
from meadow_agents.roles import Agent, Executor
from meadow_agents.turn import Turn
from meadow_data.statement import outside_tables, try_parse


class SqlWriter(Agent):
    name = "sql"
    description = "writes and runs one query, whose result becomes a view"

    def __init__(self, extra_executors: Sequence[Executor] = ()) -> None:
        built_in = (ReadQuery(), RunQuery(), DebugEmptyResult(), CheckQuery())
        self.executors = (*built_in, *extra_executors)

    def generate_reply(self, turn: Turn) -> str:
        return turn.ask_model(prompt("sql", query_guide=query_guide(turn.workspace.engine)))


class TypedSql(Agent):
    """Runs the user's own SQL as it is: no model repairs it unasked."""

    name = "typed sql"
    executors = (RunQuery(max_retries=0), CheckQuery())

    def generate_reply(self, turn: Turn) -> Reply:
        latest = turn.messages[-1].text
        sql = turn.task if len(turn.messages) == 1 else typed_sql(turn)
        if sql is None:
            return Reply(f"About that query, the analyst says: {latest}", replan=True)
        tree = try_parse(sql, turn.workspace.dialect)
        tables = outside_tables(tree, turn.workspace.dialect) if tree else []
        name = f"{tables[0].name} query" if tables else "query"
        return Reply(f"```sql\n{sql}\n```", sql=sql, view_name=name)


def typed_sql(turn: Turn) -> str | None:
    """The user's latest input, if it is SQL rather than words such as "Select the best"."""
    text = turn.messages[-1].text.strip()
    start = starts_like_sql(text)
    if start is None:
        return None
    workspace = turn.workspace
    tree = try_parse(text, workspace.dialect)
    keyword_stands_out = start[1].isupper() and not text.isupper() and not text.endswith("?")
    if text.endswith(";") or keyword_stands_out:
        return text
    if start[1].lower() not in ("select", "with", "from", "describe", "summarize", "pivot"):
        return None
    if start[1].lower() in ("describe", "summarize") and workspace.dialect != "duckdb":
        return None
    if tree is None:
        return text if start[1].lower() == "select" and turn.model() is None else None
    tables = [table.name.lower() for table in outside_tables(tree, workspace.dialect)]
    known = {table.bare_name.lower() for table in workspace.schema.tables}
    known |= {view.name for view in workspace.views}
    only_words = all(word.isalpha() for word in text.split())
    return text if not only_words or (tables and known.issuperset(tables)) else None
