"""Build a prompt from the conversation's state. What is stable comes first, for prefix caches."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from meadow_agents.llm.model import Prompt, PromptPart
from meadow_agents.memory.examples import approved_examples, worked_examples
from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.prompting.formatting import format_attempts, format_looks, format_output
from meadow_agents.prompting.resources import Resources
from meadow_agents.state.messages import STEP_REFERENCE, Message, Reply
from meadow_agents.state.state import Chat, Exchange, SharedView, State
from meadow_data.common import shorten
from meadow_data.sql import quote
from meadow_data.summaries import WHOLE_ROWS

_RECENT_QUESTIONS = 4
_RECENT_VIEWS = 24
_VIEW_SQL_CHARS = 4_000
_RESULT_CHARS = 3_600
_LOOKS_CHARS = 8_000
_ON_PRIVATE_DATA = (
    "You are shown no stored value, and a probe tells you only how many rows it found. Match text "
    "without regard to case or padding, and state any guess at a spelling as an assumption."
)
_ON_EARLIER_QUESTIONS = (
    "Build on one of these only if the question refers to it or makes no sense without it. "
    "Otherwise carry none of their filters over. What the analyst said about the meaning of a word "
    "holds throughout. If you do build on one, add this line to a query's others:\n\n"
    "Question: the whole question, reworded so that it can be understood alone"
)
_ON_CHANGED_QUESTION = (
    " If that changes what is asked, rather than correcting how, add a line `Question:` with the "
    "whole new question. If it should hold for later questions too, add a line `Rule:` that states "
    "it as a rule which can be understood alone."
)


@dataclass(frozen=True)
class Briefing:
    """Writes what a model is told about the question, the work so far and the user's feedback."""

    state: State
    resources: Resources
    disclosure: Disclosure
    room: float
    """The fraction of the usual amount of history that fits in the prompt."""

    def conversation(self, messages: Sequence[Message], about: str) -> list[PromptPart]:
        """Return the messages of a prompt: one with the background, and then the dialogue.

        `messages` are those of the innermost chat. A model that takes no part in that chat (an
        onlooker, such as a critic) is shown the text `about` instead of the dialogue.
        """
        rest = [PromptPart("user", about)] if about else self._dialogue(messages)
        return [PromptPart("user", self._sections(bool(about))), *rest]

    def _dialogue(self, latest: Sequence[Message]) -> Iterator[PromptPart]:
        task_chat, *branches = self.state.open_chats[_task_chat_index(self.state) :]
        if not branches or branches[0].purpose != "takeover":
            for chat in (task_chat, *branches):
                messages = latest if chat is self.state.active else chat.messages
                yield from self._as_parts(chat, messages)
            return
        # Shown as its own words, the failed attempts would only lead Sage to defend them.
        yield from self._as_parts(task_chat, task_chat.messages[:-1])
        attempts = format_attempts(self.state.current, task_chat, branches[0], self.room)
        yield PromptPart("user", self.resources.prompts.fill("sage", attempts=attempts))
        for chat in branches:
            # The takeover's first message is already among the attempts.
            start = 1 if chat is branches[0] else 0
            yield from self._as_parts(chat, chat.messages[start:])

    def _as_parts(self, chat: Chat, messages: Sequence[Message]) -> Iterator[PromptPart]:
        for message in messages:
            match message.kind:
                case "reply":
                    # A branch is about the reply as it was repaired so far.
                    is_latest = chat.reply is not None and message is chat.messages[-1]
                    text = chat.reply.text if chat.reply and is_latest else message.text
                    yield PromptPart("assistant", text or "(nothing)")
                    if message.reply and (result := self._format_result(message.reply)):
                        yield PromptPart("user", f"That gave:\n{result}")
                case "feedback":
                    yield PromptPart("user", _feedback(chat, message))
                case "failure":
                    yield PromptPart("user", f"That failed: {message.text}")
                case "objection" | "order":
                    yield PromptPart("user", message.text)

    def _sections(self, for_onlooker: bool) -> str:
        exchange = self.state.current
        chat = self.state.task_chat
        # Feedback in this chat follows as dialogue.
        other_feedback = [
            (other_chat, message)
            for other_chat, message in exchange.feedback
            if for_onlooker or other_chat is not chat
        ]
        examples = "" if for_onlooker else self._examples()
        sections = {
            "The analyst's standing rules": "\n".join(f"- {rule}" for rule in self.resources.rules),
            "Private data": _ON_PRIVATE_DATA if self.disclosure.private else "",
            "Shared views, which you can query like tables": self._views(),
            "Earlier questions": self._earlier_questions(for_onlooker),
            "Examples": examples,
            "Question": f"{exchange.question}\n\n(Today is {date.today()}.)",
            "The analyst's feedback so far, which outweighs the plan": "\n".join(
                f"- On {_subject(exchange, other_chat)}: {message.text}"
                for other_chat, message in other_feedback
            ),
            "What looks at the data have shown": shorten(
                format_looks(exchange), int(_LOOKS_CHARS * self.room) + 1
            ),
            "Finished steps": "\n\n".join(
                f"Step {step.label} ({step.handler}): "
                f"{self._describe_reply(reply)}{self._exhibits(reply)}"
                for step, reply in exchange.finished_steps()
            ),
            f"Your task: step {chat.label}, and no more": _task(self.state),
        }
        return "\n\n".join(f"# {title}\n\n{body}" for title, body in sections.items() if body)

    def _examples(self) -> str:
        question = self.state.current.question
        resources = self.resources
        count = self._scaled(3)
        if self.state.current.is_problem:
            return worked_examples(question, resources.examples, count)
        if resources.memory is None:
            return ""
        return approved_examples(question, resources.memory, resources.workspace, count)

    def _views(self) -> str:
        if self.state.current.is_problem:
            return ""
        entries = []
        sql_chars_left = _VIEW_SQL_CHARS * self.room
        for shared in reversed(views_in_force(self.state)[-self._scaled(_RECENT_VIEWS) :]):
            view = shared.view
            workspace = self.resources.workspace
            dialect = workspace.queries.dialect_of(
                f"SELECT 1 FROM {workspace.queries.quote(view.name)}"
            )
            columns = ", ".join(quote(name, dialect) for name in view.columns)
            entry = f"{quote(view.name, dialect)}({shorten(columns, 600)})"
            if len(workspace.sources) > 1 or dialect != workspace.dialect:
                entry += f" [a query that reads only this is in the dialect {dialect}]"
            if view.description:
                entry += f": {shorten(view.description, 240)}"
            has_sql_to_show = shared.origin.sql and not (
                view.local or shared.origin.provenance.is_by_code
            )
            if has_sql_to_show and len(view.sql) <= sql_chars_left:
                entry += f"\n```sql\n{view.sql}\n```"
                sql_chars_left -= len(view.sql)
            entries.append(entry)
        return "\n\n".join(reversed(entries))

    def _earlier_questions(self, for_onlooker: bool) -> str:
        if self.state.current.is_problem:
            return ""
        superseded = self.state.superseded
        recent = self._scaled(_RECENT_QUESTIONS)
        earlier = [
            exchange
            for index, exchange in enumerate(self.state.exchanges[:-1])
            if index not in superseded and not exchange.is_problem
        ]
        entries = []
        for age, exchange in enumerate(reversed(earlier), 1):
            # What the user corrected is worth more than what they asked, and is kept longer.
            if age > recent * (5 if exchange.feedback else 1):
                continue
            lines = [f"Asked: {shorten(exchange.question, 1_000)}"]
            lines += [
                f"Feedback: {shorten(message.text, 1_000)}" for _, message in exchange.feedback
            ]
            output = exchange.chats[0].output
            if age <= recent:
                if output:
                    lines.append(f"Answer: {self._describe_reply(output, with_rows=age == 1)}")
                else:
                    lines.append("No answer.")
            entries.append("\n".join(lines))
        intro = "The question may build on these." if for_onlooker else _ON_EARLIER_QUESTIONS
        return "\n\n".join([intro, *reversed(entries)]) if entries else ""

    def _describe_reply(self, reply: Reply, with_rows: bool = True) -> str:
        has_view = reply.result and reply.views
        if not has_view and not reply.output:
            conclusion = ""
            if reply.conclusion and not self.disclosure.private:
                conclusion = reply.conclusion.text
            return shorten(conclusion or reply.shown, 2_000)
        lines = [f"the view {reply.views[0].name}" if has_view else "Python, which printed"]
        lines += [f"Assumed: {assumption}" for assumption in reply.assumptions]
        if with_rows or not has_view:
            lines.append(self._format_result(reply))
        return "\n".join(lines)

    def _format_result(self, reply: Reply) -> str:
        with_rows = reply if self.disclosure.private else self.resources.with_all_rows(reply)
        max_chars = max(400, int(_RESULT_CHARS * self.room))
        return format_output(with_rows, self.disclosure, self._scaled(WHOLE_ROWS), max_chars)

    def _exhibits(self, reply: Reply) -> str:
        if self.disclosure.private:
            return ""
        if not (reply.is_explanation and reply.conclusion and reply.result):
            return ""
        views = (
            f"\n\nThe view {exhibit.views[0].name}:\n{self._format_result(exhibit)}"
            for exhibit in reply.exhibits
            if exhibit.views
        )
        return f"{''.join(views)}\n\nWhat code found in these:\n{reply.conclusion.text}"

    def _scaled(self, count: int) -> int:
        return math.ceil(count * self.room)


def as_prompt(system: Sequence[str], parts: Iterable[PromptPart]) -> Prompt:
    """Return a prompt of the system texts and the parts, with runs of one role merged.

    Some providers insist that roles alternate, and that the user speaks last.
    """
    merged = [
        PromptPart(role, "\n\n".join(part.content for part in run))
        for role, run in groupby(parts, key=lambda part: part.role)
    ]
    if merged[-1].role == "assistant":
        merged.append(PromptPart("user", "Follow your instructions for the reply above."))
    return (*(PromptPart("system", text) for text in system if text), *merged)


def topic(state: State) -> tuple[str, list[str]]:
    """Return text that says what the work is about, and the tables that it is known to need."""
    exchange = state.current
    chosen = [name for _, reply in exchange.finished_steps() for name in reply.request.tables]
    # A follow-up rarely names the tables that it needs.
    recent = [name for shared in views_in_force(state)[-2:] for name in shared.view.reads]
    task = exchange.question if exchange.is_investigation and state.at_last_step else task_of(state)
    texts = [exchange.question, task, *(message.text for _, message in exchange.feedback)]
    return "\n".join(dict.fromkeys(texts)), chosen + recent


def views_in_force(state: State) -> list[SharedView]:
    """Return the shared views, except those from questions that a retry has replaced."""
    superseded = state.superseded
    return [shared for shared in state.views if shared.exchange not in superseded]


def task_of(state: State) -> str:
    """Return the current step's instruction, with its references to earlier steps spelt out.

    A reference becomes the name of that step's view, or else the step's label.
    """
    chats = state.open_chats[: _task_chat_index(state) + 1]
    instruction = chats[-1].messages[0].text
    if len(chats) == 1:
        return instruction
    planner = chats[-2]
    uses = planner.plan[len(planner.steps) - 1].uses

    def with_steps_named(reference: re.Match[str]) -> str:
        if int(reference[1]) not in uses:
            return reference[0]
        step = state.current.chats[planner.steps[int(reference[1]) - 1]]
        views = step.output.views if step.output else ()
        if step.phase == "skipped":
            return f"step {step.label} (which the analyst skipped: do without it)"
        return f"the view {views[0].name}" if len(views) == 1 else f"step {step.label}"

    return STEP_REFERENCE.sub(with_steps_named, instruction)


def _task_chat_index(state: State) -> int:
    """Return the index in `open_chats` of the innermost chat that is not a branch."""
    return max(index for index, chat in enumerate(state.open_chats) if chat.kind != "branch")


def _feedback(chat: Chat, message: Message) -> str:
    lead = "The analyst says: " if message.sender == chat.supervisor else ""
    restate = _ON_CHANGED_QUESTION if lead and chat.last_sql else ""
    return f"{lead}{message.text}\n\nReply again, in full and in the same form.{restate}"


def _subject(exchange: Exchange, chat: Chat) -> str:
    if chat.label:
        return f"step {chat.label}"
    return "an earlier answer" if exchange.is_problem else "the plan"


def _task(state: State) -> str:
    """Return the task and how it fits into the plan, or "" if it is the whole question."""
    task = task_of(state)
    if task == state.current.question:
        return ""
    planners = state.open_chats[: _task_chat_index(state)]
    later = [
        STEP_REFERENCE.sub(rf"step {chat.label}{'.' if chat.label else ''}\g<1>", step.instruction)
        for chat in reversed(planners)
        for step in chat.plan[len(chat.steps) :]
    ]
    if state.current.is_investigation:
        return task if state.at_last_step else f"{task}\n\nThis is one step of an investigation."
    if not later:
        return f"{task}\n\nThis is the last step: its result is the answer to the question."
    return f"{task}\n\nLater steps will build on it:\n" + "\n".join(f"- {step}" for step in later)
