"""An empty result is either the truth or a silent mistake. This finds out which."""

import re
from dataclasses import replace

from meadow_agents.executors.explore import MAX_PROBES, Explore, look
from meadow_agents.executors.sql import ReadQuery, RunQuery
from meadow_agents.messages import Reply
from meadow_agents.parsing.text import after_label
from meadow_agents.prompts import prompt, query_guide
from meadow_agents.roles import Agent, Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import Finding, Result

_RULE = "empty_result"
_IN_OTHER_WORDS = re.compile(r"\bempty( result| answer)? is (right|correct)\b", re.IGNORECASE)


def _empty_reply(turn: Turn) -> tuple[Reply, Result]:
    return next((r, r.result) for r in reversed(turn.disputed) if r.result and not r.result.rows)


def _noting(reply: Reply, message: str) -> Verdict:
    note = Finding(_RULE, "note", message.strip())
    return Verdict.accept(replace(reply, findings=(*reply.findings, note)))


class ReadDiagnosis(ReadQuery):
    def review(self, reply: Reply, turn: Turn) -> Verdict:
        empty, _ = _empty_reply(turn)
        reason = after_label(reply.text, "empty is right")
        if reason is not None or (_IN_OTHER_WORDS.search(reply.text) and "```" not in reply.text):
            return _noting(empty, f"No rows match. {reason or reply.text}")
        verdict = super().review(reply, turn)
        if verdict.reply and verdict.reply.sql == empty.sql:
            return _noting(empty, "No rows match, and a second look found no fault in the query.")
        return verdict


class SameQuestion(Executor):
    """A look at the data, fenced as a query by mistake, must not become the answer."""

    name = "comparer"

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        empty, before = _empty_reply(turn)
        if reply.sql is None or reply.result is None or reply.sql == empty.sql:
            return Verdict.accept()
        if [c.lower() for c in reply.result.columns] != [c.lower() for c in before.columns]:
            return Verdict.retry(
                "That query has other columns than the first, so it cannot be the answer.",
                f"It gave:\n{look(reply.sql, turn)}\n\nCorrect the first query and keep its "
                f"columns ({', '.join(before.columns)}), or stand by the empty result.",
            )
        changed = replace(reply, assumptions=reply.assumptions or empty.assumptions)
        if not reply.result.rows:
            return _noting(changed, "No rows match, also after a correction to the query.")
        return _noting(changed, "The first query found no rows, and was changed to this one.")


class Debugger(Agent):
    name = "debugger"
    executors = (Explore(), ReadDiagnosis(), RunQuery(), SameQuestion())

    def generate_reply(self, turn: Turn) -> str:
        guide = query_guide(turn.workspace.engine)
        return turn.ask_model(prompt("debugger", query_guide=guide, probes=MAX_PROBES))


class DebugEmptyResult(Executor):
    name = "empty check"
    helper = Debugger()

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.result is None or reply.result.rows or reply.result.truncated:
            return Verdict.accept()
        return Verdict.retry(
            "The query returned no rows.",
            "Look at the data, correct the query, or stand by the empty result.",
        )
