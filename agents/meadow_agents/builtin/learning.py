"""Save an answer that the user has approved to memory, and decide whether it can be replayed."""

import re
from datetime import date

from meadow_agents.builtin.agents.prepared import PreparedQuery
from meadow_agents.builtin.agents.sql import TypedSql
from meadow_agents.builtin.executors.explore import Explore
from meadow_agents.memory.entry import Entry, rules_digest
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.messages import Reply
from meadow_agents.state.outcome import answer_so_far
from meadow_agents.state.state import Chat, State
from meadow_agents.state.titles import first_cells, full_question, literals_in
from meadow_data import MeadowError, Workspace


def is_remembered(step: Chat, reply: Reply) -> bool:
    """Return whether the reply is of the kind that is saved: new, reusable SQL or Python."""
    needs_no_model = step.handler in (TypedSql.name, PreparedQuery.name)
    is_reusable = not (reply.tier == "memory" or reply.provenance.is_by_code or needs_no_model)
    return is_reusable and bool(reply.sql or reply.code)


def remember(state: State, resources: Resources) -> str | None:
    """Save the current answer to memory, and return a note on whether that worked.

    Return None if there is no memory, or if the answer is not of the kind that is saved.
    """
    exchange = state.current
    workspace = resources.workspace
    steps = list(exchange.finished_steps())
    if resources.memory is None or not steps or exchange.is_problem:
        return None
    chat, last = steps[-1]
    answer = answer_so_far(state, workspace)
    if not is_remembered(chat, last):
        return None
    question, stands_alone = full_question(state, len(state.exchanges) - 1)
    user = exchange.chats[0].supervisor
    corrections = tuple(message.text for _, message in exchange.feedback if message.sender == user)
    try:
        if answer.sql is None or not answer.portable:
            resources.memory.retire(question)
            return "Not remembered, since it needs rows that Python or a model made."
        is_whole = _is_all_in_the_sql([reply for _, reply in steps], workspace)
        is_whole &= all(step.phase != "skipped" for step in exchange.steps_in_force())
        # A query of metrics is saved unexpanded, so that it follows changes to their definitions.
        written = last.sql or ""
        keeps_written_form = (
            workspace.catalog.is_single and workspace.semantic_layer.expand(written) == answer.sql
        )
        is_replayable = (
            stands_alone and is_whole and not _has_copied_values(state, [question, *corrections])
        )
        has_generated_query = any(shared.origin.provenance.is_by_code for shared in state.views)
        entry = Entry(
            question,
            written if keeps_written_form else answer.sql,
            last.summary,
            answer.assumptions,
            corrections,
            date.today(),
            rules_digest(exchange.rules),
            is_replayable,
            workspace.private and not has_generated_query,
        )
        resources.memory.remember(entry)
    except MeadowError as error:
        return f"Not remembered: {error}"
    reason = entry.replay_rejection_reason(resources.rules)
    if reason:
        return f"Remembered as an example only, since {reason}: {question}"
    return f"Remembered: {question}"


def _is_all_in_the_sql(replies: list[Reply], workspace: Workspace) -> bool:
    """Return whether the last query reads the view of every step that gave figures.

    A step whose view is not read may have supplied a constant, which would go stale.
    """
    used = {view.name for view in workspace.views.behind(view.name for view in replies[-1].views)}
    with_figures = (reply for reply in replies if reply.result or reply.code)
    return all(reply.views and reply.views[0].name in used for reply in with_figures)


def _has_copied_values(state: State, user_texts: list[str]) -> bool:
    """Return whether the SQL has literals that came from a probe or the previous answer.

    Literals that the user gave do not count.
    """
    exchange = state.current
    words = " ".join(user_texts).casefold()
    unexplained = {literal for literal in literals_in(exchange) if literal not in words}
    has_probed = any(chat.supervisor == Explore.name for chat in exchange.chats)
    has_figure = any(
        re.fullmatch(r"[\d.]+", literal) for literal in unexplained - {"0", "1", "100"}
    )
    previous_cells = set[str]().union(*map(first_cells, state.exchanges[-2:-1]))
    return (has_probed and has_figure) or not previous_cells.isdisjoint(unexplained - {"0", "1"})
