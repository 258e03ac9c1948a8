"""The messages, replies and plan steps that agents, executors and the user exchange."""

import re
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from meadow_agents.llm.model import Role, Usage
from meadow_data import Finding, Result, View
from meadow_data.checks import DOUBT, Check
from meadow_data.mending import Suggestion
from meadow_data.summaries import Conclusion

Tier = Role | Literal["memory", "user"]

QUERY_FAILED = "query_failed"
"""The code of an objection whose detail is the database's error."""
PROBE_OUTPUT = "looked"
"""The code of an objection whose detail is the output of the agent's probe queries."""

STEP_REFERENCE = re.compile(r"\{\s*step[ _]?(\d{1,6})\s*\}", re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    """One step of a plan: which agent is to do what."""

    agent: str
    instruction: str
    uses: tuple[int, ...] = ()
    """Earlier steps of the same plan, counted from 1, written `{step1}` in the instruction."""
    attempt: str | None = None
    """The agent's first reply, where the planner has made it already."""
    details: str = ""
    """What its agent needs to know and the user need not read."""
    decides: bool = False
    """Whether it concludes an investigation. Its agent may first insert another step."""
    was_added: bool = False
    """Whether an investigation inserted it after seeing the earlier results."""


@dataclass(frozen=True)
class Grade:
    """The critic's score and critique of a reply."""

    score: int | None
    """From 1 to 10. None if the critic gave none, and `critique` then says why."""
    critique: str


@dataclass(frozen=True)
class Reading:
    """One interpretation of the question: a reply, and how many candidates gave its result."""

    reply: "Reply"
    votes: int


@dataclass(frozen=True)
class Labels:
    """How the agent would have its result named and shown."""

    view_name: str = ""
    chart: str = ""
    """The kind of chart that the user asked for, or "auto"."""
    restated: str = ""
    """The user's question, reworded so that it stands alone."""
    chart_spec: str = ""
    """How to draw the result, as a `ChartSpec`, whether or not a chart was asked for."""
    rule: str = ""
    """The user's feedback as a rule that stands alone, if it should hold for later questions."""


@dataclass(frozen=True)
class Provenance:
    """Where a result came from, if its SQL does not show that."""

    queries: tuple[str, ...] = ()
    """The first few queries that its Python ran, each self-contained."""
    reads: tuple[str, ...] = ()
    """The tables and views that it read, in lower case."""
    read_masked: bool = False
    """Its Python read masked columns, so that what it printed may hold their values."""
    is_by_code: bool = False
    """Code generated its query for the segments in today's rows, so it must not be reused."""
    method: str = ""
    """The method that gave it, "why", "audit" or "forecast", which can be run again."""
    method_request: str = ""
    """The labelled lines that the method was given."""
    row_queries: tuple[str, ...] = ()
    """For each of an audit's problems, the query that lists its rows."""
    row_conditions: tuple[str, ...] = ()
    """For each of an explanation's segments, the condition that chooses its rows."""


@dataclass(frozen=True)
class Assessment:
    """The evidence on whether a model's reply is right, apart from the checks."""

    grade: Grade | None = None
    readings: tuple[Reading, ...] = ()
    """The different results, if candidates disagreed, with the most votes first."""
    logprob: float | None = None
    """The log-probability of the query as the model wrote it, if the server gave one."""
    agreement: float | None = None
    """The share of the other candidates that gave its result, if any were drawn."""
    confidence: float | None = None
    """The estimated chance that its query is right, if there is anything to judge that by."""


@dataclass(frozen=True)
class ControllerRequest:
    """What a reply asks of the controller."""

    replan: bool = False
    """The step is given up, and its planner is sent the text."""
    needs_approval: bool = False
    """Its plan waits for the user even if it has only one step."""
    allowance: Usage | None = None
    """Spending beyond the caps, which a person grants by approving the reply."""
    next_step: Step | None = None
    """In place of a conclusion: the step to take first."""
    tables: tuple[str, ...] = ()
    """Tables that later steps must be shown."""


REPLAN = ControllerRequest(replan=True)


@dataclass(frozen=True)
class Reply:
    """An agent's reply. It may begin as bare text, and executors fill in the other fields."""

    text: str
    summary: str = ""
    """What the user is shown in place of the text."""
    assumptions: tuple[str, ...] = ()
    sql: str | None = None
    """The query as written, which may name shared views."""
    standalone_sql: str | None = None
    code: str | None = None
    """The Python program, if the reply has one."""
    output: str = ""
    """What the program printed."""
    _: KW_ONLY
    result: Result | None = None
    views: tuple[View, ...] = ()
    findings: tuple[Finding, ...] = ()
    checks: tuple[Check, ...] = ()
    plan: tuple[Step, ...] = ()
    needs_input: bool = False
    """It is a question, which only the user can answer."""
    tier: Tier | None = None
    """Who wrote it. Filled in by the controller."""
    conclusion: Conclusion | None = None
    """What was found, in words. It quotes stored values."""
    exhibits: tuple["Reply", ...] = ()
    """Further results that the conclusion rests on, each with its view."""
    labels: Labels = Labels()
    provenance: Provenance = Provenance()
    assessment: Assessment = Assessment()
    request: ControllerRequest = ControllerRequest()

    def assessed(self, **changes: Any) -> "Reply":
        """Return a copy with these fields of its assessment changed."""
        return replace(self, assessment=replace(self.assessment, **changes))

    @property
    def with_exhibits(self) -> tuple["Reply", ...]:
        """Return the supporting replies, followed by this one."""
        return (*self.exhibits, self)

    @property
    def is_explanation(self) -> bool:
        """Return whether its conclusion gives evidence, and is more than one result's summary."""
        return bool(self.conclusion and self.conclusion.sections)

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "note"]

    @property
    def doubts(self) -> list[Finding]:
        """Return the notes that say that the query may not match the question's wording."""
        return [finding for finding in self.findings if finding.rule == DOUBT]

    @property
    def cautions(self) -> list[Finding]:
        """Return the findings that keep the reply from being confirmed."""
        return [finding for finding in self.findings if finding.blocks_confirmation]

    @property
    def fixable(self) -> Finding | None:
        """Return the first finding that has a corrected query, or None."""
        return next((finding for finding in self.findings if finding.fix), None)

    @property
    def score(self) -> int:
        """Return the critic's score, or 0 if there is none."""
        grade = self.assessment.grade
        if grade is None or grade.score is None:
            return 0
        return grade.score

    def has_same_code_as(self, other: "Reply") -> bool:
        """Return whether both replies have the same SQL, or else Python, or else text."""
        return (self.sql or self.code or self.text) == (other.sql or other.code or other.text)

    @property
    def shown(self) -> str:
        """Return the text that the user sees: the summary if there is one."""
        return self.summary or self.text


@dataclass(frozen=True)
class Message:
    kind: Literal["task", "feedback", "order", "objection", "reply", "failure"]
    """An order steers one step, and unlike feedback says nothing about the question."""
    sender: str
    text: str
    reply: Reply | None = None
    """For a reply that was put before the supervisor: its checked form."""
    code: str = ""
    """For an objection: its verdict's code, detail and suggestion."""
    detail: str = ""
    suggestion: Suggestion | None = None

    @property
    def headline(self) -> str:
        """Return the first paragraph of the text."""
        return self.text.split("\n\n")[0]
