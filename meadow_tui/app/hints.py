"""What Enter means now, and what the prompt and the bottom line say about it."""

from meadow_agents.memory.relevance import sounds_lasting
from meadow_tui.app.scene import Scene

TO_KEEP = "That sounds lasting. {keep} keeps it as a rule · {metric} makes a metric of the answer"

_HINTS = {
    None: "Ask in plain words, or type SQL · @ names a table · / gives a command",
    "plan": "{next} runs the plan, or say what to change",
    "step": "{next} keeps this step, or say what to change (SQL replaces it)",
    "answer": "Ask the next question · {next} approves this answer · {feedback} corrects it",
    "question": "Type your answer, or {next} for the likeliest reading",
    "failure": "Ask something else · {feedback} gives a hint · {retry} tries again",
}
_KEYS = {
    None: ["schema", "open", "auto"],
    "plan": ["next", "retry", "sage", "end", "auto", "schema"],
    "step": ["next", "edit", "retry", "sage", "end", "auto", "schema"],
    "answer": ["next", "feedback", "edit", "chart", "export", "sage", "retry", "schema"],
    "question": ["next", "end", "schema"],
    "failure": ["edit", "retry", "sage", "feedback", "end", "schema"],
}
_IN_PANES = {
    "plan": ["edit", "back", "reword", "skip", "attempts", "sent", "sage"],
    "views": [
        *("zoom", "sort", "filter", "inspect", "copy"),
        *("lineage", "rename", "drop", "chart", "export"),
    ],
}


def gives_feedback(scene: Scene, correcting: bool) -> bool:
    """Once the last step is shown, text is a new question, so that two never merge."""
    need = scene.state.need
    if need in ("answer", "failure") and scene.state.at_last_step:
        return correcting
    return need is not None


def lasting_feedback(scene: Scene) -> str:
    """The user's last feedback on this question, if it sounds like a rule."""
    exchange = scene.state.current if scene.state.exchanges else None
    user = exchange and exchange.chats[0].supervisor
    said = [m.text for _, m in exchange.feedback if m.sender == user] if exchange else []
    return said[-1].strip() if said and sounds_lasting(said[-1]) else ""


def for_prompt(scene: Scene, correcting: bool) -> tuple[str, str]:
    """Return the prompt's title, and a hint with actions' names in braces."""
    need, chat = scene.state.need, scene.state.active
    title, hint = "Question", _HINTS[need]
    if scene.busy:
        return "Working", "{cancel} cancels"
    if need == "question":
        title = "Your answer"
    elif chat and gives_feedback(scene, correcting):
        whole = "the answer" if scene.state.current.is_problem else "the plan"
        title = f"Feedback on {f'step {chat.label}' if chat.label else whole}"
        if correcting:
            hint = "Say what to change · {cancel} goes back"
        elif chat.reply and chat.reply.needs_approval:
            hint = "{next} runs it on the rest, or say what to change"
        elif need == "failure":
            hint = "Say what to change · {retry} tries again · {end} ends the question"
    if (readings := len(scene.state.readings)) and not correcting:
        hint = f"Type 1 to {readings} for another reading · {{next}} keeps this one"
    return title, hint


def keys_to_show(scene: Scene, pane: str | None) -> list[str]:
    if scene.busy:
        return ["cancel", "sage", "auto"]
    after = ["chart", "export"] if scene.state.views and scene.state.need is None else []
    chat = scene.state.active
    if scene.state.need and chat and chat.reply and chat.reply.fixable:
        after.append("fix")
    return _IN_PANES.get(pane or "", after + _KEYS[scene.state.need])
