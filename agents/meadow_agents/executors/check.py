"""Checking a query against the data, and giving its agent one chance to answer the warnings."""

from collections.abc import Iterable
from dataclasses import replace

from meadow_agents.executors.sql import ONE_QUERY
from meadow_agents.messages import Reply
from meadow_agents.roles import Executor, Verdict
from meadow_agents.turn import Turn
from meadow_data import Finding

EMPTY_RESULT = "empty_result"

# Asked again, a model that typed in its answer would only hide that better.
_ONLY_MARKED = "constants_only"


def told(findings: Iterable[Finding], turn: Turn) -> str:
    """Findings as a model may be told them."""
    private = turn.workspace.private
    return "\n".join(f.private_message if private else f.message for f in findings)


class CheckQuery(Executor):
    name = "checker"

    def __init__(self, objects: bool = True) -> None:
        self._objects = objects

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.sql is None:
            return Verdict.accept()
        review = turn.workspace.review(reply.sql, reply.result)
        # The debugger has been through an empty result, and has said what it found.
        debugged = any(finding.rule == EMPTY_RESULT for finding in reply.findings)
        is_settled = debugged and not (reply.result and reply.result.rows)
        findings = [f for f in review.findings if not (is_settled and f.rule == EMPTY_RESULT)]
        new = [
            finding
            for finding in findings
            if finding.severity == "warning"
            and finding.rule != _ONLY_MARKED
            and finding not in turn.standing_findings
        ]
        if new and self._objects and not is_settled and not turn.disputed:
            return Verdict.retry(
                told(new, turn),
                f"This was found in the data. If it makes the answer wrong, correct the query. "
                f"{ONE_QUERY} If the query is right as it is, reply only with\n"
                "Stand by: why, in one sentence",
            )
        findings += reply.findings
        return Verdict.accept(replace(reply, findings=tuple(findings), checks=review.checks))
