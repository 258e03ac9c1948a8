"""Let an agent run probe queries and look up tables before it commits to an answer."""

from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.options import MAX_PROBES
from meadow_agents.prompting.formatting import format_rows
from meadow_agents.prompting.parsing.text import ReplyError, labelled, split_fences
from meadow_agents.state.messages import PROBE_OUTPUT, Reply
from meadow_data import QueryError, Result
from meadow_data.common import preview, shorten
from meadow_data.knowledge import MOST_ROWS

_ROWS_READ = 10_000
_MOST_TABLES = 5


class Explore(Executor):
    """Runs the probes in a reply, and sends their output back to the agent as a retry."""

    name = "explorer"
    max_retries = MAX_PROBES + 1

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        try:
            fences, prose = split_fences(reply.text)
        except ReplyError:
            return Verdict.accept()  # The reply reader says what is wrong.
        probes = [fence.body for fence in fences if fence.label == "probe"]
        tables = [name for line in labelled(prose, "need tables?") for name in line.split(",")]
        if not probes and not tables:
            return Verdict.accept()
        probes_left = MAX_PROBES - sum(message.sender == self.name for message in turn.messages)
        if probes_left <= 0:
            return Verdict.retry(
                "The model kept looking at the data, and gave no answer.",
                "Answer now, with no probe.",
            )
        outputs = [_describe_table(name.strip(" `.*"), turn) for name in tables[:_MOST_TABLES]]
        outputs += [_run_probe(sql, turn) for sql in probes[:MAX_PROBES]]
        detail = "\n\n".join(outputs)
        ending = (
            "Look again, or answer." if probes_left > 1 else "That was the last look. Now answer."
        )
        reason = "The model looked at the data first."
        return Verdict("retry", None, reason, f"{detail}\n\n{ending}", PROBE_OUTPUT, detail)


def _describe_table(name: str, turn: Turn) -> str:
    workspace = turn.workspace
    masked = turn.resources.masks
    if workspace.schema.table(name):
        return workspace.knowledge.describe_table(name, turn.context_chars // 3, masked=masked)
    about = workspace.context(name, turn.context_chars // 4, masked=masked).text
    return f"There is no table {shorten(name, 80)}. These come nearest:\n{about}"


def _run_probe(sql: str, turn: Turn) -> str:
    try:
        outcome = format_probe_rows(turn.workspace.run(sql, max_rows=_ROWS_READ), sql, turn)
    except QueryError as error:
        outcome = f"The probe failed: {shorten(str(turn.disclosure.error(error, sql)), 600)}"
    return f"{preview(' '.join(sql.split()), 300)}\n{outcome}"


def format_probe_rows(result: Result, sql: str, turn: Turn) -> str:
    """Format a probe's rows for the model.

    No sums are added, because among raw rows code cannot tell an amount from an id or a total.
    """
    room = turn.context_chars // 2
    return format_rows(result, sql, turn.disclosure, MOST_ROWS, room, with_sums=False)
