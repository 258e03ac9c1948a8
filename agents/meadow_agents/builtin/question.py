"""The question that a step's query is held against."""

from meadow_agents.engine.turn import Turn
from meadow_data.question.asked import Question
from meadow_data.question.follow_ups import leans_on_context


def question_of(turn: Turn) -> Question | None:
    """Return None once the analyst has given feedback, which may have changed any of it."""
    state = turn.state
    if state.current.feedback or state.task_chat.messages[-1].kind == "order":
        return None
    is_step = any(len(chat.plan) > 1 for chat in state.open_chats)
    follows = len(state.exchanges) > 1 and (
        leans_on_context(turn.question) or not turn.outline().knows_subject
    )
    earlier = (message.text for past in state.exchanges for _, message in past.feedback)
    background = " ".join([*turn.resources.rules, *earlier])
    return Question.of(turn.task if is_step else turn.question, background, is_step or follows)
