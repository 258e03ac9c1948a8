"""Turn advice that names a command-line option into advice for someone who is in the app."""

import re

_SET_BY_NOTES = re.compile(
    r"--(line-kind|total-row|header-row|table-at|fill-down|date-order|decimal|column-type)\b"
)
_SET_BY_SETUP = re.compile(r"--(model|api-key|api-base)(?![\w-])")
_A_LIMIT = re.compile(r"\b([Rr])aise (?=--(\w+-timeout|max-\w+)\b)")
_SET_AT_THE_START = re.compile(r"--(encoding|delimiter|quotes|footer-rows)\b")
# A note may give its advice after a colon, as in "It was read day first: pass --date-order mdy".
_ADVICE_AFTER_A_COLON = re.compile(r": pass (?=--)")

_NOTES = "Type /notes to change that."
_SETUP = "Type /setup to choose a model, or to give its key or address."
_AT_THE_START = "Give that option when you start Meadow."


def for_the_app(message: str, names_notes: bool = True) -> str:
    """Return one of Meadow's messages with the app's own way out, in place of an option.

    Without `names_notes`, the advice on how a file is read is only left out.
    """
    if "--" not in message:
        return message
    kept = []
    advice = []
    for sentence in re.split(r"(?<=\.) ", _ADVICE_AFTER_A_COLON.sub(". ", message)):
        if _SET_BY_NOTES.search(sentence):
            advice.append(_NOTES if names_notes else "")
        elif _SET_BY_SETUP.search(sentence):
            advice.append(_SETUP)
        else:
            kept.append(_A_LIMIT.sub(_start_again, sentence))
            advice.append(_AT_THE_START if _SET_AT_THE_START.search(sentence) else "")
    # A message of one sentence has its cause and its advice together.
    return " ".join(filter(None, [*kept, *dict.fromkeys(advice)])) if kept else message


def _start_again(match: re.Match[str]) -> str:
    return f"{'Start' if match[1] == 'R' else 'start'} Meadow with a higher "
