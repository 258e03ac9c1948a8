"""Format results, findings and failed attempts as text for a prompt."""

from collections.abc import Iterable, Iterator, Sequence

from meadow_agents.prompting.disclosure import Disclosure
from meadow_agents.state.messages import PROBE_OUTPUT, Message, Reply
from meadow_agents.state.state import Chat, Exchange
from meadow_data import Finding, Result, Workspace
from meadow_data.common import preview, quoted, shorten, unmarked
from meadow_data.knowledge import masked_kind
from meadow_data.sql import Row
from meadow_data.summaries import Digest, digest

PRINTED_IS_MASKED = "(what it printed is not shown, since it read masked columns: select fewer)"

_ATTEMPT_CHARS = 3_000
_CELL_CHARS = 200
_MOST_FAULTS = 4
_FEWEST_ROWS = 5


def format_findings(findings: Iterable[Finding], disclosure: Disclosure) -> str:
    """Return each finding's message and fix, without what the model may not see."""
    lines = []
    for finding in map(disclosure.finding, findings):
        lines.append(finding.message)
        if finding.fix:
            lines.append(
                f"This would give {finding.effect}: {shorten(finding.fix, _ATTEMPT_CHARS)}"
            )
    return "\n".join(lines)


def format_output(reply: Reply, disclosure: Disclosure, rows: int, max_chars: int) -> str:
    """Return what the reply printed and the rows that it gave, as far as a model may see them."""
    parts = []
    if reply.output and disclosure.private:
        parts.append("(what it printed is private)")
    elif reply.output and disclosure.masks and reply.provenance.read_masked:
        parts.append(PRINTED_IS_MASKED)
    elif reply.output:
        parts.append(f"```text\n{shorten(reply.output, max_chars)}\n```")
    if reply.result:
        sql = reply.standalone_sql or reply.sql or next((view.sql for view in reply.views), None)
        parts.append(format_rows(reply.result, sql, disclosure, rows, max_chars))
    return "\n".join(parts)


def format_attempts(exchange: Exchange, chat: Chat, takeover: Chat, room: float) -> str:
    """Return every reply since the supervisor last spoke, with the objection to each.

    `room` scales the length at which each message is cut.
    """
    messages = [chat.messages[-1], *_in_branches(exchange, chat, chat.round_start, takeover.id)]
    lines = []
    number = 0
    for message in [*messages, takeover.messages[0]]:
        text = shorten(message.text, max(300, int(_ATTEMPT_CHARS * room)))
        if message.kind == "reply":
            number += 1
            lines.append(f"## Attempt {number}\n\n{text}")
        else:
            lines.append(f"The {message.sender}: {text}")
    return "\n\n".join(lines)


def _in_branches(exchange: Exchange, chat: Chat, first: int, end: int) -> Iterator[Message]:
    """Yield the messages of the chat's branches whose ids are from `first` up to `end`.

    These are the branches off its latest reply. A step's earlier replies are shown as dialogue.
    """
    for branch in exchange.chats[first:end]:
        if branch.parent == chat.id and branch.kind == "branch":
            yield from _with_inner_branches(exchange, branch)


def _with_inner_branches(exchange: Exchange, branch: Chat) -> Iterator[Message]:
    for position, message in enumerate(branch.messages, 1):
        yield message
        for inner in exchange.chats[branch.id :]:
            if inner.parent == branch.id and inner.after == position:
                yield from _with_inner_branches(exchange, inner)


def format_looks(exchange: Exchange) -> str:
    """Return the output of the probe queries in this question's finished chats."""
    branches = (chat for chat in exchange.chats if chat.id not in exchange.stack)
    messages = (message for chat in branches for message in chat.messages)
    return "\n\n".join(message.detail for message in messages if message.code == PROBE_OUTPUT)


def format_rows(
    result: Result,
    sql: str | None,
    disclosure: Disclosure,
    max_rows: int,
    max_chars: int,
    with_sums: bool = True,
) -> str:
    """Return a result as a text table, with a caption that counts and sums its rows.

    A small result is shown whole. Of a large one, the first and last rows and the extremes are
    shown. In private mode there are only the column names and the number of rows.
    """
    if not result.rows:
        return "(no rows)"
    heading = " | ".join(preview(name, 60) for name in result.columns)
    count = f"more than {result.count}" if result.truncated else result.count
    if disclosure.private:
        return f"{shorten(heading, max_chars)}\n(rows: {count}; their values are private)"
    masker = disclosure.workspace.knowledge.masker
    labels = masker.labels(sql, result) if disclosure.masks else []
    while True:
        shown = digest(result, max_rows)
        rows = [result.rows[row] for row in shown.rows]
        if labels:
            rows = [masker.row(row, labels) for row in rows]
        lines = [heading, *map(_line, rows)]
        if sum(map(len, lines)) <= max_chars or len(shown.rows) <= _FEWEST_ROWS:
            break
        max_rows = max(_FEWEST_ROWS, len(shown.rows) * 2 // 3)
    width = max_chars if sum(map(len, lines)) <= max_chars else max_chars // len(lines)
    text = "\n".join(shorten(line, width) for line in lines)
    masked = {index for index, label in enumerate(labels) if masked_kind([label])}
    totals = {
        index: total for index, total in shown.totals.items() if with_sums and index not in masked
    }
    caption = _rows_caption(result, shown._replace(totals=totals), count)
    fractions = [name for at, name in enumerate(result.columns) if result.unit(at).scale == 100]
    if fractions:
        caption += f"\n(fractions, in which 0.25 is 25%: {', '.join(fractions)})"
    if "…" in text:
        caption += f"\n(… marks a cut: of a cell at {_CELL_CHARS} characters, of a line at {width})"
    return f"{text}\n{caption}"


def _line(row: Row) -> str:
    return " | ".join(quoted(cell, _CELL_CHARS) for cell in row)


def _rows_caption(result: Result, shown: Digest, count: int | str) -> str:
    scope = "" if count == len(result.rows) else f" of the first {len(result.rows)}"
    if count == len(shown.rows):
        rows = "the only row" if count == 1 else f"all {count} rows"
    elif len(shown.rows) < len(result.rows):
        rows = f"{len(shown.rows)} of {count} rows: the two ends and each column's extremes{scope}"
    else:
        rows = f"first {len(shown.rows)} of {count} rows"
    sums = ", ".join(
        f"{preview(result.columns[index], 60)} {total:.12g}"
        for index, total in shown.totals.items()
    )
    if not sums:
        return f"({rows})"
    return f"({rows}; sums{scope or ' of all rows'}: {sums})"


def known_faults(workspace: Workspace, tables: Sequence[str]) -> str:
    """Return the gravest problems of these tables that the notes on their columns do not tell."""
    problems = workspace.methods.grave_problems(tables) if workspace.knowledge.shows_profile else []
    untold = [
        one for one in problems if one.kind not in ("placeholder", "spelling", "missing", "stray")
    ]
    lines = [
        f"- {one.table}: {unmarked(one.message, private=True)}" for one in untold[:_MOST_FAULTS]
    ]
    lead = "\n\nFaults in the data. Allow for any that bears on the question, or say so:\n"
    return lead + "\n".join(lines) if lines else ""
