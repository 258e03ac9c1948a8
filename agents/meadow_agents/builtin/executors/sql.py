"""Extract the query from a reply, run it once, and define a view of its result."""

import re
from dataclasses import replace

from meadow_agents.builtin.style import style_of
from meadow_agents.builtin.tracing import is_guesswork
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.parsing.lines import chart_asked_for, read_lines
from meadow_agents.prompting.parsing.sql import read_query
from meadow_agents.prompting.parsing.text import ReplyError, after_label, leading_label
from meadow_agents.prompting.parsing.wrappers import unwrapped
from meadow_agents.state.messages import QUERY_FAILED, Labels, Reply
from meadow_data import Finding, QueryError, Result
from meadow_data.common import preview, shorten
from meadow_data.sql import describe, name_for

ONE_QUERY = "Reply with exactly one whole query in a fence marked sql, and its lines after it."


class ReadQuery(Executor):
    """Extracts the SQL and its description from a reply, and asks again if there is no query."""

    name = "reply reader"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if refusal := refusal_verdict(reply):
            return refusal
        try:
            query = read_query(unwrapped(reply.text))
        except ReplyError as error:
            return Verdict.retry(str(error), ONE_QUERY)
        disputed = next((r for r in reversed(turn.disputed) if r.result), None)
        if disputed and (kept := self._stood_by(disputed, query, reply.text)):
            return Verdict.accept(kept)
        if query is None:
            quoted = f'It says: "{preview(reply.text, 400)}"' if reply.text else "It is empty."
            return Verdict.retry(f"The reply holds no query. {quoted}", ONE_QUERY)
        logprob = turn.logprob_of(query)
        return Verdict.accept(
            replace(with_description(reply, query, turn), sql=query).assessed(logprob=logprob)
        )

    def _stood_by(self, disputed: Reply, query: str | None, text: str) -> Reply | None:
        """Return the disputed reply with a note if the agent keeps its query, or else None."""
        reason = after_label(text, "stand by")
        if not keeps_query(disputed, query, reason):
            return None
        ending = f": {reason.split('```')[0].strip()}" if reason else "."
        return with_note(
            disputed, "stood_by", f"The model was told of this, and kept its query{ending}"
        )


def with_description(reply: Reply, code: str, turn: Turn) -> Reply:
    """Return a new reply with the summary, assumptions and labels from the text around the code."""
    lines = read_lines(reply.text)
    declared = "" if lines.chart.kind == "none" else lines.chart.kind
    known = " ".join([code, *lines.assumptions])
    return Reply(
        reply.text,
        summary="" if is_guesswork(lines.description, known, turn) else lines.description,
        assumptions=lines.assumptions,
        tier=reply.tier,
        labels=Labels(
            view_name=lines.view_name,
            restated=lines.question,
            chart=declared or (chart_asked_for(turn.question) if turn.is_last_step else ""),
            chart_spec=str(lines.chart) if declared else "",
            rule=lines.rule if turn.state.current.feedback else "",
        ),
    )


def refusal_verdict(reply: Reply) -> Verdict | None:
    """Return a failing verdict if the reply begins with "Cannot answer", or else None."""
    missing = leading_label(reply.text, "(?:I )?can(?:not|'t) answer(?: this| that| it)?")
    return Verdict.fail(f"The data cannot answer this: {missing}") if missing else None


def keeps_query(disputed: Reply, query: str | None, reason: str | None) -> bool:
    """Return whether the agent stands by its disputed query.

    It does if it repeats the query, or if it gives a reason and no query.
    """
    return query == disputed.sql if query else reason is not None


def with_note(reply: Reply, rule: str, message: str) -> Reply:
    """Return the reply with a note added to its findings."""
    text = message.strip()
    return replace(reply, findings=(*reply.findings, Finding(rule, "note", text, text)))


class RunQuery(Executor):
    """Runs the reply's query unless it has a result already, and asks for a repair on error."""

    name = "validator"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.sql is None or reply.result is not None:
            return Verdict.accept()
        outcome: Result | QueryError
        try:
            outcome = turn.workspace.run(reply.sql, max_rows=turn.max_rows)
        except QueryError as error:
            outcome = error
        return self._judge(reply, reply.sql, outcome, turn)

    def _judge(self, reply: Reply, sql: str, outcome: Result | QueryError, turn: Turn) -> Verdict:
        if isinstance(outcome, QueryError):
            message = shorten(str(turn.disclosure.error(outcome, sql)), 1_500)
            verdict = Verdict.retry(f"The query failed: {message}", f"Correct it. {ONE_QUERY}")
            return replace(verdict, code=QUERY_FAILED, detail=message)
        return Verdict.accept(with_rows(reply, sql, outcome, turn))


def with_rows(reply: Reply, sql: str, result: Result, turn: Turn) -> Reply:
    """Return the reply with the query, its result, and a new view that is defined by the query."""
    workspace = turn.workspace
    dialect = workspace.queries.dialect_of(sql)
    summary = reply.summary or describe(sql, dialect)
    derived_name = "" if style_of(turn).names_results else name_for(sql, dialect)
    name = reply.labels.view_name or derived_name or view_name_from(turn.task)
    view = workspace.define_view(name, sql, summary, columns=result.columns)
    standalone = workspace.standalone(sql)
    return replace(
        reply, sql=sql, summary=summary, result=result, views=(view,), standalone_sql=standalone
    )


_FILLER = re.compile(
    r"\b(a|an|the|what|which|who|how|is|are|was|were|do|does|did|we|our|me|us|show|list|give|"
    r"find|get|there|have|has|of|in|for|to|please|now|select|from|as|view)\b|'s\b",
    re.IGNORECASE,
)


def view_name_from(task: str) -> str:
    """Return a name for a view: the first four meaningful words of the task."""
    task = re.sub(r"(?i)\bhow many\b", "count", task)
    return " ".join(re.findall(r"[^\W_]+", _FILLER.sub(" ", task))[:4])
