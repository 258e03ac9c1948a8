"""The last step of an investigation: it reads the results, and takes one more step or concludes."""

from collections.abc import Sequence
from dataclasses import replace

from meadow_agents.builtin.style import style_of
from meadow_agents.builtin.tracing import result_sources, review_sources
from meadow_agents.engine.base import Agent, Executor, Verdict
from meadow_agents.engine.turn import Turn
from meadow_agents.llm.errors import CapReached, ModelError
from meadow_agents.prompting.parsing.conclusion import read_conclusion
from meadow_agents.prompting.parsing.plan import read_step
from meadow_agents.prompting.parsing.text import ReplyError
from meadow_agents.state.messages import ControllerRequest, Provenance, Reply, Step
from meadow_data import MeadowError
from meadow_data.common import plural
from meadow_data.summaries import Conclusion, Evidence, Prose

MOST_STEPS = 8
CONCLUDING = Step("conclude", "Choose the next step from the results, or conclude.", decides=True)

# A step and its repair, then a conclusion and its second draft.
_CALLS_FOR_A_STEP = 4
_MOST_UNREAD_REPLIES = 2


class ReadDecision(Executor):
    """Parses a reply as either the next step or a conclusion, whose claims it then checks.

    If the replies stay unreadable, it builds a conclusion from the steps without a model.
    """

    name = "conclusion reader"
    max_retries = _MOST_UNREAD_REPLIES + 1

    def __init__(self, agents: Sequence[Agent]) -> None:
        self._names = [agent.name for agent in agents if agent.description]

    def review(self, reply: Reply, turn: Turn) -> Verdict:
        if reply.conclusion:
            return Verdict.accept()
        try:
            if step := read_step(reply.text, "next(?: step)?", self._names):
                if not _steps_left(turn):
                    raise ReplyError("No more steps can be taken. Conclude now.")
                request = ControllerRequest(next_step=replace(step, was_added=True))
                return Verdict.accept(replace(reply, request=request))
            return review_sources(
                _conclusion_reply(reply.text, _traced_conclusion(reply.text, turn)), turn
            )
        except ReplyError as error:
            if sum(message.kind == "objection" for message in turn.messages) < _MOST_UNREAD_REPLIES:
                return Verdict.retry(str(error), "Reply again, in one of the forms.")
            return Verdict.accept(
                _conclude_without_model(turn, "the model's own conclusion could not be read")
            )


class Concluder(Agent):
    name = CONCLUDING.agent

    def __init__(self, helpers: Sequence[Agent]) -> None:
        self._helpers = helpers
        self.executors = (ReadDecision(helpers),)

    def generate_reply(self, turn: Turn) -> Reply | str:
        """Ask the model for the next step or a conclusion.

        If no suitable model can be asked, build the conclusion from the steps' own summaries.
        """
        if turn.private:
            return _conclude_without_model(
                turn, "the data is private, so no model could read the results"
            )
        if not (style_of(turn, "planner").chooses_steps or turn.state.taken_over):
            return _conclude_without_model(turn, "a small model does not choose further steps")
        try:
            return turn.ask_model(self._instructions(turn), role="planner")
        except CapReached:
            return _conclude_without_model(turn, "the question reached its limit of calls or cost")
        except ModelError:
            if turn.in_branch or not turn.state.current.was_told_to_conclude:
                raise
            return _conclude_without_model(turn, "the model could not be reached")

    def _instructions(self, turn: Turn) -> str:
        exchange = turn.state.current
        left = _steps_left(turn)
        next_step = ""
        if left:
            helpers = [helper for helper in self._helpers if helper.description]
            engine = turn.workspace.catalog.engine_to_write_for
            next_step = turn.prompt(
                "next_step",
                steps=plural(left, "more step"),
                agents="\n".join(f"- {helper.name}: {helper.description}" for helper in helpers),
                query_guide=turn.prompt("query_guide", engine=engine),
            )
        notes = [
            f"Step {step.label} gave nothing, and is not to be tried again: {step.messages[0].text}"
            for step in exchange.steps_in_force()
            if step.phase == "skipped"
        ]
        notes += [f"The analyst says: {message.text}" for _, message in exchange.directions]
        form = turn.prompt("conclusion", next_step=next_step or "No more steps can be taken.")
        return "\n\n".join([form, *notes])


def _steps_left(turn: Turn) -> int:
    """Return how many more steps may be taken. Feedback allows one even beyond the limit."""
    exchange = turn.state.current
    chat = turn.state.task_chat
    left = 0 if exchange.was_told_to_conclude else MOST_STEPS + 1 - len(exchange.chats[0].plan)
    was_asked = any(message.kind == "feedback" for message in chat.messages)
    calls_needed = _CALLS_FOR_A_STEP if chat.reply is None else _CALLS_FOR_A_STEP - 1
    if turn.meter.left.calls < calls_needed:
        return 0
    return max(left, 1 if was_asked else 0)


def _traced_conclusion(text: str, turn: Turn) -> Conclusion:
    """Parse a conclusion, and mark the claims that no result supports."""
    steps = [reply for _, reply in turn.state.current.finished_steps()]
    views = [
        view.name for step in steps for exhibit in step.with_exhibits for view in exhibit.views
    ]
    written = read_conclusion(text, views)
    trace = result_sources(turn).trace
    explained = (
        step.conclusion for step in steps if step.provenance.is_by_code and step.conclusion
    )
    return replace(
        next(explained, Conclusion(Prose(""))),  # What code worked out stays, such as the causes.
        answer=trace(written.answer),
        evidence=tuple(Evidence(trace(claim, view), view) for view, claim in written.evidence),
        ruled_out=tuple(map(trace, written.ruled_out)),
        cannot_tell=tuple(map(trace, written.cannot_tell)),
    )


def _conclude_without_model(turn: Turn, reason: str) -> Reply:
    """Build a conclusion from the steps' own conclusions, putting an explanation first."""
    steps = [reply for _, reply in turn.state.current.finished_steps() if reply.conclusion]
    steps.sort(key=lambda step: not step.is_explanation)
    if not steps or not (first := steps[0].conclusion):
        raise MeadowError(f"No step gave a result, and no other was taken: {reason}.")
    others = (
        Evidence(step.conclusion.answer, step.views[0].name if step.views else "")
        for step in (steps[1:] if steps[0].is_explanation else steps)
        if step.conclusion
    )
    ending = Prose(f"What further steps would show. None was taken, since {reason}.")
    combined = replace(
        first, evidence=(*first.evidence, *others), cannot_tell=(*first.cannot_tell, ending)
    )
    return _conclusion_reply("Concluded from the steps above.", combined)


def _conclusion_reply(text: str, conclusion: Conclusion) -> Reply:
    return Reply(text, conclusion=conclusion, provenance=Provenance(reads=tuple(conclusion.views)))
