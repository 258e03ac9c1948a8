"""What supervisors and handlers say to each other."""

import re
from dataclasses import dataclass
from typing import Literal

from meadow_data import Finding, Result, View
from meadow_data.checks import Check

STEP_REFERENCE = re.compile(r"\{\s*step[ _]?(\d{1,6})\s*\}", re.IGNORECASE)


@dataclass(frozen=True)
class Step:
    agent: str
    instruction: str
    uses: tuple[int, ...] = ()
    """Earlier steps of the same plan, counted from 1, written `{step1}` in the instruction."""
    attempt: str | None = None
    """The agent's first reply, where the planner has made it already."""


@dataclass(frozen=True)
class Reply:
    """A handler's reply. It may begin as bare text; executors fill in the rest."""

    text: str
    summary: str = ""
    """What the user is shown in place of the text."""
    assumptions: tuple[str, ...] = ()
    sql: str | None = None
    """As written: it may name shared views."""
    standalone_sql: str | None = None
    result: Result | None = None
    view_name: str = ""
    """The name that the agent would like for its result."""
    views: tuple[View, ...] = ()
    findings: tuple[Finding, ...] = ()
    checks: tuple[Check, ...] = ()
    tables: tuple[str, ...] = ()
    """Tables that later steps must be shown."""
    plan: tuple[Step, ...] = ()
    needs_input: bool = False
    """It is a question, which only the user can answer."""
    replan: bool = False
    """The step is given up, and its planner is sent the text."""

    @property
    def shown(self) -> str:
        return self.summary or self.text


@dataclass(frozen=True)
class Message:
    kind: Literal["task", "feedback", "objection", "reply", "failure"]
    sender: str
    text: str
    reply: Reply | None = None
    """For a reply that was put before the supervisor: its checked form."""

    @property
    def headline(self) -> str:
        return self.text.split("\n\n")[0]
