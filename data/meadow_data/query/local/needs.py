"""Which columns and rows of the source a query needs, if it is to run on a copy of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import TokenType, exp

from meadow_data.query.local.keys import key_filters
from meadow_data.query.local.rows import LocalRows
from meadow_data.sql.schema import Schema, qualified
from meadow_data.sql.scopes import Scopes
from meadow_data.sql.statement import (
    Edit,
    Statement,
    apply_edits,
    defining_cte,
    draws_at_random,
    span,
)

_ROW_IDS = ("rowid", "_rowid_", "oid")
# These mean the same after sqlglot has written them out again, and the same each time.
_PLAIN_TESTS = (
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.Is),
    *(exp.And, exp.Or, exp.Not, exp.Paren, exp.Neg),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Null, exp.Boolean),
)


class Extract(NamedTuple):
    """Part of one table, or of a CTE that the source can work out by itself."""

    copy: str
    """Its name in the copy."""
    name: str
    columns: tuple[str, ...]
    with_clause: str
    source: str
    condition: str
    computed: tuple[tuple[str, str], ...] = ()
    """Further columns, each with the SQL by which the source works it out."""
    types: tuple[str, ...] = ()

    def select(self, cells: Sequence[str]) -> str:
        where = f" WHERE {self.condition}" if self.condition else ""
        return f"{self.with_clause}SELECT {', '.join(cells)} FROM {self.source}{where}"


@dataclass
class Needs:
    """`columns_of` gives the column names of a query on the source."""

    statement: Statement
    local_tables: Mapping[str, LocalRows]
    schema: Schema
    columns_of: Callable[[str], Sequence[str]]

    def __post_init__(self) -> None:
        self._sql, self._dialect = self.statement.text, self.statement.dialect
        tree = self._tree = self.statement.tree.copy()
        self._named = {name.name.lower() for name in tree.find_all(exp.Identifier)}
        self._scopes = Scopes(tree.copy(), self.schema, self._dialect)
        self._drawn: dict[int, Extract] = {}
        self.looked_up = _looked_up(tree)
        self.extracts: list[Extract] = []
        self.sql_on_copy = apply_edits(self._sql, list(self._edits()))

    def _edits(self) -> Iterator[Edit]:
        left_to_source = self._source_only_ctes()
        for node in self._tree.find_all(exp.Table):
            if not isinstance(node.this, exp.Identifier) or _is_within(node, left_to_source):
                continue
            cte = defining_cte(node, self._dialect)
            if id(cte) in left_to_source or (cte is None and not self._is_local(node)):
                start, end = span(node.parts[0])[0], span(node.this)[1]  # type: ignore[arg-type]
                extract = self._drawn.get(id(cte)) or self._extract(node, self._sql[start:end], cte)
                alias = "" if node.alias else f" AS {self._alias(node)}"
                yield Edit(start, end, extract.copy + alias)

    def _alias(self, node: exp.Table) -> str:
        name: exp.Expr = node.args["alias"].this if node.alias else node.this
        return name.sql(self._dialect, comments=False)

    def _is_local(self, node: exp.Table) -> bool:
        return not node.db and node.name.lower() in self.local_tables

    def _source_only_ctes(self) -> set[int]:
        clause = self._tree.args.get("with_")
        ctes = clause.expressions if clause and _with_clause(self._sql, self._dialect) else []
        found = {id(cte) for cte in ctes}
        outer = set(found)

        def needs_copy(node: exp.Table) -> bool:
            cte = defining_cte(node, self._dialect)
            return self._is_local(node) if cte is None else id(cte) in outer - found

        while mixed := {
            id(cte)
            for cte in ctes
            if id(cte) in found and any(map(needs_copy, cte.find_all(exp.Table)))
        }:
            found -= mixed
        return found

    def _extract(self, node: exp.Table, written: str, cte: exp.CTE | None) -> Extract:
        is_cte = cte is not None
        # Every reader of a random draw must get the same one.
        is_shared = is_cte and draws_at_random(self._tree)
        clause = f"{_with_clause(self._sql, self._dialect)}\n" if is_cte else ""
        table = None if is_cte else self.schema.table(qualified(node.db, node.name))
        every = list(self.columns_of(f"{clause}SELECT * FROM {written} LIMIT 0"))
        columns = every
        if not is_shared and not self._needs_every_column(node):
            columns = [name for name in every if name.lower() in self._named] or every[:1]
        if table and table.row_id == "rowid":
            # Otherwise these would silently number the rows of the copy.
            columns = columns + [n for n in _ROW_IDS if n in self._named and not table.column(n)]
        tests = [*self._filters(node, {name.lower() for name in every})]
        tests += key_filters(node, self._scopes, self.local_tables)
        extract = Extract(
            f"meadow_copy_{len(self.extracts) + 1}",
            node.name,
            tuple(columns),
            clause,
            f"{written} AS {self._alias(node)}",
            "" if is_shared else " AND ".join(tests),
        )
        if is_shared:
            self._drawn[id(cte)] = extract
        self.extracts.append(extract)
        return extract

    def _needs_every_column(self, node: exp.Table) -> bool:
        select, alias = _reader_of(node), node.alias_or_name.lower()
        if select is None or select.find(exp.Columns, exp.PositionalColumn, exp.Pivot):
            return True
        if any(join.method for join in select.args.get("joins") or ()):
            return True
        if any(not c.table and c.name.lower() == alias for c in select.find_all(exp.Column)):
            return True  # DuckDB reads that as the whole row.
        stars = [
            star
            for star in select.find_all(exp.Star)
            if not isinstance(star.parent, exp.Count)
            and star.parent_select is select
            and (star.parent and star.parent.text("table").lower()) in ("", alias)
        ]
        if not stars:
            return False
        # A star in a CTE only passes columns on, so it is the CTE's readers that count.
        cte = select.parent
        passes_on = (
            isinstance(cte, exp.CTE)
            and not cte.alias_column_names
            and not any(select.args.get(part) for part in ("distinct", "group", "order"))
            and all(select is star.parent or star.parent in select.selects for star in stars)
            and not any(any(star.args.values()) for star in stars)
        )
        readers = (
            t for t in self._tree.find_all(exp.Table) if defining_cte(t, self._dialect) is cte
        )
        return not passes_on or any(
            _is_within(reader, {id(cte)}) or self._needs_every_column(reader) for reader in readers
        )

    def _filters(self, node: exp.Table, columns: set[str]) -> Iterator[str]:
        """Tests of the WHERE clause that concern this table alone. The copy applies them again."""
        select = _reader_of(node)
        if (
            select is None
            or not select.args.get("where")
            or select.find(exp.TableSample, exp.Pivot)
        ):
            return
        for join in select.args.get("joins") or ():
            if join.method or join.side in ("RIGHT", "FULL"):
                return
            if join.this is node and (join.side or join.kind in ("SEMI", "ANTI", "OUTER")):
                return
        where = select.args["where"].this.unnest()
        for test in where.flatten() if isinstance(where, exp.And) else [where]:
            names = list(test.find_all(exp.Column))
            if (
                names
                and all(isinstance(part, _PLAIN_TESTS) for part in test.walk())
                and all(name.name.lower() in columns and not name.db for name in names)
                and all(name.table.lower() in ("", node.alias_or_name.lower()) for name in names)
            ):
                yield f"({test.sql(self._dialect, comments=False)})"


def _looked_up(tree: exp.Expr) -> set[str]:
    """Names compared inside a subquery. For a join, SQLite makes an index by itself."""
    tests = (test for test in tree.find_all(exp.EQ) if test.find_ancestor(exp.Subquery, exp.Exists))
    return {column.name.lower() for test in tests for column in test.find_all(exp.Column)}


def _reader_of(node: exp.Table) -> exp.Select | None:
    """The select that has the table, as it is, in its FROM clause."""
    if isinstance(node.parent, (exp.From, exp.Join)) and not node.alias_column_names:
        select = node.parent.parent
        return select if isinstance(select, exp.Select) else None
    return None


def _is_within(node: exp.Expr, ancestors: set[int]) -> bool:
    return node.parent is not None and (
        id(node.parent) in ancestors or _is_within(node.parent, ancestors)
    )


def _with_clause(sql: str, dialect: str) -> str:
    """As it was written. Neither engine looks into a CTE that the query does not use."""
    tokens = sqlglot.tokenize(sql, read=dialect)
    depth, goes_on = 0, (TokenType.COMMA, TokenType.ALIAS, TokenType.USING)
    if tokens[0].token_type == TokenType.WITH:
        for token, following in pairwise(tokens):
            depth += token.token_type == TokenType.L_PAREN
            depth -= token.token_type == TokenType.R_PAREN
            closes = token.token_type == TokenType.R_PAREN and depth == 0
            if closes and following.token_type not in goes_on:
                return sql[: token.end + 1]
    return ""
