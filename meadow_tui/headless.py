"""One question from the command line: progress on stderr, the answer on stdout."""

from meadow_agents import events
from meadow_agents.commands import Ask
from meadow_agents.progress import Notice, Progress
from meadow_data.display import preview
from meadow_tui import wording
from meadow_tui.output import deliver, say, wait_for_indexing
from meadow_tui.settings import Settings


def answer_question(settings: Settings, question: str) -> int:
    with settings.open_workspace() as workspace:
        conversation = settings.start_conversation(workspace)
        if settings.model_name:
            wait_for_indexing(workspace)
        for event in conversation.send(Ask(question.strip()), _say_notice):
            if line := _progress_line(event, question):
                say(preview(line, 200))
        answer = conversation.answer
        assert answer is not None
        return deliver(answer, workspace, settings)


def _say_notice(progress: Progress) -> None:
    if isinstance(progress, Notice):
        say(f"! {progress.text}")


def _progress_line(event: events.Event, question: str) -> str | None:
    match event:
        case events.StepOpened(label, handler, instruction) if instruction != question.strip():
            return f"● Step {label}, {handler}: {wording.instruction(instruction)}"
        case events.BranchOpened(message) | events.Instructed(message):
            return f"! {message.sender}: {message.headline}"
    return None
