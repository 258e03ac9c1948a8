"""Export a conversation as a SQL script that any client can run, or as a Markdown transcript."""

import re
from collections.abc import Iterator
from pathlib import Path

from meadow_agents.state.messages import Reply
from meadow_agents.state.state import Chat, Exchange, State
from meadow_data.checks import LOCAL_ROWS
from meadow_data.common import plural, printable
from meadow_data.sql import without_terminator
from meadow_tui.render import formats, wording
from meadow_tui.render.document import AnswerDocument
from meadow_tui.render.target import writing

ENDINGS = (".md", ".sql")
_TRANSCRIPT_ROWS = 20


def export_conversation(state: State, source: str, engine: str, path: Path, overwrite: bool) -> str:
    """Write a SQL script if the path ends in .sql, or else a transcript in Markdown.

    Return what to tell the user. `source` is the source's title.
    """
    exchanges = [
        exchange for index, exchange in enumerate(state.exchanges) if index not in state.superseded
    ]
    has_several_sources = bool(state.sources)
    if path.suffix.lower() == ".sql":
        parts = _script(exchanges, source, engine, has_several_sources)
    else:
        parts = _transcript(exchanges, source)
    with writing(path, overwrite) as draft:
        text = "\n\n".join(filter(None, parts))
        draft.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace", newline="")
    return f"Wrote {plural(len(exchanges), 'question')} to {path}."


def _steps(exchange: Exchange) -> list[tuple[Chat, Reply]]:
    """Return the steps that were approved, and the one that awaits approval."""
    chats = [exchange.chats[0], *exchange.steps_in_force()]
    shown = (chat for chat in chats if chat.phase in ("done", "offered") and not chat.plan)
    return [(chat, chat.reply) for chat in shown if chat.reply and not chat.reply.needs_input]


def _is_unanswered(exchange: Exchange) -> bool:
    if exchange.answer:
        return exchange.answer.status != "ok"
    return State((exchange,)).need != "answer"


def _title(exchange: Exchange, chat: Chat) -> str:
    task = chat.messages[0].text
    draft = " (not approved)" if chat.phase == "offered" else ""
    if task == exchange.question:
        return draft.strip()
    return f"Step {chat.label}{draft}: {wording.instruction(task)}"


def _remarks(document: AnswerDocument) -> list[str]:
    return [
        *map(wording.assumption, document.assumptions),
        *map(wording.finding, document.findings),
    ]


def _script(
    exchanges: list[Exchange], source: str, engine: str, has_several_sources: bool
) -> Iterator[str]:
    name = engine.split()[0].lower()
    dialect = "mysql" if name == "mariadb" else name
    about = f"for {engine}. Each runs by itself."
    if has_several_sources:
        about = "which are several sources. Each runs in Meadow, with the same sources open."
    yield _comment(f"Queries on {source}, {about}")
    for exchange in exchanges:
        yield _comment(
            exchange.question, "It was not answered." if _is_unanswered(exchange) else ""
        )
        for chat, reply in _steps(exchange):
            document = AnswerDocument.of_step(reply)
            heading = _comment(_title(exchange, chat), document.description, *_remarks(document))
            sql = reply.standalone_sql and without_terminator(reply.standalone_sql, dialect)
            if sql and all(finding.rule != LOCAL_ROWS.rule for finding in reply.findings):
                # The query may end in a comment.
                terminator = "\n;" if "--" in sql.split("\n")[-1] else ";"
                yield f"{heading}\n{sql}{terminator}"
            else:
                code = reply.code or sql
                left_out = _comment("This runs only in Meadow:", code) if code else ""
                yield f"{heading}\n{left_out}".strip()


def _comment(*texts: str) -> str:
    return "\n".join(f"-- {printable(line)}" for text in texts for line in text.splitlines())


def _transcript(exchanges: list[Exchange], source: str) -> Iterator[str]:
    yield f"# Questions on {_escaped(source)}"
    yield "Rows are as they were when each question was asked."
    for exchange in exchanges:
        yield f"## {_escaped(exchange.question)}"
        user = exchange.chats[0].supervisor
        yield "\n".join(
            f"- Feedback: {_escaped(message.text)}"
            for _, message in exchange.feedback
            if message.sender == user
        )
        for chat, reply in _steps(exchange):
            title = _title(exchange, chat)
            yield f"### {_escaped(title)}" if title.startswith("Step") else title
            yield from _step_paragraphs(AnswerDocument.of_step(reply))
        if _is_unanswered(exchange):
            error = (exchange.answer and exchange.answer.error) or ""
            yield f"**Not answered.** {_escaped(error)}".strip()


def _step_paragraphs(document: AnswerDocument) -> Iterator[str]:
    conclusion = document.conclusion
    if document.sentence != document.printed.strip():
        yield _escaped(document.sentence)
    if conclusion:
        for title, points in conclusion.sections.items():
            yield "\n".join([f"{title}:\n", *(f"- {_escaped(point.text)}" for point in points)])
    if document.result or document.listings or not conclusion:
        yield _escaped(document.description)
    if document.printed:
        yield _fenced("text", document.printed)
    if result := document.result:
        yield "\n".join(formats.markdown_lines(result.columns, result.rows[:_TRANSCRIPT_ROWS]))
        yield f"{wording.row_count(result, _TRANSCRIPT_ROWS).capitalize()}."
    remarks = _remarks(document)
    if author := wording.author(document.tier, document.grade):
        remarks.append(f"Given {author}.")
    yield "\n".join(f"- {_escaped(line)}" for line in remarks)
    for listing in document.listings:
        yield _fenced(listing.language, listing.code)


def _escaped(text: str) -> str:
    return formats.markdown_text(" ".join(text.split()))


def _fenced(language: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"
