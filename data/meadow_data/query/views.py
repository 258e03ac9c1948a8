"""Shared views. They live here, never in the database, and run as CTEs."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import TokenType, exp

from meadow_data.query.local.rows import LocalRows
from meadow_data.sql.names import needs_quotes, quote, unused_name
from meadow_data.sql.statement import (
    Edit,
    apply_edits,
    defining_cte,
    outside_tables,
    parse_all,
    span,
)

_MAX_NAME_CHARS = 48


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    """As written: it may name other views."""
    columns: tuple[str, ...]
    description: str = ""
    reads: tuple[str, ...] = ()
    """The tables and views that its SQL names without a schema, in lower case."""
    renames_columns: bool = False
    """Its query repeats a column name or leaves one out, so `columns` has to be spelt out."""
    draft: bool = True
    local: LocalRows | None = None
    """Rows made by Python or a model, which its SQL reads."""
    made_from: tuple[str, ...] = ()
    """What that Python read. It is history, and no longer needed."""


class Views:
    """The views by name, oldest first."""

    def __init__(self, dialect: str, hold: Callable[[LocalRows], LocalRows]) -> None:
        self._dialect = dialect
        self._hold = hold
        # Replaced whole on each change, so that other threads can read without a lock.
        self._by_name: dict[str, View] = {}

    def __iter__(self) -> Iterator[View]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def get(self, name: str) -> View | None:
        return self._by_name.get(name.lower())

    def put(self, view: View) -> None:
        if view.local:
            view = replace(view, local=self._hold(view.local))
        self._by_name = self._by_name | {view.name.lower(): view}

    def drop(self, name: str) -> None:
        """Drop a view, and with it those that are built on it."""
        gone = self.resting_on(name)
        self._by_name = {key: view for key, view in self._by_name.items() if key not in gone}

    def resting_on(self, name: str) -> list[str]:
        """The view's name, then those of all that are built on it."""
        names = [name.lower()]
        for key, view in self._by_name.items():
            if any(read in names for read in view.reads):
                names.append(key)
        return names

    def replace(self, name: str, view: View) -> None:
        """It keeps its place, which comes before that of any view built on it."""
        items = ((view.name, view) if key == name else (key, v) for key, v in self._by_name.items())
        self._by_name = dict(items)

    def renamed(self, old: str, new: str) -> dict[str, View]:
        """By their present names, the views that would change, as they would be."""
        changed = {old: replace(self._by_name[old], name=new)}
        for key, view in self._by_name.items():
            if old in view.reads:
                [tree] = parse_all(view.sql, self._dialect)
                # An alias keeps columns written as old.column working.
                is_qualified = any(c.table.lower() == old for c in tree.find_all(exp.Column))
                edits = [
                    Edit(
                        *span(t.this),
                        quote(new) + f" AS {quote(old)}" * (is_qualified and not t.alias),
                    )
                    for t in outside_tables(tree, self._dialect)
                    if not t.db and t.name.lower() == old
                ]
                reads = tuple(new if read == old else read for read in view.reads)
                changed[key] = replace(view, sql=apply_edits(view.sql, edits), reads=reads)
        return changed

    def behind(self, names: Iterable[str]) -> list[View]:
        """The views with these names and all that they are built on, in working order."""
        wanted = {name.lower() for name in names}
        found = []
        for key, view in reversed(self._by_name.items()):
            if key in wanted:
                found.append(view)
                wanted.update(view.reads)
        return found[::-1]

    def inline(self, sql: str, tree: exp.Expr) -> str:
        """The query with its views written in as CTEs; untouched if it uses none."""
        views = self.behind(names_read(tree, self._dialect))
        if not views:
            return sql
        if isinstance(tree, (exp.Describe, exp.Summarize)):
            sql = f"SELECT * FROM (\n{sql}\n)"  # These take no WITH clause.
        elif tree.args.get("with_"):
            return self._join_with_clause(views, self._rename_clashing_ctes(sql, views))
        return f"WITH {self._definitions(views)}\n{sql}"

    def _join_with_clause(self, views: list[View], sql: str) -> str:
        first, second = sqlglot.tokenize(sql, read=self._dialect)[:2]
        if first.token_type != TokenType.WITH:
            return f"WITH {self._definitions(views)}\nSELECT * FROM (\n{sql}\n)"
        end = (second if second.token_type == TokenType.RECURSIVE else first).end + 1
        return f"{sql[:end]} {self._definitions(views)},\n{sql[end:].lstrip()}"

    def _rename_clashing_ctes(self, sql: str, views: list[View]) -> str:
        """A CTE named like something that a view reads would silently take its place."""
        [tree] = parse_all(sql, self._dialect)
        used = {name for view in views for name in (view.name.lower(), *view.reads)}
        taken = used | {name.name for name in tree.find_all(exp.Identifier)}
        edits = []
        for cte in tree.args["with_"].expressions:
            if cte.alias.lower() not in used:
                continue
            fresh = unused_name(cte.alias, taken)
            taken.add(fresh)
            edits.append(Edit(*span(cte.args["alias"].this), quote(fresh)))
            for table in tree.find_all(exp.Table):
                if defining_cte(table, self._dialect) is cte:
                    alias = "" if table.alias else f" AS {quote(table.name)}"
                    edits.append(Edit(*span(table.this), quote(fresh) + alias))
        return apply_edits(sql, edits)

    def _definitions(self, views: list[View]) -> str:
        return ",\n".join(self._definition(view) for view in views)

    def _definition(self, view: View) -> str:
        names = ", ".join(quote(name, self._dialect) for name in view.columns)
        columns = f"({names})" if view.renames_columns else ""
        tokens = sqlglot.tokenize(view.sql, read=self._dialect)
        # Indenting would change a string that spans lines.
        spans_lines = any("\n" in view.sql[token.start : token.end + 1] for token in tokens)
        lines = view.sql.split("\n")
        body = view.sql if spans_lines else "\n".join(f"  {line}" for line in lines)
        return f"{quote(view.name)}{columns} AS (\n{body}\n)"


def names_read(tree: exp.Expr, dialect: str) -> tuple[str, ...]:
    names = (table.name.lower() for table in outside_tables(tree, dialect) if not table.db)
    return tuple(dict.fromkeys(names))


def names_its_columns(tree: exp.Expr, columns: Sequence[str]) -> bool:
    """Otherwise the engine made up a name, and may make up another inside a CTE."""
    if not isinstance(tree, exp.Query) or tree.is_star:
        return True
    return [name.lower() for name in tree.named_selects] == [name.lower() for name in columns]


def view_name(wanted: str, taken: Iterable[str]) -> str:
    """A free name in snake case, made from any text."""
    words = " ".join(re.findall(r"[^\W_]+", wanted.lower()))
    name = next(iter(textwrap.wrap(words, _MAX_NAME_CHARS)), "result").replace(" ", "_")
    if name.isascii() and needs_quotes(name, "postgres"):
        name = f"v_{name}"
    return unused_name(name, taken)
