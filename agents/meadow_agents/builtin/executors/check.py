"""Checking a query against the data, and giving its agent one chance to answer the warnings."""

from dataclasses import replace

from meadow_agents.builtin.attempts import is_unrepaired
from meadow_agents.builtin.executors.sql import ONE_QUERY
from meadow_agents.builtin.question import question_of
from meadow_agents.engine.base import Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.prompting.formatting import format_findings
from meadow_agents.state.messages import Reply

EMPTY_RESULT = "empty_result"

# Asked again, a model that typed in its answer would only hide that better. And only
# the user can say how a file is to be read.
_ONLY_MARKED = ("constants_only", "file_doubts")


class CheckQuery(Executor):
    name = "checker"

    def __init__(self, objects: bool = True, reads_the_question: bool = True) -> None:
        self._objects, self._reads_the_question = objects, reads_the_question

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.sql is None:
            return Verdict.accept()
        is_by_a_model = self._reads_the_question and reply.tier not in ("user", "memory")
        question = question_of(turn) if is_by_a_model else None
        review = turn.workspace.review(reply.sql, reply.result, question=question)
        # The debugger has been through an empty result, and has said what it found.
        debugged = any(finding.rule == EMPTY_RESULT for finding in reply.findings)
        is_settled = debugged and not (reply.result and reply.result.rows)
        findings = [f for f in review.findings if not (is_settled and f.rule == EMPTY_RESULT)]
        all_findings = tuple(dict.fromkeys([*reply.warnings, *findings, *reply.notes]))
        checked = replace(reply, findings=all_findings, checks=review.checks)
        heard = turn.standing_findings.union(*(attempt.findings for attempt in turn.attempts))
        new = [
            f
            for f in findings
            if f in checked.warnings and f.rule not in _ONLY_MARKED and f not in heard
        ]
        # A small model does not weigh a warning: it is asked afresh, by the vote.
        can_answer = self._objects and not (turn.is_compact() or is_unrepaired(reply))
        if new and can_answer and not is_settled and not turn.disputed:
            return Verdict(
                "retry",
                checked,
                format_findings(new, turn.private),
                f"This was found in the data. If it makes the answer wrong, correct the query. "
                f"{ONE_QUERY} If the query is right as it is, reply only with\n"
                "Stand by: why, in one sentence",
            )
        return Verdict.accept(checked)
