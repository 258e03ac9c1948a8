"""A query beside its question, and what a rule reports where the two differ."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from sqlglot import exp

from meadow_data.knowledge.context.mentions import Mention, mentions
from meadow_data.mending.draft import Draft, Mend
from meadow_data.question.asked import Question
from meadow_data.sql.schema import Table
from meadow_data.support.words import (
    FILLER_WORDS,
    OPERATION_WORDS,
    name_words,
    text_words,
)

Firmness = Literal["firm", "likely"]


class Mismatch(NamedTuple):
    firmness: Firmness
    """Anyone is warned of a firm one. A likely one only casts doubt on a small model's query."""
    message: str
    """Stored values in it go through `stored`."""
    fix: Callable[[], str] | None = None
    """It changes the draft's tree, and says in a sentence what it did."""


class Fit:
    def __init__(self, draft: Draft, question: Question) -> None:
        self.draft = draft
        self.question = question
        self.tree = draft.tree
        self.scopes = draft.scopes
        self.rows = draft.result.rows if draft.result else []
        self.select = self.tree if isinstance(self.tree, exp.Select) else None
        """The whole query, unless it is a set operation."""

    @cached_property
    def tables(self) -> list[Table]:
        sources = (s for select in self.scopes.selects for s in self.scopes.sources(select))
        return list({s.table.name: s.table for s in sources if s.table}.values())

    @cached_property
    def mentions(self) -> list[Mention]:
        """The tables and columns that the question names, among the query's and those near."""
        graph, schema = self.draft.graph, self.draft.known.schema
        near = {table.name: table for table in self.tables}
        for _ in range(2):
            near |= {name: schema[name] for own in near for name, _ in graph.around(own)}
        return mentions(self.question.text, list(near.values()), graph)

    @cached_property
    def literals(self) -> list[tuple[exp.Expr, str]]:
        nodes = self.tree.find_all(exp.Literal, exp.Column)
        return [
            (node, node.name)
            for node in nodes
            if isinstance(node, exp.Literal) or self.draft.text_of(node) is not None
        ]

    @cached_property
    def used_words(self) -> set[str]:
        """The words in the names of the tables and columns that the query reads."""
        nodes = self.tree.find_all(exp.Column, exp.Table)
        return {word for node in nodes for word in name_words(node.name)}

    def unexplained(self, tables: Iterable[Table]) -> list[str]:
        """Return the question's words that are no operation, literal, or name in these tables."""
        names = [name for t in tables for name in (t.bare_name, *(c.name for c in t.columns))]
        known = {word for name in names for word in name_words(name)}
        known |= {word for _, text in self.literals for word in text_words(text)}
        return [
            word
            for word in text_words(self.question.prose)
            if word not in OPERATION_WORDS and word not in known and not word.isdigit()
            if not any(word in name and len(word) > 3 for name in known)
        ]

    def is_said(self, word: str) -> bool:
        """Whether the question or its background has the word, or one that begins like it."""
        said = [*self.question.words, *text_words(self.question.background)]
        stem = word[:4]
        return any(
            other == word or (len(other) > 2 and (other.startswith(stem) or other in word))
            for other in said
            if other not in FILLER_WORDS
        )

    def replace_query(self, query: exp.Expr) -> None:
        self.draft.tree = query


Rule = Callable[[Fit], Iterator[Mismatch]]


def as_mend(rule: Rule, question: Question) -> Callable[[Draft], Mend | None]:
    def mend(draft: Draft) -> Mend | None:
        fixes = (found.fix for found in rule(Fit(draft, question)) if found.fix)
        return next((Mend(fix(), changes_meaning=True) for fix in fixes), None)

    return mend
