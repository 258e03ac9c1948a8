"""Results, findings and failed attempts, as a model is shown them."""

from collections.abc import Iterable, Iterator

from meadow_agents.state.messages import Message, Reply
from meadow_agents.state.state import Chat, Exchange
from meadow_data import Finding, Result
from meadow_data.support.display import preview, quoted, shorten

_ATTEMPT_CHARS = 3_000


def format_findings(findings: Iterable[Finding], private: bool) -> str:
    """Findings as a model may be told them."""
    lines = []
    for finding in findings:
        lines.append(finding.private_message if private else finding.message)
        if finding.fix and not private:
            lines.append(
                f"This would give {finding.effect}: {shorten(finding.fix, _ATTEMPT_CHARS)}"
            )
    return "\n".join(lines)


def format_output(reply: Reply, private: bool, rows: int = 5, max_chars: int = 2_000) -> str:
    parts = []
    if reply.output and private:
        parts.append("(what it printed is private)")
    elif reply.output:
        parts.append(f"```text\n{shorten(reply.output, max_chars)}\n```")
    if reply.result:
        parts.append(format_rows(reply.result, private, rows, max_chars))
    return "\n".join(parts)


def format_attempts(exchange: Exchange, chat: Chat, takeover: Chat, room: float) -> str:
    """Every reply since the supervisor last spoke, each with the objection that it met."""
    messages = [chat.messages[-1], *_in_branches(exchange, chat, chat.round_start, takeover.id)]
    lines, number = [], 0
    for message in [*messages, takeover.messages[0]]:
        text = shorten(message.text, max(300, int(_ATTEMPT_CHARS * room)))
        number += message.kind == "reply"
        lead = f"## Attempt {number}\n\n" if message.kind == "reply" else f"The {message.sender}: "
        lines.append(lead + text)
    return "\n\n".join(lines)


def _in_branches(exchange: Exchange, chat: Chat, first: int, end: int) -> Iterator[Message]:
    """Only the branches off the chat's latest reply, since a step's earlier ones are dialogue."""
    for branch in exchange.chats[first:end]:
        if branch.parent == chat.id and branch.kind == "branch":
            yield from _whole(exchange, branch)


def _whole(exchange: Exchange, branch: Chat) -> Iterator[Message]:
    for place, message in enumerate(branch.messages, 1):
        yield message
        for inner in exchange.chats[branch.id :]:
            if inner.parent == branch.id and inner.after == place:
                yield from _whole(exchange, inner)


def format_rows(result: Result, private: bool, max_rows: int = 5, max_chars: int = 2_000) -> str:
    """A few rows for a prompt, saying how many there are."""
    if not result.rows:
        return "(no rows)"
    lines = [" | ".join(preview(name, 60) for name in result.columns)]
    lines += [" | ".join(map(quoted, row)) for row in result.rows[:max_rows]]
    count = f"more than {result.count}" if result.truncated else result.count
    if private:
        return f"{shorten(lines[0], max_chars)}\n(rows: {count}; their values are private)"
    note = f"(first {len(lines) - 1} of {count} rows)"
    if count == len(lines) - 1:
        note = "(the only row)" if count == 1 else f"(all {count} rows)"
    width = max_chars // len(lines)
    return "\n".join([*(shorten(line, width) for line in lines), note])
