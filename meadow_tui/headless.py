"""One question or problem from the command line: progress on stderr, the answer on stdout."""

import time

from meadow_agents import Answer, Conversation, events
from meadow_agents.commands import Ask, Solve
from meadow_agents.progress import Counted, Notice, Progress
from meadow_data.display import preview
from meadow_tui import wording
from meadow_tui.grid import plain_grid
from meadow_tui.output import deliver, deliver_solution, say, wait_for_indexing
from meadow_tui.settings import Settings

_SECONDS_BETWEEN_COUNTS = 2.0


def answer_question(settings: Settings, question: str) -> int:
    with settings.open_workspace() as workspace:
        conversation = settings.start_conversation(workspace)
        if settings.model_name:
            wait_for_indexing(workspace)
        return deliver(_follow(conversation, Ask(question.strip())), workspace, settings)


def solve_problem(settings: Settings, problem: str) -> int:
    conversation = settings.start_conversation(None)
    answer = _follow(conversation, Solve(problem.strip()))
    return deliver_solution(answer, conversation.workspace, settings)


def _follow(conversation: Conversation, command: Ask) -> Answer:
    next_count = 0.0

    def report(progress: Progress) -> None:
        nonlocal next_count
        if isinstance(progress, Notice):
            say(f"! {progress.text}")
        elif isinstance(progress, Counted) and time.monotonic() > next_count:
            next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            say(f"● {wording.counted(progress)}")

    for event in conversation.send(command, report):
        for line in _progress_lines(event, command.text):
            say(preview(line, 200))
    assert conversation.answer is not None
    return conversation.answer


def _progress_lines(event: events.Event, question: str) -> list[str]:
    match event:
        case events.StepOpened(label, handler, instruction) if instruction != question:
            return [f"● Step {label}, {handler}: {wording.instruction(instruction)}"]
        case events.BranchOpened(message, purpose="takeover"):
            return [f"● Sage takes over. {message.headline}"]
        case events.BranchOpened(message) | events.Instructed(message):
            return [f"! {message.sender}: {message.headline}"]
        case events.Offered(reply) if reply.needs_approval and reply.result:
            return [
                *plain_grid(reply.result),
                *([] if reply.allowance else reply.shown.split("\n")),
            ]
    return []
