"""Decide whether typed text is a question or feedback, and which hints and keys to show."""

from meadow_agents.builtin.learning import is_remembered
from meadow_agents.memory.lasting import sounds_like_a_rule
from meadow_tui.app.scene import Scene, suggested_sql

TO_KEEP = (
    "That sounds like a rule. {keep} keeps it as a rule · {metric} makes a metric of the answer"
)

_HINTS_BY_NEED = {
    None: "Ask in plain words, or type SQL · @ names a table · / gives a command",
    "plan": "{next} runs the plan, or say what to change",
    "step": "{next} keeps this step, or say what to change (SQL replaces it)",
    "answer": "Ask the next question · {feedback} corrects this answer",
    "question": "Type your answer, or {next} for the likeliest reading",
    "failure": "Ask something else · {feedback} gives a hint · {retry} tries again",
}
_INVESTIGATING = "{next} goes on · /steer says where to look · /enough concludes"
_NEXT_KEY_LABELS = {"plan": "Run the plan", "question": "Take the likeliest"}
_KEYS_BY_NEED = {
    None: ["schema", "open", "auto"],
    "plan": ["next", "retry", "sage", "end", "auto", "schema"],
    "step": ["next", "sql", "edit", "retry", "sage", "end", "auto", "schema"],
    "answer": ["next", "feedback", "sql", "edit", "chart", "export", "sage", "retry", "schema"],
    "question": ["next", "end", "schema"],
    "failure": ["edit", "retry", "sage", "feedback", "end", "schema"],
}
_KEYS_BY_PANE = {
    "chat": ["sql", "zoom", "grow", "shrink", "report"],
    "plan": ["edit", "back", "reword", "skip", "attempts", "sent", "sage"],
    "views": [
        *("zoom", "sort", "filter", "rows", "inspect", "copy"),
        *("chart", "pivot", "export", "lineage", "rename", "drop", "grow"),
    ],
}


def gives_feedback(scene: Scene, correcting: bool) -> bool:
    """Return whether typed text is feedback on the waiting step, and not a new question.

    After the last step, text is a new question unless the user pressed the feedback key
    (`correcting`). This keeps two questions from merging.
    """
    need = scene.state.need
    if need in ("answer", "failure") and scene.state.at_last_step:
        return correcting
    return need is not None


def lasting_feedback(scene: Scene) -> str:
    """Return the feedback as the model has put it as a rule, or as typed if it is like one."""
    if not scene.state.exchanges:
        return ""
    exchange = scene.state.current
    user = exchange.chats[0].supervisor
    feedback = [message.text for _, message in exchange.feedback if message.sender == user]
    replies = (chat.reply for chat in reversed(exchange.chats) if chat.reply)
    if feedback and (rule := next((one.labels.rule for one in replies if one.labels.rule), "")):
        return rule
    if feedback and sounds_like_a_rule(feedback[-1]):
        return feedback[-1].strip()
    return ""


def for_prompt(scene: Scene, correcting: bool) -> tuple[str, str]:
    """Return the prompt's title, and a hint with actions' names in braces."""
    need = scene.state.need
    chat = scene.state.active
    title = "Question"
    hint = _HINTS_BY_NEED[need]
    if scene.busy:
        ending = " · enough concludes" if scene.is_investigating else ""
        return "Next question", "It is asked when this one is done · {cancel} cancels" + ending
    if need == "question":
        title = "Your answer"
    elif chat and gives_feedback(scene, correcting):
        if need == "answer":
            title = "Feedback on the answer"
        elif chat.label:
            title = f"Feedback on step {chat.label}"
        elif scene.state.current.is_problem:
            title = "Feedback on the answer"
        else:
            title = "Feedback on the plan"
        if correcting:
            hint = "Say what to change · {cancel} goes back"
        elif chat.reply and chat.reply.request.needs_approval:
            hint = "{next} runs it on the rest, or say what to change"
        elif need == "step" and scene.is_investigating:
            hint = _INVESTIGATING
        elif need == "failure":
            hint = "Say what to change · {retry} tries again · {end} ends the question"
    readings = len(scene.state.readings)
    if readings and not correcting:
        hint = f"Type 1 to {readings} for another reading · {{next}} keeps this one"
    return title, hint


def labels(scene: Scene, has_memory: bool) -> dict[str, str]:
    """Return labels by action name that override the usual ones, to say what "next" does now."""
    need = scene.state.need
    chat = scene.state.active
    if need == "answer" and has_memory and chat and chat.reply:
        will_remember = is_remembered(chat, chat.reply) and not scene.state.current.is_problem
        return {"next": "Approve & remember"} if will_remember else {}
    return {"next": _NEXT_KEY_LABELS[need]} if need in _NEXT_KEY_LABELS else {}


def keys_to_show(scene: Scene, pane: str | None) -> list[str]:
    """Return the names of the actions to list in the bottom line, the most useful first."""
    if scene.busy:
        return ["cancel", "sage", "auto"]
    extra: list[str] = []
    if scene.answer and not scene.state.need:
        extra = ["sql", "chart", "export", "report"]
    chat = scene.state.active
    if scene.state.need and chat and suggested_sql(chat):
        extra.append("fix")
    return _KEYS_BY_PANE.get(pane or "", extra + _KEYS_BY_NEED[scene.state.need])
