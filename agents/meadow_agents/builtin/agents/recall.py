"""Replay an approved answer from memory, by running its SQL on today's data with no model."""

from contextlib import suppress

from meadow_agents.builtin.executors.check import CheckQuery
from meadow_agents.builtin.executors.sql import RunQuery, with_note
from meadow_agents.engine.base import Agent, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.progress import Notice
from meadow_agents.memory.entry import Entry
from meadow_agents.prompting.parsing.lines import chart_asked_for
from meadow_agents.state.messages import REPLAN, Labels, Reply
from meadow_data import MeadowError


def replayable_entry(turn: Turn) -> Entry | None:
    """Return the memory entry for exactly this question, or None if none can be replayed.

    If there is an entry that cannot be used, the user is told why.
    """
    entry = turn.memory.find(turn.question) if turn.memory else None
    if entry is None or turn.meter.skip_cache or not turn.resources.replays:
        return None
    if turn.private and not entry.private:
        _notify(turn, "The remembered answer may quote stored values, and is not used.")
    elif misfit := entry.misfit(turn.workspace):
        _notify(turn, f"The remembered answer was not used: {misfit}")
    elif reason := entry.replay_rejection_reason(turn.resources.rules):
        _notify(turn, f"The remembered answer is not repeated, since {reason}.")
    else:
        return entry.migrated(turn.workspace)
    return None


def _notify(turn: Turn, message: str) -> None:
    turn.meter.report(Notice(message, lasting=True))


class RunOrGiveUp(RunQuery):
    """Runs a remembered query. If it fails, the question goes back to the planner."""

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        verdict = super().review(reply, turn)
        if verdict.kind == "accept":
            return verdict
        _notify(turn, f"The remembered answer was not used. {verdict.reason}")
        return Verdict.accept(
            Reply(f"That query was from memory. {verdict.reason}", request=REPLAN)
        )


class Recall(Agent):
    name = "memory"
    executors = (RunOrGiveUp(), CheckQuery(objects=False))

    def generate_reply(self, turn: Turn) -> Reply:
        """Return the remembered SQL, or else send the question back to the planner.

        Feedback on a remembered answer also retires it from memory.
        """
        if turn.messages[-1].kind == "feedback":
            if turn.memory:
                with suppress(MeadowError):  # A team's file may be read-only.
                    turn.memory.retire(turn.question)
            return Reply(
                f"About that query, the analyst says: {turn.messages[-1].text}", request=REPLAN
            )
        entry = replayable_entry(turn) if len(turn.messages) == 1 else None
        if entry is None:
            return Reply(
                "That query was from memory. Work the question out afresh.", request=REPLAN
            )
        corrections = [f"your feedback then: {text}" for text in entry.corrections]
        reply = Reply(
            f"```sql\n{entry.sql}\n```",
            entry.description,
            (*entry.assumptions, *corrections),
            sql=entry.sql,
            tier="memory",
            labels=Labels(chart=chart_asked_for(turn.question)),
        )
        when = f" on {entry.approved}" if entry.approved else ""
        note = f"From memory: the SQL that was approved{when}, run again on fresh data."
        return with_note(reply, "memory", note)
