"""Answer one question without the app: progress on stderr, and the answer on stdout."""

import time
from dataclasses import replace

from meadow_agents import Answer, Conversation, events
from meadow_agents.engine.commands import Ask, Command, Order, Say, parse_command
from meadow_agents.engine.steering import require_possible
from meadow_agents.llm.embedded import start_early
from meadow_agents.llm.progress import Counted, Notice, Progress
from meadow_agents.llm.provider import preload
from meadow_agents.state.outcome import with_fresh_rows
from meadow_agents.state.state import State
from meadow_data import MeadowError
from meadow_data.common import preview
from meadow_data.sources import is_server
from meadow_tui.cli.headless.files import Output
from meadow_tui.cli.headless.output import (
    print_answer,
    print_solution,
    print_source_notes,
    wait_for_indexing,
)
from meadow_tui.console import say
from meadow_tui.render import wording
from meadow_tui.render.grid import plain_grid
from meadow_tui.session import Session
from meadow_tui.setup.download import download, missing_weights
from meadow_tui.setup.settings import Settings
from meadow_tui.tour import FEEDBACK, LABEL, QUESTION

_SECONDS_BETWEEN_COUNTS = 2.0


def answer_question(settings: Settings, question: str | None) -> int:
    """Answer the question, print the answer, and return the exit status.

    With no question, a resumed conversation's last one is finished or shown again.
    """
    if question:
        require_possible(Ask(question), State())  # Before any wait for the source.
    if question and settings.has_model and (model := settings.models.get("swift")):
        start_early(model.name)
    with Session(settings) as session:
        conversation = session.conversation
        workspace = session.workspace
        output = Output.asked_for(settings, workspace)
        for weights in missing_weights(settings):
            download(weights)
        print_source_notes(workspace, settings)
        already_printed = (
            [] if settings.quiet else [remark.text for remark in workspace.schema.remarks]
        )
        for remark in session.remarks:
            if remark not in already_printed:
                say(f"! {remark}")
        if settings.has_model and any(map(is_server, workspace.sources)):
            preload()  # While the server is being waited for.
        if settings.has_model and workspace.source:
            wait_for_indexing(workspace)
        if question:
            is_reply = conversation.state.need == "question"
            command: Command = Say(question.strip()) if is_reply else Ask(question.strip())
            answer = _run_with_progress(conversation, command)
        elif not conversation.state.exchanges:
            raise MeadowError("That conversation has no question. Give one after --instruction.")
        else:
            was_answered = conversation.answer is not None and conversation.answer.status == "ok"
            answer = _run_with_progress(conversation, Order.RESUME)
            if was_answered or answer.sql:
                answer = with_fresh_rows(answer, workspace, settings.max_rows)
        if answer.status == "needs_input" and session.log.is_saved:
            say(f"Go on with: meadow --resume {session.log.id}")
        print_result = print_solution if conversation.state.current.is_problem else print_answer
        if output:
            output = replace(output, title=answer.title)
        return print_result(answer, workspace, settings, output=output)


def play_tour(settings: Settings) -> int:
    """Play the scripted tour without the app, and return the exit status."""
    say(LABEL)
    with Session(settings) as session:
        for text in (QUESTION, "<next>", FEEDBACK, "<next>"):
            say(f"› {text}")
            answer = _run_with_progress(session.conversation, parse_command(text))
        status = print_answer(answer, session.workspace, settings)
    say(LABEL)
    return status


def _run_with_progress(conversation: Conversation, command: Command) -> Answer:
    """Send a command, print its progress to stderr, and return the answer."""
    next_report_time = 0.0

    def report(progress: Progress) -> None:
        nonlocal next_report_time
        if isinstance(progress, Notice):
            say(f"! {progress.text}")
        elif isinstance(progress, Counted) and time.monotonic() > next_report_time:
            next_report_time = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            say(f"● {wording.counted(progress)}")

    for event in conversation.send(command, report):
        for line in _progress_lines(event, conversation.state.current.question):
            say(preview(line, 200))
    assert conversation.answer is not None
    return conversation.answer


def _progress_lines(event: events.Event, question: str) -> list[str]:
    match event:
        case events.PlanGrew(step):
            return [f"● Next, {step.agent}: {step.instruction}"]
        case events.StepOpened(label, handler, instruction) if instruction != question:
            return [f"● Step {label}, {handler}: {wording.instruction(instruction)}"]
        case events.BranchOpened(message, purpose="takeover"):
            return [f"● The larger model takes over. {_first_line(message.headline)}"]
        case events.BranchOpened(message) | events.Instructed(message) if message.sender != "you":
            return [f"! {_first_line(message.headline)}"]
        case events.Replaced(message):
            return [f"✓ {_first_line(message.headline)}"]
        case events.Offered(reply) if len(reply.plan) > 1:
            return wording.instruction(reply.shown).split("\n")
        case events.Offered(reply) if reply.request.needs_approval and reply.result:
            lines = list(plain_grid(reply.result))
            if not reply.request.allowance:
                lines += reply.shown.split("\n")
            return lines
    return []


def _first_line(text: str) -> str:
    return text.partition("\n")[0]
