"""Putting together a reply whose first words were given to the model."""

import re

from meadow_agents.llm.model import ReplyShape

_FENCE = "```"
_LEADING_FENCE_LINE = re.compile(r"\A```.*\n")
_LABELLED_FENCE = re.compile(r"```[ \t]*[A-Za-z]\w*[ \t]*\r?\n|```(?i:sql|python)\b")
_WHOLE_QUERY = re.compile(r"(?i)\s*(--.*\n\s*)*(select\b|with\s+(recursive\s+)?\S+(\s+as\b|\s*\())")


def whole_reply(text: str, shape: ReplyShape, start_was_sent: bool) -> str:
    """Returns the finished reply with its start once and its fence closed, or "" if it is empty."""
    if start_was_sent:
        text = _with_start(text, shape.start)
    if _FENCE in shape.start and text.count(_FENCE) % 2:
        return f"{text.rstrip()}\n{_FENCE}"
    return text


def _with_start(text: str, start: str) -> str:
    """A server may repeat the start, go on from it, or ignore it and answer afresh."""
    rest = _after(start, text)
    if not rest.replace(_FENCE, "").strip():
        return ""
    if _opens_a_fence(rest):
        return rest.lstrip()
    if start.startswith("```sql\n") and _WHOLE_QUERY.match(rest):
        return f"```sql\n{rest.lstrip()}"
    # An answer afresh and without a fence repeats only the start's code.
    rest = _after(_LEADING_FENCE_LINE.sub("", start), rest)
    # Some providers are sent the start without its last spaces, and the reply supplies them.
    return start + rest.removeprefix(start[len(start.rstrip()) :])


def _after(opening: str, text: str) -> str:
    """Returns what follows `opening` in `text`, or all of `text` if it opens otherwise."""
    words = opening.strip()
    # "```sqlite" does not repeat "```sql" and a line break.
    ending = r"(?!\w)" if opening[-1:].isspace() else ""
    return re.sub(rf"\A\s*{re.escape(words)}{ending}", "", text) if words else text


def _opens_a_fence(text: str) -> bool:
    """In a reply that goes on from an open fence, the first fence is bare and follows code."""
    before, fence, after = text.partition(_FENCE)
    return bool(fence) and (not before.strip() or bool(_LABELLED_FENCE.match(fence + after)))
