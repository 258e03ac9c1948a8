"""The events that make up a conversation. Most apply to the innermost open chat.

A question, each step of its plan, and each repair (a branch) has a chat of its own. In a chat, a
handler agent replies, executors check the reply, and a supervisor approves it.
"""

from dataclasses import dataclass

from meadow_agents.llm.model import Call
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Message, Reply, Step
from meadow_agents.state.state import Need, Purpose
from meadow_data import View
from meadow_data.mending import Suggestion
from meadow_data.summaries import Conclusion


@dataclass(frozen=True)
class Asked:
    """A question opens a chat with the planner."""

    question: str
    supervisor: str
    handler: str
    again: bool = False
    """Whether this retries the last question. A retry keeps the feedback and skips the cache."""
    is_problem: bool = False
    rules: tuple[str, ...] = ()


@dataclass(frozen=True)
class StepOpened:
    """The plan's next step opens a chat with its agent."""

    label: str
    handler: str
    instruction: str


@dataclass(frozen=True)
class PlanGrew:
    """An investigation adds a step before its conclusion. The concluding chat runs that step."""

    step: Step


@dataclass(frozen=True)
class Steered:
    """The user tells an investigation where to look next or, with an order, to conclude."""

    message: Message


@dataclass(frozen=True)
class BranchOpened:
    """An executor objects to a reply, and opens a chat in which to repair it."""

    objection: Message
    handler: str
    purpose: Purpose = "repair"
    """Before a takeover, the branches that are open close as failed."""
    standby: Reply | None = None
    """The reply to fall back on if the repair fails. It has run already."""


@dataclass(frozen=True)
class Replaced:
    """An executor repairs a reply itself, in a branch that opens and closes at once."""

    objection: Message
    reply: Reply


@dataclass(frozen=True)
class FellBack:
    """The repairs failed, so an earlier reply that ran goes on to the remaining executors."""

    reply: Reply
    accepted: int
    closing: Message


@dataclass(frozen=True)
class Instructed:
    """The handler must reply again, to the user's feedback or to a further objection."""

    message: Message


@dataclass(frozen=True)
class ModelCalled:
    call: Call


@dataclass(frozen=True)
class Replied:
    reply: Reply


@dataclass(frozen=True)
class Accepted:
    """One executor passes the reply on, perhaps amended."""

    executor: str
    reply: Reply


@dataclass(frozen=True)
class Attempted:
    """The reply ran but did not pass the critic. It is kept in case no better one comes."""

    reply: Reply


@dataclass(frozen=True)
class Settled:
    """The step takes a reply without further review: the best attempt, or the user's choice."""

    reply: Reply
    closing: Message | None = None
    """Why the open branches end here."""


@dataclass(frozen=True)
class Offered:
    """Every executor has accepted the reply, and it goes before the supervisor."""

    reply: Reply


@dataclass(frozen=True)
class Worded:
    """The answer that is on offer gets a model's sentences, and perhaps its chart."""

    conclusion: Conclusion
    chart_spec: str = ""


@dataclass(frozen=True)
class Charted:
    """The user chooses how a view is drawn."""

    view: str
    chart_spec: str


@dataclass(frozen=True)
class Approved:
    by: str
    in_person: bool = False
    """False if it was approved by auto-advance, by a `UserAgent` or by asking the next question."""


@dataclass(frozen=True)
class Remembered:
    """An approved answer went into memory, or `note` says why not."""

    note: str


@dataclass(frozen=True)
class ChatClosed:
    """A step or branch is done, and its reply goes to the chat that opened it."""


@dataclass(frozen=True)
class HandedBack:
    """A step returns to its planner, which has to plan again."""


@dataclass(frozen=True)
class Stalled:
    """The work failed or was cancelled. Branches close; the step waits for the user."""

    error: str
    needs_setup: bool = False
    gave_up: bool = False
    """The replies themselves were at fault, so repeating them from the cache cannot help."""
    is_transient: bool = False
    """The provider or the source failed, so later the same work may succeed."""
    suggestion: Suggestion | None = None
    """A query that may be what the failed one meant."""


@dataclass(frozen=True)
class Retried:
    """The latest attempt is made again."""

    past_cache: bool = True


@dataclass(frozen=True)
class Edited:
    """The user's own code takes the place of the step's reply."""

    message: Message
    reply: Reply


@dataclass(frozen=True)
class Reworded:
    """The step starts over, with the message as its instruction."""

    message: Message


@dataclass(frozen=True)
class Skipped:
    """The step closes with no output."""


@dataclass(frozen=True)
class SageCalled:
    """The user hands the step to Sage, the larger model."""

    message: Message


@dataclass(frozen=True)
class WentBack:
    """A chat of the latest question is reopened, and the steps after it are stale."""

    chat: int


@dataclass(frozen=True)
class ViewsChanged:
    """Pairs of a view's old name and its new definition, which is None if it is dropped."""

    changes: tuple[tuple[str, View | None], ...]


@dataclass(frozen=True)
class SourcesChanged:
    """A source was opened, closed or read differently. Some views had to be rewritten for that."""

    sources: tuple[tuple[str, ...], ...]
    """All open sources, without passwords, in the batches in which they were opened."""
    changes: tuple[tuple[str, View], ...] = ()


@dataclass(frozen=True)
class InputNeeded:
    """The work pauses until the user decides something."""

    about: Need


@dataclass(frozen=True)
class Finished:
    answer: Answer


Event = (
    Asked
    | StepOpened
    | PlanGrew
    | Steered
    | BranchOpened
    | Replaced
    | FellBack
    | Instructed
    | ModelCalled
    | Replied
    | Accepted
    | Attempted
    | Settled
    | Offered
    | Worded
    | Charted
    | Approved
    | Remembered
    | ChatClosed
    | HandedBack
    | Stalled
    | Retried
    | Edited
    | Reworded
    | Skipped
    | SageCalled
    | WentBack
    | ViewsChanged
    | SourcesChanged
    | InputNeeded
    | Finished
)
