"""Letting an agent look at the data before it commits to an answer."""

from meadow_agents.messages import Reply
from meadow_agents.parsing.text import ReplyError, split_fences
from meadow_agents.roles import Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import QueryError
from meadow_data.display import quoted_rows, shorten

MAX_PROBES = 3
_ROWS_SHOWN = 20


class Explore(Executor):
    name = "explorer"
    max_retries = MAX_PROBES + 1

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        try:
            fences, _ = split_fences(reply.text)
        except ReplyError:
            return Verdict.accept()  # The reply reader says what is wrong.
        probes = [fence.body for fence in fences if fence.label == "probe"]
        if not probes:
            return Verdict.accept()
        left = MAX_PROBES - sum(message.sender == self.name for message in turn.messages)
        if left <= 0:
            return Verdict.retry(
                "The agent kept looking at the data.", "Answer now, with no probe."
            )
        seen = "\n\n".join(look(sql, turn) for sql in probes[:MAX_PROBES])
        more = "Look again, or answer." if left > 1 else "That was the last look. Now answer."
        return Verdict.retry("Looked at the data.", f"{seen}\n\n{more}")


def look(sql: str, turn: Turn) -> str:
    try:
        result = turn.workspace.run(sql, max_rows=_ROWS_SHOWN)
    except QueryError as error:
        return f"The probe failed: {shorten(str(error), 600)}"
    return quoted_rows(result, _ROWS_SHOWN, max_chars=3_000)
