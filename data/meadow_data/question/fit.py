"""A query beside its question, for the rules that doubt whether the two fit."""

from collections.abc import Callable, Iterator
from functools import cached_property

from sqlglot import exp

from meadow_data.mending.draft import Draft
from meadow_data.question.asked import Question
from meadow_data.sql.schema import Table
from meadow_data.support.words import FILLER_WORDS, name_words, text_words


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

    def is_said(self, word: str) -> bool:
        """Whether the question or its background has the word, or one that begins like it."""
        said = [*self.question.words, *text_words(self.question.background)]
        stem = word[:4]
        return any(
            other == word or (len(other) > 2 and (other.startswith(stem) or other in word))
            for other in said
            if other not in FILLER_WORDS
        )


Doubts = Iterator[str]
"""Each says where the wording and the query differ. Stored values in it go through `stored`."""
Rule = Callable[[Fit], Doubts]
