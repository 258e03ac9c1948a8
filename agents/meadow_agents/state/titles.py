"""Put a question as it would be asked on its own, for a heading and for memory."""

import re

from sqlglot import exp

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Exchange, State
from meadow_data import Result
from meadow_data.common import capital, name_words, text_words
from meadow_data.sql import tree_of
from meadow_data.summaries import Prose, ResultColumn

_LITERAL = re.compile(r"'%?([^'%]{2,})%?'|\b(\d{2,}(?:\.\d+)?)\b|[=<>]\s*(\d(?:\.\d+)?)\b")
# These words only ever prevent a replay. The model decides what a question builds on.
_POINTS_BACK = re.compile(
    r"(?i)^\W*(and|now|(what|how) about)\b|\b(that|those|these|them|they|their|it|same|instead)\b"
)
_MOST_COLUMNS_IN_A_HEADING = 5
_MOST_QUESTIONS_JOINED = 8


def title_of(state: State, index: int) -> str:
    """Return the heading of an exchange's answer. Typed SQL asks no question, and is described."""
    replies = _replies(state.exchanges[index])
    last = replies[-1] if replies else Reply("")
    question = state.exchanges[index].question
    if last.result and last.sql and last.sql.strip("; \n") == question.strip("; \n"):
        return heading_for(last.result, last.summary)
    is_by_code = last.provenance.method or last.tier is None
    if is_by_code and not _POINTS_BACK.search(question):
        return question
    whole = question if state.exchanges[index].is_problem else full_question(state, index)[0]
    return question if re.match(r"(?is)(select|with)\b.*\bfrom\b.* → ", whole) else whole


def heading_for(result: Result, description: str) -> str:
    """Return a heading such as "Revenue by region", or else the description."""
    columns = ResultColumn.all_of(result)
    measures = Prose.listed([column.words for column in columns if column.is_measure]).text
    keys = Prose.listed([column.words for column in columns if not column.is_measure]).text
    if not measures or len(columns) > _MOST_COLUMNS_IN_A_HEADING:
        return description
    return capital(f"{measures} by {keys}" if keys else measures)


def full_question(state: State, index: int, most: int = _MOST_QUESTIONS_JOINED) -> tuple[str, bool]:
    """Return the question in full, and whether it is known to stand alone.

    If that is in doubt, the text is the previous question followed by this one.
    """
    exchange = state.exchanges[index]
    earlier = [
        other_index
        for other_index, other in enumerate(state.exchanges[:index])
        if not other.is_problem and other_index not in state.superseded
    ]
    # An earlier step's line may be about that step alone.
    restated = [reply.labels.restated for reply in _replies(exchange)][-1:]
    if any(restated) and (earlier or exchange.feedback):
        return restated[0], True
    if not earlier or _stands_alone(state, index, state.exchanges[earlier[-1]]):
        return exchange.question, True
    previous = full_question(state, earlier[-1], most - 1)[0] if most > 1 else "…"
    return f"{previous} → {exchange.question}"[-1_000:], False


def _stands_alone(state: State, index: int, before: Exchange) -> bool:
    exchange = state.exchanges[index]
    question = exchange.question
    replies = _replies(exchange)
    if any(reply.tier == "memory" for reply in replies):
        return True
    earlier_views = {shared.view.name for shared in state.views if shared.exchange < index}
    if any(earlier_views.intersection(view.reads) for reply in replies for view in reply.views):
        return False
    carried = literals_in(exchange) & (literals_in(before) | first_cells(before))
    unexplained = [literal for literal in carried if literal not in question.casefold()]
    if unexplained or _POINTS_BACK.search(question):
        return False
    return _names_what_it_shares(exchange, before)


def _names_what_it_shares(exchange: Exchange, before: Exchange) -> bool:
    """Return whether the question names the tables that it shares with `before`, or its columns.

    A fragment such as "by month" does not: its query reads things that it never names.
    """
    question_words = set(text_words(exchange.question))

    def is_named(name: str) -> bool:
        return not question_words.isdisjoint(name_words(name))

    tables = _names(exchange, exp.Table) & _names(before, exp.Table)
    columns = _names(exchange, exp.Column)
    return all(map(is_named, tables)) or (bool(columns) and all(map(is_named, columns)))


def _names(exchange: Exchange, kind: type[exp.Expr]) -> set[str]:
    texts = (reply.sql or "" for reply in _replies(exchange))
    trees = (tree_of(sql, "duckdb") or tree_of(sql, "sqlite") for sql in texts)
    return {node.name for tree in trees if tree for node in tree.find_all(kind)}


def literals_in(exchange: Exchange) -> set[str]:
    queries = (reply.sql or "" for reply in _replies(exchange))
    return {"".join(groups).casefold() for sql in queries for groups in _LITERAL.findall(sql)}


def first_cells(exchange: Exchange) -> set[str]:
    results = (reply.result for reply in _replies(exchange) if reply.result)
    return {str(cell).casefold() for result in results for row in result.rows[:5] for cell in row}


def _replies(exchange: Exchange) -> list[Reply]:
    """Return the replies of the finished steps, and the one that is on offer."""
    offered = (
        chat.reply for chat in exchange.open_chats[-1:] if chat.phase in ("offered", "approved")
    )
    finished = (reply for _, reply in exchange.finished_steps())
    return [*finished, *(reply for reply in offered if reply and not reply.plan)]
