"""The schema as a model is shown it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from meadow_data.display import preview
from meadow_data.names import quote
from meadow_data.schema import Schema, Table


@dataclass(frozen=True)
class Context:
    text: str
    tables: list[str]
    """The tables shown with their columns."""


def build_context(
    schema: Schema, engine: str, question: str, max_chars: int, first: Sequence[str]
) -> Context:
    views = sum(table.is_view for table in schema.tables)
    header = f"{engine} database with {len(schema.tables) - views} tables and {views} stored views."
    words = set(re.findall(r"[^\W_]+", question.lower()))

    def relevance(table: Table) -> tuple[bool, int]:
        names = " ".join([table.name] * 3 + [column.name for column in table.columns]).lower()
        return table.name in first, sum(names.count(word.rstrip("s")) for word in words)

    shown, room = {}, max_chars - len(header) - 100
    for table in sorted(schema.tables, key=relevance, reverse=True):
        text = _render(table)
        if len(text) + 2 <= room:
            shown[table.name] = text
            room -= len(text) + 2
    names = [table.name for table in schema.tables if table.name in shown]
    parts = [header, *(shown[name] for name in names)]
    if hidden := len(schema.tables) - len(names):
        parts.append(f"{hidden} more tables and views are not shown.")
    return Context("\n\n".join(parts), names)


def _render(table: Table) -> str:
    lines = [f"{'VIEW' if table.is_view else 'TABLE'} {table.sql_name}{_remark(table.comment)}"]
    lines += [f"  {quote(c.name)} {c.type}{_remark(c.comment)}" for c in table.columns]
    if table.primary_key:
        lines.append(f"  PRIMARY KEY ({', '.join(map(quote, table.primary_key))})")
    for key in table.foreign_keys:
        columns, targets = (", ".join(map(quote, names)) for names in (key.columns, key.to_columns))
        lines.append(f"  FOREIGN KEY ({columns}) REFERENCES {key.to_table} ({targets})")
    return "\n".join(lines)


def _remark(comment: str) -> str:
    return f" -- {preview(comment, 200)}" if comment else ""
