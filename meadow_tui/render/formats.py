"""Write rows as CSV, JSON Lines and Markdown, and an answer as JSON."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from decimal import Decimal
from json.encoder import encode_basestring, encode_basestring_ascii
from operator import add
from typing import Any

from meadow_agents.llm.model import usage_json
from meadow_agents.state.answer import Answer
from meadow_agents.state.messages import Reading
from meadow_data.common import as_text, is_number, printable
from meadow_data.sql import distinct_names

Rows = Iterable[Sequence[Any]]

_NEEDS_CSV_QUOTES = re.compile(r'[",\r\n]').search
_MARKDOWN_MARKS = re.compile(r"[\\|`*<\[]|(?<!\w)_")


def csv_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    yield ",".join(map(_csv_field, columns))
    for row in rows:
        # Readers skip a blank line, which would lose a row that is one NULL.
        yield ",".join(map(_csv_field, row)) or '""'


def _csv_field(value: Any) -> str:
    """Return one CSV field.

    NULL is written as nothing and the empty string as "", which Python 3.11's csv cannot do.
    """
    if value is None:
        return ""
    kind = type(value)
    if kind is int or kind is float:
        return str(value)
    text = value if kind is str else as_text(value)
    if not text or _NEEDS_CSV_QUOTES(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def jsonl_lines(columns: Sequence[str], rows: Rows) -> Iterator[str]:
    """Yield each row as a JSON object. Repeated column names are made distinct."""
    keys = [f"{strict_json(name)}: " for name in distinct_names(columns)]
    for row in rows:
        yield f"{{{', '.join(map(add, keys, map(strict_json, row)))}}}"


def answer_json(answer: Answer, source_notes: Sequence[str]) -> str:
    return strict_json(
        {
            "status": answer.status,
            "error": answer.error,
            "sql": answer.sql,
            "columns": answer.columns,
            "rows": answer.rows,
            "truncated": answer.truncated,
            "confirmed": answer.confirmed,
            "confidence": answer.confidence,
            "fully_checked": answer.fully_checked,
            "title": answer.title or None,
            "answer": answer.text,
            "summary": answer.summary,
            "causes": [vars(cause) for cause in answer.causes],
            "p_value": answer.conclusion.p_value if answer.conclusion else None,
            "interval": answer.conclusion.interval if answer.conclusion else None,
            "problems": [*map(vars, answer.conclusion.problems if answer.conclusion else ())],
            "conclusion": _conclusion(answer),
            "assumptions": answer.assumptions,
            "findings": [
                {
                    "rule": finding.rule,
                    "severity": finding.severity,
                    "message": finding.message,
                    "fix": finding.fix or None,
                    "effect": finding.effect or None,
                }
                for finding in answer.findings
            ],
            "checks": [check._asdict() for check in answer.checks],
            "source_notes": source_notes,
            "code": answer.code,
            "queries": answer.queries,
            "explanation": answer.explanation,
            "portable": answer.portable,
            "chart": answer.chart or None,
            "chart_spec": answer.chart_spec or None,
            "tier": answer.tier,
            "grade": answer.grade and asdict(answer.grade),
            "readings": [_reading(reading) for reading in answer.readings],
            "usage": usage_json(answer.usage, answer.usage_by_role),
        }
    )


def _conclusion(answer: Answer) -> dict[str, Any] | None:
    conclusion = answer.conclusion
    if not (conclusion and conclusion.sections):
        return None
    views: dict[str, Any] = {}
    for exhibit in answer.exhibits:
        result = exhibit.result
        if exhibit.views and result:
            views[exhibit.views[0].name] = {
                "sql": exhibit.standalone_sql,
                "columns": result.columns,
                "rows": result.rows,
                "truncated": result.truncated or result.omitted > 0,
            }
    return {
        "evidence": [
            {"text": point.said.text, "view": point.view} for point in conclusion.evidence
        ],
        "ruled_out": [part.text for part in conclusion.ruled_out],
        "cannot_tell": [part.text for part in conclusion.cannot_tell],
        "views": views,
    }


def _reading(reading: Reading) -> dict[str, Any]:
    reply = reading.reply
    return {
        "votes": reading.votes,
        "answer": reply.output or reply.shown,
        "assumptions": reply.assumptions,
        "sql": reply.standalone_sql,
        "code": reply.code,
        "columns": reply.result.columns if reply.result else [],
        "first_rows": reply.result.rows[:5] if reply.result else [],
    }


def strict_json(value: Any) -> str:
    """Return the value as valid JSON, with decimals exact and NaN and infinity as strings.

    The json module would round a Decimal or quote it, and write a bare NaN.
    """
    kind = type(value)
    if kind is int or (kind is float and math.isfinite(value)):
        return repr(value)
    match value:
        case str():
            # Line and control marks that JSON allows bare are escaped too, for terminals' sake.
            if value.isprintable():
                return encode_basestring(value)
            return encode_basestring_ascii(value)
        case float() | Decimal() if not math.isfinite(value):
            return f'"{json.dumps(float(value))}"'
        case None | bool() | int() | float():
            return json.dumps(value)
        case Decimal():
            return as_text(value)
        case list() | tuple():
            return f"[{', '.join(map(strict_json, value))}]"
        case dict():
            members = (
                f"{strict_json(as_text(key))}: {strict_json(item)}" for key, item in value.items()
            )
            return f"{{{', '.join(members)}}}"
    return strict_json(as_text(value))


def markdown_lines(
    columns: Sequence[str],
    rows: Sequence[Sequence[Any]],
    number_formats: Sequence[Callable[[Any], str]] = (),
) -> Iterator[str]:
    """Yield the lines of a Markdown table, with columns of numbers aligned right."""

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield line(map(markdown_text, columns))
    yield line(
        "---:" if any(is_number(row[index]) for row in rows) else "---"
        for index in range(len(columns))
    )
    for row in rows:
        yield line(
            number_formats[index](cell)
            if number_formats and is_number(cell)
            else markdown_text(cell)
            for index, cell in enumerate(row)
        )


def markdown_text(value: Any) -> str:
    """Return a value as one line of escaped Markdown. None becomes *NULL*."""
    if value is None:
        return "*NULL*"
    escaped = _MARKDOWN_MARKS.sub(r"\\\g<0>", as_text(value))
    return printable(re.sub(r"\r?\n", "<br>", escaped))
